"""Runs jobs in local processes, on a Dask cluster, or in this process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, Protocol

import loky

from ..config.run import ClusterSettings, RunSettings
from ..errors import BuildError, needs_extra
from .isolation import Failure, Job, ProcessPerThread, Result, run_on_cluster_node

SCHEDULER_WAIT_SECONDS = 10
"""How long to wait for a Dask scheduler to answer, in seconds."""
NODE_WAIT_SECONDS = 120
"""How long to wait for the first worker to join a cluster, in seconds."""


class Workers(Protocol):
    """Maps a function over a batch of jobs, wherever they run."""

    def __call__(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Yields each job's index and result, in the order in which the jobs end."""


def in_this_process(
    function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[tuple[int, Result | Failure]]:
    """Runs jobs one after another, with no timeout or retry. An error in a job is raised."""
    return enumerate(map(function, jobs))


@contextmanager
def open_workers(settings: ClusterSettings) -> Iterator[Workers]:
    """Yields the workers of the settings' Dask cluster, or local ones if they name none."""
    if settings.scheduler:
        workers = cluster_workers(settings.scheduler, settings.sweep_timeout)
    else:
        workers = local_workers(settings)
    with workers as run:
        yield run


@contextmanager
def local_workers(settings: RunSettings) -> Iterator[Workers]:
    with local_pool(settings.workers) as pool:
        yield pool.workers(settings.sweep_timeout)


@contextmanager
def cluster_workers(address: str, timeout: float) -> Iterator[Workers]:
    with cluster_pool(address) as pool:
        yield pool.workers(timeout)


@dataclass(frozen=True)
class Pool:
    """Takes jobs one at a time, for a caller that hands out new ones as earlier ones end."""

    submit: Callable[[Callable[[Any], Any], Any, float], Future[Any]]
    """Takes a function, its job and a timeout in seconds. The result may be a `Failure`."""
    size: Callable[[], int]
    """Returns how many jobs can run at once just now."""

    def workers(self, timeout: float) -> Workers:
        """Returns `Workers` that run batches on this pool, with this timeout in seconds."""

        def run(
            function: Callable[[Job], Result], jobs: Sequence[Job]
        ) -> Iterator[tuple[int, Result | Failure]]:
            futures = {self.submit(function, job, timeout): i for i, job in enumerate(jobs)}
            return ((futures.pop(future), future.result()) for future in as_completed(futures))

        return run


def open_pool(settings: ClusterSettings) -> AbstractContextManager[Pool]:
    """Opens a pool on the settings' Dask cluster, or a local one if they name none."""
    return cluster_pool(settings.scheduler) if settings.scheduler else local_pool(settings.workers)


@contextmanager
def local_pool(count: int | None) -> Iterator[Pool]:
    """Yields a pool of `count` child processes, or by default one for each core."""
    size = count or loky.cpu_count()
    processes = ProcessPerThread()
    threads = ThreadPoolExecutor(size)
    run: Callable[..., Any] = processes.run
    try:
        yield Pool(lambda *job: threads.submit(run, *job), lambda: size)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        processes.close()


@contextmanager
def cluster_pool(address: str) -> Iterator[Pool]:
    """Yields a pool on the Dask cluster whose scheduler is at this address.

    Jobs and results travel through the scheduler, so the nodes need no shared disk.
    """
    with needs_extra("dask"):
        import distributed

    try:
        client = distributed.Client(
            address, timeout=SCHEDULER_WAIT_SECONDS, set_as_default=False, heartbeat_interval="30s"
        )
    except (OSError, ValueError) as error:
        raise BuildError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def lost(error: BaseException) -> BuildError:
        return BuildError(f"lost the cluster at {address} ({error}); run again to resume")

    def submit(function: Callable[[Job], Result], job: Job, timeout: float) -> Future[Any]:
        ours: Future[Any] = Future()

        def settle(theirs: Any) -> None:
            try:
                ours.set_result(theirs.result())
            except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
                ours.set_exception(lost(error))
            except Exception as error:
                ours.set_exception(error)
            theirs.release()

        task = client.submit(_run_if_versions_match, versions(), function, job, timeout, pure=False)
        task.add_done_callback(settle)
        return ours

    def size() -> int:
        try:
            return sum(client.nthreads().values())
        except (OSError, AttributeError) as error:  # A closed client has no scheduler to ask.
            raise lost(error) from None

    with client:
        try:
            client.wait_for_workers(1, NODE_WAIT_SECONDS)
        except TimeoutError:
            raise BuildError(f"no worker joined {address} in {NODE_WAIT_SECONDS} s") from None
        for node, found in client.run(versions, on_error="return").items():
            _check_versions(node, versions(), found)
        yield Pool(submit, size)


def _run_if_versions_match(
    wanted: dict[str, str], function: Callable[[Job], Result], job: Job, timeout: float
) -> Result | Failure:
    """Runs a job on a node, after checking its versions, since nodes may join in mid-run."""
    import distributed

    _check_versions(distributed.get_worker().address, wanted, versions())
    return run_on_cluster_node(function, job, timeout)


def _check_versions(node: str, wanted: dict[str, str], found: object) -> None:
    if found != wanted:
        raise BuildError(f"the Dask worker {node} must have {wanted}, but gave {found!r}")


@cache
def versions() -> dict[str, str]:
    """Returns the installed versions of the packages that decide a label."""
    return {name: version(name) for name in ("hardgrasp", "pybullet", "numba", "numpy")}
