"""Stores named arrays in an `.npz` file that holds no pickle.

A file is written under a temporary name and then renamed, so a crash never leaves half of one. It
is read with `NpzFile`, since `np.load` would also take a lone `.npy` array for a valid file.
"""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grasp_data.files import whole_file, write_whole

from ..errors import BuildError


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Writes the arrays to a compressed file, which replaces any that is at `path`."""
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    write_whole(path, content.getvalue())


def stream_arrays(path: Path, arrays: Iterable[tuple[str, Any]]) -> None:
    """Writes the same file as `save_arrays`, but holds only one array in memory at a time."""
    with whole_file(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Reads all of a file's arrays. A missing or damaged file raises `BuildError`."""
    with _reading(path), path.open("rb") as file:
        return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))


class StoredArrays:
    """Reads each array of a file when it is asked for. A name not in `names` raises `KeyError`.

    The file is closed when this object is garbage collected.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        with _reading(path):
            self._file = np.lib.npyio.NpzFile(path.open("rb"), own_fid=True, allow_pickle=False)
        self.names = self._file.files

    def __getitem__(self, name: str) -> NDArray[Any]:
        with _reading(self._path):
            return self._file[name]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turns the errors of a missing or damaged file into a `BuildError` that names it."""
    try:
        yield
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise BuildError(f"cannot read {path} as NumPy arrays (.npz): {error}") from None
