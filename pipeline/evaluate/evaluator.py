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
from ..runtime.cached_map import cached_map
from ..runtime.isolation import Failure, Job, Result
from ..runtime.journal import Journal
from ..runtime.workers import Workers
from .audit import Audit
from .evaluation import Evaluation
from .simulation import id_of
from .sweeper import Sweeper

PREDICTIONS_PER_JOB = 24
"""The number of shapes that a worker screens in one job."""
DRAFTING_SHARE = 0.3
"""The share of a batch's progress that its drafts stand for."""


@dataclass
class Cost:
    """What one generation has cost. Times are CPU seconds."""

    sweeps: int = 0
    """The sweeps that were begun, whether they stopped early or not."""
    full_sweeps: int = 0
    """The sweeps that ran to their end."""
    confirmed: int = 0
    """The drafts that PyBullet tried again or audited."""
    trials: int = 0
    predictions: int = 0
    """The shapes that the screen looked at."""
    sweep_seconds: float = 0.0
    confirming_time: float = 0.0
    """The part of `sweep_seconds` that confirming the drafts took."""
    screen_seconds: float = 0.0
    coordinator_seconds: float = 0.0
    """The time of the work that is not spread over the workers, such as writing the files."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """The reason for each object whose sweep kept failing, by the object's id."""

    def count_sweeps(self, batch: Collection[Evaluation]) -> None:
        """Counts a batch of sweeps, and those of them that ran to their end."""
        self.sweeps += len(batch)
        self.full_sweeps += sum(evaluation.labels is not None for evaluation in batch)

    def add(self, id_: str, evaluation: Evaluation) -> None:
        """Adds the trials and the time of one object's evaluation, and notes it if it failed."""
        self.trials += evaluation.trials
        self.sweep_seconds += evaluation.seconds
        if evaluation.failure:
            self.set_aside[id_] = evaluation.failure


class Evaluator:
    """Runs a `Sweeper` on batches of shapes. A sweep that the journal holds is not run again.

    A cutoff is the fitness that a shape must beat. Its sweep may stop once it is unlikely to.
    """

    def __init__(self, sweeper: Sweeper, workers: Workers, journal: Journal) -> None:
        self.sweeper = sweeper
        self.workers = workers
        self.journal = journal
        self.cost = Cost()
        self.screen_seed = 0
        """Predictions with the same seed look at the same sample of grasps."""
        self.on_progress: Callable[[float], None] = lambda _: None
        """It is called with the share of a batch's sweeps that are done."""
        self._audit = Audit()

    def predict(self, shapes: list[Solid]) -> Floats:
        """Returns the screen's cheap estimate of each shape's fitness."""
        predict_batch = partial(self.sweeper.predict, seed=self.screen_seed)
        starts = range(0, len(shapes), PREDICTIONS_PER_JOB)
        batches = [slice(start, start + PREDICTIONS_PER_JOB) for start in starts]
        fitness = np.empty(len(shapes))
        for job, result in self.run(predict_batch, [shapes[batch] for batch in batches]):
            if isinstance(result, Failure):
                raise BuildError(f"the screen keeps failing: {result.reason}")
            predicted, seconds = result
            fitness[batches[job]] = predicted
            self.cost.screen_seconds += seconds
        self.cost.predictions += len(shapes)
        return fitness

    def sweep(self, jobs: Sequence[tuple[Solid, float]]) -> list[Evaluation]:
        """Drafts and confirms each shape in one step. A job is a shape and its cutoff."""
        done = self._evaluate(self.sweeper.evaluate, "", jobs, self.on_progress)
        self.cost.count_sweeps(done)
        self._check_audit(done)
        return done

    def draft(self, jobs: Sequence[tuple[Solid, float]]) -> list[Evaluation]:
        """Sweeps each shape on the fast engine. A job is a shape and its cutoff."""
        done = self._evaluate(self.sweeper.draft, "draft-", jobs, self._show_drafting)
        self.cost.count_sweeps(done)
        return done

    def confirm(self, jobs: Sequence[tuple[Solid, Labels]]) -> list[Evaluation]:
        """Turns each shape's drafted labels into those that are to be stored."""
        done = self._evaluate(self.sweeper.confirm, "", jobs, self._show_confirming)
        self.cost.confirmed += len(done)
        self.cost.confirming_time += sum(evaluation.seconds for evaluation in done)
        self._check_audit(done)
        return done

    def run(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Runs jobs on the workers, and keeps their time out of the coordinator's.

        The jobs may run in this very thread, and they report their own time.
        """
        started = time.thread_time()
        for ended in self.workers(function, jobs):
            self.cost.coordinator_seconds -= time.thread_time() - started
            yield ended
            started = time.thread_time()

    def _show_drafting(self, share: float) -> None:
        self.on_progress(DRAFTING_SHARE * share)

    def _show_confirming(self, share: float) -> None:
        self.on_progress(DRAFTING_SHARE + (1 - DRAFTING_SHARE) * share)

    def _check_audit(self, done: list[Evaluation]) -> None:
        """Adds these labels to the run's audit, and raises if the engines agree too seldom."""
        self._audit = sum((Audit.of(one.labels) for one in done if one.labels), self._audit)
        self._audit.check()

    def _evaluate(
        self,
        function: Callable[[Any], Evaluation],
        prefix: str,
        jobs: Sequence[tuple[Solid, Any]],
        on_progress: Callable[[float], None],
    ) -> list[Evaluation]:
        """Returns each job's evaluation. The journal has it under `prefix` and the shape's id."""
        ids = [id_of(solid) for solid, _ in jobs]
        jobs_by_id = dict(zip(ids, jobs, strict=True))
        cache = _EvaluationCache(self.journal, prefix)
        done: dict[str, Evaluation] = {}
        for id_, result in cached_map(function, jobs_by_id, self.run, cache):
            if isinstance(result, Failure):
                result = Evaluation(None, trials=0, seconds=0.0, failure=result.reason)
            done[id_] = result
            self.cost.add(id_, result)
            on_progress(len(done) / len(jobs_by_id))

        # An object that is itself to blame stays set aside when the run resumes.
        if not machine_at_fault(done.values()):
            for id_, evaluation in done.items():
                if evaluation.failure:
                    cache.put(id_, evaluation)
        return [done[id_] for id_ in ids]


@dataclass(frozen=True)
class _EvaluationCache:
    """Keeps evaluations in a journal, each under a prefix and its shape's id."""

    journal: Journal
    prefix: str

    def get(self, key: str) -> Evaluation | None:
        entry = self.journal.get(self.prefix + key)
        return Evaluation.from_entry(entry) if entry else None

    def put(self, key: str, evaluation: Evaluation) -> None:
        self.journal.put(self.prefix + key, evaluation.entry())


def machine_at_fault(batch: Collection[Evaluation]) -> bool:
    """Says whether several sweeps have all failed, for which the objects cannot be to blame."""
    return len(batch) > 1 and all(evaluation.failure for evaluation in batch)
