"""When `hardgrasp serve` starts runs by itself, and with which parameters."""

from dataclasses import dataclass, field
from typing import Any

from prefect.client.schemas.schedules import CronSchedule
from prefect.schedules import Cron, Schedule

from hardgrasp.pipeline.errors import BuildError


@dataclass(frozen=True)
class Schedules:
    """The schedules of the deployments that have any."""

    nightly: Schedule
    nightly_parameters: dict[str, Any]
    """They belong to the deployment, so that a night's build can also be started by hand."""
    validation: list[Schedule] = field(default_factory=list)
    """The schedules of every study."""
    improvement: list[Schedule] = field(default_factory=list)


def checked_cron(cron: str, timezone: str, parameters: dict[str, Any] | None = None) -> Schedule:
    """Returns a schedule, and refuses a cron expression or a time zone that Prefect would."""
    try:
        CronSchedule(cron=cron, timezone=timezone)
        return Cron(cron, timezone=timezone, parameters=parameters)
    except ValueError as error:
        raise BuildError(f"cannot schedule {cron!r} in time zone {timezone!r}: {error}") from None
