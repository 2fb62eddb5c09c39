"""The scorer takes a new look at a scene, and learns from its stored labels alone."""

from collections.abc import Callable

import numpy as np
from trimesh.transformations import rotation_matrix

from grasp_sim import Scene, Setup

from ..samples import TrainingSample
from . import random_cameras
from .candidates import Sampler
from .cloud import cloud_of
from .features import describe
from .network import Weights
from .targets import BUMP, LEAST_WIDTH
from .visits import Labelled, favourites, seen_points

MOST_CONSIDERED = 600
"""The most stored grasps that one visit compares with its cloud."""
LABELS = 192
"""The most of them that it keeps."""


def visit(
    draw: Callable[[], TrainingSample], weights: Weights, setup: Setup, rng: np.random.Generator
) -> Labelled | None:
    """Describe the stored grasps that a plan could propose from a new view. None if there is none.

    A plan never meets a grasp that runs into what the camera sees, or that closes on nothing seen.
    """
    sample = draw()
    turn = rotation_matrix(rng.uniform(0, 2 * np.pi), (0, 0, 1))
    world = Scene(sample.world.bodies, turn @ sample.world.poses)
    if (cloud := cloud_of(seen_points(world, random_cameras(rng), rng))) is None:
        return None
    sampler = Sampler(cloud, setup.gripper, np.empty((0, 6)), rng)
    rows = rng.permutation(len(sample.pose))[:MOST_CONSIDERED]
    rows = rows[sampler.could_propose(turn @ sample.pose[rows])]
    if not len(rows):
        return None

    features = describe(turn @ sample.pose[rows], cloud, setup.gripper)
    drawn = favourites(weights.odds(features)[1], LABELS, rng)
    rows = rows[drawn]
    targets = np.full((len(rows), 3), np.nan, np.float32)
    targets[:, 0] = sample.chance[rows] * np.where(sample.collides[rows], BUMP, 1)
    targets[:, 1] = ~sample.collides[rows] & (sample.width[rows] > LEAST_WIDTH)
    return Labelled(features[drawn], targets, sample, rows)
