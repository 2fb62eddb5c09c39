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

FULL = 128
"""Objects from which a shard is full."""
SIZE_CLASS_RATIO = 1.25
"""Parts are compared only within a class of lengths, whose bounds are in this ratio."""


class _Index(NamedTuple):
    shapes: OverlapIndex
    ids: list[str]


def _size_class(genome_kind: str, voxel_size: float) -> int | None:
    """A part's size is among its genes, and a pin is another object than a post of its shape."""
    return math.floor(math.log(voxel_size, SIZE_CLASS_RATIO)) if genome_kind == "parts" else None


class ShardWriter:
    def __init__(self, folder: Path, manifest: Manifest, side: int, max_overlap: float) -> None:
        """It goes on from the manifest's shards. Shapes are compared on a grid of this `side`."""
        self.folder, self.manifest, self.max_overlap = folder, manifest, max_overlap
        self.waiting: list[tuple[GraspObject, bytes]] = []
        """Taken, but in no shard yet."""
        self._side = side
        self._indices = defaultdict[int | None, _Index](lambda: _Index(OverlapIndex(side), []))
        """The shapes of each size class."""
        self._ids, self._splits = set[str](), SplitIndex()
        for shard in Shards(folder, manifest).shards if manifest.parts else ():
            with shard:
                names = "id", "split", "signature", "voxels", "genome_kind", "voxel_size"
                for row in zip(*(shard.read(f"objects/{name}") for name in names), strict=True):
                    id_, split, signature, voxels, *size = row
                    self._note(id_, split, signature, voxels, _size_class(*size))

    def __len__(self) -> int:
        return len(self._ids)

    @property
    def is_full(self) -> bool:
        return len(self.waiting) >= FULL

    def twin_of(self, o: GraspObject) -> str:
        """The id of an object that it is too like, if there is one.

        A user's own mesh is dropped only for its very self: two sizes of one part are two objects.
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
        """Write those that wait. The shard exists once the caller has written the manifest."""
        objects, name = [o for o, _ in self.waiting], shard_meshes(len(self.manifest.parts))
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
        self._ids.add(id_)
        self._splits.add(id_, split, signature)
        if voxels is not None:
            self._indices[size_class].shapes.add(self._on_the_grid(voxels))
            self._indices[size_class].ids.append(id_)

    def _on_the_grid(self, voxels: Bools) -> Bools:
        if voxels.shape == (side := self._side,) * 3:
            return voxels
        return voxels[
            np.ix_(*(((np.arange(side) + 0.5) * n / side).astype(int) for n in voxels.shape))
        ]
