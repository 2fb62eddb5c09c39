"""Random solid blocks like packaged goods: cartons, cans, bottles and fruit.

Few of a set's objects are solid and too wide to grasp. Without these the network would take a
carton for a shell, and reach under its top.
"""

from functools import cache

import numpy as np

from grasp_data.mesh import Floats, Ints
from grasp_sim import Body

MASSES = (0.04, 0.5)
"""The range of a block's mass, in kilograms."""
DENSEST = 3000.0
"""No block is denser than this, in kg/m³ of its bounding box."""
CORNERS = 20
"""The corners of a rounded cross-section."""


def random_block(sides: Floats, rng: np.random.Generator, box_share: float = 0.5) -> Body:
    """Draws a convex block that stands upright along z, within a box of about these (3,) sides."""
    kind = rng.choice(["box", "can", "rounded"], p=[box_share, *[(1 - box_share) / 2] * 2])
    if kind == "can":
        sides = sides[[0, 0, 2]]
    outline = (
        _square() if kind == "box" else _superellipse(2 if kind == "can" else rng.uniform(2, 6))
    )
    heights, scales = _profile(rng, 0.8 if kind == "box" else 0.4)
    levels = zip(heights, scales, strict=True)
    rings = [np.c_[scale * outline, np.full(len(outline), z)] for z, scale in levels]
    mass = min(np.exp(rng.uniform(*np.log(MASSES))), DENSEST * sides.prod())
    return Body.uniform(np.vstack(rings) * sides / 2, _skin(len(rings), len(outline)), float(mass))


@cache
def _skin(rings: int, corners: int) -> Ints:
    """Returns the triangles that close a stack of anticlockwise rings, wound outwards."""
    here = np.arange((rings - 1) * corners)
    beside = here - here % corners + (here + 1) % corners
    sides = np.c_[here, beside, beside + corners, here, beside + corners, here + corners]
    fan = np.array([(0, i, i + 1) for i in range(1, corners - 1)])
    return np.vstack([sides.reshape(-1, 3), fan[:, ::-1], fan + (rings - 1) * corners])


def _square() -> Floats:
    return np.array([(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)])


def _superellipse(power: float) -> Floats:
    """Returns the corners of |x|^power + |y|^power = 1, which is a circle at a power of 2."""
    angles = 2 * np.pi * np.arange(CORNERS) / CORNERS
    circle = np.c_[np.cos(angles), np.sin(angles)]
    return np.sign(circle) * abs(circle) ** (2 / power)


def _profile(rng: np.random.Generator, straight_share: float) -> tuple[Floats, Floats]:
    """Draws heights from -1 to 1, and the scale of the cross-section at each."""
    if rng.random() < straight_share:
        return np.array([-1.0, 1.0]), np.ones(2)
    kind = rng.choice(["bottle", "tapered", "bulging"])
    if kind == "bottle":
        return np.array([-1, rng.uniform(0, 0.8), 1]), np.array([1, 1, rng.uniform(0.25, 0.6)])
    if kind == "tapered":
        return np.array([-1.0, 1.0]), rng.permutation([1, rng.uniform(0.2, 0.95)])
    heights = np.sin(np.linspace(-1.3, 1.3, 8))
    return heights, (1 - heights**2) ** rng.uniform(0.2, 0.5)
