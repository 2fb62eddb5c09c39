"""Names a set's standard files, and writes files atomically."""

import csv
import hashlib
import io
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

MANIFEST = "manifest.json"
"""The file that lists a set's settings, and the SHA-256 of each of its files."""
CARD = "README.md"
"""A set's data card. Its owner may edit it, so the manifest does not list it."""
REPORT = "report.html"
"""A set's page, which the manifest does not list either."""
PARTIAL = ".partial"
"""The ending of a file that is still being written."""

_FORMULA = re.compile(r"(?![-+][\d.]+(e[-+]?\d+)?$)\s*[-+=@]|[\t\r]")
"""Matches the start of a cell that a spreadsheet would run. A signed number does not match."""


def write_whole(path: Path, content: bytes) -> None:
    """Writes the bytes atomically, as `whole_file` does."""
    with whole_file(path) as file:
        file.write(content)


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes a table. Unless it is pure ASCII, it gets the byte order mark that Excel needs."""
    cells = ([csv_text(c) if isinstance(c, str) else c for c in row] for row in (header, *rows))
    table = io.StringIO()
    csv.writer(table).writerows(cells)
    text = table.getvalue()
    write_whole(path, text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))


def csv_text(cell: str) -> str:
    """Puts an apostrophe in front of a cell that a spreadsheet would take for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


@contextmanager
def whole_file(path: Path, *, shared: bool = False) -> Iterator[BinaryIO]:
    """Opens a temporary file to write to, and renames it to `path` once it is complete.

    So after a crash, a power cut or a full disk, `path` holds its old content or the new. Pass
    `shared` if other processes may be writing the same path at the same time.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    unique = uuid.uuid4().hex if shared else ""
    partial = path.with_name(f".{path.name}{unique}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error


def sha256(path: Path) -> str:
    """Returns the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
