"""The Numba kernels of `views`, which imports them when it first needs them."""

import math

import numpy as np
from numpy.typing import NDArray

from grasp_data.compiling import compiled_with
from grasp_data.mesh import Floats, Singles

NEAR, FAR = 0.001, 10.0  # Metres. Outside these a camera gives no reading.


@compiled_with(fastmath=True, error_model="numpy")
def render(
    triangles: Floats, extrinsic: Floats, table: Floats, width: int, height: int, focal: float
) -> tuple[Singles, NDArray[np.int32]]:
    """(H, W) depths along the camera's z, 0 for none; and which triangle each is of, or -1.

    `table` is a plane's equation in the camera frame, and all zeros for none.
    """
    depth, seen = np.empty((height, width), np.float32), np.full((height, width), -1, np.int32)
    up, level = table[:3], np.float32(-table[3])
    across = (up[0] * (np.arange(width) - width / 2) / focal).astype(np.float32)
    for row in range(height):
        rise = np.float32(up[1] * (row - height / 2) / focal + up[2])
        for column in range(width):
            plane = level / min(rise + across[column], np.float32(-1e-9))
            depth[row, column] = plane if NEAR < plane < FAR else 0

    us, vs, ws = np.empty(3), np.empty(3), np.empty(3)
    for number, triangle in enumerate(triangles):
        for k in range(3):
            p, e = triangle[k], extrinsic
            z = e[2, 0] * p[0] + e[2, 1] * p[1] + e[2, 2] * p[2] + e[2, 3]
            ws[k] = w = 1 / z if z > NEAR else 0.0
            x = e[0, 0] * p[0] + e[0, 1] * p[1] + e[0, 2] * p[2] + e[0, 3]
            y = e[1, 0] * p[0] + e[1, 1] * p[1] + e[1, 2] * p[2] + e[1, 3]
            us[k], vs[k] = focal * x * w + width / 2, focal * y * w + height / 2
        if ws.min() > 0:
            _draw(us, vs, ws, number, depth, seen)
    return depth, seen


@compiled_with(fastmath=True)
def _draw(
    us: Floats, vs: Floats, ws: Floats, number: int, depth: Singles, seen: NDArray[np.int32]
) -> None:
    """One triangle, from its corners' pixels and inverse depths, which are linear on the image."""
    area = (us[1] - us[0]) * (vs[2] - vs[0]) - (us[2] - us[0]) * (vs[1] - vs[0])
    if abs(area) < 1e-12:
        return
    height, width = depth.shape
    for row in range(max(math.ceil(vs.min()), 0), min(math.floor(vs.max()) + 1, height)):
        for column in range(max(math.ceil(us.min()), 0), min(math.floor(us.max()) + 1, width)):
            a = ((us[1] - column) * (vs[2] - row) - (us[2] - column) * (vs[1] - row)) / area
            b = ((us[2] - column) * (vs[0] - row) - (us[0] - column) * (vs[2] - row)) / area
            if min(a, b, 1 - a - b) >= -1e-9:
                z = 1 / (a * ws[0] + b * ws[1] + (1 - a - b) * ws[2])
                if z < (depth[row, column] or FAR):
                    depth[row, column], seen[row, column] = z, number


@compiled_with(fastmath=True, error_model="numpy")
def fuse(sums: Singles, depth: Singles, to_camera: Floats, focal: float, truncation: float) -> None:
    """Add an image to (2, R, R, R) sums of truncated distances and of counts (Curless and Levoy).

    `to_camera` takes a cell's indices to its centre in the camera frame. A distance is along the
    pixel's ray, over `truncation`: at most 1, and left out from -1 down.
    """
    (height, width), m = depth.shape, to_camera
    for i, j, k in np.ndindex(sums.shape[1], sums.shape[2], sums.shape[3]):
        z = m[2, 0] * i + m[2, 1] * j + m[2, 2] * k + m[2, 3]
        if z < NEAR:
            continue
        x = (m[0, 0] * i + m[0, 1] * j + m[0, 2] * k + m[0, 3]) / z
        y = (m[1, 0] * i + m[1, 1] * j + m[1, 2] * k + m[1, 3]) / z
        u, v = focal * x + width / 2 + 0.5, focal * y + height / 2 + 0.5
        if not (0 <= u < width and 0 <= v < height):
            continue
        seen = depth[int(v), int(u)]
        distance = (seen - z) * math.sqrt(1 + x * x + y * y) / truncation
        if seen > 0 and distance > -1:
            sums[0, i, j, k] += min(distance, 1.0)
            sums[1, i, j, k] += 1
