"""Checks a depth image, its intrinsics and its mask, and turns its pixels into points."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from grasp_data.mesh import Bools, Floats
from grasp_sim.compiling import compiled

from ...errors import BuildError
from ..scorer.camera_cloud import FURTHEST

NEAREST = 0.05
"""No depth camera reads a typical depth under this, in metres."""
WIDEST_SPACING = 0.0016
"""Pixels are skipped only while those that remain are closer than this on the scene, in metres."""
UNITS_HINT = "a depth image of floats is in metres, and one of integers in millimetres"
"""The words with which an error says what units are expected."""


def depth_points(
    depth: ArrayLike, intrinsics: ArrayLike, mask: ArrayLike | None
) -> tuple[Floats, Bools | None]:
    """Returns an image's (N, 3) readings in the camera frame, and which of them the mask holds."""
    image = _image(depth)
    matrix = _intrinsic_matrix(intrinsics, image.shape)
    chosen = None if mask is None else mask_of(mask, image.shape)
    unit = 0.001 if image.dtype.kind in "iu" else 1.0
    sample = image[::4, ::4] if chosen is None else image[chosen]
    sample = sample[np.isfinite(sample) & (sample > 0)]
    typical = unit * float(np.median(sample)) if len(sample) else 1.0
    if not NEAREST < typical < FURTHEST:
        raise BuildError(
            f"the typical depth is {typical:.3g} m, which cannot be right: {UNITS_HINT}"
        )

    stride = max(int(WIDEST_SPACING * min(matrix[0, 0], matrix[1, 1]) / typical), 1)
    metres = image[::stride, ::stride] * np.float64(unit)
    read = (metres > 0) & (metres < FURTHEST)
    points = _unprojected(metres, read, np.linalg.inv(matrix) * (stride, stride, 1))
    return points, None if chosen is None else chosen[::stride, ::stride][read]


@compiled
def _unprojected(depth: Floats, read: Bools, to_ray: Floats) -> Floats:
    """Returns the points of the pixels that are `read`. `to_ray` acts on (column, row, 1)."""
    points = np.empty((read.sum(), 3))
    n = 0
    for row, column in np.ndindex(depth.shape):
        if read[row, column]:
            for i in range(3):
                ray = to_ray[i, 0] * column + to_ray[i, 1] * row + to_ray[i, 2]
                points[n, i] = ray * depth[row, column]
            n += 1
    return points


def mask_of(given: ArrayLike, shape: tuple[int, ...]) -> Bools:
    """Checks that a mask has this shape and marks something. Whatever is not 0 is marked."""
    mask = _numbers(given, "the mask")
    if mask.shape not in (shape, (*shape, 1)):
        raise BuildError(f"the mask has the shape {mask.shape}, and it must have {shape}")
    if not mask.any():
        raise BuildError("the mask is empty: it must be other than 0 at the target")
    return mask.reshape(shape) != 0


def _image(given: ArrayLike) -> NDArray[Any]:
    image = _numbers(given, "the depth image")
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[:, :, 0]
    if image.ndim != 2 or not image.size:
        raise BuildError(
            f"a depth image has the shape (H, W), not {image.shape}. Give the camera's own depths, "
            "and not a coloured picture of them"
        )
    if image.itemsize == 1:
        raise BuildError(f"the image has 8 bits, so it is only a picture of depths: {UNITS_HINT}")
    return image


def _intrinsic_matrix(given: ArrayLike, shape: tuple[int, ...]) -> Floats:
    matrix = _numbers(given, "the intrinsic matrix").astype(float)
    is_pinhole = (
        matrix.shape == (3, 3)
        and np.isfinite(matrix).all()
        and np.allclose(matrix[(1, 2, 2, 2), (0, 0, 1, 2)], (0, 0, 0, 1))
        and min(matrix[0, 0], matrix[1, 1]) > 0
    )
    if not is_pinhole:
        raise BuildError("the intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels")
    height, width = shape
    if not (0 <= matrix[0, 2] <= width and 0 <= matrix[1, 2] <= height):
        raise BuildError(
            f"the principal point ({matrix[0, 2]:g}, {matrix[1, 2]:g}) is outside this image of "
            f"{width} by {height} pixels: the intrinsics must be for the image's own resolution"
        )
    return matrix


def _numbers(given: ArrayLike, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(given)
    except (TypeError, ValueError) as error:
        raise BuildError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise BuildError(f"{name} is not an array of numbers")
    return array
