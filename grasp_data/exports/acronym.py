"""ACRONYM's layout (Eppner, Mousavian and Fox, 2021), with Contact-GraspNet's split file."""

from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np

from grasp_data.exports.common import Table, placed, write_json, write_obj
from grasp_data.records import SPLITS, GraspObject

CATEGORY = "Hardgrasp"


def write(objects: Iterable[GraspObject], gripper: Table, physics: Table, out: Path) -> None:
    splits: dict[str, list[str]] = {split: [] for split in SPLITS}
    for o in objects:
        name, mesh = f"{CATEGORY}_{o.id}_1.0.h5", f"meshes/{CATEGORY}/{o.id}.obj"
        splits[o.split].append(name)
        write_obj(out / mesh, o)
        volume = o.voxels.sum() * o.voxel_size**3
        content = {
            "grasps/transforms": o.pose,
            "grasps/qualities/flex/object_in_gripper": o.stable.astype(np.int64),
            "gripper/type": gripper["name"].removeprefix("franka_"),
            "gripper/configuration": [gripper["stroke"] / 2],
            "object/file": mesh,
            "object/scale": 1.0,
            "object/com": np.zeros(3),
            "object/mass": o.mass,
            "object/inertia": o.inertia,
            "object/volume": volume,
            "object/density": o.mass / volume,
            "object/friction": physics["friction"],
        }
        for motion in ("closing_angular", "closing_linear", "shaking_angular", "shaking_linear"):
            unmeasured = np.full(len(o.pose), np.nan)  # A trial ends as soon as it has failed.
            content[f"grasps/qualities/flex/object_motion_during_{motion}"] = unmeasured
        with h5py.File(placed(out / "grasps" / name), "w") as file:
            file.update(content)
    write_json(out / "splits" / f"{CATEGORY}.json", splits)
