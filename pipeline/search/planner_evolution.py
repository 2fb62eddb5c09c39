"""A build against a planner. Only the objects that it stores are swept."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

from earl import Individual
from earl.optimiser import State
from grasp_data import GraspObject
from grasp_data.picks import Picks
from grasp_sim import Labels

from ..config.settings import EvolutionSettings
from ..evaluate.evaluation import Evaluation
from ..evaluate.evaluator import Evaluator
from ..evaluate.picking import STORED, Picker, Picking
from ..evaluate.statistics import Stats
from ..planners.calling import Planner
from .evolution import Evolution
from .inheritance import Families
from .planner_search import PlannerSearch
from .racing import Candidate, failures, unlike
from .rounds import Rounds

ROUNDS = 8
DRAWS = 20
"""For each place in generation 0, at each attempt to fill it."""
SEARCHING = 0.8
"""Of a generation's progress."""


class PlannerEvolution(Evolution):
    def __init__(
        self,
        s: EvolutionSettings,
        evaluator: Evaluator,
        families: Families,
        planner: Planner,
        resuming: bool,
    ) -> None:
        super().__init__(evaluator, families)
        self.settings, self.planning = s.search, s.planning
        self.picker, self._spent = Picker(planner, evaluator.sweeper.setup), 0.0
        self.search = PlannerSearch(
            s.search, s.planning, families, self.picker, evaluator.run, evaluator.journal, resuming
        )

    def _evolve(self, seconds: float) -> Stats:
        search, show = self.search, self.evaluator.on_progress
        before = asdict(search.picking.cost) | {"screen_seconds": search.surrogate.seconds}
        self.evaluator.on_progress = lambda _: None
        if not self.objects:
            rounds = Rounds(self.settings.population)
            chosen = self._found(rounds)
        else:
            rounds, children = Rounds(None), list[Candidate]()
            most = self.planning.planner_rounds or (ROUNDS if seconds == math.inf else math.inf)
            count, share = 0, 0.0
            while share < 1:
                children += search.round()
                share = max((count := count + 1) / most, (search.seconds - self._spent) / seconds)
                show(SEARCHING * min(share, 1))
            chosen = self._fill({}, iter(search.hardest()))
            rounds.add(children, [one for one in chosen if one not in self.members])
        self.evaluator.on_progress = show
        held_out = self._store(chosen)

        now = asdict(search.picking.cost) | {"screen_seconds": search.surrogate.seconds}
        cost = {key: now[key] - before[key] + vars(held_out.cost).get(key, 0) for key in now}
        spent, self._spent = search.seconds - self._spent, search.seconds
        shares = Picks.joined([o.picks for o in self.objects if o.picks]).shares()
        return rounds.stats() | cost | {"spent": spent, "planner": shares}

    def state(self) -> State:
        return self.search.state()

    def restore(self, state: State, objects: list[GraspObject]) -> None:
        self.search.restore(state)
        keys = (self.space.key(self.space.genome_of(o)) for o in objects)
        self.members, self.objects = [self.search.candidates[key] for key in keys], objects

    def _found(self, rounds: Rounds) -> dict[Candidate, Labels | None]:
        """The given objects; and random ones, unless those are a user's parts."""
        search, size = self.search, self.settings.population
        given = (search.enter([Individual(g, g, "given")])[0] for g in self.families.given)
        chosen = self._fill({}, given, rounds)
        while len(chosen) < size and not (chosen and self.space.given):
            drawn = (self.space.random(search.rng) for _ in range(DRAWS * size))
            self._fill(
                chosen, (search.enter([Individual(g, g, "random")])[0] for g in drawn), rounds
            )
        search.candidates = {self.space.key(one.genome): one for one in chosen}
        return chosen

    def _fill(
        self,
        chosen: dict[Candidate, Labels | None],
        ranked: Iterator[Candidate],
        rounds: Rounds | None = None,
    ) -> dict[Candidate, Labels | None]:
        """Add the first that are unlike the others and can be grasped, with any new labels."""
        while room := self.settings.population - len(chosen):
            apart = unlike(ranked, self.space, self.settings.max_overlap, list(chosen))
            batch = list(islice(apart, room))
            swept = self._draft({one: math.inf for one in batch if one not in self.members})
            swept |= self._confirm(one for one in batch if _may_be_stored(one, swept.get(one)))
            for one in batch:
                one.barred = not _may_be_stored(one, swept.get(one))
                chosen |= {} if one.barred else {one: swept[one].labels if one in swept else None}
            if rounds is not None:
                rounds.add(list(batch), [one for one in batch if one in chosen])
            if not batch:
                break
        return chosen

    def _store(self, chosen: dict[Candidate, Labels | None]) -> Picking:
        """New members are picked at placements that the search never sees, for their fitness."""
        known = dict(zip(self.members, self.objects, strict=True))
        new = {one: labels for one, labels in chosen.items() if labels}
        picking = Picking(self.picker, self.evaluator.run, self.evaluator.journal)
        bodies = {self._id(one.genome): self.space.solid(one.genome).body for one in new}
        picked = picking.each(bodies, STORED, self.planning.placements)
        for (one, labels), id_, picks in zip(new.items(), bodies, picked, strict=True):
            own = {"picks": picks, "parents": ("" if one.forebear == id_ else one.forebear, "")}
            known[one] = self._record(one, labels, 1 - failures(picks).mean(), **own)
            one.forebear = id_
        self.members, self.objects = list(chosen), [known[one] for one in chosen]
        return picking


def _may_be_stored(one: Candidate, swept: Evaluation | None) -> bool:
    """An object needs `min_stable` grasps only if no grasp is proven to lift it from a table."""
    if swept is None:  # It is stored already.
        return True
    is_proven = bool(one.picks and one.picks.solvable.any())
    return swept.labels is not None and (is_proven or swept.fitness < math.inf)
