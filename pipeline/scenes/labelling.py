"""Labels the grasps of one scene of clutter, by trying each there in PyBullet."""

import math
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from grasp_data.mesh import Bools, Floats
from grasp_sim import Scene, Setup
from grasp_sim.chance import MOST_TRIALS, chances
from grasp_sim.clearance import collides, first_touches
from grasp_sim.engines import Engine
from grasp_sim.protocol import Motion
from grasp_sim.sampling import cover
from grasp_sim.trial import Trials

from ..bench.drawing import Draw
from ..evaluate.picking import Entry

SPARE = 16
"""So many grasps are sampled for each that is wanted, since neighbours block most."""


class Grasp(NamedTuple):
    pose: Floats
    """In the table frame."""
    width: float
    target: int


@dataclass(frozen=True)
class Labeller:
    """What a worker does."""

    setup: Setup
    motion: Motion
    trials: int = MOST_TRIALS

    def __call__(self, draw: Draw) -> Entry:
        """Return the arrays of a `LabelledScene`, and its objects' `rows` in the stock."""
        from grasp_sim.simulator import Simulator  # Only workers need PyBullet.

        with Simulator(self.setup.gripper, self.setup.physics, self.motion) as simulator:
            made = draw.make(simulator)
            grasps = self.candidates(made.scene, np.random.default_rng([draw.seed, 2]))
            chance = [self.chance(simulator, made.scene, grasp) for grasp in grasps]
        return {
            "pose": np.reshape([grasp.pose for grasp in grasps], (-1, 4, 4)),
            "width": np.array([grasp.width for grasp in grasps], float),
            "target": np.array([grasp.target for grasp in grasps], np.int64),
            "chance": np.array(chance, float),
            "simulated": np.ones(len(grasps), bool),
            "rows": draw.rows[made.rows],
            "placements": made.scene.poses,
            "scales": made.scales,
            "walls": np.reshape(made.scene.walls, (-1, 6)),
        }

    def candidates(self, scene: Scene, rng: np.random.Generator) -> list[Grasp]:
        """Choose grasps of each body in turn."""
        each = [self._of_body(scene, i, rng) for i in range(len(scene.bodies))]
        return list(islice(filter(None, chain(*zip_longest(*each))), self.setup.grasps))

    def chance(self, engine: Engine, scene: Scene, grasp: Grasp) -> float:
        """Return how often a grasp lifts its target and no other body, under a robot's errors."""

        def takes_target(trials: Trials) -> Bools:
            return (trials.body == grasp.target) & (trials.passengers == 0)

        pose = grasp.pose[None]
        exact = takes_target(engine.run(scene, pose))
        found = chances(engine, scene, pose, self.trials, exact, takes_target, hasty=True)
        return float(found.chance[0])

    def _of_body(self, scene: Scene, i: int, rng: np.random.Generator) -> list[Grasp]:
        """Sample grasps that come in untouched, and have this body alone between their fingers."""
        gripper, placement = self.setup.gripper, scene.poses[i]
        wanted = min(self.setup.grasps, 2 * math.ceil(self.setup.grasps / len(scene.bodies)))
        fits, _ = cover(scene.bodies[i], self.setup, SPARE * wanted, placement)
        poses = placement @ fits.pose
        others_between = np.isfinite(first_touches(scene.without([i]), gripper, poses))
        usable = ~collides(scene, gripper, poses) & ~others_between.any(axis=(1, 2))
        chosen = rng.permutation(np.flatnonzero(usable))[:wanted]
        return [Grasp(poses[k], float(fits.width[k]), i) for k in chosen]
