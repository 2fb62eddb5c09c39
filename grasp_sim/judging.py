"""Runs any grasps of one body as a robot would, and says what became of each."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from grasp_sim.arrays import Bools, Floats
from grasp_sim.body import Body
from grasp_sim.chance import MOST_TRIALS, chances
from grasp_sim.collision import TOO_WIDE
from grasp_sim.contacts import contacts_at
from grasp_sim.engines import EngineName, open_engine
from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.gripper import Gripper
from grasp_sim.protocol import Physics
from grasp_sim.scene import Scene
from grasp_sim.trial import pick_outcomes


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What became of K grasps. Each array is (K,).

    Where the fingers closed on nothing, `width`, `shift` and `turn` are NaN.
    """

    kept: Bools
    """Both fingers still press on the body at the end of the trial."""
    steady: Bools
    """It is kept, and never moved or turned past the limits of the physics."""
    chance: Floats
    """The share of trials that keep the body under errors of pose, friction and centre of mass."""
    collides: Bools
    """The open gripper touches the body or the table on its way in. It may still be `kept`."""
    too_wide: Bools
    """It collides, because the body is wider than the stroke where the pads would close."""
    misses: Bools
    """The gripper comes in untouched, and the fingers close on nothing."""
    outcome: NDArray[np.str_]
    """`kept`, `squeezed_out`, `slid_out`, `swung_out` or `diverged`; or if the fingers closed on
    nothing, `collides`, `too_wide` or `misses`."""
    width: Floats
    """The gap between the fingers' first contacts, in metres."""
    shift: Floats
    """The body's greatest shift in the gripper, in metres."""
    turn: Floats
    """Its greatest turn in the gripper, in radians."""

    @classmethod
    def joined(cls, parts: list["Verdicts"]) -> "Verdicts":
        """Concatenates the verdicts on several batches of grasps, in order."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def judge(
    body: Body,
    poses: Floats,
    gripper: Gripper,
    physics: Physics,
    placement: Floats | None = None,
    trials: int = MOST_TRIALS,
    engine: EngineName = "pybullet",
) -> Verdicts:
    """Runs the grasps at (K, 4, 4) `poses`, which take the hand frame to the object frame.

    With a `placement` the body is lifted from a table, and without one it floats and is shaken. The
    `engine` runs each grasp as it is given. The fast engine then runs at most so many `trials` for
    its chance; with 0 the chance is just `kept`.
    """
    scene = Scene.of(body, placement)
    in_scene = scene.poses[0] @ poses
    with open_engine(engine, gripper, physics) as simulator:
        exact = simulator.run(scene, in_scene)
    chance = chances(FastSimulator(gripper, physics), scene, in_scene, trials, exact.kept).chance
    too_wide = contacts_at(body, gripper, poses)[1] == TOO_WIDE
    outcome = pick_outcomes(exact)
    outcome[too_wide & (outcome == "collides")] = "too_wide"
    plain = ("kept", "steady", "collides", "width", "shift", "turn")
    return Verdicts(
        **{name: np.array(exact[name]) for name in plain},
        chance=chance,
        too_wide=too_wide,
        misses=outcome == "misses",
        outcome=outcome,
    )
