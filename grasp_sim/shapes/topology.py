"""Makes a voxel grid one solid whose surface is a manifold."""

import numpy as np
from numpy.typing import NDArray

from grasp_sim.compiling import compiled

Voxels = NDArray[np.bool_]


def repair(voxels: Voxels) -> Voxels:
    """Returns a nearby valid solid. A valid grid, or an empty one, comes back unchanged.

    The largest face-connected component is kept. Contacts at only an edge or a corner, of matter or
    of air, are bridged by adding voxels, and sealed cavities are filled.
    """
    grid = np.zeros(tuple(n + 2 for n in voxels.shape), np.bool_)
    grid[1:-1, 1:-1, 1:-1] = voxels
    if not grid.any():
        return voxels.astype(np.bool_)
    components = label_components(grid)
    grid = components == 1 + np.bincount(components.ravel())[1:].argmax()
    while _bridge(grid):
        pass
    outside = label_components(~grid) == 1  # The padding's first corner is always labelled first.
    return ~outside[1:-1, 1:-1, 1:-1]


def is_valid(voxels: Voxels) -> bool:
    """Says whether this is one solid, with no cavity and no contact at only an edge or a corner."""
    return bool(voxels.any()) and np.array_equal(repair(voxels), voxels)


@compiled
def label_components(grid: Voxels) -> NDArray[np.int32]:
    """Numbers the face-connected components from 1, and gives empty voxels 0.

    This flood fill is several times faster than SciPy's labelling on small grids.
    """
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
    """Returns, for each 2x2x2 block, the corner to fill in order to mend a pinch, or -1.

    A pinch is a contact at only an edge or a corner. A block's number has the bit 4x + 2y + z set
    for each full voxel, so that XOR with 1, 2 or 4 steps to a corner's neighbour.
    """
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


_CORNER_TO_FILL = _bridge_table()


@compiled
def _bridge(grid: Voxels) -> bool:
    """Mends pinches in place, and says whether there were any.

    It only ever adds voxels, so repeating it must come to an end.
    """
    changed = False
    for i, j, k in np.ndindex(grid.shape[0] - 1, grid.shape[1] - 1, grid.shape[2] - 1):
        block = 0
        for corner in range(8):
            if grid[i + (corner >> 2), j + (corner >> 1 & 1), k + (corner & 1)]:
                block |= 1 << corner
        fill = _CORNER_TO_FILL[block]
        if fill >= 0:
            grid[i + (fill >> 2), j + (fill >> 1 & 1), k + (fill & 1)] = True
            changed = True
    return changed
