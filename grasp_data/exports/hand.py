"""The gripper that made the labels. Others' code assumes the Panda unless it is given this."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from grasp_data.exports.common import with_parents, write_json
from grasp_data.gripper import front_of, open_boxes
from grasp_data.mesh import box_mesh, triangles_text


def write(gripper: Mapping[str, Any], out: Path) -> None:
    """Writes the gripper's meshes and dimensions, in metres and in the hand frame.

    `finger.obj` is the +x finger when closed, and `hand.obj` is the whole gripper when open.
    """
    parts = {name: gripper[f"{name}_boxes"] for name in ("palm", "finger")}
    for name, boxes in (parts | {"hand": open_boxes(gripper)}).items():
        with_parents(out / f"{name}.obj").write_text(triangles_text(*box_mesh(boxes)), "utf-8")
    _, _, pad_depth, _, half_width, half_length = parts["finger"][0].tolist()
    facts = {
        "name": gripper["name"],
        "frame": "origin at the hand's base, +z approach, x closing; metres and newtons",
        "stroke": float(gripper["stroke"]),
        "force": float(gripper["force"]),
        "pad_depth": pad_depth,
        "pad_width": 2 * half_width,
        "pad_length": 2 * half_length,
        "palm_depth": front_of(parts["palm"]),
        "fingertip_depth": front_of(parts["finger"]),
    }
    write_json(out / "hand.json", facts)
