"""Measures how alike two voxel shapes are, however they lie in their grids."""

from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray

from earl.compiling import compiled_with
from earl.space import Floats, Genome

SYMMETRIES = np.array(
    [(*order, *signs) for order in permutations(range(3)) for signs in product((1, -1), repeat=3)]
)
"""(48, 6) the cube's symmetries: an order of the axes, then a sign for each."""


def overlaps(shape: Genome, others: Genome) -> Floats:
    """Returns (N,) the best intersection over union with each of `others`, over the 48 symmetries.

    The shapes are aligned by their centroids. That is seldom a whole number of voxels, so all eight
    nearest whole shifts are tried, and the best one counts.
    """
    side = max(*shape.shape, *others.shape[1:])
    padded = np.pad(shape, side + 1)
    blocks = np.lib.stride_tricks.sliding_window_view(padded, (2, 2, 2))
    # The eight voxels of each block as the bytes of one word, so that one addition counts all.
    words = np.ascontiguousarray(blocks).reshape(*blocks.shape[:3], 8).view(np.uint64)[..., 0]
    centre = np.argwhere(padded).mean(axis=0)
    volume = int(shape.sum())
    return _overlaps(words, centre, volume, np.ascontiguousarray(others), SYMMETRIES)


@compiled_with()
def _overlaps(
    words: NDArray[np.uint64],
    centre: Floats,
    volume: int,
    others: Genome,
    symmetries: NDArray[np.int64],
) -> Floats:
    """Lays each of `others` over the shape, and counts the voxels that they share.

    Each of `words` holds a 2x2x2 block of the shape, a voxel to a byte. Summing the words under
    another shape's voxels therefore counts the intersections of eight shifts at once.
    """
    result = np.empty(len(others))
    flat = words.ravel()
    strides = (words.shape[1] * words.shape[2], words.shape[2], 1)
    steps = np.empty(3, np.int64)
    counts = np.empty(8, np.int64)
    for n in range(len(others)):
        voxels = np.argwhere(others[n])
        other_centre = voxels.sum(axis=0) / len(voxels)
        shared = 0
        for symmetry in symmetries:
            # Under this symmetry, voxel (i, j, k) lies on flat[start + (i, j, k) · steps].
            start = 0
            for axis in range(3):
                source = symmetry[axis]
                sign = symmetry[3 + axis]
                steps[source] = sign * strides[axis]
                start += int(np.floor(centre[axis] - sign * other_centre[source])) * strides[axis]
            counts[:] = 0
            for first in range(0, len(voxels), 255):  # A byte counts to 255.
                total = np.uint64(0)
                for p in range(first, min(first + 255, len(voxels))):
                    i, j, k = voxels[p, 0], voxels[p, 1], voxels[p, 2]
                    total += flat[start + i * steps[0] + j * steps[1] + k * steps[2]]
                for byte in range(8):
                    counts[byte] += np.int64(total >> np.uint64(8 * byte)) & 255
            shared = max(shared, counts.max())
        result[n] = shared / (volume + len(voxels) - shared)
    return result
