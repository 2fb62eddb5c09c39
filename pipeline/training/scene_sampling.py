"""Chooses the objects of a round's scenes: random ones, and relatives of hard ones."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from earl.space import Floats, Genome
from grasp_data import GraspObject

from ..config.improve import TrainingSettings
from ..errors import BuildError
from ..planners.sensor import Cameras
from ..search.genomes import ShapeSpace
from ..search.planner_search import Found
from .labelling import MAX_BODIES, SceneBatch

MOST_HARD = 64
"""The most objects that one round's search hands on to its scenes."""
MAX_SPLIT_DRAWS = 500
"""The most random shapes that are drawn to find one of a given split."""
UNCHANGED_SHARE = 0.2
"""The share of a hard object's scenes that show it, and not a relative.

It is small, because many scenes of a few objects teach little about any other.
"""


@dataclass(frozen=True, eq=False)
class HardObjects:
    """The objects on which a round's search has seen the planner fail."""

    genomes: Genome
    founders: Genome
    """The genome of the first ancestor of each, which tells its family."""
    failures: Floats
    """Each one's hardness, which is about the share of its picks that fail: over 0, and under 1."""

    @classmethod
    def among(cls, found: Sequence[Found], any_split: bool) -> Self:
        """Takes the objects that the planner fails, from the train split or from `any_split`."""
        usable = [one for one in found if one.hardness and (any_split or one.split == "train")]
        genomes = np.array([one.genome for one in usable])
        founders = np.array([one.founder for one in usable])
        return cls(genomes, founders, np.array([one.hardness for one in usable]))

    @cached_property
    def shares(self) -> Floats:
        """Returns each object's share of the scenes.

        Most is learned from what is solved only sometimes (Rutherford et al., 2024).
        Relatives teach much the same, so a family counts only by the root of its number.
        """
        families = [founder.tobytes() for founder in self.founders]
        sizes = Counter(families)
        worth = self.failures * (1 - self.failures) / np.sqrt([sizes[one] for one in families])
        return np.asarray(worth / worth.sum())


@dataclass(frozen=True, eq=False)
class SceneSampler:
    """Draws the objects and the cameras of the scenes that a planner is trained on."""

    settings: TrainingSettings
    space: ShapeSpace
    cameras: Callable[[np.random.Generator], Cameras]
    """Draws the cameras of one scene."""
    hard: HardObjects | None = None

    def batch(self, seed: int, number: int, count: int) -> SceneBatch:
        """Draws batch `number`, of `count` scenes. The kinds of scene take turns by the batch."""
        rng = np.random.default_rng([seed, number])
        kinds = self.settings.scene_kinds
        kind = kinds[number % len(kinds)]
        objects = count if kind == "single" else max(count, MAX_BODIES)
        drawn = [self._for_training(rng) for _ in range(objects)]
        cameras = [self.cameras(rng) for _ in range(count)]
        return SceneBatch(drawn, kind, cameras, int(rng.integers(2**62)))

    def random(self, rng: np.random.Generator, split: str) -> GraspObject:
        """Draws a random shape of this split. A space of a user's parts holds only one split."""
        for _ in range(MAX_SPLIT_DRAWS):
            genome = self.space.random(rng)
            if len(self.space.given) or self.space.split(genome) == split:
                return self.space.object(genome)
        raise BuildError(f"these settings make hardly any shape of the {split} split")

    def _for_training(self, rng: np.random.Generator) -> GraspObject:
        """Draws one of the user's parts, a random shape, or a hard object or its relative."""
        space = self.space
        hard = self.hard
        if self.settings.train_on == "given":
            return space.object(space.root(space.random(rng)))
        if not hard or not len(hard.failures) or rng.random() < self.settings.easy_share:
            return self.random(rng, "train")
        i = rng.choice(len(hard.shares), p=hard.shares)
        genome = hard.genomes[i]
        if rng.random() >= UNCHANGED_SHARE:
            genome = space.wander(genome, rng)
        return space.object(genome, hard.founders[i])
