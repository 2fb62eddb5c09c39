"""What the network sees of a grasp: six small images of the cloud in its frame, and some numbers.

A gripper is its own mirror image, so each grasp is mirrored to one of its four forms.
"""

import math

import numpy as np
from numpy.typing import NDArray

from grasp_data.mesh import Floats
from grasp_sim import Gripper
from grasp_sim.compiling import compiled_with

from .candidates import local, tips_of
from .cloud import BLOCK, Cloud

Features = NDArray[np.int8]

FULL = 127
"""Stands for 1. A byte a feature lets a million grasps fit in memory."""
FINGER, TOP, SECTION, AROUND, SIDE = (10, 14), (32, 5), (16, 9), (14, 10), (12, 8)
"""Rows and columns: the depths from a finger and from the palm, the slice that the fingers enter,
the depths from the palm further out, and the outline of what lies between the fingers' planes."""
FINGER_NUMBERS, NUMBERS = 8, 32
SIZES = (
    *[math.prod(FINGER) + FINGER_NUMBERS] * 2,
    *map(math.prod, (TOP, SECTION, AROUND, SIDE)),
    NUMBERS,
)
STARTS = tuple(int(start) for start in np.cumsum([0, *SIZES]))
SLAB, NEIGHBOURHOOD = 0.015, 0.05
"""Half the width of the slice that is seen finely; the radius of the local centroid. Metres."""


def describe(poses: Floats, cloud: Cloud, gripper: Gripper) -> Features:
    """(K, sum(SIZES))"""
    return _describe(tips_of(poses, gripper), cloud, gripper.stroke / 2, gripper.finger_boxes[0][4])


@compiled_with(fastmath=True, error_model="numpy")
def _describe(tips: Floats, cloud: Cloud, half_stroke: float, half_pad: float) -> Features:
    features, row = np.empty((len(tips), STARTS[-1]), np.int8), np.empty(STARTS[-1])
    depths, blocks = np.empty((2, *FINGER)), np.empty((len(cloud.centres), 3))
    numbers, touches = row[STARTS[-2] :], np.empty((2, 4))
    for g, tip in enumerate(tips):
        row[:] = 0
        signs = _mirror(tip, cloud, half_stroke, blocks, numbers)
        _coarse_images(blocks, signs, cloud, half_stroke, row)
        _fine_images(tip, blocks, cloud, half_stroke, half_pad, depths, touches, row)
        for side in range(2):
            _finger(tip, cloud, side, depths[side], touches[side], row[STARTS[side] :])
        numbers[25:28] = touches[0, 0] / 0.04, touches[1, 0] / 0.04, cloud.noise / 0.002
        numbers[28] = (touches[0, 0] + touches[1, 0]) / half_stroke - 1
        numbers[29] = _squashed((touches[0, 1] - touches[1, 1]) / 0.008)
        numbers[30] = _squashed((touches[0, 2] - touches[1, 2]) / 0.008)
        numbers[31] = cloud.spacing / 0.006 - 0.7
        for i in range(len(row)):
            features[g, i] = np.int8(min(max(row[i], -1), 1) * FULL)
    return features


@compiled_with(fastmath=True, error_model="numpy")
def _squashed(value: float) -> float:
    return value / (1 + abs(value))


@compiled_with(fastmath=True, error_model="numpy")
def _mirror(
    tip: Floats, cloud: Cloud, half_stroke: float, blocks: Floats, numbers: Floats
) -> tuple[float, float]:
    """Mirrors `tip`, fills `blocks` with their centres as they were before, and fills `numbers`.

    Most of the cloud then lies towards +x, which from one view is the side that is seen.
    """
    nearest, least, total, a, b, c = 0, np.inf, 1e-9, 0.0, 0.0, 0.0
    for block in range(len(blocks)):
        x, y, z = local(tip, cloud.centres, block)
        blocks[block, 0], blocks[block, 1], blocks[block, 2] = x, y, z
        apart = y * y + (z + 0.009) ** 2 + max(abs(x) - 0.8 * half_stroke, 0) ** 2
        if apart < least:
            nearest, least = block, apart
        weight = max(1 - apart / NEIGHBOURHOOD**2, 0)
        total, a, b, c = total + weight, a + weight * x, b + weight * y, c + weight * z
    cluster = cloud.clusters[nearest]
    x, y, z = local(tip, cloud.means, cluster)
    across, along = math.copysign(1, a), math.copysign(1, tip[2, 1] + 5 * y)
    for i in range(3):
        tip[i, 0] *= across
        tip[i, 1] *= along
    for i, value in enumerate((across * x, along * y, z + 0.009)):
        numbers[i], numbers[3 + i] = _squashed(value / 0.02), tip[2, i]
    for i, value in enumerate((across * a, along * b, c)):
        numbers[6 + i] = value / total / 0.025
    numbers[9], numbers[10] = math.sqrt(total) / 12 - 1, _squashed(tip[2, 3] / 0.03)
    numbers[11] = _squashed(cloud.means[cluster, 2] / 0.03)
    # The weight's torques about the closing axis and about the other level one.
    numbers[12] = _squashed((along * y * tip[2, 2] - (z + 0.009) * tip[2, 1]) / 0.015)
    numbers[13] = _squashed(math.hypot(y, z + 0.009) / 0.02)
    numbers[14], numbers[15] = _squashed(tip[2, 3] / 0.003), _squashed(tip[2, 0] / 0.05)
    for i in range(3):
        for j in range(3):
            spread = 0.0
            for k, m in np.ndindex(3, 3):
                spread += tip[k, i] * cloud.spreads[cluster, k, m] * tip[m, j]
            scale = 0.025 if i <= j else 0.01
            numbers[16 + 3 * i + j] = _squashed(spread / scale**2)
    return across, along


@compiled_with(fastmath=True, error_model="numpy")
def _pixel(image: int, shape: tuple[int, int], row: float, column: float) -> int:
    """Its place among the features, or -1."""
    if 0 <= row < shape[0] and 0 <= column < shape[1]:
        return STARTS[image] + int(row) * shape[1] + int(column)
    return -1


@compiled_with(fastmath=True, error_model="numpy")
def _coarse_images(
    blocks: Floats, signs: tuple[float, float], cloud: Cloud, half_stroke: float, row: Floats
) -> None:
    for block in range(len(blocks)):
        x, y, z = signs[0] * blocks[block, 0], signs[1] * blocks[block, 1], blocks[block, 2]
        i = _pixel(4, AROUND, x / half_stroke * 2.5 + 7, y / 0.016 + 5)
        if i >= 0:
            row[i] = max(row[i], max(0.5 - z / 0.12, 0.1))
        i = _pixel(5, SIDE, y / 0.02 + 6, z / 0.02 + 3)
        if i >= 0 and abs(x) < half_stroke:
            row[i] += (1 - row[i]) * (0.1 + 0.01 * (cloud.starts[block + 1] - cloud.starts[block]))


@compiled_with(fastmath=True, error_model="numpy")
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
    """Also finds each finger's `depths`, and its first touch: how far out, y, z and which point."""
    depths[:], touches[:] = -1, 0
    touches[:, 0], touches[:, 3] = -half_stroke, -1
    for block in range(len(blocks)):
        x, y, z = blocks[block, 0], blocks[block, 1], blocks[block, 2]
        if abs(y) > SLAB + BLOCK / 2 or z > 0.028 or abs(x) > 1.7 * half_stroke:
            continue
        for n in range(cloud.starts[block], cloud.starts[block + 1]):
            x, y, z = local(tip, cloud.points, n)
            if abs(y) >= SLAB:
                continue
            i = _pixel(2, TOP, x / half_stroke * 10 + 16, y / 0.006 + 2.5)
            if i >= 0:
                row[i] = max(row[i], 0.4 - z / 0.07)
            i = _pixel(3, SECTION, x / half_stroke * 5 + 8, z / 0.008 + 6)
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


@compiled_with(fastmath=True, error_model="numpy")
def _finger(
    tip: Floats, cloud: Cloud, side: int, depths: Floats, touch: Floats, out: Floats
) -> None:
    """Its depths from its first touch, and then the place and the surface's slope there."""
    for i, depth in enumerate(depths.ravel()):
        out[i] = 0.6 + 0.5 * _squashed((depth - touch[0]) / 0.005) if depth > -1 else 0
    numbers, n = out[depths.size :], int(touch[3])
    numbers[0], numbers[1], numbers[2] = touch[0] / 0.04, touch[1] / 0.01, touch[2] / 0.017 + 1
    numbers[3] = 2 * _squashed(-touch[2] / 0.004) - 1
    if n >= 0:
        a, b, c = cloud.normals[n, 0], cloud.normals[n, 1], cloud.normals[n, 2]
        for i in range(3):
            numbers[4 + i] = a * tip[0, i] + b * tip[1, i] + c * tip[2, i]
        sign = math.copysign(1, numbers[4] * (1 - 2 * side))
        numbers[7] = 2 * math.hypot(numbers[5], numbers[6]) - 1
        numbers[4], numbers[5], numbers[6] = abs(numbers[4]), sign * numbers[5], sign * numbers[6]
