"""The settings of `label` and of `judge`."""

from typing import Any

from .bodies import MeshSettings
from .group import Composite, Group
from .physics import PhysicsSettings
from .run import RunSettings


class JudgeSettings(Composite):
    """All the settings of `judge`, in their groups."""

    run: RunSettings
    bodies: MeshSettings
    physics: PhysicsSettings


class UpdateSettings(Group):
    """What `label` may do to a set that has labels already."""

    per_run = frozenset({"replace"})

    replace: bool = False
    """Replace a file's stored labels if it now gives a different object, or has no licence."""


class LabelSettings(JudgeSettings):
    """All the settings of `label`: those of `judge`, and what it may replace."""

    update: UpdateSettings

    def recorded(self) -> dict[str, Any]:
        """Returns the settings that decide the data, with a `method` that marks a labelled set."""
        return {"method": "label"} | super().recorded()
