"""The settings of a large set, which is made by many small searches that are called islands."""

from pydantic import Field

from .group import Group

MOST_OBJECTS = 100_000
"""The greatest number of objects that one set may be asked for."""


class IslandSettings(Group):
    """How many objects a large set has, and how its islands differ from each other."""

    objects: int | None = Field(None, ge=1, le=MOST_OBJECTS)
    """Make a large set of this many objects, from small searches (islands) of `population` each."""
    islands_at_once: int = Field(128, ge=1, le=4096)
    """The most islands that run at once, and so the most workers that the build can use."""
    random_share: float = Field(0.125, ge=0, le=1)
    """The share of islands that are not evolved, so that the set has easy objects too."""
    search_grasps: int = Field(64, ge=8, le=20000)
    """The most grasps in a sweep that guides an island's search. Stored objects get `grasps`."""
    size_spread: float = Field(1.3, ge=1, le=4)
    """The greatest factor by which an island's `extent` is larger or smaller than the build's."""
    mass_spread: float = Field(2.0, ge=1, le=10)
    """The greatest factor by which an island's `mass` is larger or smaller than the build's."""
