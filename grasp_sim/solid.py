"""A voxel solid and its exact mass properties."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from grasp_sim.topology import Voxels

Floats = NDArray[np.float64]

MAX_GRID = 48
"""Longest side in voxels. The sweep holds a column of voxels in one 64-bit word."""


@dataclass(frozen=True, eq=False)
class Solid:
    """A uniform body. Its frame has the grid's axes and its origin at the centre of mass."""

    voxels: Voxels
    voxel_size: float
    mass: float

    def __post_init__(self) -> None:
        if self.voxels.ndim != 3 or self.voxels.dtype != np.bool_ or not self.voxels.any():
            raise ValueError("voxels must be a 3-D boolean array with at least one voxel set")
        if max(self.voxels.shape) > MAX_GRID:
            raise ValueError(f"the grid {self.voxels.shape} is over {MAX_GRID} voxels a side")
        if not (0 < self.voxel_size < np.inf and 0 < self.mass < np.inf):
            raise ValueError("voxel_size and mass must be positive and finite")

    @cached_property
    def origin(self) -> Floats:
        """The lowest corner of voxel (0, 0, 0)."""
        return -(np.argwhere(self.voxels).mean(axis=0) + 0.5) * self.voxel_size

    @cached_property
    def inertia(self) -> Floats:
        """(3, 3) about the centre of mass: each voxel's own, plus its parallel-axis term."""
        centres = self.origin + (np.argwhere(self.voxels) + 0.5) * self.voxel_size
        spread = centres.T @ centres / len(centres)
        return self.mass * ((np.trace(spread) + self.voxel_size**2 / 6) * np.eye(3) - spread)

    @cached_property
    def boxes(self) -> Floats:
        """(K, 6) centres and half extents of a few overlapping boxes whose union is the solid.

        Each is as large as it can be. Engines put contact points at every seam between boxes,
        and points in the middle of a pad take pressure from its rim and so resist twisting less.
        """
        corners = _largest_boxes_first(np.ascontiguousarray(self.voxels)) * self.voxel_size
        low, high = corners[:, :3], corners[:, 3:]
        return np.hstack([self.origin + (low + high) / 2, (high - low) / 2])


@njit(cache=True)
def _largest_boxes_first(voxels: Voxels) -> NDArray[np.int64]:
    """Take the largest box of what is left and grow it, until nothing is left."""
    left = voxels.copy()
    nx, ny, nz = left.shape
    found = np.empty((left.sum(), 6), np.int64)
    run = np.zeros((nx, ny, nz + 1), np.int64)  # Voxels left in a row from here along +z.
    depth = np.empty(ny, np.int64)
    count = 0
    while left.any():
        for i, j in np.ndindex(nx, ny):
            for k in range(nz - 1, -1, -1):
                run[i, j, k] = run[i, j, k + 1] + 1 if left[i, j, k] else 0
        best = 0
        for i, j, k in np.ndindex(nx, ny, nz):
            if not left[i, j, k]:
                continue
            depth[:] = nz
            for a in range(i, nx):
                if not left[a, j, k]:
                    break
                deep = nz
                for b in range(j, ny):
                    deep = depth[b] = min(deep, depth[b], run[a, b, k])
                    if deep == 0:
                        break
                    if (a + 1 - i) * (b + 1 - j) * deep > best:
                        best = (a + 1 - i) * (b + 1 - j) * deep
                        found[count] = (i, j, k, a + 1, b + 1, k + deep)
        _grow(found[count], voxels)
        i, j, k, a, b, c = found[count]
        left[i:a, j:b, k:c] = False
        count += 1
    return found[:count]


@njit(cache=True)
def _grow(box: NDArray[np.int64], voxels: Voxels) -> None:
    """Push each side of the box outwards in turn, for as long as it stays inside the solid."""
    grew = True
    while grew:
        grew = False
        for side in range(6):
            step = 1 if side >= 3 else -1
            box[side] += step
            i, j, k, a, b, c = box
            if 0 <= box[side] <= voxels.shape[side % 3] and voxels[i:a, j:b, k:c].all():
                grew = True
            else:
                box[side] -= step
