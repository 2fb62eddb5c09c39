"""The `build-dataset` flow."""

import html
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from prefect import artifacts, flow, get_run_logger, runtime
from prefect.states import Cancelled

from grasp_data import open_build
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.config.sources import build_in_effect
from hardgrasp.pipeline.errors import Busy
from hardgrasp.pipeline.evaluate.statistics import Stats, hardness
from hardgrasp.pipeline.pages.gallery import contact_sheet, data_uri, gallery
from hardgrasp.pipeline.pages.page import results_table
from hardgrasp.pipeline.search.builder import Builder, open_builder
from hardgrasp.pipeline.search.islands.coordinator import Coordinator, open_islands
from hardgrasp.pipeline.search.islands.island import Island
from hardgrasp.pipeline.search.preflight import load_settings
from hardgrasp.pipeline.search.series import Series, check_options, next_in_series
from hardgrasp.pipeline.wording import percent

from .driver import Display, Status, run_as_tasks
from .options import with_parameters_of
from .passwords import with_password
from .refusal import refusing
from .runs import hide_password_of_this_run, watch_this_run


@flow(name="build-dataset", persist_result=False)
@refusing
@with_parameters_of("build", Settings)
def build_dataset(
    preset: str | None = None,
    settings_file: str | None = None,
    series: Series | None = None,
    publish: str | None = None,
    keep: int | None = None,
    **values: Any,
) -> Any:
    """Evolve, label and export a set of objects that are hard to grasp.

    Args:
        preset: `demo`, `standard` or `large`.
        settings_file: A TOML file on the machine that runs the flow. It overrides the preset.
        series: Make a dated build inside `out`, from `fresh` objects or to `harden` the latest.
        publish: An address, such as `s3://bucket/name`, to which a series copies each finished set.
            Write `***` for a password, and set HARDGRASP_PUBLISH_PASSWORD where the flow runs.
        keep: How many of a series' last sets stay on this machine.
    """
    if publish:
        hide_password_of_this_run("publish")
        publish = with_password(publish)
    watch_this_run()
    asked = build_in_effect(load_settings(settings_file, preset, **values), settings_file, values)
    check_options(series, publish, keep)
    when = runtime.flow_run.scheduled_start_time  # A retried run thus resumes its own build.
    dated = next_in_series(asked, series, when, publish, keep) if series else nullcontext(asked)
    try:
        with dated as settings:
            report = _build(settings)
    except Busy as busy:
        if series:  # The build of the night before is still going.
            return Cancelled(message=str(busy))
        raise
    _show_result(report)
    return str(report)


def _build(settings: Settings) -> Path:
    """Makes or resumes one build, and returns the path of its report."""
    if settings.islands.objects:
        with open_islands(Island(settings)) as coordinator:
            status = partial(_shards_status, coordinator)
            return run_as_tasks(coordinator, Display("part", _log_shard, "Objects made", status))
    with open_builder(settings) as builder:
        status = partial(_generations_status, builder)
        display = Display("generation", _log_generation, "Generations made", status)
        return run_as_tasks(builder, display)


def _show_result(report: Path) -> None:
    """Puts a finished set's paths and its gallery into Prefect's UI."""
    paths = html.escape(f"Folder: {report.parent}\nReport: {report}")
    description = "Where the set and its report are"
    artifacts.create_markdown_artifact(f"<pre>{paths}</pre>", "paths", description)
    sheet = contact_sheet(gallery(open_build(report.parent)))
    artifacts.create_image_artifact(data_uri(sheet), "gallery", "Blue hands hold, red ones fail")
    get_run_logger().info("Report: %s", report)


def _log_generation(number: int, stats: Stats) -> None:
    log = get_run_logger()
    log.info("Generation %d: mean fitness %.3f", number, stats["mean_fitness"])
    for id_, reason in stats["set_aside"].items():
        log.warning("Set aside object %s: %s", id_, reason)


def _generations_status(builder: Builder) -> Status:
    history = [entry.stats for entry in builder.manifest.generations]
    return Status(builder.done, str(len(history)), results_table(history))


def _log_shard(number: int, stats: Stats) -> None:
    log = get_run_logger()
    log.info("Part %d: mean fitness %.3f", number, stats["mean_fitness"])
    for island, reason in stats["set_aside"].items():
        log.warning("Left out %s: %s", island, reason)


def _shards_status(coordinator: Coordinator) -> Status:
    """Returns a status with a row for each written shard, and one for the shard under way."""
    shards = enumerate(coordinator.manifest.parts)
    rows = [_shard_row(str(number), len(shard.grasps), shard.stats) for number, shard in shards]
    if waiting := [o for o, _ in coordinator.writer.waiting]:
        rows.append(_shard_row(f"{len(rows)}, under way", len(waiting), hardness(waiting)))
    made = len(coordinator.writer)
    return Status(made / coordinator.wanted, f"{made:,} of {coordinator.wanted:,}", rows)


def _shard_row(name: str, objects: int, stats: Stats) -> dict[str, Any]:
    return {
        "part": name,
        "objects": objects,
        "mean fitness": round(stats["mean_fitness"], 3),
        "grasps": stats["grasps"],
        "grasps that hold": percent(stats["stable_share"]),
    }
