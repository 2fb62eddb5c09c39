"""The `parts` genome: unions and differences of a few primitives, of one real material."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from manifold3d import Manifold
from scipy.spatial.transform import Rotation

from grasp_sim.arrays import Floats, Ints
from grasp_sim.body import Body
from grasp_sim.shapes.exact import digest_of, is_one_piece, surface_of
from grasp_sim.shapes.primitives import MIN_THICKNESS, Primitive
from grasp_sim.shapes.shape import FittedShape, Solid

MATERIALS = {
    "cork": 240.0,
    "pine": 500.0,
    "beech": 720.0,
    "ABS": 1050.0,
    "acetal": 1410.0,
    "porcelain": 2400.0,
    "aluminium": 2700.0,
    "steel": 7850.0,
}
"""Each material's density in kg/m³, from the lightest."""
MIN_LENGTH = 0.015
"""The least that a part's longest extent may be, in metres."""
MAX_LENGTH = 0.25
"""The most that a part's longest extent may be, in metres."""
MAX_SIZE = 4 * MAX_LENGTH
"""The most that a primitive may measure, in metres. A cut can be far longer than its part.

Strong edits would otherwise reach many kilometres, at which size manifold3d crashes.
"""
MIN_MASS = 0.002
"""The least mass that a part's material may give it, in kg."""
MAX_MASS = 0.5
"""The greatest such mass, in kg.

A planner cannot see mass, so weight alone must not win a search.
"""
MAX_PRIMITIVES = 6
"""The most primitives in a part."""
GENES_PER_PRIMITIVE = 23
"""The length of a genome's row: a primitive's 22 numbers, and then the part's density."""
JOINT_OVERLAP = 0.0004
"""How far a primitive sinks into its parent, in metres, so that they share more than a face."""


class _Union(NamedTuple):
    """The mesh and the measures of a part's primitives, once they are joined."""

    surface: tuple[Floats, Ints]
    volume: float
    area: float


@dataclass(frozen=True)
class Part:
    """A solid of one density that is built from primitives.

    Only a `well_formed` one can be used.
    """

    primitives: tuple[Primitive, ...]
    density: float
    """The material's density, in kg/m³."""
    side: int = 16
    """The number of voxels along each side of its solid's grid."""

    @property
    def genes(self) -> Floats:
        """The genome, with a row for each primitive. Each row ends with the density."""
        return np.array([[*primitive.genes, self.density] for primitive in self.primitives])

    @classmethod
    def from_genes(cls, genes: Floats, side: int = 16) -> Self:
        return cls(tuple(map(Primitive.from_genes, genes)), float(genes[0, -1]), side)

    @property
    def digest(self) -> str:
        return digest_of(self.genes)

    @property
    def volume(self) -> float:
        return self._union.volume

    @cached_property
    def centre_of_mass(self) -> Floats:
        """Its centre of mass in the frame of `poses`, which is the origin of its object frame."""
        return Body.uniform(*self._surface, mass=1).centre

    @property
    def well_formed(self) -> bool:
        """Whether it is one piece, of an allowed length, and on average not as thin as foil."""
        return bool(
            is_one_piece(*self._surface)
            and MIN_LENGTH <= np.ptp(self._surface[0], axis=0).max() <= MAX_LENGTH
            and 2 * self.volume / self._union.area >= 0.75 * MIN_THICKNESS
        )

    @property
    def densities(self) -> list[float]:
        """The densities of the materials that would give it an allowed mass."""
        return [each for each in MATERIALS.values() if MIN_MASS <= each * self.volume <= MAX_MASS]

    @property
    def core(self) -> Self:
        """A part that is made of only its largest primitive."""
        added = (replace(self, primitives=(one,)) for one in self.primitives if not one.cut)
        return max(added, key=lambda part: part.volume)

    def made_of(self, density: float) -> Self:
        """Returns the same shape with another density, and reuses any surface that was computed."""
        other = replace(self, density=density)
        vars(other).update(vars(self), density=density)
        return other

    def solid(self) -> Solid:
        """Returns the part as a rigid body."""
        shape = FittedShape(*self._surface, self.side, self.digest)
        return Solid.uniform(shape, lambda volume: self.density * volume)

    def __getstate__(self) -> dict[str, object]:
        """Leaves out what is cached, so that a worker is sent only the genes."""
        return {"primitives": self.primitives, "density": self.density, "side": self.side}

    @property
    def _surface(self) -> tuple[Floats, Ints]:
        return self._union.surface

    @cached_property
    def _union(self) -> _Union:
        """What is needed of its manifold. One that lived until Python exits would print a leak."""
        whole = self._manifold()
        return _Union(surface_of(whole), whole.volume(), whole.surface_area())

    def _manifold(self) -> Manifold:
        """Unites the added primitives, less their hollows and the cutting primitives."""
        whole = Manifold()
        removed = []
        for primitive, pose in zip(self.primitives, self.poses(), strict=True):
            outside = primitive.outside().transform(pose)
            if primitive.cut:
                removed.append(outside)
                continue
            whole = outside if whole.is_empty() else whole + outside
            hollow = primitive.hollow()
            if not hollow.is_empty():
                removed.append(hollow.transform(pose))
        for piece in removed:  # In one batch with an empty manifold, manifold3d 4.0 crashes.
            if not whole.is_empty():
                whole -= piece
        return whole

    def poses(self) -> list[Floats]:
        """Returns the (3, 4) transform from each primitive's frame to the part's."""
        poses: list[Floats] = []
        for primitive in self.primitives:
            pose = np.c_[Rotation.from_rotvec(primitive.turn).as_matrix(), np.zeros(3)]
            if poses:  # Each but the first has its joint put at the anchor on its parent.
                anchor = self.primitives[primitive.parent].locate(primitive.anchor)
                sunk = np.array(primitive.joint) * [1, 1, 1 - 2 * JOINT_OVERLAP / primitive.size[2]]
                pose[:, 3] = anchor - pose[:, :3] @ primitive.locate(sunk)
                pose = poses[primitive.parent] @ np.vstack([pose, [0, 0, 0, 1]])
            poses.append(pose)
        return poses
