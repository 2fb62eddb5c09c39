"""Makes a voxel grid one solid whose surface is a manifold."""

import numpy as np
from numpy.typing import NDArray

from grasp_sim.compiling import compiled

Voxels = NDArray[np.bool_]


def repair(voxels: Voxels) -> Voxels:
    """Return the nearby valid solid; a valid one comes back unchanged.

    The largest face-connected part is kept. Edge-only and corner-only contacts, of matter or of
    air, are bridged by adding voxels, and sealed cavities are filled. Empty stays empty.
    """
    grid = np.zeros(tuple(n + 2 for n in voxels.shape), np.bool_)
    grid[1:-1, 1:-1, 1:-1] = voxels
    if not grid.any():
        return voxels.astype(np.bool_)
    parts = label_parts(grid)
    grid = parts == 1 + np.bincount(parts.ravel())[1:].argmax()
    while _bridge(grid):
        pass
    outside = label_parts(~grid) == 1  # The padding's first corner is always labelled first.
    return ~outside[1:-1, 1:-1, 1:-1]


def is_valid(voxels: Voxels) -> bool:
    """Whether this is one solid, with no sealed cavity and no edge-only or corner-only contact."""
    return bool(voxels.any()) and np.array_equal(repair(voxels), voxels)


@compiled
def label_parts(grid: Voxels) -> NDArray[np.int32]:
    """Number the face-connected parts from 1; several times faster than SciPy on small grids."""
    nx, ny, nz = grid.shape
    labels = np.zeros(grid.shape, np.int32)
    stack = np.empty((grid.size, 3), np.int32)
    count = 0
    for i, j, k in np.ndindex(nx, ny, nz):
        if not grid[i, j, k] or labels[i, j, k]:
            continue
        count += 1
        labels[i, j, k] = count
        stack[0, 0], stack[0, 1], stack[0, 2] = i, j, k
        top = 1
        while top:
            top -= 1
            x, y, z = stack[top, 0], stack[top, 1], stack[top, 2]
            for dx, dy, dz in ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)):
                a, b, c = x + dx, y + dy, z + dz
                inside = 0 <= a < nx and 0 <= b < ny and 0 <= c < nz
                if inside and grid[a, b, c] and not labels[a, b, c]:
                    labels[a, b, c] = count
                    stack[top, 0], stack[top, 1], stack[top, 2] = a, b, c
                    top += 1
    return labels


def _bridge_table() -> NDArray[np.int8]:
    """For each 2x2x2 block (bit 4x+2y+z), the corner to fill to mend a pinch, or -1."""
    table = np.full(256, -1, np.int8)
    for block in range(256):
        full = [bool(block >> corner & 1) for corner in range(8)]
        for corner in range(8):
            if full[corner]:
                continue
            edge_only = any(
                full[corner ^ p] and full[corner ^ q] and not full[corner ^ p ^ q]
                for p, q in ((1, 2), (1, 4), (2, 4))
            )
            air_corners = sum(full) == 6 and not full[corner ^ 7]
            matter_corners = sum(full) == 2 and full[corner ^ 1] and full[corner ^ 6]
            if edge_only or air_corners or matter_corners:
                table[block] = corner
                break
    return table


_BRIDGE = _bridge_table()


@compiled
def _bridge(grid: Voxels) -> bool:
    """Mend pinches in place, and say whether there were any. Only adding ensures an end."""
    changed = False
    for i, j, k in np.ndindex(grid.shape[0] - 1, grid.shape[1] - 1, grid.shape[2] - 1):
        block = 0
        for corner in range(8):
            if grid[i + (corner >> 2), j + (corner >> 1 & 1), k + (corner & 1)]:
                block |= 1 << corner
        fill = _BRIDGE[block]
        if fill >= 0:
            grid[i + (fill >> 2), j + (fill >> 1 & 1), k + (fill & 1)] = True
            changed = True
    return changed
