"""The deployments that `hardgrasp serve` offers. prefect.yaml has the same for a work pool."""

from typing import Any

from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.types.entrypoint import EntrypointType

from .bench import bench_planner
from .build import build_dataset
from .improve import improve_planner
from .scenes import label_scenes
from .schedules import Schedules
from .train import train_planner
from .validation import FLOWS


def deployments(schedules: Schedules) -> list[RunnerDeployment]:
    """Returns every deployment.

    None has a concurrency limit, whose slot would outlive a killed run. Folders have their locks.
    """
    nightly = {"schedule": schedules.nightly, "parameters": schedules.nightly_parameters}
    return [
        _deployment(build_dataset),
        _deployment(build_dataset, "nightly", **nightly),
        _deployment(bench_planner),
        _deployment(label_scenes),
        _deployment(train_planner),
        _deployment(improve_planner, schedules=schedules.improvement),
        *(_deployment(study, schedules=schedules.validation) for study in FLOWS.values()),
    ]


def _deployment(flow: Flow[..., Any], name: str = "default", **options: Any) -> Any:
    """Deploys a flow by its module's name, so that it runs from an installation in any folder."""
    return flow.to_deployment(name, entrypoint_type=EntrypointType.MODULE_PATH, **options)
