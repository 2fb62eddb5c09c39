"""Shows progress, as a bar on a terminal and as plain lines anywhere else."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 20
"""The least time between two plain lines of progress."""
_LINE_FORMAT = "{desc}: {n_fmt} of {total_fmt}, {elapsed} gone{postfix}"


class _PlainLines(tqdm):  # type: ignore[misc]
    """A tqdm that prints each update on a new line, as suits a log file."""

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None:
            print(self, file=self.fp, flush=True)
        return False


def progress_bar(steps: Iterable[Any] | None = None, **options: Any) -> Any:
    """Returns a tqdm with these `options`, which prints plain lines if there is no terminal."""
    if sys.stderr.isatty():
        return tqdm(steps, **options)
    line = options.get("bar_format", _LINE_FORMAT).replace("|{bar}|", ",")
    plain = {
        "bar_format": line,
        "mininterval": SECONDS_BETWEEN_LINES,
        "maxinterval": 10**6,
        "miniters": 0,
        "leave": False,
    }
    return _PlainLines(steps, **options | plain)
