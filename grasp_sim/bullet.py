"""A trial in PyBullet. Nothing else in the package touches the engine.

docs/protocol.md gives the reason for each contact setting.
"""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pybullet as pb

from grasp_sim.gripper import Gripper
from grasp_sim.protocol import GRAVITY, LOAD_DIRECTIONS, LOAD_SECONDS, Outcome, Physics
from grasp_sim.solid import Floats, Solid

PAD_STIFFNESS, PAD_DAMPING = 6e4, 10.0  # Of each contact point, in N/m and N s/m.
FINGER_MASS = 0.1
CLOSING_SPEED, CLOSING_SECONDS = 0.05, 0.1
START_GAP = 1e-4  # Between each finger and its first contact.
STEPS_A_CHECK = 2
FINGERS = (0, 1)
TABLE = np.array([[0, 0, -0.05, 1, 1, 0.05]])
AWAY = (100, 0, 0), (0, 0, 0, 1)

# Speeds, as the share of the limits that the object would use up in a second.
SLOW, STILL = 0.5, 0.1


class SimulationError(RuntimeError):
    """The engine lost the object. This is never a label."""


@dataclass(frozen=True)
class Solver:
    """How finely a trial is computed."""

    rate: int
    """Steps a second."""
    iterations: int


QUICK = Solver(rate=250, iterations=20)
FINE = Solver(rate=500, iterations=50)
FINEST = Solver(rate=1000, iterations=100)


class Rig:
    """A fixed hand and one solid, in a world of their own that is the hand frame."""

    def __init__(
        self,
        solid: Solid,
        gripper: Gripper,
        physics: Physics,
        boxes: Floats | None = None,
        placement: Floats | None = None,
    ) -> None:
        """`boxes` replaces the solid's own merged boxes as its collision shape.

        With a `placement` the solid rests on a table, and without one it floats.
        """
        self.gripper, self.physics, self.placement = gripper, physics, placement
        self.client = client = pb.connect(pb.DIRECT)
        self._solver: Solver | None = None
        pb.setPhysicsEngineParameter(
            frictionERP=0.5,
            contactSlop=0,
            contactBreakingThreshold=0.002,
            deterministicOverlappingPairs=1,
            enableFileCaching=0,
            physicsClientId=client,
        )
        self.hand = self._load(_hand_urdf(gripper), fixed=True)
        shape = solid.boxes if boxes is None else boxes
        self.body = self._load(_link("solid", solid.mass, solid.inertia, shape), fixed=False)
        # PyBullet places a body by its principal axes, not by its link's frame.
        principal = pb.getBasePositionAndOrientation(self.body, client)[1]
        self._principal = np.reshape(pb.getMatrixFromQuaternion(principal), (3, 3))

        zero = (0, 0, 0)
        gear = pb.createConstraint(
            self.hand, 0, self.hand, 1, pb.JOINT_GEAR, (1, 0, 0), zero, zero, physicsClientId=client
        )
        pb.changeConstraint(gear, gearRatio=-1, erp=0.5, maxForce=1e4, physicsClientId=client)
        in_vacuum = {"linearDamping": 0, "angularDamping": 0, "physicsClientId": client}
        pb.changeDynamics(self.body, -1, lateralFriction=1, **in_vacuum)  # Frictions multiply.
        surfaces = [(self.hand, link) for link in (-1, *FINGERS)]
        if placement is not None:
            self.table = self._load(_link("table", 0, np.zeros((3, 3)), TABLE), fixed=True)
            surfaces.append((self.table, -1))
        for body, link in surfaces:
            pb.changeDynamics(
                body,
                link,
                lateralFriction=physics.friction,
                frictionAnchor=1,
                contactStiffness=PAD_STIFFNESS,
                contactDamping=PAD_DAMPING,
                **in_vacuum,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pb.disconnect(self.client)

    def trial(
        self, pose: Floats, width: float, solver: Solver = FINE, *, stop_at_rest: bool = True
    ) -> Outcome:
        """Close on the solid and load it. The result does not depend on earlier trials.

        With `stop_at_rest`, each phase ends as soon as the solid has settled under its load.
        """
        client, body = self.client, self.body
        max_shift, max_turn = self.physics.max_shift, self.physics.max_turn
        self._use(solver)
        start, (qx, qy, qz, qw) = self._place(pose, width + 2 * START_GAP)
        least_cosine = math.cos(max_turn / 2)
        check = STEPS_A_CHECK / solver.rate

        for phase, load in enumerate(self._phases(pose)):
            pb.setGravity(*load, client)
            before = 0.0
            for tick in range(round((LOAD_SECONDS if phase else CLOSING_SECONDS) / check)):
                pb.stepSimulation(client)
                place, (x, y, z, w) = pb.getBasePositionAndOrientation(body, client)
                linear, angular = pb.getBaseVelocity(body, client)
                speed = math.hypot(*linear) / max_shift + math.hypot(*angular) / max_turn
                if not math.isfinite(speed):
                    raise SimulationError("PyBullet's solver diverged")
                if abs(x * qx + y * qy + z * qz + w * qw) < least_cosine:
                    return Outcome.TURNED_UNDER_LOAD if phase else Outcome.TURNED_ON_CLOSING
                if math.dist(place, start) > max_shift:
                    return Outcome.SHIFTED_UNDER_LOAD if phase else Outcome.SHIFTED_ON_CLOSING
                # A slip starts slowly too, so slow counts as settled only when slowing down.
                settled = speed < STILL or speed < min(SLOW, before)
                if stop_at_rest and settled and (phase or tick):
                    break
                before = speed

        points = pb.getContactPoints(self.hand, body, physicsClientId=client)
        pressing = {point[3] for point in points if point[9] > 0}
        return Outcome.HELD if pressing >= set(FINGERS) else Outcome.LOST_CONTACT

    def in_hand_frame(self, pose: Floats) -> tuple[list[float], list[float]]:
        """The solid's position and quaternion, as PyBullet takes them, for a grasp's pose."""
        to_hand = pose[:3, :3].T
        return (-to_hand @ pose[:3, 3]).tolist(), _quaternion((to_hand @ self._principal).tolist())

    def _phases(self, pose: Floats) -> Iterator[list[float]]:
        """Gravity in the hand frame: while closing, then for each load."""
        acceleration = self.physics.acceleration
        if self.placement is None:
            yield from ([acceleration * d for d in way] for way in ((0, 0, 0), *LOAD_DIRECTIONS))
            return
        to_hand = np.linalg.inv(self.placement @ pose)
        turn, down = _quaternion(to_hand[:3, :3].tolist()), -to_hand[:3, 2]
        pb.resetBasePositionAndOrientation(self.table, to_hand[:3, 3], turn, self.client)
        yield (GRAVITY * down).tolist()
        # As seen from a hand that speeds upwards, the table drops away and gravity grows.
        pb.resetBasePositionAndOrientation(self.table, *AWAY, self.client)
        yield (acceleration * down).tolist()

    def _place(self, pose: Floats, opening: float) -> tuple[list[float], list[float]]:
        """Put the solid at rest in the hand; returns its position and quaternion."""
        client = self.client
        # Cached contact points would carry one trial into the next. Parting the bodies drops them.
        pb.resetBasePositionAndOrientation(self.body, (0, 0, 100), (0, 0, 0, 1), client)
        pb.performCollisionDetection(client)
        for finger in FINGERS:
            pb.resetJointState(self.hand, finger, opening / 2, 0, client)
        position, quaternion = self.in_hand_frame(pose)
        pb.resetBasePositionAndOrientation(self.body, position, quaternion, client)
        return position, quaternion

    def _use(self, solver: Solver) -> None:
        if solver != self._solver:
            self._solver = solver
            pb.setPhysicsEngineParameter(
                fixedTimeStep=STEPS_A_CHECK / solver.rate,
                numSubSteps=STEPS_A_CHECK,
                numSolverIterations=solver.iterations,
                physicsClientId=self.client,
            )
            # PyBullet turns this force into an impulse now, by the time step of a whole call,
            # and then allows each substep all of it.
            pb.setJointMotorControlArray(
                self.hand,
                FINGERS,
                pb.VELOCITY_CONTROL,
                targetVelocities=[-CLOSING_SPEED] * 2,
                forces=[self.gripper.force / STEPS_A_CHECK] * 2,
                physicsClientId=self.client,
            )

    def _load(self, links: str, *, fixed: bool) -> int:
        """By way of URDF, the only way to give one link many boxes and a true inertia."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "body.urdf")
            path.write_text(f'<robot name="body">\n{links}</robot>\n')
            body = pb.loadURDF(
                str(path),
                useFixedBase=fixed,
                flags=pb.URDF_USE_INERTIA_FROM_FILE,
                physicsClientId=self.client,
            )
        return int(body)


def _quaternion(m: list[list[float]]) -> list[float]:
    """(x, y, z, w) of a rotation matrix, from the best conditioned row of 4 q q^T."""
    (a, b, c), (d, e, f), (g, h, i) = m
    rows = (
        (1 + a - e - i, b + d, c + g, h - f),
        (b + d, 1 - a + e - i, f + h, c - g),
        (c + g, f + h, 1 - a - e + i, d - b),
        (h - f, c - g, d - b, 1 + a + e + i),
    )
    row = rows[max(range(4), key=lambda k: rows[k][k])]
    length = math.hypot(*row)
    return [value / length for value in row]


def _link(name: str, mass: float, inertia: Floats, boxes: Floats) -> str:
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = inertia.tolist()
    lines = [
        f'<link name="{name}"><inertial><mass value="{mass}"/>',
        f'<inertia ixx="{xx}" ixy="{xy}" ixz="{xz}" iyy="{yy}" iyz="{yz}" izz="{zz}"/></inertial>',
        # Without a visual of its own, the link would get a copy of each box.
        '<visual><geometry><box size="0.001 0.001 0.001"/></geometry></visual>',
        *(
            f'<collision><origin xyz="{x} {y} {z}"/>'
            f'<geometry><box size="{2 * a} {2 * b} {2 * c}"/></geometry></collision>'
            for x, y, z, a, b, c in boxes.tolist()
        ),
        "</link>\n",
    ]
    return "\n".join(lines)


def _hand_urdf(gripper: Gripper) -> str:
    text = _link("palm", 0, np.zeros((3, 3)), np.array(gripper.palm_boxes))
    for name, sign in (("right", 1), ("left", -1)):
        boxes = np.array(gripper.finger_boxes) * (sign, 1, 1, 1, 1, 1)
        text += _link(name, FINGER_MASS, 1e-4 * np.eye(3), boxes)
        text += (  # A lower limit above the upper one means no limit.
            f'<joint name="{name}" type="prismatic"><parent link="palm"/><child link="{name}"/>'
            f'<axis xyz="{sign} 0 0"/><limit lower="1" upper="-1" effort="1" velocity="1"/>'
            "</joint>\n"
        )
    return text
