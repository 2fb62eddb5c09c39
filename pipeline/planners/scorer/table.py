"""Models a table as a camera shows it: a plane, the slow waves about it, and the sensor's noise.

The scorer expects a flat table at z = 0. `Table.flatten` takes points into that frame, and
`Table.restore` takes grasps back out of it.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from grasp_data.mesh import Bools, Floats
from grasp_sim import Gripper
from grasp_sim.compiling import compiled_with

from .candidates import TABLE_CLEARANCE

THINNEST = 0.0007
"""The height of the lowest object that is told from a table without noise, in metres."""
HIGHEST_WAVE = 0.008
"""How far the table may read above its plane, in metres."""
DEEPEST_DIP = 0.02
"""How far the table may read below its plane, in metres."""
SMALLEST_CELL = 0.008
"""The side of a cell of the height map, in metres. Sparse or very wide clouds get larger ones."""
MOST_CELLS = 160
"""The greatest number of cells along a side of the height map."""
READINGS_PER_CELL = 6
"""The least number of readings that a cell should hold on average."""
MOST_READINGS = 60_000
"""How many readings the height map is fitted to."""
LEAST_EDGE = 0.00025
"""A cell that differs this much from its neighbours, in metres, may be at an object's edge."""
EDGE_FACTOR = 6
"""Such a cell must also differ by this many times the median difference, which is noise."""
SMOOTHING = 1.5
"""The standard deviation of the filter that smooths the height map, in cells."""
BROAD_AREA = 0.04
"""A low, flat surface of this area, in m², supports objects and is not itself one."""
NOISE_WINDOW = 0.15
"""The side of the square over which noise is measured, in metres."""
NOISE_FACTOR = 5
"""Noise reaches this many times its mean size, which is four standard deviations."""
LEAST_SHARE = 0.04
"""An object takes this share of the readings in some part of the map. Stray readings do not."""


@dataclass(frozen=True, eq=False)
class Table:
    """A plane, with maps over it of the waves and the noise with which a camera reads it."""

    to_level: Floats
    """(4, 4) from the cloud's frame to the level frame, in which the table's plane is z = 0."""
    corner: Floats
    """(2,) the x and y of the centre of the maps' first cell, in the level frame."""
    cell: float
    """The side of a cell, in metres."""
    heights: Floats
    """A map of how far the table reads above its plane."""
    noise: Floats
    """A map of how far single readings of the table reach above `heights`."""
    readings: Floats
    """A map of how many readings of the table a cell and its neighbours have."""

    @classmethod
    def ideal(cls) -> "Table":
        """Return a table that is exactly at z = 0, for a cloud that does not show its own."""
        zeros = np.zeros((1, 1))
        return cls(np.eye(4), np.zeros(2), 1.0, zeros, zeros, zeros)

    @classmethod
    def fitted(cls, points: Floats, plane: Floats) -> "Table":
        """Fit a table to the (N, 3) points near a plane, whose unit normal points upwards."""
        to_level = np.eye(4)
        to_level[:3, :3] = Rotation.align_vectors([0, 0, 1], plane[:3])[0].as_matrix()
        to_level[2, 3] = plane[3]
        stride = len(points) // MOST_READINGS + 1
        near = moved(points[::stride], to_level)
        near = near.compress((near[:, 2] > -DEEPEST_DIP) & (near[:, 2] < HIGHEST_WAVE), axis=0)
        if not len(near):
            return cls.ideal()
        corner, far_corner = np.array([(near[:, i].min(), near[:, i].max()) for i in (0, 1)]).T
        sides = far_corner - corner
        sparseness = np.sqrt(READINGS_PER_CELL * sides.prod() / len(near))
        cell = max(SMALLEST_CELL, sides.max() / MOST_CELLS, sparseness)
        empty = np.zeros((sides / cell).astype(int) + 2)

        def sums(values: Floats) -> Floats:
            return _cell_sums(near, values, corner, cell, empty)

        counts = sums(np.ones(len(near)))
        heights = _height_map(sums(near[:, 2].copy()), counts, cell)
        # Objects hide the noise above the table, so it is measured beneath.
        depths = (_interpolated(near, heights, corner, cell) - near[:, 2]).clip(0)
        noise = NOISE_FACTOR * _smoothed(
            sums(depths), sums(np.sign(depths)), NOISE_WINDOW / cell / 3
        )
        return cls(to_level, corner, cell, heights, noise, stride * _block_sums(counts))

    def flatten(self, points: Floats) -> Floats:
        """Return (N, 3) points in the level frame, with z measured from the table beneath each."""
        level = moved(points, self.to_level)
        level[:, 2] -= self._at(level, self.heights)
        return level

    def stands_out(self, flattened: Floats) -> Bools:
        """Say which flattened points are of something on the table, and not of the table."""
        rows = np.flatnonzero(flattened[:, 2] > THINNEST)
        above = flattened.take(rows, axis=0)
        over_noise = above[:, 2] > self._at(above, self.noise)
        counts = _cell_sums(above, over_noise.astype(float), self.corner, self.cell, self.heights)
        taken = _block_sums(counts) > np.maximum(LEAST_SHARE * self.readings, 2)
        near_taken = self._at(above, ndimage.maximum_filter(taken, 3).astype(float)) > 0
        standing = np.zeros(len(flattened), np.bool_)
        standing[rows] = over_noise & near_taken
        return standing

    def restore(self, poses: Floats, gripper: Gripper) -> Floats:
        """Take (K, 4, 4) poses from the flattened frame to the cloud's, clear of the table."""
        poses = poses.copy()
        pads = poses[:, :3] @ (0, 0, gripper.pad_depth, 1)
        poses[:, 2, 3] += self._at(pads, self.heights)
        # The table under a finger may be higher than it is between the pads.
        boxes = np.array(gripper.boxes() + gripper.boxes(opening=0))
        signs = np.array(list(product((-1, 1), repeat=3)))
        own = (boxes[:, None, :3] + signs * boxes[:, None, 3:]).reshape(-1, 3)
        corners = (own @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]).reshape(-1, 3)
        sunk = self._at(corners, self.heights) + TABLE_CLEARANCE - corners[:, 2]
        poses[:, 2, 3] += sunk.reshape(-1, len(own)).max(axis=1).clip(0)
        return np.linalg.inv(self.to_level) @ poses

    def _at(self, points: Floats, values: Floats) -> Floats:
        return _interpolated(points, values, self.corner, self.cell)


def _height_map(sums: Floats, counts: Floats, cell: float) -> Floats:
    """Return the table's height in each cell, from the sum and the number of readings there.

    Height alone cannot tell a wave from a thin part, but only the part has an edge. So the map is
    cut along its edges, and the pieces that stand above the broad ones are left out of it.
    """
    seen = counts > 0
    means = sums / counts.clip(1)
    steps = abs(means - _smoothed(means, seen.astype(float), 1)) * seen
    edges = steps > max(LEAST_EDGE, EDGE_FACTOR * np.median(steps[seen]))
    pieces = ndimage.label(ndimage.maximum_filter(seen, 3) & ~ndimage.maximum_filter(edges, 3))[0]
    pieces *= seen
    if not pieces.any():
        return np.zeros_like(sums)
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0

    def surface(chosen: Bools) -> Floats:
        return _smoothed(means * chosen[pieces], chosen[pieces].astype(float), SMOOTHING)

    broad = sizes >= min(BROAD_AREA / cell**2, sizes.max())
    rises = np.bincount(pieces.ravel(), (means - surface(broad)).ravel()) / sizes.clip(1)
    return surface(broad | ((sizes > 0) & (rises < THINNEST)))


def _smoothed(sums: Floats, weights: Floats, deviation: float) -> Floats:
    """Return a map's local weighted mean. Gaps are filled from ever wider surroundings."""
    if not weights.any():
        return np.zeros_like(sums)
    total, weight = (ndimage.gaussian_filter(v, deviation, truncate=3) for v in (sums, weights))
    if weight.min() > 0:
        return total / weight
    rows, columns = (np.arange(0, length, 2) for length in sums.shape)
    halved = (np.add.reduceat(np.add.reduceat(v, rows), columns, axis=1) for v in (sums, weights))
    coarse = _smoothed(next(halved), next(halved), deviation).repeat(2, axis=0).repeat(2, axis=1)
    prior = 0.02 * weights[weights > 0].mean()  # It decides only where the readings fade out.
    return (total + prior * coarse[: len(sums), : sums.shape[1]]) / (weight + prior)


def _block_sums(counts: Floats) -> Floats:
    return ndimage.convolve(counts, np.ones((3, 3)), mode="constant")


@compiled_with(fastmath=True)
def moved(points: Floats, transform: Floats) -> Floats:
    """Apply a (4, 4) rigid transform to (N, 3) points."""
    result = np.empty((len(points), 3))
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        for i in range(3):
            result[n, i] = transform[i, 0] * x + transform[i, 1] * y + transform[i, 2] * z
            result[n, i] += transform[i, 3]
    return result


@compiled_with(fastmath=True, error_model="numpy")
def _cell_sums(points: Floats, values: Floats, corner: Floats, cell: float, like: Floats) -> Floats:
    """Sum the points' values in a map shaped `like` another. Its rim takes the points beyond it."""
    sums = np.zeros_like(like)
    for n in range(len(points)):
        i = min(max(int((points[n, 0] - corner[0]) / cell + 0.5), 0), sums.shape[0] - 1)
        j = min(max(int((points[n, 1] - corner[1]) / cell + 0.5), 0), sums.shape[1] - 1)
        sums[i, j] += values[n]
    return sums


@compiled_with(fastmath=True, error_model="numpy")
def _interpolated(points: Floats, values: Floats, corner: Floats, cell: float) -> Floats:
    """Read a map bilinearly under each point. `map_coordinates` takes ten times as long."""
    result = np.empty(len(points))
    last_row, last_column = values.shape[0] - 1, values.shape[1] - 1
    for n in range(len(points)):
        x = min(max((points[n, 0] - corner[0]) / cell, 0), last_row)
        y = min(max((points[n, 1] - corner[1]) / cell, 0), last_column)
        i, j = int(x), int(y)
        k, m = min(i + 1, last_row), min(j + 1, last_column)
        near = values[i, j] + (y - j) * (values[i, m] - values[i, j])
        far = values[k, j] + (y - j) * (values[k, m] - values[k, j])
        result[n] = near + (x - i) * (far - near)
    return result
