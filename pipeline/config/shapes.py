"""Which shapes a search may make."""

import math
from typing import Any, Literal

from pydantic import Field, model_validator

from .bodies import HEAVIEST, LARGEST_VOXEL, LIGHTEST, SMALLEST_VOXEL, STEEL, BodySettings

ShapeKind = Literal["lump", "shell", "ring", "limbs", "plates"]
MOST_FACETS = 5
"""The most planes that may cut a voxel object."""


class ShapeSettings(BodySettings):
    """The kind of genome, and the limits within which its shapes stay."""

    genome: Literal["voxels", "parts", "variants", "mixed"] = "voxels"
    """What objects are made of: smoothed `voxels`, `parts` of a few primitives, or `variants` of
    your `meshes`. A large set may be `mixed`, with both voxels and parts."""
    start_from: str | None = Field(None, min_length=1)
    """An earlier build or generation file, whose last objects become generation 0."""
    meshes: list[str] = Field([])
    """Mesh files or folders. Generation 0 is then these objects, and later ones their variants."""
    max_deformation: float = Field(0.002, ge=0.00005, le=0.05)
    """How far the surface of a variant may lie from its part's, in metres."""
    grid: int = Field(12, ge=4, le=32)
    """The number of voxels along each side of the grid."""
    extent: float = Field(0.12, ge=0.02, le=0.5)
    """The side of a voxel object's grid, in metres. It must make voxels of 3 to 60 mm."""
    min_fill: float = Field(0.07, gt=0, le=1)
    """The least share of the grid that a voxel object fills."""
    max_fill: float = Field(0.23, gt=0, le=1)
    """The greatest share of the grid that a voxel object fills."""
    families: list[ShapeKind] = Field(["lump", "shell", "ring", "limbs", "plates"], min_length=1)
    """The kinds of voxel object in generation 0."""
    facets: int = Field(MOST_FACETS, ge=0, le=MOST_FACETS)
    """The most planes that cut flat faces and sharp edges into a voxel object."""
    min_resemblance: float = Field(0.6, ge=0, le=0.95)
    """The least intersection over union of a voxel object with its ancestor in generation 0."""
    size_range: float = Field(1.0, ge=1, le=3)
    """The factor by which a voxel object may grow or shrink from `extent`. Over 1, size is a gene.
    With a planner it is 1.5."""
    evolve_mass: bool = False
    """Make mass a gene, unless `mass` or `density` is given. A voxel object then weighs 50 to
    500 g, a part may change its material, and half of the random parts are made long and heavy.
    With a planner it is on."""

    @model_validator(mode="before")
    @classmethod
    def _implied_genome(cls, values: Any) -> Any:
        """Makes the genome `variants` if there are meshes, unless it is given."""
        has_meshes = isinstance(values, dict) and values.get("meshes")
        return {"genome": "variants"} | values if has_meshes else values

    @property
    def voxel_size(self) -> float:
        """The side of one voxel, in metres."""
        return self.extent / self.grid

    @property
    def mass_is_a_gene(self) -> bool:
        """Whether a search may change an object's mass."""
        return self.evolve_mass and not (self.mass or self.density)

    @property
    def volume(self) -> tuple[int, int]:
        """The fewest and the most voxels of an object."""
        cells = self.grid**3
        return math.ceil(self.min_fill * cells), math.floor(self.max_fill * cells)

    @property
    def masses(self) -> tuple[float, float]:
        """The masses of the lightest and the heaviest possible object, in kg."""
        if self.genome != "voxels":
            return self.mass or LIGHTEST, self.mass or HEAVIEST
        low, high = (self.mass_of(count * self.voxel_size**3) for count in self.volume)
        return low, high

    @property
    def limits(self) -> str:
        """The settings that can leave no shape legal."""
        return "min_fill, max_fill or mass" if self.genome == "voxels" else "mass or density"

    def _problems(self) -> dict[str, object]:
        low, high = self.volume
        lightest, heaviest = self.masses
        of_voxels = {
            f"min_fill {self.min_fill} and max_fill {self.max_fill} leave no possible volume": (
                low > high
            ),
            f"extent / grid makes voxels of {self.voxel_size * 1e3:.3g} mm, outside 3 to 60 mm": (
                not SMALLEST_VOXEL <= round(self.voxel_size, 9) <= LARGEST_VOXEL
            ),
            f"density makes objects of {lightest:.3g} to {heaviest:.3g} kg, outside {LIGHTEST} to "
            f"{HEAVIEST} kg": self.density and (lightest < LIGHTEST or heaviest > HEAVIEST),
            f"at {heaviest:.3g} kg every object would be denser than steel: lower mass, or raise "
            "extent or max_fill": 0 < low <= high and self.too_dense(high * self.voxel_size**3),
            f"density is over steel's {STEEL}": (self.density or 0) > STEEL,
        }
        return super()._problems() | {
            "genome variants needs meshes": self.genome == "variants" and not self.meshes,
            f"meshes are evolved as variants, not as {self.genome}: leave genome unset": (
                self.meshes and self.genome != "variants"
            ),
            **(of_voxels if self.genome in ("voxels", "mixed") else {}),
        }
