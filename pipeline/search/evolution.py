"""The method itself: objects are proposed, swept, kept or dropped, and labelled for writing."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from earl import Individual
from earl.optimiser import State
from earl.population import genomes
from earl.space import Floats, Genome
from grasp_data import GraspObject
from grasp_data.splits import split_quotas
from grasp_sim import Labels

from ..config.search import SearchSettings
from ..errors import BuildError
from ..evaluate.evaluation import Evaluation
from ..evaluate.evaluator import Cost, Evaluator, machine_at_fault
from ..evaluate.fitness import Predicted
from ..evaluate.records import record
from ..evaluate.simulation import id_of
from ..evaluate.statistics import Stats, hardness
from .inheritance import Families
from .optimiser import make_optimiser
from .rounds import Rounds


class Evolution(ABC):
    """A search in progress, which makes one generation of labelled objects after another."""

    def __init__(self, evaluator: Evaluator, families: Families) -> None:
        self.evaluator, self.families, self.space = evaluator, families, families.space
        self.members: list[Individual] = []
        self.objects: list[GraspObject] = []
        """One for each member."""
        self.set_aside: dict[str, Genome] = {}
        """The voxels of the last generation's objects whose sweeps kept failing."""
        self.confirms = True
        """Whether PyBullet confirms each new member. An island's search needs only drafts."""
        self._drafts: dict[Individual, Labels] = {}
        """The labels of each individual that only the fast engine has tried."""

    def advance(self, seconds: float = math.inf) -> Stats:
        """Make one generation, and return its figures. So many CPU `seconds` are left."""
        started, self.evaluator.cost, self.set_aside = time.thread_time(), Cost(), {}
        own = self._evolve(seconds)
        self._drafts = {}
        stats = hardness(self.objects) | self._variety()
        if "founders" in own and (left_out := self._left_out(own.pop("founders"))):
            stats["left_out"] = left_out
        self.evaluator.cost.coordinator_seconds += time.thread_time() - started
        cost = asdict(self.evaluator.cost)
        spent = sum(value for key, value in cost.items() if key.endswith("_seconds"))
        return stats | cost | {"spent": spent} | own

    @abstractmethod
    def _evolve(self, seconds: float) -> Stats:
        """Replace `members` and `objects`. Returns the figures of its `Rounds`, and any others."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State, objects: list[GraspObject]) -> None: ...

    def _id(self, genome: Genome) -> str:
        return id_of(self.space.solid(genome))

    def _draft(self, cutoffs: Mapping[Individual, float]) -> dict[Individual, Evaluation]:
        """Sweep each on the fast engine."""
        done = self._evaluated(self.evaluator.draft, cutoffs)
        self._drafts |= {one: draft.labels for one, draft in done.items() if draft.labels}
        return done

    def _confirm(self, chosen: Iterable[Individual]) -> dict[Individual, Evaluation]:
        """Confirm those that are drafts, unless drafts will do."""
        due = [one for one in chosen if self.confirms and one in self._drafts]
        return self._evaluated(self.evaluator.confirm, {one: self._drafts.pop(one) for one in due})

    def _evaluated(
        self, evaluate: Callable[[list[Any]], list[Evaluation]], given: Mapping[Individual, Any]
    ) -> dict[Individual, Evaluation]:
        jobs = [(self.space.solid(one.genome), value) for one, value in given.items()]
        if machine_at_fault(batch := evaluate(jobs)):
            raise BuildError(f"every sweep of a batch failed: {batch[0].failure}")
        failed = (solid for (solid, _), done in zip(jobs, batch, strict=True) if done.failure)
        self.set_aside |= {id_of(solid): solid.voxels for solid in failed}
        return dict(zip(given, batch, strict=True))

    def _record(self, one: Individual, labels: Labels, fitness: float, **own: Any) -> GraspObject:
        own |= {
            "family": self.families.name(one.founder),
            "split": self.families.split(one.founder),
        }
        solid, setup = self.space.solid(one.genome), self.evaluator.sweeper.setup
        return record(solid, labels, fitness, setup, **self.space.fields(one.genome), **own)

    def _variety(self) -> Stats:
        shapes = genomes(self.members)
        rows = [self.space.similarities(shapes[i], shapes[:i]) for i in range(1, len(shapes))]
        pairs = np.concatenate(rows or [np.zeros(1)])
        return {"mean_overlap": float(pairs.mean()), "max_overlap": float(pairs.max())}

    def _left_out(self, tried: Sequence[Individual]) -> dict[str, str]:
        """Why each of the user's parts that is not in generation 0 is not, by its file."""
        reasons, swept = {}, {self._id(one.genome) for one in tried}
        for part in [] if self.space.settings.start_from else self.space.given:
            if (id_ := self._id(part)) not in {o.id for o in self.objects}:
                unfit = "it has under min_stable confident stable grasps"
                reason = unfit if id_ in swept else "the population was full"
                for file in self.space.fields(part)["names"]:
                    reasons[file] = self.evaluator.cost.set_aside.get(id_, reason)
        return reasons


class SweepEvolution(Evolution):
    """Each child is judged by its own sweep."""

    def __init__(
        self, s: SearchSettings, evaluator: Evaluator, families: Families, resuming: bool
    ) -> None:
        super().__init__(evaluator, families)
        self.optimiser = make_optimiser(
            s,
            self.space,
            self._predict if isinstance(evaluator.sweeper.objective, Predicted) else None,
            resample=self._resample,
            noisy=evaluator.sweeper.setup.on_table,
            resuming=resuming,
            given=families.given,
            grows=bool(self.space.given),
            group=families.split,
            quotas=split_quotas(s.population),
        )

    def _evolve(self, seconds: float) -> Stats:
        optimiser = self.optimiser
        rounds = Rounds(None if optimiser.started else optimiser.size)
        while not (rounds and optimiser.started):  # Only generation 0 takes more than one.
            children = optimiser.ask()  # Proposed, by earl.
            swept = self._draft({child: child.cutoff for child in children})  # By grasp_sim.
            # A child that PyBullet does not bear out may leave its place to another.
            while confirmed := self._confirm(optimiser.would_survive(_fitnesses(swept))):
                swept |= confirmed
            survivors = optimiser.tell(_fitnesses(swept))  # Kept or dropped.
            self._admit({child: swept[child] for child in survivors})
            rounds.add(children, survivors)
        return rounds.stats()

    def state(self) -> State:
        return self.optimiser.state() | self.families.state()

    def restore(self, state: State, objects: list[GraspObject]) -> None:
        self.optimiser.restore(state)
        self.families.restore(state)
        self.members, self.objects = list(self.optimiser.members), objects

    def _resample(self) -> None:
        """Have the screen try other grasps, or the search would fit its shapes to one sample."""
        self.evaluator.screen_seed = int(self.optimiser.rng.integers(2**31))

    def _predict(self, genomes: list[Genome]) -> Floats:
        return self.evaluator.predict(list(map(self.space.solid, genomes)))

    def _admit(self, survivors: Mapping[Individual, Evaluation]) -> None:
        known = dict(zip(self.members, self.objects, strict=True))
        for child, swept in survivors.items():
            assert swept.labels
            lead, mate, *_ = *map(self._id, child.parents), "", ""
            parents = lead, "" if mate == lead else mate
            known[child] = self._record(child, swept.labels, child.fitness, parents=parents)
        self.members = list(self.optimiser.members)
        self.objects = [known[member] for member in self.members]


def _fitnesses(swept: Mapping[Individual, Evaluation]) -> dict[Individual, float]:
    return {child: evaluation.fitness for child, evaluation in swept.items()}
