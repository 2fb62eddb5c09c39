"""The interface that every kind of shape has, and the `Solid` that gives a shape a mass."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from grasp_sim.arrays import Floats, Ints
from grasp_sim.body import Body, enclosed_volume
from grasp_sim.shapes.topology import Voxels
from grasp_sim.shapes.voxelising import voxelise


class Shape(Protocol):
    """A triangle surface, with a cubic grid of voxels that approximates it."""

    @property
    def digest(self) -> str:
        """Text that tells it apart from other shapes that have the same voxels."""

    @property
    def voxels(self) -> Voxels:
        """The cubic grid of booleans that approximates the surface's inside."""

    @property
    def voxel_size(self) -> float:
        """The length of a voxel's edge, in metres."""

    @property
    def side(self) -> int:
        """The number of voxels along each side of its grid."""

    def mesh(self) -> tuple[Floats, Ints]:
        """Returns vertices, in metres from the grid's lowest corner, and outward triangles."""


@dataclass(frozen=True, eq=False)
class MeshShape:
    """A shape whose mesh and voxels are both given."""

    vertices: Floats
    faces: Ints
    voxels: Voxels
    voxel_size: float
    digest: str

    @property
    def side(self) -> int:
        return len(self.voxels)

    def mesh(self) -> tuple[Floats, Ints]:
        return self.vertices, self.faces


@dataclass(frozen=True, eq=False)
class FittedShape:
    """A mesh in a grid that just holds it. Its voxels are slow to make, and so wait for a use."""

    vertices: Floats
    faces: Ints
    side: int
    digest: str

    @property
    def voxel_size(self) -> float:
        return float(1.01 * np.ptp(self.vertices, axis=0).max() / self.side)

    @property
    def shift(self) -> Floats:
        """The translation that puts the vertices in the middle of the grid."""
        return (self.side * self.voxel_size - self.vertices.min(0) - self.vertices.max(0)) / 2

    @cached_property
    def voxels(self) -> Voxels:
        return voxelise((self.vertices + self.shift)[self.faces] / self.voxel_size, self.side)

    def mesh(self) -> tuple[Floats, Ints]:
        return self.vertices + self.shift, self.faces


@dataclass(frozen=True, eq=False)
class Solid:
    """A shape, and the rigid body that is made of it."""

    shape: Shape
    body: Body

    @classmethod
    def uniform(cls, shape: Shape, mass_of: Callable[[float], float]) -> Self:
        """Makes a solid of uniform density. `mass_of` gives its mass from the shape's volume."""
        vertices, faces = shape.mesh()
        return cls(shape, Body.uniform(vertices, faces, mass_of(enclosed_volume(vertices, faces))))

    @property
    def mass(self) -> float:
        return self.body.mass

    @property
    def voxels(self) -> Voxels:
        return self.shape.voxels

    @property
    def voxel_size(self) -> float:
        return self.shape.voxel_size

    @property
    def extent(self) -> float:
        """The length of the grid's side, in metres."""
        return self.shape.voxel_size * self.shape.side

    @property
    def origin(self) -> Floats:
        """The grid's lowest corner, in the object frame."""
        return -self.body.centre
