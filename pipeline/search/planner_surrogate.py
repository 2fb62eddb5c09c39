"""Learns where a planner fails, from all of a search's picks together.

One pick is one noisy bit, so no object could be judged from its own. A forest pools them, over
features of the object as it lay. A good planner seldom fails, so a score that is among its
lowest counts a little too.
"""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from grasp_data.picks import Picks
from grasp_data.records import Floats
from grasp_sim import Body, Setup
from grasp_sim.pose_features import NAMES, likely_poses, pose_features

from ..errors import BuildError
from ..runtime.isolation import Failure
from ..runtime.workers import Workers

TREES, LEAF, FEATURES_A_SPLIT = 48, 5, 0.4
DOUBT, DOUBT_POWER = 0.1, 4
"""The planner's lowest score counts as so much of a failure, which fades by this power of rank."""
MOST_SAMPLES = 12_000
BODIES_A_JOB = 12


class PlannerSurrogate:
    def __init__(self, setup: Setup, workers: Workers) -> None:
        self.setup, self.workers = setup, workers
        self.samples = np.empty((0, len(NAMES) + 2))
        """For each pick: its placement's features, its loss, and its score if it was solvable."""
        self.seconds = 0.0
        """Of the workers' CPU time."""
        self._forest: Any = None

    def describe(self, bodies: Sequence[Body]) -> list[Floats]:
        """For each likely resting pose of each body, its features and then its probability."""
        return self._features([(body, None) for body in bodies])

    def add(self, bodies: Sequence[Body], picks: Sequence[Picks], refusal_weight: float) -> None:
        placed = [(body, own.placement) for body, own in zip(bodies, picks, strict=True)]
        rows = []
        for features, own in zip(self._features(placed), picks, strict=True):
            loss = own.solvable * np.where(own.offered, 1 - own.chance, refusal_weight)
            rows.append(np.c_[features, loss, np.where(own.solvable, own.score, np.nan)])
        self.samples = np.vstack([self.samples, *rows])[-MOST_SAMPLES:]
        self._forest = None

    def predict(self, described: Sequence[Floats]) -> Floats:
        """The failure that it expects of each, over its resting poses."""
        if not len(self.samples) or not len(described):
            return np.zeros(len(described))
        from sklearn.ensemble import ExtraTreesRegressor

        if self._forest is None:
            forest = ExtraTreesRegressor(
                TREES, min_samples_leaf=LEAF, max_features=FEATURES_A_SPLIT, random_state=0
            )
            self._forest = forest.fit(self.samples[:, :-2], self._targets())
        poses = np.array(described)
        failures = self._forest.predict(poses[..., :-1].reshape(-1, len(NAMES)))
        return (failures.reshape(len(poses), -1) * poses[..., -1]).sum(axis=1)

    def _targets(self) -> Floats:
        loss, scores = self.samples[:, -2:].T
        ranks = np.nan_to_num(rankdata(-scores, nan_policy="omit") / len(scores))
        return loss + (1 - loss) * DOUBT * ranks**DOUBT_POWER

    def _features(self, bodies: Sequence[tuple[Body, Floats | None]]) -> list[Floats]:
        starts = range(0, len(bodies), BODIES_A_JOB)
        jobs = [(self.setup, bodies[start : start + BODIES_A_JOB]) for start in starts]
        found = []
        for _, result in sorted(self.workers(_features, jobs), key=lambda pair: pair[0]):
            if isinstance(result, Failure):
                raise BuildError(f"the surrogate keeps failing: {result.reason}")
            found += result[0]
            self.seconds += result[1]
        return found


def _features(
    job: tuple[Setup, Sequence[tuple[Body, Floats | None]]],
) -> tuple[list[Floats], float]:
    (setup, bodies), started, found = job, time.process_time(), []
    for body, placements in bodies:
        if placements is None:
            poses, shares = likely_poses(body)
            found.append(np.c_[pose_features(body, setup, poses), shares])
        else:
            found.append(pose_features(body, setup, placements))
    return found, time.process_time() - started
