"""The features of a mesh that a box can touch: its faces, its bent edges and its corners.

An edge in the middle of a flat face is no feature, so how a surface is meshed changes no contact.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from grasp_sim.arrays import Bools, Floats, Ints
from grasp_sim.body import Body
from grasp_sim.compiling import compiled, subroutine
from grasp_sim.lanes import LANES
from grasp_sim.vectors import Vector, cross, dot, length, put, scale, subtract, vector

FEATURES = np.dtype(
    [
        # Edge e runs from corner e to the next. Its wings point from it into its two faces.
        ("wings", "f4", (3, 2, 3, LANES)),
        # The tangent of half of each edge's bend, which is positive where the edge is convex.
        ("mitre", "f4", (3, LANES)),
        # The rows of `Features.spokes` that belong to each corner: the first, and past the last.
        ("spokes", "i4", (3, LANES, 2)),
        # Each feature is tested through one triangle alone. These are bitmasks of the lanes.
        ("owns_corner", "i4", 3),
        ("owns_edge", "i4", 3),
    ],
    align=True,
)
"""The corners and the edges of the eight triangles in one leaf of a body's tree."""

FLAT = 5e-4
"""An edge whose mitre is less than this is flat."""
SHARPEST = 4.0
"""The limit of a mitre, which a knife's edge would otherwise make infinite."""
WELD = 1e-9
"""Vertices that round to the same multiple of this many metres are one vertex."""


class Features(NamedTuple):
    """The faces, edges and corners of one body that can touch a box or the table."""

    leaves: Any
    """The `FEATURES` of each leaf of the body's tree."""
    spokes: Floats
    """(S, 3) unit vectors from each vertex towards its neighbours."""
    corners: Any
    """(3, C) the vertices that can touch a table, in single precision and in whole lanes."""
    is_open: bool
    """The surface has a border or is wound unevenly, and so may be touched from either side."""


@lru_cache(maxsize=8)
def features_of(body: Body) -> Features:
    """Finds a body's features. Those of the last few bodies are cached."""
    # Weld the vertices that coincide, so that neighbouring faces share their numbers.
    places = np.round(body.vertices / WELD).astype(np.int64)
    order = np.lexsort(places.T)
    welded = np.empty(len(places), np.int64)
    welded[order] = np.r_[0, np.diff(places[order], axis=0).any(axis=1).cumsum()]
    vertices = welded[body.faces]

    # Index the edges by the vertex that they leave, and the faces by their lane in the tree.
    starts = np.r_[0, np.bincount(vertices.ravel()).cumsum()]
    edges = _Edges(vertices, np.argsort(vertices.ravel(), kind="stable"), starts)
    faces_by_lane = body.tree.leaves["face"].ravel()
    slots = np.empty(len(vertices) + 1, np.int64)
    slots[faces_by_lane] = np.arange(len(faces_by_lane))  # Empty lanes all go to the spare place.

    # A vertex at which two or more bent edges meet is a corner.
    leaves = np.zeros(len(body.tree.leaves), FEATURES)
    triangles = body.triangles.astype(float)
    twins = _twins_of(edges)
    is_corner = _describe_edges(leaves, slots, triangles, body.normals, edges, twins) >= 2
    spokes = _describe_corners(leaves, slots, triangles, is_corner, edges, twins)
    corners = np.empty((len(is_corner), 3))
    corners[vertices] = triangles
    corners = corners[is_corner] if is_corner.any() else body.vertices
    padded = corners[np.arange(-len(corners) % LANES + len(corners)) % len(corners)]
    return Features(
        leaves, spokes, np.ascontiguousarray(padded.T, np.float32), bool(twins.min() < 0)
    )


class _Edges(NamedTuple):
    """The directed edges of a mesh. Edge e of face f has the number 3 f + e."""

    vertices: Ints
    """(F, 3) each face's welded vertices."""
    by_start: Ints
    starts: Ints
    """The edges `by_start[starts[v] : starts[v + 1]]` start at vertex v."""


@compiled
def _twins_of(edges: _Edges) -> Ints:
    """Finds for each edge the one that runs back between the same vertices, or -1 if none does."""
    vertices = edges.vertices
    twins = np.full(len(edges.by_start), -1)
    for edge in range(len(twins)):
        start, end = vertices[edge // 3, edge % 3], vertices[edge // 3, (edge + 1) % 3]
        for other in edges.by_start[edges.starts[end] : edges.starts[end + 1]]:
            if vertices[other // 3, (other + 1) % 3] == start:
                twins[edge] = other
    return twins


@compiled
def _describe_edges(
    leaves: Any, slots: Ints, triangles: Floats, normals: Floats, edges: _Edges, twins: Ints
) -> Ints:
    """Fills in the wings, the mitres and the owners, and counts each vertex's bent edges.

    `slots` gives each face's place among the lanes of all the leaves.
    """
    is_open = twins.min() < 0
    bent_edges = np.zeros(len(edges.starts) - 1, np.int64)
    for edge in range(len(twins)):
        face, e = divmod(edge, 3)
        twin = twins[edge] if twins[edge] >= 0 else edge
        leaf, lane = leaves[slots[face] // LANES], slots[face] % LANES
        normal = vector(normals[face])
        other_normal = vector(normals[twin // 3])
        other_wing = cross(other_normal, _towards(triangles, twin, 1))
        put(leaf.wings[e, 0, :, lane], cross(normal, _towards(triangles, edge, 1)))
        put(leaf.wings[e, 1, :, lane], other_wing)
        cosine = dot(normal, other_normal)
        mitre = -dot(normal, other_wing) / max(1 + cosine, 1e-12)
        leaf.mitre[e, lane] = min(max(mitre, -SHARPEST), SHARPEST)
        # A fold back onto itself is a border too, and so is the edge of a face with no area.
        is_border = twin == edge or cosine < -1 + 1e-9 or length(normal) * length(other_wing) < 0.5
        if is_border or mitre > FLAT or (is_open and mitre < -FLAT):
            leaf.owns_edge[e] |= (edge <= twin or twins[twin] != edge) << lane
            bent_edges[edges.vertices[face, e]] += 1 + is_border
    return bent_edges


@compiled
def _describe_corners(
    leaves: Any, slots: Ints, triangles: Floats, is_corner: Bools, edges: _Edges, twins: Ints
) -> Floats:
    """Gives each corner to the first of its faces, and returns the spokes of them all."""
    spokes = np.empty((2 * len(twins), 3))
    count = 0
    for vertex in range(len(is_corner)):
        if not is_corner[vertex]:
            continue
        leaving = edges.by_start[edges.starts[vertex] : edges.starts[vertex + 1]]
        face, e = divmod(leaving[0], 3)
        leaf, lane = leaves[slots[face] // LANES], slots[face] % LANES
        leaf.owns_corner[e] |= 1 << lane
        leaf.spokes[e, lane, 0] = count
        for edge in leaving:
            put(spokes[count], _towards(triangles, edge, 1))
            count += 1
            arriving = edge - edge % 3 + (edge + 2) % 3
            if twins[arriving] < 0:  # No edge leaves the vertex along this border.
                put(spokes[count], _towards(triangles, edge, 2))
                count += 1
        leaf.spokes[e, lane, 1] = count
    return spokes[:count]


@subroutine
def _towards(triangles: Floats, edge: int, ahead: int) -> Vector:
    """Returns the unit vector from an edge's start to the corner that is so many `ahead` of it."""
    corners = triangles[edge // 3]
    along = subtract(vector(corners[(edge + ahead) % 3]), vector(corners[edge % 3]))
    return scale(1 / (length(along) + 1e-300), along)
