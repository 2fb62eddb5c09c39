"""What makes an object hard."""

import math
from dataclasses import dataclass

from grasp_sim import Tally


@dataclass(frozen=True)
class Objective:
    """Lower is harder. An object with too few sound grasps to learn from scores infinity."""

    per_attempt: bool
    """Divide by all attempted grasps, as the paper does, and not by the reachable ones."""
    floor: int

    def __call__(self, tally: Tally) -> float:
        if self.per_attempt:
            return tally.holding / tally.attempts
        if tally.sound < self.floor or not tally.reachable:
            return math.inf
        return tally.holding / tally.reachable
