"""Saves each run of a study as it ends, so that an interrupted study resumes."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from grasp_data.files import write_whole

from ..errors import BuildError
from ..runtime.cached_map import cached_map
from ..runtime.isolation import Failure, Job
from ..runtime.progress import progress_bar
from ..runtime.workers import Workers

Key = TypeVar("Key", bound=tuple[object, ...])
Run = dict[str, Any]
"""A run's result, as it is kept in JSON."""


def stem(key: tuple[object, ...]) -> str:
    """Turns a run's key into a file's name, without an extension."""
    return re.sub(r"[^a-z0-9]+", "-", " ".join(map(str, key)).lower())


def finals(runs: Iterable[Run], key: str) -> Any:
    """Returns an array of each run's figure of this name, or of its last if it has a series."""
    return np.array([np.ravel(run[key])[-1] for run in runs])


@dataclass(frozen=True)
class Runs:
    """Runs a study's jobs on its workers, and keeps their results in its folder."""

    folder: Path
    workers: Workers

    def each(
        self,
        function: Callable[[Job], Run],
        jobs: Mapping[Key, Job],
        workers: Workers | None = None,
    ) -> dict[Key, Run]:
        """Returns `function(job)` for each job, and runs only those with no saved result."""
        named_jobs = {stem(key): job for key, job in jobs.items()}
        files = _RunFiles(self.folder / "runs")
        ended = cached_map(function, named_jobs, workers or self.workers, files)
        for name, run in progress_bar(ended, desc="runs", total=len(jobs)):
            if isinstance(run, Failure):
                raise BuildError(f"the run {name} keeps failing: {run.reason}")
        # New results are read back too, so that they have the same types as those of a resume.
        return {key: files.read(stem(key)) for key in jobs}


@dataclass(frozen=True)
class _RunFiles:
    """Keeps each run in a JSON file, which stays as part of the study's results."""

    folder: Path

    def get(self, key: str) -> Run | None:
        return self.read(key) if self._path(key).exists() else None

    def put(self, key: str, run: Run) -> None:
        write_whole(self._path(key), json.dumps(run).encode())

    def read(self, key: str) -> Run:
        return json.loads(self._path(key).read_bytes())

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"
