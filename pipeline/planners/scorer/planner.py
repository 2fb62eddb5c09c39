"""Proposes grasps, scores them, and refines the best."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from grasp_data.mesh import Floats, Ints
from grasp_sim import Gripper

from ...errors import BuildError
from ..geometry import NO_GRASPS, gripper_of
from ..serve import Scene
from .camera_cloud import LEVEL, Tabletop, tabletop_on
from .candidates import Sampler, tips_of
from .cloud import cloud_of
from .features import Features, describe
from .network import Weights, calibrated

MARGIN = 0.05
"""How much of the table round a benchmark's objects the scorer looks at, in metres."""
REFINEMENTS = (0.005, 0.2), (0.003, 0.12), (0.002, 0.07)
"""The deviations of each stage's steps, in metres and radians."""
ENOUGH_CANDIDATES = 50
"""The number of candidates below which a plan is likely to miss the good grasps."""
MOST_GRASPS = 32
"""How many grasps a plan holds at most."""
SHAKES = 6
"""A grasp is last scored at this many nearby poses, as the best of thousands is partly lucky."""
SHAKE = 0.001
"""The deviation of those poses, in metres."""
DISTINCT = 0.012
"""Two grasps are alike if their fingertips and their wrists lie about this near, in metres."""
LEAST_CHANCE = 0.15
"""A grasp with a lower chance is not offered."""
UNLIKE = 1.35
"""Weights serve a gripper whose stroke and pads are within this factor of their own."""


class Effort(NamedTuple):
    """How many grasps a search scores."""

    proposals: int = 700
    """How many are tried at first. If under a third fit, twice as many more are tried."""
    parents: int = 14
    """How many of the best each stage refines."""
    children: int = 12
    """How many steps are tried from each of those."""
    retries: int = 8
    """How often the sampling is repeated, with twice as many tries, while too few grasps fit.

    That is fewer than `ENOUGH_CANDIDATES`, as happens in a bin's corner.
    """


class Explored(NamedTuple):
    """All the K grasps that a search has scored."""

    poses: Floats
    features: Features
    merits: Floats


@dataclass(frozen=True)
class Scorer:
    """The planner, with one set of weights."""

    weights: Weights

    def __call__(self, scene: Scene) -> tuple[Floats, Floats]:
        """Plans on all that a benchmark's cameras see round the objects, the table included."""
        seen = tabletop_on(LEVEL, scene.cloud(margin=MARGIN), scene.walls)
        return self.plan(seen, gripper_of(scene), scene.seed)

    def plan(self, seen: Tabletop, gripper: Gripper, seed: int = 0) -> tuple[Floats, Floats]:
        """Returns poses in the frame of the cloud that was `seen`, and their chances."""
        self.check(gripper)
        cloud = cloud_of(seen.objects)
        if cloud is None:
            return NO_GRASPS
        sampler = Sampler(cloud, gripper, seen.walls, np.random.default_rng(seed))
        poses, chances = self.search(sampler)
        return seen.table.restore(poses, gripper), chances

    def search(self, sampler: Sampler) -> tuple[Floats, Floats]:
        """Returns the poses that are worth offering and their chances, the best first."""
        poses, odds = self.finalists(sampler)
        # No grasp is said to be likelier than a safer one that is put before it.
        chances = np.minimum.accumulate(expit(calibrated(self.weights.layers, odds)))
        return poses[chances >= LEAST_CHANCE], chances[chances >= LEAST_CHANCE]

    def finalists(self, sampler: Sampler) -> tuple[Floats, Floats]:
        """Returns the best distinct poses by merit, and their log-odds before calibration."""
        poses, _, merits = self.explore(sampler, Effort())
        if not len(poses):
            return NO_GRASPS
        poses = poses[distinct_best(poses, merits, sampler.gripper, MOST_GRASPS, DISTINCT)]
        shaken = poses.repeat(SHAKES, axis=0)
        shaken[:, :2, 3] += np.tile(sampler.rng.normal(0, SHAKE, (SHAKES, 2)), (len(poses), 1))
        scores = self.weights.odds(describe(shaken, sampler.cloud, sampler.gripper))
        odds, merits = np.reshape(scores, (2, -1, SHAKES)).mean(axis=2)
        best = np.argsort(-merits, kind="stable")
        return poses[best], odds[best]

    def explore(self, sampler: Sampler, effort: Effort) -> Explored:
        """Scores random proposals, and then ever smaller steps from the best so far."""

        def scored(poses: Floats) -> Explored:
            features = describe(poses, sampler.cloud, sampler.gripper)
            return Explored(poses, features, self.weights.odds(features)[1])

        found = scored(_proposals(sampler, effort))
        for shift, turn in REFINEMENTS if len(found.poses) else ():
            best = distinct_best(
                found.poses, found.merits, sampler.gripper, effort.parents, 2 * shift
            )
            children = sampler.nudge(found.poses[best].repeat(effort.children, axis=0), shift, turn)
            fields = zip(found, scored(children), strict=True)
            found = Explored._make(np.concatenate([old, new]) for old, new in fields)
        return found

    def check(self, gripper: Gripper) -> None:
        """Refuse a gripper that is too unlike the one that the weights were trained for."""
        own = self.weights.gripper or gripper
        ours, theirs = (np.array([g.stroke, g.finger_boxes[0][4]]) for g in (own, gripper))
        if np.maximum(ours / theirs, theirs / ours).max() > UNLIKE:
            raise BuildError(
                f"these weights of scorer are for {own.name}, whose stroke or pads are unlike "
                f"those of {gripper.name}. Retrain them with `hardgrasp improve --planner scorer "
                "--hand YOURS --out DIR`, and give --planner-weights DIR/weights.npz"
            )


def _proposals(sampler: Sampler, effort: Effort) -> Floats:
    """Returns the random grasps that fit. The fewer of them do, the more are tried."""
    poses = sampler.propose(effort.proposals)
    for wanted in (effort.proposals / 3, *[ENOUGH_CANDIDATES] * effort.retries):
        if len(poses) < wanted:
            poses = np.vstack([poses, sampler.propose(2 * effort.proposals)])
    return poses


def distinct_best(poses: Floats, merits: Floats, gripper: Gripper, most: int, apart: float) -> Ints:
    """Returns the rows of up to `most` unlike poses, by non-maximum suppression."""
    rows = np.argsort(-merits, kind="stable")[: 25 * most]
    tips = tips_of(poses[rows], gripper)
    closing = tips[:, :, None, 0] * tips[:, None, :, 0]  # The same after a half turn.
    places = np.c_[tips[:, :, 3], 0.03 * tips[:, :, 2], 0.025 * closing.reshape(-1, 9)]
    chosen: list[int] = []
    while len(rows) and len(chosen) < most:
        chosen.append(rows[0])
        far = ((places - places[0]) ** 2).sum(axis=1) > apart**2
        rows, places = rows[far], places[far]
    return np.array(chosen)
