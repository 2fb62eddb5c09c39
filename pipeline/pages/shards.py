"""Gathers the report of a sharded set. It loads a few dozen objects, however many there are."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from grasp_data import Build, Generation
from grasp_data.manifest import Manifest
from grasp_data.records import SPLITS, Floats

from ..evaluate.replays import stored_setup
from ..wording import count
from .animations import typical_failures
from .charts import Chart, chart_uri, new_axes
from .families import planner_findings
from .gallery import Picture, difficulties, resting_poses, shape_map
from .portrait import portrait, scene_portrait
from .scenes import view_command
from .stage import SUCCESS

MAX_SHOWN = 24
"""The most objects or scenes that are drawn."""
BINS = 25
"""The steps into which the charts divide difficulty and complexity."""
MAX_DOTS = 2000
"""The most objects that the chart of mass and difficulty plots."""


def totals(manifest: Manifest) -> dict[str, Any]:
    """Adds up the shards' figures. Shares are averaged, with each shard weighted by its objects."""
    stats, counts = zip(*((part.stats, len(part.grasps)) for part in manifest.parts), strict=True)
    splits = "".join(part.splits for part in manifest.parts)
    whole: dict[str, Any] = {
        "objects": sum(counts),
        "splits": {name: splits.count(str(i)) for i, name in enumerate(SPLITS)},
        "stable_share": float(np.average([s["stable_share"] for s in stats], weights=counts)),
        "fewest_stable": min(s["fewest_stable"] for s in stats),
        "set_aside": {k: v for s in stats for k, v in s.get("set_aside", {}).items()},
    }
    for key in ("grasps", "duplicates", "island_seconds", "coordinator_seconds"):
        whole[key] = sum(s.get(key, 0) for s in stats)
    if all("planner" in s for s in stats):
        whole["lifted"] = float(np.average([s["planner"]["kept"] for s in stats], weights=counts))
    return whole


def page_values(build: Build) -> dict[str, Any]:
    """Gathers what the page of a large set of objects shows."""
    whole = build[0]
    setup = stored_setup(whole)
    objects = [whole[i] for i in _evenly_spaced(len(whole))]
    difficulty = difficulties(whole)
    charts = [
        _variety_chart(whole.read("objects/complexity"), difficulty),
        _difficulty_chart(difficulty),
        _mass_chart(whole, difficulty),
    ]
    figures = totals(build.manifest)
    swept = [o.antipodal() for o in objects]
    return {
        "totals": figures,
        "holding": figures["stable_share"],
        "lifted": figures.get("lifted"),
        "population": len(whole),
        "families": len(set(whole.read("objects/family"))),
        "charts": charts,
        "last": [Picture(o, portrait(o, setup.gripper)) for o in swept],
        "animations": typical_failures(objects, setup),
        "findings": planner_findings(whole),
        "shape_map": shape_map(build),
        "resting": resting_poses(whole),
    }


def _variety_chart(complexity: Floats, difficulty: Floats) -> Chart:
    """Charts how many cells of complexity and difficulty were filled as the objects were made."""
    (graspable,) = np.nonzero(np.isfinite(difficulty))
    cells = (np.c_[complexity, difficulty][graspable] * BINS).astype(int).clip(0, BINS - 1)
    firsts = np.sort(graspable[np.unique(cells, axis=0, return_index=True)[1]])
    title = "Variety as the set grew"
    axes = new_axes(title)
    axes.step(
        [*firsts, len(difficulty)],
        [*range(1, len(firsts) + 1), len(firsts)],
        where="post",
        color=SUCCESS,
    )
    axes.set(xlabel="objects made", ylabel="cells filled", ylim=0)
    caption = (
        f"On a grid of {BINS} steps of complexity by {BINS} of difficulty, the cells that "
        "hold an object."
    )
    return Chart(title, chart_uri(axes), caption)


def _difficulty_chart(difficulty: Floats) -> Chart:
    title = "Difficulty"
    axes = new_axes(title)
    axes.hist(difficulty[np.isfinite(difficulty)], BINS, range=(0, 1), color=SUCCESS)
    axes.set(xlabel="share of grasps that fail", ylabel="objects")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return Chart(title, chart_uri(axes), "How many objects there are at each difficulty.")


def _mass_chart(whole: Generation, difficulty: Floats) -> Chart:
    plotted = slice(None, None, 1 + len(whole) // MAX_DOTS)
    title = "Mass and difficulty"
    axes = new_axes(title)
    axes.plot(whole.read("objects/mass", plotted), difficulty[plotted], ".", color=SUCCESS)
    axes.set(xlabel="kg", ylabel="share of grasps that fail", xlim=0, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return Chart(title, chart_uri(axes), "Each dot is an object.")


def scene_values(build: Build) -> dict[str, Any]:
    """Gathers what the page of a set of scenes shows."""
    whole = build[0]
    chance = whole.read("scene_grasps/chance")
    gripper = stored_setup(whole).gripper
    histogram = new_axes("Chances")
    histogram.hist(chance, 10, range=(0, 1), color=SUCCESS)
    histogram.set(xlabel="a grasp's chance", ylabel="grasps")
    pictures = []
    for scene in map(whole.scene, _evenly_spaced(whole.scene_count)):
        caption = f"{count(len(scene.objects), 'object')}, {count(len(scene.pose), 'grasp')}"
        pictures.append(
            (scene_portrait(scene, gripper), caption, view_command(".", scene=scene.id))
        )
    totals = {
        "scenes": whole.scene_count,
        "kinds": sorted(set(whole.read("scenes/kind"))),
        "bodies": len(whole.read("bodies/scales")),
        "grasps": len(chance),
        "chance": chance.sum() / max(len(chance), 1),
    }
    chart = Chart("Chances", chart_uri(histogram), "How many grasps have each chance of holding.")
    return {"totals": totals, "charts": [chart], "pictures": pictures}


def _evenly_spaced(total: int) -> list[int]:
    """Chooses the rows to draw, from the first to the last."""
    return np.unique(np.linspace(0, total - 1, MAX_SHOWN).round().astype(int)).tolist()
