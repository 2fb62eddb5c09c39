"""Makes a smooth, watertight surface of a voxel solid."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from manifold3d import Manifold, Mesh64
from scipy import ndimage
from skimage.measure import marching_cubes

from grasp_sim.arrays import Floats, Ints
from grasp_sim.compiling import compiled
from grasp_sim.shapes.exact import digest_of, surface_of
from grasp_sim.shapes.shape import Solid
from grasp_sim.shapes.topology import Voxels, label_parts, repair

BLUR = 0.75
"""In voxels. One voxel on a flat face then makes a gentle bump, and stairs become a slope."""
LEVELS, THIN = (0.18, 0.44), 0.6
"""The surface lies at this share of the blurred field's peak nearby, within these levels.

Blurring dims a thin limb and shrinks a curved one, so a fixed level of a half would lose both.
"""
LEAST_INSIDE, LEAST_OUTSIDE, NECK = 0.06, 0.02, 0.15
"""How far the field must be from the level. So no wall is under a fifth of a voxel thick."""
_FACES = np.array([4, 10, 12, 14, 16, 22])  # Of the middle of a block of 3 x 3 x 3.


def smooth_field(voxels: Voxels) -> Floats:
    """Positive inside, at the centres of the voxels and of one more layer all round."""
    padded = np.pad(voxels, 1)
    blurred = ndimage.gaussian_filter(padded.astype(float), BLUR, mode="constant", radius=2)
    peak = ndimage.maximum_filter(blurred, 3)
    field = blurred - np.clip(THIN * peak, *LEVELS)
    inside = padded | (field > 0)
    necks = _wear_away(inside, field)
    inside[1:-1, 1:-1, 1:-1] = repair(inside[1:-1, 1:-1, 1:-1])
    least = np.where(necks, NECK, LEAST_INSIDE)
    return np.where(inside, np.maximum(field, least), np.minimum(field, -LEAST_OUTSIDE))


def smooth_surface(voxels: Voxels) -> tuple[Floats, Ints]:
    """Vertices, in voxels from the grid's lowest corner, and triangles that are wound outwards.

    A valid solid has no cube on which marching cubes must guess, so the surface is a manifold
    in one piece.
    """
    vertices, faces, *_ = marching_cubes(smooth_field(voxels), 0, gradient_direction="ascent")
    return vertices.astype(float) - 0.5, faces.astype(np.int64)


@dataclass(frozen=True, eq=False)
class VoxelShape:
    """The smooth surface of a valid grid of voxels, less what lies beyond its facets."""

    voxels: Voxels
    voxel_size: float
    facets: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """Planes, each an outward normal and a distance in voxels from the grid's lowest corner.

    They cut flat faces with sharp edges, and may cut the shape in two.
    """

    @property
    def side(self) -> int:
        return len(self.voxels)

    @property
    def digest(self) -> str:
        return digest_of(self.facets) if len(self.facets) else "smooth"

    def mesh(self) -> tuple[Floats, Ints]:
        return self._surface

    @cached_property
    def _surface(self) -> tuple[Floats, Ints]:
        vertices, faces = smooth_surface(self.voxels)
        if not len(self.facets):
            return vertices * self.voxel_size, faces
        solid = Manifold(Mesh64(vertices * self.voxel_size, faces.astype(np.uint64)))
        for facet in self.facets:
            solid = solid.trim_by_plane(-facet[:3], -facet[3] * self.voxel_size)
        return surface_of(solid)


def smooth_solid(voxels: Voxels, voxel_size: float, mass: float) -> Solid:
    return Solid.uniform(VoxelShape(voxels, voxel_size), lambda _: mass)


@compiled
def _wear_away(inside: Voxels, field: Floats) -> Voxels:
    """Clear the voxels that blurring has lost, but for the necks that hold others together."""
    necks = np.zeros_like(inside)
    for i, j, k in np.argwhere(inside & (field <= 0)):
        inside[i, j, k] = False
        parts = label_parts(inside[i - 1 : i + 2, j - 1 : j + 2, k - 1 : k + 2].copy())
        beside = parts.ravel()[_FACES]
        if not beside.any() or (beside[beside > 0] != beside.max()).any():
            inside[i, j, k] = necks[i, j, k] = True
    return necks
