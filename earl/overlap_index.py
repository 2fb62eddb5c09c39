"""Finds the shape that a new one overlaps most, without comparing it with every stored shape.

There are three stages. A k-d tree of invariants, which no symmetry of the cube changes, gives a few
hundred neighbours. Those are ranked by their moments, at the best of the 48 symmetries. Only the
first few are then compared voxel by voxel.
"""

from itertools import product

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.spatial import KDTree
from scipy.special import factorial

from earl.overlap import SYMMETRIES, overlaps
from earl.space import Floats, Genome

NEIGHBOURS = 192
"""The number of shapes, nearest by their invariants, whose moments are compared."""
FINALISTS = 10
"""The number of those, nearest by their moments, whose voxels are compared."""
REBUILD_INTERVAL = 256
"""The tree is rebuilt after this many new shapes. Until then, they are searched one by one."""
HERMITE_DEGREE = 5
"""The highest total degree of the products of Hermite functions that give the moments."""
HERMITE_WIDTH = 0.13
"""The width of those Hermite functions, as a share of the grid's side."""
POWERS = np.array(
    [p for p in product(range(HERMITE_DEGREE + 1), repeat=3) if sum(p) <= HERMITE_DEGREE]
)
"""(P, 3) each moment's degree along each axis."""

_ROW_OF_POWERS = {tuple(powers): i for i, powers in enumerate(POWERS.tolist())}
"""The row of `POWERS` that has these degrees."""
_SOURCES = np.array([[_ROW_OF_POWERS[tuple(p[s[:3]])] for p in POWERS] for s in SYMMETRIES])
"""(48, P) the moment that takes each moment's place under each symmetry."""
_SIGNS = (SYMMETRIES[:, None, 3:] ** POWERS).prod(axis=2).astype(np.float32)
"""(48, P) the sign that it gets there."""
_ORBITS = np.unique(np.sort(POWERS), axis=0, return_inverse=True)[1]
"""(P,) each moment's orbit. A symmetry only exchanges moments within an orbit."""


class OverlapIndex:
    """An index of cubic voxel grids of one size. Its answers do not depend on its rebuilds."""

    def __init__(self, side: int) -> None:
        self.side = side
        self._shapes: list[np.ndarray] = []
        self._moments = np.empty((REBUILD_INTERVAL, len(POWERS)), np.float32)
        self._invariants = np.empty((REBUILD_INTERVAL, _ORBITS.max() + 1))
        self._tree = KDTree(self._invariants[:0])

    def __len__(self) -> int:
        return len(self._shapes)

    def add(self, shape: Genome) -> None:
        """Stores a shape. Shapes are numbered from 0, in the order in which they are added."""
        count = len(self)
        if count == len(self._moments):  # Double the capacity.
            self._moments = np.vstack([self._moments, self._moments])
            self._invariants = np.vstack([self._invariants, self._invariants])
        self._moments[count], self._invariants[count] = self._describe(shape)
        self._shapes.append(np.packbits(shape))
        if len(self) - self._tree.n >= REBUILD_INTERVAL:
            self._tree = KDTree(self._invariants[: len(self)])

    def nearest(self, shape: Genome) -> tuple[int, float]:
        """Returns the number of the shape that this one overlaps most, and that overlap.

        The overlap is exact, but the search is approximate, and may miss a still nearer shape. An
        empty index gives (-1, 0).
        """
        if not len(self):
            return -1, 0.0
        moments, invariants = self._describe(shape)

        # The nearest by invariants, among the shapes in the tree and those added since.
        near = np.arange(self._tree.n, len(self))
        if self._tree.n:
            near = np.r_[self._tree.query(invariants, min(NEIGHBOURS, self._tree.n))[1], near]
        apart = np.square(self._invariants[near] - invariants).sum(axis=1)
        near = near[np.lexsort((near, apart))[:NEIGHBOURS]]

        # The nearest of those by moments. This shape's own norm adds the same to each distance.
        theirs = self._moments[near]
        best_dot = (theirs @ (moments[_SOURCES] * _SIGNS).T).max(axis=1)
        distances = np.square(theirs).sum(axis=1) - 2 * best_dot
        near = near[np.argsort(distances, kind="stable")[:FINALISTS]]

        cells = np.unpackbits([self._shapes[i] for i in near], axis=1, count=shape.size)
        found = overlaps(shape, cells.view(np.bool_).reshape(-1, *shape.shape))
        return int(near[found.argmax()]), float(found.max())

    def _describe(self, shape: Genome) -> tuple[Floats, Floats]:
        """Returns a shape's moments about its centroid, and its invariants: each orbit's norm.

        The Hermite functions are orthonormal, so the distance between two shapes' moments is at
        most the root of the volume in which they differ. So is that between their invariants.
        """
        if shape.shape != (self.side,) * 3:
            raise ValueError(f"the index holds grids of {self.side}³, not {shape.shape}")
        centre = np.argwhere(shape).mean(axis=0)
        scale = HERMITE_WIDTH * self.side
        x = (np.arange(self.side) - centre[:, None]) / scale
        norms = np.sqrt(factorial(np.arange(HERMITE_DEGREE + 1)) * scale * np.sqrt(2 * np.pi))
        moments = shape.astype(float)
        for axis in hermevander(x, HERMITE_DEGREE) * np.exp(-x * x / 4)[..., None] / norms:
            moments = np.tensordot(moments, axis, (0, 0))
        moments = moments[*POWERS.T]
        return moments.astype(np.float32), np.sqrt(np.bincount(_ORBITS, moments**2))
