"""Puts the report together from a build's folder alone."""

from pathlib import Path
from typing import Any

import numpy as np

from grasp_data import Build, Generation, Selection, open_build

from ..evaluate.replays import stored_setup
from ..wording import percent, weight
from .animations import typical_failures
from .charts import History, charts
from .facts import SetFacts
from .families import planner_findings
from .gallery import difficulties, gallery, pictures, resting_poses, shape_map
from .readme import write_readme
from .rendering import write_page
from .shards import page_values, scene_values

MAX_PORTRAITS = 100
"""The most objects of the last generation that are drawn."""
PICK_HEADINGS = {"kept": "picks that lift", "solvable": "solvable placements"}
"""The columns that a search against a planner adds to its table."""


def results_table(history: History) -> list[dict[str, Any]]:
    """Makes a table with a row for each generation."""
    return [
        {"generation": index}
        | {
            heading: percent(stats["planner"][key])
            for key, heading in PICK_HEADINGS.items()
            if "planner" in stats
        }
        | {
            "grasps": stats["grasps"],
            "grasps that hold": percent(stats["stable_share"]),
            "fewest that hold on an object": stats["fewest_stable"],
            "mean chance": percent(stats.get("mean_chance", np.nan)),
            "confident labels": percent(stats["confident"] / max(stats["grasps"], 1)),
            "mean fitness": round(stats["mean_fitness"], 3),
            "lowest fitness": round(stats["best_fitness"], 3),
            "sweeps": stats["sweeps"],
            "wasted children": stats["wasted"],
            "set aside": len(stats["set_aside"]),
            "CPU seconds": round(sum(v for k, v in stats.items() if k.endswith("_seconds"))),
        }
        for index, stats in enumerate(history)
    ]


def objects_table(objects: Generation) -> list[dict[str, Any]]:
    """Makes a table with a row for each mesh of a labelled set."""
    return [
        {
            "file": o.title,
            "id": o.id,
            "split": o.split,
            "mass": weight(o.mass),
            "grasps": len(o.stable),
            "grasps that hold": o.stable.sum(),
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
    """Writes a set's report and its data card, and returns the report's path.

    `benchmark` has the findings of a benchmark on the set. With it, the page also shows where the
    planners fail.
    """
    build = open_build(folder)
    manifest = build.manifest
    if build[-1].scene_count:
        template = "scenes.html"
        values = scene_values(build)
    elif manifest.parts:
        template = "shards.html"
        values = page_values(build)
    else:
        template, values = _generations_page(build)
    write_readme(build)
    return write_page(
        template,
        build.folder,
        **values,
        facts=SetFacts.of(Selection(build[-1])),
        gripper=stored_setup(build[-1]).gripper,
        manifest=manifest,
        settings=manifest.settings | manifest.versions,
        benchmark=benchmark,
    )


def _generations_page(build: Build) -> tuple[str, dict[str, Any]]:
    """Chooses the template of an evolved or a labelled set, and gathers what it shows."""
    last = build[-1]
    history = [entry.stats for entry in build.manifest.generations]
    shown = pictures(last, MAX_PORTRAITS)
    values = {
        "history": history,
        "population": len(last),
        "last": shown,
        "animations": typical_failures([picture.object for picture in shown], stored_setup(last)),
        "findings": planner_findings(last),
        "shape_map": shape_map(build),
        "resting": resting_poses(last),
    }
    if build.manifest.settings["method"] == "label":
        shares = [1 - share for share in difficulties(last) if np.isfinite(share)]
        return "labelled.html", values | {
            "charts": [],
            "objects": objects_table(last),
            "graspable": len(shares),
            "holding": np.mean(shares) if shares else None,
            "lifted": None,
        }
    return "build.html", values | {
        "charts": charts(history),
        "table": results_table(history),
        "gallery": gallery(build),
        "holding": history[-1]["stable_share"],
        "lifted": history[-1].get("planner", {}).get("kept"),
    }
