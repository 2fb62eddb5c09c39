"""Rules for the selection of parents and of survivors."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from earl.population import Individual, genomes
from earl.space import Genome, Space, deap_tools

Pair = tuple[Individual, Individual]


class Survival(Protocol):
    """Chooses which members breed, and which members and children make the next population."""

    def pairs(self, members: list[Individual], count: int, rng: np.random.Generator) -> list[Pair]:
        """Returns the parents of up to `count` children, each pair with its lead first."""

    def admits(self, space: Space, genome: Genome, members: list[Individual]) -> bool:
        """Says whether a genome may join a population that is not yet full."""

    def cutoff(self, space: Space, genome: Genome, members: list[Individual]) -> float:
        """Returns the fitness that a child must beat to survive, or minus infinity if it cannot."""

    def select(
        self, space: Space, members: list[Individual], children: list[Individual]
    ) -> list[Individual]:
        """Returns the next population, which is no larger.

        The `children` have beaten their cutoffs.
        """


@dataclass
class _Entrant:
    """A member as DEAP's tournament needs it, with a fitness that is better when it is greater."""

    member: Individual
    fitness: float


def tournament_winners(
    members: list[Individual], count: int, size: int, rng: np.random.Generator
) -> list[Individual]:
    """Returns the winners of `count` tournaments, each among `size` random members."""
    with deap_tools(rng) as tools:
        winners = tools.selTournament([_Entrant(m, -m.fitness) for m in members], count, size)
    return [winner.member for winner in winners]


@dataclass(frozen=True)
class Elitist:
    """The paper's rule: the elites stay, and the best children take the other places."""

    elites: int = 2
    """How many of the best members always stay."""
    tournament: int = 3
    """The size of the tournament that chooses each parent."""

    def pairs(self, members: list[Individual], count: int, rng: np.random.Generator) -> list[Pair]:
        chosen = tournament_winners(members, 2 * count, self.tournament, rng)
        return [
            (a, b) if a.fitness <= b.fitness else (b, a)
            for a, b in zip(chosen[:count], chosen[count:], strict=True)
        ]

    def admits(self, space: Space, genome: Genome, members: list[Individual]) -> bool:
        return True

    def cutoff(self, space: Space, genome: Genome, members: list[Individual]) -> float:
        return np.inf

    def select(
        self, space: Space, members: list[Individual], children: list[Individual]
    ) -> list[Individual]:
        """Replaces the worst members with the best children, as far as there are children."""
        places = min(len(children), max(len(members) - self.elites, 0))
        staying = sorted(members, key=lambda member: member.fitness)[: len(members) - places]
        return staying + sorted(children, key=lambda child: child.fitness)[:places]


@dataclass(frozen=True)
class Truncation(Elitist):
    """Parents are two different members of the best `share`, all equally likely."""

    share: float = 0.2

    def pairs(self, members: list[Individual], count: int, rng: np.random.Generator) -> list[Pair]:
        best = sorted(members, key=lambda m: m.fitness)[: max(round(self.share * len(members)), 2)]
        drawn = (sorted(rng.choice(len(best), 2, replace=False)) for _ in range(count))
        return [(best[a], best[b]) for a, b in drawn]


@dataclass(frozen=True)
class Crowding:
    """A child competes with the member most like it, so each line improves and none takes over.

    No member gives way to a worse child, so in effect every member is an elite.
    """

    max_similarity: float = 0.75
    """No two members are ever more alike than this."""
    tournament: int = 3
    """The size of the tournament that chooses each mate."""

    def pairs(self, members: list[Individual], count: int, rng: np.random.Generator) -> list[Pair]:
        """Lets the members take turns to lead, since only a near relative can replace each."""
        turns = np.resize(rng.permutation(len(members)), count)
        mates = tournament_winners(members, count, self.tournament, rng)
        return [(members[turn], mate) for turn, mate in zip(turns, mates, strict=True)]

    def admits(self, space: Space, genome: Genome, members: list[Individual]) -> bool:
        return not members or bool(
            space.similarities(genome, genomes(members)).max() <= self.max_similarity
        )

    def cutoff(self, space: Space, genome: Genome, members: list[Individual]) -> float:
        rival = self._rival(space, genome, members)
        return -np.inf if rival is None else members[rival].fitness

    def select(
        self, space: Space, members: list[Individual], children: list[Individual]
    ) -> list[Individual]:
        members = list(members)
        for child in sorted(children, key=lambda child: child.fitness):
            rival = self._rival(space, child.genome, members)
            if rival is not None and child.fitness < members[rival].fitness:
                members[rival] = child
        return members

    def _rival(self, space: Space, genome: Genome, members: list[Individual]) -> int | None:
        """Returns the position of the most similar member, which a child would have to replace.

        It returns None if two members are too similar, since the child could replace only one.
        """
        similarity = space.similarities(genome, genomes(members))
        return int(similarity.argmax()) if (similarity > self.max_similarity).sum() < 2 else None
