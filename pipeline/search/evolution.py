"""The method itself: objects are proposed, swept, kept or dropped, and labelled for writing."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from earl import Individual, Screen
from earl.optimiser import State
from earl.population import Evidence, genomes
from earl.space import Floats, Genome
from grasp_data import GraspObject
from grasp_data.splits import split_quotas
from grasp_sim import Labels

from ..config.search import SearchSettings
from ..errors import BuildError
from ..evaluate.evaluation import Evaluation
from ..evaluate.evaluator import Cost, Evaluator, machine_at_fault
from ..evaluate.evidence import evidence_of, survey
from ..evaluate.fitness import Predicted
from ..evaluate.records import record
from ..evaluate.simulation import id_of
from ..evaluate.statistics import Stats, hardness
from ..runtime.isolation import Failure
from .inheritance import Families
from .optimiser import make_optimiser
from .rounds import Rounds


class Evolution(ABC):
    """A search in progress, which makes one generation of labelled objects after another."""

    def __init__(self, evaluator: Evaluator, families: Families) -> None:
        self.evaluator = evaluator
        self.families = families
        self.space = families.space
        self.members: list[Individual] = []
        self.objects: list[GraspObject] = []
        """The labelled object of each member, in the same order."""
        self.set_aside: dict[str, Genome] = {}
        """The voxels of the last generation's objects whose sweeps kept failing."""
        self.confirms = True
        """Whether PyBullet confirms each new member. An island's search needs only drafts."""
        self._drafts: dict[Individual, Labels] = {}
        """The labels of each individual that only the fast engine has tried."""

    def advance(self, seconds: float = math.inf) -> Stats:
        """Makes one generation within the CPU `seconds` that are left, and returns its figures."""
        started = time.thread_time()
        self.evaluator.cost = Cost()
        self.set_aside = {}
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
        """Replaces `members` and `objects`, and returns figures that include those of `Rounds`."""

    @abstractmethod
    def state(self) -> State:
        """Returns all that is needed to go on exactly, apart from the stored objects."""

    @abstractmethod
    def restore(self, state: State, objects: list[GraspObject]) -> None:
        """Goes on from a `state`, and from the objects of the generation that it ended with."""

    def _id(self, genome: Genome) -> str:
        return id_of(self.space.solid(genome))

    def _draft(self, cutoffs: Mapping[Individual, float]) -> dict[Individual, Evaluation]:
        """Sweeps each individual on the fast engine, until it is sure to miss its cutoff."""
        done = self._evaluated(self.evaluator.draft, cutoffs)
        self._drafts |= {one: draft.labels for one, draft in done.items() if draft.labels}
        return done

    def _confirm(self, chosen: Iterable[Individual]) -> dict[Individual, Evaluation]:
        """Has PyBullet confirm the labels that are still drafts, if this search `confirms`."""
        due = [one for one in chosen if self.confirms and one in self._drafts]
        return self._evaluated(self.evaluator.confirm, {one: self._drafts.pop(one) for one in due})

    def _evaluated(
        self, evaluate: Callable[[list[Any]], list[Evaluation]], given: Mapping[Individual, Any]
    ) -> dict[Individual, Evaluation]:
        """Evaluates each individual's solid with its given value, and notes those that fail."""
        jobs = [(self.space.solid(one.genome), value) for one, value in given.items()]
        batch = evaluate(jobs)
        if machine_at_fault(batch):
            raise BuildError(f"every sweep of a batch failed: {batch[0].failure}")
        failed = (solid for (solid, _), done in zip(jobs, batch, strict=True) if done.failure)
        self.set_aside |= {id_of(solid): solid.voxels for solid in failed}
        return dict(zip(given, batch, strict=True))

    def _record(self, one: Individual, labels: Labels, fitness: float, **own: Any) -> GraspObject:
        """Returns an individual as the object that is stored, with any fields of its `own`."""
        own |= {
            "family": self.families.name(one.founder),
            "split": self.families.split(one.founder),
        }
        solid = self.space.solid(one.genome)
        setup = self.evaluator.sweeper.setup
        return record(solid, labels, fitness, setup, **self.space.fields(one.genome), **own)

    def _variety(self) -> Stats:
        """Returns the mean and the greatest similarity of two members."""
        pairs = self.space.pair_similarities(genomes(self.members))
        return {"mean_overlap": float(pairs.mean()), "max_overlap": float(pairs.max())}

    def _left_out(self, tried: Sequence[Individual]) -> dict[str, str]:
        """Returns the reason for each of the user's mesh files that is not in generation 0."""
        if self.space.settings.start_from:
            return {}
        swept = {self._id(one.genome) for one in tried}
        stored = {o.id for o in self.objects}
        reasons = {}
        for part in self.space.given:
            id_ = self._id(part)
            if id_ in stored:
                continue
            unfit = "it has under min_stable confident stable grasps"
            reason = unfit if id_ in swept else "the population was full"
            for file in self.space.fields(part)["names"]:
                reasons[file] = self.evaluator.cost.set_aside.get(id_, reason)
        return reasons


class SweepEvolution(Evolution):
    """A search for objects on which few grasps hold. Each child is judged by its own sweep."""

    def __init__(
        self,
        s: SearchSettings,
        evaluator: Evaluator,
        families: Families,
        resuming: bool,
        **options: Any,
    ) -> None:
        """Sets up the optimiser, which is given any further `options`."""
        super().__init__(evaluator, families)
        screen = Screen(self._predict, resample=self._resample, examine=self._examine)
        self.optimiser = make_optimiser(
            s,
            self.space,
            evaluator.sweeper.setup,
            screen if isinstance(evaluator.sweeper.objective, Predicted) else None,
            resuming=resuming,
            given=families.given,
            grows=bool(self.space.given),
            group=families.split,
            quotas=split_quotas(s.population),
            **options,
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
            evidence = {child: evidence_of(done.labels) for child, done in swept.items()}
            survivors = optimiser.tell(_fitnesses(swept), evidence)  # Kept or dropped.
            self._admit({child: swept[child] for child in survivors})
            rounds.add(children, survivors)
        return rounds.stats()

    def state(self) -> State:
        return self.optimiser.state() | self.families.state()

    def restore(self, state: State, objects: list[GraspObject]) -> None:
        self.optimiser.restore(state)
        self.families.restore(state)
        self.members = list(self.optimiser.members)
        self.objects = objects

    def _resample(self) -> None:
        """Has the screen try other grasps, or the search would fit its shapes to one sample."""
        self.evaluator.screen_seed = int(self.optimiser.rng.integers(2**31))

    def _predict(self, genomes: list[Genome]) -> Floats:
        return self.evaluator.predict(list(map(self.space.solid, genomes)))

    def _examine(self, genomes: list[Genome]) -> list[Evidence]:
        """Surveys the screen's best proposals so far, so that the policy sees their grasps."""
        evaluator = self.evaluator
        jobs = [(self.space.solid(genome).body, evaluator.sweeper.setup) for genome in genomes]
        tables = {}
        for i, result in evaluator.run(survey, jobs):
            if isinstance(result, Failure):
                raise BuildError(f"the screen keeps failing: {result.reason}")
            tables[i], seconds = result
            evaluator.cost.screen_seconds += seconds
        return [tables[i] for i in range(len(jobs))]

    def _admit(self, survivors: Mapping[Individual, Evaluation]) -> None:
        """Makes an object of each survivor, and takes over the optimiser's members."""
        known = dict(zip(self.members, self.objects, strict=True))
        for child, swept in survivors.items():
            assert swept.labels
            lead, mate = map(self._id, child.parents) if child.parents else ("", "")
            parents = lead, "" if mate == lead else mate
            known[child] = self._record(child, swept.labels, child.fitness, parents=parents)
        self.members = list(self.optimiser.members)
        self.objects = [known[member] for member in self.members]


def _fitnesses(swept: Mapping[Individual, Evaluation]) -> dict[Individual, float]:
    return {child: evaluation.fitness for child, evaluation in swept.items()}
