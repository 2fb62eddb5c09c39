"""Reads a user's file of hand poses."""

from pathlib import Path

import h5py
import numpy as np

from grasp_data.records import Floats

from ..errors import BuildError
from ..planners.poses import MOST_GRASPS, checked_poses


def read_grasps(path: Path) -> tuple[Floats, dict[str, float]]:
    """Returns the poses in a .npy or an ACRONYM .h5 file, and any settings that it holds.

    Only an ACRONYM file has settings: its scale, and perhaps a mass and a friction. Its poses are
    in metres.
    """
    if not path.is_file():
        raise BuildError(f"{path} does not exist")
    settings = {}
    try:
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                poses = _array(file["grasps/transforms"], path)
                facts = file["object"]
                names = ["scale", *(name for name in ("mass", "friction") if name in facts)]
                settings = {name: float(_array(facts[name], path)) for name in names}
        else:
            poses = np.lib.format.open_memmap(path, "r")
    except (OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise BuildError(f"{path} is neither a .npy of poses nor ACRONYM's .h5: {error}") from None
    return checked_poses(poses, str(path)), settings


def _array(dataset: h5py.Dataset, path: Path) -> Floats:
    """Reads a dataset after checking its size, since a tiny file can declare a huge array."""
    if dataset.nbytes > MOST_GRASPS * np.eye(4).nbytes:
        raise BuildError(
            f"{path}: {dataset.name} has the shape {dataset.shape}, over the limit of "
            f"{MOST_GRASPS:,} poses"
        )
    return dataset[()]
