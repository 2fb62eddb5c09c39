"""What the scorer learns of each grasp, and how the fast engine labels it."""

from dataclasses import replace

import numpy as np

from grasp_data.mesh import Floats, Singles
from grasp_sim import Scene, Setup
from grasp_sim.chance import ERROR_DIMENSIONS, errors_of
from grasp_sim.clearance import approach
from grasp_sim.protocol import GRAVITY, VGN_MOTION

from ..grasp_labels import GraspLabeller

CHANCE = 0
"""The column of the targets that says whether a robot lifts the object, under ordinary errors."""
CAREFUL = 1
"""The column that says the same of a careful arm with a firm grip, which tests geometry alone.

That arm stops 2 mm from anything, and takes fingers that end under 8 mm apart for empty.
"""
HINTS = slice(2, 5)
"""The columns of hidden facts that the network predicts only so that it learns sooner.

They are whether the gripper touches a body on its way in, the width that it closes on, and the
lever of the body's weight about the closing axis. Each runs from 0 to 1, or is NaN if unknown.
"""
COLUMNS = 5
"""The number of targets of a grasp."""
BUMP = 0.8
"""The share of its chance that a grasp keeps in training if it meets a body on its way in."""
FIRM_GRIP = {"friction": 1.0, "torsion": 0.1, "acceleration": GRAVITY}
"""The physics of the careful arm, under which nothing swings."""
USUAL_LEVER = 0.015
"""The lever whose hint is a half, in metres."""


def targets_of(scene: Scene, setup: Setup, poses: Floats, rng: np.random.Generator) -> Singles:
    """Returns (K, COLUMNS) targets, from one perturbed trial of each pose by each kind of arm."""
    gripper = setup.gripper
    firm = replace(setup, physics=replace(setup.physics, **FIRM_GRIP))
    arms = {CAREFUL: GraspLabeller(scene, firm, VGN_MOTION), CHANCE: GraspLabeller(scene, setup)}
    # A gripper may press on the table, which stops it at the right height for a flat part.
    bodies = Scene(scene.bodies, scene.poses, table=False)
    draws = rng.normal(size=(len(poses), ERROR_DIMENSIONS))
    targets = np.full((len(poses), COLUMNS), np.nan, np.float32)
    for column, labeller in arms.items():
        errors = errors_of(gripper, draws if column == CHANCE else -draws)
        labels = labeller(poses, errors)
        bumps = labels["collides"].copy()
        arrived = (poses @ errors.pose)[bumps]
        bumps[bumps] = approach(bodies, gripper, arrived, margin=labeller.motion.margin).touches
        targets[:, column] = labels["chance"] * np.where(bumps, BUMP, 1)

    # The hints come from the last trials, which were the ordinary robot's.
    to_centre = scene.poses[labels["target"], :3, 3] - poses[:, :3] @ (0, 0, gripper.pad_depth, 1)
    lever = abs(np.cross(poses[:, :3, 0], to_centre)[:, 2])
    closes = np.where(labels["target"] >= 0, 1, np.nan)
    width = (labels["width"] / gripper.stroke).clip(0, 1)
    targets[:, HINTS] = np.c_[bumps, closes * width, closes * lever / (lever + USUAL_LEVER)]
    return targets
