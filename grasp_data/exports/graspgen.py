"""GraspGen's layout (Murali et al., 2025)."""

from pathlib import Path

from grasp_data.exports.common import Export, with_parents, write_json, write_obj

SPLIT_FILES = {"train": "train.txt", "validation": "valid.txt", "test": "test.txt"}
"""The file that lists the objects of each split."""


def write(export: Export, out: Path) -> None:
    """Writes a mesh and a JSON file of grasps for each object, and the lists of the splits."""
    lines = dict.fromkeys(SPLIT_FILES, "")
    for name, o in export.graspable():
        mesh = f"{name}.obj"
        lines[o.split] += f"{mesh}\n"
        write_obj(out / "objects" / mesh, o)
        # The mask must be true and false. Its loader would take 0 and 1 for row numbers.
        grasps = {"transforms": o.pose.tolist(), "object_in_gripper": export.kept(o).tolist()}
        content = {"object": {"file": mesh, "scale": 1.0}, "grasps": grasps}
        write_json(out / "grasps" / f"{name}.json", content)
    for split, file_name in SPLIT_FILES.items():
        with_parents(out / "splits" / file_name).write_text(lines[split], "utf-8")
