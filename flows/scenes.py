"""The `label-scenes` flow."""

from typing import Any

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE

from hardgrasp.pipeline.config.scenes import ScenesSettings
from hardgrasp.pipeline.scenes.running import open_writer, request

from .options import with_parameters_of
from .progress import Status, run_each
from .refusal import refusing
from .runs import tag_this_run, watch_this_run


@flow(name="label-scenes", persist_result=False)
@refusing
@with_parameters_of("scenes", ScenesSettings)
def label_scenes(sets: str | list[str], **values: Any) -> Any:
    """Label grasps in packed scenes, piles or bins.

    Args:
        sets: Builds, generation files, meshes or folders of them.
    """

    @task(cache_policy=NO_CACHE, task_run_name="part-{index}", persist_result=False)
    @refusing
    def part(index: int) -> None:
        get_run_logger().info("Part %d: %d grasps", index, writer.advance()["grasps"])

    def status() -> Status:
        done = writer.bar.n  # It also counts the scenes of the shard that is under way.
        return Status(done / writer.wanted, f"{done:,} of {writer.wanted:,}", [])

    watch_this_run()
    with open_writer(request(sets, **values)) as writer:
        tag_this_run(writer.folder)
        run_each(part, writer.remaining(), status, "Scenes labelled")
        report = writer.report()
    get_run_logger().info("Report: %s", report)
    return str(report)
