"""Saves each run of a study as it ends, so that an interrupted study resumes."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from grasp_data.files import write_whole

from ..errors import BuildError
from ..runtime.isolation import Failure, Job
from ..runtime.progress import progress_bar
from ..runtime.workers import Workers

Key = TypeVar("Key", bound=tuple[object, ...])
Run = dict[str, Any]
"""A run's result, as it is kept in JSON."""


def stem(key: tuple[object, ...]) -> str:
    """Turns a run's key into a file's name, without an extension."""
    return re.sub(r"[^a-z0-9]+", "-", " ".join(map(str, key)).lower())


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
        paths = {key: self.folder / "runs" / f"{stem(key)}.json" for key in jobs}
        todo = [key for key in jobs if not paths[key].exists()]
        ended = (workers or self.workers)(function, [jobs[key] for key in todo])
        done = len(jobs) - len(todo)
        for i, run in progress_bar(
            ended, desc="runs", total=len(jobs), initial=done, disable=not todo
        ):
            if isinstance(run, Failure):
                raise BuildError(f"the run {stem(todo[i])} keeps failing: {run.reason}")
            write_whole(paths[todo[i]], json.dumps(run).encode())
        return {key: json.loads(path.read_bytes()) for key, path in paths.items()}
