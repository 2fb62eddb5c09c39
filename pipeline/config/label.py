"""The settings of `label` and of `judge`."""

from typing import Any

from .bodies import MeshSettings
from .group import Composite, Group
from .physics import PhysicsSettings
from .run import RunSettings


class JudgeSettings(Composite):
    run: RunSettings
    bodies: MeshSettings
    physics: PhysicsSettings


class UpdateSettings(Group):
    """What `label` may do to a set that has labels already."""

    per_run = frozenset({"replace"})

    replace: bool = False
    """Let a file that now gives another object, or no licence, replace what the set has of it."""


class LabelSettings(JudgeSettings):
    update: UpdateSettings

    def recorded(self) -> dict[str, Any]:
        return {"method": "label"} | super().recorded()
