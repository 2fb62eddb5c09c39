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
from grasp_sim.robot import APPROACH, HOLDING_FORCE, LIFT, LIFT_MASS, STEPS_A_CHECK, Robot, box_gaps
from grasp_sim.scene import Scene
from grasp_sim.trial import TRIAL, Frame, Trial, begin, conclude, has_settled, observe
from grasp_sim.world import Place, World, between

SOLVER_RESIDUAL = 1e-5
"""The solver stops once no contact's speed, in m/s, changes by the square root of this."""
NEIGHBOURHOOD = 0.02
"""A body that starts further than this from the gripper meets it by its pieces, in metres."""
MOST_FORCE_PER_KG = 400.0
"""The most closing force that the solver can pass through a body, in N/kg.

A lighter body is given more mass. Its loads stay those of its true mass.
"""
THIN_WIDTH = 0.0015
"""The pads would sink through a grip narrower than this, in metres, at the usual step."""
FINE_STEP_FACTOR = 16
"""A grip narrower than `THIN_WIDTH` is simulated in steps that are this many times shorter."""
LIGHT_MASS = 0.02
"""`THIN_WIDTH` is doubled for a body that weighs less than this many kilograms."""
PALM_RANGE = 0.001
"""A box of the palm collides once a triangle may come this near within a check, in metres."""
PALM_LEEWAY = 0.01
"""A body may move this far, in metres, before a palm box that is near it is measured again."""
SPINNING_SPEED = 0.3
"""A body that turns more slowly than this, in rad/s, has no creep to speak of."""
CHECKS_A_COUPLING = 2
"""Sliding and twisting friction are coupled again after a body has spun for this many checks."""

Contact = tuple[Any, ...]
"""A contact point, as PyBullet's `getContactPoints` gives it.

Items 1 and 2 are the two bodies, 3 is the first one's link, 6 the point on the second, 7 the
normal, and 9 the normal force. Items 10 to 13 are two friction forces, each with its direction.
"""


class _Watch:
    """Follows one body in the gripper's frame, from where it is when the fingers start to close."""

    def __init__(self, start: Place, physics: Physics) -> None:
        self.start = self.closed = self.last = start
        """The body's last place before any load."""
        self.limits = physics.max_shift, physics.max_turn
        self.loaded = False
        self.trial = np.zeros((), TRIAL)[()]
        begin(self.trial)

    def see(self, place: Place, finger_speed: float) -> None:
        """Records where the body is now."""
        self.last = place
        if not self.loaded:
            self.closed = place
        observe(self.trial, between(self.start, place), self.limits, finger_speed, self.loaded)

    def report(self, trial: Trial, kept: bool, body: int) -> None:
        """Writes what was seen, and the verdict, into a trial's record."""
        for name in ("outcome", "shift", "turn", "turn_in_grip"):
            trial[name] = self.trial[name]
        trial["motion"] = between(self.start, self.closed), between(self.closed, self.last)
        conclude(trial, kept, self.loaded, body)


@dataclass
class _Followed:
    """A body near the gripper."""

    body: Body
    vertices: Floats
    """Its vertices about the centre of mass, along its principal axes."""
    watch: _Watch
    near_palm: list[bool]
    """Whether it is near each box of the palm."""
    leeway: float = 0.0
    """How far it may move before `near_palm` can change, in metres."""
    state: tuple[Place, Numbers, Numbers, Numbers] = field(init=False)
    """Its place, its linear and angular velocity, and its velocity as the gripper sees it."""


class Attempt:
    """One grasp in PyBullet. Time advances by checks, and the bodies are observed after each."""

    def __init__(
        self,
        client: Client,
        scene: Scene,
        pose: Floats,
        gripper: Gripper,
        physics: Physics,
        motion: Motion,
        error: Error,
        push_distance: float = 0.0,
        frames: list[Frame] | None = None,
    ) -> None:
        """Sets up the scene with the open gripper at `pose`, and pushes in up to `push_distance`.

        If `frames` is a list, a frame is added to it at each check.
        """
        self.scene = scene
        self.gripper = gripper
        self.physics = physics
        self.motion = motion
        self.client_id = client.id
        self.check_seconds = STEPS_A_CHECK / motion.rate
        self.frames = frames
        self.phase = "approach"
        self.opening = gripper.stroke / 2

        # Make the world, with the bodies in it.
        near = _bodies_near(scene, pose, gripper, push_distance)
        lightest = gripper.force / MOST_FORCE_PER_KG
        self.world = World(client, scene, physics, pose, near, lightest, error)
        client.set(fixedTimeStep=self.check_seconds, numSubSteps=STEPS_A_CHECK)
        client.set(numSolverIterations=motion.iterations, solverResidualThreshold=SOLVER_RESIDUAL)

        # Add the open gripper, on an arm if it has to move.
        self._retreat = retreat_of(physics, motion, self.world.up)
        self._lifts_in_scene = scene.table and (scene.cluttered or self._retreat.backs_out)
        """Whether an arm really lifts the body. If not, the gripper stays and gravity changes."""
        self._torsion = physics.torsion / physics.friction
        arm = self._retreat.direction if push_distance or self._lifts_in_scene else None
        self.robot = Robot(client, gripper, self._torsion, arm)
        self.robot.open(self.opening)
        self.robot.squeeze(0)

        # Start the records that the checks keep during the trial.
        self._palm = np.array(gripper.palm_boxes)
        self._coupling_output = np.empty(9)
        self._followed = {i: self._follow(i) for i in near}
        self._creep = physics.creep
        self._travel = np.zeros(3)
        """How far the arm has moved the gripper, in the hand frame at the start."""
        self._spinning_checks = 0
        self._felt_acceleration = list[float]()
        """The held body's acceleration less gravity, or empty until an arm lifts it."""
        self._places_before_lift: list[Place] = []
        self.held = near[0]
        """The body that the fingers press hardest."""
        self._thin_width = THIN_WIDTH * (2 if scene.bodies[self.held].mass < LIGHT_MASS else 1)
        """The width under which the steps become finer, or minus infinity once they have."""
        self._observe()
        if push_distance:
            self._come_in(push_distance)

    @property
    def pose(self) -> Floats:
        """Where the gripper is now, in the scene."""
        pose = self.world.pose.copy()
        pose[:3, 3] += pose[:3, :3] @ self._travel
        return pose

    def left_scene(self) -> Scene:
        """Returns the scene that the attempt leaves.

        If the lift was not run in the scene, the body is where the fingers closed on it.
        """
        return self.world.scene(self._places_before_lift)

    def grasp(self, stops: Numbers, trial: Trial) -> None:
        """Closes, then lifts or shakes, and fills in the `trial`.

        `stops` are the x at which the -x and the +x pad first touch.
        """
        for i, followed in self._followed.items():
            followed.watch = _Watch(self._relative(self.world.place(i)), self.physics)
        if stops[1] - stops[0] < self._thin_width:
            self._step_finely()
        held = self._close(stops)
        if held and self._lifts_in_scene:
            held = self._lift() and self._step_until_settled(self.motion.hold, least_checks=2)
        elif held:
            if self.scene.table:
                self._places_before_lift = self.world.places()
                self.world.remove_table()
            up = self.world.up if self.scene.table else None
            held = all(self._apply_load(load) for load in loads_of(self.physics, self.motion, up))

        # The body is kept if both fingers still press, and are not too close together.
        near = {self.world.ids[i] for i in self._followed}
        points = [point for point in self._contacts() if point[2] in near]
        held &= {point[3] for point in points} >= set(self.robot.fingers)
        self._choose_held(points)
        wide = not self.motion.least_width or 2 * self.opening > self.motion.least_width
        self._followed[self.held].watch.report(trial, held and wide, self.held)

    def _come_in(self, distance: float) -> None:
        """Pushes the open gripper in until it has gone `distance`, or something holds it back."""
        robot = self.robot
        stalled = 0
        weight = -self.world.up[2] * GRAVITY * WRIST_MASS
        robot.drive((APPROACH,), TOUCHING_SPEED, max(self.motion.push - weight, weight))
        patience = round(STALLED_SECONDS / self.check_seconds)
        while (
            self._travel[2] < distance - TOUCHING_SPEED * self.check_seconds and stalled < patience
        ):
            before = self._travel[2]
            self._step()
            stalled += self._travel[2] - before < STALLED_SPEED * self.check_seconds
        robot.drive((APPROACH,), 0, HOLDING_FORCE)

    def _close(self, stops: Numbers) -> bool:
        """Closes the fingers from their first touch on. Returns false if the body is lost."""
        self.phase = "closing"
        self.opening = min(max(-stops[0], stops[1]), self.opening)
        self.robot.open(self.opening)
        self.robot.squeeze(TOUCHING_SPEED)
        seconds = self.opening / TOUCHING_SPEED + LOAD_SECONDS
        held = self._step_until_settled(seconds, least_checks=2)
        self.robot.squeeze(GRIPPING_SPEED)
        return held

    def _step_finely(self) -> None:
        """Shortens the time step, and sets the fingers' drive again, since that depends on it."""
        self.check_seconds /= FINE_STEP_FACTOR
        self._thin_width = -math.inf
        self.world.client.set(fixedTimeStep=self.check_seconds)
        self.robot.squeeze(TOUCHING_SPEED if self.phase == "closing" else GRIPPING_SPEED)

    def _apply_load(self, load: Load) -> bool:
        """Loads a lone body as its true mass would. Returns false if the body is lost."""
        self._begin_load(load.name)
        share = self.scene.bodies[0].mass / self.world.masses[0]
        self.world.set_gravity(share * load.acceleration)
        return self._step_until_settled(float(load.seconds), least_checks=1)

    def _lift(self) -> bool:
        """Draws the body out with the arm, which speeds up evenly. Returns false if it is lost."""
        self._begin_load("lifting")
        _, direction, gravity, acceleration, seconds = self._retreat
        self.world.set_gravity(gravity)
        self.robot.drive((LIFT,), 50, LIFT_MASS * float(acceleration - gravity @ direction))
        self._felt_acceleration = (acceleration * direction - gravity).tolist()
        for check in range(round(seconds / self.check_seconds)):
            self._step(couple=not check)
            if self._has_lost():
                return False
        self.robot.drive((LIFT,), self.robot.joint(LIFT)[1], LIFT_MASS * HOLDING_FORCE)
        self._felt_acceleration = (-gravity).tolist()
        return True

    def _carry_added_mass(self) -> None:
        """Bears the mass that was added to the held body, so that the pads bear only its own."""
        added_mass = self.world.masses[self.held] - self.scene.bodies[self.held].mass
        if added_mass:
            force = [added_mass * a for a in self._felt_acceleration]
            where = self._followed[self.held].state[0][0]
            body = self.world.ids[self.held]
            pb.applyExternalForce(body, -1, force, where, pb.WORLD_FRAME, self.client_id)

    def _has_lost(self) -> bool:
        """Says whether the fingers have met, or have nothing left between them."""
        if self._finger_velocity > -TOUCHING_SPEED / 2 or self._contacts():
            return self.opening < FINGERS_MET
        # Each box of a finger is widened to span both fingers and the gap between them.
        way = np.array(self.gripper.finger_boxes)
        way[:, 3] = self.opening + way[:, 0] + way[:, 3]
        way[:, 0] = 0
        gaps = (self._gaps(followed, way) for followed in self._followed.values())
        return self.opening < FINGERS_MET or min(map(min, gaps)) > 0

    def _begin_load(self, name: str) -> None:
        self.phase = name
        for followed in self._followed.values():
            followed.watch.loaded = True

    def _step_until_settled(self, seconds: float, least_checks: int) -> bool:
        """Steps until the body has settled or the time is up. Returns false if it is lost."""
        speed_before = 0.0
        check = 0
        while seconds > self.check_seconds / 2:
            # A wire that lies aslant is wide at first, and then turns.
            next_width = 2 * (self.opening - TOUCHING_SPEED * self.check_seconds)
            if next_width < self._thin_width:
                self._step_finely()
            check += 1
            seconds -= self.check_seconds
            speed = self._step(couple=check == 1)
            if self._has_lost():
                return False
            if check >= least_checks and has_settled(speed, speed_before):
                break
            speed_before = speed
        return True

    def _step(self, couple: bool = False) -> float:
        """Advances one check, and returns the pace of the held body, as `has_settled` takes it."""
        if self._felt_acceleration:
            self._carry_added_mass()
        pb.stepSimulation(self.client_id)
        moving, turning = self._observe()
        self._spinning_checks += turning > SPINNING_SPEED
        if couple or self._spinning_checks == CHECKS_A_COUPLING:
            self._couple_friction(self._spinning_checks * self.check_seconds)
            self._spinning_checks = 0
        return moving / self._creep[0] + turning / self._creep[1]

    def _observe(self) -> tuple[float, float]:
        """Records the bodies as the gripper sees them.

        Returns the held body's linear speed plus the fingers', and its angular speed.
        """
        self.opening, self._finger_velocity = self.robot.joint(self.robot.fingers[0])
        closing = abs(self._finger_velocity)
        self._travel, gripper_velocity = self.robot.travel() or (self._travel, None)
        for i, followed in self._followed.items():
            place = self.world.place(i)
            linear, angular = self.world.velocity(i)
            relative = place
            slip = linear
            if gripper_velocity is not None:
                relative = self._relative(place)
                slip = (linear - gripper_velocity).tolist()
            moving = math.hypot(*slip)
            turning = math.hypot(*angular)
            followed.watch.see(relative, closing)
            stride = (moving + turning * followed.body.radius) * self.check_seconds
            followed.leeway -= stride
            if followed.leeway <= stride:
                self._update_palm(followed, PALM_RANGE + stride)
            followed.state = place, linear, angular, slip
            if i == self.held:
                speeds = moving + closing, turning
        if self.frames is not None:
            poses = self.world.poses(self.world.places())
            self.frames.append(
                Frame(poses, self.pose, self.opening, self.check_seconds, self.phase)
            )
        return speeds

    def _relative(self, place: Place) -> Place:
        """Returns a place in the world as the moving gripper sees it."""
        return (place[0] - self._travel).tolist(), place[1]

    def _gaps(self, followed: _Followed, boxes: Floats) -> list[float]:
        """Returns a lower bound on the body's distance from each box in the hand frame."""
        position, turn = followed.watch.last
        place = np.array((*position, *pb.getMatrixFromQuaternion(turn)))
        gaps: list[float] = box_gaps(followed.vertices, followed.body.faces, place, boxes).tolist()
        return gaps

    def _update_palm(self, followed: _Followed, notice: float) -> None:
        """Lets only those boxes of the palm collide that some body is near."""
        gaps = self._gaps(followed, self._palm)
        followed.leeway = min(PALM_LEEWAY if gap < notice else gap - PALM_RANGE for gap in gaps)
        near = [gap < notice for gap in gaps]
        if near != followed.near_palm:
            followed.near_palm = near
            each = (other.near_palm for other in self._followed.values())
            self.robot.use_palm([any(box) for box in zip(*each, strict=True)])

    def _contacts(self) -> list[Contact]:
        """Returns the contacts at which a finger presses."""
        points = pb.getContactPoints(self.robot.id, physicsClientId=self.client_id)
        return [p for p in points if p[9] > 0 and p[3] in self.robot.fingers]

    def _choose_held(self, points: Sequence[Contact]) -> None:
        """Makes `held` the body that these contacts press hardest."""
        ids = self.world.ids
        forces = {i: sum(p[9] for p in points if p[2] == ids[i]) for i in self._followed}
        hardest_pressed = max(forces, key=forces.__getitem__)
        if forces[hardest_pressed] > forces[self.held]:
            self.held = hardest_pressed

    def _couple_friction(self, seconds: float) -> None:
        """Updates the pads' twisting friction, and moves the held body by `seconds` of creep."""
        world = self.world
        client_id = self.client_id
        fingers = self.robot.fingers
        points = self._contacts()
        if len(self._followed) > 1:
            self._choose_held(points)
        if not self._torsion:
            return
        (position, turn), linear, angular, slip = self._followed[self.held].state
        held = world.ids[self.held]
        numbers = [*position, *turn, *angular, *slip]  # As `soft_finger.couple` reads them.
        for p in points:
            if p[2] == held:
                numbers += (p[3] - fingers[0], p[9], *p[6], *p[7], p[10], *p[11], p[12], *p[13])
        friction = world.friction(self.scene.bodies[self.held])
        step = self.check_seconds / STEPS_A_CHECK
        radius = self._torsion
        creeps = soft_finger.couple(
            np.array(numbers), friction, radius, seconds, step, self._coupling_output
        )
        coupled = self._coupling_output.tolist()
        for finger, torsion in zip(fingers, coupled, strict=False):
            pb.changeDynamics(
                self.robot.id, finger, spinningFriction=torsion, physicsClientId=client_id
            )
        if creeps and seconds:
            pb.resetBasePositionAndOrientation(held, coupled[2:5], coupled[5:], client_id)
            pb.resetBaseVelocity(held, linear, angular, client_id)

    def _follow(self, i: int) -> _Followed:
        body = self.scene.bodies[i]
        vertices = (body.vertices - self.world.centres[i]) @ body.principal[1]
        watch = _Watch(self.world.place(i), self.physics)
        return _Followed(body, vertices, watch, [False] * len(self._palm))


def _bodies_near(scene: Scene, pose: Floats, gripper: Gripper, push_distance: float) -> list[int]:
    """Returns the bodies that the gripper may touch, with the one nearest to its pads first."""
    if len(scene.bodies) == 1:
        return [0]
    boxes = np.array(gripper.boxes())
    low, high = (boxes[:, :3] - boxes[:, 3:]).min(axis=0), (boxes[:, :3] + boxes[:, 3:]).max(axis=0)
    pads = np.add(ORIGIN, (0, 0, gripper.pad_depth + push_distance))
    found = []
    high[2] += push_distance
    for i, (body, to_gripper) in enumerate(
        zip(scene.bodies, np.linalg.inv(pose) @ scene.poses, strict=True)
    ):
        points = body.vertices @ to_gripper[:3, :3].T + to_gripper[:3, 3]
        apart = np.maximum(points.min(axis=0) - high, low - points.max(axis=0)).max()
        found.append((apart > NEIGHBOURHOOD, np.linalg.norm(points - pads, axis=1).min(), i))
    nearest, *rest = sorted(found)
    return [nearest[2], *(i for far, _, i in rest if not far)]
