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
from ..runtime.journal import Entry

OVERSAMPLING = 16
"""How many grasps are sampled for each that is wanted, since neighbouring bodies block most."""


class Grasp(NamedTuple):
    pose: Floats
    """(4, 4) the hand's pose in the table frame."""
    width: float
    target: int
    """The index in the scene of the body that it is meant to lift."""


@dataclass(frozen=True)
class Labeller:
    """Makes a drawn scene and labels its grasps. This runs in a worker."""

    setup: Setup
    motion: Motion
    trials: int = MOST_TRIALS
    """The most perturbed trials that one grasp gets."""

    def __call__(self, draw: Draw) -> Entry:
        """Returns the arrays of a `LabelledScene`, and its objects' `rows` in the stock."""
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
        """Chooses up to `setup.grasps` grasps, by taking one of each body in turn."""
        by_body = [self._grasps_of_body(scene, i, rng) for i in range(len(scene.bodies))]
        interleaved = filter(None, chain(*zip_longest(*by_body)))
        return list(islice(interleaved, self.setup.grasps))

    def chance(self, engine: Engine, scene: Scene, grasp: Grasp) -> float:
        """Returns how often a grasp lifts its target and no other body, under a robot's errors."""

        def takes_target(trials: Trials) -> Bools:
            return (trials.body == grasp.target) & (trials.passengers == 0)

        pose = grasp.pose[None]
        exact = takes_target(engine.run(scene, pose))
        found = chances(engine, scene, pose, self.trials, exact, takes_target, hasty=True)
        return float(found.chance[0])

    def _grasps_of_body(self, scene: Scene, target: int, rng: np.random.Generator) -> list[Grasp]:
        """Samples grasps that collide with nothing, and have only this body between the pads."""
        gripper = self.setup.gripper
        placement = scene.poses[target]
        wanted = min(self.setup.grasps, 2 * math.ceil(self.setup.grasps / len(scene.bodies)))
        fits, _ = cover(scene.bodies[target], self.setup, OVERSAMPLING * wanted, placement)
        poses = placement @ fits.pose
        others_between = np.isfinite(first_touches(scene.without([target]), gripper, poses))
        usable = ~collides(scene, gripper, poses) & ~others_between.any(axis=(1, 2))
        chosen = rng.permutation(np.flatnonzero(usable))[:wanted]
        return [Grasp(poses[k], float(fits.width[k]), target) for k in chosen]
