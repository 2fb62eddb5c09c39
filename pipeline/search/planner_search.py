"""Finds many different objects on which a planner fails, though another grasp lifts them.

Each round asks the optimiser for children, tests each against the planner, and tells the optimiser
1 less its hardness. docs/concepts/search.md has the method.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from earl import FamilyTurns, Individual, Screen
from earl.optimiser import State
from earl.space import Floats, Genome

from ..config.planner import MOST_CHILDREN
from ..config.settings import EvolutionSettings
from ..errors import BuildError
from ..evaluate.picking import PickCost, Picker, journalled
from ..evaluate.regret import Regret, RegretJob, RegretTest
from ..evaluate.scarcity import promises
from ..runtime.isolation import Failure, Job, Result
from ..runtime.journal import Entry, Journal, NoJournal
from ..runtime.workers import Workers
from .genomes import ShapeSpace
from .inheritance import Ancestor, Families
from .optimiser import make_optimiser

HARD = 0.45
"""An object of this hardness is a find. That takes about five clear failures in eight plans."""
EASY = 0.05
"""An object with no more hardness than this has no children."""
MOST_MEMBERS = 4000
"""The most objects that the search holds."""
RESERVE = 64
"""The search holds at least so many of its hardest objects, however easy they are."""
MOST_STRIDES = 8
"""The most further mutations that a find's child gets in order to become unlike it."""
BODIES_A_JOB = 12
"""How many proposals a worker screens at a time."""
CHECKPOINT = "search"
"""The key of a search's state in a journal."""


class Found(NamedTuple):
    """An object that a search has tested."""

    genome: Genome
    founder: Genome
    split: str
    hardness: float
    """Its `Regret.hardness`. The search selected by this figure, so it tends to be too high."""


@dataclass
class SearchCost(PickCost):
    """What the workers have done for a search: its picks, and its screen."""

    screen_seconds: float = 0.0

    def add(self, entry: Entry) -> None:
        """Counts one object's test."""
        self.picks += entry["plans"]
        self.planner_seconds += entry["planner_seconds"]
        self.pick_seconds += entry["pick_seconds"]


class PlannerSearch:
    """A search in progress. Its first round tests the `given` genomes, or one random genome."""

    def __init__(
        self,
        settings: EvolutionSettings,
        families: Families,
        picker: Picker,
        workers: Workers,
        journal: Journal,
        *,
        given: Sequence[Genome] = (),
        resuming: bool = False,
        **options: Any,
    ) -> None:
        """Sets up the optimiser, which is given any further `options`."""
        s = settings.search
        self.families = families
        self.space = families.space
        self.cost = SearchCost()
        self._test = RegretTest(picker, settings.planning.refusal_weight, s.method == "earl")
        self._workers = workers
        self._journal = journal
        self._own_seconds = 0.0
        self._regrets: dict[int, Regret] = {}
        """What each member's test found, by the key of its genome."""
        self._optimiser = make_optimiser(
            s,
            self.space,
            picker.setup,
            Screen(self._screen, teaches=False),
            against_planner=True,
            resuming=resuming,
            size=MOST_MEMBERS,
            children=min(s.population, MOST_CHILDREN),
            survival=FamilyTurns(
                s.max_overlap, goal=1 - HARD, worthless=1 - EASY, reserve=max(s.population, RESERVE)
            ),
            immigrants=1.0 if s.method == "random" else settings.planning.immigrants,
            strides=MOST_STRIDES,
            given=given,
            grows=True,
            group=families.split,
            **options,
        )

    @property
    def seconds(self) -> float:
        """All the CPU time that its rounds have taken, here and in the workers."""
        cost = self.cost
        return self._own_seconds + cost.planner_seconds + cost.pick_seconds + cost.screen_seconds

    def round(self) -> list[Individual]:
        """Proposes and tests one batch of children, and returns them with their fitness."""
        started = time.thread_time()
        children = self._optimiser.ask()
        entries = dict(zip(children, self._tested(children), strict=True))
        regrets = {child: Regret.of(entry) for child, entry in entries.items()}
        self._optimiser.tell(
            {child: 1 - regret.hardness for child, regret in regrets.items()},
            {child: entry["evidence"] for child, entry in entries.items()},
        )

        known = self._regrets | {self.space.key(child.genome): regrets[child] for child in children}
        keys = (self.space.key(member.genome) for member in self._optimiser.members)
        self._regrets = {key: known[key] for key in keys}
        self._own_seconds += time.thread_time() - started
        return children

    def hardest(self) -> list[Individual]:
        """Returns the objects that it holds, from the hardest. No two are alike."""
        return sorted(self._optimiser.members, key=lambda member: member.fitness)

    def is_solvable(self, genome: Genome) -> bool:
        """Says whether it holds this object, and has seen a grasp lift it from a table."""
        regret = self._regrets.get(self.space.key(genome))
        return bool(regret and regret.solvable)

    def state(self) -> State:
        """Returns all that is needed to go on exactly. It works only after the first round."""
        columns = zip(*self._regrets.values(), strict=True)  # In the order of the members.
        own = {f"regret/{name}": np.array(next(columns)) for name in Regret._fields}
        return self._optimiser.state() | self.families.state() | own

    def restore(self, state: State) -> None:
        """Goes on from a `state`."""
        self._optimiser.restore(state)
        self.families.restore(state)
        keys = (self.space.key(member.genome) for member in self._optimiser.members)
        rows = zip(*(state[f"regret/{name}"] for name in Regret._fields), strict=True)
        self._regrets = dict(zip(keys, map(Regret._make, rows), strict=True))

    def _tested(self, children: Sequence[Individual]) -> list[Entry]:
        """Tests each child, starting in the resting pose in which its lead parent was hardest."""
        space = self.space
        jobs = {}
        for child in children:
            down = self._regrets[space.key(child.parents[0])].down if child.parents else None
            name = space.name(child.genome)
            jobs[f"regret-{name}"] = RegretJob(name, space.solid(child.genome).body, down)
        who = f"the planner {self._test.picker.planner.name}"
        done = journalled(self._test, jobs, self._run, self._journal, who, self.cost.add)
        return [done[key] for key in jobs]

    def _screen(self, genomes: list[Genome]) -> Floats:
        """Returns 1 less each one's promise. A member has none, so any child beats its parent."""
        new = [i for i, genome in enumerate(genomes) if self.space.key(genome) not in self._regrets]
        batches = [new[start : start + BODIES_A_JOB] for start in range(0, len(new), BODIES_A_JOB)]
        setup = self._test.picker.setup
        jobs = [(setup, [self.space.solid(genomes[i]).body for i in rows]) for rows in batches]
        fitness = np.ones(len(genomes))
        for job, result in self._run(promises, jobs):
            if isinstance(result, Failure):
                raise BuildError(f"the screen keeps failing: {result.reason}")
            fitness[batches[job]] -= result[0]
            self.cost.screen_seconds += result[1]
        return fitness

    def _run(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Runs jobs that report their own time, which must not count again if they run here."""
        started = time.thread_time()
        yield from self._workers(function, jobs)
        self._own_seconds -= time.thread_time() - started


def hard_objects(
    settings: EvolutionSettings,
    space: ShapeSpace,
    picker: Picker,
    workers: Workers,
    journal: Journal,
    cpu_seconds: float,
    count: int,
    given: Sequence[Genome] = (),
) -> tuple[list[Found], float]:
    """Returns up to `count` objects that are unlike each other, and the CPU seconds spent.

    The hardest come first. The `given` genomes are tried first, and nothing is swept. The journal
    keeps the state after each round, so a search that is killed goes on from there.
    """
    families = Families(space, [Ancestor(g, space.name(g), space.split(g)) for g in given])
    saved = journal.get(CHECKPOINT)
    search = PlannerSearch(
        settings, families, picker, workers, NoJournal(), given=given, resuming=bool(saved)
    )
    spent = spent_before = float(saved.pop("seconds")) if saved else 0.0
    if saved:
        search.restore({name: np.asarray(value) for name, value in saved.items()})
    while spent < cpu_seconds:
        search.round()
        spent = spent_before + search.seconds
        journal.put(CHECKPOINT, search.state() | {"seconds": spent})
    found = [
        Found(one.genome, one.founder, families.split(one.founder), 1 - one.fitness)
        for one in search.hardest()[:count]
    ]
    return found, spent
