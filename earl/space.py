"""What an optimiser needs to know about the things that it evolves."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Genome = NDArray[Any]
Floats = NDArray[np.float64]


class Space(Protocol):
    """A search space. Methods never edit their arguments, and draw only from `rng`."""

    duplicate_distance: float
    """Genomes this close are near-duplicates."""

    def sample(self, rng: np.random.Generator) -> Genome: ...

    def cross(self, lead: Genome, mate: Genome, rng: np.random.Generator) -> Genome: ...

    def mutate(self, genome: Genome, rng: np.random.Generator, strength: float = 1.0) -> Genome:
        """`strength` is a factor on the size of the change."""

    def legalise(self, genome: Genome, founder: Genome | None = None) -> Genome | None:
        """The nearby genome that is legal in the line of `founder`, or None if there is none."""

    def distances(self, genome: Genome, others: Genome) -> Floats:
        """(N,) Euclidean distances to a stack of genomes."""

    def similarities(self, genome: Genome, others: Genome) -> Floats:
        """(N,) from 0 to 1, the same. Crowding compares by this."""

    def key(self, genome: Genome) -> int:
        """A 64-bit hash, equal for genomes that need only one evaluation between them."""


@contextmanager
def deap_draws_from(rng: np.random.Generator) -> Iterator[None]:
    """DEAP uses the global `random`. Seed that from `rng`, and put it back afterwards."""
    callers = random.getstate()
    random.seed(int(rng.integers(2**63)))
    try:
        yield
    finally:
        random.setstate(callers)
