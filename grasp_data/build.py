"""Opens a build's folder, or one generation of it."""

import os
from collections.abc import Iterator
from pathlib import Path

from grasp_data.archive import Archive, StoredObject, stored_objects
from grasp_data.errors import DataError
from grasp_data.files import REPORT
from grasp_data.generation import Generation
from grasp_data.manifest import Manifest, damaged_files, generation_file
from grasp_data.remote import cached_set, digests_at, fetch, is_address
from grasp_data.shards import Shards, listed_file


class Build:
    """A sequence of the generations that were finished when it was opened.

    A sharded set has one, which holds them all.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.address = ""
        """The address that it was opened at, if any. `folder` then gets each file on first use."""
        if is_address(folder):
            self.address, folder = cached_set(folder)
        self.folder = Path(folder).resolve()  # So that a `latest` link may move while we read.
        self.manifest = Manifest.read(self.folder if Path(folder).is_dir() else Path(folder))

    def __len__(self) -> int:
        return len(self.manifest.generations) or int(bool(self.manifest.parts))

    def __iter__(self) -> Iterator[Generation]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: int) -> Generation:
        if self.manifest.exported:
            raise DataError(f"{self.address or self.folder} is an export, and not a hardgrasp set")
        if not len(self):
            raise DataError(f"{self.folder} has no finished generation yet")
        if not -len(self) <= index < len(self):
            raise IndexError(f"{self.folder} has generations 0 to {len(self) - 1}, not {index}")
        if self.manifest.parts:
            return Shards(self.folder, self.manifest, self.address)
        name, entry = generation_file(index % len(self)), self.manifest.generations[index]
        return Generation(listed_file(self.folder, name, entry, self.address))

    def download(self) -> Path:
        """Returns its folder, once that has the report and every file that the manifest lists."""
        if self.address:
            for name, digest in self.manifest.hashes().items():
                fetch(f"{self.address}/{name}", self.folder / name, digest)
            fetch(f"{self.address}/{REPORT}", self.folder / REPORT)
        return self.folder

    def archive(self, bins: int = 7) -> Archive[StoredObject]:
        """Every distinct object of the build, by shape complexity and difficulty."""
        return Archive(stored_objects(self), bins)


def is_set(place: str | os.PathLike[str]) -> bool:
    """A folder or an address, and not one generation's file."""
    return is_address(place) or Path(place).is_dir()


def open_build(folder: str | os.PathLike[str]) -> Build:
    return Build(folder)


def verify(place: str | os.PathLike[str]) -> list[str]:
    """What is wrong with a set or an export, a line each. Empty if it is whole."""
    try:
        build = Build(place)
    except DataError as error:
        if not any(Path(place).glob("*_????.h5")):
            raise
        return [str(error)]
    hashes = build.manifest.hashes()
    if not build.address:
        return damaged_files(build.folder, hashes)
    found = digests_at(build.address, hashes)
    return [
        f"{'changed' if name in found else 'missing'}: {name}"
        for name, digest in hashes.items()
        if found.get(name) != digest
    ]


def open_generation(path: str | os.PathLike[str], generation: int = -1) -> Generation:
    """A generation's file, or a generation of a build's folder: by default the last."""
    return Build(path)[generation] if is_set(path) else Generation(path)
