"""CMA-ES from the `cma` package, behind the `ask` and `tell` of the other optimisers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from earl.population import Individual
from earl.space import Floats

MOST_CORRELATED = 300
"""With more dimensions it adapts the diagonal only, as sep-CMA-ES does."""


class CmaEs:
    """It restarts with twice the population each time that it converges (IPOP)."""

    def __init__(
        self,
        dimensions: int,
        bound: float,
        seed: int = 0,
        *,
        size: int | None = None,
        first_step: float | None = None,
    ) -> None:
        """It searches the box within `bound` of 0, from a random point. Given a `first_step`, it
        starts at 0 instead and may leave the box. `size` defaults to its own choice."""
        self.first_step = first_step
        self.dimensions, self.bound, self.rng = dimensions, bound, np.random.default_rng(seed)
        self._options: dict[str, Any] = {
            "bounds": None if first_step else [-bound, bound],
            "CMA_diagonal": dimensions > MOST_CORRELATED,
            "randn": lambda *shape: self.rng.standard_normal(shape),
            "seed": np.nan,  # Leaves NumPy's global generator alone.
            "verbose": -9,
            "signals_filename": "",  # It would evaluate the contents of a file of that name.
        }
        self._restart(size)
        self.members: list[Individual] = []

    def ask(self) -> list[Individual]:
        if self._strategy.stop():
            self._restart(2 * self._strategy.popsize)
        return [Individual(x, x, "cma") for x in self._strategy.ask()]

    def tell(self, results: Mapping[Individual, float]) -> list[Individual]:
        for child, fitness in results.items():
            child.fitness = float(fitness)
        self.members = list(results)
        self._strategy.tell([c.genome for c in results], [c.fitness for c in results])
        return self.members

    def _restart(self, size: int | None) -> None:
        import cma

        start: Floats = self.rng.uniform(-0.8, 0.8, self.dimensions) * self.bound
        options = self._options | ({"popsize": size} if size else {})
        self._strategy = cma.CMAEvolutionStrategy(
            0 * start if self.first_step else start, self.first_step or 0.5 * self.bound, options
        )
