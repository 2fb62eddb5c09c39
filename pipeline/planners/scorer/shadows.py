"""Tells the space that a camera has seen to be empty from the space that a cloud hides from it.

A cloud casts a shadow away from each camera, and anything may lie in that shadow. Where the
cameras are not given, they are estimated from the cloud itself.
"""

from typing import NamedTuple

import numpy as np

from grasp_data.mesh import Floats, Singles
from grasp_sim.compiling import compiled_with, inlined

from ..sensor import ring

MAP_SIDE = 160
"""The pixels along each side of a shadow map."""
FINEST_PIXEL = 0.003
"""The least width of such a pixel at the cloud's centre, in metres."""
OVERHEAD = np.array([0.0, 0.0, 10.0])
"""The offset, in metres, of the eye whose shadow is all that lies beneath the cloud."""
NEAREST = 0.02
"""Nothing is projected from a smaller depth, in metres."""
DIRECTIONS = np.vstack(
    [
        ring(count, 1, tilt)
        for count, tilt in ((1, 0), (6, 15), (12, 30), (16, 45), (18, 60), (18, 75))
    ]
)
"""The directions from a cloud's centre in which its cameras are sought."""
USUAL_DISTANCE = 0.6
"""The least distance at which a camera is taken to stand, in metres."""
PROBES = 2000
"""How many points the cameras are estimated from."""
PROBES_PER_PIXEL = 6
"""How many of them would share a pixel, if all the surface faced the camera."""
SAME_SURFACE = 2.5
"""A point is visible if it is within this many pixels' widths of the nearest one in its pixel."""
LEAST_GAIN = 0.12
"""Another camera is assumed only if it explains this share of the points."""
MOST_EYES = 4
"""The most cameras that are estimated."""


class Shadows(NamedTuple):
    """Depth maps of a cloud: first from straight above, and then from each of E cameras."""

    eyes: Floats
    """(E, 3) the cameras' positions."""
    projections: Floats
    """(E + 1, 3, 4) from a point to its row and column in a map, times its depth, and its depth."""
    maps: Singles
    """(E + 1, MAP_SIDE, MAP_SIDE) the depth of the nearest point, or a large number with none."""


def shadows_of(points: Floats, eyes: Floats, spacing: float) -> Shadows:
    """Draws the shadows of (N, 3) points. A pixel is at least `spacing` wide, to leave no holes."""
    centre = points.mean(axis=0)
    viewpoints = np.vstack([centre + OVERHEAD, eyes])
    projections = np.empty((len(viewpoints), 3, 4))
    maps = np.empty((len(viewpoints), MAP_SIDE, MAP_SIDE), np.float32)
    for eye, projection, depths in zip(viewpoints, projections, maps, strict=True):
        _draw(points, eye, centre, max(spacing, FINEST_PIXEL), projection, depths)
    return Shadows(eyes, projections, maps)


def estimated_eyes(points: Floats, area: float) -> Floats:
    """Estimates the (E, 3) cameras that saw the raw (N, 3) points of a surface of `area` m².

    A camera has one point in each pixel, so the first is where the points look least crowded. More
    are added, each to see the most of what is still hidden, for a cloud that merges several views.
    """
    count = min(len(points), PROBES)
    probes = points[np.random.default_rng(0).choice(len(points), count, replace=False)]
    centre = probes.mean(axis=0)
    radius = np.linalg.norm(probes - centre, axis=1).max()
    distance = max(USUAL_DISTANCE, 2 * radius)
    pixel = max(np.sqrt(area * PROBES_PER_PIXEL / len(probes)), 2.5 * radius / MAP_SIDE)
    crowding, visible = _views_from(DIRECTIONS * distance, probes - centre, pixel, 1.2 * radius)

    chosen = [int(crowding.argmin())]
    hidden = ~visible[chosen[0]]
    while len(chosen) < MOST_EYES:
        gains = visible[:, hidden].sum(axis=1)
        if gains.max() < LEAST_GAIN * len(probes):
            break
        chosen.append(int(gains.argmax()))
        hidden &= ~visible[chosen[-1]]
    return centre + distance * DIRECTIONS[chosen]


@inlined
def depth_in_shadow(
    projections: Floats, maps: Singles, view: int, x: float, y: float, z: float
) -> float:
    """Returns how far a point lies behind the cloud in one map. It is negative if it is lit."""
    row, column, depth = _projected(projections[view], x, y, z)
    if 0 <= row < MAP_SIDE and 0 <= column < MAP_SIDE:
        return depth - maps[view, int(row), int(column)]
    return -1.0


@inlined
def depth_unseen(projections: Floats, maps: Singles, x: float, y: float, z: float) -> float:
    """Returns the least of a point's depths in the cameras' shadows, or 0 if a camera sees it."""
    least = 1.0
    for view in range(1, len(maps)):
        least = min(least, depth_in_shadow(projections, maps, view, x, y, z))
        if least <= 0:
            return 0.0
    return least


@inlined
def _projected(matrix: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Returns a point's row, column and depth under a (3, 4) projection."""
    depth = max(matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3], NEAREST)
    row = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3]
    column = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3]
    scale = 1 / depth
    return row * scale, column * scale, depth


@compiled_with(error_model="numpy")
def _aim(eye: Floats, target: Floats, matrix: Floats) -> float:
    """Writes the (3, 4) extrinsic of a camera that faces `target`, and returns its distance."""
    x, y, z = target[0] - eye[0] + 1e-9, target[1] - eye[1], target[2] - eye[2]
    level = np.hypot(x, y)
    distance = np.hypot(level, z)
    slope = z / level / distance
    axes = (
        (-y / level, x / level, 0.0),
        (x * slope, y * slope, -level / distance),
        (x / distance, y / distance, z / distance),
    )
    for i, axis in enumerate(axes):
        matrix[i, 3] = 0
        for j in range(3):
            matrix[i, j] = axis[j]
            matrix[i, 3] -= axis[j] * eye[j]
    return distance


@compiled_with(error_model="numpy")
def _zoom(matrix: Floats, focal: float, first_row: float, first_column: float) -> None:
    """Turns an extrinsic into a projection, whose image starts at these slopes of the rays."""
    for j in range(4):
        matrix[0, j] = focal * (matrix[0, j] - first_row * matrix[2, j])
        matrix[1, j] = focal * (matrix[1, j] - first_column * matrix[2, j])


@compiled_with(error_model="numpy")
def _draw(
    points: Floats, eye: Floats, centre: Floats, pixel: float, matrix: Floats, depths: Singles
) -> None:
    """Fills in one projection and its map, with pixels as fine as let all the points fit."""
    distance = _aim(eye, centre, matrix)
    low_row = low_column = high_row = high_column = 0.0
    for n in range(len(points)):
        row, column, _ = _projected(matrix, points[n, 0], points[n, 1], points[n, 2])
        low_row, high_row = min(low_row, row), max(high_row, row)
        low_column, high_column = min(low_column, column), max(high_column, column)
    span = max(high_row - low_row, high_column - low_column)
    focal = 1 / max(pixel / distance, span / (MAP_SIDE - 2))
    _zoom(matrix, focal, low_row - 0.5 / focal, low_column - 0.5 / focal)
    depths[:] = 1e3
    for n in range(len(points)):
        row, column, depth = _projected(matrix, points[n, 0], points[n, 1], points[n, 2])
        if 0 <= row < MAP_SIDE and 0 <= column < MAP_SIDE:
            depths[int(row), int(column)] = min(depths[int(row), int(column)], depth)


@compiled_with(fastmath=True, error_model="numpy")
def _views_from(
    eyes: Floats, points: Floats, pixel: float, reach: float
) -> tuple[Floats, np.ndarray]:
    """Looks at N points round the origin from each of K eyes, out to `reach` on each side.

    It returns (K,) the sum of the cubes of the pixels' counts, and (K, N) which points are visible.
    """
    side = int(2 * reach / pixel) + 1
    crowding = np.zeros(len(eyes))
    visible = np.empty((len(eyes), len(points)), np.bool_)
    matrix = np.empty((3, 4))
    origin = np.zeros(3)
    pixels = np.empty(len(points), np.int64)
    depths = np.empty(len(points))
    counts = np.empty(side * side)
    nearest = np.empty(side * side)
    for k, eye in enumerate(eyes):
        distance = _aim(eye, origin, matrix)
        _zoom(matrix, distance / pixel, -reach / distance, -reach / distance)
        counts[:] = 0
        nearest[:] = 1e3
        for n in range(len(points)):
            row, column, depths[n] = _projected(matrix, points[n, 0], points[n, 1], points[n, 2])
            pixels[n] = min(max(int(row), 0), side - 1) * side + min(max(int(column), 0), side - 1)
            counts[pixels[n]] += 1
            nearest[pixels[n]] = min(nearest[pixels[n]], depths[n])
        for n in range(len(points)):
            crowding[k] += counts[pixels[n]] ** 2
            visible[k, n] = depths[n] < nearest[pixels[n]] + SAME_SURFACE * pixel
    return crowding, visible
