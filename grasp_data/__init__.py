"""Reads and writes the hardgrasp file format.

Importing this package loads NumPy and h5py. Torch and the other large libraries are loaded when
they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from grasp_data.archive import Archive
from grasp_data.build import Build, open_build, open_generation, verify
from grasp_data.errors import DataError
from grasp_data.exports import export
from grasp_data.generation import Generation
from grasp_data.observations import Cloud, Depth, HandCloud, Tsdf
from grasp_data.records import GraspObject
from grasp_data.scenes import LabelledScene
from grasp_data.selection import Selection
from grasp_data.splits import split_of
from grasp_data.views import Camera

if TYPE_CHECKING:
    from grasp_data.datasets import GraspDataset
    from grasp_data.metrics import score
    from grasp_data.scene_dataset import SceneDataset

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
    "HandCloud",
    "LabelledScene",
    "SceneDataset",
    "Selection",
    "Tsdf",
    "export",
    "open_build",
    "open_generation",
    "score",
    "split_of",
    "verify",
]
_LAZY_IMPORTS = {"GraspDataset": "datasets", "SceneDataset": "scene_dataset", "score": "metrics"}
"""The module of each name that needs torch, and so is imported only on its first use."""


def __getattr__(name: str) -> object:
    if name in _LAZY_IMPORTS:
        return getattr(import_module(f"grasp_data.{_LAZY_IMPORTS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
