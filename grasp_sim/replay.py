"""Runs a pick in MuJoCo, as a second opinion on PyBullet's.

It shares the protocol with `Simulator`, and none of its geometry, contacts or savings.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import lru_cache

import mujoco
import numpy as np

from grasp_sim import mjcf
from grasp_sim.arrays import Floats
from grasp_sim.body import Body
from grasp_sim.gripper import Box, Gripper
from grasp_sim.mjcf import CHECK_SECONDS, FINGER_MASS
from grasp_sim.protocol import GRAVITY, LOAD_SECONDS, ROBOT, TOUCHING_SPEED, Motion, Physics
from grasp_sim.scene import Scene

CLOSING_SECONDS = 0.1
"""The least time for which the fingers squeeze with their whole force before any load."""
LONGEST_CLOSING = 1.0
"""The most seconds that the fingers get to close, and then again to stop."""
STOPPED_SPEED = 0.001
"""A finger that moves more slowly than this, in m/s, has stopped."""
FINGERS_MET = -0.0005
"""A finger this far from the middle, in metres, has passed the other: the gripper is empty."""
WRIST_MASS = 0.5
"""The mass that the arm moves besides the fingers, in kilograms."""
RIGID_INERTIA = 1e4
"""The inertia that makes a joint keep its speed whatever pushes on it, in kilograms."""

LIFT = 0
"""The arm's joint that draws an object out."""
APPROACH = 1
"""The arm's joint that brings the gripper in."""
RIGHT = 2
"""The joint of the +x finger."""
LEFT = 3
"""The joint of the -x finger."""
BODIES = 4
"""Where the bodies' free joints start in `qpos`. Each has seven numbers."""


def replay_pick(
    scene: Scene,
    pose: Floats,
    gripper: Gripper,
    physics: Physics,
    motion: Motion = ROBOT,
    step: float = 0.0005,
) -> bool:
    """Says whether a pick keeps a body. The arguments are those of `Simulator` and of its `pick`.

    Compiling a model costs as much as a pick, so keep the picks of the same bodies together.
    """
    replay = _replay_of(scene.bodies, scene.walls, scene.table, gripper, physics, step)
    return replay.run(scene.poses, pose, motion)


class _Replay:
    """A gripper on an arm, among bodies. The world is the scene's frame."""

    def __init__(
        self,
        bodies: Sequence[Body],
        walls: Sequence[Box],
        table: bool,
        gripper: Gripper,
        physics: Physics,
        step: float,
    ) -> None:
        self.gripper = gripper
        self.physics = physics
        self.table = table
        self.lone = len(bodies) == 1 and not walls
        arm = 2 * f'<joint type="slide" armature="{RIGID_INERTIA}"/>'
        arm += mjcf.inertial(WRIST_MASS, 1e-3 * np.eye(3)) + mjcf.hand(asdict(gripper))
        assets = ""
        world = f'<body name="hand" gravcomp="1">{arm}</body>'
        for i, body in enumerate(bodies):
            friction = body.friction or physics.friction
            pads = mjcf.friction(friction, physics.torsion * friction / physics.friction)
            teeth = mjcf.teeth(body.vertices, body.faces)
            hulls = body.pieces if body.pieces and not self.lone else [body.vertices]
            surface = mjcf.meshes(f"tooth{i}_", teeth, "tooth", f'priority="1" {pads}')
            pieces = mjcf.meshes(f"piece{i}_", hulls, "piece", mjcf.friction(physics.body_friction))
            assets += surface[0] + pieces[0]
            inertial = mjcf.inertial(body.mass, body.inertia)
            world += f"<body><freejoint/>{inertial}{surface[1]}{pieces[1]}</body>"
        if table:
            world += '<geom class="fixture" type="plane" size="1 1 1"/>'
            world += mjcf.boxes(walls, "fixture")
        self.model = mjcf.model_of(step, mjcf.friction(physics.table_friction), assets, world)
        self.data = mujoco.MjData(self.model)

    def run(self, poses: Floats, pose: Floats, motion: Motion) -> bool:
        """Says whether the grasp at `pose` keeps a body, when the bodies start at `poses`."""
        model = self.model
        data = self.data
        up = np.array([0.0, 0, 1])
        mujoco.mj_resetData(model, data)
        for row, placed in zip(data.qpos[BODIES:].reshape(-1, 7), poses, strict=True):
            row[:3] = placed[:3, 3]
            mujoco.mju_mat2Quat(row[3:], placed[:3, :3].ravel())
        backs_out = motion.backs_out > 0 and -pose[2, 2] > math.cos(motion.backs_out)
        model.body("hand").pos = pose[:3, 3]
        model.opt.gravity = -GRAVITY * self.table * up
        mujoco.mju_mat2Quat(model.body("hand").quat, pose[:3, :3].ravel())
        model.jnt_axis[LIFT] = -up if backs_out else pose[2, :3]
        data.qpos[[RIGHT, LEFT]] = self.gripper.stroke / 2
        if not (self._come_in(motion) and self._close()):
            return False
        held = self._lift(motion, backs_out) if self.table else self._shake(pose)
        return (
            held and mjcf.pinched(model, data) and bool(2 * data.qpos[RIGHT] > motion.least_width)
        )

    def _come_in(self, motion: Motion) -> bool:
        """Brings the open gripper in. Returns false if it touches something where it starts."""
        model = self.model
        data = self.data
        hand = model.body_rootid[model.geom_bodyid] == model.body("hand").id
        model.geom_margin[hand] = model.body_margin[model.geom_bodyid[hand]] = motion.margin
        blocked = self._touched_at(-motion.standoff)
        first_touch = self._free_until(-motion.standoff, bool)
        fixture_touch = self._free_until(first_touch, lambda touched: 0 in touched)
        model.geom_margin[hand] = 0
        data.qpos[APPROACH] = first_touch
        if motion.push and self.table and not blocked:
            model.dof_armature[[APPROACH, RIGHT, LEFT]] = 0, RIGID_INERTIA, RIGID_INERTIA
            deadline = (fixture_touch - first_touch) / TOUCHING_SPEED + CLOSING_SECONDS / 2
            while data.qpos[APPROACH] < fixture_touch and data.time < deadline:
                self._servo([APPROACH], TOUCHING_SPEED, WRIST_MASS + 2 * FINGER_MASS, motion.push)
            model.dof_armature[[APPROACH, RIGHT, LEFT]] = RIGID_INERTIA, 0, 0
            data.qvel[APPROACH] = data.qfrc_applied[APPROACH] = 0
        return not blocked

    def _free_until(self, start: float, stopped: Callable[[set[int]], bool]) -> float:
        """Finds how far in the gripper gets before what it touches has `stopped` it, to 0.1 mm."""
        for stride in (0.002, 0.0001):
            while start < 0 and not stopped(self._touched_at(min(start + stride, 0))):
                start = min(start + stride, 0)
        return start

    def _touched_at(self, place: float) -> set[int]:
        """Puts the gripper at this `place` along its approach, and returns what it touches."""
        self.data.qpos[APPROACH] = place
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_collision(self.model, self.data)
        return mjcf.touched(self.model, self.data, "hand", "right", "left")

    def _servo(self, joints: list[int], speed: float, mass: float, force: float) -> None:
        """Takes one step with the joints driven at this speed, as far as the force allows."""
        model = self.model
        data = self.data
        needed = mass * (speed - data.qvel[joints]) / model.opt.timestep / 2
        needed += model.dof_damping[joints] * speed - data.qfrc_constraint[joints]
        data.qfrc_applied[joints] = np.clip(needed.mean(), -force, force)
        mujoco.mj_step(model, data)

    def _close(self) -> bool:
        """Closes slowly until the fingers are held back, and then with all their force.

        Returns false if they meet, or are never held back.
        """
        data = self.data
        force = self.gripper.force
        data.time = 0
        data.qvel[[RIGHT, LEFT]] = -TOUCHING_SPEED
        while data.qfrc_applied[RIGHT] > -force or data.qvel[RIGHT] < -TOUCHING_SPEED / 4:
            self._servo([RIGHT, LEFT], -TOUCHING_SPEED, FINGER_MASS, force)
            if data.qpos[RIGHT] < FINGERS_MET or data.time > LONGEST_CLOSING:
                return False
        held = self._wait(CLOSING_SECONDS)
        data.time = 0  # The time limit starts anew after that wait.
        while held and abs(data.qvel[RIGHT]) > STOPPED_SPEED and data.time < LONGEST_CLOSING:
            held = self._wait(CHECK_SECONDS)
        return held

    def _shake(self, pose: Floats) -> bool:
        """Loads the body both ways along each axis of the gripper. Returns false if it is lost."""
        for axis in pose[:3, :3].T:
            for sign in (1, -1):
                self.model.opt.gravity = sign * self.physics.acceleration * axis
                if not self._wait(LOAD_SECONDS):
                    return False
        return True

    def _lift(self, motion: Motion, backs_out: bool) -> bool:
        """Lifts and holds the body, and returns false if it is lost.

        A lone body hangs free at once, as in a sweep's trial. Among others it is drawn out.
        """
        model = self.model
        data = self.data
        acceleration = self.physics.acceleration
        if self.lone and not backs_out:
            data.qpos[[LIFT, BODIES + 2]] += 1
            model.opt.gravity[2] = -acceleration
            held = self._wait(LOAD_SECONDS)
            model.opt.gravity[2] = -GRAVITY
        else:
            lift_acceleration = max(acceleration - GRAVITY, 2 * motion.retreat)
            data.qfrc_applied[LIFT] = RIGID_INERTIA * lift_acceleration
            held = self._wait(math.sqrt(2 * motion.retreat / lift_acceleration))
            data.qfrc_applied[LIFT] = 0
        return held and self._wait(motion.hold)

    def _wait(self, seconds: float) -> bool:
        """Simulates this long, but returns false as soon as the fingers have met."""
        for _ in range(round(seconds / CHECK_SECONDS)):
            mujoco.mj_step(self.model, self.data, round(CHECK_SECONDS / self.model.opt.timestep))
            if self.data.qpos[RIGHT] < FINGERS_MET:
                return False
        return True


_replay_of = lru_cache(maxsize=2)(_Replay)
