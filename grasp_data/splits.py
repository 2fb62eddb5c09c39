"""Assigns shapes to splits by their surfaces, so that copies get the same split in every set."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from grasp_data.mesh import Bools, Floats, Ints

SPLITS = ("train", "validation", "test")
"""The splits, from the least held-out to the most."""
TRAIN = SPLITS.index("train")
"""The number of the train split. A split with a higher number is more held out."""
VALIDATION = SPLITS.index("validation")
TEST = SPLITS.index("test")

COPY = 0.005
"""Two shapes are copies if their signatures are within this distance.

Stretching a shape by 1% moves its signature by 0.005 to 0.01.
"""
NEAR_COPY = 0.02
"""Two shapes are near-copies if their signatures are within this distance."""
BAND_PERIOD = 0.4
"""The pattern of splits repeats with this period along a signature's greatest value."""
BANDS_PER_PERIOD = 20
"""The number of bands in a period, which makes each band as wide as `NEAR_COPY`."""
_HELD_OUT_BANDS = {0: "validation", 1: "test", 2: "test", 3: "validation"}
"""The split of each band of a period that is not for training."""

_MONOMIALS = Counter(tuple(sorted(factors)) for factors in product(range(4), repeat=3))
"""Each product of three factors from (constant, x, y, z), with its number of orderings."""
SIGNATURE_LENGTH = len(_MONOMIALS)
"""A signature has one number for each monomial, which makes 20."""
_TRIANGLES_AT_ONCE = 4096
"""The most triangles that are integrated in one step, which bounds the memory used."""


class Relative(Protocol):
    """What `shared_splits` needs to know about an object."""

    @property
    def id(self) -> str: ...
    @property
    def family(self) -> str: ...
    @property
    def split(self) -> str: ...
    @property
    def signature(self) -> Floats: ...


def split_of(vertices: Floats, faces: Ints) -> str:
    """Returns the split of a shape that founds a family. Over many shapes, 8 in 10 are in train.

    The split depends on the band in which the signature's greatest value falls. Near-copies can
    fall into neighbouring bands, so validation lies on both sides of test. A shape for training is
    then never a near-copy of one for testing.
    """
    greatest = signature_of(vertices, faces)[-1]
    band = int(greatest / BAND_PERIOD * BANDS_PER_PERIOD) % BANDS_PER_PERIOD
    return _HELD_OUT_BANDS.get(band, "train")


def split_quotas(count: int) -> dict[str, int]:
    """Returns how many of so many founders each split should have, or nothing for under five."""
    held_out = (count + 5) // 10
    return (
        dict(zip(SPLITS, (count - 2 * held_out, held_out, held_out), strict=True))
        if held_out
        else {}
    )


def shared_splits(objects: Sequence[Relative]) -> list[str]:
    """Returns the name of each object's split, once `reconciled` has seen them together."""
    facts = ([getattr(o, name) for o in objects] for name in ("id", "family", "split", "signature"))
    return [SPLITS[number] for number in reconciled(*facts)] if objects else []


def reconciled(
    ids: Sequence[str], families: Sequence[str], splits: Sequence[str], signatures: ArrayLike
) -> Ints:
    """Returns each object's position in `SPLITS`, so that no test object has a near-copy in train.

    Copies take the most held-out split among them, and so does a family, which also follows its
    founder. A looser near-copy of a test object goes to validation: if it went to test, a chain of
    similar shapes could empty the training set.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    # Group the objects whose signatures are joined by a chain of copies.
    signatures = np.asarray(signatures)
    shapes, shape_numbers = np.unique(signatures, axis=0, return_inverse=True)  # Many recur.
    pairs = KDTree(shapes).query_pairs(COPY, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(shapes),) * 2)
    copy_groups = connected_components(graph, directed=False)[1][shape_numbers]
    rows = {id_: row for row, id_ in enumerate(ids)}
    founders = [rows.get(family, row) for row, family in enumerate(families)]

    # Move objects to more held-out splits until families and copies agree.
    stored = np.array([SPLITS.index(split) for split in splits])
    split_numbers = _group_maximum(stored, np.unique(families, return_inverse=True)[1])
    while True:
        moved = _group_maximum(np.maximum(split_numbers, split_numbers[founders]), copy_groups)
        if (moved == split_numbers).all():
            break
        split_numbers = moved

    near_test = near_copies(signatures, signatures[split_numbers == TEST])
    return _group_maximum(np.maximum(split_numbers, VALIDATION * near_test), copy_groups)


def near_copies(signatures: ArrayLike, others: ArrayLike) -> Bools:
    """Says for each signature whether it is within `NEAR_COPY` of any of the others."""
    from scipy.spatial import KDTree

    ours, theirs = (np.reshape(rows, (-1, SIGNATURE_LENGTH)) for rows in (signatures, others))
    return np.isfinite(KDTree(theirs).query(ours, distance_upper_bound=NEAR_COPY)[0])


class SplitIndex:
    """The splits and signatures of a growing set, whose stored splits can no longer change."""

    def __init__(self) -> None:
        self._ids: list[str] = []
        self._rows = np.empty((256, 1 + SIGNATURE_LENGTH))
        """Each object's position in `SPLITS`, and then its signature.

        It doubles when it is full.
        """

    def add(self, id_: str, split: str, signature: Floats) -> None:
        """Records an object that has been stored."""
        if len(self._ids) == len(self._rows):
            self._rows = np.vstack([self._rows, self._rows])
        self._rows[len(self._ids)] = SPLITS.index(split), *signature
        self._ids.append(id_)

    def leak(self, split: str, signature: Floats) -> str:
        """Returns the id of a stored object that is too like this one for their splits, or "".

        Neighbouring splits may not hold copies, and train and test may not hold near-copies.
        """
        rows = self._rows[: len(self._ids)]
        splits_apart = abs(rows[:, 0] - SPLITS.index(split)).astype(int)
        least_distance = np.take([0, COPY, NEAR_COPY], splits_apart)
        near = np.flatnonzero(np.linalg.norm(rows[:, 1:] - signature, axis=1) < least_distance)
        return self._ids[near[0]] if len(near) else ""


def _group_maximum(values: Ints, groups: Ints) -> Ints:
    """Replaces each value with the greatest value in its group."""
    greatest = np.zeros_like(values)
    np.maximum.at(greatest, groups, values)
    return greatest[groups]


def signature_of(vertices: Floats, faces: Ints) -> Floats:
    """Returns a fingerprint of a surface that ignores its size, pose, handedness and meshing.

    It is the singular values of the cubic polynomials on the surface, once that is centred and
    scaled. A rotation only mixes those polynomials, and the integrals are exact.
    """
    nodes, weights = _quadrature()
    triangles = np.asarray(vertices, float)[faces]
    areas = np.linalg.norm(np.cross(*np.diff(triangles, axis=1).swapaxes(0, 1)), axis=1)
    areas /= areas.sum()

    # Centre the surface on its centroid, and scale it to a root mean square radius of 1.
    triangles -= areas @ triangles.mean(axis=1)
    squares = (triangles**2).sum(axis=(1, 2)) + (triangles.sum(axis=1) ** 2).sum(axis=1)
    triangles /= np.sqrt(areas @ squares / 12)

    # Integrate the product of each pair of monomials over the surface.
    moments = np.zeros((SIGNATURE_LENGTH, SIGNATURE_LENGTH))
    for start in range(0, len(areas), _TRIANGLES_AT_ONCE):
        rows = slice(start, start + _TRIANGLES_AT_ONCE)
        factors = [0.5, *(triangles[rows].transpose(2, 0, 1) @ nodes.T).reshape(3, -1)]
        terms = np.empty((SIGNATURE_LENGTH, len(areas[rows]) * len(nodes)))
        for term, ((i, j, k), count) in zip(terms, _MONOMIALS.items(), strict=True):
            term[:] = count**0.5 * factors[i] * factors[j] * factors[k]
        moments += terms * np.outer(areas[rows], weights).ravel() @ terms.T
    return np.sqrt(np.linalg.eigvalsh(moments).clip(0))


def _quadrature() -> tuple[Floats, Floats]:
    """Returns barycentric points and weights that integrate a triangle exactly up to degree 6."""
    nodes, weights = np.polynomial.legendre.leggauss(4)
    u, v = (grid.ravel() for grid in np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2))
    return np.c_[1 - u, u * v, u * (1 - v)], np.outer(weights, weights).ravel() * u / 2
