"""What an optimiser needs to know about the things that it evolves."""

import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Protocol

import numpy as np
from deap import tools
from numpy.typing import NDArray

Genome = NDArray[Any]
Floats = NDArray[np.float64]
Edit = Callable[[Genome, np.random.Generator, float], Genome]
"""Returns an edited copy of a genome. Its last argument is a factor on the size of the change."""

DESCRIPTION_LENGTH = 6
"""The number of features with which an `Editable` space describes a genome."""


class Space(Protocol):
    """A search space. Methods never edit their arguments, and draw only from `rng`."""

    duplicate_distance: float
    """Two genomes are near-duplicates if their distance is no more than this."""

    def sample(self, rng: np.random.Generator) -> Genome:
        """Returns a random genome, which need not be legal."""

    def cross(self, lead: Genome, mate: Genome, rng: np.random.Generator) -> Genome:
        """Returns one child of two parents, by crossover."""

    def mutate(self, genome: Genome, rng: np.random.Generator, strength: float = 1.0) -> Genome:
        """Returns a mutated copy. `strength` is a factor on the size of the change."""

    def legalise(self, genome: Genome, founder: Genome | None = None) -> Genome | None:
        """Returns a nearby genome that is legal in the line of `founder`, or else None."""

    def distances(self, genome: Genome, others: Genome) -> Floats:
        """Returns (N,) the Euclidean distance to each of a stack of genomes."""

    def similarities(self, genome: Genome, others: Genome) -> Floats:
        """Returns (N,) the similarity to each, from 0 to 1 for the same. Crowding uses this."""

    def key(self, genome: Genome) -> int:
        """Returns a 64-bit hash, which is equal for genomes that need only one evaluation."""


class Editable(Space, Protocol):
    """A space whose mutations come in kinds, among which a policy can choose."""

    @property
    def edits(self) -> Sequence[Edit]:
        """The kinds of mutation."""

    def describe(self, genome: Genome) -> Floats:
        """Returns `DESCRIPTION_LENGTH` features of the order of 1, for the policy to see."""


_DEAP_LOCK = threading.Lock()
"""Guards Python's global random generator, from which DEAP draws."""


@contextmanager
def deap_tools(rng: np.random.Generator) -> Iterator[ModuleType]:
    """Gives DEAP's operators to one thread at a time, and makes their draws follow from `rng`.

    They draw from the global `random`, which is seeded from `rng` and put back afterwards.
    """
    with _DEAP_LOCK:
        previous_state = random.getstate()
        random.seed(int(rng.integers(2**63)))
        try:
            yield tools
        finally:
            random.setstate(previous_state)
