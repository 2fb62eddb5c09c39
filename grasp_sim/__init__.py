"""Shapes, scenes, grippers and grasp labels. This package knows nothing of evolution.

A `Shape` is a surface with a grid of voxels, and has no mass. A `Body` is what is simulated: a
surface with a mass and an inertia. A `Solid` is a shape together with its body.

There are two ways to label grasps, and each simulated trial ends in an `Outcome`:

- `judge` tries the poses that it is given, and returns their `Verdicts`.
- `grasp_sim.sweeping.sweep` samples its own grasps all over a body, and makes their `Labels`.
  A `Tally` sums those up in a few counts, which `predict_tally` estimates without a sweep.

`margins` needs no simulation. It gives the load that each grasp can bear by statics, divided by the
load that is applied. PyBullet is loaded only when it is first needed.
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
