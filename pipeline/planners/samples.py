"""What a planner's trainer is given: labelled scenes, from any set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grasp_data.mesh import Bools, Floats
from grasp_sim import Gripper, Scene, Setup

from . import serve
from .grasp_labels import GraspLabeller
from .sensor import Cameras, Sensor

OFFERED = 0
"""The `source` of a grasp that a planner offered."""
SWEPT = 1
"""The `source` of an antipodal grasp."""
NUDGED = 2
"""The `source` of a grasp that is a small step from a good one."""


class LabelsUsed(NamedTuple):
    """How many labels a training has learned from."""

    stored: int
    """The number of distinct labels that it read from its sets."""
    own: int
    """The number that the fast engine gave to the network's own proposals."""


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """A `grasp_data.LabelledScene`, ready to be looked at and simulated."""

    world: Scene
    gripper: Gripper
    cameras: Cameras | None
    """The cameras from which a planner proposed the grasps, if one did."""
    asked: Sequence[str]
    """That planner's questions to its scene."""
    seed: int
    pose: Floats
    """(K, 4, 4) hand frame to table frame. The other arrays are (K,)."""
    chance: Floats
    simulated: Bools
    """False where the chance was not simulated in this scene."""
    sure: Bools
    """True where the grasp was simulated, or closes on nothing."""
    collides: Bools
    width: Floats
    source: NDArray[np.uint8]

    @cached_property
    def scene(self) -> serve.Scene:
        """The scene as a planner gets it. The same questions in order get the same noise."""
        sensor = self.sensor()
        return serve.Scene(sensor.facts(self.gripper, None), sensor.answer)

    def sensor(self) -> Sensor:
        return Sensor(self.world, self.seed, self.cameras)

    @property
    def mass(self) -> float:
        return sum(body.mass for body in self.world.bodies)


@dataclass(frozen=True)
class TrainingSet:
    """What a `train` function is given."""

    lessons: Sequence[TrainingSample]
    """The scenes of this round and all before it, the oldest first. Each is read on demand."""
    weights: Path | None
    """The weights to start from, if there are any."""
    out: Path
    """Where to write the new weights."""
    steps: int
    seed: int
    setup: Setup
    """The gripper and the physics."""
    fresh: int
    """How many of the lessons, at their end, are this round's."""
    signatures: Floats
    """The signatures of the lessons' objects, as in `grasp_data.splits`."""
    own_share: float = 0.8
    """The share of the scorer's views in which the fast engine labels its own proposals."""

    def marker(self, lesson: TrainingSample) -> GraspLabeller:
        """Returns a function that labels more grasps of the lesson's scene."""
        return GraspLabeller(lesson.world, self.setup)

    def draw(self, rng: np.random.Generator) -> int:
        """Draws a lesson's number: half of the time one of this round, and otherwise any."""
        count = len(self.lessons)
        return int(rng.integers(count - self.fresh if rng.random() < 0.5 else 0, count))
