"""The place, size and shape of a population's search, in which a policy can measure its steps."""

from typing import Self

import numpy as np

from earl.space import Floats

TINY = 1e-100
THINNEST = 1e-7
"""The least ratio of the shape's axes, so that it can be inverted."""
MOST_SHAPED = 64
"""With more dimensions, a population says too little about a shape, and the frame stays round."""


class Frame:
    """It adapts as an evolution strategy's does: the size by the length of the centre's path
    (Hansen and Ostermeier, 2001), and the shape by a natural gradient (Glasmachers et al., 2010)
    with CMA-ES's learning rates and rank-one term (Hansen, 2016).
    """

    def __init__(self, arrays: dict[str, Floats]) -> None:
        self.arrays = arrays
        """The `centre` and its last `shift`; the `size` and `shape` of a step; and a fading sum of
        the steps that did well, in the frame's units (`path`) and in the genomes' (`trail`)."""

    @classmethod
    def around(cls, genomes: Floats, size: float | None = None) -> Self:
        dimensions = genomes.shape[1]
        return cls(
            {
                "centre": genomes.mean(axis=0),
                "shift": np.zeros(dimensions),
                "trail": np.zeros(dimensions),
                "path": np.zeros(dimensions),
                "size": np.array(size or np.sqrt(genomes.var(axis=0).mean()) + TINY),
                "shape": np.eye(dimensions if dimensions <= MOST_SHAPED else 0),
            }
        )

    def steps(self, unit: Floats) -> Floats:
        """From the frame's units to the genomes'."""
        shape = self.arrays["shape"]
        return self.arrays["size"] * (unit @ shape.T if shape.size else unit)

    def measure(self, genomes: Floats) -> Floats:
        """(N, D) where they lie, in the frame's units."""
        away, shape = (genomes - self.arrays["centre"]) / self.arrays["size"], self.arrays["shape"]
        return np.asarray(np.linalg.solve(shape, away.T).T if shape.size else away, float)

    def move(self, genomes: Floats, fitness: Floats) -> None:
        """Put the centre among the better half of these."""
        centre = _weights(fitness) @ genomes
        self.arrays.update(shift=centre - self.arrays["centre"], centre=centre)

    def adapt(self, draws: Floats, fitness: Floats) -> None:
        """Change the size and the shape, by which of these (N, D) unit random steps did well.

        The children's places would not do. Their parents lie far out in the frame's thin
        directions, which would make those look bad, and ever thinner.
        """
        arrays, n, weights = self.arrays, draws.shape[1], _weights(fitness)
        mass = 1 / np.square(weights).sum()
        fading = (mass + 2) / (n + mass + 5)
        stride = np.sqrt(fading * (2 - fading) * mass) * (weights @ draws)
        arrays["path"] = (1 - fading) * arrays["path"] + stride
        damping = 1 + fading + 2 * max(np.sqrt((mass - 1) / (n + 1)) - 1, 0)
        excess = np.linalg.norm(arrays["path"]) / np.sqrt(n - 0.5) - 1
        size = arrays["size"] * np.exp(min(fading / damping * excess, 1))
        if arrays["shape"].size:
            size *= self._reshape(draws, weights - _weights(-fitness), weights @ draws, mass)
        arrays["size"] = np.array(max(size, TINY))

    def _reshape(self, draws: Floats, merits: Floats, drift: Floats, mass: float) -> float:
        """Stretch along good draws and the `trail`, and shrink along bad ones. The longest axis
        is kept at 1, and the factor that this took is returned."""
        arrays, n = self.arrays, len(drift)
        fading = (4 + mass / n) / (n + 4 + 2 * mass / n)
        stride = np.sqrt(fading * (2 - fading) * mass) * self.steps(drift)
        arrays["trail"] = (1 - fading) * arrays["trail"] + stride
        trail = np.linalg.solve(arrays["shape"], arrays["trail"] / arrays["size"])
        change = min(2 * mass / ((n + 2) ** 2 + mass), 0.5) * (draws.T * merits) @ draws
        change += 2 / ((n + 1.3) ** 2 + mass) * (np.outer(trail, trail) - np.eye(n))
        values, vectors = np.linalg.eigh(change)
        stretch = (vectors * np.exp(np.clip(values / 2, -0.5, 0.5))) @ vectors.T
        left, spans, right = np.linalg.svd(arrays["shape"] @ stretch)
        arrays["shape"] = (left * np.maximum(spans / spans[0], THINNEST)) @ right
        return float(spans[0])


def _weights(fitness: Floats) -> Floats:
    ranks = np.argsort(np.argsort(fitness, kind="stable"))
    weights = np.maximum(np.log((len(fitness) + 2) / 2 / (ranks + 1)), 0)
    return weights / weights.sum()
