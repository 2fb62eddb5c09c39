"""Antipodal sampling: closing lines spread evenly over a surface, each with a roll and a depth."""

import math

import numpy as np

from grasp_sim.arrays import Floats, Ints
from grasp_sim.body import Body
from grasp_sim.compiling import compiled
from grasp_sim.gripper import Gripper
from grasp_sim.table_lines import TableLines

BEYOND_CONE = math.radians(10)
"""How far outside the friction cone a closing line may meet the surface, in radians."""
DEPTH_RANGE = 0.15, 1.35
"""The least and the most by which a closing line lies behind the fingertips, in pad lengths."""

_SEQUENCE_STEPS = np.r_[(math.sqrt(5) - 1) / 2, np.sqrt([2, 3, 7, 11, 13, 19]) % 1]
"""The step of Kronecker's sequence along each of the seven numbers that make a line.

Multiples of the roots of primes, less their whole parts, fill a cube evenly, and so does any run of
them. The golden ratio, which is the evenest, picks the triangle.
"""
_ANCHOR_CELL = 0.004
"""The side of the cells in space that seed the draws of `anchored_lines`, in metres."""

Lines = tuple[Floats, Floats]
"""(K, 4, 4) poses and (K,) depths, as `contacts_along` takes them."""


def cone_of(friction: float) -> float:
    """Returns the greatest angle between a closing line and the surface's normal, in radians."""
    return math.atan(friction) + BEYOND_CONE


def even_lines(
    body: Body,
    gripper: Gripper,
    cone: float,
    start: int,
    stop: int,
    placement: Floats | None = None,
) -> Lines:
    """Returns lines `start` to `stop` of an endless sequence that covers the surface evenly.

    With a `placement`, they start only on the triangles that the table leaves within reach.
    """
    draws = (0.5 + np.arange(start, stop)[:, None] * _SEQUENCE_STEPS) % 1
    order = np.argsort(_z_order(body), kind="stable")
    table = None if placement is None else TableLines(body, gripper, cone, placement)
    cumulative_areas = (body.areas * table.usable if table else body.areas)[order].cumsum()
    faces = order[np.searchsorted(cumulative_areas, draws[:, 0] * cumulative_areas[-1])]
    return _lines_from_draws(body, gripper, cone, faces, draws[:, 1:], table)


def anchored_lines(
    body: Body, gripper: Gripper, cone: float, density: float, seed: int, placement: Floats | None
) -> Lines:
    """Returns about `density` lines a square metre, each seeded by the place where it starts.

    Two bodies that differ in one spot thus share their other lines, and the difference between
    their estimated fitnesses has far less noise than either.
    """
    cells = np.floor((body.triangles.mean(axis=1) + body.centre) / _ANCHOR_CELL + 0.25).astype(
        np.int64
    )
    table = None if placement is None else TableLines(body, gripper, cone, placement)
    faces, draws = _anchored_draws(
        cells, density * body.areas * (table.usable if table else 1), seed
    )
    return _lines_from_draws(body, gripper, cone, faces, draws, table)


def _z_order(body: Body) -> Ints:
    """Returns each triangle's Morton code, so that those near in order are near in space."""
    cells = ((body.triangles.mean(axis=1) / body.radius + 1) * 127.9).astype(np.int64)
    bits = np.arange(8)[:, None, None]
    return ((cells >> bits & 1) << 3 * bits + np.arange(3)).sum(axis=(0, 2))


@compiled
def _anchored_draws(cells: Ints, expected: Floats, seed: int) -> tuple[Ints, Floats]:
    """Returns each line's triangle and its six uniform draws, seeded by the triangle's cell.

    A triangle's `expected` number of lines is rounded up or down at random.
    """
    faces = np.empty(int(expected.sum()) + len(cells), np.int64)
    found = 0
    draws = np.empty((len(faces), len(_SEQUENCE_STEPS) - 1))
    for f in range(len(cells)):
        # Any large, unrelated numbers will do.
        key = (
            cells[f, 0] * 7919 + cells[f, 1] * 104729 + cells[f, 2] * 1299709 + seed * 15485863
        ) % 999983
        for copy in range(int(expected[f] + key * _SEQUENCE_STEPS[0] % 1)):
            faces[found] = f
            for d in range(draws.shape[1]):
                draws[found, d] = (key + copy) * _SEQUENCE_STEPS[d + 1] % 1
            found += 1
    return faces[:found], draws[:found]


def _lines_from_draws(
    body: Body, gripper: Gripper, cone: float, faces: Ints, draws: Floats, table: TableLines | None
) -> Lines:
    """Makes a line on each of the `faces`, from its row of six uniform draws."""
    _, _, pad_depth, _, _, half_pad = gripper.finger_boxes[0]
    if table:
        return table.lines(
            faces, draws, 2 * half_pad * DEPTH_RANGE[0], 2 * half_pad * DEPTH_RANGE[1]
        )
    depths = pad_depth + half_pad - 2 * half_pad * np.interp(draws[:, 5], (0, 1), DEPTH_RANGE)
    return _floating_poses(body.triangles, body.normals, faces, draws, cone, depths), depths


@compiled
def _floating_poses(
    triangles: Floats, normals: Floats, faces: Ints, draws: Floats, cone: float, depths: Floats
) -> Floats:
    """Returns the gripper's pose on each line, for a body that no table bounds.

    The draws give the point in the triangle, the line's tilt and its bearing, and the roll.
    """
    poses = np.zeros((len(faces), 4, 4))
    for g in range(len(faces)):
        f = faces[g]
        p = draws[g, 0]
        q = draws[g, 1]
        if p + q > 1:
            p, q = 1 - p, 1 - q
        # Two tangents, without a branch (Duff et al., "Building an Orthonormal Basis, Revisited").
        x, y, z = normals[f, 0], normals[f, 1], normals[f, 2]
        sign = 1.0 if z >= 0 else -1.0
        a = -1 / (sign + z)
        first = (1 + sign * x * x * a, sign * x * y * a, -sign * x)
        second = (x * y * a, sign + y * y * a, -y)
        tilt = math.acos(1 - draws[g, 2] * (1 - math.cos(cone)))  # Even over the cone's directions.
        bearing = 2 * math.pi * draws[g, 3]
        roll = 2 * math.pi * draws[g, 4]
        cb, sb, cr, sr = math.cos(bearing), math.sin(bearing), math.cos(roll), math.sin(roll)
        ct = math.cos(tilt)
        st = math.sin(tilt)
        for c in range(3):
            towards = cb * first[c] + sb * second[c]
            across = cb * second[c] - sb * first[c]
            down = ct * towards - st * normals[f, c]
            poses[g, c, 0] = ct * normals[f, c] + st * towards
            poses[g, c, 1] = cr * down + sr * across
            poses[g, c, 2] = cr * across - sr * down
            corner = triangles[f, 0, c]
            point = corner + p * (triangles[f, 1, c] - corner) + q * (triangles[f, 2, c] - corner)
            poses[g, c, 3] = point - depths[g] * poses[g, c, 2]
        poses[g, 3, 3] = 1
    return poses
