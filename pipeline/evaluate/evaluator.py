"""Hands sweeps and predictions to the workers, caches the sweeps, and counts what they cost."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from grasp_data.records import Floats
from grasp_sim import Labels, Solid

from ..errors import BuildError
from ..runtime.isolation import Failure, Job, Result
from ..runtime.journal import Journal
from ..runtime.workers import Workers
from .audit import Audit
from .evaluation import Evaluation
from .simulation import id_of
from .sweeper import Sweeper

PREDICTIONS_A_JOB = 24
"""The shapes that a worker screens in one job."""
DRAFTING_SHARE = 0.3
"""The share of a batch's progress that its drafts stand for."""


@dataclass
class Cost:
    sweeps: int = 0
    """Begun, whether they stopped early or not."""
    full_sweeps: int = 0
    confirmed: int = 0
    """The drafts that PyBullet tried again or audited."""
    trials: int = 0
    predictions: int = 0
    sweep_seconds: float = 0.0
    confirming_time: float = 0.0
    """The part of `sweep_seconds` that confirming the drafts took."""
    screen_seconds: float = 0.0
    coordinator_seconds: float = 0.0
    """Of the coordinator's CPU time: the serial part of a generation, writing included."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """Why each object that kept failing failed, by its id."""

    def count_sweeps(self, batch: Collection[Evaluation]) -> None:
        self.sweeps += len(batch)
        self.full_sweeps += sum(evaluation.labels is not None for evaluation in batch)

    def add(self, id_: str, evaluation: Evaluation) -> None:
        self.trials += evaluation.trials
        self.sweep_seconds += evaluation.seconds
        if evaluation.failure:
            self.set_aside[id_] = evaluation.failure


class Evaluator:
    def __init__(self, sweeper: Sweeper, workers: Workers, journal: Journal) -> None:
        self.sweeper, self.workers, self.journal = sweeper, workers, journal
        self.cost, self._audit = Cost(), Audit()
        self.screen_seed = 0
        """Predictions with the same seed look at the same sample of grasps."""
        self.on_progress: Callable[[float], None] = lambda _: None
        """Told the share of a batch's sweeps that are done."""

    def predict(self, shapes: list[Solid]) -> Floats:
        guess = partial(self.sweeper.predict, seed=self.screen_seed)
        starts = range(0, len(shapes), PREDICTIONS_A_JOB)
        batches = [shapes[start : start + PREDICTIONS_A_JOB] for start in starts]
        fitness = np.empty(len(shapes))
        for i, result in self.run(guess, batches):
            if isinstance(result, Failure):
                raise BuildError(f"the screen keeps failing: {result.reason}")
            fitness[starts[i] : starts[i] + PREDICTIONS_A_JOB], seconds = result
            self.cost.screen_seconds += seconds
        self.cost.predictions += len(shapes)
        return fitness

    def sweep(self, jobs: Sequence[tuple[Solid, float]]) -> list[Evaluation]:
        """Give each shape the labels that are to be stored, in one step."""
        done = self._journalled(self.sweeper.evaluate, "", jobs, self.on_progress)
        self.cost.count_sweeps(done)
        return self._audited(done)

    def draft(self, jobs: Sequence[tuple[Solid, float]]) -> list[Evaluation]:
        """Sweep each shape on the fast engine, up to its cutoff."""
        done = self._journalled(self.sweeper.draft, "draft-", jobs, self._show_drafting)
        self.cost.count_sweeps(done)
        return done

    def confirm(self, jobs: Sequence[tuple[Solid, Labels]]) -> list[Evaluation]:
        """Turn the labels of drafts into those that are to be stored."""
        done = self._journalled(self.sweeper.confirm, "", jobs, self._show_confirming)
        self.cost.confirmed += len(done)
        self.cost.confirming_time += sum(evaluation.seconds for evaluation in done)
        return self._audited(done)

    def _show_drafting(self, share: float) -> None:
        self.on_progress(DRAFTING_SHARE * share)

    def _show_confirming(self, share: float) -> None:
        self.on_progress(DRAFTING_SHARE + (1 - DRAFTING_SHARE) * share)

    def _audited(self, done: list[Evaluation]) -> list[Evaluation]:
        self._audit = sum((Audit.of(one.labels) for one in done if one.labels), self._audit)
        self._audit.check()
        return done

    def _journalled(
        self,
        function: Callable[[Any], Evaluation],
        prefix: str,
        jobs: Sequence[tuple[Solid, Any]],
        on_progress: Callable[[float], None],
    ) -> list[Evaluation]:
        """Run each job, unless the journal holds it under the prefix and its shape's id."""
        ids = [id_of(solid) for solid, _ in jobs]
        done = {i: kept for i, id_ in enumerate(ids) if (kept := self._recall(prefix + id_))}
        todo = [i for i in range(len(jobs)) if i not in done]
        for position, result in self.run(function, [jobs[i] for i in todo]):
            i = todo[position]
            if isinstance(result, Failure):
                done[i] = Evaluation(None, 0, 0.0, result.reason)
            else:
                done[i] = result
                self.journal.put(prefix + ids[i], result.entry())
            on_progress(len(done) / len(jobs))
        if not machine_at_fault(done.values()):
            for i in todo:
                if done[i].failure:
                    self.journal.put(prefix + ids[i], done[i].entry())

        for i, id_ in enumerate(ids):
            self.cost.add(id_, done[i])
        return [done[i] for i in range(len(jobs))]

    def _recall(self, id_: str) -> Evaluation | None:
        entry = self.journal.get(id_)
        return Evaluation.from_entry(entry) if entry else None

    def run(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Jobs may run in this very thread, and their time is not the coordinator's."""
        started = time.thread_time()
        for item in self.workers(function, jobs):
            self.cost.coordinator_seconds -= time.thread_time() - started
            yield item
            started = time.thread_time()


def machine_at_fault(batch: Collection[Evaluation]) -> bool:
    """If several sweeps all fail, the objects are not to blame."""
    return len(batch) > 1 and all(evaluation.failure for evaluation in batch)
