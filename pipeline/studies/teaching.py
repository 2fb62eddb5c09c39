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
"""For each genome, the `train_on` setting of the control that evolved objects are set against."""

# The kinds of object on which both arms are tested, by their names in the table.
ORDINARY = "ordinary"
OUTSIDE = "outside"
VARIANTS = "other variants"
FRESH = "a fresh search"
AGAINST = "against the evolved arm", "against the control"
"""The two halves of `FRESH`, by the arm against which the search ran."""

TEST_SEED = 1000
"""The first of the seeds from which test objects are drawn."""
THIRD_SEED = 2000
"""The seed of the third scorer, which belongs to neither arm."""
MAX_FAILURE_RATIO = 0.75
"""The target on the other objects: the evolved arm's failures over the control's."""
MAX_ORDINARY_LOSS = 0.02
"""The target on ordinary objects: how much larger a share of picks the evolved arm may fail."""
NO_SEARCH = 9999
"""A value of `easy_rounds` that is so large that no round has a search."""
MAX_CONTROL_ROUNDS = 99
"""The most rounds that a control may train in order to spend as much as the evolved arm."""
RESAMPLES = 2000
"""The number of bootstrap samples behind a confidence interval."""


@dataclass(frozen=True)
class Size:
    """How large the study is."""

    seeds: int
    cpu_minutes: float
    """The CPU time of each round's search, and of each fresh search in the test."""
    training: dict[str, Any] = field(default_factory=lambda: {"rounds": 2})
    """The arms' settings, where they differ from the defaults of `improve`."""
    third: dict[str, Any] = field(
        default_factory=lambda: {"rounds": 2, "scenes": 280, "steps": 2500}
    )
    """The settings with which the third scorer, which chooses test objects, is trained anew."""
    objects: int = 120
    """The number of random objects in a test, which get one pick each."""
    hardest: int = 16
    """The number of outside objects, and of the objects that each fresh search contributes."""
    placements: int = 6
    """The number of picks of each of those."""
    parts: int = 4
    """The number of random parts that stand in for a user's: those the third scorer fails most."""
    outside: str = ""
    """A folder of meshes in metres, each taken to weigh 0.2 kg. By default, voxel shapes."""


TINY_TRAINING = {"rounds": 1, "scenes": 3, "trials": 3, "steps": 4, "population": 2}
SIZES = {"quick": Size(1, 0.01, TINY_TRAINING, TINY_TRAINING, 2, 1, 1, 1), "full": Size(3, 6)}


def study(size: Size, runs: Runs) -> Findings:
    """Trains an evolved arm and a control for each genome and seed, and compares their failures."""
    runs.each(choose_objects, {("third",): (size, runs.folder)})
    jobs = {pair: (size, *pair, runs.folder) for pair in product(CONTROLS, range(size.seeds))}
    ended = runs.each(run_pair, jobs)
    findings = Findings()
    rows = []
    costs = []
    for genome in CONTROLS:
        seeds = [ended[genome, seed] for seed in range(size.seeds)]
        costs.append((genome, *map(spread, np.transpose([run["minutes"] for run in seeds]))))
        for name in seeds[0]["tests"]:
            counts = [np.array(run["tests"][name]) for run in seeds]
            rows.append(_judge_test(genome, name, counts, findings))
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


def _judge_test(
    genome: str, name: str, counts: Sequence[np.ndarray], findings: Findings
) -> tuple[str, ...]:
    """Adds one test's measure and verdict, and returns its row of the table.

    `counts` has each seed's result for that test, as `run_pair` gives it.
    """
    shares = np.array([own[:, 1:].sum(axis=0) / max(own[:, 0].sum(), 1) for own in counts])
    picks, evolved_failures, control_failures, _ = np.vstack(counts).sum(axis=0)
    ratio = evolved_failures / control_failures if control_failures else np.nan
    findings.measures[f"{genome}, {name}: failures"] = Measure(shares[:, 0].tolist(), slack=0.25)
    if name not in AGAINST:
        if name == ORDINARY:
            what = "more failures"
            most = MAX_ORDINARY_LOSS
            found = (evolved_failures - control_failures) / max(picks, 1)
        else:
            what = "failures, as a ratio"
            most = MAX_FAILURE_RATIO
            found = ratio
        text = f"{genome}, {name}, against `{CONTROLS[genome]}`: {what}"
        findings.claims.append(Claim(text, f"{most:g}", f"{found:.2f}", found <= most, target=True))
    return genome, name, f"{picks}", *map(spread, shares.T), f"{ratio:.2f} ({_interval(counts)})"


def choose_objects(job: tuple[Size, Path]) -> Run:
    """Trains a third scorer, and writes the outside objects and the parts that it fails most."""
    size, folder = job
    own = {"from_scratch": True, "easy_rounds": NO_SEARCH, "seed": THIRD_SEED}
    third = _trained(folder / "third", size.third | own)
    (judge,) = _pickers(third.weights(-1))

    def random(genome: str) -> list[Body]:
        space = shape_space(Settings.of(genome=genome).shapes)
        rng = np.random.default_rng(TEST_SEED)
        return [space.solid(space.random(rng)).body for _ in range(size.objects)]

    def hardest(name: str, bodies: Sequence[Body], count: int) -> list[float]:
        """Writes the bodies that the judge fails most, at other placements than the test's."""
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
    """Trains the evolved arm and its control, and tests both on each kind of object.

    A test has a row for each object: its solvable placements, and then the failures of the evolved
    arm, of the control, and of the weights from which both started.

    The control trains more rounds, until it has spent as much time. The last round's weights count,
    so that no validation set chooses between the arms.
    """
    size, genome, seed, folder = job
    parts = folder / "objects/parts"
    own = {"meshes": [str(parts)], "parts_table": str(parts / TABLE)}
    shapes: dict[str, Any] = own if genome == "variants" else {"genome": genome}
    values = size.training | shapes | {"seed": seed, "cpu_minutes": size.cpu_minutes}
    evolved = _trained(folder / stem((genome, seed, "evolved")), values)
    values |= {
        "train_on": CONTROLS[genome],
        "easy_rounds": NO_SEARCH,
        "rounds": MAX_CONTROL_ROUNDS,
    }
    values.pop("population", None)  # A control has no search.
    control = _trained(folder / stem((genome, seed, "control")), values, _minutes(evolved))
    pickers = _pickers(evolved.weights(-1), control.weights(-1), evolved.weights(0))

    def test(bodies: Mapping[str, Body], placements: int = size.placements) -> list[list[int]]:
        counts = (Replays(pickers, *item).counts(placements) for item in bodies.items())
        return [[own.solvable, *own.mujoco.tolist()] for own in counts]

    small = {key: value for key, value in size.training.items() if key == "population"}
    settings = Settings.of(planner="scorer", seed=TEST_SEED + 1 + seed, **shapes | small)
    space = shape_space(settings.shapes)
    rng = np.random.default_rng([settings.search.seed, 1])
    random = _numbered([space.solid(space.random(rng)).body for _ in range(size.objects)])
    tests = {VARIANTS if settings.shapes.meshes else ORDINARY: test(random, 1)}
    if not settings.shapes.meshes:
        outside = read_parts(folder / "objects/outside")
        tests[OUTSIDE] = test({f"{seed}-{i}": body for i, body in enumerate(outside)})
        for name, picker in zip(AGAINST, pickers, strict=False):
            search = settings, shape_space(settings.shapes), picker, in_this_process, NoJournal()
            found, _ = hard_objects(*search, 60 * size.cpu_minutes, size.hardest)
            tests[name] = test({space.name(o.genome): space.solid(o.genome).body for o in found})
        tests[FRESH] = [row for name in AGAINST for row in tests[name]]
    return {"minutes": [_minutes(evolved), _minutes(control)], "tests": tests}


def _trained(folder: Path, values: dict[str, Any], minutes: float = np.inf) -> RunHistory:
    """Runs `improve` with these settings, and starts no further round after so many CPU minutes."""
    asked = improve.request("scorer", out=folder, validation_objects=2, placements=1, **values)
    with improve.open_improver(asked, in_this_process) as improver:
        improver.history.setback = np.inf
        for _ in improver.remaining():
            if _minutes(improver.history) < minutes:
                improver.advance()
    return improver.history


def _minutes(history: RunHistory) -> float:
    """Returns the CPU minutes that a training has spent, apart from validation."""
    return sum(sum(r.seconds.values()) - r.seconds["validating"] for r in history.rounds) / 60


def _interval(seeds: Sequence[np.ndarray]) -> str:
    """Formats a 95% interval for the ratio of failures, by resampling seeds and then objects."""
    rng = np.random.default_rng(0)
    sums = np.zeros((RESAMPLES, seeds[0].shape[1]))
    for row in sums:
        for seed in rng.integers(len(seeds), size=len(seeds)):
            row += rng.choice(seeds[seed], len(seeds[seed])).sum(axis=0)
    low, high = np.quantile(sums[:, 1] / sums[:, 2].clip(1), (0.025, 0.975))
    return f"{low:.2f} to {high:.2f}"


def _pickers(*weights: Path | None) -> list[Picker]:
    """Returns a picker for each file of the scorer's weights, which runs its best grasp once."""
    setup = setup_of(Settings.of(planner="scorer").physics)
    return [Picker(Planner("scorer", str(own)), setup, choice="best", trials=0) for own in weights]


def _numbered(bodies: Sequence[Body]) -> dict[str, Body]:
    """Names each body by its position."""
    return {str(i): body for i, body in enumerate(bodies)}
