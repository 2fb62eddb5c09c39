"""Vectors and rotations as tuples, which compiled code keeps in registers.

A vector's three components may be numbers, or `Lanes` to work on eight vectors at once.
"""

import math
from typing import Any

from grasp_sim.compiling import inlined
from grasp_sim.lanes import lane, load

Vector = tuple[Any, Any, Any]
Matrix = tuple[Vector, Vector, Vector]
"""A 3 x 3 matrix, as its three rows."""

ZERO = 0.0, 0.0, 0.0


@inlined
def vector(array: Any) -> Vector:
    """Reads the first three numbers of an array."""
    return array[0], array[1], array[2]


@inlined
def lane_vectors(array: Any, start: int = 0) -> Vector:
    """Reads eight consecutive columns of an array with three rows."""
    return load(array[0], start), load(array[1], start), load(array[2], start)


@inlined
def in_lane(a: Vector, index: int) -> Vector:
    """Takes one of eight vectors."""
    return lane(a[0], index), lane(a[1], index), lane(a[2], index)


@inlined
def matrix(array: Any) -> Matrix:
    """Reads the top left 3 x 3 numbers of an array."""
    return vector(array[0]), vector(array[1]), vector(array[2])


@inlined
def put(array: Any, a: Vector) -> None:
    """Writes a vector into the first three places of an array."""
    array[0], array[1], array[2] = a


@inlined
def put_matrix(array: Any, m: Matrix) -> None:
    """Writes a matrix into the top left 3 x 3 places of an array."""
    put(array[0], m[0])
    put(array[1], m[1])
    put(array[2], m[2])


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scale(factor: Any, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inlined
def add_scaled(a: Vector, factor: Any, b: Vector) -> Vector:
    """Returns `a + factor * b`."""
    return add(a, scale(factor, b))


@inlined
def absolute(a: Vector) -> Vector:
    return abs(a[0]), abs(a[1]), abs(a[2])


@inlined
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@inlined
def transpose(m: Matrix) -> Matrix:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@inlined
def apply(m: Matrix, a: Vector) -> Vector:
    """Multiplies a vector by a matrix."""
    return dot(m[0], a), dot(m[1], a), dot(m[2], a)


@inlined
def unapply(rotation: Matrix, a: Vector) -> Vector:
    """Multiplies a vector by the inverse of a rotation."""
    return apply(transpose(rotation), a)


@inlined
def product(first: Matrix, second: Matrix) -> Matrix:
    """Returns the matrix product `first @ second`."""
    return unapply(second, first[0]), unapply(second, first[1]), unapply(second, first[2])


@inlined
def rotation_about(turn: Vector) -> Matrix:
    """Returns the rotation about a vector by its length in radians, by Rodrigues' formula."""
    angle = length(turn) + 1e-30
    half_sine, half_cosine = math.sin(angle / 2), math.cos(angle / 2)
    x, y, z = scale(half_sine / angle, turn)
    w = half_cosine
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )
