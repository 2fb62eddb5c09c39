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
from grasp_sim.shapes.topology import Voxels, label_components, repair

BLUR = 0.75
"""The deviation of the Gaussian blur, in voxels.

One voxel on a flat face then makes a gentle bump, and stairs become a slope.
"""
LEVEL_SHARE_OF_PEAK = 0.6
"""The surface lies where the blurred grid has this share of its peak nearby.

Blurring dims a thin limb and shrinks a curved one, so a fixed level of a half would lose both.
"""
MIN_LEVEL = 0.18
"""The least value of the blurred grid at which the surface may lie."""
MAX_LEVEL = 0.44
"""The greatest value of the blurred grid at which the surface may lie."""
MIN_FIELD_INSIDE = 0.06
"""The field is at least this far above 0 inside, so that no wall is under a fifth of a voxel."""
MIN_FIELD_OUTSIDE = 0.02
"""The field is at least this far below 0 outside."""
MIN_FIELD_AT_NECK = 0.15
"""The field is at least this far above 0 at a voxel that holds others together."""
_FACE_NEIGHBOURS = np.array([4, 10, 12, 14, 16, 22])
"""The flat indices of the six voxels that share a face with the middle of a 3x3x3 block."""


def smooth_field(voxels: Voxels) -> Floats:
    """Returns a field that is positive inside the smoothed shape, and 0 at its surface.

    It is sampled at the centres of the voxels, and of one more layer all round.
    """
    padded = np.pad(voxels, 1)
    blurred = ndimage.gaussian_filter(padded.astype(float), BLUR, mode="constant", radius=2)
    peak = ndimage.maximum_filter(blurred, 3)
    field = blurred - np.clip(LEVEL_SHARE_OF_PEAK * peak, MIN_LEVEL, MAX_LEVEL)

    # Decide which samples are inside, so that they are still one valid solid.
    inside = padded | (field > 0)
    necks = _wear_away(inside, field)
    inside[1:-1, 1:-1, 1:-1] = repair(inside[1:-1, 1:-1, 1:-1])

    least = np.where(necks, MIN_FIELD_AT_NECK, MIN_FIELD_INSIDE)
    return np.where(inside, np.maximum(field, least), np.minimum(field, -MIN_FIELD_OUTSIDE))


def smooth_surface(voxels: Voxels) -> tuple[Floats, Ints]:
    """Returns vertices, in voxels from the grid's lowest corner, and triangles wound outwards.

    A valid solid has no cube that is ambiguous to marching cubes, so the surface is a manifold in
    one piece.
    """
    vertices, faces, *_ = marching_cubes(smooth_field(voxels), 0, gradient_direction="ascent")
    return vertices.astype(float) - 0.5, faces.astype(np.int64)


@dataclass(frozen=True, eq=False)
class VoxelShape:
    """The smooth surface of a valid grid of voxels, less what lies beyond its facets."""

    voxels: Voxels
    voxel_size: float
    facets: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """(K, 4) planes, each an outward normal and a distance in voxels from the lowest corner.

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
    """Returns the smoothed voxels as a solid of uniform density with this mass."""
    return Solid.uniform(VoxelShape(voxels, voxel_size), lambda _: mass)


@compiled
def _wear_away(inside: Voxels, field: Floats) -> Voxels:
    """Clears from `inside` the voxels that blurring has lost, and returns the necks.

    A neck is such a voxel that must stay, since its neighbours would fall apart without it.
    """
    necks = np.zeros_like(inside)
    for i, j, k in np.argwhere(inside & (field <= 0)):
        inside[i, j, k] = False
        components = label_components(inside[i - 1 : i + 2, j - 1 : j + 2, k - 1 : k + 2].copy())
        beside = components.ravel()[_FACE_NEIGHBOURS]
        if not beside.any() or (beside[beside > 0] != beside.max()).any():
            inside[i, j, k] = necks[i, j, k] = True
    return necks
