"""Geometry that planners and their trainers share, for many poses of a gripper at a time."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from grasp_data.mesh import Bools, Floats
from grasp_sim import Gripper, Scene
from grasp_sim.clearance import collides
from grasp_sim.table import lowest_point

from . import serve

NO_GRASPS = np.empty((0, 4, 4)), np.empty(0)
"""The poses and scores of a planner that offers nothing."""


def gripper_of(scene: serve.Scene) -> Gripper:
    """Returns the gripper that a planner's scene describes."""
    hand = scene.hand
    return Gripper(hand.name, hand.stroke, hand.force, hand.palm_boxes, hand.finger_boxes)


def fields_of(gripper: Gripper) -> dict[str, Any]:
    """Returns a gripper in the form in which `grasp_data` reads a set's, with arrays of boxes."""
    boxes = {name: np.array(getattr(gripper, name)) for name in ("palm_boxes", "finger_boxes")}
    return asdict(gripper) | boxes


def hits_walls(poses: Floats, gripper: Gripper, walls: ArrayLike) -> Bools:
    """Says for each pose whether the open gripper touches one of the (W, 6) walls on its way in."""
    if not np.size(walls):
        return np.zeros(len(poses), np.bool_)
    return collides(Scene((), poses[:0], False, tuple(map(tuple, np.array(walls)))), gripper, poses)


def back_off_from_table(poses: Floats, gripper: Gripper, clearance: float = 0.0) -> Floats:
    """Returns how far each open gripper must stop short of its pose to clear the table.

    It is infinite for one that comes from below.
    """
    up = poses[:, 2, :3]
    lowest = lowest_point(poses[:, 2], gripper)
    return np.where(up[:, 2] > 0.2, np.inf, (clearance - lowest).clip(0) / (-up[:, 2]).clip(1e-6))


def random_turns(count: int, tilt: float, yaw: float, rng: np.random.Generator) -> Floats:
    """Draws (count, 3, 3) rotations in the hand frame.

    `tilt` and `yaw` are standard deviations in degrees. Yaw is about the approach.
    """
    angles = rng.normal(size=(count, 3)) * (yaw, tilt, tilt)
    return Rotation.from_euler("zxy", angles, degrees=True).as_matrix()


def turned(turns: Floats, gripper: Gripper) -> Floats:
    """Returns the (K, 4, 4) hand-frame transforms that make these turns about the pads' middle."""
    steps = np.tile(np.eye(4), (len(turns), 1, 1))
    steps[:, :3, :3] = turns
    steps[:, :3, 3] = gripper.pad_depth * ((0, 0, 1) - turns[:, :, 2])
    return steps
