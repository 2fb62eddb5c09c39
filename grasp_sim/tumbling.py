"""Drops a convex hull on a table, and lets it bounce until it lies still.

The hull touches the table with its lowest corner only, so a drop takes some microseconds. All
vectors are in the object frame. The body's radius, its mass and gravity are all 1, so a shape
falls in the same way at any size.
"""

import math

import numpy as np

from grasp_sim.arrays import Floats, Ints
from grasp_sim.compiling import compiled, inlined, subroutine
from grasp_sim.vectors import (
    ZERO,
    Matrix,
    Vector,
    add,
    add_scaled,
    apply,
    cross,
    dot,
    length,
    matrix,
    put,
    scale,
    vector,
)

DROP_HEIGHT = 3.0
"""The height at which the centre of mass starts, in radii."""
SPIN = 0.5
"""The standard deviation of the spin about each axis at the start, in radians a unit of time."""
RESTITUTION = 0.5
"""The share of its speed with which a corner leaves the table."""
FRICTION = 0.5
"""The coefficient of friction against the table."""
SHORTEST_STEP = 0.03
"""The time step near the table. For a radius of 3 cm, a unit of time is 55 ms."""
MOST_TURN = 0.3
"""The largest angle by which the body turns in one step, in radians."""
STILL_ANGLE = 0.15
"""A body lies still once it has tilted by less than this for `STILL_TIME`, in radians."""
STILL_TIME = 2.0
"""The time on the table for which it must stay within `STILL_ANGLE`."""
MOST_STEPS = 1000
"""A round body may roll for ever, so it is stopped after this many steps."""


@compiled
def tumble(
    corners: Floats, offsets: Ints, adjacent: Ints, inverse: Floats, ups: Floats, momenta: Floats
) -> Floats:
    """Returns the (N, 3) upward direction at the end of each drop, from those at their starts.

    The edges from corner i lead to the corners `adjacent[offsets[i] : offsets[i + 1]]`.
    `inverse` is the inverse of the inertia, and `momenta` are the angular momenta at the starts.
    """
    ends = np.empty_like(ups)
    for drop in range(len(ups)):
        up = vector(ups[drop])
        momentum = vector(momenta[drop])
        end = _drop(corners, offsets, adjacent, matrix(inverse), up, momentum)
        put(ends[drop], end)
    return ends


@subroutine
def _drop(
    corners: Floats, offsets: Ints, adjacent: Ints, inverse: Matrix, up: Vector, momentum: Vector
) -> Vector:
    """Follows one drop, and returns the upward direction at its end."""
    velocity = ZERO
    height = DROP_HEIGHT
    lowest = 0
    still_up = up
    still_for = 0.0
    for _ in range(MOST_STEPS):
        lowest = _lowest_corner(corners, offsets, adjacent, up, lowest)
        corner = vector(corners[lowest])
        gap = height + dot(corner, up)
        if gap <= 0:
            height -= gap
            impulse = _impulse(corner, up, velocity, apply(inverse, momentum), inverse)
            velocity = add(velocity, impulse)
            momentum = add(momentum, cross(corner, impulse))

        # In the air, a step is about as long as the quickest corner needs to reach the table.
        spin = apply(inverse, momentum)
        turn_rate = length(spin) + 1e-9
        step = max(SHORTEST_STEP, gap / (abs(dot(velocity, up)) + turn_rate + 1))
        step = min(step, MOST_TURN / turn_rate)
        height += (dot(velocity, up) - step / 2) * step
        velocity = add_scaled(velocity, -step, up)

        # As the body turns, vectors that are fixed in the room turn the other way in its frame.
        midway_spin = apply(inverse, add_scaled(momentum, -step / 2, cross(spin, momentum)))
        half_turn = scale(-step / 2, midway_spin)
        up = _turned(up, half_turn)
        velocity = _turned(velocity, half_turn)
        momentum = _turned(momentum, half_turn)

        if dot(up, still_up) < math.cos(STILL_ANGLE) or gap > STILL_ANGLE:
            still_up = up
            still_for = 0.0
        still_for += step
        if still_for > STILL_TIME:
            break
    return up


@inlined
def _lowest_corner(corners: Floats, offsets: Ints, adjacent: Ints, up: Vector, start: int) -> int:
    """Walks downhill along the edges, which on a convex hull ends at the lowest corner."""
    lowest = start
    least = dot(vector(corners[start]), up)
    here = -1
    while here != lowest:
        here = lowest
        for edge in range(offsets[here], offsets[here + 1]):
            level = dot(vector(corners[adjacent[edge]]), up)
            if level < least:
                lowest = adjacent[edge]
                least = level
    return lowest


@inlined
def _impulse(corner: Vector, up: Vector, velocity: Vector, spin: Vector, inverse: Matrix) -> Vector:
    """Returns the table's impulse on a corner: the bounce, then friction against its sliding."""
    motion = add(velocity, cross(spin, corner))
    if dot(motion, up) >= 0:
        return ZERO
    response = _response(corner, up, inverse)
    bounce = -(1 + RESTITUTION) * dot(motion, up) / dot(response, up)
    motion = add_scaled(motion, bounce, response)
    slip = add_scaled(motion, -dot(motion, up), up)
    to_stop = dot(slip, slip) / (dot(_response(corner, slip, inverse), slip) + 1e-30)
    at_most = FRICTION * bounce / (length(slip) + 1e-30)
    return add_scaled(scale(bounce, up), -min(to_stop, at_most), slip)


@inlined
def _response(corner: Vector, impulse: Vector, inverse: Matrix) -> Vector:
    """Returns the change in a corner's velocity that an impulse on it makes."""
    return add(impulse, cross(apply(inverse, cross(corner, impulse)), corner))


@inlined
def _turned(a: Vector, half_turn: Vector) -> Vector:
    """Rotates by about twice the small rotation vector `half_turn`, by Cayley's formula."""
    across = cross(half_turn, a)
    across = add(across, cross(half_turn, across))
    return add_scaled(a, 2 / (1 + dot(half_turn, half_turn)), across)
