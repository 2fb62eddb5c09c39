"""Voxel solids, hands and the grasp sweep. Knows nothing of evolution.

`sweep` is in `grasp_sim.sweeping`, so that this package can be imported without PyBullet.
"""

from grasp_sim.families import FAMILIES, random_shape
from grasp_sim.gripper import PANDA, Gripper
from grasp_sim.labels import CLEAR_MARGIN, Labels, Setup, Tally
from grasp_sim.protocol import Outcome, Shake
from grasp_sim.reach import Grasps, reachable_grasps
from grasp_sim.screening import screen
from grasp_sim.solid import Solid
from grasp_sim.statics import margins
from grasp_sim.topology import is_valid, repair

__all__ = [
    "CLEAR_MARGIN",
    "FAMILIES",
    "PANDA",
    "Grasps",
    "Gripper",
    "Labels",
    "Outcome",
    "Setup",
    "Shake",
    "Solid",
    "Tally",
    "is_valid",
    "margins",
    "random_shape",
    "reachable_grasps",
    "repair",
    "screen",
]
