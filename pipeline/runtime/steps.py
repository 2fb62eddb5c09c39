"""The form that every long run takes: a series of steps, each of which ends on the disk."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, TypeVar

Figures = TypeVar("Figures", covariant=True)
Product = TypeVar("Product", covariant=True)


class SteppedRun(Protocol[Figures, Product]):
    """A run that holds its folder's lock, and that resumes after its last finished step.

    A step is a generation of a build, a shard of a large set or of scenes, or a round of `improve`.
    `run_to_end` drives one without Prefect, and `flows.driver.run_as_tasks` with it.
    """

    @property
    def folder(self) -> Path:
        """The folder that the run writes to."""

    def remaining(self) -> Iterable[int]:
        """Yields the number of each step that is still to be run. Call `advance` after each."""

    def advance(self) -> Figures:
        """Runs the next step, stores it, and returns its figures."""

    def finish(self) -> Product:
        """Writes the report, and returns what the run has made so far."""


def run_to_end(run: SteppedRun[object, Product]) -> Product:
    """Runs all the remaining steps, and returns what the run has made."""
    for _ in run.remaining():
        run.advance()
    return run.finish()
