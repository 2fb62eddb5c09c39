"""The fitness of a build with no planner, by which an object is hard if few grasps hold."""

import math
from dataclasses import dataclass

from grasp_sim import Labels, Setup, Solid, Tally, predict_tally

from ..config.settings import EvolutionSettings
from ..evaluate.fitness import Fitness
from ..evaluate.simulation import setup_of
from ..evaluate.sweeper import Sweeper


@dataclass(frozen=True)
class Objective:
    """The `Fitness` of a build: the mean chance of an object's grasps.

    An object with too few good grasps to learn from scores infinity.
    """

    per_attempt: bool
    """Whether it divides by all attempted grasps, as the paper does, or by the reachable ones."""
    floor: int
    """The fewest grasps that must be both stable and confident."""

    def __call__(self, tally: Tally) -> float:
        if self.per_attempt:
            return tally.holding / tally.attempts
        if tally.sound < self.floor or not tally.reachable:
            return math.inf
        return tally.holding / tally.reachable

    def score(self, solid: Solid, setup: Setup, labels: Labels) -> float:
        return self(labels.tally)

    def predict(self, solid: Solid, setup: Setup) -> float:
        return self(predict_tally(solid, setup))

    def bound(self, best: Tally) -> float:
        return self(best)


def make_sweeper(s: EvolutionSettings, fitness: Fitness | None = None) -> Sweeper:
    """Returns a sweeper that scores by `fitness`, or else by the objective of the settings."""
    if fitness is None:
        fitness = Objective(s.search.objective == "paper", s.search.min_stable)
    return Sweeper(setup_of(s.physics), fitness, s.search.early_stop)
