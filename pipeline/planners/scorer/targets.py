"""What the scorer learns of each grasp: its chance, and whether it is roomy."""

import numpy as np

from grasp_data.mesh import Bools, Floats
from grasp_sim import Gripper, Scene, Setup
from grasp_sim.chance import ERROR_DIMENSIONS, errors_of
from grasp_sim.clearance import collides, first_touches

from ..grasp_labels import GraspLabeller

ROOM = 0.0025
"""A roomy grasp comes in this many metres from every body, for an arm that stops at any touch."""
LEAST_WIDTH = 0.009
"""It closes on this many metres or more, for an arm that senses a grasp by its width."""
BUMP = 0.8
"""The share of its chance that a grasp keeps in training if it meets something on its way in."""


def chances_of(scene: Scene, setup: Setup, poses: Floats, rng: np.random.Generator) -> Floats:
    """Return the mean of two trials of each grasp on the fast engine, under opposite errors."""
    draws = rng.normal(size=(len(poses), ERROR_DIMENSIONS))
    errors = errors_of(setup.gripper, np.vstack([draws, -draws]))
    twice = np.vstack([poses, poses])
    bumps = collides(_without_table(scene), setup.gripper, twice @ errors.pose)
    tries = GraspLabeller(scene, setup)(twice, errors)["chance"] * np.where(bumps, BUMP, 1)
    return tries.reshape(2, -1).mean(axis=0)


def are_roomy(scene: Scene, gripper: Gripper, poses: Floats) -> Bools:
    """Say which grasps come in clear of every body, and close on something wide enough."""
    palm, finger = (
        tuple((x + out, y, z, a + ROOM, b + ROOM, c + ROOM) for x, y, z, a, b, c in boxes)
        for boxes, out in ((gripper.palm_boxes, 0), (gripper.finger_boxes, ROOM))
    )
    grown = Gripper(gripper.name, gripper.stroke - 2 * ROOM, gripper.force, palm, finger)
    stops = first_touches(scene, gripper, poses)
    is_wide = (stops[..., 1] - stops[..., 0]).max(axis=1) > LEAST_WIDTH
    return is_wide & ~collides(_without_table(scene), grown, poses)


def _without_table(scene: Scene) -> Scene:
    """A gripper may press on the table, which stops it at the right height for a flat part."""
    return Scene(scene.bodies, scene.poses, table=False)
