"""The JSON file that says which run a folder holds, and with which settings it was made."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grasp_data.files import write_whole

from ..errors import BuildError
from .folder import check_vacant


@dataclass(frozen=True)
class RunRecord:
    """Reads and writes the record of a run whose folder is not a set, such as a benchmark's.

    A set's record is its manifest, which `grasp_data` reads.
    """

    command: str
    """The command that makes the folder. The record's file is named after it."""
    version: int
    """The version of the record's format that is written, and the newest that is read."""

    def path(self, folder: Path) -> Path:
        return folder / f"{self.command}.json"

    def find(self, folder: Path) -> dict[str, Any] | None:
        """Returns the folder's record, or None if the folder is new or empty.

        A folder that has other files and no record is refused.
        """
        if self.path(folder).exists():
            return self.read(folder)
        check_vacant(folder, f"a result of `hardgrasp {self.command}`")
        return None

    def read(self, folder: Path) -> dict[str, Any]:
        """Returns the folder's record. It refuses one that is missing, damaged or too new."""
        try:
            record = json.loads(self.path(folder).read_bytes())
            if record["format"] == self._format and record["format_version"] <= self.version:
                return record
        except (OSError, ValueError, KeyError, TypeError):
            pass
        raise BuildError(f"{folder} is not a result of this version's `{self._format}`")

    def write(self, folder: Path, content: Mapping[str, Any]) -> None:
        record = {**content, "format": self._format, "format_version": self.version}
        write_whole(self.path(folder), json.dumps(record, indent=1).encode())

    @property
    def _format(self) -> str:
        return f"hardgrasp {self.command}"


def check_same_settings(folder: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Refuses to resume with other settings. One that `before` lacks is taken to be unchanged."""
    as_stored = json.loads(json.dumps(now))  # Tuples become lists, as they are in the record.
    changes = [
        f"{key} was {before[key]!r}, now {value!r}"
        for key, value in as_stored.items()
        if before.get(key, value) != value
    ]
    if changes:
        raise BuildError(
            f"{folder} was made with other settings: {'; '.join(changes)}. Choose another --out"
        )
