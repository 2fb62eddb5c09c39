"""Serves the deployments until it is interrupted, through any outage of the server."""

import contextvars
import threading
import time

import httpx
from prefect import serve

from hardgrasp.pipeline.errors import warn

from .runs import mark_dead_runs
from .schedules import Schedules
from .server import prefect_api, wait_for_server

QUERY_SECONDS = 2
"""The time between two looks for runs that are due."""
DEAD_RUN_SECONDS = 9
"""The time between two looks for runs whose process has gone."""


def serve_deployments(port: int, schedules: Schedules) -> None:
    """Serves on the configured Prefect server, or else on one that it starts on this port."""
    with prefect_api(port, import_meanwhile=f"{__package__}.deployments") as url:
        from .deployments import deployments

        served = deployments(schedules)
        print(_welcome(url, schedules), flush=True)
        context = contextvars.copy_context()  # It holds the server's address.
        threading.Thread(target=context.run, args=(_keep_marking_dead_runs,), daemon=True).start()
        while True:
            try:
                return serve(*served, print_starting_message=False, query_seconds=QUERY_SECONDS)
            except Exception as error:
                if not _is_outage(error):
                    raise
                warn(f"the server at {url} is away; waiting for it")
                wait_for_server(url)


def _welcome(url: str, schedules: Schedules) -> str:
    when = f"'{schedules.nightly.cron}' ({schedules.nightly.timezone})"
    return (
        f"Prefect's UI: {url.removesuffix('/api')}\n"
        f"build-dataset/nightly runs at {when} into {schedules.nightly_parameters['out']}\n"
        "To start a build, in another terminal:\n"
        f"    export PREFECT_API_URL={url}\n"
        "    prefect deployment run 'build-dataset/default' -p preset=demo --watch"
    )


def _is_outage(error: Exception) -> bool:
    """Says whether this is how Prefect's runner gives up on a server that stays away."""
    gave_up = "Service exceeded error threshold" in repr(error)
    return gave_up or isinstance(error, httpx.TransportError)


def _keep_marking_dead_runs() -> None:
    while True:
        mark_dead_runs()
        time.sleep(DEAD_RUN_SECONDS)
