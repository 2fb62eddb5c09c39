"""A gripper in PyBullet, fixed or on an arm, in a world whose frame is its own at the start."""

import numpy as np
import pybullet as pb

from grasp_sim.arrays import Floats, Ints
from grasp_sim.client import ORIGIN, Client, Link
from grasp_sim.compiling import compiled_with
from grasp_sim.gripper import Gripper
from grasp_sim.protocol import FINGER_DAMPING, FINGER_MASS, WEAK_FORCE, WRIST_MASS
from grasp_sim.world import GRIPPER

STEPS_A_CHECK = 2
"""The number of PyBullet's steps in a check, which is the time between two looks at the world."""
CONTACT_STIFFNESS = 1e6
"""The stiffness of each contact point, in N/m. Under `WEAK_FORCE` it shrinks with the force."""
CONTACT_DAMPING = 5e3
"""The damping of each contact point, in N s/m. It shrinks likewise."""
LIFT = 0
"""The arm's joint that draws an object out."""
APPROACH = 1
"""The arm's joint that brings the gripper in."""
LIFT_MASS = 1000.0
"""The lift is so heavy, in kilograms, that a force gives it one acceleration whatever it holds."""
HOLDING_FORCE = 500.0
"""The force with which the wrist keeps its place, in newtons."""


class Robot:
    """The gripper as one PyBullet body: two geared fingers, the palm, and perhaps an arm."""

    def __init__(
        self, client: Client, gripper: Gripper, torsion: float, retreat: Floats | None
    ) -> None:
        """Adds the gripper to the world. It gets an arm only if there is a direction of `retreat`.

        `torsion` is the pads' twisting friction for a sliding friction of 1.
        """
        self.client = client
        self.gripper = gripper
        self._retreat = retreat
        scale = min(gripper.force / WEAK_FORCE, 1)

        # The links are the arm's two slides if there is an arm, the fingers, and the palm's boxes.
        arm = []
        if retreat is not None:
            arm = [Link(-1, LIFT_MASS, -1, retreat.tolist()), Link(-1, WRIST_MASS, LIFT, (0, 0, 1))]
        wrist = len(arm) - 1
        fingers = []
        for sign in (1, -1):
            boxes = tuple((sign * box[0], *box[1:]) for box in gripper.finger_boxes)
            fingers.append(Link(client.boxes(boxes), scale * FINGER_MASS, wrist, (sign, 0, 0)))
        palm = [Link(client.boxes((box,)), parent=wrist) for box in gripper.palm_boxes]
        self.id = client.add(-1, links=arm + fingers + palm)
        self.fingers = len(arm), len(arm) + 1
        """The links of the +x and the -x finger."""
        self._palm = dict.fromkeys(range(len(arm) + 2, len(arm) + 2 + len(palm)), False)
        """Whether each of the palm's links collides at present."""

        # Give every link the pads' surface. At first only the fingers collide.
        client.change(self.id, -1, linearDamping=0, angularDamping=0)
        for link in (*self.fingers, *self._palm):
            client.filter(self.id, link, GRIPPER * (link in self.fingers))
            client.change(
                self.id,
                link,
                lateralFriction=1,
                spinningFriction=torsion,
                contactStiffness=scale * CONTACT_STIFFNESS,
                contactDamping=scale * CONTACT_DAMPING,
                jointDamping=scale * FINGER_DAMPING * (link in self.fingers),
            )

        # A gear keeps the fingers centred, and the arm holds still until it is driven.
        right, left = self.fingers
        gear = pb.createConstraint(
            self.id, right, self.id, left, pb.JOINT_GEAR, (1, 0, 0), ORIGIN, ORIGIN,
            physicsClientId=self.client.id,
        )  # fmt: skip
        pb.changeConstraint(
            gear, gearRatio=-1, erp=0.5, maxForce=1e4, physicsClientId=self.client.id
        )
        if arm:
            self.drive((LIFT,), 0, LIFT_MASS * HOLDING_FORCE)
            self.drive((APPROACH,), 0, HOLDING_FORCE)

    def drive(self, joints: tuple[int, ...], speed: float, force: float) -> None:
        """Drives joints at this speed, with at most this force.

        The force is divided among a check's steps, since PyBullet turns it into an impulse for the
        whole check, and then allows each step that.
        """
        pb.setJointMotorControlArray(
            self.id,
            joints,
            pb.VELOCITY_CONTROL,
            targetVelocities=[speed] * len(joints),
            forces=[force / STEPS_A_CHECK] * len(joints),
            physicsClientId=self.client.id,
        )

    def squeeze(self, speed: float) -> None:
        """Closes the fingers at this speed, with at most the gripper's force."""
        self.drive(self.fingers, -speed, self.gripper.force)

    def open(self, opening: float) -> None:
        """Puts each finger this far from the middle."""
        for finger in self.fingers:
            pb.resetJointState(self.id, finger, opening, 0, self.client.id)

    def joint(self, joint: int) -> tuple[float, float]:
        """Returns a joint's position and velocity."""
        position, speed, _, _ = pb.getJointState(self.id, joint, self.client.id)
        return position, speed

    def travel(self) -> tuple[Floats, Floats] | None:
        """Returns how far the arm has moved the gripper and its velocity, or None with no arm."""
        if self._retreat is None:
            return None
        travel = np.outer(self.joint(LIFT), self._retreat)
        travel[:, 2] += self.joint(APPROACH)
        return travel[0], travel[1]

    def use_palm(self, wanted: list[bool]) -> None:
        """Lets only the `wanted` boxes of the palm collide, since each costs much time."""
        for link, use in zip(self._palm, wanted, strict=True):
            if use != self._palm[link]:
                self._palm[link] = use
                self.client.filter(self.id, link, GRIPPER * use)


@compiled_with(fastmath={"nnan", "nsz"})
def box_gaps(vertices: Floats, faces: Ints, place: Floats, boxes: Floats) -> Floats:
    """Returns a lower bound on each box's distance from the triangles.

    `place` is the body's position, and then its rotation matrix by rows. A box is taken to reach
    back without end along -z.
    """
    points = np.empty_like(vertices)
    gaps = np.full(len(boxes), 1e9)
    for v in range(len(vertices)):
        x, y, z = vertices[v, 0], vertices[v, 1], vertices[v, 2]
        for i in range(3):
            row = 3 + 3 * i
            points[v, i] = place[i] + place[row] * x + place[row + 1] * y + place[row + 2] * z
    for f in range(len(faces)):
        i, j, k = faces[f, 0], faces[f, 1], faces[f, 2]
        lowest = min(points[i, 2], points[j, 2], points[k, 2])
        for b in range(len(boxes)):
            gap = lowest - boxes[b, 2] - boxes[b, 5]
            if gap < gaps[b]:
                for axis in range(2):
                    p, q, r = points[i, axis], points[j, axis], points[k, axis]
                    apart = max(min(p, q, r) - boxes[b, axis], boxes[b, axis] - max(p, q, r))
                    gap = max(gap, apart - boxes[b, 3 + axis])
                gaps[b] = min(gaps[b], gap)
    return gaps
