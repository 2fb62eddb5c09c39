"""Makes the scenes of `improve`, and proposes their grasps around those of the planner.

The fast engine gives every grasp a first label, and so guides a search for better grasps nearby.
`SceneLabeller` then has PyBullet try a few of them.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from trimesh.transformations import rotation_matrix

from grasp_data import GraspObject, LabelledScene
from grasp_data.mesh import Floats, Ints
from grasp_sim import Gripper, Scene, Setup
from grasp_sim.clutter import Layout, NoScene, random_scene
from grasp_sim.pieces import with_pieces
from grasp_sim.sampling import cover
from grasp_sim.table import Hull
from grasp_sim.trial import EngineId

from ..config.improve import Kind
from ..evaluate.picking import MAX_OFFSET
from ..evaluate.replays import stored_body
from ..planners.calling import Planner
from ..planners.geometry import random_turns, turned
from ..planners.grasp_labels import GraspLabeller
from ..planners.samples import NUDGED, OFFERED, SWEPT
from ..planners.sensor import Arrays, Cameras, Sensor
from ..scenes.labelling import Proposal
from .lessons import views_text

if TYPE_CHECKING:
    from grasp_sim.simulator import Simulator


class Stage(NamedTuple):
    """One stage of the search near a grasp. It nudges the best form of that grasp so far."""

    nudges: int
    tilt: float
    """The size of a nudge's tilt, in degrees."""
    yaw: float
    """The size of its turn about the approach, in degrees."""


STAGES = Stage(3, 14, 50), Stage(2, 8, 18), Stage(2, 5, 10)
"""The stages of the search, from coarse to fine."""
BRIEF_STAGES = (STAGES[1],)
"""The stages if only the grasps that PyBullet tries are to be stored."""
FORMS_PER_START = 1 + sum(stage.nudges for stage in STAGES)
"""The number of labelled grasps that the search makes of each that it starts from."""
BRIEF_STARTS = 32
"""The most grasps of the planner's from which the brief search starts."""
NUDGE_SHIFT = 0.002
"""The standard deviation of a nudge's shift along each axis, in metres."""
BEST_OFFERED_SHARE = 1 / 3
"""The share of PyBullet's trials that go to the planner's best grasps. The rest are random."""
MIN_BODIES = 3
"""The fewest bodies that are asked for in a scene of clutter."""
MAX_BODIES = 6
"""The most bodies in a scene of clutter."""


@dataclass(frozen=True, eq=False)
class SceneBatch:
    """The makings of some scenes, which share their objects so that few need convex pieces."""

    objects: Sequence[GraspObject]
    kind: Kind
    cameras: Sequence[Cameras]
    """The cameras of each scene."""
    seed: int


@dataclass(frozen=True, eq=False)
class PlannerJob:
    """The `SceneJob` that lets a planner plan in each scene of a batch."""

    batch: SceneBatch
    planner: Planner
    labels: int
    """The number of grasps that a scene of one object stores. With 0, only the `trials` are."""
    trials: int
    """The most grasps of a scene that PyBullet tries."""

    @property
    def objects(self) -> Sequence[GraspObject]:
        return self.batch.objects

    def prepare(self) -> None:
        self.planner.load()

    def proposals(self, simulator: "Simulator", setup: Setup) -> Iterator[Proposal]:
        """Makes a scene for each of the batch's cameras, and yields it with the grasps to try."""
        batch = self.batch
        rng = np.random.default_rng(batch.seed)
        objects = list(batch.objects)
        if batch.kind != "single":
            objects = [replace(o, pieces=with_pieces(stored_body(o)).pieces) for o in objects]
        for number, cameras in enumerate(batch.cameras):
            rotated = objects[number:] + objects[:number]
            world, kind, present = _make_scene(simulator, batch.kind, rotated, rng)
            sensor = Sensor(world, int(rng.integers(2**31)), cameras)
            labels = self._first_labels(sensor, setup, rng)
            count = len(labels["pose"])
            scene = LabelledScene(
                id=f"{batch.seed:x}-{number}",
                kind=kind,
                objects=tuple(present),
                placements=world.poses,
                walls=np.reshape(world.walls, (-1, 6)),
                seed=sensor.seed,
                views=views_text(cameras, sensor.asked),
                simulated=np.ones(count, bool),
                engine=np.full(count, EngineId.FAST, np.uint8),
                **labels,
            )
            # The fast engine's labels in clutter are only estimates, so those are not stored.
            keeps_untried = bool(self.labels) and not world.cluttered
            yield Proposal(world, scene, self._to_try(scene, rng), keeps_untried)

    def _first_labels(self, sensor: Sensor, setup: Setup, rng: np.random.Generator) -> Arrays:
        """Proposes a scene's grasps, and returns them with their labels from the fast engine."""
        world = sensor.scene
        offered, swept = self._starts(sensor, setup, rng)
        label = GraspLabeller(world, setup)
        best = label(np.vstack([offered, swept]))
        groups = [best]
        for stage in STAGES if self.labels else BRIEF_STAGES:
            start = best["pose"]
            for _ in range(stage.nudges):
                groups.append(label(_nudged(start, stage, setup.gripper, rng)))
                best = _better_of(best, groups[-1])

        lacking = self.labels - sum(len(group["pose"]) for group in groups)
        if lacking > 0:
            start = best["pose"] if len(best["pose"]) else _from_above(world, setup.gripper)
            repeated = np.resize(start, (lacking, 4, 4))
            groups.append(label(_nudged(repeated, STAGES[0], setup.gripper, rng)))

        labels = {
            name: np.concatenate([group[name] for group in groups])[: self.labels or None]
            for name in ("pose", "chance", "width", "target", "collides")
        }
        counts = len(offered), len(swept), len(labels["pose"]) - len(offered) - len(swept)
        return labels | {"source": np.repeat(np.array([OFFERED, SWEPT, NUDGED], np.uint8), counts)}

    def _starts(
        self, sensor: Sensor, setup: Setup, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Returns the poses that the search starts from: the planner's best, and antipodal ones."""
        none = np.empty((0, 4, 4))
        offered = self.planner(sensor, setup.gripper)[0] if self.labels or self.trials else none
        if not self.labels:
            return offered[:BRIEF_STARTS], none
        wanted = max(self.labels // FORMS_PER_START, 1)
        offered = offered[: (wanted + 1) // 2]
        if len(offered) == wanted:
            return offered, none

        # The antipodal grasps are all of one body, and are sampled as if it lay alone.
        world = sensor.scene
        index = rng.integers(len(world.bodies))
        fits, _ = cover(world.bodies[index], setup, wanted - len(offered), world.poses[index])
        return offered, world.poses[index] @ fits.pose

    def _to_try(self, scene: LabelledScene, rng: np.random.Generator) -> Ints:
        """Chooses the planner's best grasps, and then random ones, first those that meet a body."""
        priority = rng.random(len(scene.pose)) + (scene.target >= 0)
        offered = np.flatnonzero(scene.source == OFFERED)
        priority[offered[: math.ceil(BEST_OFFERED_SHARE * self.trials)]] = np.inf
        return np.argsort(-priority, kind="stable")[: self.trials]


def _better_of(best: Arrays, new: Arrays) -> Arrays:
    """Returns the pose and the chance of whichever form of each grasp has the higher chance."""
    improved = new["chance"] > best["chance"]
    return {
        "pose": np.where(improved[:, None, None], new["pose"], best["pose"]),
        "chance": np.where(improved, new["chance"], best["chance"]),
    }


def _nudged(poses: Floats, stage: Stage, gripper: Gripper, rng: np.random.Generator) -> Floats:
    """Turns each pose at random about its pads, and shifts it a little."""
    steps = turned(random_turns(len(poses), stage.tilt, stage.yaw, rng), gripper)
    steps[:, :3, 3] += rng.normal(0, NUDGE_SHIFT, (len(poses), 3))
    return poses @ steps


def _from_above(world: Scene, gripper: Gripper) -> Floats:
    """Returns (1, 4, 4) a grasp straight down, with its pads at the first body's centre of mass."""
    pose = np.diag([1.0, -1, -1, 1])
    pose[:3, 3] = world.poses[0, :3, 3] + (0, 0, gripper.pad_depth)
    return pose[None]


def _make_scene(
    simulator: "Simulator", kind: Kind, objects: Sequence[GraspObject], rng: np.random.Generator
) -> tuple[Scene, str, list[GraspObject]]:
    """Returns a scene, its kind, and each body's object.

    The first object lies alone if that is asked for, or if the objects make no scene of clutter.
    """
    if kind != "single":
        layout = Layout(kind, int(rng.integers(MIN_BODIES, MAX_BODIES + 1)))
        rows = np.resize(rng.permutation(len(objects)), layout.draws)
        drawn = [objects[i] for i in rows.tolist()]
        with suppress(NoScene):
            made = random_scene(simulator, list(map(stored_body, drawn)), layout, rng)
            return made.scene, kind, [drawn[row] for row in made.rows]
    body = stored_body(objects[0])
    motion = rotation_matrix(rng.uniform(0, 2 * np.pi), (0, 0, 1))
    motion[:2, 3] = rng.uniform(-MAX_OFFSET, MAX_OFFSET, 2)
    return Scene.of(body, motion @ Hull(body).drop(rng)), "single", [objects[0]]
