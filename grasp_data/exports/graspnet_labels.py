"""GraspNet's dense labels, which graspnetAPI's `loadGrasp` reads.

They hold only grasps on a lattice of turns, each with the least friction at which it holds. So a
scene's good grasps are turned onto the lattice, and tried again there.
"""

from functools import cache
from pathlib import Path

import numpy as np

from grasp_data.exports.common import Export, Judge, with_parents
from grasp_data.gripper import behind_fingertips
from grasp_data.mesh import Floats, Ints
from grasp_data.scenes import LabelledScene

VIEWS = 300
"""The number of directions of approach in GraspNet's lattice."""
ANGLES = 12
"""The number of turns about each, which divide half a circle."""
DEPTHS = 4
"""The number of depths at each turn."""
LATTICE = VIEWS, ANGLES, DEPTHS
"""The shape of the array of all the grasps that GraspNet can describe at one point."""
DEPTH = 0.03
"""The distance from a grasp's point to the fingertips, in metres. All of ours have this one."""
DEPTH_BIN = 2
"""The index of `DEPTH` among GraspNet's depths."""
FRICTIONS = 0.2, 0.4, 0.6, 0.8
"""The coefficients of friction at which a grasp is tried, from the least."""


def write_labels(scene: LabelledScene, models: Ints, export: Export, out: Path, name: str) -> None:
    """Writes the grasp labels of each of a scene's `models`, and the scene's collision labels."""
    gripper = export.selection.gripper
    good = scene.with_grasps((scene.chance >= 0.5) & (scene.target >= 0) & ~scene.collides)
    to_table = scene.placements[good.target]
    pad_depth = gripper["finger_boxes"][0][2]
    poses, views, angles = _on_lattice(np.linalg.inv(to_table) @ good.pose, pad_depth)
    frictions = _least_frictions(scene, to_table @ poses, export.judge)
    points = behind_fingertips(poses, gripper, DEPTH)
    collision_masks = []
    for body, model in enumerate(models):
        rows = np.flatnonzero((good.target == body) & np.isfinite(frictions))
        cells = np.arange(len(rows)), views[rows], angles[rows], DEPTH_BIN
        scores = np.full((len(rows), *LATTICE), -1, np.float32)
        offsets = np.zeros((*scores.shape, 3), np.float32)
        scores[cells] = frictions[rows]
        offsets[cells] = (0, DEPTH, gripper["stroke"])
        offsets[(*cells, 0)] = angles[rows] * np.pi / ANGLES
        path = with_parents(out / "grasp_label" / f"{model:03d}_labels.npz")
        np.savez_compressed(path, points=points[rows], offsets=offsets, scores=scores)
        collision_masks.append(scores < 0)
    np.savez_compressed(
        with_parents(out / "collision_label" / name / "collision_labels.npz"), *collision_masks
    )


def _on_lattice(poses: Floats, pad_depth: float) -> tuple[Floats, Ints, Ints]:
    """Turns each pose about its pads onto the lattice. Returns the poses, views and angles."""
    turns = _lattice_rotations()
    views = (poses[:, :3, 2] @ turns[:, 0, :, 2].T).argmax(axis=1)
    angles = abs(np.einsum("gi,gai->ga", poses[:, :3, 0], turns[views, :, :, 0])).argmax(axis=1)
    nearest = poses.copy()
    nearest[:, :3, :3] = turns[views, angles]
    nearest[:, :3, 3] += pad_depth * (poses[:, :3, 2] - nearest[:, :3, 2])
    return nearest, views, angles


@cache
def _lattice_rotations() -> Floats:
    """Returns the lattice's (VIEWS, ANGLES, 3, 3) orientations of our hand frame.

    The views lie on a Fibonacci sphere.
    """
    heights = (2 * np.arange(VIEWS) + 1) / VIEWS - 1
    bearings = np.arange(VIEWS) * np.pi * (np.sqrt(5) - 1)
    level = np.c_[np.cos(bearings), np.sin(bearings)]
    approach = -np.c_[np.sqrt(1 - heights**2)[:, None] * level, heights][:, None]
    across = np.c_[level[:, 1], -level[:, 0], np.zeros(VIEWS)][:, None]
    angles = np.arange(ANGLES)[:, None] * np.pi / ANGLES
    closing = np.cos(angles) * across + np.sin(angles) * np.cross(approach, across)
    return np.stack(np.broadcast_arrays(closing, np.cross(approach, closing), approach), axis=-1)


def _least_frictions(scene: LabelledScene, poses: Floats, judge: Judge) -> Floats:
    """Returns the least of `FRICTIONS` at which each grasp lifts a body, or else infinity."""
    least = np.full(len(poses), np.inf)
    for friction in FRICTIONS:
        left = np.flatnonzero(np.isinf(least))
        least[left[np.isfinite(judge.lifts(scene, poses[left], friction))]] = friction
    return least
