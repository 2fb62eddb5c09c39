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

MARGIN = 2e-4
"""Around each convex piece, in metres. Without one, every contact takes the slow way to a depth."""
EDGE = 2e-4
"""The radius of a box's edges. PyBullet's own, 1 mm, would let a thin part slip off a pad."""
MOST_BODIES, MOST_TRIANGLES = 500, 60_000
"""PyBullet frees a shape only with its whole world, so that is made anew after so many."""
ORIGIN, UPRIGHT = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)

_LENT = threading.local()


class SimulationError(RuntimeError):
    """The solver diverged. This is never a label."""


class Link(NamedTuple):
    shape: int = -1
    mass: float = 0.0
    parent: int = -1
    slides: Numbers | None = None
    """The axis of its joint. With none it is fixed."""
    turn: Numbers = UPRIGHT
    centre: Numbers = ORIGIN


class Client:
    def __init__(self) -> None:
        self.id: int = pb.connect(pb.DIRECT)
        self._bodies: list[int] = []
        self._reset()

    def close(self) -> None:
        pb.disconnect(self.id)

    def clear(self) -> None:
        """Remove every body. Cached contact points would make a trial depend on the one before."""
        while self._bodies:
            pb.removeBody(self._bodies.pop(), self.id)
        if self._made > MOST_BODIES or self._triangles > MOST_TRIANGLES:
            self._reset()

    def set(self, **parameters: float) -> None:
        pb.setPhysicsEngineParameter(**parameters, physicsClientId=self.id)

    def add(self, shape: int, mass: float = 0.0, links: Sequence[Link] = (), **more: Any) -> int:
        """A body with these links, which are given depth first."""
        body: int = pb.createMultiBody(
            mass,
            shape,
            self._look(shape),
            linkMasses=[link.mass for link in links],
            linkCollisionShapeIndices=[link.shape for link in links],
            linkVisualShapeIndices=[self._look(link.shape) for link in links],
            linkPositions=[ORIGIN] * len(links),
            linkOrientations=[link.turn for link in links],
            linkInertialFramePositions=[link.centre for link in links],
            linkInertialFrameOrientations=[UPRIGHT] * len(links),
            linkParentIndices=[link.parent + 1 for link in links],
            linkJointTypes=[
                pb.JOINT_PRISMATIC if link.slides else pb.JOINT_FIXED for link in links
            ],
            linkJointAxis=[link.slides or ORIGIN for link in links],
            physicsClientId=self.id,
            **more,
        )
        self._bodies.append(body)
        self._made += 1
        return body

    def change(self, body: int, link: int, **dynamics: Any) -> None:
        pb.changeDynamics(body, link, **dynamics, physicsClientId=self.id)

    def filter(self, body: int, link: int, group: int, meets: int = 0) -> None:
        """Two parts collide if either `meets` the other's `group`."""
        pb.setCollisionFilterGroupMask(body, link, group, meets, self.id)

    def boxes(self, boxes: tuple[Box, ...]) -> int:
        if boxes not in self._boxes:
            shape = pb.createCollisionShapeArray(
                [pb.GEOM_BOX] * len(boxes),
                halfExtents=[box[3:] for box in boxes],
                collisionFramePositions=[box[:3] for box in boxes],
                physicsClientId=self.id,
            )
            self._boxes[boxes] = self._with_margin(shape, EDGE)
        return self._boxes[boxes]

    def mesh(self, vertices: Floats, faces: Ints) -> int:
        """Triangles, which collide with convex shapes only."""
        self._triangles += len(faces)
        return self._mesh(vertices, faces.ravel().tolist())

    def pieces(self, body: Body, hull: bool) -> int:
        """The body's convex pieces, or its `hull`."""
        key = body, hull or not body.pieces
        if key not in self._pieces:
            shape = self._mesh(body.vertices, []) if key[1] else self._compound(body.pieces)
            self._pieces[key] = self._with_margin(shape, MARGIN)
        return self._pieces[key]

    def _with_margin(self, shape: int, margin: float) -> int:
        """Only the base of a body can set the margins of a shape's parts. They stay set."""
        self.change(self.add(shape), -1, collisionMargin=margin)
        pb.removeBody(self._bodies.pop(), self.id)
        return shape

    def _mesh(self, vertices: Floats, corners: list[int]) -> int:
        """PyBullet never frees the lists that it is given here, so each call lends the same."""
        rows, points, indices = vars(_LENT).setdefault("lists", ([], [], []))
        rows += ([] for _ in range(len(vertices) - len(rows)))
        for row, vertex in zip(rows, vertices.tolist(), strict=False):
            row[:] = vertex
        points[:], indices[:] = rows[: len(vertices)], corners
        shape: int = pb.createCollisionShape(
            pb.GEOM_MESH, vertices=points, indices=indices, physicsClientId=self.id
        )
        return shape

    def _compound(self, pieces: Sequence[Floats]) -> int:
        """Only an OBJ file gives one link many hulls. Each is of the corners in its faces."""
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

    def _look(self, shape: int) -> int:
        """Without a visual shape of its own, a link would get a copy of its collision shape."""
        return -1 if shape < 0 else self._speck

    def _reset(self) -> None:
        client = self.id
        pb.resetSimulation(physicsClientId=client)
        self.set(contactSlop=0, deterministicOverlappingPairs=1, collisionFilterMode=1)
        self.set(enableFileCaching=0)
        self._speck: int = pb.createVisualShape(
            pb.GEOM_BOX, halfExtents=[MARGIN] * 3, physicsClientId=client
        )
        self.plane: int = pb.createCollisionShape(pb.GEOM_PLANE, physicsClientId=client)
        self._boxes: dict[tuple[Box, ...], int] = {}
        self._pieces: dict[tuple[Body, bool], int] = {}
        self._made = self._triangles = 0


def quaternion_of(rotation: Floats) -> list[float]:
    """(x, y, z, w), from the best conditioned row of 4 q q^T. SciPy takes 20 times as long."""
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
    return np.reshape(pb.getMatrixFromQuaternion(quaternion), (3, 3))
