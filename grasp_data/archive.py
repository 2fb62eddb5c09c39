"""A map of objects over shape complexity and difficulty, after EGAD (Morrison et al., 2020)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Generic, Protocol, TypeVar

import numpy as np

from grasp_data.generation import Generation
from grasp_data.records import GraspObject


class Placed(Protocol):
    """Anything that has a place in an archive. Both of its measures run from 0 to 1."""

    @property
    def complexity(self) -> float: ...
    @property
    def difficulty(self) -> float: ...


E = TypeVar("E", bound=Placed)


@dataclass(frozen=True)
class StoredObject:
    """An archive's entry for an object whose arrays stay on disk until it is loaded."""

    id: str
    complexity: float
    difficulty: float
    """The share of its collision-free grasps that are not stable."""
    generation: Generation

    def load(self) -> GraspObject:
        """Reads the whole object from its generation's file."""
        with self.generation:
            return self.generation[self.id]


def stored_objects(generations: Iterable[Generation]) -> list[StoredObject]:
    """Returns an entry for each distinct object, from the first generation that holds it.

    An object with no grasps has no difficulty, and is left out.
    """
    found: dict[str, StoredObject] = {}
    for generation in generations:
        with generation:
            complexity = generation.read("objects/complexity")
            shares = generation.stable_shares()
        for i in np.flatnonzero(np.diff(generation.grasp_offsets)).tolist():
            id_ = generation.ids[i]
            found.setdefault(id_, StoredObject(id_, complexity[i], 1 - shares[i], generation))
    return list(found.values())


class Archive(Generic[E]):
    """A grid of cells that sorts entries by complexity and difficulty.

    Both axes run from 0 to 1 in `bins` steps, so that the archives of different builds compare.
    """

    def __init__(self, entries: Iterable[E] = (), bins: int = 7) -> None:
        if bins < 1:
            raise ValueError(f"an archive needs at least 1 bin, not {bins}")
        self.bins = bins
        self.cells: dict[tuple[int, int], list[E]] = {}
        """The entries in each occupied (complexity, difficulty) cell, the oldest first."""
        self.add(entries)

    def add(self, entries: Iterable[E]) -> None:
        """Puts each entry into its cell. No entry is ever replaced."""
        for entry in entries:
            cell = self._bin(entry.complexity), self._bin(entry.difficulty)
            self.cells.setdefault(cell, []).append(entry)

    def curriculum(
        self: "Archive[StoredObject]", per_level: int | None = None, seed: int = 0
    ) -> Iterator[GraspObject]:
        """Yields objects from easy to hard, at most `per_level` from each level of difficulty.

        A level's cells give objects in turn, so that rare kinds of shape are not crowded out.
        """
        rng = np.random.default_rng(seed)
        for level in range(self.bins):
            cells = [self.cells[cell] for cell in sorted(self.cells) if cell[1] == level]
            shuffled = [[cell[i] for i in rng.permutation(len(cell))] for cell in cells]
            interleaved = [entry for turn in zip_longest(*shuffled) for entry in turn if entry]
            chosen = interleaved[:per_level]
            for entry in sorted(chosen, key=lambda entry: entry.difficulty):
                yield entry.load()

    def _bin(self, value: float) -> int:
        return min(int(value * self.bins), self.bins - 1)
