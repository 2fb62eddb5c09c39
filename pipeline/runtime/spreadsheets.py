"""Reads a table as people save it from a spreadsheet."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from ..errors import BuildError

SEPARATORS = ",;\t|"
"""The characters that may separate a table's cells."""
MAX_TABLE_BYTES = 20_000_000
"""The size of the largest table that is read."""
UNREADABLE = "\N{REPLACEMENT CHARACTER}"
"""This replaces a cell's bytes that are not UTF-8. A caller must refuse to store text with it."""


@dataclass(frozen=True)
class Row:
    """One row of a table, with the place in its file at which it starts."""

    path: Path
    line: int
    cells: dict[str, str]
    """The cells by their headings, which are in lower case. A missing cell is empty."""

    def refuse(self, problem: str) -> BuildError:
        """Returns an error that names this row's file and line, for the caller to raise."""
        return BuildError(f"{self.path}, line {self.line}: {problem}")


def read_table(
    path: Path, required: Sequence[str], heading: Callable[[str], str] = str
) -> list[Row]:
    """Reads the rows below a table's header, which is the first row with the `required` headings.

    Empty rows and repeats of the header are left out. Of the separators that give such a header,
    the one that gives the most columns is used. `heading` may put a column's usual name in place of
    another.
    """
    if not path.is_file():
        raise BuildError(f"{path} does not exist")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise BuildError(
            f"{path} is over {MAX_TABLE_BYTES // 10**6} MB, too large for such a table"
        )
    lines = io.StringIO(path.read_text("utf-8-sig", errors="replace")).readlines()

    def headings(cells: list[str]) -> list[str]:
        return [heading(" ".join(cell.casefold().split())) for cell in cells]

    found = [
        (len(header), separator, header, line)
        for separator in SEPARATORS
        for header, line in _first_header(lines, separator, headings, required)
    ]
    if not found:
        raise BuildError(
            f"{path} has no row with the headings {', '.join(required)}: save it as CSV, in UTF-8"
        )
    _, separator, header, start = max(found, key=lambda candidate: candidate[0])
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise Row(path, start, {}).refuse(f"there are two columns {twice[0]}")
    return [
        Row(path, line, dict(zip_longest(header, cells, fillvalue="")))
        for line, cells in _rows(path, lines, start, separator, header)
        if any(cells) and not set(required) <= set(headings(cells))
    ]


def _first_header(
    lines: list[str],
    separator: str,
    headings: Callable[[list[str]], list[str]],
    required: Sequence[str],
) -> Iterator[tuple[list[str], int]]:
    """Yields the first header that this separator gives, if any, and the line on which it ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for header in map(headings, reader):
            if set(required) <= set(header):
                yield header, reader.line_num
                return
    except csv.Error:
        return


def _rows(
    path: Path, lines: list[str], start: int, separator: str, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yields the line number and the cells of each row after line `start`, or refuses a bad row."""
    # A space after a closing quote is no error, though the strict reader takes it for one.
    rest = (line.rstrip(" \n").replace(f'" {separator}', f'"{separator}') for line in lines[start:])
    reader = csv.reader(
        (f"{line}\n" for line in rest), delimiter=separator, skipinitialspace=True, strict=True
    )
    while (line := start + reader.line_num + 1) <= len(lines):
        refuse = Row(path, line, {}).refuse
        try:
            cells = [cell.strip() for cell in next(reader)]
            # A second stray quote closes the first, and the rows between become one cell.
            inside = (text for cell in cells for text in cell.splitlines()[1:])
            if any(text.count(separator) >= len(header) - 1 for text in inside):
                raise csv.Error
        except csv.Error:
            raise refuse('a quote (") is not closed where its cell ends') from None
        if any(cells[len(header) :]):
            raise refuse(
                f"it has more cells than there are headings: put a cell that holds {separator!r} "
                "in quotes, or give its column a heading"
            )
        yield line, cells[: len(header)]
