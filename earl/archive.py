"""A MAP-Elites archive (Mouret and Clune, 2015): one parent for each kind of solution."""

from collections import Counter
from collections.abc import Hashable
from typing import Generic, TypeVar

import numpy as np

Elite = TypeVar("Elite")


class Archive(Generic[Elite]):
    """Keeps the best solution of each cell, and counts how many each cell has been given."""

    def __init__(self) -> None:
        self._elites: dict[Hashable, tuple[Elite, float]] = {}
        self._counts = Counter[Hashable]()

    def add(self, cell: Hashable, elite: Elite, fitness: float) -> None:
        """Counts a solution, and makes it the cell's elite unless that has a lower fitness."""
        if cell not in self._elites or fitness <= self._elites[cell][1]:
            self._elites[cell] = elite, fitness
        self._counts[cell] += 1

    def draw(self, count: int, rng: np.random.Generator, pressure: float) -> list[Elite]:
        """Draws `count` elites, with replacement, or none if the archive is empty.

        An elite's weight is its rank to the power `pressure`, over the number of solutions that its
        cell was given. The lowest fitness has the highest rank, so good and rare kinds are
        likeliest.
        """
        if not self._elites:
            return []
        elites, fitness = zip(*self._elites.values(), strict=True)
        ranks = 1.0 + np.argsort(np.argsort(np.negative(fitness), kind="stable"))
        weights = ranks**pressure / [self._counts[cell] for cell in self._elites]
        return [elites[i] for i in rng.choice(len(elites), count, p=weights / weights.sum())]
