"""Turns the points of objects, of any density and noise, into the form that the scorer reads."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from grasp_data.mesh import Bools, Floats, Ints, Singles
from grasp_sim.compiling import compiled, compiled_with

from .shadows import Shadows, depth_unseen, estimated_eyes, shadows_of

POINT_CELL = 0.002
"""The side of a cell that gives one point, in metres."""
PATCH_CELL = 0.004
"""The side of a cell that gives one normal, in metres."""
BLOCK = 0.008
"""The side of a cell whose points a kernel can skip together, in metres."""
COLUMN_CELL = 0.01
"""The side of a column of matter, in metres."""
LEAST_RADIUS = 0.006
"""The least radius of a neighbourhood, in metres. It grows with the gaps between the points."""
MOST_RADIUS = 0.018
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
    """(N, 3) of either sign."""
    starts: Ints
    """(B + 1,) where each block's points start."""
    centres: Singles
    """(B, 3) the mean of each block's points."""
    clusters: Ints
    """(B,) which group of touching points each block is in. Objects that touch share one."""
    means: Singles
    """(C, 3) the mean of each cluster's points."""
    spreads: Singles
    """(C, 3, 3) their covariance."""
    noise: float
    """An estimate of the points' scatter about the surface, in metres."""
    spacing: float
    """An estimate of the gaps between the patches along the surface, in metres."""
    wanted: Bools
    """(N,) which points may be grasped. The others are only avoided."""
    shadows: Shadows
    """What the cloud hides from its cameras."""
    columns: Floats
    """(M, 5) the matter beneath the surface, if all that is unseen there is solid.

    Each upright column has the x, y and z of its centre, its volume, and the height of its top.
    """
    column_starts: Ints
    """(C + 1,) where each cluster's columns start."""


def cloud_of(
    points: Floats, wanted: Bools | None = None, eyes: Floats | None = None
) -> Cloud | None:
    """Thins and smooths (N, 3) finite points, none of which are the table's.

    `eyes` are the (E, 3) cameras that saw them, which are estimated if they are not given. The
    result is None if all the `wanted` points are strays.
    """
    if len(points) < LEAST_POINTS:
        return None
    middle = points[len(points) // 2]
    points = points - middle

    # Group the points into patches, and fit a plane to each patch with its neighbours.
    patch = cells_of(points, PATCH_CELL)
    patch_moments = _moments(points, patch)
    tree = KDTree(patch_moments[:, 0, 1:] / patch_moments[:, 0, :1], balanced_tree=False)
    probes = slice(None, None, len(patch_moments) // PROBES + 1)
    spacing = min(float(np.median(tree.query(tree.data[probes], [4])[0])), MOST_RADIUS)
    pairs = tree.query_pairs(
        np.clip(1.6 * spacing, LEAST_RADIUS, MOST_RADIUS), output_type="ndarray"
    )
    graph = coo_array(
        (np.ones(len(pairs)), tuple(pairs.T)), (len(patch_moments), len(patch_moments))
    ).tocsr()
    flat = patch_moments.reshape(-1, 16)
    neighbourhood_moments = (flat + graph @ flat + graph.T @ flat).reshape(-1, 4, 4)
    means, spreads = _mean_and_spread(neighbourhood_moments)
    normals = _thinnest_directions(spreads)

    # Lee's filter: flatten only as much scatter as noise explains, which spares the edges.
    noise = _noise(patch_moments[probes])
    scatter = np.einsum("ni,nij,nj->n", normals, spreads, normals)
    pull = np.minimum(noise**2 / scatter.clip(1e-12), 1)

    # Drop the strays.
    cluster = connected_components(graph, directed=False)[1]
    is_surface = np.bincount(cluster, patch_moments[:, 0, 0])[cluster] >= LEAST_POINTS
    is_surface &= neighbourhood_moments[:, 0, 0] >= LEAST_NEIGHBOURS
    is_surface &= np.einsum("nii->n", spreads) > LEAST_VARIANCE
    wanted = (np.ones(len(points), np.bool_) if wanted is None else wanted)[is_surface[patch]]
    if not wanted.any():
        return None
    points, patch = _flattened(points, patch, is_surface, means, normals, pull)
    if eyes is None:
        eyes = estimated_eyes(points, is_surface.sum() * max(spacing, PATCH_CELL) ** 2) + middle

    # Thin the points, and sort them into blocks.
    fine = cells_of(points, POINT_CELL)
    wanted = np.bincount(fine, wanted) > 0
    points = _means(points, fine) + middle
    patch = _any_of(patch, fine)
    block = cells_of(points, BLOCK)
    order = np.argsort(block, kind="stable")
    # A target is a cluster of its own, so that what it touches does not shift its centre.
    cluster = np.unique(2 * cluster[patch] + wanted, return_inverse=True)[1]
    means, spreads = _mean_and_spread(_moments(points, cluster))
    shadows = shadows_of(points, eyes, 0.8 * spacing)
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
        shadows,
        *_columns(points, cluster, shadows, max(spacing, PATCH_CELL)),
    )


def _columns(points: Floats, cluster: Ints, shadows: Shadows, cell: float) -> tuple[Floats, Ints]:
    """Returns a cloud's `columns` and `column_starts`, from narrower columns of side `cell`."""

    def grouped(places: Floats, clusters: Ints, side: float) -> Ints:
        return cells_of(np.c_[places[:, :2], side * (clusters + 0.5)], side)

    narrow = grouped(points, cluster, cell)
    tops = _means(points, narrow)
    np.maximum.at(tops[:, 2], narrow, points[:, 2])
    cluster = _any_of(cluster, narrow)
    heights, centres = _unseen_beneath(tops, shadows.projections, shadows.maps)

    wide = grouped(tops, cluster, COLUMN_CELL)
    columns = np.zeros((wide.max() + 1, 5))
    total = np.bincount(wide, heights)
    for i, values in enumerate((tops[:, 0], tops[:, 1], centres)):
        columns[:, i] = np.bincount(wide, heights * values) / total
    columns[:, 3] = total * cell**2
    np.maximum.at(columns[:, 4], wide, tops[:, 2])
    cluster = _any_of(cluster, wide)
    return columns[np.argsort(cluster, kind="stable")], np.r_[0, np.bincount(cluster).cumsum()]


@compiled_with(fastmath=True)
def _unseen_beneath(tops: Floats, projections: Floats, maps: Singles) -> tuple[Floats, Floats]:
    """Measures the unseen length between each point and the table, and the height of its middle.

    The surface itself counts as `POINT_CELL` thick.
    """
    lengths = np.full(len(tops), POINT_CELL)
    moments = POINT_CELL * tops[:, 2]
    for n in range(len(tops)):
        z = tops[n, 2] - PATCH_CELL
        while z > 0:
            if depth_unseen(projections, maps, tops[n, 0], tops[n, 1], z) > POINT_CELL:
                lengths[n] += PATCH_CELL
                moments[n] += PATCH_CELL * z
            z -= PATCH_CELL
    return lengths, moments / lengths


@compiled
def cells_of(points: Floats, side: float) -> Ints:
    """Numbers the occupied cells of a grid from 0, and returns each point's number."""
    numbers = np.empty(len(points), np.int64)
    seen = {-1: -1}
    last, number = -1, -1
    for i, point in enumerate(points):
        key = 0
        for value in point:
            key = (key << 20) + int(value / side + 2**19)
        if key != last:
            last = key
            number = seen.setdefault(key, len(seen) - 1)
        numbers[i] = number
    return numbers


@compiled_with(fastmath=True)
def _moments(points: Floats, groups: Ints) -> Floats:
    """Returns (G, 4, 4) each group's sum of the outer products of (1, x, y, z)."""
    sums = np.zeros((groups.max() + 1, 4, 4))
    for n in range(len(points)):
        row = 1.0, points[n, 0], points[n, 1], points[n, 2]
        for i in range(4):
            for j in range(4):
                sums[groups[n], i, j] += row[i] * row[j]
    return sums


@compiled_with(fastmath=True)
def _flattened(
    points: Floats,
    patch: Ints,
    is_surface: np.ndarray,
    means: Floats,
    normals: Floats,
    pull: Floats,
) -> tuple[Floats, Ints]:
    """Drops the strays, and draws the rest towards their planes. Returns them and their patches."""
    rows = np.flatnonzero(is_surface[patch])
    moved = np.empty((len(rows), 3))
    for n, row in enumerate(rows):
        p = patch[row]
        height = 0.0
        for i in range(3):
            height += (points[row, i] - means[p, i]) * normals[p, i]
        for i in range(3):
            moved[n, i] = points[row, i] - pull[p] * height * normals[p, i]
    return moved, patch[rows]


def _means(points: Floats, groups: Ints) -> Floats:
    sums = np.stack([np.bincount(groups, column) for column in points.T], axis=1)
    return sums / np.bincount(groups)[:, None]


def _any_of(values: Ints, groups: Ints) -> Ints:
    """Returns one of the values of each group."""
    chosen = np.empty(groups.max() + 1, np.int64)
    chosen[groups] = values
    return chosen


def _mean_and_spread(moments: Floats) -> tuple[Floats, Floats]:
    """Returns each group's mean and covariance, from its `_moments`."""
    averages = moments / moments[:, :1, :1]
    means = averages[:, 0, 1:]
    return means.copy(), averages[:, 1:, 1:] - means[:, :, None] * means[:, None]


def _thinnest_directions(spreads: Floats) -> Floats:
    """Returns each covariance's eigenvector of least variance, by powers of its adjugate.

    `eigh` would take five times as long.
    """
    padded = spreads * 1e6 + 1e-3 * np.eye(3)
    adjugate = np.cross(padded[:, [1, 2, 0]], padded[:, [2, 0, 1]])
    longest = np.einsum("nii->ni", adjugate).argmax(axis=1)
    ways = adjugate[np.arange(len(adjugate)), longest]
    for _ in range(2):
        ways = np.einsum("nij,nj->ni", adjugate, ways)
    return ways / np.linalg.norm(ways, axis=1, keepdims=True)


def _noise(moments: Floats) -> float:
    """Estimates the noise from the flatter patches, where curves and edges add no scatter.

    A patch's sides cut its scatter short, which the factor makes up for.
    """
    full = moments[moments[:, 0, 0] >= 6]
    if len(full) < 4:
        return 0.0
    scatter = np.linalg.eigvalsh(_mean_and_spread(full)[1])[:, 0].clip(0)
    return 2.5 * float(np.sqrt(np.quantile(scatter, 0.3)))
