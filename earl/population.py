"""The members of a population, and the couples that breed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from earl.space import Floats, Genome

Evidence = NDArray[np.float32]
"""A table of what an evaluation saw besides the fitness, such as where each grasp touched.

The optimiser only carries it from the caller to the policy. Its columns are the caller's choice.
"""


def no_evidence() -> Evidence:
    """Returns an empty table."""
    return np.empty((0, 0), np.float32)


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
    evidence: Evidence = field(default_factory=no_evidence)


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
    evidence: Evidence = field(default_factory=no_evidence)
    """What the lead's evaluation saw."""
