"""An object with its labelled grasps, as it is stored. docs/format.md defines each field."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from grasp_data.mesh import surface_mesh

if TYPE_CHECKING:
    import trimesh

FORMAT, FORMAT_VERSION = "hardgrasp", 1

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

OBJECT_FIELDS = (
    "voxels",
    "voxel_size",
    "origin",
    "mass",
    "inertia",
    "fitness",
    "attempts",
    "placement",
)
TEXT_FIELDS = ("id", "parents", "family", "split")
SPLITS = ("train", "validation", "test")
GRASP_FIELDS = ("pose", "width", "stable", "outcome", "margin", "confident")


@dataclass(frozen=True, eq=False)
class Source:
    """The mesh that an object was made from."""

    file: str
    transform: Floats
    """(4, 4) from the object frame to that file's coordinates, in its own units."""
    mean_error: float
    max_error: float
    """How far the voxels' surface strays from the mesh's, in metres."""


@dataclass(frozen=True, eq=False)
class GraspObject:
    """SI units, in the object frame: the grid's axes, with the origin at the centre of mass."""

    id: str
    parents: tuple[str, str]
    family: str
    """The id of its first ancestor. A family is in one split."""
    split: str
    voxels: Bools
    voxel_size: float
    origin: Floats
    mass: float
    inertia: Floats
    fitness: float
    attempts: int
    placement: Floats
    """(4, 4) object frame to the frame of a table, z = 0, on which it rests."""
    pose: Floats
    """(M, 4, 4) hand frame to object frame. The other arrays below are (M,)."""
    width: Floats
    stable: Bools
    outcome: NDArray[np.uint8]
    margin: Floats
    confident: Bools
    source: Source | None = None

    def mesh(self) -> "trimesh.Trimesh":
        """The exact, watertight surface."""
        import trimesh

        corners, faces = surface_mesh(self.voxels)
        return trimesh.Trimesh(self.origin + corners * self.voxel_size, faces, process=False)


def split_at(position: int) -> str:
    """Of the family that is founded at this position in a generation: 8 in 10 are for training."""
    return {1: "test", 2: "validation"}.get(position % 10, "train")


def object_id(voxels: Bools, voxel_size: float, mass: float) -> str:
    numbers = np.array([*voxels.shape, voxel_size, mass], "<f8")
    return hashlib.sha256(numbers.tobytes() + np.packbits(voxels).tobytes()).hexdigest()[:16]
