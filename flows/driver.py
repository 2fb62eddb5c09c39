"""Drives any `SteppedRun` under Prefect, with a task for each step and its progress in the UI.

One step can take hours, as a shard of a large set does. So a thread looks at the run every few
seconds, and reports whatever has changed.
"""

import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from prefect import artifacts, get_run_logger, task
from prefect.cache_policies import NO_CACHE

from hardgrasp.pipeline.runtime.steps import SteppedRun

from .refusal import refusing
from .runs import POLL_SECONDS, SERVER_ERRORS, tag_this_run

Figures = TypeVar("Figures")
Product = TypeVar("Product")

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


@dataclass(frozen=True)
class Display(Generic[Figures]):
    """What Prefect's UI shows of a run."""

    step: str
    """The word for one step. A task is named by it and by the step's number."""
    log_step: Callable[[int, Figures], None]
    """Logs a finished step, given its number and its figures."""
    title: str
    """The title of the progress bar."""
    status: Callable[[], Status]
    """Returns the run's status. Another thread calls it while a step is under way."""
    table: str = "results"
    """The key of the artifact that holds the table of results."""


def run_as_tasks(run: SteppedRun[Figures, Product], display: Display[Figures]) -> Product:
    """Runs each remaining step as a task of the current flow, and returns what the run has made."""

    @task(
        name=display.step,
        task_run_name=display.step + "-{number}",
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    @refusing
    def step(number: int) -> None:
        display.log_step(number, run.advance())

    tag_this_run(run.folder)
    with _reporting(display) as reporter:
        for number in run.remaining():
            step(number, return_state=True).result()  # A plain call would not raise a refusal.
            reporter.report()
    reporter.report()  # A run that had nothing left to do shows its results too.
    return run.finish()


class _Reporter:
    """Sends a run's status to Prefect's log and artifacts. Any thread may use it."""

    def __init__(self, display: Display[Any]) -> None:
        self._display = display
        self._lock = threading.Lock()
        self._shown: Status | None = None
        self._quiet_since = -float("inf")
        percent = 100 * min(display.status().share, 1)
        self._progress: Any = artifacts.create_progress_artifact(percent, "progress", display.title)

    def report(self, quiet_seconds: float = 0) -> None:
        """Shows the status if it is new, unless progress was shown in the last `quiet_seconds`."""
        with self._lock, suppress(*SERVER_ERRORS):  # The run itself needs no server.
            if time.monotonic() < self._quiet_since + quiet_seconds:
                return
            status = self._display.status()
            if status == self._shown:
                return
            get_run_logger().info("%s: %s", self._display.title, status.line)
            artifacts.update_progress_artifact(self._progress, 100 * min(status.share, 1))
            if status.results:
                key = self._display.table
                artifacts.create_table_artifact(status.results, key, "Results so far")
            if status.share:
                self._quiet_since = time.monotonic()
            self._shown = status


@contextmanager
def _reporting(display: Display[Any]) -> Iterator[_Reporter]:
    """Yields a reporter, which a thread of its own also calls now and then."""
    reporter = _Reporter(display)
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(POLL_SECONDS):
            reporter.report(QUIET_SECONDS)

    watcher = threading.Thread(target=contextvars.copy_context().run, args=(watch,), daemon=True)
    watcher.start()
    try:
        yield reporter
    finally:
        finished.set()
    watcher.join()
