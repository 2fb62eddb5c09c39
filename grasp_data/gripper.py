"""Geometry of the gripper that a file describes.

Its boxes are rows of a centre and three half extents, in metres and in the hand frame.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from grasp_data.mesh import Bools, Floats


def open_boxes(gripper: Mapping[str, Any]) -> Floats:
    """Returns the (K, 6) boxes of the palm and of both fingers, with the fingers fully open."""
    finger = gripper["finger_boxes"] + np.eye(6)[0] * gripper["stroke"] / 2
    return np.vstack([gripper["palm_boxes"], finger, finger * (-1, 1, 1, 1, 1, 1)])


def front_of(boxes: Floats) -> float:
    """Returns how far these boxes reach along +z, the direction of approach."""
    return float((boxes[:, 2] + boxes[:, 5]).max())


def behind_fingertips(pose: Floats, gripper: Mapping[str, Any], depth: float) -> Floats:
    """Returns (M, 3) the point on each pose's approach axis that is `depth` behind the tips."""
    return pose[:, :3, 3] + (front_of(gripper["finger_boxes"]) - depth) * pose[:, :3, 2]


def clears_table(pose: Floats, gripper: Mapping[str, Any]) -> Bools:
    """Says whether the open gripper reaches each of these poses without touching the table.

    The poses are in the table frame, where the table is z = 0. An approach from below never clears.
    """
    boxes = open_boxes(gripper)
    up = pose[:, 2, :3]  # The table's normal in each hand frame.
    lowest = pose[:, 2, 3] + (up @ boxes[:, :3].T - np.abs(up) @ boxes[:, 3:].T).min(axis=1)
    not_from_below = up[:, 2] < 1e-9
    return not_from_below & (lowest > 0)
