"""What a worker does. To keep workers small, this imports neither torch nor Prefect."""

import math
import time
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from grasp_sim import PANDA, Labels, Setup, Shake, Solid, screen
from pipeline.objective import Objective
from pipeline.settings import Settings

Voxels = NDArray[np.bool_]


@dataclass(frozen=True)
class Evaluation:
    labels: Labels | None
    """None if the sweep stopped early, or failed."""
    trials: int
    seconds: float
    """Of CPU time."""
    failure: str = ""


@dataclass(frozen=True)
class Judge:
    """Turns voxels into labels and a fitness."""

    settings: Settings
    setup: Setup
    objective: Objective

    @classmethod
    def of(cls, s: Settings) -> Self:
        shake = Shake(s.friction, s.acceleration, s.max_shift, math.radians(s.max_turn_degrees))
        setup = Setup(replace(PANDA, force=s.force), shake, s.approaches)
        return cls(s, setup, Objective(s.objective == "paper", s.min_stable))

    def solid(self, voxels: Voxels) -> Solid:
        return Solid(voxels, self.settings.voxel_size, self.settings.mass_of(int(voxels.sum())))

    def fitness(self, evaluation: Evaluation) -> float:
        """A sweep that did not finish is never a hard object."""
        return self.objective(evaluation.labels.tally) if evaluation.labels else math.inf

    def evaluate(self, job: tuple[Voxels, float]) -> Evaluation:
        """Sweep an object, unless or until its fitness is sure to reach the cutoff."""
        from grasp_sim.sweeping import sweep  # Only workers need PyBullet.

        voxels, cutoff = job
        started = time.process_time()
        give_up = (
            (lambda best: self.objective(best) >= cutoff) if self.settings.early_stop else None
        )
        result = sweep(self.solid(voxels), self.setup, give_up)
        return Evaluation(result.labels, result.trials, time.process_time() - started)

    def predict(self, batch: list[Voxels]) -> tuple[list[float], float]:
        """Each object's fitness by the screen, and the CPU seconds taken."""
        started = time.process_time()
        fitness = [self.objective(screen(self.solid(voxels), self.setup)) for voxels in batch]
        return fitness, time.process_time() - started
