"""How scenes are made, and the settings of `scenes`."""

from typing import Any, Literal

from pydantic import Field

from ..errors import BuildError
from .bodies import MeshSettings
from .group import Composite, Group
from .physics import LIFTED, PhysicsSettings
from .run import ClusterSettings

MOST_A_SCENE = 50
"""The most objects that one scene may have."""
FOR_SCENES: dict[str, Any] = {
    "out": "data/scenes/default",
    "scene": "pile",
    "grasps": 50,
    "protocol": "table",
}
"""Defaults of `scenes` that differ from those of other commands."""
AS_VGN = {
    "friction": 1.0,
    "table_friction": 0.5,
    "body_friction": 1.0,
    "torsion": None,
    "acceleration": 9.81,
    "workspace": 0.3,
}
"""What `physics = "vgn"` stands for. Its torsion is beyond the range of that setting."""


class LayoutSettings(Group):
    scene: Literal["single", "packed", "pile", "bin"] = "single"
    """One object alone; or several, upright side by side, in a heap, or in a bin."""
    scenes: int = Field(20, ge=1, le=1_000_000)
    """How many scenes of several objects."""
    per_scene: int = Field(5, ge=1, le=MOST_A_SCENE)
    """Objects drawn for each scene. Those that find no room or roll away are left out."""
    workspace: float = Field(0.3, ge=0.05, le=2)
    """The side of the square round a packed scene or a pile. An object that leaves it is lost."""
    bin_size: list[float] = Field([0.3, 0.3, 0.1], min_length=3, max_length=3)
    """The inner length, width and height of the bin."""
    physics: Literal["hardgrasp", "vgn"] = "hardgrasp"
    """`vgn` is the protocol of VGN's benchmark: its friction, motion, scenes and cameras."""
    split: Literal["train", "validation", "test"] | None = None
    """Take only the objects of this split."""

    def _problems(self) -> dict[str, object]:
        return super()._problems() | {
            "bin_size is in metres, each from 0.02 to 2": not all(
                0.02 <= side <= 2 for side in self.bin_size
            ),
        }


class ScenesSettings(Composite):
    run: ClusterSettings
    bodies: MeshSettings
    physics: PhysicsSettings
    layout: LayoutSettings

    def _problems(self) -> dict[str, object]:
        return {
            LIFTED: self.physics.acceleration < 9.81,
            "give --scene packed, pile or bin; `hardgrasp label --protocol table` labels objects "
            "alone": self.layout.scene == "single",
        }


def with_protocol(values: dict[str, Any], fixed_by_vgn: dict[str, Any]) -> dict[str, Any]:
    """Add to these settings those that their `physics` stands for, and refuse any that clash."""
    if values.get("physics") != "vgn":
        return values
    if other := [name for name, own in fixed_by_vgn.items() if values.get(name, own) != own]:
        raise BuildError(f"--physics vgn has its own {' and '.join(other)}: leave out one or other")
    return {"force": None} | values | fixed_by_vgn  # No build's force is taken over.
