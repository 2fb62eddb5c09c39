"""A rigid body: a triangle surface, a mass and an inertia."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from trimesh.triangles import mass_properties

from grasp_sim.arrays import Floats, Ints
from grasp_sim.triangle_tree import TriangleTree, build_tree


@dataclass(frozen=True, eq=False)
class Body:
    """A rigid body in SI units. It is given in the object frame, about its centre of mass."""

    vertices: Floats
    """(V, 3) the corners of the triangles."""
    faces: Ints
    """(F, 3) the triangles, wound outwards. They need not enclose a volume."""
    mass: float
    inertia: Floats
    """(3, 3) the inertia about the centre of mass."""
    centre: Floats = field(default_factory=lambda: np.zeros(3))
    """Where the centre of mass lay in the coordinates that the surface was given in."""
    pieces: tuple[Floats, ...] = ()
    """The (V, 3) corners of each of its convex pieces. If there are none, its hull is used."""
    friction: float | None = None
    """Its coefficient of friction against the pads, or None to use `Physics.friction`."""

    def __post_init__(self) -> None:
        if not len(self.faces) or not np.isfinite(self.vertices).all():
            raise ValueError("a body needs at least one triangle, and finite vertices")
        if self.faces.min() < 0 or self.faces.max() >= len(self.vertices):
            raise ValueError("a face names a vertex that the body does not have")
        if not 0 < self.mass < np.inf:
            raise ValueError("a body's mass must be positive and finite")

    @classmethod
    def uniform(cls, vertices: Floats, faces: Ints, mass: float) -> Self:
        """Makes a body of uniform density, from a closed surface that is wound outwards."""
        if not enclosed_volume(vertices, faces) > 0:
            raise ValueError("the surface encloses no volume, or is wound inwards")
        middle = vertices.mean(axis=0)
        solid = mass_properties((vertices - middle)[faces])
        centre = middle + solid["center_mass"]
        inertia = solid["inertia"] * mass / solid.volume
        return cls(vertices - centre, np.ascontiguousarray(faces, np.int64), mass, inertia, centre)

    def weighing(self, mass: float) -> Self:
        """Returns the same body with another mass."""
        return replace(self, mass=mass, inertia=self.inertia * mass / self.mass)

    def scaled(self, factor: float) -> Self:
        """Returns the body with its lengths multiplied by `factor`, at the same mass."""
        return replace(
            self,
            vertices=self.vertices * factor,
            inertia=self.inertia * factor**2,
            centre=self.centre * factor,
            pieces=tuple(piece * factor for piece in self.pieces),
        )

    @cached_property
    def principal(self) -> tuple[Floats, Floats]:
        """The principal moments of inertia, and the rotation from their axes to the object's."""
        moments, axes = np.linalg.eigh(self.inertia)
        axes[:, 0] *= np.linalg.det(axes)
        return moments, axes

    @cached_property
    def triangles(self) -> Floats:
        """(F, 3, 3) the corners of each triangle."""
        return self.vertices[self.faces]

    @cached_property
    def areas(self) -> Floats:
        """(F,) the triangles' areas, in square metres."""
        return np.linalg.norm(self._doubled_areas, axis=1) / 2

    @cached_property
    def normals(self) -> Floats:
        """(F, 3) the outward unit normals. A triangle with no area has zeros."""
        return self._doubled_areas / np.maximum(2 * self.areas, 1e-300)[:, None]

    @cached_property
    def radius(self) -> float:
        """How far the surface reaches from the centre of mass."""
        return float(np.linalg.norm(self.vertices, axis=1).max())

    @cached_property
    def tree(self) -> TriangleTree:
        """An index of the triangles by where they lie."""
        return build_tree(self.triangles, self.normals)

    @cached_property
    def _doubled_areas(self) -> Floats:
        a, b, c = self.triangles.swapaxes(0, 1)
        return np.cross(b - a, c - a)


def enclosed_volume(vertices: Floats, faces: Ints) -> float:
    """Returns the volume within a closed surface, which is negative if it is wound inwards."""
    a, b, c = (vertices - vertices.mean(axis=0))[faces].swapaxes(0, 1)
    return float((a * np.cross(b, c)).sum() / 6)
