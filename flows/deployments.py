"""The deployments that `hardgrasp serve` offers. prefect.yaml has the same for a work pool."""

import contextvars
import threading
import time
from typing import Any

import httpx
from prefect import serve
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from hardgrasp.pipeline.errors import BuildError, warn

from .bench import bench_planner
from .build import build_dataset
from .improve import improve_planner
from .runs import POLL_SECONDS, mark_dead_runs
from .scenes import label_scenes
from .server import prefect_api, wait_for_server
from .train import train_planner
from .validation import FLOWS


def deployments(
    cron: str,
    timezone: str,
    nightly: dict[str, Any],
    validate_cron: str | None = None,
    improving: tuple[str, dict[str, Any]] | None = None,
) -> list[RunnerDeployment]:
    """`nightly` holds the parameters of each scheduled build, and `improving` the cron and the
    parameters of any scheduled rounds of `improve`.
    """
    try:
        schedule = Cron(cron, timezone=timezone)
        checks = (
            [Cron(validate_cron, timezone=timezone, parameters={"size": "quick"})]
            if validate_cron
            else []
        )
        rounds = (
            [Cron(improving[0], timezone=timezone, parameters=improving[1])] if improving else []
        )
        # By module path, so that they run from an installed package in any folder.
        by_module = {"entrypoint_type": EntrypointType.MODULE_PATH}
        # No limit of Prefect's, whose slot outlives a killed run. A series has its own lock.
        options: list[tuple[Any, str, dict[str, Any]]] = [
            (build_dataset, "default", {}),
            (
                build_dataset,
                "nightly",
                {"schedule": schedule, "parameters": nightly},
            ),
            (bench_planner, "default", {}),
            (label_scenes, "default", {}),
            (train_planner, "default", {}),
            (improve_planner, "default", {"schedules": rounds}),
            *((flow, "default", {"schedules": checks}) for flow in FLOWS.values()),
        ]
        return [flow.to_deployment(name, **more, **by_module) for flow, name, more in options]
    except ValueError as error:
        given = cron, validate_cron, improving and improving[0]
        crons = " and ".join(repr(text) for text in given if text is not None)
        raise BuildError(f"cannot schedule {crons} in time zone {timezone!r}: {error}") from None


def serve_deployments(
    port: int,
    cron: str,
    timezone: str,
    nightly: dict[str, Any],
    validate_cron: str | None = None,
    improving: tuple[str, dict[str, Any]] | None = None,
) -> None:
    """Run until interrupted."""
    served = deployments(cron, timezone, nightly, validate_cron, improving)
    with prefect_api(port) as url:
        print(
            f"Prefect's UI: {url.removesuffix('/api')}\n"
            f"build-dataset/nightly runs at '{cron}' ({timezone}) into {nightly['out']}\n"
            "To start a build, in another terminal:\n"
            f"    export PREFECT_API_URL={url}\n"
            "    prefect deployment run 'build-dataset/default' -p preset=demo --watch",
            flush=True,
        )
        threading.Thread(target=contextvars.copy_context().run, args=(_bury,), daemon=True).start()
        while True:
            try:
                return serve(*served, print_starting_message=False, query_seconds=2)
            except Exception as error:  # The runner gives up on a server that stays away.
                if "Service exceeded error threshold" not in repr(error) and not isinstance(
                    error, httpx.TransportError
                ):
                    raise
                warn(f"the server at {url} is away; waiting for it")
                wait_for_server(url)


def _bury() -> None:
    while True:
        mark_dead_runs()
        time.sleep(3 * POLL_SECONDS)
