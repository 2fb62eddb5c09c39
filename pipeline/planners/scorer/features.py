"""What the network sees of a grasp: small images in its frame, some numbers, and its `context`.

A gripper is its own mirror image, so each grasp is mirrored to one of its four forms. The kernels
work in the frame of `candidates.tips_of`, whose origin is midway between the fingertips. The pads'
centres are taken to be 0.009 m behind it. The divisors bring each feature to about -1 to 1.
"""

import math

import numpy as np
from numpy.typing import NDArray

from grasp_data.mesh import Floats
from grasp_sim import Gripper
from grasp_sim.compiling import compiled_with, inlined

from .candidates import local, tips_of
from .cloud import BLOCK, Cloud
from .context import UNSEEN_SIZE, WHOLE_SIZE, squashed, unseen_space, whole_object

Features = NDArray[np.int8]

FULL = 127
"""The stored value that stands for 1. With a byte a feature, a million grasps fit in memory."""

FINGER_IMAGE = (10, 14)
"""The rows and columns of the depth image that each finger sees."""
TOP_IMAGE = (32, 5)
"""The rows and columns of the depth image that the palm sees."""
SECTION_IMAGE = (16, 9)
"""The rows and columns of the image of the slice that the fingers enter."""
AROUND_IMAGE = (14, 10)
"""The rows and columns of a coarser and wider depth image from the palm."""
SIDE_IMAGE = (12, 8)
"""The rows and columns of the outline of all that lies between the fingers' planes."""
FINGER_NUMBERS = 8
"""How many numbers follow each finger's image, to describe its first touch."""
NUMBERS = 32
"""How many numbers describe the grasp as a whole."""
SIZES = (
    *[math.prod(FINGER_IMAGE) + FINGER_NUMBERS] * 2,
    *map(math.prod, (TOP_IMAGE, SECTION_IMAGE, AROUND_IMAGE, SIDE_IMAGE)),
    NUMBERS,
    UNSEEN_SIZE,
    WHOLE_SIZE,
)
"""The length of each group of features: the two fingers, four more images of the surface, the
numbers, and the two groups of `context`."""
STARTS = tuple(int(start) for start in np.cumsum([0, *SIZES]))
"""Where each group starts in a row of features, and lastly the row's length."""
SLAB_HALF_WIDTH = 0.015
"""Half the width of the slice that is seen finely, in metres."""
NEIGHBOURHOOD = 0.05
"""The radius round the pads within which the local centroid is taken, in metres."""


def describe(poses: Floats, cloud: Cloud, gripper: Gripper) -> Features:
    """Returns the (K, sum(SIZES)) features of the grasps at (K, 4, 4) poses."""
    return _describe(tips_of(poses, gripper), cloud, gripper.stroke / 2, gripper.finger_boxes[0][4])


@compiled_with(fastmath=True, error_model="numpy")
def _describe(tips: Floats, cloud: Cloud, half_stroke: float, half_pad: float) -> Features:
    """Fills one row of floats for each grasp, group by group, and stores it as bytes."""
    features = np.empty((len(tips), STARTS[-1]), np.int8)
    row = np.empty(STARTS[-1])
    depths = np.empty((2, *FINGER_IMAGE))
    blocks = np.empty((len(cloud.centres), 3))
    numbers = row[STARTS[6] : STARTS[7]]
    touches = np.empty((2, 4))
    for g, tip in enumerate(tips):
        row[:] = 0
        signs, cluster = _mirror(tip, cloud, half_stroke, blocks, numbers)
        _coarse_images(blocks, signs, cloud, half_stroke, row)
        _fine_images(tip, blocks, cloud, half_stroke, half_pad, depths, touches, row)
        for side in range(2):
            _finger(tip, cloud, side, depths[side], touches[side], row[STARTS[side] :])
        # The last numbers: how far out each finger touches, the noise, the grasp's width, how far
        # the two touches are out of line in y and in z, and the spacing of the points.
        numbers[25:28] = touches[0, 0] / 0.04, touches[1, 0] / 0.04, cloud.noise / 0.002
        numbers[28] = (touches[0, 0] + touches[1, 0]) / half_stroke - 1
        numbers[29] = squashed((touches[0, 1] - touches[1, 1]) / 0.008)
        numbers[30] = squashed((touches[0, 2] - touches[1, 2]) / 0.008)
        numbers[31] = cloud.spacing / 0.006 - 0.7
        unseen_space(tip, cloud.shadows, half_stroke, touches, row[STARTS[7] : STARTS[8]])
        first, end = cloud.column_starts[cluster], cloud.column_starts[cluster + 1]
        whole_object(tip, cloud.columns[first:end], row[STARTS[8] :])
        for i in range(len(row)):
            features[g, i] = np.int8(min(max(row[i], -1), 1) * FULL)
    return features


@inlined
def _mirror(
    tip: Floats, cloud: Cloud, half_stroke: float, blocks: Floats, numbers: Floats
) -> tuple[tuple[float, float], int]:
    """Mirrors `tip` in place, and fills the first 25 `numbers`.

    Most of the cloud then lies towards +x, which from one view is the side that is seen. `blocks`
    gets the blocks' centres in the frame of `tip` as it was before. The result is the signs on x
    and y, and the cluster that the gripper closes on.
    """
    # Find the block that is nearest to the pads, and the centroid of those around them.
    nearest, least = 0, np.inf
    total = 1e-9
    sum_x, sum_y, sum_z = 0.0, 0.0, 0.0
    for block in range(len(blocks)):
        x, y, z = local(tip, cloud.centres, block)
        blocks[block, 0], blocks[block, 1], blocks[block, 2] = x, y, z
        apart = y * y + (z + 0.009) ** 2 + max(abs(x) - 0.8 * half_stroke, 0) ** 2
        if apart < least:
            nearest, least = block, apart
        weight = max(1 - apart / NEIGHBOURHOOD**2, 0)
        total += weight
        sum_x += weight * x
        sum_y += weight * y
        sum_z += weight * z

    # The nearest block's cluster stands for the object.
    cluster = cloud.clusters[nearest]
    x, y, z = local(tip, cloud.means, cluster)
    x_sign, y_sign = math.copysign(1, sum_x), math.copysign(1, tip[2, 1] + 5 * y)
    for i in range(3):
        tip[i, 0] *= x_sign
        tip[i, 1] *= y_sign

    # Numbers 0 to 8: the object's centre, the upward direction, and the local centroid.
    for i, value in enumerate((x_sign * x, y_sign * y, z + 0.009)):
        numbers[i], numbers[3 + i] = squashed(value / 0.02), tip[2, i]
    for i, value in enumerate((x_sign * sum_x, y_sign * sum_y, sum_z)):
        numbers[6 + i] = value / total / 0.025
    # 9 to 11: how much lies nearby, the fingertips' height, and that of the object's centre.
    numbers[9], numbers[10] = math.sqrt(total) / 12 - 1, squashed(tip[2, 3] / 0.03)
    numbers[11] = squashed(cloud.means[cluster, 2] / 0.03)
    # 12 and 13: the weight's torque about the closing axis, and the centre's distance from it.
    numbers[12] = squashed((y_sign * y * tip[2, 2] - (z + 0.009) * tip[2, 1]) / 0.015)
    numbers[13] = squashed(math.hypot(y, z + 0.009) / 0.02)
    # 14 and 15: the fingertips' height and the closing axis's slope again, on finer scales.
    numbers[14], numbers[15] = squashed(tip[2, 3] / 0.003), squashed(tip[2, 0] / 0.05)
    # 16 to 24: the object's covariance in the grasp's frame.
    for i in range(3):
        for j in range(3):
            spread = 0.0
            for k in range(3):
                for m in range(3):
                    spread += tip[k, i] * cloud.spreads[cluster, k, m] * tip[m, j]
            scale = 0.025 if i <= j else 0.01
            numbers[16 + 3 * i + j] = squashed(spread / scale**2)
    return (x_sign, y_sign), cluster


@inlined
def _pixel(image: int, shape: tuple[int, int], row: float, column: float) -> int:
    """Returns a pixel's place in a row of features, or -1 if it lies outside its image."""
    if 0 <= row < shape[0] and 0 <= column < shape[1]:
        return STARTS[image] + int(row) * shape[1] + int(column)
    return -1


@inlined
def _coarse_images(
    blocks: Floats, signs: tuple[float, float], cloud: Cloud, half_stroke: float, row: Floats
) -> None:
    """Draws the image of what lies around and that from the side, from the blocks' centres."""
    for block in range(len(blocks)):
        x, y, z = signs[0] * blocks[block, 0], signs[1] * blocks[block, 1], blocks[block, 2]
        i = _pixel(4, AROUND_IMAGE, x / half_stroke * 2.5 + 7, y / 0.016 + 5)
        if i >= 0:
            row[i] = max(row[i], max(0.5 - z / 0.12, 0.1))
        i = _pixel(5, SIDE_IMAGE, y / 0.02 + 6, z / 0.02 + 3)
        if i >= 0 and abs(x) < half_stroke:
            row[i] += (1 - row[i]) * (0.1 + 0.01 * (cloud.starts[block + 1] - cloud.starts[block]))


@inlined
def _fine_images(
    tip: Floats,
    blocks: Floats,
    cloud: Cloud,
    half_stroke: float,
    half_pad: float,
    depths: Floats,
    touches: Floats,
    row: Floats,
) -> None:
    """Draws the top and the section images from single points, and fills `depths` and `touches`.

    `depths` has each finger's image, in metres. `touches` has each finger's first touch: how far
    out it is, its y and its z, and the number of its point, or -1.
    """
    depths[:], touches[:] = -1, 0
    touches[:, 0], touches[:, 3] = -half_stroke, -1
    for block in range(len(blocks)):
        x, y, z = blocks[block, 0], blocks[block, 1], blocks[block, 2]
        if abs(y) > SLAB_HALF_WIDTH + BLOCK / 2 or z > 0.028 or abs(x) > 1.7 * half_stroke:
            continue
        for n in range(cloud.starts[block], cloud.starts[block + 1]):
            x, y, z = local(tip, cloud.points, n)
            if abs(y) >= SLAB_HALF_WIDTH:
                continue
            i = _pixel(2, TOP_IMAGE, x / half_stroke * 10 + 16, y / 0.006 + 2.5)
            if i >= 0:
                row[i] = max(row[i], 0.4 - z / 0.07)
            i = _pixel(3, SECTION_IMAGE, x / half_stroke * 5 + 8, z / 0.008 + 6)
            if i >= 0:
                row[i] += (1 - row[i]) * 0.04
            if abs(x) < half_stroke and -0.033 < z < 0.009:
                i, j = int(y / 0.003 + 5), int(z / 0.003 + 11)
                depths[0, i, j], depths[1, i, j] = max(depths[0, i, j], x), max(depths[1, i, j], -x)
                if z < 0 and abs(y) < half_pad:
                    recess = 0.0015 * (z < -0.0175)
                    for side, out in enumerate((x - recess, -x - recess)):
                        if out > touches[side, 0]:
                            touches[side, 0], touches[side, 1] = out, y
                            touches[side, 2], touches[side, 3] = z, n


@inlined
def _finger(
    tip: Floats, cloud: Cloud, side: int, depths: Floats, touch: Floats, out: Floats
) -> None:
    """Writes a finger's features: depths from its first touch, and the place and normal there."""
    rows, columns = FINGER_IMAGE
    for i in range(rows):
        for j in range(columns):
            shade = 0.6 + 0.5 * squashed((depths[i, j] - touch[0]) / 0.005)
            out[i * columns + j] = shade if depths[i, j] > -1 else 0
    numbers = out[depths.size :]
    n = int(touch[3])
    numbers[0], numbers[1], numbers[2] = touch[0] / 0.04, touch[1] / 0.01, touch[2] / 0.017 + 1
    numbers[3] = 2 * squashed(-touch[2] / 0.004) - 1
    if n >= 0:
        a, b, c = cloud.normals[n, 0], cloud.normals[n, 1], cloud.normals[n, 2]
        for i in range(3):
            numbers[4 + i] = a * tip[0, i] + b * tip[1, i] + c * tip[2, i]
        sign = math.copysign(1, numbers[4] * (1 - 2 * side))
        numbers[7] = 2 * math.hypot(numbers[5], numbers[6]) - 1
        numbers[4], numbers[5], numbers[6] = abs(numbers[4]), sign * numbers[5], sign * numbers[6]
