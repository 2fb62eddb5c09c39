"""Random starting shapes from five families: lumps, shells, rings, limbs and plates."""

from collections.abc import Callable

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.shapes.topology import Voxels, repair

Family = Callable[[Floats, np.random.Generator], Floats]
"""Draws a random skeleton, and returns its distance from each of (P, 3) points in [-1, 1]³."""

TILTED_SHARE = 0.3
"""The share of random shapes that are tilted against the grid, and so have stepped faces."""


def _lump(points: Floats, rng: np.random.Generator) -> Floats:
    """The skeleton is two to four points, each of which grows into a rounded box."""
    blobs = [
        np.linalg.norm((points - rng.uniform(-0.5, 0.5, 3)) / rng.uniform(0.4, 1, 3), 4, axis=1)
        for _ in range(rng.integers(2, 5))
    ]
    return np.min(blobs, axis=0)


def _shell(points: Floats, rng: np.random.Generator) -> Floats:
    """The skeleton is the surface of a bowl or a box, which is open towards +z."""
    power = rng.choice([2, 4, 8])
    radius = np.linalg.norm(points / rng.uniform(0.45, 0.85, 3), power, axis=1)
    return np.abs(radius - 1) + 3 * np.maximum(points[:, 2] - rng.uniform(-0.1, 0.5), 0)


def _ring(points: Floats, rng: np.random.Generator) -> Floats:
    """The skeleton is a round or squarish loop about z, which may be bent."""
    power = rng.choice([2, 4, 8])
    radius = np.linalg.norm(points[:, :2] / rng.uniform(0.55, 0.85, 2), power, axis=1)
    height = points[:, 2] - rng.uniform(-0.5, 0.5) * points[:, 0] ** 2
    return np.maximum(np.abs(radius - 1), np.abs(height) * rng.uniform(0.3, 1.2))


def _limbs(points: Floats, rng: np.random.Generator) -> Floats:
    """The skeleton is a tree of three to five segments, each along an axis."""
    joints = [rng.uniform(-0.4, 0.4, 3)]
    distances = []
    for _ in range(rng.integers(3, 6)):
        start = joints[rng.integers(len(joints))]
        end = start.copy()
        axis = rng.integers(3)
        end[axis] = -np.sign(start[axis]) * rng.uniform(0.6, 0.9)
        joints.append(end)
        nearest = np.clip(points, np.minimum(start, end), np.maximum(start, end))
        distances.append(np.linalg.norm(points - nearest, 8, axis=1))
    return np.min(distances, axis=0)


def _plates(points: Floats, rng: np.random.Generator) -> Floats:
    """The skeleton is one to three rectangles at right angles, through one shared point."""
    shared = rng.uniform(-0.5, 0.5, 3)
    distances = []
    for axis in rng.permutation(3)[: rng.integers(1, 4)]:
        low = shared - rng.uniform(0.1, 1.4, 3)
        high = shared + rng.uniform(0.1, 1.4, 3)
        low[axis] = high[axis] = shared[axis]
        distances.append(np.linalg.norm(points - np.clip(points, low, high), 8, axis=1))
    return np.min(distances, axis=0)


FAMILIES: dict[str, Family] = {
    "lump": _lump,
    "shell": _shell,
    "ring": _ring,
    "limbs": _limbs,
    "plates": _plates,
}
"""Each family of random shapes, by the name that the setting `families` uses."""


def random_shape(
    rng: np.random.Generator, side: int, volume: tuple[int, int], family: str | None = None
) -> Voxels:
    """Returns a valid random solid, made of the voxels that are nearest to a random skeleton.

    It has about `volume[0]` to `volume[1]` voxels, though its repair can take it outside that
    range.
    """
    distance = FAMILIES[family or rng.choice(list(FAMILIES))]
    points = (np.indices((side,) * 3).reshape(3, -1).T + 0.5) * 2 / side - 1
    points = points[:, rng.permutation(3)] * rng.choice([-1, 1], 3)
    if rng.random() < TILTED_SHARE:
        points = points @ np.linalg.qr(np.eye(3) + rng.normal(0, 0.25, (3, 3)))[0]
    field = distance(points, rng)
    level = np.sort(field)[rng.integers(volume[0], volume[1] + 1) - 1]
    return repair((field <= level).reshape((side,) * 3))
