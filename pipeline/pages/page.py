"""Puts the report together from a build's folder alone."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from grasp_data import Build, Generation, open_build
from grasp_data.files import write_whole

from ..evaluate.replays import stored_setup
from ..wording import count, percent, weight
from .animations import typical_failures
from .charts import History, charts
from .gallery import data_uri, difficulties, gallery, pictures, resting_poses, shape_map
from .readme import write_readme
from .scenes import planner_failures
from .shards import page_values, scene_values
from .stage import FAILURE, SUCCESS

MOST_PORTRAITS = 100


def results_table(history: History) -> list[dict[str, Any]]:
    return [
        {
            "generation": index,
            "mean fitness": round(stats["mean_fitness"], 3),
            "best fitness": round(stats["best_fitness"], 3),
            "stable share": percent(stats["stable_share"]),
            "mean chance": percent(stats.get("mean_chance", np.nan)),
            "fewest stable": stats["fewest_stable"],
            "grasps": stats["grasps"],
            "confident": percent(stats["confident"] / max(stats["grasps"], 1)),
            "sweeps": stats["sweeps"],
            "wasted": stats["wasted"],
            "set aside": len(stats["set_aside"]),
            "CPU seconds": round(sum(v for k, v in stats.items() if k.endswith("_seconds"))),
        }
        | {f"planner: {key}": percent(share) for key, share in stats.get("planner", {}).items()}
        for index, stats in enumerate(history)
    ]


def objects_table(objects: Generation) -> list[dict[str, Any]]:
    """Of a labelled set."""
    return [
        {
            "file": o.title,
            "id": o.id,
            "split": o.split,
            "mass": weight(o.mass),
            "grasps": len(o.stable),
            "stable": o.stable.sum(),
            "mean chance": percent(o.chance.mean()) if len(o.chance) else "no grasp fits",
            "resting poses": ", ".join(map(percent, o.resting_probability)),
            "triangles": len(o.faces),
            "mean error, mm": f"{1e3 * o.source.mean_error:.1f}",
            "greatest error, mm": f"{1e3 * o.source.max_error:.1f}",
        }
        for o in objects
        if o.source
    ]


def write_report(folder: str | Path, benchmark: dict[str, Any] | None = None) -> Path:
    """With a `benchmark`, which is the findings of one, the page shows where its planners fail."""
    build = open_build(folder)
    manifest = build.manifest
    if build[-1].scene_count:
        template, values = "scenes.html", scene_values(build)
    elif manifest.parts:
        template, values = "shards.html", page_values(build)
    else:
        template, values = _generations_page(build)
    write_readme(build)
    settings = manifest.settings | manifest.versions
    return write_page(
        template, build.folder, **values, manifest=manifest, settings=settings, benchmark=benchmark
    )


def _generations_page(build: Build) -> tuple[str, dict[str, Any]]:
    last, history = build[-1], [entry.stats for entry in build.manifest.generations]
    setup, shown = stored_setup(last), pictures(last, MOST_PORTRAITS)
    evolved = build.manifest.settings["method"] != "label"
    values = {
        "history": history,
        "population": len(last),
        "charts": charts(history) if evolved else {},
        "last": shown,
        "animations": typical_failures([picture.object for picture in shown], setup),
        "worst": planner_failures(list(last) if "planner" in history[0] else [], setup.gripper),
        "shape_map": shape_map(build),
        "resting": resting_poses(last),
    }
    if evolved:
        return "build.html", values | {"table": results_table(history), "gallery": gallery(build)}
    shares = [1 - share for share in difficulties(last) if np.isfinite(share)]
    return "labelled.html", values | {"objects": objects_table(last), "shares": shares}


def write_page(template: str, folder: Path, file: str = "report.html", **values: Any) -> Path:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(count=count, percent=percent)
    templates.globals.update(data_uri=data_uri, success_colour=SUCCESS, failure_colour=FAILURE)
    page = templates.get_template(template).render({"name": folder.name} | values)
    write_whole(path := folder / file, page.encode(errors="replace"))
    return path
