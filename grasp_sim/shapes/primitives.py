"""One primitive of a part. A box, plate, cylinder, cone and wedge are all a tapered prism."""

from dataclasses import astuple, dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
from manifold3d import CrossSection, Manifold
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull, HalfspaceIntersection

from grasp_sim.arrays import Floats

Pair = tuple[float, float]
Triple = tuple[float, float, float]

CIRCLE_SIDES = 24
"""The number of sides of the polygon that stands for a circle."""
MIN_THICKNESS = 0.001
"""The least size of a primitive, and the least thickness of its wall, in metres."""
OPENING = 1e-5
"""How far a hollow sticks out through the face that it opens, in metres."""


class Kind(IntEnum):
    """A primitive's profile along its z axis. Genomes store these numbers."""

    PRISM = 0
    BALL = 1
    DOME = 2
    RING = 3


_ANGLES = np.linspace(0, np.pi, 9)
"""The polar angles at which a ball is cut into sections."""
_PROFILES = {
    Kind.PRISM: np.array([(1.0, -1.0), (1.0, 1.0)]),
    Kind.BALL: np.c_[np.sin(_ANGLES), np.cos(_ANGLES)],
    Kind.DOME: np.c_[np.sin(_ANGLES), 2 * np.cos(_ANGLES) - 1][:5],
}
"""The radius and the height of each section of a kind, in the primitive's own coordinates."""


@dataclass(frozen=True)
class Primitive:
    """A simple solid, and how it is attached to an earlier one.

    It fills the cube [-1, 1]³ of its own coordinates, which `locate` turns into metres.
    """

    size: Triple
    """Its extent along its own x, y and z, in metres."""
    kind: Kind = Kind.PRISM
    sides: int = 4
    """The number of sides of its outline."""
    taper: Pair = (1.0, 1.0)
    """The top's width in x and y, as shares of the base's."""
    lean: Pair = (0.0, 0.0)
    """Where in x and y a tapered top stands over the base, from -1 to 1."""
    wall: float = 0.0
    """The thickness of its wall in metres, or 0 if it is solid.

    A hollow one is open at its base.
    """
    through: bool = False
    """Whether a hollow one is open at its top too."""
    cut: bool = False
    """Whether it is subtracted from the part, and not added."""
    parent: int = 0
    """The number of the earlier primitive that carries it, and that it follows through edits."""
    anchor: Triple = (0.0, 0.0, 0.0)
    """The point at which it is attached, in the parent's coordinates."""
    joint: Triple = (0.0, 0.0, 0.0)
    """The point, in its own coordinates, that lies at the `anchor`."""
    turn: Triple = (0.0, 0.0, 0.0)
    """Its rotation in the parent's frame, as a rotation vector in radians."""

    @property
    def genes(self) -> Floats:
        """Its fields as 22 numbers, in the order of their definition."""
        return np.hstack(astuple(self)).astype(float)

    @classmethod
    def from_genes(cls, genes: Floats) -> Self:
        """Makes the primitive that one row of a part's genome describes."""
        g = genes.tolist()
        return cls(
            size=(g[0], g[1], g[2]),
            kind=Kind(int(g[3])),
            sides=int(g[4]),
            taper=(g[5], g[6]),
            lean=(g[7], g[8]),
            wall=g[9],
            through=bool(g[10]),
            cut=bool(g[11]),
            parent=int(g[12]),
            anchor=(g[13], g[14], g[15]),
            joint=(g[16], g[17], g[18]),
            turn=(g[19], g[20], g[21]),
        )

    def locate(self, coordinates: ArrayLike) -> Floats:
        """Converts (..., 3) of its own coordinates to metres from its middle, with its taper."""
        points = np.array(coordinates, float)
        narrowing = (1 - np.array(self.taper)) * (points[..., 2:] + 1) / 2
        points[..., :2] += narrowing * (np.array(self.lean) - points[..., :2])
        return points * self.size / 2

    def coordinates_of(self, point: Floats) -> Floats:
        """Undoes `locate` for one point, after moving it to within the primitive's height."""
        own = 2 * point / self.size
        own[2] = np.clip(own[2], -1, 1)
        narrowing = (1 - np.array(self.taper)) * (own[2] + 1) / 2
        own[:2] = (own[:2] - narrowing * np.array(self.lean)) / (1 - narrowing)
        return own

    def outside(self) -> Manifold:
        """Returns its solid before any hollowing, which is convex unless it is a ring."""
        if self.kind != Kind.RING:
            return Manifold.hull_points(self._corners)
        width, depth, height = self.size
        tube = min(height / min(width, depth), 0.4)
        section = CrossSection.circle(1, 8).scale((tube, 1)).translate((1 - tube, 0))
        return section.revolve(16).scale((width / 2, depth / 2, height / 2))

    def hollow(self) -> Manifold:
        """Returns the space that lies more than `wall` behind every closed face.

        It may be empty.
        """
        if not self.wall or self.kind not in (Kind.PRISM, Kind.DOME):
            return Manifold()
        planes = np.unique(ConvexHull(self._corners).equations.round(12), axis=0)
        is_open = (planes[:, 2] == -1) | (self.through & (planes[:, 2] == 1))
        planes[:, 3] += np.where(is_open, -OPENING, self.wall)

        # The hollow must reach the middle of the base, or else the walls leave no room for it.
        within = np.array([0, 0, -self.size[2] / 2])
        if (planes[:, :3] @ within + planes[:, 3]).max() > -OPENING / 2:
            return Manifold()
        corners = HalfspaceIntersection(planes, within, qhull_options="Q12").intersections
        return Manifold.hull_points(corners)

    @cached_property
    def _corners(self) -> Floats:
        """The corners of all its sections, in metres. Their convex hull is its outside."""
        sides = self.sides if self.kind == Kind.PRISM else min(self.sides, 16)
        angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
        outline = np.c_[np.cos(angles), np.sin(angles)]
        outline = 2 * (outline - outline.min(axis=0)) / np.ptp(outline, axis=0) - 1
        sections = [np.c_[r * outline, np.full(sides, z)] for r, z in _PROFILES[self.kind]]
        return self.locate(np.vstack(sections))
