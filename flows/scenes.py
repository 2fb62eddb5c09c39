"""The `label-scenes` flow."""

from typing import Any

from prefect import flow, get_run_logger

from hardgrasp.pipeline.config.scenes import ScenesSettings
from hardgrasp.pipeline.evaluate.statistics import Stats
from hardgrasp.pipeline.scenes.running import open_scenes, request

from .driver import Display, Status, run_as_tasks
from .options import with_parameters_of
from .refusal import refusing
from .runs import watch_this_run


@flow(name="label-scenes", persist_result=False)
@refusing
@with_parameters_of("scenes", ScenesSettings)
def label_scenes(sets: str | list[str], **values: Any) -> Any:
    """Label grasps in packed scenes, piles or bins.

    Args:
        sets: Builds, generation files, meshes or folders of them.
    """

    def status() -> Status:
        done = run.bar.n  # It also counts the scenes of the shard that is under way.
        return Status(done / run.wanted, f"{done:,} of {run.wanted:,}", [])

    watch_this_run()
    with open_scenes(request(sets, **values)) as run:
        report = run_as_tasks(run, Display("part", _log_shard, "Scenes labelled", status))
    get_run_logger().info("Report: %s", report)
    return str(report)


def _log_shard(number: int, stats: Stats) -> None:
    get_run_logger().info("Part %d: %d grasps", number, stats["grasps"])
