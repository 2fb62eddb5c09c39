"""The scorer looks at a scene and proposes grasps, and each is labelled there and then."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from trimesh.creation import box, cylinder
from trimesh.transformations import rotation_matrix, translation_matrix

from grasp_data.mesh import Floats, transformed
from grasp_sim import Body, Gripper, Scene, Setup
from grasp_sim.table import Hull

from ..samples import OFFERED, TrainingSample
from . import random_cameras
from .candidates import Sampler
from .cloud import cloud_of
from .features import describe
from .network import Weights
from .targets import are_roomy, chances_of
from .visits import Labelled, favourites, seen_points

PROPOSALS = 300
"""How many grasps a visit tries at first."""
STAGES = 3
"""How often it refines the best, as a plan does. So it meets the grasps that it most overrates."""
PARENTS = 8
"""How many grasps each stage refines."""
CHILDREN = 6
"""How many steps are tried from each of them."""
LABELS = 128
"""How many of a visit's new grasps are labelled."""
MOST_STORED = 16
"""The most stored grasps that join them."""
AS_STORED = 0.3
"""The share of visits that leave a scene and its cameras as they are, and use its stored labels."""
SCALE_DEVIATION = 0.2
"""The deviation of the logarithm of the factor by which the other visits resize a scene."""
STRETCH_DEVIATION = 0.15
"""The same for the factors by which they stretch a lone body."""
BLOCK_SHARE = 0.25
"""The share of lone bodies that give way to a solid block, as hard negatives.

Few parts are too wide to grasp, and the network would otherwise take a carton for a shell.
"""
ROUND_SHARE = 0.25
"""The share of those blocks that are cylinders."""
BLOCK_SIDES = (0.5, 2.6)
"""The range of a block's sides, in strokes of the gripper."""
USUAL_LOAD = 0.2
"""A camera cannot see mass, so a light body is made heavier: up to this share of the grip."""
MOST_HEAVIER = 12
"""The greatest factor by which its mass grows."""
JOINED_SHARE = 0.3
"""The share of varied scenes that have others pushed against them."""
MOST_BODIES = 7
"""The most bodies in such a scene."""
MEAN_GAP = 0.012
"""The mean gap between two scenes that are pushed together, in metres."""


def visit(
    draw: Callable[[], TrainingSample], weights: Weights, setup: Setup, rng: np.random.Generator
) -> Labelled | None:
    """Label the grasps that the scorer proposes for a drawn sample. None if it proposes none."""
    sample, gripper = draw(), setup.gripper
    as_stored = len(sample.pose) and rng.random() < AS_STORED
    world = replace(sample.world, walls=()) if as_stored else _varied(sample.world, setup, rng)
    for _ in range(0 if as_stored or rng.random() > JOINED_SHARE else rng.integers(1, 5)):
        if len((other := draw().world).bodies) + len(world.bodies) <= MOST_BODIES:
            world = _joined(world, _varied(other, setup, rng), rng)
    cameras = sample.cameras if as_stored and sample.cameras else random_cameras(rng)
    if (cloud := cloud_of(seen_points(world, cameras, rng))) is None:
        return None
    sampler = Sampler(cloud, gripper, np.empty((0, 6)), rng)
    if not len(poses := sampler.propose(PROPOSALS)):
        return None
    features = describe(poses, cloud, gripper)
    merits = weights.odds(features)[1]
    for _ in range(STAGES):
        children = sampler.nudge(
            poses[np.argsort(-merits)[:PARENTS]].repeat(CHILDREN, 0), 0.004, 0.15
        )
        more = describe(children, cloud, gripper)
        poses, features = np.vstack([poses, children]), np.vstack([features, more])
        merits = np.r_[merits, weights.odds(more)[1]]
    drawn = favourites(merits, LABELS, rng)

    best = np.flatnonzero(sample.simulated | (not sample.simulated.any()))
    stored = rng.permutation(best)[: MOST_STORED if as_stored else 0]
    poses = np.vstack([sample.pose[stored], poses[drawn]])
    features = np.vstack([describe(sample.pose[stored], cloud, gripper), features[drawn]])
    targets = np.full((len(poses), 3), np.nan, np.float32)
    targets[:, 0] = chances_of(world, setup, poses, rng)
    targets[:, 1] = are_roomy(world, gripper, poses)
    targets[: len(stored), 0] = (targets[: len(stored), 0] + sample.chance[stored]) / 2
    # Only these were simulated whatever the truth, and so only they can calibrate.
    picks = np.logical_and.accumulate(sample.simulated & (sample.source == OFFERED))
    if sample.cameras:
        targets[: len(stored), 2] = np.where(picks, sample.chance, np.nan)[stored]
    return Labelled(features, targets, sample, stored)


def block(gripper: Gripper, mass: float, rng: np.random.Generator) -> Scene:
    """Drop a random box or cylinder on the table. Most are too wide to grasp."""
    sides = gripper.stroke * rng.uniform(*BLOCK_SIDES, 3)
    mesh = cylinder(sides[0] / 2, sides[2], 24) if rng.random() < ROUND_SHARE else box(sides)
    body = Body.uniform(np.array(mesh.vertices), mesh.faces, mass)
    return Scene.of(body, Hull(body).drop(rng))


def _varied(world: Scene, setup: Setup, rng: np.random.Generator) -> Scene:
    """Turn and resize a scene, which leaves it at rest. It may be dropped anew, or lose its top."""
    if len(world.bodies) == 1 and rng.random() < BLOCK_SHARE:
        world = block(setup.gripper, world.bodies[0].mass, rng)
    elif len(world.bodies) == 1 and rng.random() < 0.5:
        (body,), factors = world.bodies, np.exp(rng.normal(0, STRETCH_DEVIATION, 3))
        with suppress(ValueError):  # A scan may enclose no volume.
            stretched = Body.uniform(body.vertices * factors, body.faces, body.mass)
            body = replace(stretched, friction=body.friction)
        world = Scene.of(body, Hull(body).drop(rng))
    elif rng.random() < 0.4:
        highest = np.argsort(-world.poses[:, 2, 3])
        world = world.without(highest[: rng.integers(len(highest))].tolist())
    scale = float(np.exp(rng.normal(0, SCALE_DEVIATION)))
    poses = rotation_matrix(rng.uniform(0, 2 * np.pi), (0, 0, 1)) @ world.poses
    poses[:, :3, 3] *= scale
    usual = (
        USUAL_LOAD * 2 * setup.physics.friction * setup.gripper.force / setup.physics.acceleration
    )
    masses = [
        b.mass * np.clip(usual / b.mass, 1, MOST_HEAVIER) ** rng.power(2) for b in world.bodies
    ]
    bodies = (b.scaled(scale).weighing(mass) for b, mass in zip(world.bodies, masses, strict=True))
    return Scene(tuple(bodies), poses)


def _joined(world: Scene, other: Scene, rng: np.random.Generator) -> Scene:
    """The other slides in along x or y, and stops before any two bounding boxes would meet."""
    ours, theirs = _bounds(world), _bounds(other)
    along, side = rng.integers(2), rng.choice([-1, 1])
    shift = np.r_[(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1)))[:2], 0]
    shift[1 - along] += rng.normal(0, 0.02)
    a, b = ours[:, None, :, 1 - along], theirs[None, :, :, 1 - along] + shift[1 - along]
    facing = (a[..., 0] < b[..., 1]) & (b[..., 0] < a[..., 1])
    ends = (side * ours[:, None, :, along]).max(axis=2) - (side * theirs[..., along]).min(axis=1)
    shift[along] = side * (
        (ends[facing] if facing.any() else ends).max() + rng.exponential(MEAN_GAP)
    )
    poses = np.vstack([world.poses, translation_matrix(shift) @ other.poses])
    poses[:, :2, 3] -= poses[:, :2, 3].mean(axis=0)
    return Scene(world.bodies + other.bodies, poses)


def _bounds(world: Scene) -> Floats:
    """(N, 2, 3) each body's lowest and highest corner."""
    placed = zip(world.bodies, world.poses, strict=True)
    surfaces = [transformed(body.vertices, pose) for body, pose in placed]
    return np.array([(points.min(axis=0), points.max(axis=0)) for points in surfaces])
