"""Makes scenes, and labels the grasps that a planner proposes in them."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from trimesh.transformations import rotation_matrix

from grasp_data import GraspObject, LabelledScene
from grasp_data.records import PYBULLET, Floats
from grasp_sim import Outcome, Scene, Setup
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
from .lessons import views_text

if TYPE_CHECKING:
    from grasp_sim.simulator import Simulator

NUDGES = (3, 14, 50), (2, 8, 18), (2, 5, 10)
"""Each stage turns the best form of a grasp so far: how often, and the tilt and yaw in degrees."""
FORMS = 1 + sum(count for count, *_ in NUDGES)
LEAST_STARTS, SHIFT = 32, 0.002
OWN_BEST = 1 / 3
"""The share of the trials that go to the planner's best grasps. The rest are drawn at random."""
BODIES = 3, 6


@dataclass(frozen=True, eq=False)
class Job:
    """Some scenes, which share objects so that few need convex pieces."""

    objects: Sequence[GraspObject]
    kind: Kind
    cameras: Sequence[Cameras]
    seed: int


@dataclass(frozen=True)
class SceneLabeller:
    """What a worker does."""

    planner: Planner
    setup: Setup
    labels: int
    trials: int

    def __call__(self, job: Job) -> tuple[list[LabelledScene], float]:
        """And the CPU seconds that they took."""
        from grasp_sim.simulator import Simulator  # Only workers need PyBullet.

        self.planner.load()
        started, rng, scenes = time.process_time(), np.random.default_rng(job.seed), []
        objects = list(job.objects)
        if job.kind != "single":
            objects = [replace(o, pieces=with_pieces(stored_body(o)).pieces) for o in objects]
        with Simulator(self.setup.gripper, self.setup.physics) as simulator:
            for number, cameras in enumerate(job.cameras):
                rotated = objects[number:] + objects[:number]
                world, kind, own = _made(simulator, job.kind, rotated, rng)
                sensor = Sensor(world, int(rng.integers(2**31)), cameras)
                labels = self._labelled(simulator, sensor, rng)
                scene = LabelledScene(
                    id=f"{job.seed:x}-{number}",
                    kind=kind,
                    objects=tuple(own),
                    placements=world.poses,
                    walls=np.reshape(world.walls, (-1, 6)),
                    seed=sensor.seed,
                    views=views_text(cameras, sensor.asked),
                    **labels,
                )
                # The fast engine's labels in clutter are only estimates, which guide the nudges.
                stores_all = self.labels and not world.cluttered
                scenes.append(scene if stores_all else scene.with_grasps(scene.engine == PYBULLET))
        return scenes, time.process_time() - started

    def _labelled(self, simulator: "Simulator", sensor: Sensor, rng: np.random.Generator) -> Arrays:
        world, count = sensor.scene, max(self.labels // FORMS, 1) if self.labels else LEAST_STARTS
        offered = self.planner(sensor, self.setup.gripper)[0] if self.labels or self.trials else ()
        offered = np.reshape(offered, (-1, 4, 4))[: (count + 1) // 2 if self.labels else count]
        swept = self._swept(world, (count - len(offered)) * bool(self.labels), rng)

        label = GraspLabeller(world, self.setup)
        parts = [best := label(np.vstack([offered, swept]))]
        for times, tilt, yaw in NUDGES if self.labels else [(2, *NUDGES[1][1:])]:
            start = best["pose"]
            for _ in range(times):
                parts.append(new := label(self._nudged(start, tilt, yaw, rng)))
                better = new["chance"] > best["chance"]
                best = {k: np.where(better, new[k].T, best[k].T).T for k in ("pose", "chance")}
        if (short := self.labels - sum(len(part["pose"]) for part in parts)) > 0:
            again = best["pose"] if len(best["pose"]) else self._overhead(world)
            parts.append(label(self._nudged(np.resize(again, (short, 4, 4)), 14, 50, rng)))
        labels = {k: np.concatenate([p[k] for p in parts])[: self.labels or None] for k in parts[0]}
        counts = len(offered), len(swept), len(labels["pose"]) - len(offered) - len(swept)
        labels["source"] = np.repeat(np.array([OFFERED, SWEPT, NUDGED], np.uint8), counts)
        return self._tried(simulator, world, labels, rng)

    def _swept(self, world: Scene, count: int, rng: np.random.Generator) -> Floats:
        """Of any one body, as if it were alone."""
        if not count:
            return np.empty((0, 4, 4))
        i = rng.integers(len(world.bodies))
        return world.poses[i] @ cover(world.bodies[i], self.setup, count, world.poses[i])[0].pose

    def _overhead(self, world: Scene) -> Floats:
        """(1, 4, 4) straight down, with the pads at a centre of mass."""
        pose = np.diag([1.0, -1, -1, 1])
        pose[:3, 3] = world.poses[0, :3, 3] + (0, 0, self.setup.gripper.pad_depth)
        return pose[None]

    def _nudged(self, poses: Floats, tilt: float, yaw: float, rng: np.random.Generator) -> Floats:
        steps = turned(random_turns(len(poses), tilt, yaw, rng), self.setup.gripper)
        steps[:, :3, 3] += rng.normal(0, SHIFT, (len(poses), 3))
        return poses @ steps

    def _tried(
        self, simulator: "Simulator", world: Scene, labels: Arrays, rng: np.random.Generator
    ) -> Arrays:
        """Have PyBullet label the planner's best grasps again, and a random few of the others."""
        count = len(labels["pose"])
        urgency = rng.random(count) + (labels["target"] >= 0)
        urgency[
            np.flatnonzero(labels["source"] == OFFERED)[: math.ceil(OWN_BEST * self.trials)]
        ] = 2
        rows = np.argsort(-urgency, kind="stable")[: self.trials]
        trials = simulator.run(world, labels["pose"][rows])
        converged = trials.outcome != Outcome.DIVERGED
        rows, trials = rows[converged], trials[converged]
        labels["chance"][rows] = trials.kept
        labels["collides"][rows] = trials.collides
        labels["width"][rows] = np.nan_to_num(trials.width)
        labels["target"][rows] = np.where(trials.kept, trials.body, labels["target"][rows])
        engine = np.full(count, EngineId.FAST, np.uint8)
        engine[rows] = EngineId.PYBULLET
        del labels["sure"]
        return labels | {"simulated": np.ones(count, bool), "engine": engine}


def _made(
    simulator: "Simulator", kind: Kind, objects: Sequence[GraspObject], rng: np.random.Generator
) -> tuple[Scene, str, list[GraspObject]]:
    """A scene, its kind and its objects. If they make no clutter, the first lies alone."""
    if kind != "single":
        layout = Layout(kind, int(rng.integers(BODIES[0], BODIES[1] + 1)))
        rows = np.resize(rng.permutation(len(objects)), layout.draws)
        drawn = [objects[i] for i in rows.tolist()]
        with suppress(NoScene):
            made = random_scene(simulator, list(map(stored_body, drawn)), layout, rng)
            return made.scene, kind, [drawn[row] for row in made.rows]
    body, turn = stored_body(objects[0]), rotation_matrix(rng.uniform(0, 2 * np.pi), (0, 0, 1))
    turn[:2, 3] = rng.uniform(-MAX_OFFSET, MAX_OFFSET, 2)
    return Scene.of(body, turn @ Hull(body).drop(rng)), "single", [objects[0]]
