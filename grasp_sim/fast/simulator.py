"""The fast engine's interface: it turns a scene and its grasps into arrays, and runs them."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.body import Body
from grasp_sim.clearance import Arrivals, Surface, arrivals, backed_off, limits_of
from grasp_sim.compiling import compiling_once
from grasp_sim.fast.contacts import PALM
from grasp_sim.fast.geometry import features_of
from grasp_sim.fast.stepping import BOX, STATE, Model
from grasp_sim.fast.trial import APPROACH, CLOSING, GRASP, MOMENT, Rules, run_trials
from grasp_sim.gripper import Gripper
from grasp_sim.protocol import EXACT, ROBOT, Error, Load, Motion, Physics, loads_of
from grasp_sim.scene import Scene
from grasp_sim.trial import EngineId, Frame, Trials, untried

MOST_MOMENTS = 20_000
"""The most steps of one trial that are recorded."""
COMPILING = "Compiling the fast engine. This takes about half a minute, and is done only once."
"""The message that a user sees while the engine compiles."""


class FastSimulator:
    """An `Engine` for one body. It hands a scene of clutter, where neighbours move, to PyBullet."""

    def __init__(self, gripper: Gripper, physics: Physics, motion: Motion = ROBOT) -> None:
        self.gripper = gripper
        self.physics = physics
        self.motion = motion
        self.frames: list[Frame] | None = None
        fingers = [
            ((side * x, y, z), half, side)
            for x, y, z, *half in gripper.finger_boxes
            for side in (1, -1)
        ]
        palm = [(box[:3], box[3:], PALM) for box in gripper.palm_boxes]
        self._boxes = np.array(fingers + palm, BOX)
        self._rules = Rules(
            fingers=limits_of(np.array(gripper.finger_boxes, float)),
            half_stroke=gripper.stroke / 2,
            push_force=float(motion.push),
            least_width=float(motion.least_width),
            limits=(float(physics.max_shift), float(physics.max_turn)),
            creep=physics.creep,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Does nothing, since this engine holds nothing that needs to be freed."""

    def run(
        self, scene: Scene, poses: Floats, errors: Error = EXACT, stops: Floats | None = None
    ) -> Trials:
        """Runs a batch of grasps. See `Engine.run`."""
        if scene.cluttered:
            return self._run_in_pybullet(scene, poses, errors, stops)
        arrived = arrivals(scene, self.gripper, self.motion, poses @ errors.pose, stops is not None)
        grasps = self._grasps_of(scene, arrived, errors, stops)
        up = arrived.poses[:, 2, :3] if scene.table else None
        loads = loads_of(self.physics, self.motion, up)
        schedule = np.empty((len(poses), len(loads), 4))
        for row, load in enumerate(loads):
            schedule[:, row, :3], schedule[:, row, 3] = load.acceleration, load.seconds

        trials = untried(arrived.collides, EngineId.FAST)
        (body,) = scene.bodies
        if self.frames is None:
            self._simulate(body, grasps, schedule, trials)
            return trials
        for i, start in enumerate(arrived.poses):
            one = slice(i, i + 1)
            moments = self._simulate(body, grasps[one], schedule[one], trials[one], MOST_MOMENTS)
            self.frames += _frames_of(moments, start, loads)
        return trials

    def _grasps_of(
        self, scene: Scene, arrived: Arrivals, errors: Error, stops: Floats | None
    ) -> Any:
        """Returns a `GRASP` record for each pose at which the gripper has arrived."""
        (body,) = scene.bodies
        grasps = np.zeros(len(arrived.poses), GRASP)
        grasps["pose"] = np.linalg.inv(scene.poses[0]) @ arrived.poses
        grasps["push"] = arrived.push
        grasps["blocked"] = arrived.blocked
        grasps["stops"] = np.nan if stops is None else stops
        grasps["table"] = arrived.poses[:, 2] * scene.table
        grasps["centre"] = errors.centre_of(body)
        grasps["friction"] = (body.friction or self.physics.friction) * errors.friction
        return grasps

    def _simulate(
        self, body: Body, grasps: Any, schedule: Floats, trials: Trials, room: int = 0
    ) -> Any:
        """Fills in the trials, and returns at most `room` of their `MOMENT` records."""
        inertia = np.array(body.inertia, float, order="C")
        model = Model(
            surface=Surface.of(body),
            features=features_of(body),
            mass=float(body.mass),
            inertia=inertia,
            inverse_inertia=np.linalg.inv(inertia),
            boxes=self._boxes,
            force=float(self.gripper.force),
            table_friction=float(self.physics.table_friction),
            torsion_radius=self.physics.torsion / self.physics.friction,
        )
        states = np.zeros(1, STATE)
        moments = np.empty(room, MOMENT)
        is_loaded = run_trials.signatures  # type: ignore[attr-defined]
        with nullcontext() if is_loaded else compiling_once(run_trials, COMPILING):
            arrays = states, grasps, schedule, np.asarray(trials), moments
            return moments[: run_trials(model, self._rules, *arrays)]

    def _run_in_pybullet(
        self, scene: Scene, poses: Floats, errors: Error, stops: Floats | None
    ) -> Trials:
        from grasp_sim.simulator import Simulator  # PyBullet prints a line as it loads.

        with Simulator(self.gripper, self.physics, self.motion) as simulator:
            simulator.frames = self.frames
            return simulator.run(scene, poses, errors, stops)


def _frames_of(moments: Any, start: Floats, loads: list[Load]) -> Iterator[Frame]:
    """Puts one trial's moments into the scene's frame, in which its gripper started at `start`."""
    names = {APPROACH: "approach", CLOSING: "closing"} | {i: x.name for i, x in enumerate(loads)}
    for moment in moments:
        gripper = backed_off(start, -moment["travel"])
        body = np.eye(4)
        body[:3, :3], body[:3, 3] = moment["rotation"], moment["origin"]
        opening = float(moment["opening"])
        seconds = float(moment["seconds"])
        yield Frame((gripper @ body)[None], gripper, opening, seconds, names[moment["phase"]])
