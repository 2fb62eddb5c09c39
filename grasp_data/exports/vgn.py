"""VGN's raw datasets (Breyer et al., 2020), one a split: +z approaches, y closes."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from grasp_data.exports.common import Export, Judge, with_parents, write_json
from grasp_data.files import write_csv
from grasp_data.gripper import behind_fingertips, front_of
from grasp_data.mesh import Bools, Floats
from grasp_data.scenes import LabelledScene
from grasp_data.views import Camera, View, look_at

WORKSPACE_SIDE = 0.3
"""The side of VGN's cubic workspace, in metres."""
FINGER_DEPTH = 0.05
"""How far behind the fingertips VGN puts a grasp's position, in metres."""
CELL = WORKSPACE_SIDE / 40
"""The side of a cell of VGN's grid, in metres."""
ORIGIN = np.array([WORKSPACE_SIDE / 2, WORKSPACE_SIDE / 2, 0.05])
"""The origin of the table frame, in VGN's frame."""
CAMERA = Camera(640, 480, 540.0)
"""The camera of VGN's simulation."""
VIEWS = 3
"""The number of depth images of each scene."""
COLUMNS = ("scene_id", "qx", "qy", "qz", "qw", "x", "y", "z", "width", "label")
"""The columns of `grasps.csv`."""
PLACES = 120
"""The number of random places that are tried in each scene, as in VGN."""
YAWS = np.linspace(0, np.pi, 6)
"""The turns about its approach at which each place is tried, in radians."""


def write(export: Export, out: Path) -> None:
    """Writes each scene's depth images, and for each split a table of labelled grasps."""
    gripper = export.selection.gripper
    tables = defaultdict[str, list[list[object]]](list)
    for name, scene in _scenes(export):
        rng = np.random.default_rng(zlib.crc32(scene.id.encode()))
        renderer = scene.renderer()
        views = [renderer.view(CAMERA, _random_extrinsic(rng), rng) for _ in range(VIEWS)]
        _write_views(views, out / scene.split / "scenes" / f"{name}.npz")
        drawn = _drawn_places(views, gripper, rng)
        poses, widths = _labelled(scene, drawn, gripper, export.judge)
        places = behind_fingertips(poses, gripper, FINGER_DEPTH) + ORIGIN
        rows = _pose_rows(poses[:, :3, [1, 0, 2]] * (-1, 1, 1), places).tolist()
        tables[scene.split] += [
            [name, *row, gripper["stroke"] if np.isnan(width) else width, int(width >= 0)]
            for row, width in zip(rows, widths.tolist(), strict=True)
        ]
    lens = {"width": CAMERA.width, "height": CAMERA.height, "K": CAMERA.intrinsic.ravel().tolist()}
    hand = {"max_opening_width": gripper["stroke"], "finger_depth": FINGER_DEPTH}
    for split, rows in tables.items():
        write_json(out / split / "setup.json", {"size": WORKSPACE_SIDE, "intrinsic": lens} | hand)
        write_csv(out / split / "grasps.csv", COLUMNS, rows)


def _write_views(views: list[View], path: Path) -> None:
    """Writes a scene's depth images, with each camera's transform from VGN's frame."""
    cameras = np.array([view.extrinsic for view in views])
    shifts = cameras[:, :3, 3] - cameras[:, :3, :3] @ ORIGIN
    np.savez_compressed(
        with_parents(path),
        depth_imgs=[view.depth for view in views],
        extrinsics=_pose_rows(cameras[:, :3, :3], shifts).astype(np.float32),
    )


def _scenes(export: Export) -> Iterator[tuple[str, LabelledScene]]:
    """Yields each object in each of its resting poses, and then each stored scene, with a name.

    A name starts with a letter, or pandas would read an id such as 12e34 as a number.
    """
    for name, o in export.graspable(or_scenes=True):
        for resting in np.unique(o.resting.clip(0)).tolist():
            scene = LabelledScene.of_object(o, resting, export.selection.gripper)
            yield f"s{name}_pose{resting}" if resting else f"s{name}", scene
    for number, scene in enumerate(export.stored_scenes()):
        yield f"{scene.kind}_{number:06d}", scene


def _labelled(
    scene: LabelledScene, drawn: Floats, gripper: Mapping[str, Any], judge: Judge
) -> tuple[Floats, Floats]:
    """Returns a pose for each place in VGN's grid, and the width at which it lifts, or NaN.

    A place fails only if every yaw does, and otherwise gets the middle of its widest run of good
    ones. One of the scene's own grasps that lifts is left as it is.
    """
    from scipy.spatial.transform import Rotation

    own, drawn = (poses[_in_grid(poses, gripper)] for poses in (scene.pose, drawn))
    widths = judge.lifts(scene, own)
    lifting = np.isfinite(widths)
    turns = np.tile(np.eye(4), (len(YAWS), 1, 1))
    turns[:, :3, :3] = Rotation.from_euler("z", YAWS[:, None]).as_matrix()
    yawed = np.concatenate([own[~lifting], drawn])[:, None] @ turns
    tried = judge.lifts(scene, yawed.reshape(-1, 4, 4)).reshape(-1, len(YAWS))
    best = np.arange(len(tried)), np.array(list(map(_middle_of_widest_run, tried)), int)
    return np.concatenate([own[lifting], yawed[best]]), np.r_[widths[lifting], tried[best]]


def _middle_of_widest_run(widths: Floats) -> int:
    """Returns the index in the middle of the longest run of finite widths, or 0 if none is."""
    edges = np.flatnonzero(np.diff(np.r_[False, np.isfinite(widths), False])).reshape(-1, 2)
    start, stop = max(edges.tolist(), key=lambda run: run[1] - run[0], default=(0, 1))
    return int(start + stop - 1) // 2


def _drawn_places(
    views: list[View], gripper: Mapping[str, Any], rng: np.random.Generator
) -> Floats:
    """Draws (K, 4, 4) poses as VGN does, along the normals of seen points that do not face down."""
    from scipy.spatial.transform import Rotation

    points = np.vstack([view.points() for view in views])
    normals = np.vstack([view.renderer.normals[view.triangle[view.mask]] for view in views])
    chosen = rng.permutation(np.flatnonzero(normals[:, 2] > -0.1))[:PLACES]
    poses = np.tile(np.eye(4), (len(chosen), 1, 1))
    for pose, point, normal in zip(poses, points[chosen], normals[chosen], strict=True):
        back = front_of(gripper["finger_boxes"]) - FINGER_DEPTH * (1 - rng.uniform(-0.1, 1.1))
        pose[:3, :3] = Rotation.align_vectors(-normal, (0, 0, 1))[0].as_matrix()
        pose[:3, 3] = point + back * normal
    return poses


def _in_grid(poses: Floats, gripper: Mapping[str, Any]) -> Bools:
    places = behind_fingertips(poses, gripper, FINGER_DEPTH) + ORIGIN
    return ((places >= 0) & (places <= WORKSPACE_SIDE - CELL)).all(axis=1)


def _random_extrinsic(rng: np.random.Generator) -> Floats:
    """Draws a camera as VGN does, and returns the transform from the table frame to its own."""
    distance, tilt, turn = rng.uniform(
        (1.6 * WORKSPACE_SIDE, 0.01, 0), (2.4 * WORKSPACE_SIDE, np.pi / 4, 2 * np.pi)
    )
    way = np.array([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)])
    middle = ORIGIN * (0, 0, -1)
    return look_at(middle + distance * way, middle, np.eye(3)[2])


def _pose_rows(turns: Floats, shifts: Floats) -> Floats:
    """Returns (K, 7) poses as VGN stores them: a quaternion (x, y, z, w), and a translation."""
    from scipy.spatial.transform import Rotation

    return np.c_[Rotation.from_matrix(turns).as_quat(), shifts] if len(turns) else np.empty((0, 7))
