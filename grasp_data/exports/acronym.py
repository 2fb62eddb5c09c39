"""ACRONYM's layout (Eppner, Mousavian and Fox, 2021), with Contact-GraspNet's split file."""

from pathlib import Path

import h5py
import numpy as np

from grasp_data.exports.common import Export, with_parents, write_json, write_obj
from grasp_data.records import GraspObject
from grasp_data.splits import SPLITS

CATEGORY = "Hardgrasp"
"""ACRONYM sorts its objects into categories, and all of ours are in this one."""


def write(export: Export, out: Path) -> None:
    """Writes a mesh and an HDF5 file of grasps for each object, and the file of splits."""
    splits: dict[str, list[str]] = {split: [] for split in SPLITS}
    gripper = export.selection.gripper
    for name, o in export.graspable():
        # Readers take the file's name apart at its underscores.
        file_name = f"{CATEGORY}_{name.replace('_', '-')}_1.0.h5"
        mesh = f"meshes/{CATEGORY}/{name}.obj"
        splits[o.split].append(file_name)
        write_obj(out / mesh, o)
        volume = _volume_of_union(o) if np.isnan(o.volume) else o.volume
        content = {
            "grasps/transforms": o.pose,
            "grasps/qualities/flex/object_in_gripper": export.kept(o).astype(np.int64),
            "gripper/type": gripper["name"].removeprefix("franka_"),
            "gripper/configuration": [gripper["stroke"] / 2],
            "object/file": mesh,
            "object/scale": 1.0,
            "object/com": np.zeros(3),
            "object/mass": o.mass,
            "object/inertia": o.inertia,
            "object/volume": volume,
            "object/density": o.mass / volume,
            "object/friction": o.friction,
        }
        for i, phase in enumerate(("closing", "shaking")):
            for j, kind in enumerate(("linear", "angular")):
                key = f"grasps/qualities/flex/object_motion_during_{phase}_{kind}"
                content[key] = o.motion[:, i, j]
        with h5py.File(with_parents(out / "grasps" / file_name), "w") as file:
            file.update(content)
    write_json(out / "splits" / f"{CATEGORY}.json", splits)


def _volume_of_union(o: GraspObject) -> float:
    """Estimates the volume of an object that has none stored, and whose shells may overlap."""
    from trimesh.boolean import union

    parts = o.mesh().split(only_watertight=False)
    if all(part.is_volume for part in parts):
        return float(union(parts).volume)
    return float(o.voxels.sum() * o.voxel_size**3)
