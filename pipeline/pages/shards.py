"""The report of a sharded set. It loads a few dozen objects, however many the set has."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from grasp_data import Build
from grasp_data.manifest import Manifest
from grasp_data.records import SPLITS

from ..evaluate.replays import stored_setup
from ..wording import count
from .animations import typical_failures
from .charts import Chart, chart_uri, new_axes
from .families import planner_findings
from .gallery import Picture, difficulties, resting_poses, shape_map
from .portrait import portrait, scene_portrait
from .scenes import view_command
from .stage import SUCCESS

SHOWN = 24
"""How many objects or scenes are drawn."""
BINS = 25
"""The steps into which the charts divide difficulty and complexity."""
MOST_DOTS = 2000
"""The most objects that the chart of mass and difficulty plots."""


def totals(manifest: Manifest) -> dict[str, Any]:
    """The shards' figures, added up or averaged over objects."""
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
    whole = build[0]
    setup, objects = stored_setup(whole), [whole[i] for i in _spread(len(whole))]
    difficulty, complexity = difficulties(whole), whole.read("objects/complexity")
    (fitting,) = np.nonzero(np.isfinite(difficulty))

    filling = new_axes("Variety as the set grew")
    cells = (np.c_[complexity, difficulty][fitting] * BINS).astype(int).clip(0, BINS - 1)
    firsts = np.sort(fitting[np.unique(cells, axis=0, return_index=True)[1]])
    filling.step(
        [*firsts, len(whole)],
        [*range(1, len(firsts) + 1), len(firsts)],
        where="post",
        color=SUCCESS,
    )
    filling.set(xlabel="objects made", ylabel="cells filled", ylim=0)
    spread = new_axes("Difficulty")
    spread.hist(difficulty[fitting], BINS, range=(0, 1), color=SUCCESS)
    spread.set(xlabel="share of grasps that fail", ylabel="objects")
    spread.xaxis.set_major_formatter(PercentFormatter(1))
    bodies, some = new_axes("Mass and difficulty"), slice(None, None, 1 + len(whole) // MOST_DOTS)
    bodies.plot(whole.read("objects/mass", some), difficulty[some], ".", color=SUCCESS)
    bodies.set(xlabel="kg", ylabel="share of grasps that fail", xlim=0, ylim=(0, 1))
    bodies.yaxis.set_major_formatter(PercentFormatter(1))
    captions = {
        filling: f"On a grid of {BINS} steps of complexity by {BINS} of difficulty, the cells that "
        "hold an object.",
        spread: "How many objects there are at each difficulty.",
        bodies: "Each dot is an object.",
    }
    figures = totals(build.manifest)
    return {
        "totals": figures,
        "holding": figures["stable_share"],
        "lifted": figures.get("lifted"),
        "population": len(whole),
        "families": len(set(whole.read("objects/family"))),
        "charts": [Chart(a.get_title("left"), chart_uri(a), text) for a, text in captions.items()],
        "last": [Picture(o, portrait(o, setup.gripper)) for o in objects],
        "animations": typical_failures(objects, setup),
        "findings": planner_findings(whole),
        "shape_map": shape_map(build),
        "resting": resting_poses(whole),
    }


def scene_values(build: Build) -> dict[str, Any]:
    whole = build[0]
    chance, gripper = whole.read("scene_grasps/chance"), stored_setup(whole).gripper
    histogram = new_axes("Chances")
    histogram.hist(chance, 10, range=(0, 1), color=SUCCESS)
    histogram.set(xlabel="a grasp's chance", ylabel="grasps")
    pictures = []
    for scene in map(whole.scene, _spread(whole.scene_count)):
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


def _spread(total: int) -> list[int]:
    return np.unique(np.linspace(0, total - 1, SHOWN).round().astype(int)).tolist()
