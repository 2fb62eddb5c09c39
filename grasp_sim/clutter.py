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

WALL_THICKNESS = 0.005
"""The thickness of a bin's walls, in metres."""
SET_DOWN_GAP = 0.002
"""The least gap under a body when it is let go, in metres."""
MOST_OVERLAP = 0.001
"""A body is left out if it stays deeper than this inside another or a wall, in metres."""
MOST_DRIFT = 0.002
"""A body is left out if it goes on moving by more than this in each wait, in metres."""
DROP_BATCHES = 5
"""The bodies of a pile fall in at most this many batches."""
MOST_WAITS = 5
"""The half-second waits after which bodies that still drift or overlap are left out."""
MOST_TRIES = 10
"""How many times a scene is made before it is given up."""

PEN_SIDE = 0.84
"""The greatest side of the walls within which a pile forms, over the workspace's side."""
DROP_SPREAD = 1 / 6
"""How far from the middle VGN drops a body, over the workspace's side."""
PACKED_SPREAD = 7 / 30
"""How far from the middle VGN stands a packed body, over the workspace's side."""
VGN_TRIES = 12
"""The placements that VGN tries for a packed scene. We try as many for each body."""
VGN_PEN_HEIGHT = 0.13
"""The height of the walls within which VGN's piles form, in metres."""
VGN_DROP_HEIGHT = 0.2
"""The height from which VGN drops a body, in metres."""
VGN_SCALES = {"packed": (0.7, 0.9), "pile": (0.8, 1.0), "bin": (0.8, 1.0)}
"""The range of the factor by which VGN resizes a body, for each kind of scene."""


class NoScene(ValueError):
    """The bodies cannot be brought to rest in the workspace."""


@dataclass(frozen=True)
class Layout:
    """How a scene is made. The workspace and the bin are centred on the table frame's origin."""

    kind: Kind
    count: int = 5
    """The number of bodies that are wanted."""
    workspace: float = 0.3
    """The side of the square outside which a body is lost, in metres."""
    bin: tuple[float, float, float] = (0.3, 0.3, 0.1)
    """The bin's inner length, width and height, in metres."""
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
        """Returns the bodies whose centres of mass have left the `floor`."""
        return np.flatnonzero((np.abs(scene.poses[:, :2, 3]) > self.floor / 2).any(axis=1))


@dataclass(frozen=True, eq=False)
class Clutter:
    """A scene, and where its N bodies come from."""

    scene: Scene
    rows: Ints
    """(N,) each body's position in the list from which the scene was made."""
    scales: Floats
    """(N,) the factor by which each was resized, at the same mass."""

    def without(self, indices: Sequence[int] | Ints) -> "Clutter":
        """Returns a copy from which the bodies with these indices are removed."""
        rows = np.delete(self.rows, indices)
        scales = np.delete(self.scales, indices)
        return Clutter(self.scene.without(list(indices)), rows, scales)

    def settled(self, sim: "Simulator", layout: Layout, seconds: float = 2.0) -> "Clutter":
        """Lets the scene come to rest, and leaves out the bodies that leave the workspace."""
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
    """Makes a scene at rest from the first of `bodies`, which should have their convex pieces.

    It may hold fewer than `layout.count`. `ups` are the bodies' upright directions, for a packed
    scene. A body with none stands in the tallest pose that a drop can give it.
    """
    from grasp_sim.client import SimulationError

    for _ in range(MOST_TRIES):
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
        f"in {MOST_TRIES} tries, these objects did not come to rest as a {layout.kind} scene"
    )


def walls_around(length: float, width: float, height: float) -> tuple[Box, ...]:
    """Returns the four walls round a space of these inner sizes."""
    x = (length + WALL_THICKNESS) / 2
    y = (width + WALL_THICKNESS) / 2
    z = height / 2
    half = WALL_THICKNESS / 2
    ends = [(side * x, 0.0, z, half, y + half, z) for side in (-1, 1)]
    return (*ends, *[(0.0, side * y, z, x + half, half, z) for side in (-1, 1)])


def _at_rest(sim: "Simulator", made: Clutter, layout: Layout) -> Clutter:
    """Settles a scene until it stays as it is, and leaves out the bodies that never do."""
    made = made.settled(sim, layout)
    waits = 0
    while len(made.rows):
        later = made.settled(sim, layout, seconds=0.5)
        waits += 1
        if len(later.rows) == len(made.rows):
            moves = zip(made.scene.bodies, later.scene.poses - made.scene.poses, strict=True)
            drift = [np.linalg.norm(_placed(b, m), axis=1).max() for b, m in moves]
            unfit = np.greater(drift, MOST_DRIFT) | (sim.overlap(made.scene) > MOST_OVERLAP)
            if not unfit.any():
                break
            if waits >= MOST_WAITS:
                later = later.without(np.flatnonzero(unfit))
                waits = MOST_WAITS - 2
        made = later
    return made


def _packed(
    sim: "Simulator",
    bodies: Sequence[Body],
    ups: Sequence[Floats | None],
    layout: Layout,
    rng: np.random.Generator,
) -> Clutter:
    """Stands the bodies upright at random places, and skips those that find no room.

    VGN gives each body one try. Otherwise it gets more, each further from a random middle.
    """
    scene = Scene((), np.empty((0, 4, 4)))
    rows = list[int]()
    middle = np.zeros(2)
    spreads = np.array([PACKED_SPREAD])
    if not layout.as_vgn:
        middle = rng.uniform(-0.1, 0.1, 2)
        spreads = np.linspace(0.08, 0.38, VGN_TRIES)
    for row, (body, up) in enumerate(zip(bodies, ups, strict=True)):
        upright = _upright(body, up)
        for spread in spreads:
            x, y = layout.workspace * (middle + rng.uniform(-spread, spread, 2))
            turn = rotation_matrix(rng.uniform(0, 2 * np.pi), (0, 0, 1))
            pose = translation_matrix((x, y, SET_DOWN_GAP)) @ turn @ upright
            with_body = scene.adding(body, pose)
            apart = np.linalg.norm(scene.poses[:, :2, 3] - (x, y), axis=1) - body.radius
            far = np.flatnonzero(apart > [other.radius for other in scene.bodies])
            if sim.overlap(with_body.without(far.tolist()))[-1] <= 0:
                scene = with_body
                rows = [*rows, row]
                break
        if len(rows) == layout.count:
            break
    return Clutter(scene, np.array(rows), np.ones(len(rows)))


def _upright(body: Body, up: Floats | None) -> Floats:
    """Returns the body's placement with `up` about upwards, or else its tallest resting pose."""
    hull = Hull(body)
    if up is not None:
        return hull.settle(-up)
    return max(hull.resting()[0], key=lambda placement: placement[2, 3])


def _piled(
    sim: "Simulator", bodies: Sequence[Body], layout: Layout, rng: np.random.Generator
) -> Clutter:
    """Drops the bodies between walls. For a pile, the walls are then taken away."""
    if layout.kind == "bin":
        inner = layout.bin
        spread = layout.floor / 4
    elif layout.as_vgn:
        side = PEN_SIDE * layout.workspace
        inner = (side, side, VGN_PEN_HEIGHT)
        spread = np.full(2, DROP_SPREAD * layout.workspace)
    else:  # Walls as close as the bodies need, or small ones would scatter and make no heap.
        sizes = np.array([2 * body.radius for body in bodies])
        side = min(max(np.cbrt((sizes**3).sum()), 1.2 * sizes.max()), PEN_SIDE * layout.workspace)
        inner = (side, side, layout.workspace)
        spread = np.full(2, side / 5)

    scene = Scene((), np.empty((0, 4, 4)), walls=walls_around(*inner))
    batch = math.ceil(len(bodies) / DROP_BATCHES)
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
    """Returns the height of the centre of mass at which the body's bounds clear all beneath it."""
    low, high = _bounds(body, pose)
    others = [_bounds(*placed) for placed in zip(scene.bodies, scene.poses, strict=True)]
    others += [(np.subtract(w[:3], w[3:]), np.add(w[:3], w[3:])) for w in scene.walls]
    tops = [b[2] for a, b in others if (a[:2] < high[:2]).all() and (b[:2] > low[:2]).all()]
    return float(max(tops, default=0) + SET_DOWN_GAP + pose[2, 3] - low[2])


def _bounds(body: Body, pose: Floats) -> tuple[Floats, Floats]:
    points = _placed(body, pose)
    return points.min(axis=0), points.max(axis=0)


def _placed(body: Body, pose: Floats) -> Floats:
    return body.vertices @ pose[:3, :3].T + pose[:3, 3]
