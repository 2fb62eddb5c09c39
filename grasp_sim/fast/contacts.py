"""Finds where a body's features touch the gripper's boxes and the table, or soon will.

A mesh can touch a box in three ways: a corner of the mesh on a face of the box, an edge on an
edge, and a corner of the box on a triangle. Such a pair is a contact only if its normal points out
of both features, within `NORMAL_TOLERANCE`. All is in the hand frame.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.compiling import inlined, subroutine
from grasp_sim.fast.geometry import Features
from grasp_sim.lanes import (
    LANES,
    bitmask,
    copysign,
    lane,
    load,
    lowest_bit,
    maximum,
    minimum,
    sqrt,
    where,
)
from grasp_sim.vectors import (
    Matrix,
    Vector,
    absolute,
    add,
    apply,
    cross,
    dot,
    in_lane,
    lane_vectors,
    length,
    put,
    scale,
    subtract,
    unapply,
    vector,
)

MOST_CONTACTS = 5 * LANES
"""With more contacts than this, those with the widest gaps are dropped."""

CONTACTS = np.dtype(
    [
        ("count", "i8"),
        ("point", "f8", (3, MOST_CONTACTS)),
        # A normal points into the body.
        ("normal", "f8", (3, MOST_CONTACTS)),
        # A gap is negative where the two overlap.
        ("gap", "f8", MOST_CONTACTS),
        # What the body touches: the +x finger (1), the -x finger (-1), the PALM or the TABLE.
        ("part", "f8", MOST_CONTACTS),
    ],
    align=True,
)
"""The contacts of one step. Each array's last axis has a place for each contact."""
PALM = 0.0
"""The `part` of a contact with the palm."""
TABLE = 2.0
"""The `part` of a contact with the table."""

NORMAL_TOLERANCE = 0.2
"""How far a contact's normal may lie outside its features' normal cones, in radians.

This lets in the neighbours that a rolling body is about to land on."""
DEEPEST = 0.001
"""Features that overlap by more than this many metres are on opposite sides of something."""
GRAZING = 1e-4
"""Features that overlap by less than this many metres are a contact, whatever lies beside them."""
SUNKEN = 4e-4
"""A corner that touches a face sinks behind it by no more than this many metres."""
SAME_PLACE = 0.001
"""Contacts this close together, in metres, are merged if their normals are alike."""
SAME_NORMAL = 0.95
"""Normals are alike if the cosine between them is over this."""
ROUNDING = 1e-7
"""The error of a coordinate in single precision, in metres."""
TABLE_TILT = 0.01
"""The table meets the corners that would be lowest if it were tilted by this many radians."""

_TILTS = ((0.0, 0.0), *((math.cos(a), math.sin(a)) for a in np.arange(6) * math.tau / 6))
"""The directions in which the table is tilted: not at all, and towards six bearings."""
_CORNERS = tuple(itertools.product((-1.0, 1.0), repeat=3))
"""The signs of the coordinates of a box's eight corners."""


class NearBox(NamedTuple):
    """One box of the gripper, and the body as seen from its centre."""

    centre: Vector
    half: Vector
    """The box's half extents."""
    reach: Vector
    """How far outside the box a feature counts, along each axis."""
    part: float
    """Which part of the gripper the box belongs to, as in `CONTACTS`."""
    rotation: Matrix
    """The body's rotation in the hand frame."""
    origin: Vector
    """The origin of the object frame, measured from the box's centre."""


@inlined
def touch_leaf(
    contacts: Any, leaf: Any, own: Any, mask: int, features: Features, box: NearBox
) -> None:
    """Adds a box's contacts with one leaf's triangles, and the corners and edges that they own.

    `own` holds the leaf's `FEATURES`, and `mask` says which of its lanes lie near the box.
    """
    a = add(apply(box.rotation, lane_vectors(leaf.corners[0])), box.origin)
    b = add(apply(box.rotation, lane_vectors(leaf.corners[1])), box.origin)
    c = add(apply(box.rotation, lane_vectors(leaf.corners[2])), box.origin)
    at_a_corner = mask
    for axis in range(3):
        furthest = maximum(maximum(abs(a[axis]), abs(b[axis])), abs(c[axis]))
        at_a_corner &= bitmask(furthest > box.half[axis] - DEEPEST)
    if at_a_corner:
        _box_corners_on_faces(contacts, leaf, own, at_a_corner, a, features.is_open, box)
    for e in range(3):
        _corners_on_box(contacts, own.spokes[e], features.spokes, mask & own.owns_corner[e], a, box)
        if mask & own.owns_edge[e]:
            _edges_on_box(contacts, own.wings[e], mask & own.owns_edge[e], a, b, box)
        a, b, c = b, c, a


@inlined
def _corners_on_box(
    contacts: Any, rows: Any, spokes: Floats, mask: int, points: Vector, box: NearBox
) -> None:
    """Tests corners of the mesh against the face of the box that is nearest to each."""
    x, y, z = subtract(absolute(points), box.half)
    middle = maximum(minimum(x, y), minimum(maximum(x, y), z))
    near = (x < box.reach[0]) & (y < box.reach[1]) & (z < box.reach[2])
    mask &= bitmask(near & (middle < ROUNDING) & (maximum(maximum(x, y), z) > -DEEPEST))
    while mask:
        i = lowest_bit(mask)
        mask &= mask - 1
        point = in_lane(points, i)
        outside = subtract(absolute(point), box.half)
        gap = max(outside[0], outside[1], outside[2])
        axis = 0 if outside[0] == gap else 1 if outside[1] == gap else 2
        side = math.copysign(1.0, point[axis])
        own_normal = scale(side, box.rotation[axis])
        least = 0.0
        for spoke in range(rows[i, 0], rows[i, 1]):
            least = min(least, dot(own_normal, vector(spokes[spoke])))
        if least > -NORMAL_TOLERANCE:
            normal = side * (axis == 0), side * (axis == 1), side * (axis == 2)
            _add(contacts, add(point, box.centre), normal, gap, box.part)


@inlined
def _edges_on_box(
    contacts: Any, wings: Any, mask: int, start: Vector, end: Vector, box: NearBox
) -> None:
    """Tests edges of the mesh against the box's edges along z, then along x, then along y.

    The axes are renamed in turn, so that the box's edges always run along the last.
    """
    first = apply(box.rotation, lane_vectors(wings[0]))
    second = apply(box.rotation, lane_vectors(wings[1]))
    p = start
    d = subtract(end, start)
    half = box.half
    reach = box.reach
    for shifts in range(3):
        square = d[0] * d[0] + d[1] * d[1]
        inverse = copysign(1.0 / sqrt(square), d[1] * p[0] - d[0] * p[1])
        nx, ny = inverse * d[1], -inverse * d[0]
        lean = minimum(nx * first[0] + ny * first[1], nx * second[0] + ny * second[1])
        facing = mask & bitmask((square > 1e-14) & (lean > -NORMAL_TOLERANCE))
        # The normal points out of one edge of the box, and may nearly point out of another.
        sx, sy = copysign(1.0, nx), copysign(1.0, ny)
        for _ in range(2):
            if not facing:
                break
            apart_x, apart_y = p[0] - sx * half[0], p[1] - sy * half[1]
            gap = nx * apart_x + ny * apart_y
            share = -(apart_x * d[0] + apart_y * d[1]) * inverse * inverse
            crosses = abs(share - 0.5) < 0.50001
            crosses = crosses & (abs(p[2] + share * d[2]) < half[2] + minimum(gap, 0.0))
            near = (gap > -DEEPEST) & (gap < abs(nx) * reach[0] + abs(ny) * reach[1])
            # An edge that barely pokes through a face of the box is that face's contact.
            poke_x = -(sx * apart_x + minimum(sx * d[0], 0.0))
            poke_y = -(sy * apart_y + minimum(sy * d[1], 0.0))
            shallowest = (gap > -GRAZING) | (minimum(poke_x, poke_y) > -0.5 * gap)
            found = facing & bitmask(crosses & near & shallowest)
            while found:
                i = lowest_bit(found)
                found &= found - 1
                normal = _shifted_back((lane(nx, i), lane(ny, i), 0.0), shifts)
                point = _shifted_back(in_lane(add(p, scale(share, d)), i), shifts)
                _add(contacts, add(point, box.centre), normal, lane(gap, i), box.part)
            facing &= bitmask(minimum(abs(nx), abs(ny)) < NORMAL_TOLERANCE)
            along_y = abs(nx) < abs(ny)
            sx, sy = where(along_y, -sx, sx), where(along_y, sy, -sy)
        p = _shifted(p)
        d = _shifted(d)
        half = _shifted(half)
        reach = _shifted(reach)
        first, second = _shifted(first), _shifted(second)


@inlined
def _shifted(a: Vector) -> Vector:
    """Renames the axes, so that y becomes x, z becomes y, and x becomes z."""
    return a[1], a[2], a[0]


@inlined
def _shifted_back(a: Vector, shifts: int) -> Vector:
    """Undoes so many calls of `_shifted`."""
    return a if shifts == 0 else _shifted(a) if shifts == 2 else _shifted(_shifted(a))


@inlined
def _box_corners_on_faces(
    contacts: Any, leaf: Any, own: Any, mask: int, a: Vector, is_open: bool, box: NearBox
) -> None:
    """Tests the corners of the box that point at each triangle, whose first corner is `a`."""
    outwards = apply(box.rotation, lane_vectors(leaf.normal))
    height = dot(outwards, a)
    mask &= bitmask(dot(outwards, outwards) > 0.5)
    mask &= bitmask(height < (math.inf if is_open else 0.0))
    side = copysign(1.0, height)
    normal = scale(side, outwards)
    reach = dot(absolute(normal), box.reach)
    for signs in _CORNERS:
        point = signs[0] * box.half[0], signs[1] * box.half[1], signs[2] * box.half[2]
        lean = minimum(minimum(signs[0] * normal[0], signs[1] * normal[1]), signs[2] * normal[2])
        gap = abs(height) - dot(normal, point)
        found = mask & bitmask((lean > -NORMAL_TOLERANCE) & (gap > -DEEPEST) & (gap < reach))
        if not found:
            continue
        own_point = unapply(box.rotation, subtract(point, box.origin))
        depth = maximum(-gap, 0.0)
        for e in range(3):
            from_start = subtract(own_point, lane_vectors(leaf.corners[e]))
            inset = dot(from_start, lane_vectors(own.wings[e, 0]))
            # A corner that has sunk in belongs to the face on its side of the edge's mitre. It
            # then lies behind the next face too, and must not be caught there.
            mitre = load(own.mitre[e], 0)
            least = where(height > 0.0, abs(mitre) * (depth + SUNKEN), mitre * depth)
            found &= bitmask(inset > least - ROUNDING)
        while found:
            i = lowest_bit(found)
            found &= found - 1
            _add(contacts, add(point, box.centre), in_lane(normal, i), lane(gap, i), box.part)


@subroutine
def touch_table(
    contacts: Any, corners: Any, rotation: Matrix, origin: Vector, table: Any, reach: float
) -> None:
    """Adds the body's lowest corner, and the outermost of those that are nearly as low.

    `table` holds its upward normal, and then the height of the hand frame's origin above it.
    """
    up = vector(table)
    own_up = unapply(rotation, up)
    height = dot(up, origin) + table[3]
    east = cross(own_up, (0.0, 0.0, 1.0) if abs(own_up[2]) < 0.7 else (1.0, 0.0, 0.0))
    east = scale(TABLE_TILT / length(east), east)
    north = cross(own_up, east)
    for cosine, sine in _TILTS:
        tilted = add(own_up, add(scale(cosine, east), scale(sine, north)))
        corner = _lowest(corners, tilted)
        gap = dot(own_up, corner) + height
        if gap < reach:
            _add(contacts, add(apply(rotation, corner), origin), up, gap, TABLE)


@inlined
def _lowest(corners: Any, up: Vector) -> Vector:
    """Returns the one of the (3, C) corners that lies lowest along `up`."""
    best = (0.0, 0.0, 0.0)
    least = math.inf
    for start in range(0, corners.shape[1], LANES):
        lower = bitmask(dot(lane_vectors(corners, start), up) < least)
        while lower:
            i = start + lowest_bit(lower)
            lower &= lower - 1
            corner = np.float64(corners[0, i]), np.float64(corners[1, i]), np.float64(corners[2, i])
            if dot(corner, up) < least:
                best = corner
                least = dot(corner, up)
    return best


@subroutine
def _add(contacts: Any, point: Vector, normal: Vector, gap: float, part: float) -> None:
    """Adds a contact. Of two that are nearly the same, the one with the lesser gap stays."""
    place = count = contacts.count
    for i in range(count):
        apart = subtract(point, vector(contacts.point[:, i]))
        is_close = dot(apart, apart) < SAME_PLACE**2
        if is_close and dot(normal, vector(contacts.normal[:, i])) > SAME_NORMAL:
            place = i
            break
    if place == MOST_CONTACTS:
        place = 0
        for i in range(count):
            place = i if contacts.gap[i] > contacts.gap[place] else place
    if place == count or gap < contacts.gap[place]:
        put(contacts.point[:, place], point)
        put(contacts.normal[:, place], normal)
        contacts.gap[place] = gap
        contacts.part[place] = part
    contacts.count += place == count


@inlined
def pad_to_whole_lanes(contacts: Any) -> None:
    """Fills the last lanes with contacts that are too far apart to matter."""
    for place in range(contacts.count, contacts.count + -contacts.count % LANES):
        put(contacts.point[:, place], (0.0, 0.0, 0.0))
        put(contacts.normal[:, place], (0.0, 0.0, 1.0))
        contacts.gap[place] = 1e3
        contacts.part[place] = TABLE
