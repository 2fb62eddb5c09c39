"""What a worker does. To keep workers small, this imports neither torch nor Prefect."""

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

    def evaluate(self, job: tuple[Solid, float]) -> Evaluation:
        """Give a shape the labels that are to be stored, unless its fitness reaches the cutoff."""
        draft = self.draft(job)
        if not draft.labels:
            return draft
        done = self.confirm((job[0], draft.labels))
        return replace(
            done, trials=draft.trials + done.trials, seconds=draft.seconds + done.seconds
        )

    def draft(self, job: tuple[Solid, float]) -> Evaluation:
        """Sweep a shape on the fast engine, until its fitness is sure to reach the cutoff."""
        (solid, cutoff), started = job, time.process_time()
        return self._scored(solid, draft(solid.body, self.setup, self._give_up(cutoff)), started)

    def confirm(self, job: tuple[Solid, Labels]) -> Evaluation:
        """Have PyBullet try the grasps of a draft, or the sample of them that it audits."""
        (solid, labels), started = job, time.process_time()
        return self._scored(solid, confirm(labels, solid.body, self.setup), started)

    def _scored(self, solid: Solid, result: Sweep, started: float) -> Evaluation:
        labels = result.labels
        fitness = self.objective.score(solid, self.setup, labels) if labels else math.inf
        return Evaluation(labels, result.trials, time.process_time() - started, fitness=fitness)

    def predict(self, batch: Sequence[Solid], seed: int = 0) -> tuple[list[float], float]:
        """Each shape's predicted fitness, and the CPU seconds taken."""
        if not isinstance(self.objective, Predicted):
            raise TypeError(f"{type(self.objective).__name__} has no predict method")
        started, setup = time.process_time(), replace(self.setup, seed=seed)
        fitness = [self.objective.predict(solid, setup) for solid in batch]
        return fitness, time.process_time() - started

    def _give_up(self, cutoff: float) -> Callable[[Tally], bool] | None:
        objective = self.objective
        if self.early_stop and isinstance(objective, Bounded) and cutoff < math.inf:
            return lambda best: objective.bound(best) >= cutoff
        return None
