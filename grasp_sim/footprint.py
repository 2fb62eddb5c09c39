"""The hand as seen along its closing axis: which columns of voxels each of its boxes covers.

The pad's centre always lies on a column's axis, so the cover depends only on the approach
direction. It is worked out once, and the search for grasps is left with bit operations.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grasp_sim.gripper import Gripper
from grasp_sim.solid import Floats

TOUCH = 1e-6
"""Metres. Surfaces this close are touching."""


class Footprint(NamedTuple):
    """For A approaches and B boxes, the L finger boxes first. Offsets are in columns (u, v)."""

    passed: NDArray[np.int64]
    """(A, B, R, 2) for u = row - R // 2, the first and last v that the box passes on its way in."""
    cells: NDArray[np.int64]
    """(A, L, C, 3) u and v of each column under a finger box, and its patch's number of corners."""
    patches: Floats
    """(A, L, C, 8, 2) hand-frame (y, z) corners of the overlap of that column and that box."""
    spans: Floats
    """(B, 2) each box's extent along x, with the fingers closed."""


def approach_axes(approaches: int) -> tuple[Floats, Floats]:
    """The hand's y and z axes in the (u, v) plane, each (A, 2), with x along u cross v."""
    angles = 2 * np.pi * np.arange(approaches) / approaches
    cos, sin = np.cos(angles).round(15), np.sin(angles).round(15)
    return np.stack([sin, -cos], axis=1), np.stack([cos, sin], axis=1)


@lru_cache(maxsize=8)
def footprint(gripper: Gripper, voxel_size: float, side: int, approaches: int) -> Footprint:
    """The cover of `gripper` on grids of up to `side` voxels a side."""
    boxes = np.array(gripper.finger_boxes + gripper.palm_boxes)
    fingers = len(gripper.finger_boxes)
    offsets = np.arange(1 - side, side)
    centres = np.stack(np.meshgrid(offsets, offsets, indexing="ij"), axis=-1) * voxel_size
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * voxel_size / 2

    passed = np.zeros((approaches, len(boxes), len(offsets), 2), np.int64)
    under: dict[tuple[int, int], list[tuple[int, int, Floats]]] = {}
    for a, axes in enumerate(np.stack(approach_axes(approaches), axis=1)):
        squares = (centres[:, :, None] + square) @ axes.T + (0, gripper.pad_depth)
        for b, box in enumerate(boxes):
            low, high = box[1:3] - box[4:6], box[1:3] + box[4:6]
            hit = _overlaps(squares, np.array([low[0], -10.0]) - TOUCH, high + TOUCH, axes)
            passed[a, b, :, 0] = np.where(hit.any(axis=1), offsets[hit.argmax(axis=1)], side)
            passed[a, b, :, 1] = offsets[-1] - hit[:, ::-1].argmax(axis=1)
            if b < fingers:
                covered = np.argwhere(_overlaps(squares, low + TOUCH, high - TOUCH, axes))
                under[a, b] = [
                    (offsets[i], offsets[j], _clip(squares[i, j], low, high)) for i, j in covered
                ]

    most = max(map(len, under.values()))
    cells = np.zeros((approaches, fingers, most, 3), np.int64)
    patches = np.zeros((approaches, fingers, most, 8, 2))
    for (a, b), columns in under.items():
        for c, (u, v, patch) in enumerate(columns):
            cells[a, b, c] = u, v, len(patch)
            patches[a, b, c, : len(patch)] = patch
    spans = np.stack([boxes[:, 0] - boxes[:, 3], boxes[:, 0] + boxes[:, 3]], axis=1)
    return Footprint(passed, cells, patches, spans)


def _overlaps(squares: Floats, low: Floats, high: Floats, axes: Floats) -> NDArray[np.bool_]:
    """Separating-axis test of (..., 4, 2) squares, turned by `axes`, against one rectangle."""
    rectangle = np.array([low, (high[0], low[1]), high, (low[0], high[1])])
    normals = np.hstack([np.eye(2), axes])
    a, b = squares @ normals, rectangle @ normals
    return ((a.min(axis=-2) < b.max(axis=0)) & (a.max(axis=-2) > b.min(axis=0))).all(axis=-1)


def _clip(polygon: Floats, low: Floats, high: Floats) -> Floats:
    """The part of a convex polygon inside a rectangle (Sutherland and Hodgman)."""
    for axis, sign, bound in ((0, 1, low[0]), (0, -1, high[0]), (1, 1, low[1]), (1, -1, high[1])):
        depth = sign * (polygon[:, axis] - bound)
        kept = []
        for i in range(len(polygon)):
            if depth[i - 1] * depth[i] < 0:
                share = depth[i - 1] / (depth[i - 1] - depth[i])
                kept.append(polygon[i - 1] + share * (polygon[i] - polygon[i - 1]))
            if depth[i] >= 0:
                kept.append(polygon[i])
        polygon = np.array(kept)
    return polygon
