"""A rule of selection for a search that wants many different good solutions, and not the best."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import compress

import numpy as np

from earl.population import Individual, genomes
from earl.space import Genome, Space
from earl.survival import Crowding, Pair, tournament_winners


@dataclass(frozen=True, kw_only=True)
class FamilyTurns(Crowding):
    """Crowding in which families take turns to breed, and a line ends once it stops paying.

    A child replaces all the members that are too like it, if it beats them all. But a member whose
    fitness reaches the `goal` is a find, and is never replaced, so its children count only if they
    are unlike it. Each member may lead a few children, and the fitter it is the more.
    """

    goal: float
    """A member with this fitness or a lower one is a find."""
    worthless: float
    """A member with this fitness or a higher one leads no child."""
    most_turns: int = 32
    """How many children a find may lead."""
    reserve: int = 16
    """The number of best members that always stay, even with no turns left."""

    def pairs(self, members: list[Individual], count: int, rng: np.random.Generator) -> list[Pair]:
        """Draws a family for each child, and gives fewer pairs if the members run out of turns.

        A family's weight is its next lead's merit, over the square root of one more than its finds.
        So a family that has given much makes way for others, but still gets some turns.
        """
        families = defaultdict(list)
        for member in members:
            families[member.founder.tobytes()].append(member)
        leads: list[Individual] = []
        while len(leads) < count:
            offered = [offer for family in families.values() if (offer := self._offer(family))]
            if not offered:
                break
            weights = np.array([weight for _, weight in offered])
            lead, _ = offered[rng.choice(len(offered), p=weights / weights.sum())]
            lead.turns += 1
            leads.append(lead)
        mates = tournament_winners(members, len(leads), self.tournament, rng)
        return list(zip(leads, mates, strict=True))

    def cutoff(self, space: Space, genome: Genome, members: list[Individual]) -> float:
        """Returns the best fitness among the child's rivals, or minus infinity if one is a find."""
        best = min(rival.fitness for rival in self._rivals(space, genome, members))
        return -np.inf if best <= self.goal else best

    def select(
        self, space: Space, members: list[Individual], children: list[Individual]
    ) -> list[Individual]:
        """Lets each child replace its rivals if it can, and drops the members of no more use."""
        for child in sorted(children, key=lambda child: child.fitness):
            if child.fitness < self.cutoff(space, child.genome, members):
                rivals = self._rivals(space, child.genome, members)
                members = [*(member for member in members if member not in rivals), child]
        return [
            member
            for rank, member in enumerate(sorted(members, key=lambda member: member.fitness))
            if rank < self.reserve or member.fitness <= self.goal or self._turns_left(member)
        ]

    def _rivals(self, space: Space, genome: Genome, members: list[Individual]) -> list[Individual]:
        """Returns all the members that are too like a child, or the worst one if none is."""
        alike = space.similarities(genome, genomes(members)) > self.max_similarity
        return list(compress(members, alike)) or [max(members, key=lambda one: one.fitness)]

    def _offer(self, family: list[Individual]) -> tuple[Individual, float] | None:
        """Returns the family's next lead and the family's weight, or None if it has no turns."""
        lead = max(family, key=self._turns_left)
        if not self._turns_left(lead):
            return None
        finds = sum(member.fitness <= self.goal for member in family)
        return lead, self._merit(lead) / math.sqrt(1 + finds)

    def _merit(self, member: Individual) -> float:
        """Returns the square of how far the member has come from `worthless` to the `goal`."""
        progress = (self.worthless - member.fitness) / (self.worthless - self.goal)
        return min(max(progress, 0.0), 1.0) ** 2

    def _turns_left(self, member: Individual) -> int:
        return max(math.ceil(self.most_turns * self._merit(member)) - member.turns, 0)
