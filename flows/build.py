"""The `build-dataset` flow."""

import html
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from prefect import artifacts, flow, get_run_logger, runtime, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled

from grasp_data import open_build
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.config.sources import build_in_effect
from hardgrasp.pipeline.errors import Busy
from hardgrasp.pipeline.evaluate.statistics import Stats, hardness
from hardgrasp.pipeline.pages.gallery import contact_sheet, data_uri, gallery
from hardgrasp.pipeline.pages.page import results_table, write_report
from hardgrasp.pipeline.search.builder import open_builder
from hardgrasp.pipeline.search.islands.coordinator import Coordinator, open_islands
from hardgrasp.pipeline.search.islands.island import Island
from hardgrasp.pipeline.search.preflight import load_settings
from hardgrasp.pipeline.search.series import Series, check_options, next_in_series
from hardgrasp.pipeline.wording import percent

from .options import with_parameters_of
from .progress import Status, run_each
from .refusal import refusing
from .runs import tag_this_run, watch_this_run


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
        keep: How many of a series' last sets stay on this machine.
    """
    watch_this_run()
    asked = build_in_effect(load_settings(settings_file, preset, **values), settings_file, values)
    check_options(series, publish, keep)
    when = runtime.flow_run.scheduled_start_time  # A retried run thus resumes its own build.
    dated = next_in_series(asked, series, when, publish, keep) if series else nullcontext(asked)
    try:
        with dated as settings:
            report = (_make_shards if settings.islands.objects else _make_generations)(settings)
    except Busy as busy:
        if series:
            return Cancelled(message=str(busy))
        raise
    paths = (
        f"<pre>Folder: {html.escape(str(report.parent))}\nReport: {html.escape(str(report))}</pre>"
    )
    artifacts.create_markdown_artifact(paths, "paths", "Where the set and its report are")
    sheet = contact_sheet(gallery(open_build(settings.run.folder)))
    artifacts.create_image_artifact(data_uri(sheet), "gallery", "Blue hands hold, red ones fail")
    get_run_logger().info("Report: %s", report)
    return str(report)


def _make_shards(settings: Settings) -> Path:
    @task(cache_policy=NO_CACHE, task_run_name="part-{index}", persist_result=False)
    @refusing
    def part(index: int) -> None:
        stats = coordinator.advance()
        log = get_run_logger()
        log.info("Part %d: mean fitness %.3f", index, stats["mean_fitness"])
        for island, reason in stats["set_aside"].items():
            log.warning("Left out %s: %s", island, reason)

    with open_islands(Island(settings)) as coordinator:
        tag_this_run(coordinator.folder)
        run_each(part, coordinator.remaining(), lambda: _shards_status(coordinator), "Objects made")
    return write_report(coordinator.folder)


def _shards_status(coordinator: Coordinator) -> Status:
    """Its table has a row for each written part, and one for the objects that await the next."""
    parts = enumerate(coordinator.manifest.parts)
    rows = [_shard_row(str(number), len(part.grasps), part.stats) for number, part in parts]
    if waiting := [o for o, _ in coordinator.writer.waiting]:
        rows.append(_shard_row(f"{len(rows)}, under way", len(waiting), hardness(waiting)))
    made, wanted = len(coordinator.writer), coordinator.wanted
    return Status(made / wanted, f"{made:,} of {wanted:,}", rows)


def _shard_row(name: str, objects: int, stats: Stats) -> dict[str, Any]:
    return {
        "part": name,
        "objects": objects,
        "mean fitness": round(stats["mean_fitness"], 3),
        "grasps": stats["grasps"],
        "grasps that hold": percent(stats["stable_share"]),
    }


def _make_generations(settings: Settings) -> Path:
    @task(cache_policy=NO_CACHE, task_run_name="generation-{index}", persist_result=False)
    @refusing
    def generation(index: int) -> Stats:
        stats = builder.advance()
        log = get_run_logger()
        log.info("Generation %d: mean fitness %.3f", index, stats["mean_fitness"])
        for id_, reason in stats["set_aside"].items():
            log.warning("Set aside object %s: %s", id_, reason)
        return stats

    def status() -> Status:
        history = [entry.stats for entry in builder.manifest.generations]
        return Status(builder.done, str(len(history)), results_table(history))

    with open_builder(settings) as builder:
        tag_this_run(builder.folder)
        run_each(generation, builder.remaining(), status, "Generations made")
        return write_report(builder.folder)
