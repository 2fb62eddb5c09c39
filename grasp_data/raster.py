"""Numba kernels that render depth images and fuse them. `views` imports them on first use."""

import math

import numpy as np
from numpy.typing import NDArray

from grasp_data.compiling import compiled_with
from grasp_data.mesh import Floats, Singles

NEAR = 0.001
"""The least depth that a camera reads, in metres."""
FAR = 10.0
"""The greatest depth that a camera reads, in metres."""


@compiled_with(fastmath=True, error_model="numpy")
def render(
    triangles: Floats, extrinsic: Floats, table: Floats, width: int, height: int, focal: float
) -> tuple[Singles, NDArray[np.int32]]:
    """Rasterises triangles and a table, and returns two (H, W) images.

    The first has the depth along the camera's z, or 0 where there is nothing. The second has the
    number of the triangle that is seen, or -1. `table` is a plane's four coefficients in the camera
    frame, or all zeros for no table.
    """
    depth = np.empty((height, width), np.float32)
    seen = np.full((height, width), -1, np.int32)

    # The background is where each pixel's ray meets the table.
    up = table[:3]
    level = np.float32(-table[3])
    across = (up[0] * (np.arange(width) - width / 2) / focal).astype(np.float32)
    for row in range(height):
        rise = np.float32(up[1] * (row - height / 2) / focal + up[2])
        for column in range(width):
            plane = level / min(rise + across[column], np.float32(-1e-9))
            depth[row, column] = plane if NEAR < plane < FAR else 0

    # Project each triangle's corners to their columns u, rows v and inverse depths w.
    us, vs, ws = np.empty(3), np.empty(3), np.empty(3)
    for number, triangle in enumerate(triangles):
        for k in range(3):
            p = triangle[k]
            e = extrinsic
            z = e[2, 0] * p[0] + e[2, 1] * p[1] + e[2, 2] * p[2] + e[2, 3]
            ws[k] = w = 1 / z if z > NEAR else 0.0
            x = e[0, 0] * p[0] + e[0, 1] * p[1] + e[0, 2] * p[2] + e[0, 3]
            y = e[1, 0] * p[0] + e[1, 1] * p[1] + e[1, 2] * p[2] + e[1, 3]
            us[k], vs[k] = focal * x * w + width / 2, focal * y * w + height / 2
        if ws.min() > 0:
            _draw(us, vs, ws, number, depth, seen)
    return depth, seen


@compiled_with(error_model="numpy")
def _draw(
    us: Floats, vs: Floats, ws: Floats, number: int, depth: Singles, seen: NDArray[np.int32]
) -> None:
    """Draws one triangle over whatever lies behind it.

    Its corners have the columns `us`, the rows `vs` and the inverse depths `ws`. Unlike a depth, an
    inverse depth is linear across the image.
    """
    area = (us[1] - us[0]) * (vs[2] - vs[0]) - (us[2] - us[0]) * (vs[1] - vs[0])
    if abs(area) < 1e-12:
        return
    height, width = depth.shape
    for row in range(max(math.ceil(vs.min()), 0), min(math.floor(vs.max()) + 1, height)):
        for column in range(max(math.ceil(us.min()), 0), min(math.floor(us.max()) + 1, width)):
            # The pixel's barycentric coordinates are a, b and 1 - a - b.
            a = ((us[1] - column) * (vs[2] - row) - (us[2] - column) * (vs[1] - row)) / area
            b = ((us[2] - column) * (vs[0] - row) - (us[0] - column) * (vs[2] - row)) / area
            if min(a, b, 1 - a - b) >= -1e-9:
                z = 1 / (a * ws[0] + b * ws[1] + (1 - a - b) * ws[2])
                if z < (depth[row, column] or FAR):
                    depth[row, column] = z
                    seen[row, column] = number


@compiled_with(fastmath=True, error_model="numpy")
def fuse(sums: Singles, depth: Singles, to_camera: Floats, focal: float, truncation: float) -> None:
    """Adds a depth image to a TSDF, by the method of Curless and Levoy.

    `sums` is (2, R, R, R): each cell's sum of distances, and their count. `to_camera` takes a
    cell's indices to its centre in the camera frame. A distance is measured along the pixel's ray,
    in units of `truncation`. It is capped at 1, and is left out if it is -1 or less.
    """
    height, width = depth.shape
    m = to_camera
    for i, j, k in np.ndindex(sums.shape[1], sums.shape[2], sums.shape[3]):
        z = m[2, 0] * i + m[2, 1] * j + m[2, 2] * k + m[2, 3]
        if z < NEAR:
            continue
        x = (m[0, 0] * i + m[0, 1] * j + m[0, 2] * k + m[0, 3]) / z
        y = (m[1, 0] * i + m[1, 1] * j + m[1, 2] * k + m[1, 3]) / z
        u, v = focal * x + width / 2 + 0.5, focal * y + height / 2 + 0.5
        if not (0 <= u < width and 0 <= v < height):
            continue
        reading = depth[int(v), int(u)]
        distance = (reading - z) * math.sqrt(1 + x * x + y * y) / truncation
        if reading > 0 and distance > -1:
            sums[0, i, j, k] += min(distance, 1.0)
            sums[1, i, j, k] += 1
