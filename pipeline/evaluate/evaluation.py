"""What came of one object's sweep, and its form in the journal."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from grasp_sim import Labels

_LABELS = "labels/"
"""The start of the name of each array of labels in a journal's entry."""


@dataclass(frozen=True)
class Evaluation:
    """The result of one object's sweep."""

    labels: Labels | None
    """The labels, or None if the sweep stopped early or failed."""
    trials: int
    """The number of trials that were simulated."""
    seconds: float
    """The CPU time that it took."""
    failure: str = ""
    """Why its worker crashed or hung, if it did."""
    fitness: float = math.inf
    """It is infinite for a sweep that did not finish, so that the object never counts as hard."""

    def entry(self) -> dict[str, Any]:
        """Returns it as an entry of the journal: numbers, text and arrays under flat names."""
        own = {name: value for name, value in vars(self).items() if name != "labels"}
        labels = {f.name: getattr(self.labels, f.name, None) for f in fields(Labels)}
        return own | {_LABELS + name: value for name, value in labels.items() if value is not None}

    @classmethod
    def from_entry(cls, entry: Mapping[str, Any]) -> Self | None:
        """Reads an entry. If an earlier release gave it other fields, this returns None."""
        labels = {k.removeprefix(_LABELS): v for k, v in entry.items() if k.startswith(_LABELS)}
        own = {k: v for k, v in entry.items() if not k.startswith(_LABELS)}
        if own.keys() != {f.name for f in fields(cls)} - {"labels"}:
            return None
        try:
            return cls(Labels(**labels) if labels else None, **own)
        except TypeError:
            return None
