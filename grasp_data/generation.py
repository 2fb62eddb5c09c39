"""Reads one generation's file."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from grasp_data.builtin import resolved
from grasp_data.contents import Contents
from grasp_data.hdf5 import ArrayFile
from grasp_data.layout import OBJECTS, PICKS, SCENES, SOURCES, Layout
from grasp_data.manifest import recorded_hash
from grasp_data.mesh import Floats, Ints
from grasp_data.picks import Picks
from grasp_data.records import ANTIPODAL, GraspObject, Source
from grasp_data.scenes import LabelledScene
from grasp_data.writer import Header


class Generation:
    """A sequence of `GraspObject`, read on demand. It may be forked and pickled."""

    def __init__(self, path: str | os.PathLike[str] | ArrayFile) -> None:
        """Opens a file, and checks it against the manifest beside it and the hash at its end."""
        if not isinstance(path, ArrayFile):
            path = Path(resolved(path)).absolute()
            path = ArrayFile(path, recorded_hash(path))
        self.path = path.path
        self._contents = Contents(path)
        # Reading the header checks the file. It is then closed, since a long build has more
        # generations than a process may have open files.
        with self:
            _ = self.header

    @property
    def header(self) -> Header:
        """The settings, the gripper and the physics with which the labels were made."""
        return self._contents.header

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that decided the data, by their flat names."""
        return dict(self.header.settings)

    @property
    def gripper(self) -> dict[str, Any]:
        """The gripper's name, stroke, force and boxes, as the file stores them."""
        return dict(self.header.gripper)

    @property
    def physics(self) -> dict[str, Any]:
        """The protocol, the frictions and the limits of a trial, as the file stores them."""
        return dict(self.header.physics)

    @property
    def outcomes(self) -> dict[str, int]:
        """The number under which each named outcome is stored in `grasps/outcome`."""
        return dict(self.header.outcomes)

    @property
    def format_version(self) -> int:
        return int(self._contents.attributes["format_version"])

    @property
    def index(self) -> int:
        """The generation's number in its build, from 0."""
        return int(self._contents.attributes["generation"])

    @property
    def parts(self) -> "list[Generation]":
        """The files that make up the generation. Only a sharded set has several."""
        return [self]

    @cached_property
    def ids(self) -> list[str]:
        """Each object's id, in the order of the file."""
        return self.read("objects/id").tolist()

    @cached_property
    def grasp_offsets(self) -> Ints:
        """(N + 1,) object i has the grasps from row `[i]` up to row `[i + 1]`."""
        return self.read("objects/grasp_offsets")

    @cached_property
    def scene_count(self) -> int:
        """The number of stored scenes, which is 0 in a file of labelled objects."""
        return len(self.array("scenes/grasp_offsets")) - 1

    @cached_property
    def side(self) -> int:
        """The number of voxels along the longest side of the objects' grids."""
        return max(self.array("objects/voxels").shape[1:])

    def __len__(self) -> int:
        return len(self.grasp_offsets) - 1

    def __iter__(self) -> Iterator[GraspObject]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: int | str) -> GraspObject:
        """Reads the object with this position or id."""
        if isinstance(key, str) and key not in self.ids:
            raise KeyError(f"{self.path} has no object {key!r}")
        row = self.ids.index(key) if isinstance(key, str) else range(len(self))[key]
        return self._object(row)

    def scene(self, index: int) -> LabelledScene:
        """Reads one of the `scene_count` stored scenes."""
        return self._scene(range(self.scene_count)[index])

    def has(self, name: str) -> bool:
        """Says whether the file stores an array of this name, or can derive it."""
        return name in self._contents

    def array(self, name: str) -> NDArray[Any]:
        """Returns a whole array, such as "grasps/stable", mapped from the disk if possible."""
        return self._contents[name]

    def read(self, name: str, rows: int | slice = slice(None)) -> NDArray[Any]:
        """Returns a copy of some rows of an array, by default of all."""
        values = self.array(name)[rows]
        return values.copy() if isinstance(values, np.ndarray) else values

    def stable_shares(self) -> Floats:
        """Returns (N,) the share of each object's antipodal grasps that are stable, or else 0."""
        antipodal = self.array("grasps/sampler") == ANTIPODAL
        stable, tried = (
            np.diff(np.r_[0, flags.cumsum()][self.grasp_offsets])
            for flags in (antipodal & self.array("grasps/stable"), antipodal)
        )
        return stable / np.maximum(tried, 1)

    def close(self) -> None:
        """Releases the file. It is opened again if more is read."""
        self._contents.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _object(self, i: int) -> GraspObject:
        """Reads all the arrays of the object in row `i`."""
        fields = self._fields(OBJECTS, i)
        fields.setdefault("kept", None)
        fields |= {name: tuple(fields[name].tolist()) for name in ("parents", "names")}
        fields["faces"] = fields["faces"].astype(np.int64)
        if self.has("objects/genome_shape"):
            rows, columns = self.read("objects/genome_shape", i)
            fields["genome"] = fields["genome"][:rows, :columns]
        fields["pieces"] = tuple(
            self.read("pieces/vertices", self._rows_of("pieces/vertex_offsets", piece))
            for piece in range(*self.array("objects/piece_offsets")[i : i + 2])
        )
        if self.has("sources/file"):
            fields["source"] = Source(**self._fields(SOURCES, i))
        if self.has("picks/pose"):
            fields["picks"] = Picks.from_arrays(self._fields(PICKS, i))
        return GraspObject(**fields)

    def _scene(self, i: int) -> LabelledScene:
        rows = self.read("bodies/object", self._rows_of("scenes/body_offsets", i)).tolist()
        objects = {row: self[row] for row in set(rows)}
        return LabelledScene(
            objects=tuple(map(objects.__getitem__, rows)), **self._fields(SCENES, i)
        )

    def _fields(self, layout: Layout, i: int) -> dict[str, Any]:
        """Reads record i, and returns each field of the layout that this file has."""
        fields = {name: self.read(path, i) for name, path in layout.rows.items() if self.has(path)}
        for offsets, paths in layout.ragged.items():
            rows = self._rows_of(offsets, i)
            for name in (name for name, path in paths.items() if self.has(path)):
                values = self.read(paths[name], rows)
                fields[name] = values.astype(str) if values.dtype == object else values
        return fields

    def _rows_of(self, offsets: str, i: int) -> slice:
        """Returns the rows that record i has in a ragged array, by the named offsets."""
        return slice(*self.array(offsets)[i : i + 2])
