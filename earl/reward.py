"""The policy's reward: the four weighted terms of the paper's section 3.3."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from earl.space import Floats


@dataclass(frozen=True)
class Reward:
    """The weights of the reward's four terms, and how those are scaled.

    Defaults are the paper's.
    """

    improvement: float = 1.0
    """The weight of the child's improvement on its lead parent."""
    rank: float = 1.0
    """The weight of the child's rank in its generation, which runs from -0.5 to 0.5."""
    diversity: float = 1.0
    """The weight of the child's distance from the nearest member."""
    fitness: float = 1.0
    """The weight of the child's own fitness, which is subtracted."""
    distance_scale: float = 10.0
    """The paper's alpha: the distance at which the diversity term is full."""
    cut_losses: bool = False
    """Whether a worse child counts as no improvement, and not as a loss.

    Survival drops such a child anyway, and a policy that is punished for it learns to change
    nothing.
    """
    scaling: Literal["raw", "log", "spread"] = "raw"
    """How fitness is scaled for the two terms that use its value.

    `raw` takes it as it is. `log`, the paper's choice for Rosenbrock, takes log2 of a positive
    fitness. `spread` measures fitness and distance against this generation's own. The last two pass
    both terms through tanh.
    """

    def __call__(self, child: Floats, parent: Floats, nearest: Floats) -> Floats:
        """Returns the reward of each child of a generation.

        The arguments, all of one shape, are each child's fitness, its lead parent's fitness and its
        distance to the nearest member. An infinite fitness counts as the worst finite one.
        """
        child = np.minimum(child, child[np.isfinite(child)].max(initial=parent.max()))
        worse_count = child.size - np.searchsorted(np.sort(child, axis=None), child, side="right")
        distance_scale = self.distance_scale
        if self.scaling == "spread":
            low, middle, high = np.percentile(child, (25, 50, 75))
            unit = (high - low) or 1.0
            distance_scale = 2 * float(np.median(nearest)) or 1.0
            gain = (parent - child) / unit
            scaled_fitness = (child - middle) / unit
        else:
            if self.scaling == "log":
                child, parent = (np.log2(np.maximum(f, 1e-300)) for f in (child, parent))
            # The paper's fitness is never negative. The absolute value extends it to one that is.
            relative = (parent - child) / (abs(parent) + 1e-8)
            gain = np.where(parent == 0, np.maximum(-child, 0), relative)
            scaled_fitness = child
        if self.scaling != "raw":
            gain = np.tanh(gain)
            scaled_fitness = np.tanh(scaled_fitness)
        return (
            self.improvement * (np.maximum(gain, 0) if self.cut_losses else gain)
            + self.rank * (worse_count / child.size - 0.5)
            + self.diversity * np.minimum(nearest / distance_scale, 1)
            - self.fitness * scaled_fitness
        )


IMPROVEMENT_ONLY = Reward(rank=0, diversity=0, fitness=0, cut_losses=True)
"""A reward that is only the child's relative improvement on its parent, or 0 if there is none."""
