"""Improves `scorer` on evolved objects and on random ones for equal CPU time, and tests both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from grasp_sim import Body

from ..config.bodies import DEFAULT_MASS
from ..config.settings import Settings
from ..evaluate.picking import SEARCH, Picker, Picking
from ..evaluate.simulation import setup_of
from ..planners.calling import Planner
from ..runtime.journal import NoJournal
from ..runtime.workers import in_this_process
from ..search.genomes import shape_space
from ..search.planner_search import hard_objects
from ..training import improve
from ..training.history import RunHistory
from .findings import Claim, Findings, Measure, spread
from .part_folders import TABLE, read_parts, write_parts
from .replaying import Replays
from .runs import Run, Runs, stem

CONTROLS = {"parts": "random", "variants": "given"}
"""What the evolved objects of each genome are set against."""
ORDINARY, OUTSIDE, VARIANTS, FRESH = "ordinary", "outside", "other variants", "a fresh search"
AGAINST = "against the evolved arm", "against the control"
TEST_SEED, THIRD_SEED = 1000, 2000
RATIO, LOSS = 0.75, 0.02
NO_SEARCH, MOST_ROUNDS = 9999, 99
RESAMPLES = 2000


@dataclass(frozen=True)
class Size:
    seeds: int
    cpu_minutes: float
    """Of each round's search, and of each fresh one."""
    training: dict[str, Any] = field(default_factory=lambda: {"rounds": 2})
    """Where it differs from the defaults of `improve`."""
    third: dict[str, Any] = field(
        default_factory=lambda: {"rounds": 2, "scenes": 280, "steps": 2500}
    )
    """The training, from nothing, of the scorer that chooses the outside objects."""
    objects: int = 120
    """Ordinary ones, which get a pick each."""
    hardest: int = 16
    placements: int = 6
    parts: int = 4
    """Which stand in for a user's: those that the third scorer fails most, of `objects`."""
    outside: str = ""
    """A folder of meshes in metres, taken at 0.2 kg. Without one, they are voxel shapes."""


TINY = {"rounds": 1, "scenes": 3, "trials": 3, "steps": 4, "population": 2}
SIZES = {"quick": Size(1, 0.01, TINY, TINY, 2, 1, 1, 1), "full": Size(3, 6)}


def study(size: Size, runs: Runs) -> Findings:
    runs.each(choose_objects, {("third",): (size, runs.folder)})
    jobs = {pair: (size, *pair, runs.folder) for pair in product(CONTROLS, range(size.seeds))}
    ended, findings, rows, costs = runs.each(run_pair, jobs), Findings(), [], []
    for genome, control in CONTROLS.items():
        seeds = [ended[genome, seed] for seed in range(size.seeds)]
        costs.append((genome, *map(spread, np.transpose([run["minutes"] for run in seeds]))))
        for name in seeds[0]["tests"]:
            counts = [np.array(run["tests"][name]) for run in seeds]
            shares = np.array([own[:, 1:].sum(axis=0) / max(own[:, 0].sum(), 1) for own in counts])
            (picks, ours, theirs, _), interval = np.vstack(counts).sum(axis=0), _interval(counts)
            ratio = ours / theirs if theirs else np.nan
            rows.append(
                (genome, name, f"{picks}", *map(spread, shares.T), f"{ratio:.2f} ({interval})")
            )
            findings.measures[f"{genome}, {name}: failures"] = Measure(shares[:, 0].tolist(), 0.25)
            if name not in AGAINST:
                what, most, found = "failures, as a ratio", RATIO, ratio
                if name == ORDINARY:
                    what, most, found = "more failures", LOSS, (ours - theirs) / max(picks, 1)
                text = f"{genome}, {name}, against `{control}`: {what}"
                findings.claims.append(
                    Claim(text, f"{most:g}", f"{found:.2f}", found <= most, True)
                )
    findings.add_table(
        "Failures",
        "Shares of the placements where a grasp exists, replayed in MuJoCo. Neither arm saw these "
        f"objects. The outside ones are the {size.hardest} of "
        f"{Path(size.outside).name or 'some voxel shapes'} that a scorer of another seed fails "
        f"most. A fresh search is run against each arm, and both meet the {size.hardest} best of "
        f"both. Median (least to most) over {size.seeds} seed(s). The ratio is of all picks, with "
        "its 95% interval over seeds and objects.",
        ("genome", "objects", "picks", "evolved", "control", "at the start", "evolved / control"),
        rows,
    )
    note = "CPU minutes of searching, labelling and training."
    findings.add_table("Cost", note, ("genome", "evolved", "control"), costs)
    return findings


def choose_objects(job: tuple[Size, Path]) -> Run:
    """Trains a third scorer, and writes the outside objects and the parts that it fails most."""
    size, folder = job
    own = {"from_scratch": True, "easy_rounds": NO_SEARCH, "seed": THIRD_SEED}
    (judge,) = _pickers((third := _trained(folder / "third", size.third | own)).weights(-1))

    def random(genome: str) -> list[Body]:
        space, rng = (
            shape_space(Settings.of(genome=genome).shapes),
            np.random.default_rng(TEST_SEED),
        )
        return [space.solid(space.random(rng)).body for _ in range(size.objects)]

    def hardest(name: str, bodies: Sequence[Body], count: int) -> list[float]:
        """By other placements than those of the test."""
        picking = Picking(judge, in_this_process, NoJournal())
        picks = picking.each(_numbered(bodies), SEARCH, size.placements)
        shares = np.array([own.regretted.mean() for own in picks])
        rows = np.argsort(-shares, kind="stable")[:count]
        write_parts(folder / "objects" / name, [bodies[row] for row in rows])
        return shares[rows].tolist()

    given = Path(size.outside)
    outside = read_parts(given, mass=DEFAULT_MASS) if size.outside else random("voxels")
    return {
        "minutes": _minutes(third),
        "outside": hardest("outside", outside, size.hardest),
        "parts": hardest("parts", random("parts"), size.parts),
    }


def run_pair(job: tuple[Size, str, int, Path]) -> Run:
    """For each kind of object a row for each: its placements with a grasp, and their failures.

    The control trains more rounds, until it has spent as much. The last round's weights count, so
    that no validation set chooses between the arms.
    """
    size, genome, seed, folder = job
    parts = folder / "objects/parts"
    own = {"meshes": [str(parts)], "parts_table": str(parts / TABLE)}
    shapes: dict[str, Any] = own if genome == "variants" else {"genome": genome}
    values = size.training | shapes | {"seed": seed, "cpu_minutes": size.cpu_minutes}
    ours = _trained(folder / stem((genome, seed, "evolved")), values)
    values |= {"train_on": CONTROLS[genome], "easy_rounds": NO_SEARCH, "rounds": MOST_ROUNDS}
    values.pop("population", None)  # A control has no search.
    theirs = _trained(folder / stem((genome, seed, "control")), values, _minutes(ours))
    pickers = _pickers(ours.weights(-1), theirs.weights(-1), ours.weights(0))

    def test(bodies: Mapping[str, Body], placements: int = size.placements) -> list[list[int]]:
        counts = (Replays(pickers, *item).counts(placements) for item in bodies.items())
        return [[own.solvable, *own.mujoco.tolist()] for own in counts]

    small = {key: value for key, value in size.training.items() if key == "population"}
    s = Settings.of(planner="scorer", seed=TEST_SEED + 1 + seed, **shapes | small)
    space, rng = shape_space(s.shapes), np.random.default_rng([s.search.seed, 1])
    random = _numbered([space.solid(space.random(rng)).body for _ in range(size.objects)])
    tests = {VARIANTS if s.shapes.meshes else ORDINARY: test(random, 1)}
    if not s.shapes.meshes:
        outside = read_parts(folder / "objects/outside")
        tests[OUTSIDE] = test({f"{seed}-{i}": body for i, body in enumerate(outside)})
        for name, picker in zip(AGAINST, pickers, strict=False):
            search = s, shape_space(s.shapes), picker, in_this_process, NoJournal()
            found, _ = hard_objects(*search, 60 * size.cpu_minutes, size.hardest)
            tests[name] = test({space.name(o.genome): space.solid(o.genome).body for o in found})
        tests[FRESH] = [row for name in AGAINST for row in tests[name]]
    return {"minutes": [_minutes(ours), _minutes(theirs)], "tests": tests}


def _trained(folder: Path, values: dict[str, Any], minutes: float = np.inf) -> RunHistory:
    """It ends early once it has spent these."""
    asked = improve.request("scorer", out=folder, validation_objects=2, placements=1, **values)
    with improve.open_improver(asked, in_this_process) as improver:
        improver.history.setback = np.inf
        for _ in improver.remaining():
            if _minutes(improver.history) < minutes:
                improver.advance()
    return improver.history


def _minutes(history: RunHistory) -> float:
    return sum(sum(r.seconds.values()) - r.seconds["validating"] for r in history.rounds) / 60


def _interval(seeds: Sequence[np.ndarray]) -> str:
    """Of the ratio of failures, by resampling the seeds and then their objects."""
    rng, sums = np.random.default_rng(0), np.zeros((RESAMPLES, seeds[0].shape[1]))
    for row in sums:
        for seed in rng.integers(len(seeds), size=len(seeds)):
            row += rng.choice(seeds[seed], len(seeds[seed])).sum(axis=0)
    low, high = np.quantile(sums[:, 1] / sums[:, 2].clip(1), (0.025, 0.975))
    return f"{low:.2f} to {high:.2f}"


def _pickers(*weights: Path | None) -> list[Picker]:
    setup = setup_of(Settings.of(planner="scorer").physics)
    return [Picker(Planner("scorer", str(own)), setup, choice="best", trials=0) for own in weights]


def _numbered(bodies: Sequence[Body]) -> dict[str, Body]:
    return {str(i): body for i, body in enumerate(bodies)}
