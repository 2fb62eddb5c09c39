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
"""The columns that the table must have."""
HELD_WORDS = "held hold holds kept lifted success succeeded ok pass passed yes y true 1 1.0 1,0 ✓ ✔"
"""The results that mean that the object was held, separated by spaces."""
DROPPED_WORDS = "dropped drop drops fell slipped fail fails failed failure no n false 0 0.0 0,0 ✗ ✘"
"""The results that mean that it was dropped."""
HELD_BY_WORD = dict.fromkeys(HELD_WORDS.split(), True) | dict.fromkeys(DROPPED_WORDS.split(), False)
"""Whether the object was held, for each word that a lab may type."""
UNTRIED_WORDS = ("", "-", "n/a", "na", "skip", "skipped", "not tried")
"""The results that mean that a trial was not run."""
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|count|mean|average)\b", re.IGNORECASE)
"""Matches the first cell of a row that sums up the others."""


class Trial(NamedTuple):
    """One grasp that a robot tried: whether it was predicted to hold, and whether it did."""

    object: str
    predicted: bool
    held: bool


def read_trials(path: Path) -> tuple[list[Trial], int]:
    """Returns the trials of a kit's table that have a result, and the number that have none."""
    rows = read_table(path, COLUMNS)
    trials = []
    untried = 0
    names: list[str] = []
    for row in rows:
        name, predicted, result = (row.cells[key].casefold().rstrip(".!") for key in COLUMNS)
        is_trial = predicted in HELD_BY_WORD or result in HELD_BY_WORD or name in names
        if not is_trial or TOTAL.match(next(filter(None, row.cells.values()))):
            warn(f"{path}, line {row.line} is left out, as a total or a remark")
            continue
        if name:
            names.append(name)
        if result in UNTRIED_WORDS:
            untried += 1
        elif result not in HELD_BY_WORD:
            raise row.refuse(
                f"result is {result!r}. Write held or dropped, or nothing if it was not tried"
            )
        elif predicted not in HELD_BY_WORD or not names:
            lacking = f"predicted is {predicted!r}" if names else "it names no object"
            raise row.refuse(f"it has a result, but {lacking}: copy a trial's whole row")
        else:  # Merged cells name an object on its first row alone.
            trials.append(Trial(names[-1], HELD_BY_WORD[predicted], HELD_BY_WORD[result]))
    if not trials:
        raise BuildError(f"{path} has no result yet: write held or dropped in its column `result`")
    if "predicted,result" in ",".join(rows[0].cells) and any(map(_is_yes_or_no, rows)):
        warn(f"in {path}, yes is read as held, even where an older kit's sheet asked 'dropped?'")
    return trials, untried


def _is_yes_or_no(row: Row) -> bool:
    return row.cells["result"].casefold() in ("yes", "y", "no", "n")


def agreement(trials: Sequence[Trial], untried: int) -> str:
    """Says in a few lines how often the predictions were right, with 95% intervals over objects."""
    held = float(np.mean([trial.held for trial in trials]))
    objects = {trial.object for trial in trials}
    majority = "held" if held >= 0.5 else "dropped"
    lines = [
        f"{count(len(trials), 'trial')} of {count(len(objects), 'object')}; {untried} not tried",
        f"agreement: {_share_right(trials)}",
        f"  always answering '{majority}' would score {percent(max(held, 1 - held))}",
    ]
    for side, words in ((True, "hold that held"), (False, "fail that dropped")):
        of_side = [trial for trial in trials if trial.predicted == side]
        lines.append(f"predicted to {words}: {_share_right(of_side)}")
    return "\n".join(lines)


def _share_right(trials: Sequence[Trial]) -> str:
    """Says how many of these trials ended as predicted."""
    if not trials:
        return "none was tried"
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.object].append(trial.predicted == trial.held)
    right = sum(map(sum, groups.values()))
    low, high = share_interval(list(map(np.array, groups.values())))
    interval = f"95% interval {percent(low)} to {percent(high)}"
    return f"{right} of {len(trials)}, {percent(right / len(trials))} ({interval})"
