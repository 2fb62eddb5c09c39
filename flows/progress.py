"""Shows a run's progress, log lines and results in Prefect's UI while its steps are under way.

One step can take hours, as a shard of a large set does. So a thread looks at the run every few
seconds, and reports whatever has changed.
"""

import contextvars
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from prefect import artifacts, get_run_logger

from .runs import AWAY, POLL_SECONDS

QUIET_SECONDS = 30
"""The least time between two reports within a step, or a long run would flood the server."""


class Status(NamedTuple):
    """How far a run has come."""

    share: float
    """The share of the work that is done, from 0 to 1."""
    line: str
    """The same in words, for the log."""
    results: list[dict[str, Any]]
    """The rows of a table of the results so far. It may be empty."""


def run_each(step: Any, indices: Iterable[int], status: Callable[[], Status], title: str) -> None:
    """Run the Prefect task `step` for each index, and keep the UI up to date with the `status`."""
    reporter, finished = _Reporter(status, title), threading.Event()

    def watch() -> None:
        while not finished.wait(POLL_SECONDS):
            reporter.report(QUIET_SECONDS)

    watcher = threading.Thread(target=contextvars.copy_context().run, args=(watch,), daemon=True)
    watcher.start()
    try:
        for index in indices:
            step(index, return_state=True).result()  # A plain call would not raise a refusal.
            reporter.report()
    finally:
        finished.set()
    watcher.join()
    reporter.report()  # A run that had nothing left to do shows its results too.


class _Reporter:
    def __init__(self, status: Callable[[], Status], title: str) -> None:
        self._status, self._title = status, title
        self._lock = threading.Lock()
        self._shown: Status | None = None
        self._quiet_since = -float("inf")
        share = min(status().share, 1)
        self._progress: Any = artifacts.create_progress_artifact(100 * share, "progress", title)

    def report(self, quiet_seconds: float = 0) -> None:
        """Show the status if it is new, unless progress was shown in the last `quiet_seconds`."""
        with self._lock, suppress(*AWAY):  # The run itself needs no server.
            if time.monotonic() < self._quiet_since + quiet_seconds:
                return
            if (now := self._status()) == self._shown:
                return
            get_run_logger().info("%s: %s", self._title, now.line)
            artifacts.update_progress_artifact(self._progress, 100 * min(now.share, 1))
            if now.results:
                artifacts.create_table_artifact(now.results, "results", "Results so far")
            if now.share:
                self._quiet_since = time.monotonic()
            self._shown = now
