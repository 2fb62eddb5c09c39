"""Decides which folder a benchmark goes to, and what becomes of a result that is there already."""

import shutil
from itertools import count
from pathlib import Path
from typing import Any

from ..config.bench import OUT
from ..errors import BuildError, warn
from ..runtime.journal import JOURNAL, Journal
from ..runtime.records import check_same_settings
from .result import ARRAYS, RECORD, TABLE, Bench, stored_settings

EARLIER = "earlier"
"""The subfolder that keeps the results which later runs have replaced."""
RESULT_FILES = TABLE, "report.html", "baseline.json", "frame*.png", ARRAYS
"""The patterns of a result's files, in the order in which they are moved aside.

The arrays come last, because a result counts as finished for as long as they are there.
"""

Identity = dict[str, Any]
"""What `bench.json` records of a run: its settings, objects, planners, code and versions."""


def default_folder(identity: Identity, baseline: Bench | None) -> Path:
    """Returns the first of `default`, `default-2`, ... that is free or holds this benchmark."""
    names = (OUT if number == 1 else f"{OUT}-{number}" for number in count(1))
    folders = (Path(name).absolute() for name in names)
    taken = baseline.folder.resolve() if baseline else None
    return next(f for f in folders if f.resolve() != taken and _has_room_for(identity, f))


def _has_room_for(identity: Identity, folder: Path) -> bool:
    """Says whether a folder is new, is empty, or holds a run of the same benchmark."""
    try:
        if record := RECORD.find(folder):
            _check_same_benchmark(folder, record, identity)
    except BuildError:
        return False
    return True


def holds_result_of(folder: Path, identity: Identity) -> bool:
    """Says whether the folder has this benchmark's finished result, from the same code.

    The finished result of any other benchmark is refused, so that it is never replaced.
    """
    if not (folder / ARRAYS).exists():
        return False
    record = RECORD.read(folder)
    _check_same_benchmark(folder, record, identity)
    return all(record.get(key) == identity[key] for key in ("code", "versions"))


def _check_same_benchmark(folder: Path, record: Identity, identity: Identity) -> None:
    """Refuses a stored record with other settings, objects or planners than this run has."""
    check_same_settings(folder, stored_settings(record), identity["settings"])
    words = {"objects": "objects", "planners": "planners or their weights"}
    if changed := [words[key] for key in words if record[key] != identity[key]]:
        raise BuildError(
            f"{folder} holds a benchmark that differs in {', '.join(changed)}: choose another --out"
        )


def set_aside(folder: Path) -> None:
    """Moves any finished result into a numbered subfolder of its own."""
    if not (folder / ARRAYS).exists():
        return
    numbered = (folder / EARLIER / str(number) for number in count(1))
    aside = next(path for path in numbered if not path.exists())
    aside.mkdir(parents=True)
    shutil.copy(RECORD.path(folder), aside)
    Journal(folder / JOURNAL).clear()
    for pattern in RESULT_FILES:
        for path in folder.glob(pattern):
            path.rename(aside / path.name)
    warn(f"{folder} held a finished benchmark. It is now in {aside}, and this one runs afresh")
