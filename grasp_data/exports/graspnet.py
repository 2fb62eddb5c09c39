"""graspnetAPI's `GraspGroup` arrays and scenes (Fang et al., 2020): +x approaches, y closes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grasp_data.errors import DataError
from grasp_data.exports.common import Export, with_parents, write_json
from grasp_data.exports.graspnet_labels import write_labels
from grasp_data.gripper import behind_fingertips, front_of
from grasp_data.mesh import Floats, Ints
from grasp_data.records import GraspObject
from grasp_data.scenes import LabelledScene
from grasp_data.splits import SPLITS
from grasp_data.views import Camera, View

PALM_DEPTH = 0.02
"""How far GraspNet puts the palm behind a grasp's translation, in metres."""
KINECT = Camera(1280, 720, 631.5)
"""The camera from which scenes are rendered."""
VIEWS = 4
"""The number of views of each scene."""
MOST_MODELS = 2**16 - 1
"""The most models that a 16-bit mask can tell apart."""


def write(export: Export, out: Path) -> None:
    """Writes the objects with their grasps, and the stored scenes with their views and labels.

    Each body of a scene is a model of its own, since GraspNet keeps grasps by model.
    """
    gripper = export.selection.gripper
    names = {split: dict[int, str]() for split in SPLITS}
    if export.selection.body_count + len(export.selection) > MOST_MODELS:
        raise DataError(
            f"GraspNet's masks can number only {MOST_MODELS:,} bodies: export fewer scenes"
        )

    def add_model(name: str, o: GraspObject, scale: float = 1) -> int:
        """Writes an object's mesh, and returns its number."""
        number = sum(map(len, names.values()))
        names[o.split][number] = name
        path = out / "models" / f"{number:03d}" / "nontextured.ply"
        o.mesh().apply_scale(scale).export(with_parents(path))
        return number

    for name, o in export.graspable(or_scenes=True):
        number = add_model(name, o)
        grasps = _grasp_group(o.pose, o.stable, number, gripper)
        np.save(with_parents(out / "grasps" / f"{number:03d}.npy"), grasps)
    scenes: dict[str, list[int]] = {split: [] for split in SPLITS}
    for index, scene in enumerate(export.stored_scenes()):
        models = np.array(
            list(map(add_model, (o.id for o in scene.objects), scene.objects, scene.scales))
        )
        scenes[scene.split].append(index)
        _write_scene(scene, models, gripper, out / "scenes" / f"scene_{index:04d}")
        write_labels(scene, models, export, out, f"scene_{index:04d}")
    write_json(out / "splits.json", names)
    if any(scenes.values()):
        write_json(out / "scene_splits.json", scenes)


def _grasp_group(
    pose: Floats, score: ArrayLike, model: ArrayLike, gripper: Mapping[str, Any]
) -> Floats:
    """Returns the (K, 17) rows of a `GraspGroup`.

    Each has the score, width, height and depth, the rotation, the translation and the model.
    """
    tip, palm = (front_of(gripper[f"{part}_boxes"]) for part in ("finger", "palm"))
    rows = np.empty((len(pose), 17))
    depth = tip - palm - PALM_DEPTH
    rows[:, 0] = score
    rows[:, 16] = model
    # Its width is the opening on the way in, and only the full stroke is sure to be free.
    rows[:, 1:4] = gripper["stroke"], 2 * gripper["finger_boxes"][0][4], depth
    rows[:, 4:13] = pose[:, :3, [2, 0, 1]].reshape(-1, 9)
    rows[:, 13:16] = behind_fingertips(pose, gripper, depth)
    return rows


def _write_scene(scene: LabelledScene, models: Ints, gripper: Mapping[str, Any], out: Path) -> None:
    """Writes a scene's cameras and views, and its collision-free grasps in each camera's frame."""
    rng = np.random.default_rng(scene.seed)
    renderer = scene.renderer()
    folder = out / "kinect"
    views = [renderer.random_view(KINECT, rng) for _ in range(VIEWS)]
    to_table = np.linalg.inv([view.extrinsic for view in views])
    np.savetxt(with_parents(out / "object_id_list.txt"), models, "%d")
    np.save(with_parents(folder / "camK.npy"), KINECT.intrinsic)
    np.save(folder / "cam0_wrt_table.npy", to_table[0])
    np.save(folder / "camera_poses.npy", views[0].extrinsic @ to_table)
    free = scene.with_grasps(~scene.collides)
    target_models = np.r_[models, -1][free.target]
    for number, view in enumerate(views):
        _write_view(view, view.extrinsic @ scene.placements, models, folder, f"{number:04d}")
        grasps = _grasp_group(view.extrinsic @ free.pose, free.chance, target_models, gripper)
        np.save(with_parents(folder / "grasps" / f"{number:04d}.npy"), grasps)


def _write_view(view: View, to_camera: Floats, models: Ints, folder: Path, name: str) -> None:
    """Writes one view's images, and the bodies' poses in its camera's frame."""
    from PIL import Image
    from scipy.io import savemat
    from scipy.spatial.transform import Rotation

    shades = (96 + 159 * abs(view.renderer.normals @ view.extrinsic[2, :3])).astype(np.uint8)
    images = {
        "rgb": np.dstack([shades[view.triangle]] * 3),
        "depth": (1000 * view.depth).round().astype(np.uint16),
        "label": np.r_[0, models + 1, 0].astype(np.uint16)[view.instances],
    }
    for kind, pixels in images.items():
        Image.fromarray(pixels).save(with_parents(folder / kind / f"{name}.png"), compress_level=1)
    facts = {
        "cls_indexes": models + 1,
        "poses": to_camera[:, :3].transpose(1, 2, 0),
        "intrinsic_matrix": view.camera.intrinsic,
        "factor_depth": 1000.0,
    }
    savemat(with_parents(folder / "meta" / f"{name}.mat"), facts)
    turns = Rotation.from_matrix(to_camera[:, :3, :3]).as_quat(scalar_first=True)
    bodies = "".join(
        f"<obj><obj_id>{n}</obj_id><obj_name>{n:03d}</obj_name>"
        f"<obj_path>models/{n:03d}/nontextured.ply</obj_path>"
        f"<pos_in_world>{' '.join(map(str, place))}</pos_in_world>"
        f"<ori_in_world>{' '.join(map(str, turn))}</ori_in_world></obj>\n"
        for n, place, turn in zip(models, to_camera[:, :3, 3], turns, strict=True)
    )
    path = with_parents(folder / "annotations" / f"{name}.xml")
    path.write_text(f"<scene>\n{bodies}</scene>\n", "utf-8")
