"""A test on which many rankers can be compared cheaply: fixed views, with labelled candidates."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from grasp_data.mesh import Floats
from grasp_sim import Body, Scene, Setup
from grasp_sim.chance import draws_for, perturbed_trials
from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.table import Hull

from ..evaluate.picking import BENCH, Order, placed
from ..planners import serve
from ..planners.geometry import fields_of
from ..planners.scorer.candidates import Sampler
from ..planners.scorer.cloud import cloud_of
from ..planners.scorer.features import describe
from ..planners.scorer.public import loaders_cloud
from ..planners.sensor import Cameras, Sensor
from ..runtime.arrays import load_arrays, save_arrays
from . import pointnet

CAMERAS = Cameras(views=1, noise=0.001)
"""A view is from one camera, with 1 mm of noise."""
CANDIDATES = 100
"""The grasps of a view that are to be ranked."""
PROPOSALS = 400
"""The proposals from which they are taken, since not all fit."""
TRIALS = 2
"""The perturbed trials of each candidate."""
BEST = 3
"""A ranker fails as often as the trials of this many of its best candidates do."""

Test = dict[str, Any]
"""The arrays of V views: the number of each one's `object`, and of its candidates their `chance`
and what each network sees of them."""
Ranker = Callable[[Test], Any]
"""Returns a score for each candidate of each of a test's views."""


def write_test(path: Path, bodies: Sequence[Body], setup: Setup, placements: int) -> int:
    """Labels the views of the bodies, and returns how many have a candidate that always lifts."""
    views = []
    for number, body in enumerate(bodies):
        order = Order(str(number), body, BENCH, range(placements))
        hull = Hull(body)
        for turn in order.numbers:
            _, placement, seed = placed(order, turn, hull, 0)
            view = _labelled_view(Scene.of(body, placement), setup, seed)
            if view and view["chance"].max() == 1:
                views.append(view | {"object": number})
    names = "object", "chance", "features", "crops"
    save_arrays(path, {name: np.array([view[name] for view in views]) for name in names})
    return len(views)


def failures(path: Path, rankers: dict[str, Ranker]) -> dict[str, list[float]]:
    """Returns each ranker's share of failures on each object of a test that has a view."""
    test = load_arrays(path)
    objects = np.unique(test["object"], return_inverse=True)[1]
    found = {}
    for name, ranker in rankers.items():
        scores = np.reshape(ranker(test), (-1, CANDIDATES))
        best = np.argsort(-scores, axis=1, kind="stable")[:, :BEST]
        failed = 1 - np.take_along_axis(test["chance"], best, axis=1).mean(axis=1)
        found[name] = (np.bincount(objects, failed) / np.bincount(objects)).tolist()
    return found


def _labelled_view(scene: Scene, setup: Setup, seed: int) -> Test | None:
    """Returns one view's arrays, or None if it has no candidate. Too few are repeated."""
    sensor = Sensor(scene, seed, CAMERAS)
    shown = serve.Scene(sensor.facts(setup.gripper, None), sensor.answer)
    points = shown.cloud()
    if (cloud := cloud_of(points)) is None:
        return None
    sampler = Sampler(cloud, setup.gripper, np.empty((0, 6)), np.random.default_rng(seed))
    poses: Floats = sampler.propose(PROPOSALS)[:CANDIDATES]
    if not len(poses) or not (coarse := loaders_cloud(shown, points, pointnet.VIEW.cloud)):
        return None
    engine = FastSimulator(setup.gripper, setup.physics)
    chance = perturbed_trials(engine, scene, poses, draws_for(poses, TRIALS)).mean(axis=1)
    rows = np.arange(CANDIDATES) % len(poses)
    hand = fields_of(setup.gripper)
    return {
        "chance": chance[rows],
        "features": describe(poses, cloud, setup.gripper)[rows],
        "crops": pointnet.crops_of(coarse, poses[rows], hand).numpy(),
    }
