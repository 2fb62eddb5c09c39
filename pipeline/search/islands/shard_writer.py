"""Writes objects into shards: no two are alike, and no test object has a near-copy in train."""

import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earl.overlap_index import OverlapIndex
from grasp_data import GraspObject
from grasp_data.files import sha256, write_whole
from grasp_data.manifest import Manifest, shard_meshes
from grasp_data.mesh import Bools, Floats
from grasp_data.picks import Picks
from grasp_data.shards import Shards
from grasp_data.splits import SplitIndex
from grasp_data.writer import Header, write_shard

from ...evaluate.statistics import Stats, hardness
from .bundles import joined

OBJECTS_PER_SHARD = 128
"""A shard is full once it has this many objects. The rest of its last island joins it too."""
SIZE_CLASS_RATIO = 1.25
"""Parts are compared only within a class of lengths, whose bounds are in this ratio."""


class _Index(NamedTuple):
    """The shapes of one size class, and the id of each."""

    shapes: OverlapIndex
    ids: list[str]


def _size_class(genome_kind: str, voxel_size: float) -> int | None:
    """Returns the class within which a shape is compared. All voxel objects share the class None.

    A part's size is among its genes, and a pin is another object than a post of the same shape.
    """
    return math.floor(math.log(voxel_size, SIZE_CLASS_RATIO)) if genome_kind == "parts" else None


class ShardWriter:
    """Collects objects for the next shard, and knows every shape that the set already has."""

    def __init__(self, folder: Path, manifest: Manifest, side: int, max_overlap: float) -> None:
        """Goes on from the manifest's shards. Shapes are compared on a grid of this `side`."""
        self.folder = folder
        self.manifest = manifest
        self.max_overlap = max_overlap
        self.waiting: list[tuple[GraspObject, bytes]] = []
        """The objects that are taken but in no shard yet, each with the bundle of its meshes."""
        self._side = side
        self._indices = defaultdict[int | None, _Index](lambda: _Index(OverlapIndex(side), []))
        """The shapes of each size class."""
        self._ids: set[str] = set()
        self._splits = SplitIndex()
        for shard in Shards(folder, manifest).shards if manifest.parts else ():
            with shard:
                names = "id", "split", "signature", "voxels", "genome_kind", "voxel_size"
                for row in zip(*(shard.read(f"objects/{name}") for name in names), strict=True):
                    id_, split, signature, voxels, *size = row
                    self._note(id_, split, signature, voxels, _size_class(*size))

    def __len__(self) -> int:
        """Returns the number of objects that are taken, whether they are written yet or not."""
        return len(self._ids)

    @property
    def is_full(self) -> bool:
        return len(self.waiting) >= OBJECTS_PER_SHARD

    def twin_of(self, o: GraspObject) -> str:
        """Returns the id of a taken object that this one is too like, or "" if there is none.

        A user's own mesh has no twin by overlap, since two sizes of one part are two objects.
        """
        if o.id in self._ids:
            return o.id
        if (leak := self._splits.leak(o.split, o.signature)) or o.source:
            return leak
        index = self._indices[_size_class(o.genome_kind, o.voxel_size)]
        number, overlap = index.shapes.nearest(self._on_the_grid(o.voxels))
        return index.ids[number] if overlap > self.max_overlap else ""

    def take(self, o: GraspObject, meshes: bytes) -> None:
        """Adds an object to the next shard, with the bundle of its meshes."""
        size_class = _size_class(o.genome_kind, o.voxel_size)
        self._note(o.id, o.split, o.signature, None if o.source else o.voxels, size_class)
        self.waiting.append((o, meshes))

    def write_shard(self, header: Header, stats: Stats) -> Stats:
        """Writes the waiting objects, and returns their figures together with `stats`.

        The shard is part of the set only once the caller has written the manifest.
        """
        objects = [o for o, _ in self.waiting]
        name = shard_meshes(len(self.manifest.parts))
        stats = hardness(objects) | stats
        if picks := [o.picks for o in objects if o.picks]:
            stats["planner"] = Picks.joined(picks).shares()
        write_whole(self.folder / name, joined(meshes for _, meshes in self.waiting))
        entry = write_shard(self.folder, self.manifest, header, objects, stats=stats)
        entry.files[name] = sha256(self.folder / name)
        self.waiting = []
        return entry.stats

    def _note(
        self, id_: str, split: str, signature: Floats, voxels: Bools | None, size_class: int | None
    ) -> None:
        """Adds an object to the indices by which `twin_of` finds it."""
        self._ids.add(id_)
        self._splits.add(id_, split, signature)
        if voxels is not None:
            self._indices[size_class].shapes.add(self._on_the_grid(voxels))
            self._indices[size_class].ids.append(id_)

    def _on_the_grid(self, voxels: Bools) -> Bools:
        """Resamples voxels to the grid on which shapes are compared."""
        side = self._side
        if voxels.shape == (side, side, side):
            return voxels
        nearest = (((np.arange(side) + 0.5) * length / side).astype(int) for length in voxels.shape)
        return voxels[np.ix_(*nearest)]
