"""Runs planners on objects or on scenes of them, from nothing or from where they stopped."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from itertools import compress, permutations
from pathlib import Path

from grasp_data.picks import Picks
from grasp_data.splits import near_copies
from grasp_sim import Scene

from ..config.bench import BenchSettings
from ..errors import BuildError, warn
from ..evaluate.picking import BENCH, Order, Picker, Picking, journalled, orders_of
from ..evaluate.repeating import StoredPick, differences
from ..planners.calling import Planner
from ..runtime.folder import locked
from ..runtime.journal import JOURNAL, Entry, Journal
from ..runtime.progress import progress_bar
from ..runtime.versions import current_versions
from ..runtime.workers import Workers, local_workers
from .clearing import Clearer, Round
from .drawing import BENCHED, Draw, Stock
from .figures import changes, results
from .findings import baseline_line
from .folders import Identity, default_folder, holds_result_of, set_aside
from .objects import BenchObject, load_objects
from .protocol import layout_of, picker_of
from .request import Request
from .result import RECORD, Bench, compact

OBJECTS_AT_ONCE = 256
"""The most bodies that are in memory at a time, when objects are picked alone."""
REPEATED_PICKS = 3
"""A user's planner must repeat this many of its stored picks before an unfinished run goes on."""


@dataclass(frozen=True)
class Benched:
    """A finished benchmark, with its report and a sentence for each regression."""

    bench: Bench
    report: Path
    regressions: list[str]
    baseline: Bench | None = None


def run_bench(asked: Request, on_start: Callable[[Path], object] = lambda _: None) -> Benched:
    """Runs or resumes a benchmark, and writes its report. `on_start` is told its folder."""
    from .report import write_report  # Workers need no Matplotlib.

    settings = asked.settings
    baseline = asked.baseline
    with local_workers(settings.run) as workers:
        planners = {name: planner.identified(workers) for name, planner in asked.planners.items()}
        objects = load_objects(
            asked.found, settings.bodies, settings.physics, workers, settings.layout.split
        )
        draws = []
        if layout := layout_of(settings.layout):
            stock = Stock(objects, layout, settings.physics.seed, workers)
            draws = stock.draws(BENCHED, range(settings.layout.scenes))
            objects = stock.as_drawn()
        if baseline:
            _check_objects_are_shared(baseline, objects)
        identity: Identity = {
            "settings": json.loads(json.dumps(settings.recorded())),
            "objects": [o.id for o in objects],
            "planners": {name: planner.hash for name, planner in planners.items()},
            "code": {name: planner.code for name, planner in planners.items()},
            "versions": current_versions(),
        }
        folder = asked.folder or default_folder(identity, baseline)
        on_start(folder)
        # No hash sees all that a user's planner depends on, so its results are never reused.
        built_in = all(planner.built_in for planner in planners.values())
        with locked(folder):
            if holds_result_of(folder, identity) and built_in:
                bench = Bench.load(folder)
            else:
                set_aside(folder)
                bench = _Run(folder, identity, settings, objects, draws, workers).finished(planners)
            compared = changes(bench, baseline) if baseline else []
            regressions = [baseline_line(change) for change in compared if change.regressed]
            return Benched(bench, write_report(bench, baseline), regressions, baseline)


def _check_objects_are_shared(baseline: Bench, objects: list[BenchObject]) -> None:
    """Refuses a baseline with none of these objects, or in clutter with any difference in them."""
    ours, theirs = ({o.id for o in own} for own in (objects, baseline.objects))
    if not ours & theirs:
        raise BuildError(f"{baseline.folder} has none of these objects to compare with")
    if baseline.rounds and ours != theirs:
        raise BuildError(f"{baseline.folder} cannot be compared: its scenes are of other objects")


@dataclass(frozen=True)
class _Run:
    """One run of a benchmark, in a folder whose lock is held."""

    folder: Path
    identity: Identity
    settings: BenchSettings
    objects: list[BenchObject]
    draws: list[Draw]
    """The scenes to clear. There are none if the objects are picked alone."""
    workers: Workers

    def finished(self, planners: dict[str, Planner]) -> Bench:
        """Runs the picks that the journal lacks, and stores and returns the whole result."""
        folder = self.folder
        picks = {}
        rounds = {}
        costs = {}
        distinct = list({o.id: o for o in self.objects}.values())
        total = len(self.draws) or len(distinct) * self.settings.picks.placements
        RECORD.write(folder, self.identity)
        doing = "clearing scenes" if self.draws else "picking"
        with progress_bar(desc=doing, total=len(planners) * total) as bar:
            for name, planner in planners.items():
                picker = picker_of(planner, self.settings)
                journal = self._journal(name, planner)
                picking = Picking(picker, self.workers, journal, on_picks=bar.update)
                if self.draws:
                    picks[name], rounds[name] = self._cleared(picking)
                else:
                    picks[name] = self._picked(picking, distinct)
                costs[name] = asdict(picking.cost)
        if not self.draws:
            _pool_solutions(picks)
        bench = Bench(folder, self.identity["settings"], self.objects, picks, rounds)
        bench = _with_training_overlap(bench, planners)
        found = {"results": results(bench), "trained_objects": bench.trained_objects}
        RECORD.write(folder, found | {"costs": costs} | self.identity)
        bench.save()
        Journal(folder / JOURNAL).clear()
        return bench

    def _journal(self, name: str, planner: Planner) -> Journal:
        """Returns a planner's journal. Other code, weights or settings get another one."""
        facts: list[object] = [name, planner.hash, planner.code]
        facts += [self.identity["settings"], self.identity["versions"]]
        facts.append(self.identity["objects"] if self.draws else [])
        digest = hashlib.sha256(json.dumps(facts).encode()).hexdigest()
        return Journal(self.folder / JOURNAL / digest[:16])

    def _picked(self, picking: Picking, distinct: list[BenchObject]) -> list[Picks]:
        """Runs a planner on each of the `distinct` objects, and returns every object's picks."""
        done: dict[str, Picks] = {}
        placements = self.settings.picks.placements
        for start in range(0, len(distinct), OBJECTS_AT_ONCE):
            bodies = {o.id: o.body for o in distinct[start : start + OBJECTS_AT_ONCE]}
            if start == 0:
                orders = orders_of(bodies, BENCH, placements)
                _forget_if_changed(picking, _journalled_picks(picking, orders))
            picked = picking.each(bodies, BENCH, placements)
            done |= dict(zip(bodies, map(compact, picked), strict=True))
        return [done[o.id] for o in self.objects]

    def _cleared(self, picking: Picking) -> tuple[list[Picks], list[Round]]:
        """Lets a planner clear each scene, and returns its picks and what became of the scenes."""

        def count_one(entry: Entry) -> None:
            picking.cost.add(entry)
            picking.on_picks(1)

        clearer = Clearer(picking.picker, self.settings.attempts.failures)
        jobs = {f"scene-{draw.number}": draw for draw in self.draws}
        _forget_if_changed(picking, _journalled_attempts(picking, jobs))
        done = journalled(clearer, jobs, self.workers, picking.journal, picking.who, count_one)
        picks = [compact(Picks.from_arrays(done[key])) for key in jobs]
        return picks, [Round(*(done[key][f.name] for f in fields(Round))) for key in jobs]


def _with_training_overlap(bench: Bench, planners: dict[str, Planner]) -> Bench:
    """Notes which of the objects that took part each planner's weights are known to have seen."""
    names = {}
    for name, planner in planners.items():
        if (seen := planner.trained_on) is not None:
            overlap = near_copies([o.signature for o in bench.used], seen)
            names[name] = [o.name for o in compress(bench.used, overlap)]
    counts = {name: len(names[name]) if name in names else None for name in planners}
    return replace(bench, trained_on=counts, trained_objects=names)


def _journalled_picks(picking: Picking, orders: list[Order]) -> Iterator[StoredPick]:
    """Yields the first pick of each order that the journal holds."""
    for order in orders:
        if entry := picking.journal.get(order.key):
            yield StoredPick.of_object(order.id, order.body, Picks.from_arrays(entry), 0)


def _journalled_attempts(picking: Picking, draws: dict[str, Draw]) -> Iterator[StoredPick]:
    """Yields the first attempt in each scene that the journal holds."""
    for key, draw in draws.items():
        if entry := picking.journal.get(key):
            scene = partial(_scene_of, picking.picker, draw)
            yield StoredPick(key, scene, int(entry["seed"][0]), entry["pose"][0], entry["score"][0])


def _scene_of(picker: Picker, draw: Draw) -> Scene:
    """Sets a drawn scene down again, as it was before the first attempt."""
    with picker.simulator() as simulator:
        return draw.make(simulator).scene


def _forget_if_changed(picking: Picking, stored: Iterator[StoredPick]) -> None:
    """Empties the journal of a user's planner, unless it repeats a few of its stored picks."""
    if picking.picker.planner.built_in:
        return
    if list(differences(picking.picker, list(stored), REPEATED_PICKS, picking.workers)):
        warn(f"{picking.who} no longer answers as it did, so its picks start again")
        picking.journal.clear()


def _pool_solutions(picks: dict[str, list[Picks]]) -> None:
    """Marks a placement as solvable for every planner, in place, if it is solvable for any."""
    for of_object in zip(*picks.values(), strict=True):
        for one, other in permutations(of_object, 2):
            gained = other.solvable & ~one.solvable
            one.solvable[gained] = True
            one.solution[gained] = other.solution[gained]
