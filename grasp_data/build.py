"""Opens a build's folder, or one generation of it."""

import os
from collections.abc import Iterator
from pathlib import Path

from grasp_data.archive import Archive, StoredObject, stored_objects
from grasp_data.builtin import resolved
from grasp_data.errors import DataError
from grasp_data.files import REPORT
from grasp_data.generation import Generation
from grasp_data.manifest import Manifest, damaged_files, generation_file
from grasp_data.remote import cached_set, digests_at, fetch, is_address
from grasp_data.shards import Shards, listed_file


class Build:
    """A stored set, as a sequence of the generations that were finished when it was opened.

    A sharded set has a single generation, which spans all its shards.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.address = ""
        """The address at which the set was opened, or "" for a local folder.

        With an address, `folder` is a cache, into which each file is downloaded on its first use.
        """
        folder = resolved(folder)
        if is_address(folder):
            self.address, folder = cached_set(folder)
        self.folder = Path(folder).resolve()  # So that a `latest` link may move while we read.
        self.manifest = Manifest.read(self.folder if Path(folder).is_dir() else Path(folder))

    def __len__(self) -> int:
        return len(self.manifest.generations) or int(bool(self.manifest.parts))

    def __iter__(self) -> Iterator[Generation]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: int) -> Generation:
        """Opens one generation. A negative index counts from the last."""
        if self.manifest.exported:
            raise DataError(f"{self.address or self.folder} is an export, and not a hardgrasp set")
        if not len(self):
            raise DataError(f"{self.folder} has no finished generation yet")
        if not -len(self) <= index < len(self):
            raise IndexError(f"{self.folder} has generations 0 to {len(self) - 1}, not {index}")
        if self.manifest.parts:
            return Shards(self.folder, self.manifest, self.address)
        name = generation_file(index % len(self))
        entry = self.manifest.generations[index]
        return Generation(listed_file(self.folder, name, entry, self.address))

    def download(self) -> Path:
        """Downloads the report and every listed file of a remote set, and returns its folder."""
        if self.address:
            for name, digest in self.manifest.hashes().items():
                fetch(f"{self.address}/{name}", self.folder / name, digest)
            fetch(f"{self.address}/{REPORT}", self.folder / REPORT)
        return self.folder

    def archive(self, bins: int = 7) -> Archive[StoredObject]:
        """Returns the build's distinct objects, sorted into cells by complexity and difficulty."""
        return Archive(stored_objects(self), bins)


def is_set(place: str | os.PathLike[str]) -> bool:
    """Says whether the place is a folder or an address, as opposed to one generation's file."""
    return is_address(place) or Path(resolved(place)).is_dir()


def open_build(folder: str | os.PathLike[str]) -> Build:
    """Opens the set in a folder, at an address such as `s3://bucket/name`, or `builtin:NAME`."""
    return Build(folder)


def verify(place: str | os.PathLike[str]) -> list[str]:
    """Checks the files of a set or an export, and returns a line for each fault that it finds."""
    try:
        build = Build(place)
    except DataError as error:
        # Where there are data files, a bad manifest is damage to a set, and not a wrong path.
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
    """Opens a generation's file, or one generation of a set, by default its last."""
    return Build(path)[generation] if is_set(path) else Generation(path)
