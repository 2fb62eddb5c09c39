"""Proposes the grasps of `hardgrasp scenes`: antipodal ones that are free to reach one body."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from grasp_data import GraspObject, LabelledScene
from grasp_data.mesh import Floats
from grasp_sim import Scene, Setup
from grasp_sim.clearance import collides, first_touches
from grasp_sim.sampling import cover

from ..bench.drawing import Draw
from .labelling import Proposal

if TYPE_CHECKING:
    from grasp_sim.simulator import Simulator

OVERSAMPLING = 16
"""How many grasps are sampled for each that is wanted, since neighbouring bodies block most."""


class Grasp(NamedTuple):
    """A grasp that is proposed for a scene."""

    pose: Floats
    """(4, 4) the hand's pose in the table frame."""
    width: float
    target: int
    """The index in the scene of the body that it is meant to lift."""


@dataclass(frozen=True, eq=False)
class AntipodalJob:
    """The `SceneJob` of one drawn scene."""

    id: str
    draw: Draw

    @property
    def objects(self) -> Sequence[GraspObject]:
        return self.draw.objects

    def prepare(self) -> None:
        pass

    def proposals(self, simulator: "Simulator", setup: Setup) -> Iterator[Proposal]:
        draw = self.draw
        made = draw.make(simulator)
        grasps = free_grasps(made.scene, setup, np.random.default_rng([draw.seed, 2]))
        scene = LabelledScene(
            id=self.id,
            kind=draw.layout.kind,
            objects=tuple(draw.objects[row] for row in made.rows),
            placements=made.scene.poses,
            scales=made.scales,
            walls=np.reshape(made.scene.walls, (-1, 6)),
            seed=draw.seed,
            pose=np.reshape([grasp.pose for grasp in grasps], (-1, 4, 4)),
            width=np.array([grasp.width for grasp in grasps], float),
            target=np.array([grasp.target for grasp in grasps], np.int64),
            chance=np.zeros(len(grasps)),
            simulated=np.ones(len(grasps), bool),
        )
        yield Proposal(made.scene, scene, to_try=np.arange(len(grasps)))


def free_grasps(scene: Scene, setup: Setup, rng: np.random.Generator) -> list[Grasp]:
    """Chooses up to `setup.grasps` grasps, by taking one of each body in turn."""
    by_body = [_grasps_of_body(scene, i, setup, rng) for i in range(len(scene.bodies))]
    interleaved = filter(None, chain(*zip_longest(*by_body)))
    return list(islice(interleaved, setup.grasps))


def _grasps_of_body(
    scene: Scene, target: int, setup: Setup, rng: np.random.Generator
) -> list[Grasp]:
    """Samples grasps that collide with nothing, and have only this body between the pads."""
    placement = scene.poses[target]
    wanted = min(setup.grasps, 2 * math.ceil(setup.grasps / len(scene.bodies)))
    fits, _ = cover(scene.bodies[target], setup, OVERSAMPLING * wanted, placement)
    poses = placement @ fits.pose
    others_between = np.isfinite(first_touches(scene.without([target]), setup.gripper, poses))
    usable = ~collides(scene, setup.gripper, poses) & ~others_between.any(axis=(1, 2))
    chosen = rng.permutation(np.flatnonzero(usable))[:wanted]
    return [Grasp(poses[k], float(fits.width[k]), target) for k in chosen]
