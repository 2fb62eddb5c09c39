"""A tree of bounding boxes that finds the triangles in a box, eight branches at a time."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from grasp_sim.arrays import Floats, Ints
from grasp_sim.compiling import inlined, subroutine
from grasp_sim.lanes import LANES, bitmask, lowest_bit, maximum, minimum
from grasp_sim.vectors import (
    Matrix,
    Vector,
    absolute,
    add,
    apply,
    dot,
    lane_vectors,
    scale,
    subtract,
    unapply,
)

NODE = np.dtype([("centre", "f4", (3, LANES)), ("half", "f4", (3, LANES)), ("first", "i8")], True)
"""The bounding boxes of eight children, whose numbers run on from `first`."""
LEAF = np.dtype(
    [("corners", "f4", (3, 3, LANES)), ("normal", "f4", (3, LANES)), ("face", "i4", LANES)], True
)
"""Eight triangles, and their rows in the body's `faces`."""

ROUNDING = 1e-6
"""A box is grown by this many metres, since the tree is in single precision."""
NOWHERE = 1e4
"""An empty lane has this coordinate, in metres, so that no box reaches it."""


class TriangleTree(NamedTuple):
    """Arrays of `NODE` and of `LEAF`. Nodes are numbered from the root, and the leaves follow."""

    nodes: Any
    leaves: Any
    radius: float
    """How far the triangles reach from their frame's origin."""

    def scratch(self) -> Ints:
        """Allocates the room that a search needs."""
        return np.empty((LANES + 1) * len(self.leaves) + len(self.nodes), np.int64)


def build_tree(triangles: Floats, normals: Floats) -> TriangleTree:
    """Groups (F, 3, 3) triangles that lie close together, and then groups those groups."""
    faces = _faces_of_leaves(triangles)
    empty = faces < 0
    corners = triangles.astype(np.float32)[faces].transpose(0, 2, 3, 1)
    leaves = np.empty(len(faces), LEAF)
    leaves["corners"] = np.where(empty[:, None, None], NOWHERE, corners)
    leaves["normal"] = normals[faces].transpose(0, 2, 1)
    leaves["face"] = faces

    # Build the levels from the leaves up to the root.
    low = leaves["corners"].min(axis=1).min(axis=2)
    high = np.where(empty[:, None, None], -NOWHERE, corners).max(axis=1).max(axis=2)
    levels: list[Any] = []
    while not levels or len(low) > 1:
        branches = min(LANES, len(low))
        low, high = (ends.reshape(-1, branches, 3) for ends in (low, high))
        level = np.zeros(len(low), NODE)
        level["centre"] = NOWHERE
        level["centre"][..., :branches] = (low + high).swapaxes(1, 2) / 2
        level["half"][..., :branches] = (high - low).swapaxes(1, 2) / 2
        level["first"] = branches * np.arange(len(level))
        levels.insert(0, level)
        low, high = low.min(axis=1), high.max(axis=1)
    for level, next_level_start in zip(levels, np.cumsum(list(map(len, levels))), strict=True):
        level["first"] += next_level_start
    radius = float(np.sqrt(np.einsum("fkc,fkc->fk", triangles, triangles).max()))
    return TriangleTree(np.concatenate(levels, dtype=NODE), leaves, radius)


def _faces_of_leaves(triangles: Floats) -> Ints:
    """Halves the triangles again and again, into (L, 8) rows. An unused place holds -1."""
    count = len(triangles)
    # The jitter breaks ties, so that the k-d tree splits each group exactly in the middle.
    jitter = 1e-12 * np.arange(count)[:, None]
    order = cKDTree(triangles.sum(axis=1) + jitter, leafsize=LANES).indices
    sizes = np.array([count])
    while sizes.max() > LANES:
        sizes = np.c_[sizes // 2, sizes - sizes // 2].ravel()
    faces = np.full((len(sizes), LANES), -1)
    faces[np.arange(LANES) < sizes[:, None]] = order
    return faces


@subroutine
def faces_in_box(
    tree: TriangleTree, rotation: Matrix, origin: Vector, low: Vector, high: Vector, found: Ints
) -> int:
    """Does as `leaves_in_box`, but lists the triangles themselves, by their rows in the faces."""
    leaves = leaves_in_box(tree, rotation, origin, low, high, found[LANES * len(tree.leaves) :])
    count = 0
    for i in range(leaves):
        leaf, mask = split_entry(found[LANES * len(tree.leaves) + i])
        while mask:
            found[count] = tree.leaves[leaf].face[lowest_bit(mask)]
            count += 1
            mask &= mask - 1
    return count


@inlined
def split_entry(entry: int) -> tuple[int, int]:
    """Returns the row of a leaf that was found, and the bitmask of its triangles in the box."""
    return entry >> LANES, entry & (1 << LANES) - 1


@subroutine
def leaves_in_box(
    tree: TriangleTree, rotation: Matrix, origin: Vector, low: Vector, high: Vector, found: Ints
) -> int:
    """Lists the leaves with a triangle that meets a box, or comes near. Returns their number.

    The box runs from `low` to `high`, which may be infinite. `rotation` and `origin` place the
    triangles in its frame. `found` is the tree's `scratch`. The list is at its start, and
    `split_entry` reads it.
    """
    radius = tree.radius
    low, high = subtract(low, origin), subtract(high, origin)
    low = max(low[0], -radius), max(low[1], -radius), max(low[2], -radius)
    high = min(high[0], radius), min(high[1], radius), min(high[2], radius)
    centre = scale(0.5, add(low, high))
    half = add(scale(0.5, subtract(high, low)), (ROUNDING, ROUNDING, ROUNDING))
    if min(half[0], half[1], half[2]) < 0:
        return 0
    spread = absolute(rotation[0]), absolute(rotation[1]), absolute(rotation[2])
    own_centre = unapply(rotation, centre)
    own_half = unapply(spread, half)

    # The list overwrites the part of the queue of branches that has been visited.
    count = head = 0
    found[0] = 0
    tail = 1
    while head < tail:
        branch = found[head]
        head += 1
        if branch < len(tree.nodes):
            node = tree.nodes[branch]
            apart = subtract(lane_vectors(node.centre), own_centre)
            node_half = lane_vectors(node.half)
            own = subtract(absolute(apart), add(node_half, own_half))
            turned = subtract(absolute(apply(rotation, apart)), add(apply(spread, node_half), half))
            mask = bitmask(maximum(_greatest(own), _greatest(turned)) < 0.0)
            while mask:
                found[tail] = node.first + lowest_bit(mask)
                tail += 1
                mask &= mask - 1
        else:
            leaf = branch - len(tree.nodes)
            mask = bitmask(_separation(tree.leaves[leaf], rotation, centre, half) < 0.0)
            found[count] = leaf << LANES | mask
            count += mask != 0
    return count


@inlined
def _greatest(a: Vector) -> Any:
    return maximum(maximum(a[0], a[1]), a[2])


@inlined
def _separation(leaf: Any, rotation: Matrix, centre: Vector, half: Vector) -> Any:
    """Returns how far each triangle lies from a box, along the box's axes or its own normal."""
    a = subtract(apply(rotation, lane_vectors(leaf.corners[0])), centre)
    b = subtract(apply(rotation, lane_vectors(leaf.corners[1])), centre)
    c = subtract(apply(rotation, lane_vectors(leaf.corners[2])), centre)
    normal = apply(rotation, lane_vectors(leaf.normal))
    gap = abs(dot(normal, a)) - dot(absolute(normal), half) - ROUNDING
    for axis in range(3):
        least = minimum(minimum(a[axis], b[axis]), c[axis])
        greatest = maximum(maximum(a[axis], b[axis]), c[axis])
        gap = maximum(gap, maximum(least, -greatest) - half[axis])
    return gap
