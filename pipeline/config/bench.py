"""The settings of `bench`."""

from typing import Literal

from pydantic import Field

from .bodies import MeshSettings
from .group import Composite, Group
from .physics import LIFTED, PhysicsSettings
from .planner import PickSettings
from .run import RunSettings
from .scenes import LayoutSettings

OUT = "data/bench/default"
"""A benchmark's folder if none is named. A number is added if it holds another benchmark."""
FAILURES = 2
"""The default number of failed attempts in a row that end a scene, as in VGN's benchmark."""


class AttemptSettings(Group):
    """What a planner sees, and what is done with its answer."""

    views: int | None = Field(None, ge=1, le=64)
    """How many cameras a planner gets if it names none. Unset, it is 4, or 6 with VGN's physics."""
    noise: float = Field(0.0, ge=0, le=0.02)
    """The least noise of every camera: the standard deviation of a depth at 0.5 m, in metres."""
    choice: Literal["free", "best"] | None = None
    """Run the planner's `best`-scored grasp, or the best that the true mesh shows to be `free` of
    collisions. Unset, it is `best`, except that VGN's physics run a random grasp of `vgn`."""
    failures: int = Field(FAILURES, ge=1, le=100)
    """The number of failed attempts in a row after which the clearing of a scene ends."""


class BenchSettings(Composite):
    """All the settings of a benchmark, in their groups."""

    run: RunSettings
    bodies: MeshSettings
    physics: PhysicsSettings
    layout: LayoutSettings
    picks: PickSettings
    attempts: AttemptSettings

    def _problems(self) -> dict[str, object]:
        return {LIFTED: self.physics.acceleration < 9.81}
