"""Compares a run's settings with those that a folder records, to tell whether it may resume."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from .group import Composite

_NAMES_IN_WORDS = {"planner_hash": "the hash of the planner's weights"}
"""How a message names a setting that users seldom give themselves."""


@dataclass(frozen=True)
class Fingerprint:
    """The settings that must stay the same for a run to go on in the same folder."""

    values: dict[str, Any]
    """The settings that decide the data."""
    implied: dict[str, Any]
    """The defaults, which a folder is taken to have for any setting that is newer than it."""
    free: list[str]
    """The names of the settings that may change from run to run."""

    @classmethod
    def of(cls, settings: Composite) -> Self:
        """Sorts a command's settings into those that decide the data, and those that are free."""
        free = {name for _, group in settings for name in group.per_run} - {"out"}
        defaults = {name: field.default for name, field in settings.flat_fields().items()}
        implied = {name: value for name, value in defaults.items() if name not in free}
        values = settings.recorded()
        if values.get("objects"):  # A large set grows by objects, and not by generations.
            free = {*free, "objects"} - {"generations"}
        return cls(values, implied, sorted(free))

    def changes_from(self, recorded: Mapping[str, Any], unknown: Collection[str] = ()) -> list[str]:
        """Returns a phrase for each setting that differs from what a folder has `recorded`.

        The settings that are named in `unknown` are not compared.
        """
        before = self.implied | dict(recorded)
        now = self.implied | self.values
        if before.get("objects") and now.get("objects"):  # A large set may be extended.
            unknown = {*unknown, "objects"}
        return [
            f"{_NAMES_IN_WORDS.get(key, key)} was {before.get(key)!r}, now {value!r}"
            for key, value in now.items()
            if before.get(key) != value and key not in unknown
        ]
