"""The PyBullet engine. A call starts from the scene that it is given, and depends on no other."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pybullet as pb

from grasp_sim.arrays import Floats
from grasp_sim.attempt import Attempt
from grasp_sim.clearance import SUNK, Arrivals, arrivals, backed_off, first_touches
from grasp_sim.client import PIECE_MARGIN, Client, SimulationError
from grasp_sim.gripper import Gripper
from grasp_sim.protocol import EXACT, ROBOT, Error, Motion, Outcome, Physics
from grasp_sim.scene import Scene
from grasp_sim.trial import EngineId, Frame, Trial, Trials, pick_outcomes, untried
from grasp_sim.world import World, between

SETTLING_RATE = 300
"""The steps in a second while a scene settles."""
SETTLING_ITERATIONS = 30
"""The solver's iterations in each of those steps."""
SETTLING_RESIDUAL = 1e-7
"""The solver stops early once no contact's speed changes by the root of this, in m/s."""
SETTLING_MASS_RATIO = 5
"""The greatest ratio of masses as a scene settles, since a body sinks into a much lighter one."""
STEPS_A_LOOK = 15
"""The steps between two looks at whether a scene has settled."""
AIR_DAMPING = 0.04
"""PyBullet's own damping, without which a ball would roll for ever."""
RESTING_SPEED = 0.004
"""A scene is at rest when no point moves faster than this, in m/s."""
RESTING_LOOKS = 2
"""It must be so in this many looks in a row."""


@dataclass(frozen=True, eq=False)
class Pick:
    """What became of one grasp in a scene."""

    outcome: str
    """`kept`, `squeezed_out`, `slid_out`, `swung_out` or `diverged`. If the fingers had nothing
    between them it is `misses`, or `collides` if the gripper touched something first."""
    collides: bool
    """Whether the open gripper touches something on its way in from afar, whatever the outcome."""
    scene: Scene
    """The scene as the pick left it, with any kept body still in the gripper.

    It is the very same scene if the gripper moved nothing.
    """
    body: int = -1
    """The number of the body that was kept, or -1."""
    steady: bool = False
    width: float = math.nan
    """The gap between the fingers' first contacts, in metres."""
    shift: float = math.nan
    """The body's greatest shift in the gripper, in metres."""
    turn: float = math.nan
    """Its greatest turn in the gripper, in radians."""

    @property
    def kept(self) -> bool:
        return self.outcome == "kept"


class Simulator:
    """Runs grasps in PyBullet, and settles scenes. Poses take the hand frame to the scene's."""

    def __init__(self, gripper: Gripper, physics: Physics, motion: Motion = ROBOT) -> None:
        self.gripper = gripper
        self.physics = physics
        self.motion = motion
        self.frames: list[Frame] | None = None
        """If this is set to a list, each step of a pick or a trial is added to it."""
        self._client = Client()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def pick(self, scene: Scene, pose: Floats, error: Error = EXACT) -> Pick:
        """Runs any grasp as a robot does: it comes in as far as it can, closes, and lifts.

        With no table the gripper stops at its first contact, and is shaken.
        """
        arrived = arrivals(scene, self.gripper, self.motion, (pose @ error.pose)[None])
        trials = untried(arrived.collides, EngineId.PYBULLET)
        trial = trials[0]
        after = self._run_trial(scene, arrived, 0, error, None, trial)
        facts = (trial[name].item() for name in ("body", "steady", "width", "shift", "turn"))
        return Pick(str(pick_outcomes(trials)[0]), bool(trial["collides"]), after, *facts)

    def run(
        self, scene: Scene, poses: Floats, errors: Error = EXACT, stops: Floats | None = None
    ) -> Trials:
        """Runs each of (K, 4, 4) grasps as `pick` does. See `Engine.run`."""
        arrived = arrivals(scene, self.gripper, self.motion, poses @ errors.pose, stops is not None)
        trials = untried(arrived.collides, EngineId.PYBULLET)
        for i, trial in enumerate(trials):
            self._run_trial(
                scene, arrived, i, errors[i], None if stops is None else stops[i], trial
            )
        return trials

    def _run_trial(
        self,
        scene: Scene,
        arrived: Arrivals,
        row: int,
        error: Error,
        stops: Floats | None,
        trial: Trial,
    ) -> Scene:
        """Fills in the trial of one of the arrivals, and returns the scene that it leaves."""
        pose = arrived.poses[row]
        push = float(arrived.push[row])
        if arrived.blocked[row]:
            return scene
        try:
            attempt = self._attempt(scene, pose, error, push) if push else None
            if attempt:
                scene = attempt.world.scene()
                pose = attempt.pose
            if stops is None:
                # A finger that has landed on a body has sunk in a little, and cannot close on it.
                both = np.array([pose, backed_off(pose, SUNK if attempt else 0.0)])
                touches, clear = first_touches(scene, self.gripper, both)
                if not np.isfinite(clear[: len(scene.bodies)]).any():
                    return scene
                stops = np.array([touches[:, 0].min(), touches[:, 1].max()])
            attempt = attempt or self._attempt(scene, pose, error)
            attempt.grasp(stops.tolist(), trial)
            trial["width"] = max(stops[1] - stops[0], 0)
            after = attempt.left_scene()
            if trial["kept"] and scene.cluttered:
                risen = after.poses[:, 2, 3] - scene.poses[:, 2, 3]
                lifted = np.delete(risen, trial["body"]) > risen[trial["body"]] / 2
                trial["passengers"] = lifted.sum()
            return after
        except SimulationError:
            trial["kept"] = trial["steady"] = False
            trial["outcome"] = Outcome.DIVERGED
            trial["body"] = -1
            return scene

    def settle(self, scene: Scene, seconds: float = 3.0) -> Scene:
        """Lets the bodies fall, until all are at rest or the time is up."""
        client = self._client
        look_seconds = STEPS_A_LOOK / SETTLING_RATE
        lightest = max((body.mass for body in scene.bodies), default=0) / SETTLING_MASS_RATIO
        world = World(client, scene, self.physics, np.eye(4), lightest=lightest)
        client.set(fixedTimeStep=look_seconds, numSubSteps=STEPS_A_LOOK)
        client.set(
            numSolverIterations=SETTLING_ITERATIONS, solverResidualThreshold=SETTLING_RESIDUAL
        )
        for body in world.ids:
            client.change(body, -1, linearDamping=AIR_DAMPING, angularDamping=AIR_DAMPING)
        radii = [body.radius for body in scene.bodies]
        before = world.places()
        still_looks = 0
        for _ in range(math.ceil(seconds / look_seconds)):
            pb.stepSimulation(client.id)
            now = world.places()
            moves = map(between, before, now)
            greatest_move = max(
                (s + t * r for (s, t), r in zip(moves, radii, strict=True)), default=0
            )
            before = now
            still_looks = still_looks + 1 if greatest_move < RESTING_SPEED * look_seconds else 0
            if still_looks == RESTING_LOOKS:
                break
        return world.scene()

    def overlap(self, scene: Scene) -> Floats:
        """Returns (N,) how deep each body's pieces lie in another's or in a wall, or else 0."""
        world = World(self._client, scene, self.physics, np.eye(4))
        depths = dict[int, float]()
        pb.performCollisionDetection(self._client.id)
        for point in pb.getContactPoints(physicsClientId=self._client.id):
            if world.table not in point[1:3]:
                for body in point[1:3]:
                    depths[body] = max(depths.get(body, 0.0), -point[8] - 2 * PIECE_MARGIN)
        return np.array([depths.get(body, 0.0) for body in world.ids])

    def _attempt(self, scene: Scene, pose: Floats, error: Error, nudge: float = 0.0) -> Attempt:
        setup = self.gripper, self.physics, self.motion
        return Attempt(self._client, scene, pose, *setup, error, nudge, self.frames)
