"""Turns triangles into one valid voxel solid. They need not be watertight, or in one piece."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from grasp_sim.arrays import Floats
from grasp_sim.compiling import compiled
from grasp_sim.shapes.topology import Voxels, repair

CELLS_PER_VOXEL = 5
"""The number of cells along a voxel's edge, in the finer grid that decides what is inside."""
SPECK_SHARE = 0.02
"""A loose component may be scanner noise only if it has under this share of the voxels."""
SPECK_GAP = 3
"""It is then dropped if it lies more than this many voxels from the largest component."""


def voxelise(triangles: Floats, side: int) -> Voxels:
    """Returns the (side, side, side) voxels of (T, 3, 3) triangles.

    Their corners are measured in voxels from the grid's lowest corner. A voxel is set if it is at
    least half inside, or if the middle of a thinner wall runs through it. Loose components are
    joined by struts, since the object is one rigid body.
    """
    inside, middle = (
        cells.reshape((side, CELLS_PER_VOXEL) * 3).mean(axis=(1, 3, 5))
        for cells in _fine_masks(triangles, side)
    )
    return repair(_joined((inside >= 0.5) | (middle > 0)))


def _fine_masks(triangles: Floats, side: int) -> tuple[Voxels, Voxels]:
    """Returns two masks of the finer grid: the cells inside, and those in the middle of a wall."""
    cells = side * CELLS_PER_VOXEL
    fine = triangles * CELLS_PER_VOXEL

    # Rays along each axis vote on which cells are inside. The skin is the cells on the surface.
    votes = np.zeros((cells,) * 3, np.int8)
    skin = np.zeros((cells,) * 3, np.bool_)
    for axis in range(3):
        order = [(axis + 1) % 3, (axis + 2) % 3, axis]
        crossings, hit = _cast_rays(np.ascontiguousarray(fine[:, :, order]), cells)
        entered = crossings.cumsum(axis=2, dtype=np.int16)
        # A ray through a hole is inside only as seen from one end, and so has no vote.
        within = (entered != 0) & (entered != entered[:, :, -1:])
        votes += within[:, :, :-1].transpose(np.argsort(order))
        skin |= hit.transpose(np.argsort(order))
    skin[tuple(np.clip(fine.reshape(-1, 3).astype(int), 0, cells - 1).T)] = True
    inside = votes >= 2

    # Most parts fill little of the grid, so the rest is done within their box.
    (box,) = ndimage.find_objects((inside | skin).view(np.uint8))
    spaces, _ = ndimage.label(np.pad(~(inside | skin)[box], 1, constant_values=True))
    body = spaces != spaces[0, 0, 0]  # All that the outside does not reach.
    depth = ndimage.distance_transform_edt(body)
    middle = np.zeros_like(inside)
    middle[box] = (body & (depth >= ndimage.maximum_filter(depth, 3)))[1:-1, 1:-1, 1:-1]
    inside[box] |= body[1:-1, 1:-1, 1:-1] & ~skin[box]
    return inside, middle


@compiled
def _cast_rays(triangles: Floats, cells: int) -> tuple[NDArray[np.int16], Voxels]:
    """Casts a ray along z through each column of cells, and returns what the rays meet.

    The first array counts the entries less the exits just before each cell's centre, and after the
    last. The second marks the cells in which a ray meets a triangle.
    """
    crossings = np.zeros((cells, cells, cells + 1), np.int16)
    hit = np.zeros((cells, cells, cells), np.bool_)
    for t in range(len(triangles)):
        xs, ys, zs = triangles[t, :, 0], triangles[t, :, 1], triangles[t, :, 2]
        ax, ay = xs[1] - xs[0], ys[1] - ys[0]
        bx, by = xs[2] - xs[0], ys[2] - ys[0]
        area = ax * by - ay * bx
        if area == 0:
            continue
        for i in range(max(int(xs.min()), 0), min(int(xs.max()) + 1, cells)):
            for j in range(max(int(ys.min()), 0), min(int(ys.max()) + 1, cells)):
                # The ray is slightly off centre, so that it misses the edges of a regular mesh.
                x, y = i + 0.50013 - xs[0], j + 0.49971 - ys[0]
                p = (x * by - y * bx) / area
                q = (ax * y - ay * x) / area
                if p >= 0 and q >= 0 and p + q <= 1:
                    z = zs[0] + p * (zs[1] - zs[0]) + q * (zs[2] - zs[0])
                    crossings[i, j, min(max(int(z + 0.5), 0), cells)] += 1 if area < 0 else -1
                    hit[i, j, min(max(int(z), 0), cells - 1)] = True
    return crossings, hit


def _joined(voxels: Voxels) -> Voxels:
    """Joins each component to the largest by the shortest strut, or drops it if it is a speck."""
    voxels = voxels.copy()
    while True:
        components, count = ndimage.label(voxels)
        if count <= 1:
            return voxels
        sizes = np.bincount(components.ravel())
        rest = components != 1 + sizes[1:].argmax()
        gaps, nearest = ndimage.distance_transform_edt(rest, return_indices=True)
        start = np.unravel_index(np.where(rest & voxels, gaps, np.inf).argmin(), gaps.shape)
        if gaps[start] > SPECK_GAP and sizes[components[start]] < SPECK_SHARE * voxels.sum():
            voxels[components == components[start]] = False
            continue
        place = np.array(start)
        end = nearest[:, *start]
        while (place != end).any():
            left = end - place
            axis = np.abs(left).argmax()
            place[axis] += np.sign(left[axis])
            voxels[tuple(place)] = True
