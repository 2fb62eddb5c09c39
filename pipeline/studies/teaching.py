"""Trains two networks on equal sets of random, evolved and real objects, and tests them all.

docs/results/teaching.md has the protocol.
"""

import math
import tempfile
import time
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from grasp_data import Selection
from grasp_sim import Body

from ..bench.objects import find_sets, load_objects
from ..config.bodies import DEFAULT_MASS, MeshSettings
from ..config.physics import PhysicsSettings
from ..evaluate.replays import stored_body
from ..meshes.labelling import label
from ..planners import scorer
from ..planners.samples import TrainingSet
from ..planners.scorer.network import Weights
from ..planners.scorer.training import train
from ..runtime.workers import in_this_process
from ..search.builder import build
from ..search.preflight import load_settings
from ..training.lessons import Lessons
from ..training.stored import setup_on_a_table
from . import pointnet
from .findings import Findings
from .ranking_tests import Ranker, Test, failures, write_test
from .runs import Run, Runs, stem
from .teaching_arms import (
    EVOLVED,
    GENOMES,
    MIXED,
    RANDOM,
    REAL,
    drawn,
    equal_sizes,
    pools_of,
    scenes_of,
)
from .teaching_findings import HARD, HARDEST, HEAVY, ORDINARY, VALIDATION, findings_of

SHIPPED_SETS = {HARD: "builtin:hard-v1", HARDEST: "builtin:hard-v1/level-4"}
"""The tests whose objects come with the package."""
HEAVY_MASS = 0.7
"""The mass, in kg, at which ordinary objects are no longer easy: half of what friction bears."""
TABLE = "parts.csv"
"""The parts table that a folder of meshes may hold. Without one each weighs `DEFAULT_MASS`."""
LABELLED_ALIKE = "protocol", "engine", "grasps", "rough_share", "chance_trials"
"""The settings of the large set with which the real meshes are labelled too."""


@dataclass(frozen=True)
class Size:
    """How large the study is."""

    seeds: int
    objects: tuple[int, ...]
    """The sizes of the training sets. The first is also that of the real meshes and the genomes."""
    steps: int
    """The steps of a training at the first size. They grow with the root of the size."""
    tested: int = 200
    """The most objects in a test."""
    placements: int = 2
    """The number of views of each of those objects."""
    building: dict[str, Any] = field(default_factory=lambda: {"objects": 2000})
    """The settings of the large set that it builds, where they differ from the preset's."""
    set: str = ""
    """A large set to use, in place of building one."""
    outside: str = ""
    """A folder of real meshes in metres, to test on. By default, the set's own test split."""
    control: str = ""
    """A folder of other real meshes in metres, to train on. By default there is no such arm."""


TINY_SET = {"objects": 12, "population": 3, "grasps": 100, "search_grasps": 12, "min_stable": 1}
"""The settings of the set that the quick size builds."""
SIZES = {
    "quick": Size(1, (2,), 3, 2, 1, TINY_SET | {"method": "ga", "screen": False, "generations": 3}),
    "full": Size(3, (250, 550), 300),
}


def study(size: Size, runs: Runs) -> Findings:
    """Makes the sets and the tests, trains each arm at each size and seed, and compares them."""
    if not size.set:
        own = {"out": runs.folder / "set", **size.building}
        size = replace(size, set=str(build(load_settings(preset="large", **own)).parent))
    pools = pools_of(Path(size.set))
    size = replace(size, objects=equal_sizes(pools, size.objects))
    if size.control:
        _label_control(size, runs.folder / "control")

    names = ORDINARY, HEAVY, HARD, HARDEST, VALIDATION
    tests = {(name,): (size, name, runs.folder) for name in names}
    views = {name: run["views"] for (name,), run in runs.each(_make_test, tests).items()}
    tested = [name for name, count in views.items() if count]

    arms = list(product((RANDOM, EVOLVED, MIXED), size.objects))
    arms += [(MIXED, 2 * size.objects[-1])]
    arms += [(genome, size.objects[0]) for genome in GENOMES if len(pools[genome])]
    arms += [(REAL, size.objects[0])] if size.control else []
    keys = [(*arm, seed) for seed in range(size.seeds) for arm in arms]
    ended = runs.each(_run_arm, {key: (size, *key, tested, runs.folder) for key in keys})
    controls = runs.each(_run_controls, {("controls",): (tested, runs.folder)})
    return findings_of(ended, controls["controls",], views)


def _label_control(size: Size, out: Path) -> None:
    """Labels the real meshes as the set's own objects are, or finds them labelled."""
    settings = Selection(size.set).sets[0].settings
    alike = {name: settings[name] for name in LABELLED_ALIKE}
    label(size.control, out=out, **alike | _masses_in(size.control))


def _masses_in(folder: str) -> dict[str, Any]:
    """Returns the settings with which a folder of real meshes is read."""
    table = Path(folder, TABLE)
    return {"units": "m"} | (
        {"parts_table": str(table)} if table.exists() else {"mass": DEFAULT_MASS}
    )


def _make_test(job: tuple[Size, str, Path]) -> Run:
    """Writes the named test into the study's folder, and returns the number of its views."""
    size, name, folder = job
    bodies = _test_bodies(size, name)
    if name == HEAVY:
        bodies = [body.weighing(HEAVY_MASS) for body in bodies]
    setup = setup_on_a_table(Selection(size.set))
    return {"views": write_test(_test_path(folder, name), bodies, setup, size.placements)}


def _test_bodies(size: Size, name: str) -> list[Body]:
    """Returns the bodies of the named test, on none of which any arm trains."""
    if size.outside and name in (ORDINARY, HEAVY):
        reading = MeshSettings(**_masses_in(size.outside)), PhysicsSettings(), in_this_process
        return [o.body for o in load_objects(find_sets(size.outside), *reading)][: size.tested]
    split = "validation" if name == VALIDATION else "test"
    objects = Selection(SHIPPED_SETS.get(name, size.set), split=split)
    rows = np.random.default_rng(0).permutation(len(objects))[: size.tested]
    return [stored_body(objects[row]) for row in rows]


def _test_path(folder: Path, name: str) -> Path:
    return folder / "tests" / f"{stem((name,))}.npz"


def _run_arm(job: tuple[Size, str, int, int, list[str], Path]) -> Run:
    """Trains both networks on one arm's objects, and returns their failures in each test."""
    size, arm, count, seed, tests, folder = job
    source = str(folder / "control") if arm == REAL else size.set
    selection = Selection(source, split="train")
    pools = {REAL: np.arange(len(selection))} if arm == REAL else pools_of(Path(size.set))
    objects = drawn(pools, arm, count, seed)
    scenes = scenes_of(selection, objects)
    steps = round(size.steps * math.sqrt(count / size.objects[0]))

    started = time.process_time()
    rankers = {
        "scorer": _scorer_ranker(_trained_scorer(selection, scenes, steps, seed)),
        "PointNet": _pointnet_ranker(pointnet.train(source, scenes, steps, seed)),
    }
    return {
        "objects": len(objects),
        "holding": float(selection.stable_shares()[objects].mean()),
        "seconds": time.process_time() - started,
        "failures": {name: failures(_test_path(folder, name), rankers) for name in tests},
    }


def _run_controls(job: tuple[list[str], Path]) -> Run:
    """Returns the failures of the candidates in their random order, and of the shipped scorer."""
    tests, folder = job
    rankers: dict[str, Ranker] = {
        "no ranking": lambda test: np.zeros(test["chance"].size),
        "the shipped scorer": _scorer_ranker(Weights.load(scorer.SHIPPED)),
    }
    return {name: failures(_test_path(folder, name), rankers) for name in tests}


def _trained_scorer(selection: Selection, scenes: list[int], steps: int, seed: int) -> Weights:
    """Trains the scorer from nothing, on these scenes' stored labels alone."""
    setup = setup_on_a_table(selection)
    lessons = Lessons(selection, setup.gripper, scenes)
    signatures = selection.read("objects/signature")
    with tempfile.TemporaryDirectory() as scratch:
        first, out = Path(scratch, "first.npz"), Path(scratch, "weights.npz")
        Weights.untrained(seed).save(first)
        data = TrainingSet(lessons, first, out, steps, seed, setup, len(scenes), signatures, 0)
        train(data, calibrates=False)  # A calibration does not change a ranking.
        return Weights.load(out)


def _scorer_ranker(weights: Weights) -> Ranker:
    return lambda test: [weights.odds(features)[0] for features in test["features"]]


def _pointnet_ranker(network: pointnet.PointNet) -> Ranker:
    @torch.no_grad()
    def rank(test: Test) -> Any:
        return [network(torch.from_numpy(crops)).numpy() for crops in test["crops"]]

    return rank
