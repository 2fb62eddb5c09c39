"""Runs a job in a child process, so that a crash or a hang costs that job and nothing else.

Each calling thread has a process to itself. In a shared pool one death would fail every job in
flight, and nobody would know which was to blame.
"""

import importlib
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import loky

from ..errors import BuildError

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_ATTEMPTS = 3
"""How many times a job is tried before it counts as a `Failure`."""
_SINGLE_THREAD_ENV = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
"""Environment variables that keep a child's numerical libraries to one thread."""

# loky takes a job's first import of torch for a leak. It restarts the worker, and loses nothing.
warnings.filterwarnings("ignore", "A worker was restarted while some jobs", module="loky")


@dataclass(frozen=True)
class Failure:
    """A job that failed every attempt."""

    reason: str


class ProcessPerThread:
    """Gives each thread that calls `run` a child process, and replaces one that fails."""

    def __init__(self) -> None:
        self._processes: dict[int, loky.ProcessPoolExecutor] = {}
        """Each child process, by the id of the thread that uses it."""
        self._lock = threading.Lock()
        self._closed = False

    def run(self, function: Callable[[Job], Result], job: Job, timeout: float) -> Result | Failure:
        """Returns `function(job)` from this thread's child, or a `Failure` if every attempt fails.

        Each attempt may take `timeout` seconds. An `OSError` or a `BuildError`, such as a full disk
        or a broken planner, is not the job's fault, and so is raised at once.
        """
        for _ in range(MAX_ATTEMPTS):
            try:
                result: Result = self._process().submit(function, job).result(timeout)
            except TimeoutError:
                reason = f"its worker gave no answer in {timeout:g} s"
            except loky.BrokenProcessPool:
                reason = "its worker crashed"
            except MemoryError:
                reason = "its worker ran out of memory"
            except (OSError, BuildError):
                raise
            except Exception as error:
                reason = f"{type(error).__name__}: {error}"
            else:
                return result
            self._kill_process_of(threading.get_ident())
        return Failure(reason)

    def close(self) -> None:
        """Kills every child process, whether it is busy or not."""
        with self._lock:
            self._closed = True
        for thread in list(self._processes):
            self._kill_process_of(thread)

    def _process(self) -> loky.ProcessPoolExecutor:
        """Returns the calling thread's child process, and starts one if it has none."""
        with self._lock:
            if self._closed:
                raise OSError("the workers were stopped")
            thread = threading.get_ident()
            if thread not in self._processes:
                self._processes[thread] = loky.ProcessPoolExecutor(
                    1, initializer=_prepare_child, initargs=(os.getpid(),), env=_SINGLE_THREAD_ENV
                )
            return self._processes[thread]

    def _kill_process_of(self, thread: int) -> None:
        if process := self._processes.pop(thread, None):
            process.shutdown(kill_workers=True)


_ON_THIS_NODE = ProcessPerThread()
"""The child processes of this Dask worker, which last from one job to the next."""


def run_on_cluster_node(
    function: Callable[[Job], Result], job: Job, timeout: float
) -> Result | Failure:
    """Runs a job in a child of a Dask worker, so that a crash spares the worker's other jobs."""
    # Dask's daemon flag forbids children, lest they be orphaned. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    return _ON_THIS_NODE.run(function, job, timeout)


def end_with_parent(parent: int) -> None:
    """Makes this process exit once `parent` has gone, even by `kill -9`."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _prepare_child(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    end_with_parent(parent)
    import_pybullet()


@cache
def import_pybullet() -> None:
    """Imports PyBullet silently. It would print its build date from C, into the progress bar."""
    stderr = os.dup(2)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
        try:
            importlib.import_module("pybullet")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
