"""Runs a pick or a trial again, and keeps every step of it."""

from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.body import Body
from grasp_sim.clearance import approach, backed_off
from grasp_sim.engines import EngineName, open_engine
from grasp_sim.gripper import Gripper
from grasp_sim.labels import Setup
from grasp_sim.protocol import LOAD_SECONDS, ROBOT, TOUCHING_SPEED, Motion, Outcome, Physics
from grasp_sim.scene import Scene
from grasp_sim.trial import Frame, pick_outcomes

APPROACH_FRAMES = 10
"""The frames that show the free part of the approach, which is not simulated."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The T frames of a pick or a trial, with all poses in the scene's frame."""

    poses: Floats
    """(T, N, 4, 4) the bodies' poses."""
    gripper: Floats
    """(T, 4, 4) the gripper's pose."""
    opening: Floats
    """(T,) how far each finger is from the middle."""
    seconds: Floats
    """(T,) the time since the first frame."""
    phase: list[str]
    """`approach`, `closing`, `lifting`, or a load's direction in the gripper frame: `load +x`."""
    outcome: str | Outcome
    """How it ended: a name for a pick, or an `Outcome` for a sweep's trial."""

    @classmethod
    def of(cls, frames: list[Frame], outcome: str | Outcome) -> "Trajectory":
        """Stacks the frames that a trial recorded into arrays."""
        poses, gripper, opening, steps, phase = zip(*frames, strict=True)
        arrays = np.array(poses), np.array(gripper), np.clip(opening, 0, None)
        return cls(*arrays, np.cumsum(steps) - steps[0], list(phase), outcome)


def record(
    scene: Scene,
    pose: Floats,
    gripper: Gripper,
    physics: Physics,
    motion: Motion = ROBOT,
    engine: EngineName = "pybullet",
) -> Trajectory:
    """Records a pick, from where its approach starts."""
    with open_engine(engine, gripper, physics, motion) as simulator:
        simulator.frames = frames = list[Frame]()
        outcome = str(pick_outcomes(simulator.run(scene, pose[None]))[0])
    near = approach(scene, gripper, pose[None], motion.standoff, motion.margin)
    stop = motion.standoff if near.blocked[0] else max(near.bodies[0], near.fixtures[0])
    step = (motion.standoff - stop) / TOUCHING_SPEED / APPROACH_FRAMES
    way_in = [
        Frame(scene.poses, backed_off(pose, back), gripper.stroke / 2, step, "approach")
        for back in np.linspace(motion.standoff, stop, APPROACH_FRAMES + 1)
    ]
    return Trajectory.of(way_in + _lifted(frames, scene, motion, outcome == "kept"), outcome)


def record_trial(
    body: Body, setup: Setup, pose: Floats, stops: Floats | None, placement: Floats | None
) -> Trajectory:
    """Records a sweep's grasp. Its `pose` is in the object frame. `stops` are as for an engine."""
    scene = Scene.of(body, placement)
    with open_engine(setup.engine, setup.gripper, setup.physics) as simulator:
        simulator.frames = frames = list[Frame]()
        known = None if stops is None else stops[None]
        (trial,) = simulator.run(scene, scene.poses[:1] @ pose, stops=known)
    if not frames:  # It closes on nothing, so there is only its way in to show.
        way_in = record(scene, scene.poses[0] @ pose, setup.gripper, setup.physics, engine="fast")
        return replace(way_in, outcome=Outcome(trial.outcome))
    outcome = Outcome.HELD if trial.kept and not setup.steady else Outcome(trial.outcome)
    return Trajectory.of(_lifted(frames, scene, ROBOT, trial.kept), outcome)


def _lifted(frames: list[Frame], scene: Scene, motion: Motion, kept: bool) -> list[Frame]:
    """Returns the frames with the gripper and a lone body rising during the lift.

    Such a lift is simulated as the gripper sees it, and only until the body settles. This raises
    both clear of the table, and carries a settled body on to the end.
    """
    lift = [frame for frame in frames if frame.phase == "lifting"]
    if not lift or not np.array_equal(lift[0].gripper.round(4), lift[-1].gripper.round(4)):
        return frames
    before = frames[: -len(lift)]
    last = lift[-1]
    rise = np.eye(4)
    if kept:
        left = LOAD_SECONDS - sum(frame.seconds for frame in lift)
        lift += [last] * round(left / last.seconds)
    for elapsed, frame in zip(accumulate(frame.seconds for frame in lift), lift, strict=True):
        lowest = (scene.bodies[0].vertices @ frame.bodies[0, 2, :3]).min() + frame.bodies[0, 2, 3]
        height = motion.retreat * min(elapsed / LOAD_SECONDS, 1) ** 2
        rise[2, 3] = max(rise[2, 3], height, -lowest)
        before.append(frame._replace(bodies=rise @ frame.bodies, gripper=rise @ frame.gripper))
    return before
