"""A scene's bodies, table and walls in PyBullet.

Each body has two shapes. The gripper meets its triangles, and everything else its convex pieces,
since PyBullet finds no contacts between two concave shapes.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np
import pybullet as pb

from grasp_sim.arrays import Floats
from grasp_sim.body import Body
from grasp_sim.client import (
    PIECE_MARGIN,
    Client,
    Link,
    Numbers,
    SimulationError,
    quaternion_of,
    rotation_of,
)
from grasp_sim.protocol import EXACT, GRAVITY, Error, Physics
from grasp_sim.scene import Scene

Place = tuple[Numbers, Numbers]
"""A position and a quaternion."""

SURFACE = 1
"""The collision group of a body's triangles."""
PIECES = 2
"""The collision group of a body's convex pieces."""
FIXTURE = 4
"""The collision group of the table and the walls."""
GRIPPER = 8
"""The collision group of the gripper's links."""
CONTACT_BREAKING = 5e-4
"""How far a contact may open before it is dropped, over the smaller reach of its two shapes."""
FAR_CENTRE = 2.0, 0.0, 0.0
"""The centre of the pieces' massless link, in metres. It is far off to make their reach great.

Pieces gain only one contact point a step, and so must keep theirs longer than triangles do.
"""
DIVERGED_SPEED = 20.0
"""Nothing falls or is thrown this fast, in m/s, unless the solver has diverged."""


def between(a: Place, b: Place) -> tuple[float, float]:
    """Returns the shift and the turn from one place to another."""
    w, x, y, z = a[1]
    p, q, r, s = b[1]
    return math.dist(a[0], b[0]), 2 * math.acos(min(abs(w * p + x * q + y * r + z * s), 1.0))


class World:
    """A scene in PyBullet, in the frame of a `pose` in that scene, such as the gripper's."""

    def __init__(
        self,
        client: Client,
        scene: Scene,
        physics: Physics,
        pose: Floats,
        gripped: Container[int] = (),
        lightest: float = 0.0,
        error: Error = EXACT,
    ) -> None:
        """Replaces all that the client holds with the scene.

        Only the bodies that may be `gripped` get their triangles. A body under `lightest` kilograms
        is given that mass.
        """
        client.clear()
        client.set(contactBreakingThreshold=CONTACT_BREAKING)
        self.client = client
        self.physics = physics
        self.error = error
        self._scene = scene
        self.pose = pose
        to_world = np.linalg.inv(pose).astype(float)
        self.up: Floats = to_world[:3, 2]
        self.masses = [max(body.mass, lightest) for body in scene.bodies]
        self.centres = [error.centre_of(body) for body in scene.bodies]
        """Each body's centre of mass under the error, in its object frame."""
        self.ids = [
            self._add_body(i, to_world @ p, i in gripped) for i, p in enumerate(scene.poses)
        ]
        self.table = self._add_fixtures(to_world) if scene.table else None
        self.set_gravity(-GRAVITY * scene.table * self.up)

    def set_gravity(self, gravity: Floats) -> None:
        """Sets the acceleration of gravity, as a (3,) vector in m/s²."""
        pb.setGravity(*gravity.tolist(), self.client.id)

    def remove_table(self) -> None:
        """Stops the table from colliding with anything, if there is a table."""
        if self.table is not None:
            self.client.filter(self.table, -1, 0)

    def place(self, i: int) -> Place:
        """Returns where body `i` has its centre of mass and its principal axes."""
        place: Place = pb.getBasePositionAndOrientation(self.ids[i], self.client.id)
        return place

    def velocity(self, i: int) -> tuple[Numbers, Numbers]:
        """Returns a body's linear and angular velocity, or raises if the solver has diverged."""
        linear, angular = pb.getBaseVelocity(self.ids[i], self.client.id)
        if not math.hypot(*linear) < DIVERGED_SPEED:
            raise SimulationError("PyBullet's solver diverged")
        return linear, angular

    def places(self) -> list[Place]:
        """Returns every body's place. Like `velocity`, it raises if the solver has diverged."""
        for i in range(len(self.ids)):
            self.velocity(i)
        return [self.place(i) for i in range(len(self.ids))]

    def poses(self, places: Sequence[Place]) -> Floats:
        """Returns (N, 4, 4) each object frame to the scene's, for bodies at these places."""
        poses = np.tile(np.eye(4), (len(places), 1, 1))
        for i, (position, turn) in enumerate(places):
            poses[i, :3, :3] = rotation_of(turn) @ self._scene.bodies[i].principal[1].T
            poses[i, :3, 3] = position - poses[i, :3, :3] @ self.centres[i]
        return self.pose @ poses

    def scene(self, places: Sequence[Place] = ()) -> Scene:
        """Returns the scene with the bodies at these places, or else as it is now."""
        return replace(self._scene, poses=self.poses(places or self.places()))

    def friction(self, body: Body) -> float:
        """Returns a body's friction against the pads, under the trial's error."""
        own = self.physics.friction if body.friction is None else body.friction
        return own * self.error.friction

    def _add_body(self, i: int, pose: Floats, gripped: bool) -> int:
        """Adds body `i` at this pose, with its triangles turned into the world's axes.

        PyBullet looks for contacts within a finger's bounding box in the mesh's axes, which would
        otherwise hold many times as many triangles.
        """
        client = self.client
        scene = self._scene
        body = self._scene.bodies[i]
        moments, axes = body.principal
        turn = pose[:3, :3]
        centre = turn @ self.centres[i]
        principal = quaternion_of(turn @ axes)

        # The base has the triangles, which meet the gripper. A link has the convex pieces, which
        # meet the table, the walls and other bodies.
        links = []
        if scene.table or scene.cluttered:
            shape = client.pieces(body, hull=not scene.cluttered)
            links = [Link(shape, turn=quaternion_of(turn), centre=FAR_CENTRE)]
        made = client.add(
            client.mesh(body.vertices @ turn.T, body.faces) if gripped else -1,
            self.masses[i],
            links,
            baseInertialFramePosition=centre.tolist(),
            baseInertialFrameOrientation=principal,
        )
        client.change(
            made,
            -1,
            collisionMargin=0,
            lateralFriction=self.friction(body),
            linearDamping=0,
            angularDamping=0,
            localInertiaDiagonal=(moments * self.masses[i] / body.mass).tolist(),
        )
        pb.resetBasePositionAndOrientation(made, pose[:3, 3] + centre, principal, client.id)
        client.filter(made, -1, SURFACE, GRIPPER * gripped)
        if links:  # Frictions multiply.
            client.change(made, 0, lateralFriction=math.sqrt(self.physics.body_friction))
            client.filter(made, 0, PIECES, PIECES | FIXTURE | GRIPPER * (not gripped))
        return made

    def _add_fixtures(self, to_world: Floats) -> int:
        """Adds the table and the walls, lowered by the pieces' margin. Returns the table's id."""
        client = self.client
        physics = self.physics
        walls = self._scene.walls
        turn = quaternion_of(to_world[:3, :3])
        fixtures = list[int]()
        for shape in (client.plane, *(client.boxes((wall,)) for wall in walls)):
            made = client.add(shape, baseInertialFramePosition=FAR_CENTRE)
            position = to_world[:3, 3] + to_world[:3, :3] @ FAR_CENTRE - PIECE_MARGIN * self.up
            pb.resetBasePositionAndOrientation(made, position, turn, client.id)
            friction = physics.table_friction / math.sqrt(physics.body_friction)
            client.change(made, -1, lateralFriction=friction)
            client.filter(made, -1, FIXTURE, GRIPPER * bool(fixtures))
            fixtures.append(made)
        return fixtures[0]
