"""A map of objects over shape complexity and difficulty, after EGAD (Morrison et al., 2020)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from grasp_data.generation import Generation
from grasp_data.records import GraspObject


@dataclass(frozen=True)
class Specimen:
    id: str
    complexity: float
    difficulty: float
    """The share of its reachable grasps that fail."""
    generation: Generation
    """The first that holds it."""

    def load(self) -> GraspObject:
        with self.generation:
            return self.generation[self.id]


class Archive:
    """Both axes run from 0 to 1 in `bins` steps, so that builds can be compared."""

    def __init__(self, generations: Iterable[Generation], bins: int = 7) -> None:
        if bins < 1:
            raise ValueError(f"an archive needs at least 1 bin, not {bins}")
        self.bins = bins
        specimens: dict[str, Specimen] = {}
        for generation in generations:
            with generation:
                complexity, shares = (
                    generation.read("objects/complexity"),
                    generation.stable_shares(),
                )
            for id_, c, share in zip(generation.ids, complexity, shares, strict=True):
                specimens.setdefault(id_, Specimen(id_, float(c), float(1 - share), generation))
        cells = defaultdict(list)
        for specimen in specimens.values():
            cells[self._bin(specimen.complexity), self._bin(specimen.difficulty)].append(specimen)
        self.cells: dict[tuple[int, int], list[Specimen]] = dict(sorted(cells.items()))
        """The objects in each occupied (complexity, difficulty) cell."""

    def curriculum(self, per_level: int | None = None, seed: int = 0) -> Iterator[GraspObject]:
        """Objects from easy to hard, with at most `per_level` from each level of difficulty.

        A level's cells give objects in turn, so that rare kinds of shape are not crowded out.
        """
        rng = np.random.default_rng(seed)
        for level in range(self.bins):
            cells = [cell for (_, difficulty), cell in self.cells.items() if difficulty == level]
            shuffled = [[cell[i] for i in rng.permutation(len(cell))] for cell in cells]
            chosen = [s for turn in zip_longest(*shuffled) for s in turn if s][:per_level]
            for specimen in sorted(chosen, key=lambda specimen: specimen.difficulty):
                yield specimen.load()

    def _bin(self, value: float) -> int:
        return min(int(value * self.bins), self.bins - 1)
