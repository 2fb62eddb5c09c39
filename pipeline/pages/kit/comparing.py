"""Sets the results that a lab has typed into a kit's table against the predictions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import BuildError, warn
from ...evaluate.intervals import share_interval
from ...runtime.spreadsheets import Row, read_table
from ...wording import count, percent

COLUMNS = "object", "predicted", "result"
HELD = "held hold holds kept lifted success succeeded ok pass passed yes y true 1 1.0 1,0 ✓ ✔"
DROPPED = "dropped drop drops fell slipped fail fails failed failure no n false 0 0.0 0,0 ✗ ✘"
WORDS = dict.fromkeys(HELD.split(), True) | dict.fromkeys(DROPPED.split(), False)
UNTRIED = ("", "-", "n/a", "na", "skip", "skipped", "not tried")
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|count|mean|average)\b", re.IGNORECASE)


class Trial(NamedTuple):
    object: str
    predicted: bool
    held: bool


def read_trials(path: Path) -> tuple[list[Trial], int]:
    """Those that have a result, and how many have none."""
    trials, untried, names = [], 0, list[str]()
    for row in (rows := read_table(path, COLUMNS)):
        name, predicted, result = (row.cells[key].casefold().rstrip(".!") for key in COLUMNS)
        is_trial = predicted in WORDS or result in WORDS or name in names
        if not is_trial or TOTAL.match(next(filter(None, row.cells.values()))):
            warn(f"{path}, line {row.line} is left out, as a total or a remark")
            continue
        if name:
            names.append(name)
        if result in UNTRIED:
            untried += 1
        elif result not in WORDS:
            raise row.refuse(
                f"result is {result!r}. Write held or dropped, or nothing if it was not tried"
            )
        elif predicted not in WORDS or not names:
            lacking = f"predicted is {predicted!r}" if names else "it names no object"
            raise row.refuse(f"it has a result, but {lacking}: copy a trial's whole row")
        else:  # Merged cells name an object on its first row alone.
            trials.append(Trial(names[-1], WORDS[predicted], WORDS[result]))
    if not trials:
        raise BuildError(f"{path} has no result yet: write held or dropped in its column `result`")
    if "predicted,result" in ",".join(rows[0].cells) and any(map(_is_yes_or_no, rows)):
        warn(f"in {path}, yes is read as held, even where an older kit's sheet asked 'dropped?'")
    return trials, untried


def _is_yes_or_no(row: Row) -> bool:
    return row.cells["result"].casefold() in ("yes", "y", "no", "n")


def agreement(trials: Sequence[Trial], untried: int) -> str:
    """A few lines. Intervals are at 95%, over objects."""
    held, objects = float(np.mean([t.held for t in trials])), {t.object for t in trials}
    majority = "held" if held >= 0.5 else "dropped"
    lines = [
        f"{count(len(trials), 'trial')} of {count(len(objects), 'object')}; {untried} not tried",
        f"agreement: {_share(trials)}",
        f"  always answering '{majority}' would score {percent(max(held, 1 - held))}",
    ]
    for side, words in ((True, "hold that held"), (False, "fail that dropped")):
        lines.append(f"predicted to {words}: {_share([t for t in trials if t.predicted == side])}")
    return "\n".join(lines)


def _share(trials: Sequence[Trial]) -> str:
    if not trials:
        return "none was tried"
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.object].append(trial.predicted == trial.held)
    right = sum(map(sum, groups.values()))
    low, high = share_interval(list(map(np.array, groups.values())))
    interval = f"95% interval {percent(low)} to {percent(high)}"
    return f"{right} of {len(trials)}, {percent(right / len(trials))} ({interval})"
