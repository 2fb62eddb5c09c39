"""What a worker does. To keep workers small, this imports neither torch nor Prefect."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from grasp_sim import (
    PANDA,
    ROBOTIQ_2F85,
    Labels,
    Physics,
    Setup,
    Solid,
    Tally,
    parallel_jaw,
    screen,
)
from pipeline.hands import Hand
from pipeline.objective import Objective
from pipeline.settings import Settings, SweepSettings

Voxels = NDArray[np.bool_]


@dataclass(frozen=True)
class Evaluation:
    labels: Labels | None
    """None if the sweep stopped early, or failed."""
    trials: int
    seconds: float
    """Of CPU time."""
    failure: str = ""


def setup_of(s: SweepSettings) -> Setup:
    if isinstance(s.hand, Hand):
        gripper = parallel_jaw(**s.hand.model_dump())
    else:
        gripper = {"panda": PANDA, "robotiq_2f85": ROBOTIQ_2F85}[s.hand]
    physics = Physics(s.friction, s.acceleration, s.max_shift, math.radians(s.max_turn_degrees))
    return Setup(
        replace(gripper, force=s.grip), physics, s.approaches, s.protocol == "table", s.seed
    )


def evaluate(
    solid: Solid, setup: Setup, give_up: Callable[[Tally], bool] | None = None
) -> Evaluation:
    from grasp_sim.sweeping import sweep  # Only workers need PyBullet.

    started = time.process_time()
    result = sweep(solid, setup, give_up)
    return Evaluation(result.labels, result.trials, time.process_time() - started)


@dataclass(frozen=True)
class Judge:
    """Turns voxels into labels and a fitness."""

    settings: Settings
    setup: Setup
    objective: Objective

    @classmethod
    def of(cls, s: Settings) -> Self:
        return cls(s, setup_of(s), Objective(s.objective == "paper", s.min_stable))

    def solid(self, voxels: Voxels) -> Solid:
        size = self.settings.voxel_size
        return Solid(voxels, size, self.settings.mass_of(int(voxels.sum()) * size**3))

    def fitness(self, evaluation: Evaluation) -> float:
        """A sweep that did not finish is never a hard object."""
        return self.objective(evaluation.labels.tally) if evaluation.labels else math.inf

    def evaluate(self, job: tuple[Voxels, float]) -> Evaluation:
        """Sweep an object, unless or until its fitness is sure to reach the cutoff."""
        voxels, cutoff = job
        give_up = (
            (lambda best: self.objective(best) >= cutoff) if self.settings.early_stop else None
        )
        return evaluate(self.solid(voxels), self.setup, give_up)

    def predict(self, batch: list[Voxels]) -> tuple[list[float], float]:
        """Each object's fitness by the screen, and the CPU seconds taken."""
        started = time.process_time()
        fitness = [self.objective(screen(self.solid(voxels), self.setup)) for voxels in batch]
        return fitness, time.process_time() - started
