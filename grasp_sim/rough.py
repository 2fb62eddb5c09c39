"""Samples the grasps that a planner proposes and an antipodal sampler does not.

An antipodal grasp is collision-free and centred between its contacts. A network that has seen only
those takes any pose for a good one. So a sweep may add near misses of them, and blind grasps, which
start from one point of the surface with no regard for the far side. All poses here are in the
table frame.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.chance import ERROR_DIMENSIONS, errors_of
from grasp_sim.clearance import approach, backed_off, first_touches
from grasp_sim.gripper import Gripper
from grasp_sim.scene import Scene
from grasp_sim.table import lowest_point

DOWN = np.array([0.0, 0.0, -1.0])
"""The direction of gravity in the table frame."""
NEAR_MISS_FACTORS = (1.0, 5.0)
"""The range of a near miss's error, in multiples of a robot's ordinary one."""
COLLIDING_SHARE = 0.15
"""The share of blind grasps that are left as they were drawn, though they touch the body."""
CENTRED_SHARE = 0.5
"""The share of the others that slide to about the middle of what lies between their fingers."""
CENTRING_ERROR = 0.003
"""The standard deviation of that middle, in metres."""
TABLE_GAP = 0.0003
"""The least gap between a blind grasp's gripper and the table, in metres."""
BACKING_GAPS = (0.001, 0.005)
"""The range of the gap that it leaves when it backs away from the body, in metres."""
LOWEST_VISIBLE_NORMAL = -0.6
"""No camera above the table sees a face whose normal has a lower z than this."""
DRAWS_PER_GRASP = 2
"""The poses that one round draws for each blind grasp that is wanted, since not all fit."""
MOST_ROUNDS = 4
"""A body on which these rounds find too few that fit gets more that collide."""


class SamplerId(IntEnum):
    """How a grasp was chosen. The values are stored in files."""

    ANTIPODAL = 0
    NEAR_MISS = 1
    BLIND = 2


class Approaches(NamedTuple):
    """K ways to come at points of a surface."""

    axes: Floats
    """(K, 3, 3) the gripper's orientations."""
    bites: Floats
    """(K,) how far the fingertips pass each point, in metres."""


def approaches_at(normals: Floats, ahead: Floats, rng: np.random.Generator) -> Approaches:
    """Draws a gripper for each normal, which closes along it or comes in along it.

    The gripper comes in about along `ahead`. Flat parts need a level gripper that comes straight
    down, so many are exactly that.
    """
    count = len(normals)
    head_on = rng.random(count) < np.where(abs(normals @ ahead) > 0.8, 0.95, 0.2)
    across = np.cross(normals, rng.normal(size=(count, 3)))
    closing = np.where(head_on[:, None], across, normals)
    closing[:, :2] += rng.normal(0, 1e-3, (count, 2))
    closing[rng.random(count) < 0.5, 2] = 0
    closing = _unit(closing)
    down = _unit(ahead - closing * (closing @ ahead)[:, None])
    rolls = rng.normal(0, 0.6, count).clip(-1.5, 1.5) * (rng.random(count) < 0.65)
    forward = np.cos(rolls)[:, None] * down + np.sin(rolls)[:, None] * np.cross(closing, down)
    bites = np.where(head_on, rng.uniform(0.008, 0.04, count), rng.uniform(0.003, 0.02, count))
    return Approaches(np.stack([closing, np.cross(forward, closing), forward], axis=2), bites)


def near_misses(poses: Floats, gripper: Gripper, count: int, rng: np.random.Generator) -> Floats:
    """Returns `count` of these poses, each shifted and turned at random. They may collide."""
    draws = rng.normal(size=(count, ERROR_DIMENSIONS)) * rng.uniform(*NEAR_MISS_FACTORS, (count, 1))
    return poses[rng.integers(len(poses), size=count)] @ errors_of(gripper, draws).pose


def blind_grasps(scene: Scene, gripper: Gripper, count: int, rng: np.random.Generator) -> Floats:
    """Returns `count` poses at random points of a lone body, all of them clear of the table.

    Most are backed away until they clear the body too, with some of it between their fingers.
    """
    wanted = count - round(COLLIDING_SHARE * count)
    fitting, colliding = np.empty((2, 0, 4, 4))
    for _ in range(MOST_ROUNDS):
        drawn = _at_random_points(scene, gripper, DRAWS_PER_GRASP * count + 8, rng)
        short = approach(scene, gripper, drawn).bodies
        order = np.argsort(short == 0, kind="stable")  # If too few collide, misses stand in.
        colliding = np.vstack([colliding, drawn[order]])
        fitting = np.vstack([fitting, _fitted(scene, gripper, drawn, short, rng)])
        if len(fitting) >= wanted:
            break
    return np.vstack([fitting[:wanted], colliding])[:count]


def _at_random_points(
    scene: Scene, gripper: Gripper, count: int, rng: np.random.Generator
) -> Floats:
    """Draws poses whose open fingers have a random point of the surface somewhere between them."""
    (body,) = scene.bodies
    (placement,) = scene.poses
    normals = body.normals @ placement[:3, :3].T
    weights = body.areas * np.where(normals[:, 2] > LOWEST_VISIBLE_NORMAL, 1, 1e-6)
    faces = rng.choice(len(weights), count, p=weights / weights.sum())
    points = (rng.dirichlet((1, 1, 1), count)[..., None] * body.triangles[faces]).sum(axis=1)
    axes, bites = approaches_at(normals[faces], DOWN, rng)

    tip = gripper.fingertip_depth
    sideways = rng.uniform(-0.5, 0.5, count) * gripper.stroke
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = axes
    poses[:, :3, 3] = points @ placement[:3, :3].T + placement[:3, 3]
    poses[:, :3, 3] += (bites - tip)[:, None] * axes[..., 2] + sideways[:, None] * axes[..., 0]
    return _above_table(poses, gripper)


def _fitted(
    scene: Scene, gripper: Gripper, poses: Floats, short: Floats, rng: np.random.Generator
) -> Floats:
    """Backs each pose out of the body, centres some, and returns those that still close on it.

    `short` is how far before each pose the gripper first touches the body on its way in, in metres,
    or 0 if it does not.
    """
    poses = _backed_away(poses, short, rng)
    stops = first_touches(scene, gripper, poses)[:, 0]
    closes = np.isfinite(stops[:, 0])
    poses = poses[closes]
    stops = stops[closes]

    centred = rng.random(len(poses)) < CENTRED_SHARE
    slid = poses[centred]
    slides = rng.normal(stops[centred].mean(axis=1), CENTRING_ERROR)
    slid[:, :3, 3] += slides[:, None] * slid[:, :3, 0]
    slid = _above_table(slid, gripper)
    poses[centred] = _backed_away(slid, approach(scene, gripper, slid).bodies, rng)
    return poses


def _backed_away(poses: Floats, short: Floats, rng: np.random.Generator) -> Floats:
    """Moves each pose that touches the body back along its approach, until a small gap is left."""
    return backed_off(poses, np.where(short > 0, short + rng.uniform(*BACKING_GAPS, len(poses)), 0))


def _above_table(poses: Floats, gripper: Gripper) -> Floats:
    """Raises, in place, each pose whose gripper is less than `TABLE_GAP` above the table."""
    poses[:, 2, 3] += (TABLE_GAP - lowest_point(poses[:, 2], gripper)).clip(0)
    return poses


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
