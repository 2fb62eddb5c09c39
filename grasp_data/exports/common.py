"""What the exporters share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from grasp_data.mesh import obj_text
from grasp_data.records import Floats, GraspObject

Table = Mapping[str, Any]
"""The file's `gripper` or `physics`."""


def placed(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_json(path: Path, data: object) -> None:
    placed(path).write_text(json.dumps(data), "utf-8")


def write_obj(path: Path, o: GraspObject) -> None:
    placed(path).write_text(obj_text(o.voxels, o.voxel_size, o.origin), "utf-8")


def front_of(boxes: Floats) -> float:
    """The greatest z of these boxes, in the hand frame."""
    return float((boxes[:, 2] + boxes[:, 5]).max())


def behind_fingertips(pose: Floats, gripper: Table, depth: float) -> Floats:
    """(M, 3) the point on each approach axis that lies so far back from the fingertips."""
    return pose[:, :3, 3] + (front_of(gripper["finger_boxes"]) - depth) * pose[:, :3, 2]
