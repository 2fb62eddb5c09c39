"""Torch datasets."""

import os

import numpy as np
import torch
from torch.utils.data import Dataset

from grasp_data.build import open_generation
from grasp_data.generation import Generation

Sample = dict[str, torch.Tensor]


class GraspDataset(Dataset[Sample]):
    """One sample a grasp, read on demand. It works with several workers, under fork and spawn.

    A sample holds its object's `voxels`, `voxel_size`, `origin` and `object` (its position in
    the generation), and the grasp's `pose`, `width`, `stable`, `margin` and `confident`.
    """

    def __init__(self, source: str | os.PathLike[str] | Generation, generation: int = -1) -> None:
        """`source` is a generation, its file, or a build's folder from which to take one."""
        if not isinstance(source, Generation):
            source = open_generation(source, generation)
        self.generation = source

    def __len__(self) -> int:
        return int(self.generation.grasp_offsets[-1])

    def __getitem__(self, index: int) -> Sample:
        row, read = range(len(self))[index], self.generation.read
        owner = int(np.searchsorted(self.generation.grasp_offsets, row, side="right")) - 1
        values = {k: read(f"objects/{k}", owner) for k in ("voxels", "voxel_size", "origin")}
        for key in ("pose", "width", "stable", "margin", "confident"):
            values[key] = read(f"grasps/{key}", row)
        sample = {
            key: torch.tensor(np.asarray(value, np.float32 if value.dtype.kind == "f" else None))
            for key, value in values.items()
        }
        return sample | {"object": torch.tensor(owner)}
