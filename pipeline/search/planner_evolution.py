"""A build against a planner. Only the objects that it stores are swept."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import chain, islice

import numpy as np

from earl import Crowding, Individual
from earl.optimiser import State
from earl.population import genomes
from grasp_data import GraspObject
from grasp_data.picks import Picks
from grasp_data.records import Bools
from grasp_sim import Labels

from ..config.settings import EvolutionSettings
from ..evaluate.evaluation import Evaluation
from ..evaluate.evaluator import Evaluator
from ..evaluate.picking import STORED, PickCost, Picker, Picking
from ..evaluate.statistics import Stats
from ..planners.calling import Planner
from .evolution import Evolution
from .inheritance import Families
from .planner_search import PlannerSearch
from .rounds import Rounds

ROUNDS = 8
"""The search's rounds to a stored generation, unless the settings give rounds or a time."""
DRAWS = 20
"""The random shapes that are drawn for each place in generation 0, at each attempt to fill it."""
SEARCHING = 0.8
"""The share of a generation's progress that its search stands for."""

Chosen = dict[Individual, Labels | None]
"""The objects of the next generation, each with its labels, or None if it is stored already."""


class PlannerEvolution(Evolution):
    """Generation 0 is given or random objects. Each later one is the search's hardest so far."""

    def __init__(
        self,
        s: EvolutionSettings,
        evaluator: Evaluator,
        families: Families,
        planner: Planner,
        resuming: bool,
    ) -> None:
        super().__init__(evaluator, families)
        self.settings = s.search
        self.planning = s.planning
        self.picker = Picker(planner, evaluator.sweeper.setup)
        self.search = PlannerSearch(
            s,
            families,
            self.picker,
            evaluator.run,
            evaluator.journal,
            given=families.given[: s.search.population],
            resuming=resuming,
        )
        self._forebears: dict[int, str] = {}
        """The id of each genome's nearest stored ancestor, or of itself if stored, by its key."""

    def _evolve(self, seconds: float) -> Stats:
        search = self.search
        cost_before = asdict(search.cost)
        seconds_before = search.seconds
        show = self.evaluator.on_progress
        self.evaluator.on_progress = lambda _: None
        if not self.objects:
            rounds = Rounds(self.settings.population)
            search.round()
            chosen = self._found(rounds)
        else:
            children = []
            for share in self._shares_done(seconds):
                show(SEARCHING * share)
                children += self._round()
            chosen = self._fill({}, self._ranked())
            rounds = Rounds(None)
            rounds.add(children, [one for one in chosen if one not in self.members])
        self.evaluator.on_progress = show
        held_out = asdict(self._store(chosen))

        cost = asdict(search.cost)
        cost = {key: cost[key] - cost_before[key] + held_out.get(key, 0) for key in cost}
        shares = Picks.joined([o.picks for o in self.objects if o.picks]).shares()
        return rounds.stats() | cost | {"spent": search.seconds - seconds_before, "planner": shares}

    def state(self) -> State:
        return self.search.state() | {
            "stored/genomes": genomes(self.members),
            "stored/founders": np.stack([one.founder for one in self.members]),
            "forebears": np.array([(str(key), id_) for key, id_ in self._forebears.items()], str),
        }

    def restore(self, state: State, objects: list[GraspObject]) -> None:
        self.search.restore(state)
        rows = zip(state["stored/genomes"], state["stored/founders"], strict=True)
        self.members = [Individual(genome, founder, "given") for genome, founder in rows]
        self.objects = objects
        self._forebears = {int(key): id_ for key, id_ in state["forebears"].tolist()}

    def _shares_done(self, seconds: float) -> Iterator[float]:
        """Yields the share of the rounds or of the time that is gone, before each round."""
        most = self.planning.planner_rounds or (ROUNDS if seconds == math.inf else math.inf)
        started = self.search.seconds
        count = 0
        while (share := max(count / most, (self.search.seconds - started) / seconds)) < 1:
            yield share
            count += 1

    def _round(self) -> list[Individual]:
        """Runs a round of the search, and passes each parent's forebear on to its children."""
        key = self.space.key
        children = self.search.round()
        for child in children:
            if child.parents and key(child.parents[0]) in self._forebears:
                self._forebears[key(child.genome)] = self._forebears[key(child.parents[0])]
        return children

    def _ranked(self) -> Iterator[Individual]:
        """Returns the search's objects from the hardest, and then the stored ones, to fill up."""
        key = self.space.key
        stored = {key(one.genome): one for one in self.members}
        hardest = [stored.pop(key(one.genome), one) for one in self.search.hardest()]
        return chain(hardest, stored.values())

    def _found(self, rounds: Rounds) -> Chosen:
        """Chooses generation 0: the given objects, and random ones unless those are a user's."""
        size = self.settings.population
        rng = np.random.default_rng([self.settings.seed, 1])
        given = (Individual(genome, genome, "given") for genome in self.families.given)
        chosen = self._fill({}, given, rounds)
        while len(chosen) < size and not (chosen and self.space.given):
            drawn = (self.space.random(rng) for _ in range(DRAWS * size))
            self._fill(chosen, (Individual(genome, genome, "random") for genome in drawn), rounds)
        return chosen

    def _fill(
        self, chosen: Chosen, ranked: Iterator[Individual], rounds: Rounds | None = None
    ) -> Chosen:
        """Adds the first that are unlike the others and can be grasped, until there are enough."""
        while room := self.settings.population - len(chosen):
            batch = list(islice(self._unlike(ranked, list(chosen)), room))
            swept = self._draft({one: math.inf for one in batch if one not in self.members})
            swept |= self._confirm(one for one in batch if self._may_be_stored(one, swept.get(one)))
            for one in batch:
                if self._may_be_stored(one, swept.get(one)):
                    chosen[one] = swept[one].labels if one in swept else None
            if rounds is not None:
                rounds.add(batch, [one for one in batch if one in chosen])
            if not batch:
                break
        return chosen

    def _unlike(
        self, ranked: Iterable[Individual], taken: list[Individual]
    ) -> Iterator[Individual]:
        """Yields each that is unlike those before it and those `taken`, and adds it to those."""
        crowding = Crowding(self.settings.max_overlap)
        keys = {self.space.key(one.genome) for one in taken}
        for one in ranked:
            key = self.space.key(one.genome)
            if key not in keys and crowding.admits(self.space, one.genome, taken):
                keys.add(key)
                taken.append(one)
                yield one

    def _may_be_stored(self, one: Individual, swept: Evaluation | None) -> bool:
        """An object needs `min_stable` grasps only if none is proven to lift it from a table."""
        if swept is None:  # It is stored already.
            return True
        is_graspable = swept.fitness < math.inf or self.search.is_solvable(one.genome)
        return swept.labels is not None and is_graspable

    def _store(self, chosen: Chosen) -> PickCost:
        """Makes these the members. New ones get their fitness at placements that no search sees."""
        known = dict(zip(self.members, self.objects, strict=True))
        new = {one: labels for one, labels in chosen.items() if labels}
        picking = Picking(self.picker, self.evaluator.run, self.evaluator.journal)
        bodies = {self._id(one.genome): self.space.solid(one.genome).body for one in new}
        picked = picking.each(bodies, STORED, self.planning.placements)
        for (one, labels), id_, picks in zip(new.items(), bodies, picked, strict=True):
            key = self.space.key(one.genome)
            forebear = self._forebears.get(key, "")
            own = {"picks": picks, "parents": ("" if forebear == id_ else forebear, "")}
            known[one] = self._record(one, labels, 1 - failures(picks).mean(), **own)
            self._forebears[key] = id_
        self.members = list(chosen)
        self.objects = [known[one] for one in chosen]
        return picking.cost


def failures(picks: Picks) -> Bools:
    """Marks the regretted picks that also failed as they were planned.

    On a thin plate any error of height lowers the chance of a pick that lifts it.
    """
    return picks.regretted & (picks.outcome != "kept")
