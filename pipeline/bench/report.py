"""Writes a benchmark's report, which says which planner is better, on what, and why."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from grasp_data import open_generation
from grasp_data.builtin import is_builtin
from grasp_data.files import write_whole

from .. import pages
from ..errors import BuildError
from ..pages.rendering import write_page
from ..pages.scenes import clear_frames, draw_frame, frame_is_suspect, surfaces
from ..wording import count, percent, weight
from . import charts
from .examples import examples
from .figures import Change, changes, measures, share, summary
from .findings import baseline_line, causes, caveats, conditions, verdicts
from .result import ARRAYS, RECORD, Bench

BESIDE_A_SET = "bench"
"""The folder of a set in which a benchmark of its objects may lie."""
BASELINE = "baseline.json"
"""The file that keeps the comparison with a baseline, for when the page is written again."""
MAX_TABLE_ROWS = 200
"""The most objects or scenes that the page lists."""
HEADINGS = {
    "cleared": "cleared",
    "success_over_plans": "success, of all picks",
    "success_over_attempts": "success, of grasps offered",
    "dropped": "dropped",
    "collides": "collides",
    "none": "no grasp offered",
    "solvable": "solvable",
    "regret": "regret",
}
"""The columns of a table of results, by their keys in the summary."""


def write_report(bench: Bench, baseline: Bench | None = None) -> Path:
    """Writes the page of a benchmark that has just been run."""
    path = bench.folder / BASELINE
    if baseline:
        compared = [change._asdict() for change in changes(bench, baseline)]
        write_whole(path, json.dumps({"name": baseline.folder.name, "changes": compared}).encode())
    else:
        path.unlink(missing_ok=True)
    return _write_page(bench)


def rewrite_report(folder: str | Path) -> Path:
    """Writes the page of a set or of a benchmark again, from its folder alone."""
    if is_builtin(folder):
        raise BuildError(
            f"{folder} is part of the installation, so no report is written there. Copy it first: "
            f"hardgrasp export {folder} --format hardgrasp --out DIR"
        )
    if RECORD.path(Path(folder)).is_file():
        return _write_page(Bench.load(Path(folder)))
    return _write_set_page(folder)


def _stored_comparison(folder: Path) -> tuple[str, list[Change]]:
    """Reads the baseline's name, and how each planner compares with it. Both may be empty."""
    path = folder / BASELINE
    if not path.is_file():
        return "", []
    try:
        stored = json.loads(path.read_bytes())
        return stored["name"], [Change(**change) for change in stored["changes"]]
    except (ValueError, KeyError, TypeError):
        raise BuildError(f"{path} is damaged: delete it, or run the benchmark again") from None


def _write_page(bench: Bench) -> Path:
    """Writes the page from the benchmark, and from any comparison that is stored beside it."""
    baseline, changed = _stored_comparison(bench.folder)
    rows = _by_scene(bench) if bench.rounds else _by_object(bench)
    return write_page(
        "bench.html",
        bench.folder,
        benchmark=_findings(bench, "."),
        name=f"Benchmark: {bench.folder.resolve().name}",
        settings=bench.settings,
        options=bench.options,
        baseline=baseline,
        changes=[(baseline_line(change), change.regressed) for change in changed],
        frames=_frames(bench),
        verdicts=verdicts(bench),
        charts=charts.ranking(bench),
        planner_charts={planner: charts.of_planner(bench, planner) for planner in bench.picks},
        table=rows[:MAX_TABLE_ROWS],
        total=len(rows),
    )


def _write_set_page(folder: str | Path) -> Path:
    """Writes a set's page, with any benchmark of the set's last objects that lies in its folder."""
    if (Path(folder) / BESIDE_A_SET / ARRAYS).is_file():
        bench = Bench.load(Path(folder) / BESIDE_A_SET)
        if {o.id for o in bench.objects} <= set(open_generation(folder).ids):
            return pages.write_report(folder, _findings(bench, BESIDE_A_SET))
    return pages.write_report(folder)


def _findings(bench: Bench, folder: str) -> dict[str, Any]:
    """Gathers what a set's page shows too. `folder` is the benchmark's, as seen from the page."""
    return {
        "conditions": conditions(bench),
        "alone": not bench.rounds,
        "successes": [(name, share(measures(bench, name)["success"])) for name in bench.picks],
        "tables": _tables(bench),
        "caveats": caveats(bench),
        "planners": {
            name: {"causes": causes(bench, name), "examples": examples(bench, name, folder)}
            for name in bench.picks
        },
    }


def _tables(bench: Bench) -> dict[str, list[dict[str, Any]]]:
    """Makes a table for each set, under its caption, with a row for each planner."""
    tables: dict[str, list[dict[str, Any]]] = {}
    noun = "scene" if bench.rounds else "object"
    views = {planner: bench.most_views(planner) for planner in bench.picks}
    for row in summary(bench):
        planner = row["planner"]
        caption = f"{row['set']}: {count(row[f'{noun}s'], noun)}"
        figures = {heading: row[key] for key, heading in HEADINGS.items() if key in row}
        own = {"planner": planner} | figures | {"views used": views[planner]}
        tables.setdefault(caption, []).append(own)
    return tables


def _frames(bench: Bench) -> dict[str, Any]:
    """Draws a grasp of each planner that seems to use the wrong hand frame.

    The pictures of earlier runs are deleted.
    """
    clear_frames(bench.folder)
    found = {}
    for place, (planner, row) in enumerate(bench.picks.items(), 1):
        if frame_is_suspect(planner, row):
            # The pick with the most grasps on offer is drawn.
            index = int(np.argmax([picks.offered.max() for picks in row]))
            number = int(row[index].offered.argmax())
            pick = row[index][number]
            objects = surfaces(bench.scene(planner, index, number))
            path = bench.folder / (f"frame-{place}.png" if len(bench.picks) > 1 else "frame.png")
            pose = pick.placement @ pick.pose
            found[planner] = draw_frame(planner, objects, pose, bench.setup.gripper, path)
    return found


def _by_object(bench: Bench) -> list[dict[str, Any]]:
    """Returns a table's row for each object.

    Those on which the planners differ most come first, and among equals the least often lifted.
    """
    lifts = np.array([[np.sum(p.outcome == "kept") for p in row] for row in bench.picks.values()])
    rows: list[dict[str, Any]] = []
    for i in np.lexsort((lifts.sum(axis=0), -np.ptp(lifts, axis=0))):
        o = bench.objects[i]
        picks = next(iter(bench.picks.values()))[i]  # All planners share the placements.
        row = {"object": o.name}
        row |= {
            name: f"{n} of {len(picks)}" for name, n in zip(bench.picks, lifts[:, i], strict=True)
        }
        difficulty = "no grasp fits" if np.isnan(o.difficulty) else percent(o.difficulty)
        mass = weight(o.load().mass) if len(rows) < MAX_TABLE_ROWS else ""
        facts = {"solvable": f"{picks.solvable.sum()} of {len(picks)}", "difficulty": difficulty}
        rows.append(row | facts | {"mass": mass, "split": o.split, "set": o.set})
    return rows


def _by_scene(bench: Bench) -> list[dict[str, Any]]:
    """Returns a table's row for each scene, with each planner's lifts and attempts."""
    rows: dict[int, dict[str, Any]] = {}
    for planner, rounds in bench.rounds.items():
        for i, (round_, picks) in enumerate(zip(rounds, bench.picks[planner], strict=True)):
            row = rows.setdefault(i, {"scene": i, "objects": len(round_.objects)})
            row[planner] = f"{np.sum(picks.outcome == 'kept')} in {len(picks)}"
    return list(rows.values())
