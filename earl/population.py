"""The members of a population, and the couples that breed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earl.space import Floats, Genome


@dataclass(eq=False)
class Individual:
    """A child from `ask`, or a member of the population. Lower fitness is better."""

    genome: Genome
    founder: Genome
    """The genome that began its line, which is found by following lead parents back."""
    maker: str
    """What made it: "given", "random", "operators", "policy", or the policy's "fallback"."""
    parents: tuple[Genome, ...] = ()
    """The genomes of its lead parent and of the mate. A saved state does not keep them."""
    cutoff: float = np.inf
    """This child survives only with a fitness under this, so an evaluation may stop at it."""
    fitness: float = np.inf
    turns: int = 0
    """How often it has been chosen as a lead parent, under a rule of selection that counts that."""


def genomes(individuals: Sequence[Individual]) -> Genome:
    """Stacks the individuals' genomes into one array."""
    return np.stack([individual.genome for individual in individuals])


def fitnesses(individuals: list[Individual]) -> Floats:
    """Returns each individual's fitness."""
    return np.array([individual.fitness for individual in individuals])


@dataclass(frozen=True)
class Couple:
    """Two parents. A child is a variation of the lead."""

    lead: Genome
    lead_fitness: float
    mate: Genome
    mate_fitness: float
    founder: Genome
    """The founder of the lead's line."""
