"""The settings that say what objects weigh, and how mesh files are read."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from .group import Group

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
"""The length in metres of each unit that a mesh file may be in."""
LIGHTEST = 0.001
"""The least mass of an object, in kg."""
HEAVIEST = 10
"""The greatest mass of an object, in kg."""
DEFAULT_MASS = 0.2
"""The mass of a voxel object that is given none, in kg."""
DEFAULT_DENSITY = 1000
"""The density of a mesh that is given no mass, in kg/m³. It is that of water."""
AIR = 1.2
"""The density of air, in kg/m³. No object weighs less for its volume."""
LEAST_DENSITY = 10
"""The density of the lightest foams, in kg/m³. A lower one was probably meant as g/cm³."""
STEEL = 7850
"""The density of steel, in kg/m³."""
DENSEST = 25000
"""A density above that of any material, in kg/m³."""
SMALLEST_VOXEL = 0.003
"""The least edge of a voxel, in metres."""
LARGEST_VOXEL = 0.06
"""The greatest edge of a voxel, in metres."""


class BodySettings(Group):
    """How a shape or a file becomes a rigid body, whether it is evolved or only labelled."""

    mass: float | None = Field(None, ge=LIGHTEST, le=HEAVIEST)
    """The mass of every object, in kg. Unset, a voxel object has 0.2, and a mesh has `density`."""
    density: float | None = Field(None, gt=0, le=DENSEST)
    """The density of every object, in kg/m³, in place of `mass`. Unset, a mesh has 1,000."""
    units: Literal["m", "cm", "mm", "in"] = "m"
    """The unit of length in mesh files. glTF, 3MF and STEP have their own. It must be given for a
    part that would be unusually large in metres, since that may be a small one in inches."""
    scale: float = Field(1.0, gt=0)
    """A further factor on the size of each mesh."""
    align: bool = False
    """Turn each mesh into its smallest box, for scans that lie askew to their axes."""
    tolerance: float = Field(0.0005, ge=0.00001, le=0.005)
    """How far a mesh may stray from its file when it is decimated to fewer triangles, in metres."""
    parts_table: str | None = Field(None, min_length=1)
    """A CSV file of each mesh's `file`, mass or density, friction, units, split and licence."""
    licence: str | None = Field(None, min_length=1)
    """The licence for the data card, such as `CC-BY-4.0`. A parts table may give a part its own."""

    @property
    def has_units(self) -> bool:
        """Whether the user gave `units`. If so, even metres are a choice and not a mere default."""
        return "units" in self.model_fields_set

    def for_meshes(self, **more: Any) -> "MeshSettings":
        """Returns the settings by which mesh files are read. Those that were unset stay unset."""
        given = self.model_dump(include=set(BodySettings.model_fields), exclude_unset=True)
        return MeshSettings(**given, **more)

    def mass_of(self, volume: float) -> float:
        """Returns the mass in kg of a voxel object that has this volume in cubic metres."""
        return self.density * volume if self.density else self.mass or DEFAULT_MASS

    def too_dense(self, volume: float) -> bool:
        """Says whether a fixed mass would make an object of this volume denser than steel."""
        return not self.density and self.mass_of(volume) > STEEL * volume

    def _problems(self) -> dict[str, object]:
        lacks_table = self.parts_table and not Path(self.parts_table).expanduser().is_file()
        return super()._problems() | {
            "give mass or density, not both": self.mass and self.density,
            f"the parts table {self.parts_table} does not exist": lacks_table,
        }


class MeshSettings(BodySettings):
    """How mesh files are read by the commands that take no genome."""

    per_run = frozenset({"units", "scale", "align", "parts_table"})
    """These are not recorded, so that files in other units may be added to a labelled set."""

    grid: int = Field(24, ge=4, le=32)
    """The number of voxels along each mesh's longest side. A voxel is never under 3 mm."""
