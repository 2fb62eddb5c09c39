"""One generation: objects are proposed, swept, and kept or dropped."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from earl import Individual, Optimiser
from grasp_data import GraspObject
from grasp_data.records import split_at
from grasp_sim import Labels
from pipeline.describing import Stats, hardness, variety
from pipeline.errors import BuildError
from pipeline.evaluator import Cost, Evaluator
from pipeline.inheritance import Ancestor, nearest_ancestor
from pipeline.jobs import Voxels
from pipeline.storage import record

FRUITLESS_ROUNDS, FRUITLESS_DRAWS = 8, 100
"""Generation 0 is given up after this many asks, or sweeps, in a row that add no object."""


class Evolution:
    def __init__(
        self, optimiser: Optimiser, evaluator: Evaluator, ancestors: Sequence[Ancestor] = ()
    ) -> None:
        self.optimiser, self.evaluator, self.ancestors = optimiser, evaluator, ancestors
        self.objects: list[GraspObject] = []
        """The population, in the optimiser's order."""
        self.set_aside: dict[str, Voxels] = {}
        """Objects of the last generation whose sweeps kept failing."""

    def advance(self) -> Stats:
        """Make the next generation."""
        self.evaluator.cost, self.set_aside = Cost(), {}
        started = time.thread_time()
        if self.optimiser.started:
            children, survivors = self._step()
        else:
            children, survivors = self._found()
        description = hardness(self.objects) | variety(self.objects)
        self.evaluator.cost.coordinator_seconds += time.thread_time() - started
        return {
            **description,
            "children": dict(Counter(child.maker for child in children)),
            "survivors": dict(Counter(child.maker for child in survivors)),
            "wasted": len(children) - len(survivors),
            **asdict(self.evaluator.cost),
        }

    def _step(self) -> tuple[list[Individual], list[Individual]]:
        evaluator = self.evaluator
        children = self.optimiser.ask()
        swept = evaluator.sweep(children)
        survivors = self.optimiser.tell({c: evaluator.judge.fitness(swept[c]) for c in children})

        born = [self._record(c, labels) for c in survivors if (labels := swept[c].labels)]
        known = {record.id: record for record in self.objects + born}
        self.objects = [known[evaluator.identify(m.genome)] for m in self.optimiser.members]
        self.set_aside |= {
            evaluator.identify(child.genome): child.genome
            for child in children
            if swept[child].failure
        }
        return children, survivors

    def _found(self) -> tuple[list[Individual], list[Individual]]:
        """Fill generation 0 with objects that meet the constraints."""
        tried: list[Individual] = []
        rounds = draws = 0
        while not self.optimiser.started:
            children, survivors = self._step()
            tried += children
            rounds, draws = (
                (0, 0) if survivors else (rounds + (not children), draws + len(children))
            )
            if rounds >= FRUITLESS_ROUNDS or draws >= FRUITLESS_DRAWS:
                s = self.evaluator.judge.settings
                cause = (
                    f"{draws} more had under min_stable = {s.min_stable} confident stable grasps; "
                    "lower that, the mass or the extent"
                    if draws >= FRUITLESS_DRAWS
                    else f"no new shape fills {s.min_fill} to {s.max_fill} of the grid and stays "
                    f"under max_overlap = {s.max_overlap}; loosen these, or lower population"
                )
                raise BuildError(
                    f"found only {len(self.objects)} of {s.population} starting objects: {cause}"
                )
        return tried, self.optimiser.members

    def _record(self, child: Individual, labels: Labels) -> GraspObject:
        identify, judge = self.evaluator.identify, self.evaluator.judge
        lead, mate, *_ = *map(identify, child.parents), "", ""
        kin = {
            "family": identify(child.genome),
            "split": split_at(self.optimiser.members.index(child)),
        }
        relative = next((o for o in self.objects if o.id == lead), None) or nearest_ancestor(
            child.genome, self.ancestors
        )
        if relative:
            kin = {"family": relative.family, "split": relative.split}
        parents = lead, "" if mate == lead else mate
        return record(
            judge.solid(child.genome), labels, child.fitness, judge.settings, parents=parents, **kin
        )
