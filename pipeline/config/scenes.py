"""How scenes are made, and the settings of `scenes`."""

from typing import Any, Literal

from pydantic import Field

from ..errors import BuildError
from .bodies import MeshSettings
from .group import Composite, Group
from .physics import LIFTED, PhysicsSettings
from .run import ClusterSettings

MOST_PER_SCENE = 50
"""The most objects that one scene may have."""
FOR_SCENES: dict[str, Any] = {
    "out": "data/scenes/default",
    "scene": "pile",
    "grasps": 50,
    "protocol": "table",
}
"""The defaults of `scenes` that differ from those of other commands."""
AS_VGN = {
    "friction": 1.0,
    "table_friction": 0.5,
    "body_friction": 1.0,
    "torsion": None,
    "acceleration": 9.81,
    "workspace": 0.3,
}
"""The settings that `physics = "vgn"` fixes.

VGN's torsional friction is beyond the range of `torsion`, so that setting must stay unset.
"""


class LayoutSettings(Group):
    """Which objects a scene has, and how they are laid out."""

    scene: Literal["single", "packed", "pile", "bin"] = "single"
    """The kind of scene: one object alone, or several upright side by side, heaped or in a bin."""
    scenes: int = Field(20, ge=1, le=1_000_000)
    """The number of scenes of several objects to make."""
    per_scene: int = Field(5, ge=1, le=MOST_PER_SCENE)
    """The number of objects drawn for a scene. Any that find no room or roll away are left out."""
    workspace: float = Field(0.3, ge=0.05, le=2)
    """The side of the square round a packed scene or a pile, in metres. What leaves it is lost."""
    bin_size: list[float] = Field([0.3, 0.3, 0.1], min_length=3, max_length=3)
    """The inner length, width and height of the bin, in metres."""
    physics: Literal["hardgrasp", "vgn"] = "hardgrasp"
    """`vgn` is the protocol of VGN's benchmark: its friction, motion, scenes and cameras."""
    split: Literal["train", "validation", "test"] | None = None
    """Take only the objects of this split."""

    def _problems(self) -> dict[str, object]:
        return super()._problems() | {
            "bin_size is in metres, and each side must be from 0.02 to 2": not all(
                0.02 <= side <= 2 for side in self.bin_size
            ),
        }


class ScenesSettings(Composite):
    """All the settings of `scenes`, in their groups."""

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
    """Adds the settings that `physics = "vgn"` fixes, if it is set, and refuses any that clash."""
    if values.get("physics") != "vgn":
        return values
    clashes = [name for name, own in fixed_by_vgn.items() if values.get(name, own) != own]
    if clashes:
        raise BuildError(
            f"--physics vgn has its own {' and '.join(clashes)}: leave out your value, or --physics"
        )
    # An explicit None keeps the force from being taken from a stored set.
    return {"force": None} | values | fixed_by_vgn
