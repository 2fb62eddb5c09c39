"""Keeps each result as it arrives, so that a crash costs only the jobs in flight."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import BuildError, warn
from .arrays import load_arrays, save_arrays

JOURNAL = ".journal"
"""The subfolder of a run's folder that holds its journal."""

Entry = dict[str, Any]
"""A job's result as a journal keeps it: arrays, numbers and strings, by their names."""


class Journal:
    """The results of finished jobs, each in a file that is named after the job's key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Entry | None:
        """Returns a job's result, or None if it is missing or damaged and so must be run again.

        Single numbers and strings come back as Python values, and not as arrays of no dimension.
        """
        path = self.folder / f"{key}.npz"
        if not path.exists():
            return None
        try:
            arrays = load_arrays(path)
        except BuildError:
            warn(f"{path} is damaged, so its work is repeated")
            return None
        return {name: array if array.ndim else array.item() for name, array in arrays.items()}

    def put(self, key: str, entry: Mapping[str, Any]) -> None:
        save_arrays(self.folder / f"{key}.npz", entry)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class NoJournal(Journal):
    """A journal that keeps nothing, for work that is stored only once all of it is done."""

    def __init__(self) -> None:
        pass

    def get(self, key: str) -> None:
        return None

    def put(self, key: str, entry: Mapping[str, Any]) -> None:
        pass

    def clear(self) -> None:
        pass
