"""A build's manifest. A generation exists once the manifest lists it, and not before."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from grasp_data.errors import DataError
from grasp_data.files import MANIFEST as MANIFEST
from grasp_data.files import sha256, write_whole
from grasp_data.records import FORMAT, FORMAT_VERSION

_OPTIONAL_KEYS = "parts", "exported"
"""The keys that are left out of a manifest's file when they are empty."""


def too_new(version: int) -> str:
    """Returns the message for a file of a newer format, which follows the file's name."""
    return (
        f"has format version {version}, and this hardgrasp reads up to {FORMAT_VERSION}: "
        "upgrade hardgrasp"
    )


def generation_file(index: int) -> str:
    """Returns the name of a generation's HDF5 file."""
    return f"gen_{index:04d}.h5"


def shard_file(index: int) -> str:
    """Returns the name of a shard's HDF5 file."""
    return f"part_{index:04d}.h5"


def shard_meshes(index: int) -> str:
    """Returns the name of the archive that holds a shard's meshes."""
    return f"part_{index:04d}_meshes.tar.gz"


@dataclass
class Entry:
    """The manifest's record of one finished generation."""

    files: dict[str, str]
    """The SHA-256 of each file, by its path in the build's folder."""
    stats: dict[str, Any]


@dataclass
class ShardEntry(Entry):
    """The record of one finished shard, with enough to plan reads without opening its file."""

    grasps: list[int]
    """The number of grasps of each object."""
    splits: str
    """One digit for each object, which is its split's position in `SPLITS`."""
    side: int
    """The number of voxels along a side of the objects' grids."""
    format_version: int
    scenes: int = 0
    """The number of scenes, which is 0 in a shard of labelled objects."""


@dataclass
class Manifest:
    """A set's settings, the versions of the software that made it, and its files' hashes."""

    settings: dict[str, Any]
    versions: dict[str, str]
    generations: list[Entry] = field(default_factory=list)
    checkpoint: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of the file from which the build can be resumed, by that file's path."""
    format_version: int = FORMAT_VERSION
    parts: list[ShardEntry] = field(default_factory=list)
    """The shards. A set has either these or `generations`, and never both."""
    exported: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file of an export, which has neither shards nor generations."""

    @property
    def entries(self) -> list[Entry]:
        """The entry of every data file, whether it is a generation or a shard."""
        return [*self.generations, *self.parts]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Reads a folder's manifest.

        A missing, foreign, too new or damaged one is a `DataError`.
        """
        path = folder / MANIFEST
        if not path.is_file():
            reason = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
            raise DataError(f"{folder} is not a hardgrasp build: {reason}")
        try:
            data = json.loads(path.read_bytes())
            if data.get("format") != FORMAT:
                raise DataError(f"{path} is not a hardgrasp manifest")
            if data["format_version"] > FORMAT_VERSION:
                raise DataError(f"{path} {too_new(data['format_version'])}")
            entries = [Entry(dict(e["files"]), dict(e["stats"])) for e in data["generations"]]
            manifest = cls(
                settings=data["settings"],
                versions=data["versions"],
                generations=entries,
                checkpoint=dict(data["checkpoint"]),
                format_version=data["format_version"],
                parts=[ShardEntry(**part) for part in data.get("parts", ())],
                exported=data.get("exported", {}),
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(f"{path} is damaged: {error!r}") from error
        if any(name.startswith("/") or ".." in name.split("/") for name in manifest.hashes()):
            raise DataError(f"{path} is damaged: it names a file outside its folder")
        return manifest

    def hashes(self) -> dict[str, str]:
        """Returns the SHA-256 of every listed file, by its path in the folder."""
        listed = {name: digest for entry in self.entries for name, digest in entry.files.items()}
        return listed | self.checkpoint | self.exported

    def write(self, folder: Path) -> None:
        """Replaces the folder's manifest atomically."""
        data = {"format": FORMAT, "format_version": self.format_version} | vars(self)
        data = {key: value for key, value in data.items() if value or key not in _OPTIONAL_KEYS}
        text = json.dumps(data, indent=None if self.parts else 1, allow_nan=False, default=vars)
        write_whole(folder / MANIFEST, text.encode())


def damaged_files(folder: Path, hashes: dict[str, str]) -> list[str]:
    """Returns a line for each of these files that is missing, or that differs from its hash."""
    problems = []
    for name, digest in hashes.items():
        if not (folder / name).is_file():
            problems.append(f"missing: {name}")
        elif sha256(folder / name) != digest:
            problems.append(f"changed: {name}")
    return problems


def recorded_hash(path: Path) -> str:
    """Returns the file's SHA-256 from the manifest beside it, or "" if none lists it."""
    if not (path.parent / MANIFEST).is_file():
        return ""
    return Manifest.read(path.parent).hashes().get(path.name, "")


def check_file(path: Path, folder: Path) -> None:
    """Raises `DataError` if a file of the set in `folder` differs from its manifest's hash."""
    name = path.relative_to(folder).as_posix()
    problems = damaged_files(folder, {name: Manifest.read(folder).hashes()[name]})
    if problems:
        raise DataError(f"{folder} is damaged ({problems[0]}): restore it, or make it again")
