"""Holds and searches the list of objects or scenes from which a user chooses."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from grasp_data.mesh import Floats, Ints

from ..wording import difficulty_words, percent

Failures = list[tuple[int, int, str]]
"""Each failed pick's row, its number there, and its outcome."""


@dataclass(frozen=True, eq=False)
class Contents:
    """The objects in each of many scenes."""

    names: list[str]
    """The text of each distinct object, which has its files' names and its id."""
    bodies: Ints
    """The position in `names` of each body's object, for all the scenes in turn."""
    scenes: Ints
    """The number of the scene that each of those bodies is in."""

    def scenes_with(self, text: str) -> set[int]:
        """Finds the scenes that hold an object with this case-folded text in its name or id."""
        wanted = np.array([text in name.casefold() for name in self.names])
        return set(self.scenes[wanted[self.bodies]].tolist())


@dataclass(frozen=True, eq=False)
class Listing:
    """The objects or scenes of one generation, with a row for each."""

    ids: list[str]
    titles: list[str]
    families: list[str]
    """Each object's family. In a benchmark it is its set, and for a scene it is its kind."""
    difficulty: Floats
    """Each row's difficulty, which is NaN where no grasp fits."""
    failures: dict[str, Failures] = field(default_factory=dict)
    """The failed picks of each planner, by its name."""
    contents: Contents | None = None
    """Which objects the scenes hold, so that a file's name finds them."""
    uncleared: dict[str, Floats] = field(default_factory=dict)
    """Maps each planner of a benchmark in clutter to the share of each scene that it left."""
    planner: str = ""
    """The planner whose uncleared shares stand for the difficulty, if any."""

    def seen_by(self, source: str | None) -> "Listing":
        """Ranks the scenes by what this planner left. Any other listing is the same for all."""
        if source not in self.uncleared or source == self.planner:
            return self
        return replace(self, difficulty=self.uncleared[source], planner=source)

    @cached_property
    def names(self) -> list[str]:
        """The titles, made unique by adding the row to those that recur."""
        uses = Counter(self.titles)
        return [t if uses[t] == 1 else f"{t} (row {i})" for i, t in enumerate(self.titles)]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    def label(self, row: int) -> str:
        """Returns an entry's line in the list, which has its name and its difficulty."""
        own = self.difficulty[row]
        note = f"{percent(own)} not cleared" if self.planner else difficulty_words(own)
        return f"{self.names[row]}: {note}"

    def matching(self, text: str, limits: tuple[float, float]) -> list[int]:
        """Returns the rows that have this text and a difficulty within the limits, hardest first.

        Those that no grasp fits come last, and only if the limits are the whole range.
        """
        within = (limits[0] <= self.difficulty) & (self.difficulty <= limits[1])
        within |= np.isnan(self.difficulty) & (limits == (0, 1))
        order = np.argsort(-self.difficulty, kind="stable")
        text = text.strip().casefold()
        columns = self.titles, self.ids, self.families
        holding = self.contents.scenes_with(text) if self.contents and text else set()
        return [
            i
            for i in order[within[order]].tolist()
            if i in holding or any(text in column[i].casefold() for column in columns)
        ]
