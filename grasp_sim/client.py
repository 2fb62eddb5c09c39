"""A PyBullet client, with the shapes and bodies that are made in it."""

import math
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pybullet as pb

from grasp_sim.arrays import Floats, Ints
from grasp_sim.body import Body
from grasp_sim.gripper import Box

Numbers = Sequence[float]

PIECE_MARGIN = 2e-4
"""The collision margin of each convex piece, in metres. Without one, contacts are slow to find."""
EDGE_RADIUS = 2e-4
"""The radius of a box's edges, in metres. PyBullet's 1 mm would let thin parts slip off a pad."""
MOST_BODIES = 500
"""PyBullet frees shapes only with their whole world, so it is reset after this many bodies."""
MOST_TRIANGLES = 60_000
"""The world is also reset once this many triangles have been made in it."""
ORIGIN = (0.0, 0.0, 0.0)
NO_ROTATION = (0.0, 0.0, 0.0, 1.0)
"""The identity quaternion, as (x, y, z, w)."""

_REUSED_LISTS = threading.local()
"""Each thread's lists in which meshes are passed to PyBullet."""


class SimulationError(RuntimeError):
    """The solver diverged. This is never a label."""


class Link(NamedTuple):
    """One link of a PyBullet body."""

    shape: int = -1
    """Its collision shape, or -1 for none."""
    mass: float = 0.0
    parent: int = -1
    """The link that carries it, or -1 for the base."""
    slides: Numbers | None = None
    """The axis of its sliding joint, or None if it is fixed."""
    turn: Numbers = NO_ROTATION
    """Its orientation in its parent's frame, as a quaternion."""
    centre: Numbers = ORIGIN
    """Its centre of mass."""


class Client:
    """A connection to a windowless PyBullet, which reuses the shapes that it has made."""

    def __init__(self) -> None:
        self.id: int = pb.connect(pb.DIRECT)
        self._bodies: list[int] = []
        self._reset()

    def close(self) -> None:
        """Disconnects from PyBullet, which frees the world."""
        pb.disconnect(self.id)

    def clear(self) -> None:
        """Removes every body. Cached contact points would make a trial depend on the one before."""
        while self._bodies:
            pb.removeBody(self._bodies.pop(), self.id)
        if self._bodies_made > MOST_BODIES or self._triangles_made > MOST_TRIANGLES:
            self._reset()

    def set(self, **parameters: float) -> None:
        """Sets parameters of the physics engine, by their names in PyBullet."""
        pb.setPhysicsEngineParameter(**parameters, physicsClientId=self.id)

    def add(self, shape: int, mass: float = 0.0, links: Sequence[Link] = (), **more: Any) -> int:
        """Adds a body with these links, which are given depth first, and returns its id."""
        body: int = pb.createMultiBody(
            mass,
            shape,
            self._visual_for(shape),
            linkMasses=[link.mass for link in links],
            linkCollisionShapeIndices=[link.shape for link in links],
            linkVisualShapeIndices=[self._visual_for(link.shape) for link in links],
            linkPositions=[ORIGIN] * len(links),
            linkOrientations=[link.turn for link in links],
            linkInertialFramePositions=[link.centre for link in links],
            linkInertialFrameOrientations=[NO_ROTATION] * len(links),
            linkParentIndices=[link.parent + 1 for link in links],
            linkJointTypes=[
                pb.JOINT_PRISMATIC if link.slides else pb.JOINT_FIXED for link in links
            ],
            linkJointAxis=[link.slides or ORIGIN for link in links],
            physicsClientId=self.id,
            **more,
        )
        self._bodies.append(body)
        self._bodies_made += 1
        return body

    def change(self, body: int, link: int, **dynamics: Any) -> None:
        """Sets a link's mass, friction or other dynamics, by their names in PyBullet."""
        pb.changeDynamics(body, link, **dynamics, physicsClientId=self.id)

    def filter(self, body: int, link: int, group: int, meets: int = 0) -> None:
        """Sets a link's collision groups. Two links collide if one `meets` the other's `group`."""
        pb.setCollisionFilterGroupMask(body, link, group, meets, self.id)

    def boxes(self, boxes: tuple[Box, ...]) -> int:
        """Returns a shape that is made of these boxes."""
        if boxes not in self._boxes:
            shape = pb.createCollisionShapeArray(
                [pb.GEOM_BOX] * len(boxes),
                halfExtents=[box[3:] for box in boxes],
                collisionFramePositions=[box[:3] for box in boxes],
                physicsClientId=self.id,
            )
            self._boxes[boxes] = self._with_margin(shape, EDGE_RADIUS)
        return self._boxes[boxes]

    def mesh(self, vertices: Floats, faces: Ints) -> int:
        """Returns a shape of triangles, which collides with convex shapes only."""
        self._triangles_made += len(faces)
        return self._mesh(vertices, faces.ravel().tolist())

    def pieces(self, body: Body, hull: bool) -> int:
        """Returns a shape that is made of the body's convex pieces, or of its `hull`."""
        as_hull = hull or not body.pieces
        key = body, as_hull
        if key not in self._pieces:
            shape = self._mesh(body.vertices, []) if as_hull else self._compound(body.pieces)
            self._pieces[key] = self._with_margin(shape, PIECE_MARGIN)
        return self._pieces[key]

    def _with_margin(self, shape: int, margin: float) -> int:
        """Sets a shape's margin by way of a temporary body, since only a body's base can set it."""
        self.change(self.add(shape), -1, collisionMargin=margin)
        pb.removeBody(self._bodies.pop(), self.id)
        return shape

    def _mesh(self, vertices: Floats, corners: list[int]) -> int:
        """Makes a shape of triangles, or the vertices' convex hull if there are no `corners`.

        PyBullet never frees the lists that it is given here, so every call refills the same ones.
        """
        rows, points, indices = vars(_REUSED_LISTS).setdefault("lists", ([], [], []))
        rows += ([] for _ in range(len(vertices) - len(rows)))
        for row, vertex in zip(rows, vertices.tolist(), strict=False):
            row[:] = vertex
        points[:] = rows[: len(vertices)]
        indices[:] = corners
        shape: int = pb.createCollisionShape(
            pb.GEOM_MESH, vertices=points, indices=indices, physicsClientId=self.id
        )
        return shape

    def _compound(self, pieces: Sequence[Floats]) -> int:
        """Makes one shape of many convex hulls, which PyBullet can do only from an OBJ file.

        Each hull is that of the corners that its faces name, so the faces need not be real ones.
        """
        lines = []
        for piece in pieces:
            lines += ["o piece", *(f"v {x} {y} {z}" for x, y, z in piece.tolist())]
            lines += (f"f -{i} -{i + 1} -{i + 2}" for i in range(1, len(piece) - 1))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "pieces.obj")
            path.write_text("\n".join(lines))
            shape: int = pb.createCollisionShape(
                pb.GEOM_MESH, fileName=str(path), physicsClientId=self.id
            )
        return shape

    def _visual_for(self, shape: int) -> int:
        """Returns a tiny visual shape, as a link with none gets a copy of its collision shape."""
        return -1 if shape < 0 else self._tiny_visual

    def _reset(self) -> None:
        """Starts an empty world, and forgets every shape that was made in the last one."""
        client = self.id
        pb.resetSimulation(physicsClientId=client)
        self.set(contactSlop=0, deterministicOverlappingPairs=1, collisionFilterMode=1)
        self.set(enableFileCaching=0)
        self._tiny_visual: int = pb.createVisualShape(
            pb.GEOM_BOX, halfExtents=[PIECE_MARGIN] * 3, physicsClientId=client
        )
        self.plane: int = pb.createCollisionShape(pb.GEOM_PLANE, physicsClientId=client)
        self._boxes: dict[tuple[Box, ...], int] = {}
        self._pieces: dict[tuple[Body, bool], int] = {}
        self._bodies_made = 0
        self._triangles_made = 0


def quaternion_of(rotation: Floats) -> list[float]:
    """Returns a rotation matrix as (x, y, z, w), twenty times as fast as SciPy does.

    It takes the best conditioned row of 4 q q^T.
    """
    (a, b, c), (d, e, f), (g, h, i) = rotation.tolist()
    rows = (
        (1 + a - e - i, b + d, c + g, h - f),
        (b + d, 1 - a + e - i, f + h, c - g),
        (c + g, f + h, 1 - a - e + i, d - b),
        (h - f, c - g, d - b, 1 + a + e + i),
    )
    row = rows[max(range(4), key=lambda k: rows[k][k])]
    length = math.hypot(*row)
    return [value / length for value in row]


def rotation_of(quaternion: Numbers) -> Floats:
    """Returns the (3, 3) rotation matrix of an (x, y, z, w) quaternion."""
    return np.reshape(pb.getMatrixFromQuaternion(quaternion), (3, 3))
