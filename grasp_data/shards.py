"""Reads a sharded set as one generation. A shard's file is opened only when it is needed."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grasp_data.contents import Contents
from grasp_data.errors import DataError
from grasp_data.generation import Generation
from grasp_data.hdf5 import ArrayFile
from grasp_data.manifest import Entry, Manifest, ShardEntry, shard_file
from grasp_data.mesh import Ints
from grasp_data.records import GraspObject
from grasp_data.scenes import LabelledScene
from grasp_data.splits import SPLITS


class Shard(Generation):
    """One file of a sharded set. Its sizes come from the manifest, so it can stay unopened."""

    def __init__(self, file: ArrayFile, entry: ShardEntry) -> None:
        self.path = file.path
        self.entry = entry
        self._contents = Contents(file)
        self.side = entry.side
        self.scene_count = entry.scenes
        self.grasp_offsets = np.cumsum([0, *entry.grasps])

    def array(self, name: str) -> NDArray[Any]:
        """Returns an array, but first checks that the manifest describes this shard rightly."""
        if not self._agrees_with_manifest:
            raise DataError(f"the manifest is damaged: it misdescribes {self.path}")
        return super().array(name)

    @cached_property
    def _agrees_with_manifest(self) -> bool:
        stored = self._contents
        return (
            np.array_equal(stored["objects/grasp_offsets"], self.grasp_offsets)
            and "".join(str(SPLITS.index(s)) for s in stored["objects/split"]) == self.entry.splits
            and max(stored["objects/voxels"].shape[1:]) == self.side
            and len(stored["scenes/grasp_offsets"]) - 1 == self.scene_count
        )


class Shards(Generation):
    """All the shards that were finished when the set was opened. `path` is their folder."""

    def __init__(self, folder: Path, manifest: Manifest, address: str = "") -> None:
        self.path = folder
        self.shards = [
            Shard(listed_file(folder, shard_file(i), entry, address), entry)
            for i, entry in enumerate(manifest.parts)
        ]
        self._contents = self.shards[0]._contents  # For the header, which all share.
        self.side = max(shard.side for shard in self.shards)
        self.grasp_offsets = np.cumsum([0, *(n for part in manifest.parts for n in part.grasps)])
        self._object_starts = np.cumsum([0, *map(len, self.shards)])
        self._scene_starts = np.cumsum([0, *(shard.scene_count for shard in self.shards)])
        self.scene_count = int(self._scene_starts[-1])
        self.splits_are_final = manifest.format_version >= 3 and not self.scene_count
        """Whether the writer kept near-copies in one split, so that none needs reconciling."""

    @property
    def parts(self) -> list[Generation]:
        return list(self.shards)

    def array(self, name: str) -> NDArray[Any]:
        """Returns an array of all the shards, in memory. Use `parts` to read them one at a time."""
        # Each shard's offsets start from 0, so they are joined as lengths and summed again.
        is_offsets = name.endswith("_offsets")
        pieces = []
        for shard in self.shards:
            with shard:
                pieces.append(np.diff(shard.read(name)) if is_offsets else shard.read(name))
        if len({piece.shape[1:] for piece in pieces}) > 1:
            raise DataError(f"the shards of {self.path} differ in the shape of {name}")
        whole = np.concatenate(pieces)
        return np.r_[0, whole.cumsum()] if is_offsets else whole

    def close(self) -> None:
        for shard in self.shards:
            shard.close()

    def _object(self, i: int) -> GraspObject:
        shard, row = self._locate(self._object_starts, i)
        with shard:
            return shard[row]

    def _scene(self, i: int) -> LabelledScene:
        shard, row = self._locate(self._scene_starts, i)
        with shard:
            return shard.scene(row)

    def _locate(self, starts: Ints, i: int) -> tuple[Shard, int]:
        """Returns the shard that holds record i of the set, and the record's row in it."""
        number = int(np.searchsorted(starts, i, side="right")) - 1
        return self.shards[number], i - int(starts[number])


def listed_file(folder: Path, name: str, entry: Entry, address: str) -> ArrayFile:
    """Returns a file that the entry lists. `folder` may be the cache of a set at `address`."""
    if not entry.files.get(name):
        raise DataError(f"the manifest of {address or folder} is damaged: it lacks {name}")
    return ArrayFile(folder / name, entry.files[name], address and f"{address}/{name}")
