"""A large set, which is made by many small searches."""

from pydantic import Field

from .group import Group

MOST_OBJECTS = 100_000


class IslandSettings(Group):
    objects: int | None = Field(None, ge=1, le=MOST_OBJECTS)
    """Make one set of so many objects, from the last generations of islands of `population`."""
    islands_at_once: int = Field(128, ge=1, le=4096)
    """The most workers that it can use. An island builds on those at least so far before it."""
    random_share: float = Field(0.125, ge=0, le=1)
    """The share of islands that are not evolved, so that the set has easy objects too."""
    search_grasps: int = Field(64, ge=8, le=20000)
    """The most grasps in a sweep that guides an island's search. Stored objects get `grasps`."""
    size_spread: float = Field(1.3, ge=1, le=4)
    """Each island's `extent` is up to so many times more or less."""
    mass_spread: float = Field(2.0, ge=1, le=10)
    """The same for its `mass`. With `density`, mass follows the size alone."""
