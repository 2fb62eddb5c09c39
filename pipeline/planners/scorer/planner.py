"""Proposes grasps, scores them, and refines the best."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from grasp_data.mesh import Floats, Ints
from grasp_sim import Gripper

from ...errors import BuildError
from ..geometry import NO_GRASPS, gripper_of
from ..serve import Scene
from .candidates import Sampler, tips_of, wall_points
from .cloud import cloud_of
from .features import describe
from .network import Weights, calibrated

PROPOSALS = 1200
"""How many grasps are tried at first."""
FEW = 400
"""If fewer of the proposals fit, twice as many more are tried."""
REFINEMENTS = (0.005, 0.2), (0.003, 0.12), (0.002, 0.07)
"""The deviations of each stage's steps, in metres and radians."""
PARENTS = 20
"""How many of the best grasps each stage refines."""
CHILDREN = 18
"""How many steps are tried from each of them."""
MOST_GRASPS = 32
"""How many grasps a plan holds at most."""
SHAKES = 8
"""A grasp is last scored at this many nearby poses, as the best of thousands is partly lucky."""
SHAKE = 0.001
"""The deviation of those poses, in metres."""
DISTINCT = 0.012
"""Two grasps are alike if their fingertips and their wrists lie about this near, in metres."""
LEAST_CHANCE = 0.15
"""A grasp with a lower chance is not offered."""
UNLIKE = 1.35
"""Weights serve a gripper whose stroke and pads are within this factor of their own."""


@dataclass(frozen=True)
class Scorer:
    weights: Weights

    def __call__(self, scene: Scene) -> tuple[Floats, Floats]:
        return self.plan(scene.cloud(), gripper_of(scene), scene.walls, scene.seed)

    def plan(
        self, points: Floats, gripper: Gripper, walls: Any = (), seed: int = 0
    ) -> tuple[Floats, Floats]:
        """Plan on the points of objects alone, which stand on a table at z = 0."""
        self.check(gripper)
        if (cloud := cloud_of(points)) is None:
            return NO_GRASPS
        return self.search(Sampler(cloud, gripper, wall_points(walls), np.random.default_rng(seed)))

    def search(self, sampler: Sampler) -> tuple[Floats, Floats]:
        """Return a sampler's best distinct poses and their chances, the best first."""
        cloud, gripper = sampler.cloud, sampler.gripper

        def score(poses: Floats) -> tuple[Floats, Floats]:
            return self.weights.odds(describe(poses, cloud, gripper))

        poses = sampler.propose(PROPOSALS)
        if len(poses) < FEW:
            poses = np.vstack([poses, sampler.propose(2 * PROPOSALS)])
        if not len(poses):
            return NO_GRASPS
        merits = score(poses)[1]
        for shift, turn in REFINEMENTS:
            parents = poses[distinct_best(poses, merits, gripper, PARENTS, 2 * shift)]
            children = sampler.nudge(parents.repeat(CHILDREN, axis=0), shift, turn)
            poses, merits = np.vstack([poses, children]), np.r_[merits, score(children)[1]]

        poses = poses[distinct_best(poses, merits, gripper, MOST_GRASPS, DISTINCT)]
        shaken = poses.repeat(SHAKES, axis=0)
        shaken[:, :2, 3] += np.tile(sampler.rng.normal(0, SHAKE, (SHAKES, 2)), (len(poses), 1))
        odds, merits = np.reshape(score(shaken), (2, -1, SHAKES)).mean(axis=2)
        best = np.argsort(-merits, kind="stable")
        # No grasp is said to be likelier than a roomier one that is put before it.
        chances = np.minimum.accumulate(expit(calibrated(self.weights.layers, odds[best])))
        return poses[best][chances >= LEAST_CHANCE], chances[chances >= LEAST_CHANCE]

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


def distinct_best(poses: Floats, merits: Floats, gripper: Gripper, most: int, apart: float) -> Ints:
    """Non-maximum suppression, among the best few hundred."""
    rows = np.argsort(-merits, kind="stable")[: 25 * most]
    tips, chosen = tips_of(poses[rows], gripper), list[int]()
    closing = tips[:, :, None, 0] * tips[:, None, :, 0]  # The same after a half turn.
    places = np.c_[tips[:, :, 3], 0.03 * tips[:, :, 2], 0.025 * closing.reshape(-1, 9)]
    while len(rows) and len(chosen) < most:
        chosen.append(rows[0])
        far = ((places - places[0]) ** 2).sum(axis=1) > apart**2
        rows, places = rows[far], places[far]
    return np.array(chosen)
