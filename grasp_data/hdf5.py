"""Checks an HDF5 file against its hash, and maps its arrays from the disk.

The HDF5 library is asked only once, for where each array lies. After that it has no open handle, so
there is no lock to take, and an `ArrayFile` may be forked and pickled.
"""

import hashlib
import mmap
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from grasp_data.errors import DataError
from grasp_data.remote import fetch

_SUPERBLOCK_START = b"\x89HDF\r\n\x1a\n\x00"
"""The first bytes of an HDF5 file whose superblock has version 0."""
_LENGTH_FIELD = slice(40, 48)
"""The bytes in which such a superblock gives the length of the file."""


def sealed(content: bytes) -> bytes:
    """Returns a file's content followed by its seal, which is the content's SHA-256.

    HDF5 ignores bytes after its end. With the seal, a copy can be checked without its manifest.
    """
    return content + hashlib.sha256(content).digest()


@dataclass
class Index:
    """The table of contents of an HDF5 file."""

    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The attributes of each group. The root's name is ""."""
    mapped: dict[str, tuple[tuple[int, ...], np.dtype[Any], int]] = field(default_factory=dict)
    """The shape, the type and the offset in bytes of each array that can be mapped."""
    held: dict[str, NDArray[Any]] = field(default_factory=dict)
    """The other arrays, which are held in memory: text, and any that are empty or compressed."""
    enums: dict[str, dict[str, int]] = field(default_factory=dict)
    """Maps each array of an enum type to its names, and each name to its number."""

    def add(self, name: str, item: h5py.Group | h5py.Dataset) -> None:
        """Enters one group or array of the file."""
        if isinstance(item, h5py.Group):
            self.attributes[name] = dict(item.attrs)
            return
        dtype = item.dtype
        offset = item.id.get_offset()
        if h5py.check_string_dtype(dtype):
            self.held[name] = item.asstr()[()]
        elif offset is None:
            self.held[name] = item[()]
        else:
            self.mapped[name] = item.shape, np.dtype(dtype.str), offset
        names = h5py.check_enum_dtype(dtype)
        if names:
            self.enums[name] = names


class ArrayFile:
    """The arrays of one HDF5 file, by name. The file is not opened until it is first read."""

    def __init__(self, path: Path, sha256: str = "", address: str = "") -> None:
        """Takes the `sha256` that a manifest records, and an `address` to download from, if any."""
        self.path = path
        self.sha256 = sha256
        self.address = address
        self._checked_stamp: tuple[int, ...] = ()
        """The file's inode, size and time of change when it last passed its check."""
        self._map: mmap.mmap | None = None
        self._arrays: dict[str, NDArray[Any]] = {}

    @cached_property
    def index(self) -> Index:
        """The file's table of contents, which is read once the file has passed its check."""
        self._content()
        index = Index()
        try:
            with self.path.open("rb") as stream, h5py.File(stream, "r") as file:
                index.add("", file)
                file.visititems(index.add)
        except (KeyError, OSError, ValueError, TypeError, RuntimeError) as error:
            raise DataError(f"{self.path} cannot be read as HDF5: {error}") from error
        return index

    def __contains__(self, name: str) -> bool:
        return name in self.index.mapped or name in self.index.held

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Returns an array, which the caller must not write to."""
        if name not in self._arrays:
            if name in self.index.held:
                return self.index.held[name]
            shape, dtype, offset = self.index.mapped[name]
            self._arrays[name] = np.ndarray(shape, dtype, self._content(), offset)
        return self._arrays[name]

    def close(self) -> None:
        """Releases the map's file descriptor. The file is mapped again if more is read."""
        self._map = None
        self._arrays = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_map": None, "_arrays": {}}

    def _content(self) -> mmap.mmap:
        """Returns the mapped file.

        Mapping checks it, unless it is unchanged since its last check.
        """
        if self._map is None:
            if self.address and not self._checked_stamp:
                fetch(self.address, self.path, self.sha256)
            if not self.path.is_file():
                raise DataError(f"{self.address or self.path} does not exist")
            with self.path.open("rb") as file:
                stat = os.fstat(file.fileno())
                if not stat.st_size:
                    raise DataError(f"{self.path} is damaged: it is empty")
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            stamp = (stat.st_ino, stat.st_size, stat.st_ctime_ns)
            if stamp != self._checked_stamp:
                self._check(content)
            self._map = content
            self._checked_stamp = stamp
        return self._map

    def _check(self, content: mmap.mmap) -> None:
        """Raises `DataError` if the content differs from its seal or from a known `sha256`."""
        length = len(content)
        if content[: len(_SUPERBLOCK_START)] == _SUPERBLOCK_START:
            length = int.from_bytes(content[_LENGTH_FIELD], "little")
        if length > len(content):
            raise DataError(f"{self.path} is truncated or damaged: copy it again, or rebuild it")
        digest = hashlib.sha256(memoryview(content)[:length])
        seal = content[length:]
        broken = seal not in (b"", digest.digest())
        digest.update(seal)
        if broken or self.sha256 not in ("", digest.hexdigest()):
            if self._checked_stamp:
                raise DataError(f"{self.path} has changed since it was opened: open it again")
            raise DataError(f"{self.address or self.path} is damaged: restore it, or make it again")
        self.sha256 = digest.hexdigest()
