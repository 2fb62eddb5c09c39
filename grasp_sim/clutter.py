"""Random scenes of several bodies: packed side by side, piled in a heap, or piled in a bin.

With `as_vgn`, sizes and draws are those of VGN's `simulation.py` (Breyer et al., CoRL 2020).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.spatial.transform import Rotation
from trimesh.transformations import rotation_matrix, translation_matrix

from grasp_sim.arrays import Floats, Ints
from grasp_sim.body import Body
from grasp_sim.gripper import Box
from grasp_sim.scene import Scene
from grasp_sim.table import Hull

if TYPE_CHECKING:
    from grasp_sim.simulator import Simulator

Kind = Literal["packed", "pile", "bin"]

WALL, GAP = 0.005, 0.002
"""The thickness of a wall, and the least distance at which a body is set down. Metres."""
DEEPEST, DRIFT = 0.001, 0.002
"""A body is left out if it lies further inside another, or goes on moving by more."""
DROPS, WAITS, REMAKES = 5, 5, 10
"""Bodies fall in this many batches, and get so many more waits. A scene is tried this often."""

# Over the workspace's side: a pile's walls and its drops, and how far out a packed body stands.
PEN, DROP_SPREAD, PACKED_SPREAD = 0.84, 1 / 6, 7 / 30
VGN_TRIES, VGN_PEN_HEIGHT, VGN_DROP_HEIGHT = 12, 0.13, 0.2
VGN_SCALES = {"packed": (0.7, 0.9), "pile": (0.8, 1.0), "bin": (0.8, 1.0)}


class NoScene(ValueError):
    """The bodies cannot be brought to rest in the workspace."""


@dataclass(frozen=True)
class Layout:
    """How a scene is made. The workspace and the bin are centred on the table frame's origin."""

    kind: Kind
    count: int = 5
    workspace: float = 0.3
    """The side of the square outside which a body is lost."""
    bin: tuple[float, float, float] = (0.3, 0.3, 0.1)
    """Inner length, width and height."""
    as_vgn: bool = False

    @property
    def draws(self) -> int:
        """How many bodies a scene may use. A packed one turns down those that find no room."""
        return max(self.count, VGN_TRIES) if self.kind == "packed" else self.count

    @property
    def floor(self) -> Floats:
        """(2,) the sides of the area that the bodies must stay in."""
        return np.array(self.bin[:2] if self.kind == "bin" else [self.workspace] * 2)

    def outside(self, scene: Scene) -> Ints:
        """The bodies whose centres of mass have left that area."""
        return np.flatnonzero((np.abs(scene.poses[:, :2, 3]) > self.floor / 2).any(axis=1))


@dataclass(frozen=True, eq=False)
class Clutter:
    """A scene, and where its N bodies come from."""

    scene: Scene
    rows: Ints
    """(N,) into the bodies that it was made of."""
    scales: Floats
    """(N,) factors on their sizes, which leave their masses as they are."""

    def without(self, indices: Sequence[int] | Ints) -> "Clutter":
        rows, scales = np.delete(self.rows, indices), np.delete(self.scales, indices)
        return Clutter(self.scene.without(list(indices)), rows, scales)

    def settled(self, sim: "Simulator", layout: Layout, seconds: float = 2.0) -> "Clutter":
        """At rest, without the bodies that left the workspace on the way."""
        rested = replace(self, scene=sim.settle(self.scene, seconds))
        lost = layout.outside(rested.scene)
        if len(lost) in (0, len(self.rows)):
            return rested.without(lost)
        return rested.without(lost).settled(sim, layout, seconds)


def random_scene(
    sim: "Simulator",
    bodies: Sequence[Body],
    layout: Layout,
    rng: np.random.Generator,
    ups: Sequence[Floats | None] | None = None,
) -> Clutter:
    """A scene at rest, of the first of `bodies`, which should have their convex pieces.

    It may hold fewer than `layout.count`. `ups` are the bodies' upright directions, for a packed
    scene. A body with none stands in the tallest pose that a drop can give it.
    """
    from grasp_sim.client import SimulationError

    for _ in range(REMAKES):
        scales = np.ones(len(bodies))
        if layout.as_vgn:
            scales = rng.uniform(*VGN_SCALES[layout.kind], len(bodies))
        sized = [b if s == 1 else b.scaled(s) for b, s in zip(bodies, scales, strict=True)]
        try:
            if layout.kind == "packed":
                made = _packed(sim, sized, ups or [None] * len(bodies), layout, rng)
            else:
                made = _piled(sim, sized[: layout.count], layout, rng)
            made = _at_rest(sim, made, layout)
        except SimulationError:
            continue
        if len(made.rows):
            return replace(made, scales=scales[made.rows])
    raise NoScene(
        f"in {REMAKES} tries, these objects did not come to rest as a {layout.kind} scene"
    )


def walls_around(length: float, width: float, height: float) -> tuple[Box, ...]:
    """Of these inner sizes."""
    x, y, z, half = (length + WALL) / 2, (width + WALL) / 2, height / 2, WALL / 2
    ends = [(side * x, 0.0, z, half, y + half, z) for side in (-1, 1)]
    return (*ends, *[(0.0, side * y, z, x + half, half, z) for side in (-1, 1)])


def _at_rest(sim: "Simulator", made: Clutter, layout: Layout) -> Clutter:
    """Settled until it stays as it is when it is simulated again."""
    made, waits = made.settled(sim, layout), 0
    while len(made.rows):
        later, waits = made.settled(sim, layout, seconds=0.5), waits + 1
        if len(later.rows) == len(made.rows):
            moves = zip(made.scene.bodies, later.scene.poses - made.scene.poses, strict=True)
            drift = [np.linalg.norm(_placed(b, m), axis=1).max() for b, m in moves]
            unfit = np.greater(drift, DRIFT) | (sim.overlap(made.scene) > DEEPEST)
            if not unfit.any():
                break
            if waits >= WAITS:
                later, waits = later.without(np.flatnonzero(unfit)), WAITS - 2
        made = later
    return made


def _packed(
    sim: "Simulator",
    bodies: Sequence[Body],
    ups: Sequence[Floats | None],
    layout: Layout,
    rng: np.random.Generator,
) -> Clutter:
    """VGN gives each body one try. Otherwise it gets more, each further from a random middle."""
    scene, rows = Scene((), np.empty((0, 4, 4))), list[int]()
    middle, spreads = np.zeros(2), np.array([PACKED_SPREAD])
    if not layout.as_vgn:
        middle, spreads = rng.uniform(-0.1, 0.1, 2), np.linspace(0.08, 0.38, VGN_TRIES)
    for row, (body, up) in enumerate(zip(bodies, ups, strict=True)):
        upright = _upright(body, up)
        for spread in spreads:
            x, y = layout.workspace * (middle + rng.uniform(-spread, spread, 2))
            turn = rotation_matrix(rng.uniform(0, 2 * np.pi), (0, 0, 1))
            fuller = scene.adding(body, translation_matrix((x, y, GAP)) @ turn @ upright)
            apart = np.linalg.norm(scene.poses[:, :2, 3] - (x, y), axis=1) - body.radius
            far = np.flatnonzero(apart > [other.radius for other in scene.bodies])
            if sim.overlap(fuller.without(far.tolist()))[-1] <= 0:
                scene, rows = fuller, [*rows, row]
                break
        if len(rows) == layout.count:
            break
    return Clutter(scene, np.array(rows), np.ones(len(rows)))


def _upright(body: Body, up: Floats | None) -> Floats:
    hull = Hull(body)
    if up is not None:
        return hull.settle(-up)
    return max(hull.resting()[0], key=lambda placement: placement[2, 3])


def _piled(
    sim: "Simulator", bodies: Sequence[Body], layout: Layout, rng: np.random.Generator
) -> Clutter:
    """A pile forms within walls too, which are then taken away."""
    if layout.kind == "bin":
        inner, spread = layout.bin, layout.floor / 4
    elif layout.as_vgn:
        side = PEN * layout.workspace
        inner, spread = (side, side, VGN_PEN_HEIGHT), np.full(2, DROP_SPREAD * layout.workspace)
    else:  # Walls as close as the bodies need, or small ones would scatter and make no heap.
        sizes = np.array([2 * body.radius for body in bodies])
        side = min(max(np.cbrt((sizes**3).sum()), 1.2 * sizes.max()), PEN * layout.workspace)
        inner, spread = (side, side, layout.workspace), np.full(2, side / 5)

    scene = Scene((), np.empty((0, 4, 4)), walls=walls_around(*inner))
    batch = math.ceil(len(bodies) / DROPS)
    for start in range(0, len(bodies), batch):
        for body in bodies[start : start + batch]:
            clear = np.clip(np.divide(inner[:2], 2) - body.radius, 0, spread)
            room = spread if layout.as_vgn else clear
            pose = translation_matrix((*rng.uniform(-room, room), 0))
            pose[:3, :3] = Rotation.random(rng=rng).as_matrix()
            pose[2, 3] = max(_clear_height(scene, body, pose), layout.as_vgn * VGN_DROP_HEIGHT)
            scene = scene.adding(body, pose)
        scene = sim.settle(scene, seconds=1.0)
    if layout.kind == "pile":
        scene = replace(scene, walls=())
    return Clutter(scene, np.arange(len(bodies)), np.ones(len(bodies)))


def _clear_height(scene: Scene, body: Body, pose: Floats) -> float:
    """Of the centre of mass, so that the body's box is above every box beneath it."""
    low, high = _bounds(body, pose)
    others = [_bounds(*placed) for placed in zip(scene.bodies, scene.poses, strict=True)]
    others += [(np.subtract(w[:3], w[3:]), np.add(w[:3], w[3:])) for w in scene.walls]
    tops = [b[2] for a, b in others if (a[:2] < high[:2]).all() and (b[:2] > low[:2]).all()]
    return float(max(tops, default=0) + GAP + pose[2, 3] - low[2])


def _bounds(body: Body, pose: Floats) -> tuple[Floats, Floats]:
    points = _placed(body, pose)
    return points.min(axis=0), points.max(axis=0)


def _placed(body: Body, pose: Floats) -> Floats:
    return body.vertices @ pose[:3, :3].T + pose[:3, 3]
