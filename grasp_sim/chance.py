"""A grasp's chance: the share of its trials that succeed under a robot's ordinary errors."""

import math
import zlib
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_sim.arrays import Bools, Floats, Ints
from grasp_sim.engines import Engine
from grasp_sim.gripper import Gripper
from grasp_sim.protocol import Error
from grasp_sim.scene import Scene
from grasp_sim.trial import Trials

SHIFT = 0.003
"""The root mean square error of where the pads arrive, in metres."""
TURN = math.radians(3)
"""The root mean square error of the gripper's orientation, in radians."""
FRICTION = 0.25
"""The standard deviation of the friction's logarithm: 19 of 20 draws are 0.6 to 1.6 times it."""
CENTRE_DEVIATION = 0.1
"""The standard deviation of the centre of mass along each axis, over the mass's spread there.

For a bar, that is 3% of its length.
"""
ERROR_DIMENSIONS = 10
"""An error is three shifts, three turns, the friction, and three shifts of the centre of mass."""
MOST_TRIALS = 8
"""The default number of perturbed trials for a grasp whose chance is in doubt."""

Success = Callable[[Trials], Bools]
"""Says which of some trials count as successes."""

KEPT: Success = attrgetter("kept")
"""Counts a trial as a success if the object stays in the gripper."""
STEADY: Success = attrgetter("steady")
"""Counts it as a success only if the object also stays within the limits of motion."""


class Chances(NamedTuple):
    """The estimated chances of K grasps."""

    chance: Floats
    trials: Ints
    """How many perturbed trials each chance is a share of."""


def chances(
    engine: Engine,
    scene: Scene,
    poses: Floats,
    most: int = MOST_TRIALS,
    exact: Bools | None = None,
    success: Success = KEPT,
    hasty: bool = False,
) -> Chances:
    """Estimates the chance of each of (K, 4, 4) poses in the scene's frame, from that pose alone.

    A grasp gets the `most` trials, or just over half as many if those all fail. `exact` says how
    the grasps end with no error, if that is known, and counts as one of those. If `most` is 0, it
    is the chance. `hasty` also stops early if they all succeed. That suits clutter, where trials
    are dear, but it passes more marginal grasps as certain.
    """
    if not most:
        return Chances(np.array(exact, float), np.zeros(len(poses), np.int64))
    draws = draws_for(poses, most)
    first_round = min(max(most // 2 + 1, 3) - (exact is not None), most)
    results = perturbed_trials(engine, scene, poses, draws[:, :first_round], success)
    seen = results if exact is None else np.c_[exact, results]
    in_doubt = seen.any(axis=1) & ~(hasty & seen.all(axis=1))
    successes = results.sum(axis=1)
    rest = perturbed_trials(engine, scene, poses[in_doubt], draws[in_doubt, first_round:], success)
    successes[in_doubt] += rest.sum(axis=1)
    trials = np.where(in_doubt, most, first_round)
    return Chances(successes / trials, trials)


def draws_for(poses: Floats, count: int) -> Floats:
    """Returns (K, count, 10) normal draws that follow from each pose, in mirrored pairs."""
    pairs = np.empty((len(poses), (count + 1) // 2, 1, ERROR_DIMENSIONS))
    for own, pose in zip(pairs, poses.round(5) + 0.0, strict=True):  # Adding 0 turns -0 into 0.
        np.random.default_rng(zlib.crc32(pose.tobytes())).standard_normal(out=own)
    mirrored = pairs * [[1], [-1]]
    return mirrored.reshape(len(poses), 2 * pairs.shape[1], ERROR_DIMENSIONS)[:, :count]


def errors_of(gripper: Gripper, draws: Floats) -> Error:
    """Scales (K, 10) standard normal draws into a robot's errors."""
    pads = np.array([0, 0, gripper.pad_depth])
    offsets = np.tile(np.eye(4), (len(draws), 1, 1))
    offsets[:, :3, :3] = Rotation.from_rotvec(draws[:, 3:6] * TURN / math.sqrt(3)).as_matrix()
    offsets[:, :3, 3] = draws[:, :3] * SHIFT / math.sqrt(3) + pads - offsets[:, :3, :3] @ pads
    return Error(offsets, np.exp(FRICTION * draws[:, 6]), CENTRE_DEVIATION * draws[:, 7:])


def perturbed_trials(
    engine: Engine, scene: Scene, poses: Floats, draws: Floats, success: Success = KEPT
) -> Bools:
    """Says whether each of K poses succeeds under each of its (K, N, 10) draws."""
    if not draws.size:
        return np.zeros(draws.shape[:2], bool)
    errors = errors_of(engine.gripper, draws.reshape(-1, ERROR_DIMENSIONS))
    trials = engine.run(scene, poses.repeat(draws.shape[1], axis=0), errors)
    return success(trials).reshape(draws.shape[:2])
