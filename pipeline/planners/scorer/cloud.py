"""Turns the points of objects, of any density and noise, into the form that the scorer reads."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from grasp_data.mesh import Bools, Floats, Ints, Singles
from grasp_sim.compiling import compiled, compiled_with

FINE = 0.002
"""The side of a cell that gives one point, in metres."""
PATCH = 0.004
"""The side of a cell that gives one normal, in metres."""
BLOCK = 0.008
"""The side of a cell whose points a kernel can skip together, in metres."""
NEAREST = 0.006
"""The least radius of a neighbourhood, in metres. It grows with the gaps between the points."""
FURTHEST = 0.018
"""The greatest radius of a neighbourhood, in metres."""
LEAST_POINTS = 12
"""A cluster of fewer points is a stray."""
LEAST_NEIGHBOURS = 4
"""A point with fewer neighbours is a stray."""
LEAST_VARIANCE = 1e-10
"""Points that vary less, in m², are one point repeated, as pixels of depth 0 are."""
PROBES = 200
"""How many patches the noise and the spacing are estimated from."""


class Cloud(NamedTuple):
    """N thinned points, sorted into B blocks so that a kernel can skip most of them."""

    points: Singles
    normals: Singles
    """(N, 3) of either sign, since the cameras are unknown."""
    starts: Ints
    """(B + 1,) where each block's points start."""
    centres: Singles
    """(B, 3)"""
    clusters: Ints
    """(B,) which group of touching points each block is in. Objects that touch share one."""
    means: Singles
    spreads: Singles
    """(C, 3) and (C, 3, 3) of each cluster."""
    noise: float
    spacing: float
    """Estimates, in metres, of the scatter about the surface and of the gaps along it."""
    wanted: Bools
    """(N,) which points may be grasped. The others are only avoided."""


def cloud_of(points: Floats, wanted: Bools | None = None) -> Cloud | None:
    """Thin (N, 3) finite points, none of them the table's. Return None if all wanted are strays."""
    if len(points) < LEAST_POINTS:
        return None
    middle = points[len(points) // 2]
    points = points - middle
    patch = cells_of(points, PATCH)
    own = _moments(points, patch)
    tree = KDTree(own[:, 0, 1:] / own[:, 0, :1], balanced_tree=False)
    probes = slice(None, None, len(own) // PROBES + 1)
    spacing = min(float(np.median(tree.query(tree.data[probes], [4])[0])), FURTHEST)
    pairs = tree.query_pairs(np.clip(1.6 * spacing, NEAREST, FURTHEST), output_type="ndarray")
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(own), len(own))).tocsr()
    flat = own.reshape(-1, 16)
    around = (flat + graph @ flat + graph.T @ flat).reshape(-1, 4, 4)
    means, spreads = _mean_and_spread(around)
    normals = _thinnest_directions(spreads)

    # Lee's filter: flatten only as much scatter as noise explains, which spares the edges.
    noise = _noise(own[probes])
    scatter = np.einsum("ni,nij,nj->n", normals, spreads, normals)
    pull = np.minimum(noise**2 / scatter.clip(1e-12), 1)
    cluster = connected_components(graph, directed=False)[1]
    solid = np.bincount(cluster, own[:, 0, 0])[cluster] >= LEAST_POINTS
    solid &= around[:, 0, 0] >= LEAST_NEIGHBOURS
    solid &= np.einsum("nii->n", spreads) > LEAST_VARIANCE
    wanted = (np.ones(len(points), np.bool_) if wanted is None else wanted)[solid[patch]]
    if not wanted.any():
        return None
    points, patch = _flattened(points, patch, solid, means, normals, pull)

    fine = cells_of(points, FINE)
    wanted = np.bincount(fine, wanted) > 0
    points, patch = _means(points, fine) + middle, _any_of(patch, fine)
    block = cells_of(points, BLOCK)
    order = np.argsort(block, kind="stable")
    # A target is a cluster of its own, so that what it touches does not shift its centre.
    cluster = np.unique(2 * cluster[patch] + wanted, return_inverse=True)[1]
    means, spreads = _mean_and_spread(_moments(points, cluster))
    return Cloud(
        points[order].astype(np.float32),
        normals[patch[order]].astype(np.float32),
        np.r_[0, np.bincount(block).cumsum()],
        _means(points, block).astype(np.float32),
        _any_of(cluster, block),
        means.astype(np.float32),
        spreads.astype(np.float32),
        noise,
        spacing,
        wanted[order],
    )


@compiled
def cells_of(points: Floats, side: float) -> Ints:
    """Number the occupied cells of a grid from 0, and return each point's number."""
    numbers, seen = np.empty(len(points), np.int64), {-1: -1}
    last, number = -1, -1
    for i, point in enumerate(points):
        key = 0
        for value in point:
            key = (key << 20) + int(value / side + 2**19)
        if key != last:
            last, number = key, seen.setdefault(key, len(seen) - 1)
        numbers[i] = number
    return numbers


@compiled_with(fastmath=True)
def _moments(points: Floats, groups: Ints) -> Floats:
    """(G, 4, 4) each group's sum of the outer products of (1, x, y, z)."""
    sums = np.zeros((groups.max() + 1, 4, 4))
    for n in range(len(points)):
        row = 1.0, points[n, 0], points[n, 1], points[n, 2]
        for i in range(4):
            for j in range(4):
                sums[groups[n], i, j] += row[i] * row[j]
    return sums


@compiled_with(fastmath=True)
def _flattened(
    points: Floats, patch: Ints, solid: np.ndarray, means: Floats, normals: Floats, pull: Floats
) -> tuple[Floats, Ints]:
    """Draw the solid patches' points towards their planes, and return them with their patches."""
    rows = np.flatnonzero(solid[patch])
    moved = np.empty((len(rows), 3))
    for n, row in enumerate(rows):
        p, height = patch[row], 0.0
        for i in range(3):
            height += (points[row, i] - means[p, i]) * normals[p, i]
        for i in range(3):
            moved[n, i] = points[row, i] - pull[p] * height * normals[p, i]
    return moved, patch[rows]


def _means(points: Floats, groups: Ints) -> Floats:
    sums = np.stack([np.bincount(groups, column) for column in points.T], axis=1)
    return sums / np.bincount(groups)[:, None]


def _any_of(values: Ints, groups: Ints) -> Ints:
    """One value of each group."""
    chosen = np.empty(groups.max() + 1, np.int64)
    chosen[groups] = values
    return chosen


def _mean_and_spread(moments: Floats) -> tuple[Floats, Floats]:
    averages = moments / moments[:, :1, :1]
    means = averages[:, 0, 1:]
    return means.copy(), averages[:, 1:, 1:] - means[:, :, None] * means[:, None]


def _thinnest_directions(spreads: Floats) -> Floats:
    """The least eigenvectors, by powers of the adjugate. `eigh` takes five times as long."""
    padded = spreads * 1e6 + 1e-3 * np.eye(3)
    adjugate = np.cross(padded[:, [1, 2, 0]], padded[:, [2, 0, 1]])
    longest = np.einsum("nii->ni", adjugate).argmax(axis=1)
    ways = adjugate[np.arange(len(adjugate)), longest]
    for _ in range(2):
        ways = np.einsum("nij,nj->ni", adjugate, ways)
    return ways / np.linalg.norm(ways, axis=1, keepdims=True)


def _noise(moments: Floats) -> float:
    """Estimate the noise from the flatter patches, where curves and edges add no scatter.

    A patch's sides cut its scatter short, which the factor makes up for.
    """
    full = moments[moments[:, 0, 0] >= 6]
    if len(full) < 4:
        return 0.0
    scatter = np.linalg.eigvalsh(_mean_and_spread(full)[1])[:, 0].clip(0)
    return 2.5 * float(np.sqrt(np.quantile(scatter, 0.3)))
