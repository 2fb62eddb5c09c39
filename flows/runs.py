"""Keeps Prefect's record of our runs true, where its own runner loses track of them.

A run holds a lock for as long as its process lives, so a free lock means a dead run. It also asks
for its own state, since the runner stops passing on cancellations once the server has been away.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

import filelock
import httpx
from prefect import State, get_client, runtime
from prefect.client.orchestration import SyncPrefectClient
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed

from grasp_data.errors import without_passwords
from hardgrasp.pipeline.runtime.folder import lock_at

POLL_SECONDS = 3
"""The time between two looks at a run's state or its progress."""
SERVER_ERRORS = (httpx.HTTPError, PrefectException)
"""What Prefect's client raises while the server is away."""
CANCELLING_POLLS = 2
"""A run ends itself once it has found this many times that it is being cancelled."""


def watch_this_run() -> None:
    """Takes this run's lock, and starts to watch for its cancellation. Each flow calls it first."""
    mark_dead_runs()
    lock = lock_at(_lock_folder() / runtime.flow_run.id)
    lock.acquire()
    threading.Thread(target=_watch, args=(_client(), lock), daemon=True).start()


def tag_this_run(folder: Path) -> None:
    """Tags this run with its folder, by which Prefect's UI can then find it."""
    tags = [*runtime.flow_run.tags, f"{folder.parent.name}/{folder.name}"]
    with _client() as client:
        client.update_flow_run(UUID(runtime.flow_run.id), tags=tags)


def hide_password_of_this_run(parameter: str) -> None:
    """Replaces any password in one of this run's parameters with `***`, in Prefect's record."""
    run = UUID(runtime.flow_run.id)
    with _client() as client:
        stored = client.read_flow_run(run).parameters
        hidden = without_passwords(stored[parameter])
        if hidden != stored[parameter]:
            client.update_flow_run(run, parameters=stored | {parameter: hidden})


def mark_dead_runs() -> None:
    """Ends, in Prefect's record, each run whose process on this machine has gone."""
    for path in _lock_folder().glob("*-*-*-*-*"):  # A lock is named by its run's UUID.
        with suppress(filelock.Timeout, *SERVER_ERRORS), lock_at(path).acquire(timeout=0.1):
            with _client() as client, suppress(ObjectNotFound):
                _mark_ended(client, UUID(path.stem))
            path.unlink(missing_ok=True)


def _mark_ended(client: SyncPrefectClient, run: UUID) -> None:
    """Marks a dead run as crashed, or as cancelled if that had been asked for."""
    state = client.read_flow_run(run).state
    if state and state.is_cancelling():
        client.set_flow_run_state(run, Cancelled(), force=True)
    elif state and state.is_running():
        crashed: State[Any] = Crashed(message="Its process has gone. Its folder can be resumed.")
        client.set_flow_run_state(run, crashed, force=True)


def _watch(client: SyncPrefectClient, lock: filelock.BaseFileLock) -> None:
    """Frees the lock once its run has ended, and ends this process if the run is cancelled."""
    run = UUID(Path(lock.lock_file).stem)
    times_cancelling = 0
    with client:
        while True:
            time.sleep(POLL_SECONDS)
            with suppress(*SERVER_ERRORS):
                state = client.read_flow_run(run).state
                if state and state.is_final():
                    Path(lock.lock_file).unlink(missing_ok=True)
                    lock.release()
                    return
                if state and state.is_cancelling():
                    times_cancelling += 1
                if times_cancelling >= CANCELLING_POLLS:  # Prefect's runner has had its chance.
                    client.set_flow_run_state(run, Cancelled(), force=True)
                    os._exit(1)  # On a signal, Prefect would record a crash. Workers end with us.


def _lock_folder() -> Path:
    return get_current_settings().home / "hardgrasp-runs"


def _client() -> SyncPrefectClient:
    """Returns a new client. Without options it would be the flow's, which closes with the flow."""
    return get_client({"timeout": 10}, sync_client=True)
