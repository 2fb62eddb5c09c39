"""The hardgrasp file format. Importing this loads NumPy and h5py; the rest waits for a use."""

from typing import TYPE_CHECKING

from grasp_data.archive import Archive
from grasp_data.build import Build, open_build, open_generation
from grasp_data.errors import DataError
from grasp_data.exports import export
from grasp_data.generation import Generation
from grasp_data.manifest import verify
from grasp_data.observations import Cloud, Depth, Tsdf
from grasp_data.records import GraspObject
from grasp_data.selection import Selection
from grasp_data.views import Camera

if TYPE_CHECKING:
    from grasp_data.datasets import GraspDataset

__all__ = [
    "Archive",
    "Build",
    "Camera",
    "Cloud",
    "DataError",
    "Depth",
    "Generation",
    "GraspDataset",
    "GraspObject",
    "Selection",
    "Tsdf",
    "export",
    "open_build",
    "open_generation",
    "verify",
]


def __getattr__(name: str) -> object:
    if name == "GraspDataset":
        from grasp_data.datasets import GraspDataset

        return GraspDataset
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
