"""Reads what `--parts-table` says of each mesh file."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from grasp_data.records import SPLITS

from ..config.bodies import DENSEST, HEAVIEST, LEAST_DENSITY, LIGHTEST, METRES
from ..errors import BuildError, warn
from ..runtime.spreadsheets import UNREADABLE, Row, read_table
from .plates import file_and_number
from .readers import READERS

HEADINGS = {
    "file": r"(mesh )?file ?(name)?",
    "mass": "mass|weight",
    "density": "density",
    "friction": "friction( coefficient)?|coefficient of friction",
    "units": "units?",
    "split": "split",
    "licence": "licen[cs]e",
}
"""The name of each column, and a pattern of the headings that people give it."""
QUANTITIES: dict[str, tuple[float, float, dict[str, float]]] = {
    "mass": (LIGHTEST, HEAVIEST, {"kg": 1, "g": 1e-3, "lb": 0.45359237, "oz": 0.028349523}),
    "density": (
        LEAST_DENSITY,
        DENSEST,
        {"kg/m3": 1, "g/cm3": 1e3, "g/cc": 1e3, "g/ml": 1e3, "kg/dm3": 1e3},
    ),
    "friction": (0.05, 2, {"": 1}),
}
"""Maps each numeric column to its least value, its greatest, and its units' factors.

The first unit is the default, and the limits are in it.
"""
UNITS = {name: name for name in METRES} | {"inch": "in", "inches": "in"}
"""The name that `--units` has for a unit of length, by each way in which people write it."""
for _prefix, _name in (("", "m"), ("centi", "cm"), ("milli", "mm")):
    UNITS |= {f"{_prefix}met{end}": _name for end in ("re", "res", "er", "ers")}
SPLIT_NAMES = {name: name for name in SPLITS} | {"training": "train", "val": "validation"}
"""The name of a split, by each way in which people write it."""
BLANK = ("", "-", "\N{EN DASH}", "n/a", "na")
"""A cell that holds one of these gives no value."""
TOTALS = ("total", "totals", "sum")
"""A row whose file is one of these is the sum of the others, and is passed over."""


@dataclass(frozen=True)
class PartFacts:
    """What the table says of one file. What it leaves out is None, and the settings apply."""

    mass: float | None = None
    density: float | None = None
    friction: float | None = None
    units: str | None = None
    split: str | None = None
    licence: str | None = None


def facts_of(files: Sequence[Path], table: str | None) -> list[PartFacts]:
    """Looks up what the table says of each file, and refuses a table that is ambiguous.

    A row names a file by any tail of its path, with or without its ending.
    """
    if not table:
        return [PartFacts()] * len(files)
    path = Path(table).expanduser()
    rows = _rows(path)
    rows_by_tail = {_tail(row, path.parent): row for row in rows}
    facts_by_line = {row.line: _facts(row) for row in rows}

    # Rows that name the same file must agree.
    for row in rows:
        other = rows_by_tail[_tail(row, path.parent)]
        if facts_by_line[row.line] != facts_by_line[other.line]:
            raise row.refuse(f"line {other.line} gives {row.cells['file']} other values")

    found = [
        next((rows_by_tail[tail] for tail in _tails(file) if tail in rows_by_tail), None)
        for file in files
    ]

    # One row must not stand for files in two folders.
    folders: dict[int, Path] = {}
    for file, own in zip(files, found, strict=True):
        if own and (folder := folders.setdefault(own.line, file.parent)) != file.parent:
            raise own.refuse(
                f"{file.name} is in {folder} and in {file.parent}: name its folder too"
            )

    # A file with no row, together with a row that names no file nearby, is likely a misspelling.
    if unlisted := [file for file, row in zip(files, found, strict=True) if not row]:
        nearby = {tail for folder in {file.parent for file in files} for tail in _tails_in(folder)}
        strays = [
            row
            for tail, row in rows_by_tail.items()
            if row.line not in folders and tail not in nearby
        ]
        if strays:
            raise strays[0].refuse(
                f"no file given is {strays[0].cells['file']!r}, and {unlisted[0]} has no row. "
                "Mend the name, or give that file a row, which may be empty but for its name"
            )
        warn(f"{path} has no row for {', '.join(map(str, unlisted))}, so the settings apply")
    return [facts_by_line[row.line] if row else PartFacts() for row in found]


def _rows(path: Path) -> list[Row]:
    """Reads the rows that name a file, with their headings in a standard form."""
    rows = read_table(path, ["file"], _heading)
    if not rows:
        raise BuildError(f"{path} has no row under its headings")
    for row in rows:
        _check_encoding(row)
    known = [name for heading in rows[0].cells if (name := heading.split(" (")[0]) in HEADINGS]
    if len(known) == 1:
        raise BuildError(f"{path} has none of the columns {', '.join(list(HEADINGS)[1:])}")
    if twice := [name for name in known if known.count(name) > 1]:
        raise BuildError(f"{path} has two columns {twice[0]}")
    if unused := [h for h in rows[0].cells if h and h.split(" (")[0] not in HEADINGS]:
        warn(f"{path}: these columns are not used: {', '.join(unused)}")
    for row in rows:
        has_bare_unit = any(re.fullmatch(r"\W*g(/\w+)?\W*", cell) for cell in row.cells.values())
        if has_bare_unit and not row.cells["file"]:
            raise row.refuse("put a unit in its column's heading, as in `mass (g)`")
    return [row for row in rows if row.cells["file"].casefold().rstrip(":") not in (*TOTALS, "")]


def _check_encoding(row: Row) -> None:
    """Refuses a row whose file, licence or other fact is not UTF-8. Its notes do not matter."""
    for heading, text in row.cells.items():
        is_used = any(re.match(pattern, heading) for pattern in HEADINGS.values())
        if is_used and UNREADABLE in heading + text:
            raise row.refuse(
                f"{text!r}, under {heading!r}, has a character that is not UTF-8: save the table "
                'as UTF-8, which Excel calls "CSV UTF-8"'
            )


def _heading(text: str) -> str:
    """Puts a known heading in its standard form, so that `Weight [g]` becomes `mass (g)`."""
    words = " ".join(re.sub(r"[][()_,:*]", " ", _plain(text)).split())
    for name, pattern in HEADINGS.items():
        if found := re.fullmatch(rf"(?:{pattern})(?: in)?(?: (?P<unit>.+))?", words):
            if not found["unit"]:
                return name
            if name in QUANTITIES and _unit(found["unit"]) in QUANTITIES[name][2]:
                return f"{name} ({_unit(found['unit'])})"
    return text


def _unit(text: str) -> str:
    """Spells a unit as `QUANTITIES` does."""
    plain = re.sub(r"[\s^.]", "", _plain(text))
    return {"grams": "g", "kilograms": "kg", "lbs": "lb", "kgm3": "kg/m3"}.get(plain, plain)


def _facts(row: Row) -> PartFacts:
    """Parses a row's cells, and refuses any that is not valid."""
    given = {}
    for heading, text in row.cells.items():
        name, _, unit = heading.removesuffix(")").partition(" (")
        if name in HEADINGS and _plain(text) not in BLANK:
            given[name] = text, unit
    if "mass" in given and "density" in given:
        raise row.refuse("give a mass or a density, not both")

    def quantity(name: str) -> float | None:
        return _quantity(row, name, *given[name]) if name in given else None

    def word(name: str, words: Mapping[str, str]) -> str | None:
        if name not in given:
            return None
        if (text := _plain(given[name][0]).rstrip(".")) not in words:
            choices = ", ".join(dict.fromkeys(words.values()))
            raise row.refuse(f"{name} is {text!r}, and not one of {choices}")
        return words[text]

    return PartFacts(
        quantity("mass"),
        quantity("density"),
        quantity("friction"),
        word("units", UNITS),
        word("split", SPLIT_NAMES),
        _one_line(given["licence"][0]) if "licence" in given else None,
    )


def _one_line(text: str) -> str:
    """Puts single spaces in place of line breaks and control characters. HDF5 holds no NUL."""
    return " ".join(re.sub(r"[\x00-\x1f]", " ", text).split())


def _quantity(row: Row, name: str, text: str, unit: str) -> float:
    """Parses a cell's number, and converts it from its own unit or its column's to the default.

    A comma or a point may mark either decimals or thousands. The cell is refused unless exactly one
    of those readings is in range.
    """
    least, most, factors = QUANTITIES[name]
    default_unit = next(iter(factors))
    found = re.fullmatch(r"'?\+?([\d.,\s'\u2019]*\d[.,]?(?:e[-+]?\d+)?)(.*)", _plain(text))
    unit = _unit(found[2]) or unit or default_unit if found else ""
    if not found or unit not in factors or not (numbers := _readings(found[1])):
        raise row.refuse(
            f"{name} is {text!r}: write a positive number"
            + f" of {default_unit}" * bool(default_unit)
        )
    converted = [round(number * factors[unit], 12) for number in numbers]
    values = [value for value in converted if least <= value <= most]
    if not values:
        problem = f"{name} is {text!r}, outside {least} to {most} {default_unit}".strip()
        if default_unit:
            problem += f". For another unit, head the column `{name} ({[*factors][1]})`"
        raise row.refuse(problem)
    if len(values) > 1:
        raise row.refuse(
            f"{name} {text!r} could be {numbers[0]:g} or {numbers[1]:g}: write it with no "
            "thousands separator, and with fewer or more than three decimals"
        )
    return values[0]


def _readings(number: str) -> list[float]:
    """Lists the values that a written number may have. `1,250` may be 1.25 or 1250."""
    digits = re.sub(r"[\s'\u2019]", "", number)
    readings = set()
    for decimal, thousands in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}([{thousands}]\d{{3}})+"
        if re.fullmatch(rf"({grouped}|\d*)([{decimal}]\d*)?(e[-+]?\d+)?", digits):
            readings.add(float(digits.replace(thousands, "").replace(decimal, ".")))
    return sorted(readings)


def _plain(text: str) -> str:
    """Folds letter case and Unicode's forms. macOS, for one, saves an ö as two characters."""
    return unicodedata.normalize("NFKC", text).casefold()


def _folded_parts(text: str) -> tuple[str, ...]:
    return PurePosixPath(_plain(text)).parts


def _tail(row: Row, folder: Path) -> tuple[str, ...]:
    """Returns the path that a row gives, as folded parts. One with `..` starts from `folder`."""
    name = row.cells["file"].replace("\\", "/")
    beside = folder / name
    return _folded_parts(os.path.abspath(beside) if ".." in name and beside.exists() else name)  # noqa: PTH100


def _tails(file: Path) -> list[tuple[str, ...]]:
    """Lists the names by which a row may refer to a file, starting with the most particular."""
    *folders, name = _folded_parts(os.path.abspath(file))  # noqa: PTH100  # Links keep their names.
    whole_file = file_and_number(Path(name))[0]  # A plate's row applies to each object on it.
    names = name, whole_file.name, whole_file.stem
    return [(*folders[i:], last) for i in range(len(folders) + 1) for last in names]


def _tails_in(folder: Path) -> list[tuple[str, ...]]:
    """Lists the names by which a row may refer to any mesh file in a folder."""
    return [t for file in folder.glob("*") if file.suffix.lower() in READERS for t in _tails(file)]
