"""Finds objects on which a planner fails, though another grasp lifts them.

Each round proposes children from an archive and tries each twice. A surrogate learns from those
picks what to propose, and a race spends more on the likeliest. Only simulated picks rank an object.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from earl import Elitist, Individual
from earl.archive import Archive
from earl.optimiser import State
from earl.space import Floats, Genome
from grasp_data.picks import Picks
from grasp_sim.pose_features import NAMES

from ..config.planner import PlannerSettings
from ..config.search import SearchSettings
from ..config.settings import EvolutionSettings
from ..evaluate.picking import SEARCH, Order, Picker, Picking
from ..runtime.isolation import Failure, Job, Result
from ..runtime.journal import Journal, NoJournal
from ..runtime.workers import Workers
from .genomes import ShapeSpace
from .inheritance import Ancestor, Families
from .optimiser import make_optimiser
from .planner_surrogate import PlannerSurrogate
from .racing import CLEAR, FIRST, Candidate, failures, packed, ranked_by, rival, unlike, unpacked

TRIALS = 4
"""The most that a failed pick's chance is a share of."""
BROOD = 3
"""A round's most children for each object that has failed. The rest are random, since children of
easy objects are easy too, and less varied."""
SURPLUS = 2
"""Children bred for each that is tried, where a surrogate chooses."""
ENOUGH = 3
"""Objects that must have failed before the surrogate is asked."""
RETESTS = 1.0
"""A round's most re-tests, for each pick of its children."""
PRESSURE = 2
"""Of the archive's choice of parents."""
AS_PARENT, AS_RESULT = 0.9, 0.985
"""Fitness sharing: a factor for each harder relative. Without it, one family takes over."""
RIVALS = 128
"""A proposal is worth less if it is like one of so many hardest objects."""
MOST_CANDIDATES = 4000
CELLS = {"triangles": 1.0, "length": 0.5, "flatness": 1.0}
"""The archive's step in the logarithm of each. Its last axis is the kind of failure."""
CHECKPOINT = "search"
"""The key of a search's state in a journal."""


class PlannerSearch:
    def __init__(
        self,
        s: SearchSettings,
        planning: PlannerSettings,
        families: Families,
        picker: Picker,
        workers: Workers,
        journal: Journal,
        resuming: bool = False,
    ) -> None:
        self._own_seconds, self._workers = -time.thread_time(), workers
        self.settings, self.planning, self.families, self.space = (
            s,
            planning,
            families,
            families.space,
        )
        # A search drifts to the edge of what can be grasped, and should prefer plainer objects.
        hasty = replace(picker, trials=TRIALS, trusts=True, thorough=False)
        self.picking = Picking(hasty, self._run, journal)
        self.surrogate = PlannerSurrogate(picker.setup, self._run)
        immigrants = 1 if s.method == "random" else planning.immigrants
        self.most_bred = s.population - round(s.population * immigrants)
        self.optimiser = make_optimiser(
            s,
            self.space,
            self._screen,
            edits=True,
            resuming=resuming,
            survival=Elitist(0, tournament=1),
            group=families.split,
        )
        self.rng = self.optimiser.rng
        self.candidates: dict[int, Candidate] = {}
        """All that have been tried, by their keys."""
        self._described: dict[int, Floats] = {}
        self._rivals: list[Candidate] = []
        self._own_seconds += time.thread_time()

    @property
    def seconds(self) -> float:
        """All the CPU time that it has spent, here and in the workers."""
        cost = self.picking.cost
        return self._own_seconds + self.surrogate.seconds + cost.planner_seconds + cost.pick_seconds

    def round(self) -> list[Candidate]:
        """Returns its children."""
        self._own_seconds -= time.thread_time()
        failed = [one for one in self._picked() if one.failure]
        # Of hard objects that are alike, only the hardest breeds.
        parents = list(self._unlike(sorted(failed, key=lambda one: -one.belief)))
        self._rivals, self._described = parents[:RIVALS] * self.settings.screened, {}
        count = min(self.most_bred, BROOD * len(parents))
        asked = self._breed(parents, count * (SURPLUS if self.settings.screened else 1))
        bred, fitness = self._most_promising(asked, count)
        newcomers = self._newcomers(self.settings.population - len(bred), len(failed) >= ENOUGH)
        children = self.enter([*bred, *newcomers])
        self._pick([one for one in self.candidates.values() if not (one.picks or one.barred)])
        if count:
            found = [self.candidates[self.space.key(child.genome)] for child in bred]
            tried = self._fitness([one.genome for one in found], [one.belief for one in found])
            self.optimiser.tell(fitness | dict(zip(bred, tried, strict=True)))
        self._race()
        self._forget()
        self._own_seconds += time.thread_time()
        return children

    def hardest(self) -> list[Candidate]:
        """All, by their simulated picks and the rarity of their families. Some are alike."""
        able = (one for one in self.candidates.values() if not one.barred)
        return [one for one, _ in ranked_by(lambda one: one.failure, able, AS_RESULT)]

    def best(self, count: int) -> list[Candidate]:
        return list(islice(self._unlike(self.hardest()), count))

    def harder_than(self, failure: float) -> list[Candidate]:
        """All that are, and are unlike each other."""
        return list(self._unlike([one for one in self.hardest() if one.failure >= failure]))

    def enter(self, individuals: Sequence[Individual]) -> list[Candidate]:
        """Make candidates of these. The next round tries any that has no picks."""
        entered, described = [], self._describe([one.genome for one in individuals])
        for one, features in zip(individuals, described, strict=True):
            split = self.families.split(one.founder)
            new = Candidate(one.genome, one.founder, one.maker, split=split, features=features)
            if one.parents:
                new.forebear = self.candidates[self.space.key(one.parents[0])].forebear
            entered.append(self.candidates.setdefault(self.space.key(one.genome), new))
        return entered

    def state(self) -> State:
        self.optimiser.members, self.optimiser.started = list(self.hardest()[:1]), True
        own = packed(list(self.candidates.values())) | {"samples": self.surrogate.samples}
        return self.optimiser.state() | self.families.state() | own

    def restore(self, state: State) -> None:
        self.optimiser.restore(state)
        self.families.restore(state)
        self.candidates = {self.space.key(one.genome): one for one in unpacked(state)}
        self.surrogate.samples = state["samples"]

    def _picked(self) -> list[Candidate]:
        return [one for one in self.candidates.values() if one.picks and not one.barred]

    def _unlike(self, ranked: list[Candidate]) -> Iterator[Candidate]:
        return unlike(ranked, self.space, self.settings.max_overlap)

    def _breed(self, believed: list[Candidate], count: int) -> list[Individual]:
        if not count:
            return []
        archive = Archive[Candidate]()
        for one, shared in reversed(ranked_by(lambda one: one.belief, believed, AS_PARENT)):
            one.fitness = 1 - one.belief
            archive.add(_cell_of(one), one, 1 - shared)
        self.optimiser.members = list(archive.draw(2 * count, self.rng, PRESSURE))
        self.optimiser.children, self.optimiser.started = count, True
        return self.optimiser.ask()

    def _most_promising(
        self, asked: list[Individual], count: int
    ) -> tuple[list[Individual], dict[Individual, float]]:
        """So parents whose kind is used up get few children. Also gives each one's prediction."""
        if not self.settings.screened:
            return asked, {}
        fitness = dict(zip(asked, self._screen([one.genome for one in asked]), strict=True))
        ranked = ranked_by(lambda one: 1 - fitness[one], asked, AS_PARENT)
        apart = unlike((one for one, _ in ranked), self.space, self.settings.max_overlap)
        return list(islice(apart, count)), fitness

    def _newcomers(self, count: int, informed: bool) -> list[Individual]:
        """Random shapes: the most promising of many, once there is a surrogate to ask."""
        s, screened = self.settings, informed and self.settings.screened
        draws = count * (s.screen_proposals * s.screen_rounds if screened else 1)
        drawn = [self.space.random(self.rng) for _ in range(draws)]
        rows = np.argsort(self._screen(drawn), kind="stable")[:count] if screened else range(count)
        return [Individual(drawn[row], drawn[row], "random") for row in rows]

    def _screen(self, genomes: list[Genome]) -> Floats:
        """One that has been tried would add nothing, so any child beats its parent."""
        new = [self.space.key(genome) not in self.candidates for genome in genomes]
        return self._fitness(
            genomes, (self.surrogate.predict(self._describe(genomes)) * new).tolist()
        )

    def _fitness(self, genomes: list[Genome], expected: list[float]) -> Floats:
        """1 less what each would add. Of a known object's kind, only a harder one is wanted."""
        limit = self.settings.max_overlap
        known = [rival(genome, self._rivals, self.space, limit) for genome in genomes]
        return 1 - np.array(expected) * (1 - np.array(known)) ** 2

    def _describe(self, genomes: list[Genome]) -> list[Floats]:
        keys = list(map(self.space.key, genomes))
        known = {key: self.candidates[key].features for key in keys if key in self.candidates}
        self._described |= known
        new = {key: g for key, g in zip(keys, genomes, strict=True) if key not in self._described}
        bodies = [self.space.solid(genome).body for genome in new.values()]
        self._described |= zip(new, self.surrogate.describe(bodies), strict=True)
        return [self._described[key] for key in keys]

    def _race(self) -> None:
        left = RETESTS * FIRST * self.settings.population
        while left > 0 and (chosen := self._contenders(left)):
            left -= sum(len(one.next_picks) for one in chosen)
            self._pick(chosen)

    def _contenders(self, left: float) -> list[Candidate]:
        """The most hopeful that are unlike each other, as far as so many re-tests go."""
        worthy = (one for one in self._picked() if one.failure)
        hopeful = [one for one, _ in ranked_by(lambda one: one.hope, worthy, AS_RESULT)]
        chosen, leaders = [], self.best(self.settings.population)
        for one in self._unlike(hopeful):
            if one.next_picks and (one.failure < CLEAR or one in leaders):
                chosen.append(one)
                if (left := left - len(one.next_picks)) <= 0:
                    break
        return chosen

    def _pick(self, chosen: list[Candidate]) -> None:
        """Try each at its next placements, and learn from that."""
        if not chosen:
            return
        space, weight = self.space, self.planning.refusal_weight
        orders = [
            Order(space.name(one.genome), space.solid(one.genome).body, SEARCH, one.next_picks)
            for one in chosen
        ]
        done = self.picking(orders)
        earned = [failures(p) * np.where(p.offered, 1 - p.chance, weight) for p in done]
        for one, picks, own in zip(chosen, done, earned, strict=True):
            one.picks = Picks.joined([one.picks, picks]) if one.picks else picks
            one.earned = np.r_[one.earned, own]
        tried = self._picked()
        if self.settings.screened:
            self.surrogate.add([order.body for order in orders], done, weight)
            priors = self.surrogate.predict([one.features for one in tried])
        else:
            priors = np.full(len(tried), np.mean([one.earned[:FIRST] for one in tried]))
        for one, prior in zip(tried, priors.tolist(), strict=True):
            one.prior = prior

    def _forget(self) -> None:
        """The easiest, so that a round costs no more as a long search goes on."""
        for one in self.hardest()[MOST_CANDIDATES:]:
            del self.candidates[self.space.key(one.genome)]

    def _run(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Jobs report their own time, and may run in this very thread."""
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
) -> tuple[list[Candidate], float]:
    """Return the hardest objects that are unlike each other, and the CPU seconds spent.

    The `given` genomes are tried first, and nothing is swept. The journal keeps the state after
    each round, so a search that is killed goes on from there.
    """
    families = Families(space, [Ancestor(g, space.name(g), space.split(g)) for g in given])
    saved = journal.get(CHECKPOINT)
    search = PlannerSearch(
        settings.search, settings.planning, families, picker, workers, NoJournal(), bool(saved)
    )
    spent = spent_before = float(saved.pop("seconds")) if saved else 0.0
    if saved:
        search.restore({name: np.asarray(value) for name, value in saved.items()})
    else:
        search.enter([Individual(genome, genome, "given") for genome in given])
    while spent < cpu_seconds:
        search.round()
        spent = spent_before + search.seconds
        journal.put(CHECKPOINT, search.state() | {"seconds": spent})
    return search.best(count), spent


def _cell_of(one: Candidate) -> tuple[object, ...]:
    assert one.picks
    kinds, counts = np.unique(one.picks.outcome[one.earned > 0], return_counts=True)
    shape = (one.features[0, NAMES.index(name)] // step for name, step in CELLS.items())
    return *shape, kinds[counts.argmax()] if len(kinds) else ""
