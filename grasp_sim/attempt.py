"""One attempt at a grasp, step by step: the gripper comes in, closes, and is shaken or lifts.

docs/concepts/labels.md gives the reason for each setting.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pybullet as pb

from grasp_sim import soft_finger
from grasp_sim.arrays import Floats
from grasp_sim.body import Body
from grasp_sim.client import ORIGIN, Client, Numbers
from grasp_sim.gripper import Gripper
from grasp_sim.protocol import (
    FINGERS_MET,
    GRAVITY,
    GRIPPING_SPEED,
    LOAD_SECONDS,
    STALLED_SECONDS,
    STALLED_SPEED,
    TOUCHING_SPEED,
    WRIST_MASS,
    Error,
    Load,
    Motion,
    Physics,
    loads_of,
    retreat_of,
)
from grasp_sim.robot import APPROACH, HOLDING, LIFT, LIFT_MASS, STEPS_A_CHECK, Robot, box_gaps
from grasp_sim.scene import Scene
from grasp_sim.trial import TRIAL, Frame, Trial, begin, conclude, has_settled, observe
from grasp_sim.world import Place, World, between

RESIDUAL = 1e-5
"""The solver stops once no contact's speed changes by the root of this, in m/s."""
NEIGHBOURHOOD = 0.02
"""Bodies that start further than this from the fingers meet the gripper by their pieces."""
GREATEST_GRIP = 400.0
"""In N/kg. The solver cannot pass more force through a body, so a lighter one is given more
inertia. The loads stay those of its true mass."""
THIN = 0.0015
"""The pads would sink through a grip narrower than this, in metres, at the usual step."""
FINER = 16
"""Such a grip takes this many times as many steps."""
LIGHT = 0.02
"""On a body lighter than this, in kilograms, so does a grip of up to twice that width."""
PALM_NOTICE = 0.001
"""A box of the palm takes part from when a triangle may come this near to it in a check."""
PALM_STAYS = 0.01
"""And then until the body has moved this far."""
SPINNING = 0.3
"""In rad/s. Slower than this, there is no creep to speak of."""
CHECKS_A_COUPLING = 2
"""The two frictions of a spinning body are coupled after this many checks."""

Contact = tuple[Any, ...]
"""As PyBullet's `getContactPoints` gives it."""


class _Watch:
    """Follows one body in the gripper's frame, from where it is when the fingers start to close."""

    def __init__(self, start: Place, physics: Physics) -> None:
        self.start = self.closed = self.last = start
        self.limits = physics.max_shift, physics.max_turn
        self.loaded = False
        self.trial = np.zeros((), TRIAL)[()]
        begin(self.trial)

    def see(self, place: Place, finger_speed: float) -> None:
        self.last = place
        if not self.loaded:
            self.closed = place
        observe(self.trial, between(self.start, place), self.limits, finger_speed, self.loaded)

    def report(self, trial: Trial, kept: bool, body: int) -> None:
        """Write what was seen, and the verdict, into a trial's record."""
        for name in ("outcome", "shift", "turn", "turn_in_grip"):
            trial[name] = self.trial[name]
        trial["motion"] = between(self.start, self.closed), between(self.closed, self.last)
        conclude(trial, kept, self.loaded, body)


@dataclass
class _Followed:
    """A body near the gripper."""

    body: Body
    vertices: Floats
    """About the centre of mass, in the principal axes."""
    watch: _Watch
    near: list[bool]
    """To each box of the palm."""
    leeway: float = 0.0
    """How far it may move before that can change."""
    state: tuple[Place, Numbers, Numbers, Numbers] = field(init=False)
    """Its place, its linear and angular velocity, and its velocity as the gripper sees it."""


class Attempt:
    def __init__(
        self,
        client: Client,
        scene: Scene,
        pose: Floats,
        gripper: Gripper,
        physics: Physics,
        motion: Motion,
        error: Error,
        nudge: float = 0.0,
        frames: list[Frame] | None = None,
    ) -> None:
        """The open gripper is at `pose`, and may yet `nudge` its way so far in.

        A list of `frames` gets each check.
        """
        self.scene, self.gripper, self.physics, self.motion = scene, gripper, physics, motion
        self.client_id, self.check = client.id, STEPS_A_CHECK / motion.rate
        self.frames, self.phase, self.opening = frames, "approach", gripper.stroke / 2
        near = _near(scene, pose, gripper, nudge)
        self.world = World(client, scene, physics, pose, near, gripper.force / GREATEST_GRIP, error)
        client.set(fixedTimeStep=self.check, numSubSteps=STEPS_A_CHECK)
        client.set(numSolverIterations=motion.iterations, solverResidualThreshold=RESIDUAL)

        self._retreat = retreat_of(physics, motion, self.world.up)
        self._in_world = scene.table and (scene.cluttered or self._retreat.backs_out)
        self._torsion = physics.torsion / physics.friction
        arm = self._retreat.direction if nudge or self._in_world else None
        self.robot = Robot(client, gripper, self._torsion, arm)
        self.robot.open(self.opening)
        self.robot.squeeze(0)

        self._palm, self._coupled = np.array(gripper.palm_boxes), np.empty(9)
        self._followed = {i: self._follow(i) for i in near}
        self._creep, self._travel = physics.creep, np.zeros(3)
        self._uncoupled, self._relief = 0, list[float]()
        self._on_table: list[Place] = []
        self.held = near[0]
        """The body that the fingers press hardest."""
        self._thin = THIN * (2 if scene.bodies[self.held].mass < LIGHT else 1)
        """The width under which the steps become finer; none, once they have."""
        self._look()
        if nudge:
            self._come_in(nudge)

    @property
    def pose(self) -> Floats:
        """Where the gripper is now, in the scene."""
        pose = self.world.pose.copy()
        pose[:3, 3] += pose[:3, :3] @ self._travel
        return pose

    def left_scene(self) -> Scene:
        """A lone body's lift is not run in the scene, so that is where the fingers closed on it."""
        return self.world.scene(self._on_table)

    def grasp(self, stops: Numbers, trial: Trial) -> None:
        """Close, then lift or shake, and fill in the `trial`.

        `stops` are the x at which the -x and the +x pad first touch.
        """
        for i, followed in self._followed.items():
            followed.watch = _Watch(self._relative(self.world.place(i)), self.physics)
        if stops[1] - stops[0] < self._thin:
            self._step_finely()
        held = self._close(stops)
        if held and self._in_world:
            held = self._lift() and self._bear(self.motion.hold, least_checks=2)
        elif held:
            if self.scene.table:
                self._on_table = self.world.places()
                self.world.remove_table()
            up = self.world.up if self.scene.table else None
            held = all(self._load(load) for load in loads_of(self.physics, self.motion, up))
        near = {self.world.ids[i] for i in self._followed}
        points = [point for point in self._contacts() if point[2] in near]
        held &= {point[3] for point in points} >= set(self.robot.fingers)
        self._choose_held(points)
        wide = not self.motion.least_width or 2 * self.opening > self.motion.least_width
        self._followed[self.held].watch.report(trial, held and wide, self.held)

    def _come_in(self, distance: float) -> None:
        """Until it is there, or something pushes back."""
        robot, stalled = self.robot, 0
        weight = -self.world.up[2] * GRAVITY * WRIST_MASS
        robot.drive((APPROACH,), TOUCHING_SPEED, max(self.motion.push - weight, weight))
        patience = round(STALLED_SECONDS / self.check)
        while self._travel[2] < distance - TOUCHING_SPEED * self.check and stalled < patience:
            before = self._travel[2]
            self._step()
            stalled += self._travel[2] - before < STALLED_SPEED * self.check
        robot.drive((APPROACH,), 0, HOLDING)

    def _close(self, stops: Numbers) -> bool:
        self.phase, self.opening = "closing", min(max(-stops[0], stops[1]), self.opening)
        self.robot.open(self.opening)
        self.robot.squeeze(TOUCHING_SPEED)
        held = self._bear(self.opening / TOUCHING_SPEED + LOAD_SECONDS, least_checks=2)
        self.robot.squeeze(GRIPPING_SPEED)
        return held

    def _step_finely(self) -> None:
        """The fingers' drive is for one length of step, and so is set again."""
        self.check, self._thin = self.check / FINER, -math.inf
        self.world.client.set(fixedTimeStep=self.check)
        self.robot.squeeze(TOUCHING_SPEED if self.phase == "closing" else GRIPPING_SPEED)

    def _load(self, load: Load) -> bool:
        """Load a lone body as its true mass would."""
        self._begin_load(load.name)
        share = self.scene.bodies[0].mass / self.world.masses[0]
        self.world.set_gravity(share * load.acceleration)
        return self._bear(float(load.seconds), least_checks=1)

    def _lift(self) -> bool:
        """The arm speeds up evenly, so that the load is `Physics.acceleration` or gravity."""
        self._begin_load("lifting")
        _, direction, gravity, speeding, seconds = self._retreat
        self.world.set_gravity(gravity)
        self.robot.drive((LIFT,), 50, LIFT_MASS * float(speeding - gravity @ direction))
        self._relief = (speeding * direction - gravity).tolist()
        for check in range(round(seconds / self.check)):
            self._step(couple=not check)
            if self._has_lost():
                return False
        self.robot.drive((LIFT,), self.robot.joint(LIFT)[1], LIFT_MASS * HOLDING)
        self._relief = (-gravity).tolist()
        return True

    def _relieve(self) -> None:
        """Carry the inertia that the held body was given, so that the pads bear only its own."""
        if spare := self.world.masses[self.held] - self.scene.bodies[self.held].mass:
            force, where = [spare * a for a in self._relief], self._followed[self.held].state[0][0]
            body = self.world.ids[self.held]
            pb.applyExternalForce(body, -1, force, where, pb.WORLD_FRAME, self.client_id)

    def _has_lost(self) -> bool:
        """Whether the fingers have met, or have nothing left between them."""
        if self._closing > -TOUCHING_SPEED / 2 or self._contacts():
            return self.opening < FINGERS_MET
        way = np.array(self.gripper.finger_boxes)
        way[:, 3], way[:, 0] = self.opening + way[:, 0] + way[:, 3], 0
        gaps = (self._gaps(followed, way) for followed in self._followed.values())
        return self.opening < FINGERS_MET or min(map(min, gaps)) > 0

    def _begin_load(self, name: str) -> None:
        self.phase = name
        for followed in self._followed.values():
            followed.watch.loaded = True

    def _bear(self, seconds: float, least_checks: int) -> bool:
        """Step until the object has settled or the time is up. False if it is lost."""
        before, check = 0.0, 0
        while seconds > self.check / 2:
            # A wire that lies aslant is wide at first, and then turns.
            next_width = 2 * (self.opening - TOUCHING_SPEED * self.check)
            if next_width < self._thin:
                self._step_finely()
            check, seconds = check + 1, seconds - self.check
            speed = self._step(couple=check == 1)
            if self._has_lost():
                return False
            if check >= least_checks and has_settled(speed, before):
                break
            before = speed
        return True

    def _step(self, couple: bool = False) -> float:
        """Returns the speed of the held body and the fingers, in the units of `Physics.creep`."""
        if self._relief:
            self._relieve()
        pb.stepSimulation(self.client_id)
        moving, turning = self._look()
        self._uncoupled += turning > SPINNING
        if couple or self._uncoupled == CHECKS_A_COUPLING:
            self._couple_friction(self._uncoupled * self.check)
            self._uncoupled = 0
        return moving / self._creep[0] + turning / self._creep[1]

    def _look(self) -> tuple[float, float]:
        """Follow the bodies as the gripper sees them. Returns how fast the held one moves."""
        self.opening, self._closing = self.robot.joint(self.robot.fingers[0])
        closing = abs(self._closing)
        self._travel, carried = self.robot.travel() or (self._travel, None)
        for i, followed in self._followed.items():
            place, (linear, angular) = self.world.place(i), self.world.velocity(i)
            relative, slip = place, linear
            if carried is not None:
                relative, slip = self._relative(place), (linear - carried).tolist()
            moving, turning = math.hypot(*slip), math.hypot(*angular)
            followed.watch.see(relative, closing)
            stride = (moving + turning * followed.body.radius) * self.check
            followed.leeway -= stride
            if followed.leeway <= stride:
                self._mind_palm(followed, PALM_NOTICE + stride)
            followed.state = place, linear, angular, slip
            if i == self.held:
                speeds = moving + closing, turning
        if self.frames is not None:
            poses = self.world.poses(self.world.places())
            self.frames.append(Frame(poses, self.pose, self.opening, self.check, self.phase))
        return speeds

    def _relative(self, place: Place) -> Place:
        return (place[0] - self._travel).tolist(), place[1]

    def _gaps(self, followed: _Followed, boxes: Floats) -> list[float]:
        position, turn = followed.watch.last
        place = np.array((*position, *pb.getMatrixFromQuaternion(turn)))
        gaps: list[float] = box_gaps(followed.vertices, followed.body.faces, place, boxes).tolist()
        return gaps

    def _mind_palm(self, followed: _Followed, notice: float) -> None:
        gaps = self._gaps(followed, self._palm)
        followed.leeway = min(PALM_STAYS if gap < notice else gap - PALM_NOTICE for gap in gaps)
        if (near := [gap < notice for gap in gaps]) != followed.near:
            followed.near = near
            each = (other.near for other in self._followed.values())
            self.robot.use_palm([any(box) for box in zip(*each, strict=True)])

    def _contacts(self) -> list[Contact]:
        """Those at which a finger presses."""
        points = pb.getContactPoints(self.robot.id, physicsClientId=self.client_id)
        return [p for p in points if p[9] > 0 and p[3] in self.robot.fingers]

    def _choose_held(self, points: Sequence[Contact]) -> None:
        ids = self.world.ids
        forces = {i: sum(p[9] for p in points if p[2] == ids[i]) for i in self._followed}
        if forces[most := max(forces, key=forces.__getitem__)] > forces[self.held]:
            self.held = most

    def _couple_friction(self, seconds: float) -> None:
        """With the creep of the last `seconds`."""
        world, client_id, fingers = self.world, self.client_id, self.robot.fingers
        points = self._contacts()
        if len(self._followed) > 1:
            self._choose_held(points)
        if not self._torsion:
            return
        (position, turn), linear, angular, slip = self._followed[self.held].state
        held, numbers = world.ids[self.held], [*position, *turn, *angular, *slip]
        for p in points:
            if p[2] == held:
                numbers += (p[3] - fingers[0], p[9], *p[6], *p[7], p[10], *p[11], p[12], *p[13])
        friction = world.friction(self.scene.bodies[self.held])
        step, radius = self.check / STEPS_A_CHECK, self._torsion
        creeps = soft_finger.couple(
            np.array(numbers), friction, radius, seconds, step, self._coupled
        )
        out = self._coupled.tolist()
        for finger, torsion in zip(fingers, out, strict=False):
            pb.changeDynamics(
                self.robot.id, finger, spinningFriction=torsion, physicsClientId=client_id
            )
        if creeps and seconds:
            pb.resetBasePositionAndOrientation(held, out[2:5], out[5:], client_id)
            pb.resetBaseVelocity(held, linear, angular, client_id)

    def _follow(self, i: int) -> _Followed:
        body = self.scene.bodies[i]
        vertices = (body.vertices - self.world.centres[i]) @ body.principal[1]
        watch = _Watch(self.world.place(i), self.physics)
        return _Followed(body, vertices, watch, [False] * len(self._palm))


def _near(scene: Scene, pose: Floats, gripper: Gripper, nudge: float) -> list[int]:
    """The bodies that the gripper may touch, with the one nearest to its pads first."""
    if len(scene.bodies) == 1:
        return [0]
    boxes = np.array(gripper.boxes())
    low, high = (boxes[:, :3] - boxes[:, 3:]).min(axis=0), (boxes[:, :3] + boxes[:, 3:]).max(axis=0)
    pads, found = np.add(ORIGIN, (0, 0, gripper.pad_depth + nudge)), []
    high[2] += nudge
    for i, (body, to_gripper) in enumerate(
        zip(scene.bodies, np.linalg.inv(pose) @ scene.poses, strict=True)
    ):
        points = body.vertices @ to_gripper[:3, :3].T + to_gripper[:3, 3]
        apart = np.maximum(points.min(axis=0) - high, low - points.max(axis=0)).max()
        found.append((apart > NEIGHBOURHOOD, np.linalg.norm(points - pads, axis=1).min(), i))
    first, *rest = sorted(found)
    return [first[2], *(i for far, _, i in rest if not far)]
