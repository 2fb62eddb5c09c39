"""Makes endless training scenes from a set's objects: alone, packed, piled or binned."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from trimesh.transformations import rotation_matrix, translation_matrix

from grasp_data.mesh import Floats, transformed
from grasp_sim import Body, Scene, Setup
from grasp_sim.body import enclosed_volume
from grasp_sim.clutter import Layout, NoScene, random_scene
from grasp_sim.rough import DOWN
from grasp_sim.table import Hull

from .blocks import random_block

KIND_SHARES = {"alone": 0.76, "packed": 0.2, "pile": 0.03, "bin": 0.01}
"""How often each kind of scene is made."""
LOOKS = {"alone": 1, "packed": 2, "pile": 2, "bin": 2}
"""How often each scene is looked at. A pile or a bin gives a new scene as it loses each body."""
BLOCK_SHARES = {"alone": 0.22, "packed": 0.6, "pile": 0.35, "bin": 0.35}
"""The share of the bodies in each kind of scene that are solid blocks."""
LARGE_BLOCK_SHARES = {"alone": 0.5, "packed": 0.04, "pile": 0.04, "bin": 0.04}
"""The share of those blocks that are large."""
LARGE_BLOCK_SIDES = ((0.5, 0.5, 0.3), (2.6, 2.6, 2.6))
"""The least and greatest sides of a large block, in strokes. Most such blocks are too wide."""
BLOCK_SIDES = ((0.25, 0.4, 0.4), (1.0, 1.7, 2.4))
"""The same for a block that is meant to be graspable in some pose."""
HOPELESS_SIDES = ((1.02, 1.02, 0.6), (3.0, 3.0, 3.0))
"""The same for a block that is meant to have no grasp."""
HOPELESS_BOX_SHARE = 0.8
"""The share of those blocks that are boxes."""
SCALE_DEVIATION = 0.2
"""The deviation of the logarithm of the factor by which an object is resized."""
STRETCH_DEVIATION = 0.15
"""The same for the factors by which an object is stretched along each axis."""
RESHAPED_SHARE = 0.7
"""The share of the objects that are so stretched."""
UPRIGHT_SHARES = {"alone": 0.12, "packed": 0.65}
"""The share of the scenes whose bodies stand on one end."""
TOPPLED_SHARE = 0.5
"""The share of the other bodies that are set down on a random side."""
LARGEST_IN_CLUTTER = 1.2
"""The greatest radius of an object in clutter, in strokes."""
USUAL_LOAD = 0.25
"""A camera cannot see mass, so a light body is made heavier: up to this share of the grip."""
MOST_HEAVIER = 8
"""The greatest factor by which its mass grows."""
DENSEST = 8000.0
"""It gets no denser than this, in kg/m³."""
BODIES = (2, 6)
"""The least and the most bodies of a packed scene. A pile or a bin starts with two more."""
MEAN_GAP = 0.014
"""The mean gap between the bounding boxes of packed bodies, in metres."""
BIN_SIZES = ((0.24, 0.24, 0.04), (0.36, 0.36, 0.12))
"""The least and greatest inner length, width and height of a bin, in metres."""


@dataclass(frozen=True)
class SceneMaker:
    """An endless iterable of scenes at rest."""

    draw: Callable[[], Scene]
    """Returns a random stored scene."""
    setup: Setup
    rng: np.random.Generator
    hopeless_rate: float = 0.0
    """The chance that a block with no grasp at all is put before each scene that is made."""

    def __iter__(self) -> Iterator[Scene]:
        rng = self.rng
        while True:
            if self.hopeless_rate and rng.random() < self.hopeless_rate:
                yield self._hopeless()
            kind = str(rng.choice(list(KIND_SHARES), p=list(KIND_SHARES.values())))
            count = int(rng.integers(*BODIES, endpoint=True))
            if kind == "alone":
                scenes: Iterable[Scene] = [self._alone()]
            elif kind == "packed":
                scenes = [self.packed(count)]
            else:
                scenes = self._emptying(kind, count + 2)
            for scene in scenes:
                yield from [scene] * LOOKS[kind]

    def packed(self, count: int) -> Scene:
        """Stands or lays bodies close beside each other."""
        is_upright = self.rng.random() < UPRIGHT_SHARES["packed"]
        scene = self._set_down("packed", is_upright)
        for _ in range(count - 1):
            scene = _joined(scene, self._set_down("packed", is_upright), self.rng)
        return scene

    def _alone(self) -> Scene:
        """Sets down one body. If a stored scene of clutter is drawn, it is used as it is."""
        stored = self.draw()
        if stored.cluttered:
            return stored
        return self._set_down("alone", self.rng.random() < UPRIGHT_SHARES["alone"])

    def _hopeless(self) -> Scene:
        """Stands up a block that is wider than the gripper opens, and turns it at random."""
        sides = np.exp(self.rng.uniform(*np.log(HOPELESS_SIDES)))
        block = random_block(self.setup.gripper.stroke * sides, self.rng, HOPELESS_BOX_SHARE)
        turn = rotation_matrix(self.rng.uniform(0, 2 * np.pi), (0, 0, 1))
        return Scene.of(block, turn @ Hull(block).settle(DOWN))

    def _emptying(self, kind: str, count: int) -> Iterator[Scene]:
        """Yields a pile or a bin, and then what is left each time its highest body is taken."""
        from grasp_sim.simulator import Simulator  # PyBullet prints a line as it loads.

        length, width, height = self.rng.uniform(*BIN_SIZES)
        layout = Layout("bin" if kind == "bin" else "pile", count, bin=(length, width, height))
        bodies = [self._body(kind) for _ in range(count)]
        with Simulator(self.setup.gripper, self.setup.physics) as simulator:
            try:
                scene = random_scene(simulator, bodies, layout, self.rng).scene
            except NoScene:
                return
        while len(scene.bodies) > 1:
            yield scene
            scene = scene.without([int(scene.poses[:, 2, 3].argmax())])

    def _body(self, kind: str) -> Body:
        """Draws a block, or a stored object with a new size, shape and mass.

        It rests on a table with its z upwards, since a stretch along or across the table keeps the
        centre of mass over the same corners.
        """
        rng = self.rng
        stroke = self.setup.gripper.stroke
        if rng.random() < BLOCK_SHARES[kind]:
            is_large = rng.random() < LARGE_BLOCK_SHARES[kind]
            sides = rng.uniform(*(LARGE_BLOCK_SIDES if is_large else BLOCK_SIDES))
            return random_block(stroke * sides, rng)

        stored = self.draw()
        chosen = rng.integers(len(stored.bodies))
        body = stored.bodies[chosen]
        if not stored.cluttered and rng.random() < RESHAPED_SHARE:
            stretch = np.diag(np.exp(rng.normal(0, STRETCH_DEVIATION, 3)))
        else:
            stretch = np.eye(3)
        scale = np.exp(rng.normal(0, SCALE_DEVIATION))
        if kind != "alone":
            scale = min(scale, LARGEST_IN_CLUTTER * stroke / body.radius)
        return self._reweighed(_mapped(body, scale * stretch @ stored.poses[chosen, :3, :3]))

    def _reweighed(self, body: Body) -> Body:
        """Makes a light body heavier by a random factor."""
        physics = self.setup.physics
        heaviest_held = 2 * physics.friction * self.setup.gripper.force / physics.acceleration
        most = min(USUAL_LOAD * heaviest_held, DENSEST * enclosed_volume(body.vertices, body.faces))
        factor = np.clip(most / body.mass, 1, MOST_HEAVIER) ** self.rng.power(2)
        return body.weighing(body.mass * factor)

    def _set_down(self, kind: str, is_upright: bool) -> Scene:
        """Sets a new body down as it is, on one end or on any side, and turns it at random."""
        body = self._body(kind)
        if is_upright:
            down = -np.eye(3)[np.ptp(body.vertices, axis=0).argmax()]
        elif self.rng.random() < TOPPLED_SHARE:
            down = self.rng.normal(size=3)
        else:
            down = DOWN
        turn = rotation_matrix(self.rng.uniform(0, 2 * np.pi), (0, 0, 1))
        return Scene.of(body, turn @ Hull(body).settle(down))


def _mapped(body: Body, matrix: Floats) -> Body:
    """Returns a body under a (3, 3) linear map, at the same mass."""
    second_moments = np.trace(body.inertia) / 2 * np.eye(3) - body.inertia
    second_moments = matrix @ second_moments @ matrix.T
    return replace(
        body,
        vertices=body.vertices @ matrix.T,
        inertia=np.trace(second_moments) * np.eye(3) - second_moments,
        pieces=tuple(piece @ matrix.T for piece in body.pieces),
    )


def _joined(world: Scene, other: Scene, rng: np.random.Generator) -> Scene:
    """Slides the other scene in along x or y, and stops before any two bounding boxes meet."""
    ours = _bounds(world)
    theirs = _bounds(other)
    along = rng.integers(2)
    across = 1 - along
    side = rng.choice([-1, 1])

    # Line the two up, and find which pairs of bodies are then in each other's way.
    shift = np.r_[(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1)))[:2], 0]
    shift[across] += rng.normal(0, 0.03)
    our_spans = ours[:, None, :, across]
    their_spans = theirs[None, :, :, across] + shift[across]
    facing = (our_spans[..., 0] < their_spans[..., 1]) & (their_spans[..., 0] < our_spans[..., 1])

    ends = (side * ours[:, None, :, along]).max(axis=2) - (side * theirs[..., along]).min(axis=1)
    touching = (ends[facing] if facing.any() else ends).max()
    shift[along] = side * (touching + rng.exponential(MEAN_GAP))
    poses = np.vstack([world.poses, translation_matrix(shift) @ other.poses])
    poses[:, :2, 3] -= poses[:, :2, 3].mean(axis=0)
    return Scene(world.bodies + other.bodies, poses)


def _bounds(world: Scene) -> Floats:
    """Returns (N, 2, 3) each body's lowest and highest corner."""
    placed = zip(world.bodies, world.poses, strict=True)
    surfaces = [transformed(body.vertices, pose) for body, pose in placed]
    return np.array([(points.min(axis=0), points.max(axis=0)) for points in surfaces])
