"""Labels and scores one solid in a worker.

To keep workers small, this imports neither torch nor Prefect.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from grasp_sim import Labels, Setup, Solid, Tally
from grasp_sim.labels import Sweep
from grasp_sim.sweeping import confirm, draft

from .evaluation import Evaluation
from .fitness import Bounded, Fitness, Predicted


@dataclass(frozen=True)
class Sweeper:
    """Turns solids into labels and a fitness."""

    setup: Setup
    objective: Fitness
    early_stop: bool = True
    """Whether a draft ends as soon as its fitness is sure to reach the job's cutoff."""

    def evaluate(self, job: tuple[Solid, float]) -> Evaluation:
        """Drafts a solid's labels and confirms them, unless its fitness reaches the cutoff."""
        draft = self.draft(job)
        if not draft.labels:
            return draft
        done = self.confirm((job[0], draft.labels))
        return replace(
            done, trials=draft.trials + done.trials, seconds=draft.seconds + done.seconds
        )

    def draft(self, job: tuple[Solid, float]) -> Evaluation:
        """Sweeps a solid on the fast engine, until its fitness is sure to reach the cutoff."""
        solid, cutoff = job
        started = time.process_time()
        return self._scored(solid, draft(solid.body, self.setup, self._give_up(cutoff)), started)

    def confirm(self, job: tuple[Solid, Labels]) -> Evaluation:
        """Has PyBullet try the grasps of a draft, or the sample of them that it audits."""
        solid, labels = job
        started = time.process_time()
        return self._scored(solid, confirm(labels, solid.body, self.setup), started)

    def _scored(self, solid: Solid, result: Sweep, started: float) -> Evaluation:
        labels = result.labels
        fitness = self.objective.score(solid, self.setup, labels) if labels else math.inf
        return Evaluation(labels, result.trials, time.process_time() - started, fitness=fitness)

    def predict(self, batch: Sequence[Solid], seed: int = 0) -> tuple[list[float], float]:
        """Returns each solid's predicted fitness, and the CPU seconds that they took."""
        if not isinstance(self.objective, Predicted):
            raise TypeError(f"{type(self.objective).__name__} has no predict method")
        started = time.process_time()
        setup = replace(self.setup, seed=seed)
        fitness = [self.objective.predict(solid, setup) for solid in batch]
        return fitness, time.process_time() - started

    def _give_up(self, cutoff: float) -> Callable[[Tally], bool] | None:
        """Returns a test of whether a sweep's best possible tally is too poor to go on with."""
        objective = self.objective
        if self.early_stop and isinstance(objective, Bounded) and cutoff < math.inf:
            return lambda best: objective.bound(best) >= cutoff
        return None
