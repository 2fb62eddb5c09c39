"""Drops a convex hull on a table, and lets it bounce until it lies still.

The hull touches the table with its lowest corner only, so a drop takes some microseconds. All
vectors are in the object frame. The body's radius, its mass and gravity are all 1, so a shape
falls in the same way at any size.
"""

import math

import numpy as np
from numba import njit

from grasp_sim.arrays import Floats, Ints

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

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]


@njit(cache=True, error_model="numpy")
def tumble(
    corners: Floats, offsets: Ints, adjacent: Ints, inverse: Floats, ups: Floats, momenta: Floats
) -> Floats:
    """Returns the (N, 3) upward direction at the end of each drop, from those at their starts.

    The edges from corner i lead to the corners `adjacent[offsets[i] : offsets[i + 1]]`.
    `inverse` is the inverse of the inertia, and `momenta` are the angular momenta at the starts.
    """
    ends = np.empty_like(ups)
    for drop in range(len(ups)):
        up, momentum = _row(ups, drop), _row(momenta, drop)
        end = _drop(corners, offsets, adjacent, _matrix(inverse), up, momentum)
        ends[drop, 0], ends[drop, 1], ends[drop, 2] = end
    return ends


@njit(cache=True)
def _drop(
    corners: Floats, offsets: Ints, adjacent: Ints, inverse: Matrix, up: Vector, momentum: Vector
) -> Vector:
    """Follows one drop, and returns the upward direction at its end."""
    velocity = (0.0, 0.0, 0.0)
    height = DROP_HEIGHT
    lowest = 0
    still_up = up
    still_for = 0.0
    for _ in range(MOST_STEPS):
        lowest = _lowest_corner(corners, offsets, adjacent, up, lowest)
        corner = _row(corners, lowest)
        gap = height + _dot(corner, up)
        if gap <= 0:
            height -= gap
            impulse = _impulse(corner, up, velocity, _times(inverse, momentum), inverse)
            velocity = _plus(velocity, 1.0, impulse)
            momentum = _plus(momentum, 1.0, _cross(corner, impulse))

        # In the air, a step is about as long as the quickest corner needs to reach the table.
        spin = _times(inverse, momentum)
        turn_rate = math.sqrt(_dot(spin, spin)) + 1e-9
        step = max(SHORTEST_STEP, gap / (abs(_dot(velocity, up)) + turn_rate + 1))
        step = min(step, MOST_TURN / turn_rate)
        height += (_dot(velocity, up) - step / 2) * step
        velocity = _plus(velocity, -step, up)

        # As the body turns, vectors that are fixed in the room turn the other way in its frame.
        midway_spin = _times(inverse, _plus(momentum, -step / 2, _cross(spin, momentum)))
        half_turn = _plus((0.0, 0.0, 0.0), -step / 2, midway_spin)
        up = _turned(up, half_turn)
        velocity = _turned(velocity, half_turn)
        momentum = _turned(momentum, half_turn)

        if _dot(up, still_up) < math.cos(STILL_ANGLE) or gap > STILL_ANGLE:
            still_up = up
            still_for = 0.0
        still_for += step
        if still_for > STILL_TIME:
            break
    return up


@njit(cache=True, inline="always")
def _lowest_corner(corners: Floats, offsets: Ints, adjacent: Ints, up: Vector, start: int) -> int:
    """Walks downhill along the edges, which on a convex hull ends at the lowest corner."""
    lowest, least = start, _dot(_row(corners, start), up)
    here = -1
    while here != lowest:
        here = lowest
        for edge in range(offsets[here], offsets[here + 1]):
            level = _dot(_row(corners, adjacent[edge]), up)
            if level < least:
                lowest, least = adjacent[edge], level
    return lowest


@njit(cache=True)
def _impulse(corner: Vector, up: Vector, velocity: Vector, spin: Vector, inverse: Matrix) -> Vector:
    """Returns the table's impulse on a corner: the bounce, then friction against its sliding."""
    motion = _plus(velocity, 1.0, _cross(spin, corner))
    if _dot(motion, up) >= 0:
        return (0.0, 0.0, 0.0)
    response = _response(corner, up, inverse)
    bounce = -(1 + RESTITUTION) * _dot(motion, up) / _dot(response, up)
    motion = _plus(motion, bounce, response)
    slip = _plus(motion, -_dot(motion, up), up)
    to_stop = _dot(slip, slip) / (_dot(_response(corner, slip, inverse), slip) + 1e-30)
    at_most = FRICTION * bounce / (math.sqrt(_dot(slip, slip)) + 1e-30)
    return _plus(_plus((0.0, 0.0, 0.0), bounce, up), -min(to_stop, at_most), slip)


@njit(cache=True)
def _response(corner: Vector, impulse: Vector, inverse: Matrix) -> Vector:
    """Returns the change in a corner's velocity that an impulse on it makes."""
    return _plus(impulse, 1.0, _cross(_times(inverse, _cross(corner, impulse)), corner))


@njit(cache=True)
def _turned(vector: Vector, half_turn: Vector) -> Vector:
    """Rotates by about twice the small rotation vector `half_turn`, by Cayley's formula."""
    across = _cross(half_turn, vector)
    across = _plus(across, 1.0, _cross(half_turn, across))
    return _plus(vector, 2 / (1 + _dot(half_turn, half_turn)), across)


@njit(cache=True)
def _row(matrix: Floats, i: int) -> Vector:
    return matrix[i, 0], matrix[i, 1], matrix[i, 2]


@njit(cache=True)
def _matrix(array: Floats) -> Matrix:
    return _row(array, 0), _row(array, 1), _row(array, 2)


@njit(cache=True)
def _times(matrix: Matrix, v: Vector) -> Vector:
    return _dot(matrix[0], v), _dot(matrix[1], v), _dot(matrix[2], v)


@njit(cache=True)
def _plus(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@njit(cache=True)
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True)
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
