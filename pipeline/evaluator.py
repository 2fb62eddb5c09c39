"""Hands sweeps and predictions to the workers, and counts what they cost."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from earl import Individual
from earl.space import Floats
from grasp_data.records import object_id
from pipeline.errors import BuildError
from pipeline.isolation import Failure, Job, Result
from pipeline.jobs import Evaluation, Judge, Voxels
from pipeline.journal import Journal
from pipeline.workers import Workers

PREDICTIONS_A_JOB = 24


@dataclass
class Cost:
    sweeps: int = 0
    """Begun, whether they stopped early or not."""
    full_sweeps: int = 0
    trials: int = 0
    predictions: int = 0
    sweep_seconds: float = 0.0
    screen_seconds: float = 0.0
    coordinator_seconds: float = 0.0
    """Of the coordinator's CPU time: the serial part of a generation."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """Why each object that kept failing failed, by its id."""


class Evaluator:
    def __init__(self, judge: Judge, workers: Workers, journal: Journal) -> None:
        self.judge, self.workers, self.journal = judge, workers, journal
        self.cost = Cost()
        self.on_progress: Callable[[float], None] = lambda _: None
        """Told the share of a batch's sweeps that are done."""

    def identify(self, voxels: Voxels) -> str:
        solid = self.judge.solid(voxels)
        return object_id(voxels, solid.voxel_size, solid.mass)

    def predict(self, shapes: list[Voxels]) -> Floats:
        starts = range(0, len(shapes), PREDICTIONS_A_JOB)
        batches = [shapes[start : start + PREDICTIONS_A_JOB] for start in starts]
        fitness = np.empty(len(shapes))
        for i, result in self._run(self.judge.predict, batches):
            if isinstance(result, Failure):
                raise BuildError(f"the screen keeps failing: {result.reason}")
            fitness[starts[i] : starts[i] + PREDICTIONS_A_JOB], seconds = result
            self.cost.screen_seconds += seconds
        self.cost.predictions += len(shapes)
        return fitness

    def sweep(self, children: Sequence[Individual]) -> dict[Individual, Evaluation]:
        """A sweep that the journal holds is not run again."""
        ids = {child: self.identify(child.genome) for child in children}
        done = {child: kept for child in children if (kept := self.journal.get(ids[child]))}
        todo = [child for child in children if child not in done]
        failed = {}
        for i, result in self._run(self.judge.evaluate, [(c.genome, c.cutoff) for c in todo]):
            if isinstance(result, Failure):
                failed[todo[i]] = Evaluation(None, 0, 0.0, result.reason)
            else:
                done[todo[i]] = result
                self.journal.put(ids[todo[i]], result)
            self.on_progress((len(done) + len(failed)) / len(children))
        if len(failed) == len(children) > 1:  # That is the machine's fault, not the objects'.
            raise BuildError(f"every sweep of a batch failed: {failed[todo[0]].failure}")
        for child, evaluation in failed.items():
            done[child] = evaluation
            self.journal.put(ids[child], evaluation)

        for child in children:
            evaluation = done[child]
            self.cost.sweeps += 1
            self.cost.full_sweeps += evaluation.labels is not None
            self.cost.trials += evaluation.trials
            self.cost.sweep_seconds += evaluation.seconds
            if evaluation.failure:
                self.cost.set_aside[ids[child]] = evaluation.failure
        return done

    def _run(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Jobs may run in this very thread, and their time is not the coordinator's."""
        started = time.thread_time()
        for item in self.workers(function, jobs):
            self.cost.coordinator_seconds -= time.thread_time() - started
            yield item
            started = time.thread_time()
