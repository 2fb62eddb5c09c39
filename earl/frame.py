"""The centre, step size and covariance of a search, in which a policy measures its steps."""

from typing import Self

import numpy as np

from earl.space import Floats

MIN_STEP_SIZE = 1e-100
"""The least step size, which keeps divisions by it finite."""
MIN_AXIS_RATIO = 1e-7
"""The least ratio of the shape's shortest axis to its longest, so that it can be inverted."""
MAX_SHAPED_DIMENSIONS = 64
"""In more dimensions than this, a population is too small to learn a shape from."""
CAUTIOUS_SHARE = 0.3
"""The share of its estimated improvement by which a cautious move shifts the centre."""


class Frame:
    """A coordinate frame that follows the population, as an evolution strategy's Gaussian does.

    Its size adapts by cumulative step-size adaptation (Hansen and Ostermeier, 2001). Its shape
    adapts by a natural gradient (Glasmachers et al., 2010), with CMA-ES's learning rates and
    rank-one term (Hansen, 2016).
    """

    def __init__(self, arrays: dict[str, Floats]) -> None:
        self.arrays = arrays
        """The whole state, under keys that checkpoints store.

        `centre` is the mean, and `shift` is its last move. `size` is the step size. `shape` is a
        square root of the covariance, or empty if steps are round. `path` and `trail` are the
        evolution paths, which are fading sums of the steps that did well: the first is in the
        frame's units and adapts the size, and the second is in the genomes' and adapts the shape.
        """

    @classmethod
    def around(cls, genomes: Floats, size: float | None = None) -> Self:
        """Makes a round frame at the genomes' mean. Its `size` defaults to their spread."""
        dimensions = genomes.shape[1]
        return cls(
            {
                "centre": genomes.mean(axis=0),
                "shift": np.zeros(dimensions),
                "trail": np.zeros(dimensions),
                "path": np.zeros(dimensions),
                "size": np.array(size or np.sqrt(genomes.var(axis=0).mean()) + MIN_STEP_SIZE),
                "shape": np.eye(dimensions if dimensions <= MAX_SHAPED_DIMENSIONS else 0),
            }
        )

    def steps(self, unit: Floats) -> Floats:
        """Converts steps from the frame's units to the genomes'."""
        shape = self.arrays["shape"]
        return self.arrays["size"] * (unit @ shape.T if shape.size else unit)

    def measure(self, genomes: Floats) -> Floats:
        """Returns (N, D) the genomes' positions in the frame's coordinates."""
        away = (genomes - self.arrays["centre"]) / self.arrays["size"]
        shape = self.arrays["shape"]
        return np.asarray(np.linalg.solve(shape, away.T).T if shape.size else away, float)

    def move(self, genomes: Floats, fitness: Floats) -> None:
        """Moves the centre to a weighted mean of the better half of these genomes."""
        centre = _recombination_weights(fitness) @ genomes
        self.arrays.update(shift=centre - self.arrays["centre"], centre=centre)

    def move_cautiously(self, genomes: Floats, fitness: Floats) -> None:
        """Moves the centre a little towards the better of these genomes, and away from the worse.

        With many dimensions and a noisy fitness, most of a whole `move` is a random walk, which
        undoes what was learned. This is Beyer's "mutate large, but inherit small" (1998).

        Only the genomes' differences count. If their mean did, a policy that learned to step away
        from an old elite would drag the centre after it, further in each generation.
        """
        merits = _recombination_weights(fitness) - _recombination_weights(-fitness)
        shift = CAUTIOUS_SHARE * merits @ genomes
        self.arrays.update(shift=shift, centre=self.arrays["centre"] + shift)

    def scale_steps(self, factor: float) -> None:
        """Multiplies the step size by this factor."""
        self.arrays["size"] = np.array(factor * self.arrays["size"])

    def adapt(self, draws: Floats, fitness: Floats) -> None:
        """Adapts the size and the shape to which of these (N, D) standard normal draws did well.

        The children's positions would not serve. Their parents lie far out along the frame's short
        axes, which would make those axes look bad, and ever shorter.
        """
        arrays = self.arrays
        n = draws.shape[1]
        weights = _recombination_weights(fitness)
        mu_eff = 1 / np.square(weights).sum()  # The effective number of parents.

        path_rate = (mu_eff + 2) / (n + mu_eff + 5)
        stride = np.sqrt(path_rate * (2 - path_rate) * mu_eff) * (weights @ draws)
        arrays["path"] = (1 - path_rate) * arrays["path"] + stride

        # The size grows if the path is longer than under random selection, and else shrinks.
        damping = 1 + path_rate + 2 * max(np.sqrt((mu_eff - 1) / (n + 1)) - 1, 0)
        excess = np.linalg.norm(arrays["path"]) / np.sqrt(n - 0.5) - 1
        size = arrays["size"] * np.exp(min(path_rate / damping * excess, 1))
        if arrays["shape"].size:
            merits = weights - _recombination_weights(-fitness)
            size *= self._reshape(draws, merits, weights @ draws, mu_eff)
        arrays["size"] = np.array(max(size, MIN_STEP_SIZE))

    def _reshape(self, draws: Floats, merits: Floats, drift: Floats, mu_eff: float) -> float:
        """Stretches the shape along good draws and the `trail`, and shrinks it along bad draws.

        `merits` are positive for good draws and negative for bad ones, and `drift` is the good
        ones' mean. The shape is then scaled to a longest axis of 1, and the length that this axis
        had is returned, for the size to take over.
        """
        arrays = self.arrays
        n = len(drift)
        path_rate = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
        stride = np.sqrt(path_rate * (2 - path_rate) * mu_eff) * self.steps(drift)
        arrays["trail"] = (1 - path_rate) * arrays["trail"] + stride
        trail = np.linalg.solve(arrays["shape"], arrays["trail"] / arrays["size"])

        # The rank-μ term and the rank-one term, which are applied by a matrix exponential.
        change = min(2 * mu_eff / ((n + 2) ** 2 + mu_eff), 0.5) * (draws.T * merits) @ draws
        change += 2 / ((n + 1.3) ** 2 + mu_eff) * (np.outer(trail, trail) - np.eye(n))
        values, vectors = np.linalg.eigh(change)
        stretch = (vectors * np.exp(np.clip(values / 2, -0.5, 0.5))) @ vectors.T
        left, axes, right = np.linalg.svd(arrays["shape"] @ stretch)
        arrays["shape"] = (left * np.maximum(axes / axes[0], MIN_AXIS_RATIO)) @ right
        return float(axes[0])


def _recombination_weights(fitness: Floats) -> Floats:
    """Returns weights that sum to 1, fall with the log of rank, and are 0 for the worse half."""
    ranks = np.argsort(np.argsort(fitness, kind="stable"))
    weights = np.maximum(np.log((len(fitness) + 2) / 2 / (ranks + 1)), 0)
    return weights / weights.sum()
