"""Writes files whole or not at all."""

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


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as file:
        file.write(content)


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes a table. Unless it is pure ASCII, it gets the byte order mark that Excel needs."""
    cells = ([csv_text(c) if isinstance(c, str) else c for c in row] for row in (header, *rows))
    csv.writer(table := io.StringIO()).writerows(cells)
    text = table.getvalue()
    write_whole(path, text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))


def csv_text(cell: str) -> str:
    """Puts an apostrophe in front of a cell that a spreadsheet would take for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


@contextmanager
def whole_file(path: Path, *, shared: bool = False) -> Iterator[BinaryIO]:
    """After a crash, a power cut or a full disk, `path` holds its old content or the new.

    If it is `shared`, other processes may be writing it at the same time.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}{uuid.uuid4().hex * shared}{PARTIAL}")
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
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
