"""Writes a generation's HDF5 file."""

import io
import json
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from grasp_data.files import sha256, write_whole
from grasp_data.hdf5 import sealed
from grasp_data.layout import DESCRIBED, FRAMES, OBJECTS, PICKS, SCENES, SOURCES, Layout
from grasp_data.manifest import Manifest, ShardEntry, shard_file
from grasp_data.mesh import Bools, Ints
from grasp_data.records import ENGINES, FORMAT, FORMAT_VERSION, SAMPLERS, GraspObject
from grasp_data.scenes import LabelledScene
from grasp_data.splits import SPLITS

Arrays = dict[str, NDArray[Any]]

ENGINE_ARRAYS = "grasps/engine", "grasps/chance_engine", "scene_grasps/engine"
"""The arrays that are stored as enums of `ENGINES`."""


@dataclass(frozen=True)
class Header:
    """How the labels were made. It is the same for every generation of a build."""

    settings: Mapping[str, Any]
    gripper: Mapping[str, Any]
    physics: Mapping[str, Any]
    outcomes: Mapping[str, int]
    format_version = FORMAT_VERSION


def offsets_of(runs: Iterable[Sized]) -> Ints:
    """Returns the offsets of a ragged array: the row at which each run starts, and then the end."""
    return np.cumsum([0, *map(len, runs)])


def write_generation(
    path: Path, generation: int, objects: Sequence[GraspObject], header: Header
) -> None:
    """Writes a generation's file atomically.

    The file is made in memory first, because HDF5 does not fail cleanly on a full disk.
    """
    write_whole(path, generation_bytes(generation, objects, header))


def write_shard(
    folder: Path,
    manifest: Manifest,
    header: Header,
    objects: Sequence[GraspObject] = (),
    scenes: Sequence[LabelledScene] = (),
    stats: Mapping[str, Any] | None = None,
) -> ShardEntry:
    """Writes the next shard, of objects or of scenes, and appends its entry to `manifest`.

    The shard becomes part of the set only when the caller writes the manifest.
    """
    name = shard_file(len(manifest.parts))
    write_whole(folder / name, generation_bytes(0, objects, header, scenes))
    stored = objects or {o.id: o for scene in scenes for o in scene.objects}.values()
    entry = ShardEntry(
        files={name: sha256(folder / name)},
        stats=dict(stats or {}),
        grasps=[0 if scenes else len(o.pose) for o in stored],
        splits="".join(str(SPLITS.index(o.split)) for o in stored),
        side=max(max(o.voxels.shape) for o in stored),
        format_version=FORMAT_VERSION,
        scenes=len(scenes),
    )
    manifest.parts.append(entry)
    manifest.format_version = FORMAT_VERSION
    return entry


def generation_bytes(
    generation: int,
    objects: Sequence[GraspObject],
    header: Header,
    scenes: Sequence[LabelledScene] = (),
) -> bytes:
    """Returns the content of a file of labelled objects, or of scenes and the objects in them."""
    if objects and scenes:
        raise ValueError("give objects or scenes, and not both")
    arrays = _scene_arrays(scenes) if scenes else _object_arrays(objects)

    # An object with no friction or licence of its own gets the set's.
    np.nan_to_num(arrays["objects/friction"], copy=False, nan=header.physics["friction"])
    licences = arrays["objects/licence"]
    arrays["objects/licence"] = np.where(
        licences != "", licences, header.settings.get("licence") or ""
    )

    # HDF5's enums store the meaning of each number with the array.
    enums = dict.fromkeys(ENGINE_ARRAYS, _numbered(ENGINES))
    enums |= {"grasps/sampler": _numbered(SAMPLERS), "grasps/outcome": dict(header.outcomes)}
    for name in enums.keys() & arrays.keys():
        arrays[name] = arrays[name].astype("u1").view(h5py.enum_dtype(enums[name], basetype="u1"))

    return sealed(_hdf5_bytes(generation, header, arrays))


def _numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


def _hdf5_bytes(generation: int, header: Header, arrays: Arrays) -> bytes:
    """Returns an HDF5 file with the header, the arrays, and each array's units and frame."""
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.attrs.update(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            generation=generation,
            settings=json.dumps(header.settings, sort_keys=True),
            frames=FRAMES,
        )
        for name, entries in (("gripper", header.gripper), ("physics", header.physics)):
            group = file.create_group(name)
            for key, value in entries.items():
                (group if np.ndim(value) else group.attrs)[key] = value
        for name, array in arrays.items():
            text = array.dtype.kind == "U"
            file[name] = array.astype(h5py.string_dtype()) if text else array
        for name in (name for name in DESCRIBED if name in file):
            notes = zip(("units", "frame"), DESCRIBED[name], strict=True)
            file[name].attrs.update({key: text for key, text in notes if text})
    return content.getvalue()


def padded(grids: Bools, side: int) -> Bools:
    """Pads one or more voxel grids to cubes of this side. Their origins stay where they are."""
    if grids.shape[-3:] == (side,) * 3:
        return grids
    return np.pad(grids, [*[(0, 0)] * (grids.ndim - 3), *((0, side - n) for n in grids.shape[-3:])])


def _object_arrays(objects: Sequence[GraspObject]) -> Arrays:
    """Returns the arrays that store these objects. Sources and picks need all to have them."""
    side = max(max(o.voxels.shape) for o in objects)
    stored = [
        vars(o)
        | {"genome": None}
        | {"voxels": padded(o.voxels, side), "names": np.array([*map(_portable, o.names)], str)}
        for o in objects
    ]
    arrays = _arrays(OBJECTS, stored) | _genome_arrays(objects)
    pieces = [piece for o in objects for piece in o.pieces]
    arrays |= {
        "objects/faces": arrays["objects/faces"].astype(np.int32),
        "objects/complexity": np.array([o.complexity for o in objects]),
        "objects/signature": np.array([o.signature for o in objects]),
        "objects/piece_offsets": offsets_of(o.pieces for o in objects),
        "pieces/vertex_offsets": offsets_of(pieces),
        "pieces/vertices": np.vstack([np.empty((0, 3)), *pieces]),
    }
    if all(o.source for o in objects):
        arrays |= _arrays(SOURCES, [vars(o.source) for o in objects])
        arrays["sources/file"] = np.array([*map(_portable, arrays["sources/file"].tolist())])
    if all(o.picks for o in objects):
        arrays |= _arrays(PICKS, [vars(o.picks) for o in objects])
    return arrays


def _genome_arrays(objects: Sequence[GraspObject]) -> Arrays:
    """Returns the genomes, if all the objects have one. Any of unlike shapes are padded with 0."""
    genomes = [o.genome for o in objects if o.genome is not None]
    if len(genomes) < len(objects):
        return {}
    shapes = np.array([genome.shape for genome in genomes])
    largest = shapes.max(axis=0)
    same_sized = [np.pad(genome, [(0, n) for n in largest - genome.shape]) for genome in genomes]
    own_shapes = {"objects/genome_shape": shapes} if (shapes != largest).any() else {}
    return {"objects/genome": np.array(same_sized)} | own_shapes


def _portable(file: str) -> str:
    """Drops the folders of an absolute path, which an object from an older set may have."""
    return Path(file).name if Path(file).is_absolute() else file


def _scene_arrays(scenes: Sequence[LabelledScene]) -> Arrays:
    """Returns the arrays that store these scenes, with each of their objects once."""
    bodies = [o for scene in scenes for o in scene.objects]
    distinct = {o.id: o for o in bodies}
    rows = {id_: row for row, id_ in enumerate(distinct)}
    arrays = _object_arrays([o.unlabelled() for o in distinct.values()])
    arrays["bodies/object"] = np.array([rows[o.id] for o in bodies])
    return arrays | _arrays(SCENES, [vars(scene) for scene in scenes])


def _arrays(layout: Layout, records: Sequence[Mapping[str, Any]]) -> Arrays:
    """Returns the records' fields as the layout's arrays, without any that is None in a record."""

    def columns(names: Mapping[str, str]) -> dict[str, list[Any]]:
        found = {path: [record[name] for record in records] for name, path in names.items()}
        return {path: c for path, c in found.items() if all(value is not None for value in c)}

    arrays = {path: np.array(column) for path, column in columns(layout.rows).items()}
    for offsets, names in layout.ragged.items():
        for path, column in columns(names).items():
            arrays[offsets] = offsets_of(column)
            arrays[path] = np.concatenate(column)
    return arrays
