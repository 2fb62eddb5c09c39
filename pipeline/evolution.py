"""One generation: objects are proposed, swept, and kept or dropped."""

import time
from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from earl import Individual, Optimiser
from earl.overlap import overlaps
from grasp_data import GraspObject
from grasp_sim import Labels, Outcome
from pipeline.errors import BuildError
from pipeline.evaluator import Cost, Evaluator
from pipeline.jobs import Voxels

Stats = dict[str, Any]

FRUITLESS_ROUNDS, FRUITLESS_DRAWS = 8, 100
"""Generation 0 is given up after this many asks, or sweeps, in a row that add no object."""


class Evolution:
    def __init__(self, optimiser: Optimiser, evaluator: Evaluator) -> None:
        self.optimiser, self.evaluator = optimiser, evaluator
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
        description = _describe(self.objects)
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
        identify, solid = self.evaluator.identify, self.evaluator.judge.solid(child.genome)
        lead, mate, *_ = *map(identify, child.parents), "", ""
        return GraspObject(
            id=identify(solid.voxels),
            parents=(lead, "" if mate == lead else mate),
            voxels=solid.voxels,
            voxel_size=solid.voxel_size,
            origin=solid.origin,
            mass=solid.mass,
            inertia=solid.inertia,
            fitness=child.fitness,
            attempts=labels.attempts,
            pose=labels.pose,
            width=labels.width,
            stable=labels.stable,
            outcome=labels.outcome,
            margin=labels.margin,
            confident=labels.confident,
        )


def _describe(objects: list[GraspObject]) -> Stats:
    shapes = np.stack([o.voxels for o in objects])
    overlap = np.zeros((len(objects),) * 2)
    for i in range(1, len(objects)):
        overlap[i, :i] = overlap[:i, i] = overlaps(shapes[i], shapes[:i])
    outcomes = np.bincount(np.concatenate([o.outcome for o in objects]), minlength=len(Outcome))
    return {
        "best_fitness": float(min(o.fitness for o in objects)),
        "mean_fitness": float(np.mean([o.fitness for o in objects])),
        "stable_share": float(np.mean([o.stable.sum() / max(len(o.stable), 1) for o in objects])),
        "fewest_stable": min(int(o.stable.sum()) for o in objects),
        "grasps": int(outcomes.sum()),
        "confident": sum(int(o.confident.sum()) for o in objects),
        "outcomes": {outcome.name.lower(): int(outcomes[outcome]) for outcome in Outcome},
        "mean_overlap": float(overlap.sum() / (len(objects) * (len(objects) - 1))),
        "max_overlap": float(overlap.max()),
    }
