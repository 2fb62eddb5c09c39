"""Shapes, scenes, grippers and grasp labels. This package knows nothing of evolution.

`sweep` is in `grasp_sim.sweeping`. PyBullet is loaded only when it is first needed.
"""

from grasp_sim.body import Body
from grasp_sim.gripper import PANDA, ROBOTIQ_2F85, Gripper, parallel_jaw
from grasp_sim.judging import Verdicts, judge
from grasp_sim.labels import Labels, Setup, Tally
from grasp_sim.protocol import Outcome, Physics, soft_finger_torsion
from grasp_sim.scene import Scene
from grasp_sim.screening import predict_tally
from grasp_sim.shapes import Shape, Solid, smooth_solid
from grasp_sim.shapes.families import FAMILIES, random_shape
from grasp_sim.shapes.topology import is_valid, repair
from grasp_sim.statics import margins
from grasp_sim.table import random_placement

__all__ = [
    "FAMILIES",
    "PANDA",
    "ROBOTIQ_2F85",
    "Body",
    "Gripper",
    "Labels",
    "Outcome",
    "Physics",
    "Scene",
    "Setup",
    "Shape",
    "Solid",
    "Tally",
    "Verdicts",
    "is_valid",
    "judge",
    "margins",
    "parallel_jaw",
    "predict_tally",
    "random_placement",
    "random_shape",
    "repair",
    "smooth_solid",
    "soft_finger_torsion",
]
