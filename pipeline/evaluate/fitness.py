"""What a search is given to rank objects by. Lower is harder, and infinity never survives.

A fitness needs only `score`. It may also have `predict` and `bound`, which save sweeps. It is sent
to the workers and runs there, so it must be picklable.
"""

from typing import Protocol, runtime_checkable

from grasp_sim import Labels, Setup, Solid, Tally


class Fitness(Protocol):
    """Ranks objects by their labels."""

    def score(self, solid: Solid, setup: Setup, labels: Labels) -> float:
        """Returns the fitness of an object whose sweep has ended."""


@runtime_checkable
class Predicted(Protocol):
    """A fitness that can be guessed without a sweep."""

    def predict(self, solid: Solid, setup: Setup) -> float:
        """Returns a cheap guess at the score, by which the search screens its proposals."""


@runtime_checkable
class Bounded(Protocol):
    """A fitness that can be bounded before a sweep has ended."""

    def bound(self, best: Tally) -> float:
        """Returns the least score of a sweep whose tally ends no better than `best`.

        A child's sweep stops once this reaches the fitness that it had to beat.
        """
