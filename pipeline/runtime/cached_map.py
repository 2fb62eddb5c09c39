"""Runs a batch of jobs so that it can be interrupted, and costs only the jobs in flight."""

from collections.abc import Callable, Iterator, Mapping
from typing import Protocol

from .isolation import Failure, Job, Result
from .workers import Workers


class Cache(Protocol[Result]):
    """Keeps the results of finished jobs on the disk, as a `Journal` does."""

    def get(self, key: str) -> Result | None:
        """Returns the result that is kept under this key, or None if its job has yet to run."""

    def put(self, key: str, result: Result, /) -> None:
        """Keeps a result, so that it survives a crash."""


def cached_map(
    function: Callable[[Job], Result],
    jobs: Mapping[str, Job],
    workers: Workers,
    cache: Cache[Result],
) -> Iterator[tuple[str, Result | Failure]]:
    """Yields each job's key and `function(job)`, and runs only the jobs that the cache lacks.

    The cached results come first, and the others as they end. Each new result is cached before it
    is yielded. A `Failure` is not, so its job is tried again when the run resumes.
    """
    lacking = []
    for key in jobs:
        cached = cache.get(key)
        if cached is None:
            lacking.append(key)
        else:
            yield key, cached
    for index, result in workers(function, [jobs[key] for key in lacking]):
        if not isinstance(result, Failure):
            cache.put(lacking[index], result)
        yield lacking[index], result
