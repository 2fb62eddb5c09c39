"""Counts the children of a generation, and gives up on a first one that will not fill."""

from collections import Counter
from collections.abc import Sequence

from earl import Individual

from ..errors import BuildError
from ..evaluate.statistics import Stats

FRUITLESS_ROUNDS = 8
"""Generation 0 is given up after this many rounds with no child since it last gained an object."""
FRUITLESS_DRAWS = 100
"""It is also given up after this many children in a row have been swept and dropped."""


class Fruitless(BuildError):
    """Generation 0 cannot be filled."""

    def __init__(self, found: str, unfit: int = 0) -> None:
        super().__init__(found)
        self.unfit = unfit
        """How many objects in a row were swept and dropped, or 0 if no new shape was found."""


class Rounds:
    """Counts the rounds of one generation. A round asks for children, and tells their fitness."""

    def __init__(self, wanted: int | None) -> None:
        """`wanted` is the size of the population in generation 0, and None in any later one."""
        self._wanted = wanted
        self._count = 0
        self._children: Counter[str] = Counter()
        """The number of children, by what made them."""
        self._survivors: Counter[str] = Counter()
        """The same for those that entered the population."""
        self._empty_rounds = 0
        """The rounds with no child at all, since the last survivor."""
        self._dropped = 0
        """The children that were dropped since the last survivor."""
        self._founders: list[Individual] = []
        """Every individual that was tried for generation 0."""

    def __len__(self) -> int:
        return self._count

    def add(self, children: Sequence[Individual], survivors: Sequence[Individual]) -> None:
        """Counts a round, and raises `Fruitless` if generation 0 has stopped filling."""
        self._count += 1
        self._children.update(child.maker for child in children)
        self._survivors.update(child.maker for child in survivors)
        if not self._wanted:
            return
        self._founders += children
        if survivors:
            self._empty_rounds = 0
            self._dropped = 0
        elif children:
            self._dropped += len(children)
        else:
            self._empty_rounds += 1

        found = f"found only {self._survivors.total()} of {self._wanted} starting objects"
        if self._dropped >= FRUITLESS_DRAWS:
            raise Fruitless(found, self._dropped)
        if self._empty_rounds >= FRUITLESS_ROUNDS:
            raise Fruitless(found)

    def stats(self) -> Stats:
        """Returns the counts. Those of generation 0 hold its `founders`, which are not stored."""
        return ({"founders": self._founders} if self._wanted else {}) | {
            "children": dict(self._children),
            "survivors": dict(self._survivors),
            "wasted": self._children.total() - self._survivors.total(),
        }
