"""The policy's reward: the four weighted terms of the paper's section 3.3."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from earl.space import Floats


@dataclass(frozen=True)
class Reward:
    """The defaults are the paper's."""

    improvement: float = 1.0
    rank: float = 1.0
    diversity: float = 1.0
    fitness: float = 1.0
    distance_scale: float = 10.0
    """The paper's alpha: the distance at which the diversity term is full."""
    cut_losses: bool = False
    """Count a worse child as no improvement. Survival drops it anyway, and a policy that is
    punished for it learns to change nothing."""
    scaling: Literal["raw", "log", "spread"] = "raw"
    """`log` is the paper's for Rosenbrock: log2 of a positive fitness, and tanh of the two terms
    that use it. `spread` measures fitness and distance against this generation's own."""

    def __call__(self, child: Floats, parent: Floats, nearest: Floats) -> Floats:
        """Rewards of a generation's children.

        The arguments, all of one shape, are each child's fitness, its lead parent's fitness and
        its distance to the nearest member. An infinite fitness counts as the worst finite one.
        """
        child = np.minimum(child, child[np.isfinite(child)].max(initial=parent.max()))
        worse = child.size - np.searchsorted(np.sort(child, axis=None), child, side="right")
        far = self.distance_scale
        if self.scaling == "spread":
            low, middle, high = np.percentile(child, (25, 50, 75))
            unit, far = (high - low) or 1.0, 2 * float(np.median(nearest)) or 1.0
            gain, level = (parent - child) / unit, (child - middle) / unit
        else:
            if self.scaling == "log":
                child, parent = (np.log2(np.maximum(f, 1e-300)) for f in (child, parent))
            # The paper's fitness is never negative. The absolute value extends it to one that is.
            relative = (parent - child) / (abs(parent) + 1e-8)
            gain, level = np.where(parent == 0, np.maximum(-child, 0), relative), child
        if self.scaling != "raw":
            gain, level = np.tanh(gain), np.tanh(level)
        return (
            self.improvement * (np.maximum(gain, 0) if self.cut_losses else gain)
            + self.rank * (worse / child.size - 0.5)
            + self.diversity * np.minimum(nearest / far, 1)
            - self.fitness * level
        )


IMPROVEMENT_ONLY = Reward(rank=0, diversity=0, fitness=0, cut_losses=True)
