"""Runs a build, from nothing or from where it stopped."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..config.fingerprint import Fingerprint
from ..config.settings import Settings
from ..errors import BuildError, warn
from ..evaluate.evaluator import Evaluator
from ..evaluate.fitness import Fitness
from ..evaluate.records import header_of
from ..evaluate.statistics import Stats
from ..pages import write_report
from ..pages.scenes import warn_of_frame
from ..planners.registry import Plan
from ..runtime.steps import run_to_end
from ..runtime.store import Store, open_store
from ..runtime.workers import in_this_process, open_workers
from .genomes import shape_space
from .inheritance import Ancestor, starting_objects
from .islands.coordinator import open_islands
from .islands.island import Island
from .objective import make_sweeper
from .preflight import checked_planner, with_planner_hash
from .progress import BuildProgress
from .resuming import Inputs
from .rounds import Fruitless
from .starting import make_evolution, remedied


class Builder:
    """The `SteppedRun` of a build, whose steps are generations. Get one from `open_builder`."""

    def __init__(self, settings: Settings, store: Store, inputs: Inputs) -> None:
        self.settings = settings
        self.store = store
        self.folder = store.folder
        self.manifest = store.manifest
        self.budget = 60 * (settings.search.cpu_minutes or math.inf)
        """The CPU seconds that the search may spend."""
        self._made_with = inputs.record
        resuming = bool(self.manifest.generations)
        space = inputs.space
        earlier = [] if resuming else starting_objects(settings.shapes)
        ancestors = [Ancestor(space.genome_of(o), o.family, o.split) for o in earlier]
        evaluator = Evaluator(inputs.sweeper, store.workers, store.journal)
        self.evolution = make_evolution(
            settings, evaluator, space, inputs.planner, ancestors, resuming=resuming
        )
        if resuming:
            self.evolution.restore(store.last_state(), store.last_objects())

    @property
    def spent(self) -> float:
        """The CPU seconds that the search has spent on the stored generations."""
        return sum(entry.stats.get("spent", 0) for entry in self.manifest.generations)

    @property
    def done(self) -> float:
        """The share of the generations that are made, or of the budget that is spent if more."""
        made = len(self.manifest.generations) / (self.settings.run.generations + 1)
        return min(max(made, self.spent / self.budget), 1)

    def remaining(self) -> Iterator[int]:
        """Yields each generation's number under a progress bar. Call `advance` after each."""
        if self.done == 1:
            return
        progress = BuildProgress(self.done)
        last = self.settings.run.generations
        has_budget = self.budget < math.inf
        with progress.bar:
            while self.done < 1:
                index = len(self.manifest.generations)
                # Against a planner, one generation after the first may spend all of the budget.
                takes_rest = has_budget and self.settings.planning.planner and index > 0
                share = 1 - self.done if takes_rest else 1 / (last + 1)
                progress.begin(index, None if has_budget else last, share)
                self.evolution.evaluator.on_progress = progress.show
                yield index
                progress.end(self.done, self.manifest.generations[-1].stats["mean_fitness"])

    def advance(self) -> Stats:
        """Makes the next generation, writes it, and returns its figures."""
        evolution = self.evolution
        index = len(self.manifest.generations)
        try:
            stats = evolution.advance(self.budget - self.spent) | {"made_with": self._made_with}
        except Fruitless as error:
            raise BuildError(remedied(error, self.settings)) from None
        self.store.commit(
            index, evolution.objects, stats, state=evolution.state(), set_aside=evolution.set_aside
        )
        for file, reason in stats.get("left_out", {}).items():
            warn(f"{file} is left out: {reason}")
        if self.settings.planning.planner and not index:
            picked = [(*o.surface(), o.picks) for o in self.evolution.objects if o.picks]
            hand = self.evolution.evaluator.sweeper.setup.gripper
            warn_of_frame(self.settings.planning.planner, picked, hand, self.folder)
        return stats

    def finish(self) -> Path:
        """Writes the build's report, and returns its path."""
        return write_report(self.folder)


@contextmanager
def open_builder(
    settings: Settings, fitness: Fitness | None = None, plan: Plan | None = None
) -> Iterator[Builder]:
    """Starts the workers, locks the build's folder, and yields a run that starts or resumes it.

    `fitness` replaces the settings' objective. `plan` is the function that the settings' `planner`
    names, if it is not to be looked up.
    """
    if settings.islands.objects:
        raise BuildError("a set of many objects has islands, and no single builder: call build")
    planner = checked_planner(settings, fitness, plan)
    sweeper = make_sweeper(settings, fitness)
    with open_workers(settings.run) as workers:
        settings, planner = with_planner_hash(settings, planner, workers)
        readers = in_this_process if settings.run.scheduler else workers  # Nodes lack the files.
        inputs = Inputs(shape_space(settings.shapes, readers), sweeper, planner)
        fingerprint = Fingerprint.of(settings)
        header = header_of(sweeper.setup, fingerprint.values)
        with open_store(settings.run.folder, fingerprint, header, workers) as store:
            inputs.check(store, workers)
            yield Builder(settings, store, inputs)


def build(settings: Settings, fitness: Fitness | None = None, plan: Plan | None = None) -> Path:
    """Makes, resumes or extends a build without Prefect, and returns the path of its report."""
    if settings.islands.objects:
        with open_islands(Island(settings, fitness=fitness), plan) as coordinator:
            return run_to_end(coordinator)
    with open_builder(settings, fitness, plan) as builder:
        return run_to_end(builder)
