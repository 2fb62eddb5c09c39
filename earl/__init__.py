"""Evolutionary optimisers with an `ask`/`tell` interface. They know nothing of grasping.

Start reading at `earl.optimiser`. Importing the names here does not load torch: `Earl`, which needs
it, is in `earl.guided`, and its agent is in `earl.agent`.
"""

from earl.family_turns import FamilyTurns
from earl.optimiser import GeneticAlgorithm, Optimiser, RandomSearch, Screen
from earl.population import Individual
from earl.reward import IMPROVEMENT_ONLY, Reward
from earl.space import Space
from earl.survival import Crowding, Elitist
from earl.vectors import VectorSpace
from earl.voxels import VoxelSpace

__all__ = [
    "IMPROVEMENT_ONLY",
    "Crowding",
    "Elitist",
    "FamilyTurns",
    "GeneticAlgorithm",
    "Individual",
    "Optimiser",
    "RandomSearch",
    "Reward",
    "Screen",
    "Space",
    "VectorSpace",
    "VoxelSpace",
]
