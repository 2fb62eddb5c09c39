"""CMA-ES from the `cma` package, behind the `ask` and `tell` of the other optimisers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from earl.population import Individual
from earl.space import Floats

MAX_FULL_COVARIANCE_DIMENSIONS = 300
"""With more dimensions than this, only the covariance's diagonal adapts, as in sep-CMA-ES."""


class CmaEs:
    """CMA-ES that restarts with twice the population each time that it converges (IPOP)."""

    def __init__(
        self,
        dimensions: int,
        bound: float,
        seed: int = 0,
        *,
        size: int | None = None,
        first_step: float | None = None,
    ) -> None:
        """Starts at a random point of the box within `bound` of 0, and searches that box.

        Given a `first_step`, it starts at 0 with that step size instead, and may leave the box. The
        population's `size` defaults to the `cma` package's choice.
        """
        self.first_step = first_step
        self.dimensions = dimensions
        self.bound = bound
        self.rng = np.random.default_rng(seed)
        self._options: dict[str, Any] = {
            "bounds": None if first_step else [-bound, bound],
            "CMA_diagonal": dimensions > MAX_FULL_COVARIANCE_DIMENSIONS,
            "randn": lambda *shape: self.rng.standard_normal(shape),
            "seed": np.nan,  # Leaves NumPy's global generator alone.
            "verbose": -9,
            "signals_filename": "",  # It would evaluate the contents of a file of that name.
        }
        self._restart(size)
        self.members: list[Individual] = []

    def ask(self) -> list[Individual]:
        """Returns the next population to evaluate."""
        if self._strategy.stop():
            self._restart(2 * self._strategy.popsize)
        return [Individual(x, x, "cma") for x in self._strategy.ask()]

    def tell(self, results: Mapping[Individual, float]) -> list[Individual]:
        """Takes each child's fitness, and returns the children, who are the new population."""
        for child, fitness in results.items():
            child.fitness = float(fitness)
        self.members = list(results)
        self._strategy.tell([c.genome for c in results], [c.fitness for c in results])
        return self.members

    def _restart(self, size: int | None) -> None:
        import cma

        start: Floats = self.rng.uniform(-0.8, 0.8, self.dimensions) * self.bound
        options = self._options | ({"popsize": size} if size else {})
        mean = 0 * start if self.first_step else start
        step_size = self.first_step or 0.5 * self.bound
        self._strategy = cma.CMAEvolutionStrategy(mean, step_size, options)
