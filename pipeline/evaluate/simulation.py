"""Turns settings into what `grasp_sim` simulates: a gripper under load."""

import math
from dataclasses import replace

from grasp_data.records import object_id
from grasp_sim import PANDA, ROBOTIQ_2F85, Gripper, Physics, Setup, Solid, parallel_jaw
from grasp_sim.protocol import soft_finger_torsion

from ..config.grippers import BoxHand, Hand
from ..config.physics import PhysicsSettings


def setup_of(s: PhysicsSettings) -> Setup:
    """Returns the gripper, the physics and the size of a sweep that the settings describe."""
    if isinstance(s.hand, Hand):
        gripper = parallel_jaw(**s.hand.model_dump())
    elif isinstance(s.hand, BoxHand):
        palm, finger = (tuple(map(tuple, b)) for b in (s.hand.palm_boxes, s.hand.finger_boxes))
        gripper = Gripper(s.hand.name, s.hand.stroke, s.grip, palm, finger)  # type: ignore[arg-type]
    else:
        gripper = {"panda": PANDA, "robotiq_2f85": ROBOTIQ_2F85}[s.hand]
    torsion = soft_finger_torsion(s.friction, s.grip) if s.torsion is None else s.torsion
    limits = s.max_shift, math.radians(s.max_turn_degrees)
    return Setup(
        replace(gripper, force=s.grip),
        Physics(s.friction, s.acceleration, *limits, torsion, s.table_friction, s.body_friction),
        on_table=s.protocol == "table",
        seed=s.seed,
        grasps=s.antipodal_grasps,
        rough_grasps=s.grasps - s.antipodal_grasps,
        steady=s.criterion == "steady",
        chance_trials=Setup.chance_trials if s.chance_trials is None else s.chance_trials,
        engine=s.engine,
    )


def rounded(mass: float) -> float:
    """Rounds a mass or a size to six digits, so that an id does not depend on rounding errors."""
    return float(f"{mass:.6g}")


def id_of(solid: Solid) -> str:
    """Returns an object's id, which is a hash of its shape, its size and its mass."""
    return object_id(solid.voxels, solid.voxel_size, solid.mass, solid.shape.digest)
