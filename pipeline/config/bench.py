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
"""Where a benchmark goes if no folder is named. A number is added if it holds another one."""
FAILURES = 2
"""Failed attempts in a row that end a scene, as in VGN's benchmark."""


class AttemptSettings(Group):
    """What a planner sees, and what is done with its answer."""

    views: int | None = Field(None, ge=1, le=64)
    """How many cameras a planner gets when it names none. Unset, 4; or 6 with VGN's physics."""
    noise: float = Field(0.0, ge=0, le=0.02)
    """The least standard deviation of any camera's depths at 0.5 m, in metres."""
    choice: Literal["free", "best"] | None = None
    """Run the planner's `best`-scored grasp, or the best that the true mesh shows to be `free` of
    collisions. Unset, it is `best`, except that VGN's physics run a random grasp of `vgn`."""
    failures: int = Field(FAILURES, ge=1, le=100)
    """So many failed attempts in a row end the clearing of a scene."""


class BenchSettings(Composite):
    run: RunSettings
    bodies: MeshSettings
    physics: PhysicsSettings
    layout: LayoutSettings
    picks: PickSettings
    attempts: AttemptSettings

    def _problems(self) -> dict[str, object]:
        return {LIFTED: self.physics.acceleration < 9.81}
