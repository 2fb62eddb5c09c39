"""Simulates the labels that an export needs and its set lacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from grasp_data import GraspObject, LabelledScene
from grasp_data.mesh import Bools, Floats
from grasp_sim import Scene, Setup
from grasp_sim.clearance import collides
from grasp_sim.engines import open_engine

from ..errors import BuildError
from ..runtime.isolation import Failure
from ..runtime.workers import Workers
from .replays import stored_body, stored_scene

GRASPS_PER_JOB = 100
"""The number of grasps that a worker tries at a time."""


@dataclass(frozen=True)
class StoredJudge:
    """Tries grasps on stored objects and scenes, with their set's own gripper and physics."""

    setup: Setup
    workers: Workers
    on_tried: Callable[[int], object]
    """It is called with the number of grasps in each job that ends."""

    def kept(self, o: GraspObject) -> Bools:
        """Says which of an object's grasps keep it. Format 1 does not store that."""
        scene = Scene.of(stored_body(o), o.placement if self.setup.on_table else None)
        tried = partial(_openings, scene, self.setup, only_free=False)
        return np.isfinite(self._run(tried, scene.poses[0] @ o.pose))

    def lifts(self, scene: LabelledScene, poses: Floats, friction: float | None = None) -> Floats:
        """Returns the width at which each grasp lifts a body, or NaN if it fails or collides.

        A `friction` replaces that between the pads and every body.
        """
        world = stored_scene(scene)
        setup = self.setup
        if friction:
            torsion = setup.physics.torsion * friction / setup.physics.friction
            setup = replace(
                setup, physics=replace(setup.physics, friction=friction, torsion=torsion)
            )
            world = replace(world, bodies=tuple(replace(b, friction=None) for b in world.bodies))
        return self._run(partial(_openings, world, setup, only_free=True), poses)

    def _run(self, tried: Callable[[Floats], Floats], poses: Floats) -> Floats:
        """Has the workers call `tried` on batches of the poses, and joins their results."""
        starts = range(0, len(poses), GRASPS_PER_JOB)
        openings = np.empty(len(poses))
        for job, result in self.workers(tried, [poses[i : i + GRASPS_PER_JOB] for i in starts]):
            if isinstance(result, Failure):
                raise BuildError(f"the grasps cannot be simulated: {result.reason}")
            openings[starts[job] : starts[job] + len(result)] = result
            self.on_tried(len(result))
        return openings


def _openings(scene: Scene, setup: Setup, poses: Floats, *, only_free: bool) -> Floats:
    """Returns the width at which each grasp keeps a body, or NaN if it keeps none."""
    openings = np.full(len(poses), np.nan)
    tried = ~collides(scene, setup.gripper, poses) if only_free else np.ones(len(poses), bool)
    with open_engine(setup.engine, setup.gripper, setup.physics) as engine:
        trials = engine.run(scene, poses[tried])
    openings[tried] = np.where(trials.kept, trials.width, np.nan)
    return openings
