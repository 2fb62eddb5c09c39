"""What EARL's policy sees of a shape, and the edits that it can make at a site of its surface."""

from grasp_sim import Setup

from ..genomes import GridSpace, ShapeSpace
from ..genomes.parts import PartSpace
from .parts import PartEditor
from .voxels import VoxelEditor


def editor_of(space: ShapeSpace, setup: Setup) -> VoxelEditor | PartEditor | None:
    """Returns what lets a policy edit this space's genomes at sites. Variants have no sites."""
    if isinstance(space, GridSpace):
        return VoxelEditor(space, setup)
    return PartEditor(space, setup) if isinstance(space, PartSpace) else None
