"""A benchmark's report: which planner is better, on what, and why."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from grasp_data import open_generation
from grasp_data.files import write_whole

from .. import pages
from ..errors import BuildError
from ..evaluate.intervals import share_interval
from ..pages.charts import chart_uri, new_axes
from ..pages.page import write_page
from ..pages.scenes import (
    Comparison,
    clear_frames,
    comparison,
    draw_frame,
    failed_pick,
    frame_is_suspect,
    surfaces,
    view_command,
    worst,
)
from ..wording import count, percent, weight
from .figures import Change, changes, measures, share, summary
from .findings import are_chances, baseline_line, calibration, causes, caveats, scored, verdicts
from .result import ARRAYS, RECORD, Bench

BESIDE_A_SET = "bench"
"""The folder of a set in which a benchmark of its objects may lie."""
BASELINE = "baseline.json"
"""It keeps the comparison with a baseline, which may be gone when the page is written again."""
COLOURS = ("#0072b2", "#e4572e", "#009e73", "#cc79a7", "#e69f00", "#444444")
LEVELS, SCORE_BINS, FEWEST_IN_A_BIN, MOST_ROWS = np.linspace(0, 1, 6), 6, 10, 200
LONGEST_LABEL = 26
HEADINGS = {
    "cleared": "cleared",
    "success_over_plans": "success, if no offer is a failure",
    "success_over_attempts": "success, of grasps offered",
    "dropped": "dropped",
    "collides": "collides",
    "none": "no grasp offered",
    "solvable": "solvable",
    "regret": "regret",
}


def write_report(bench: Bench, baseline: Bench | None = None) -> Path:
    """Write the page of a benchmark that has just been run."""
    path = bench.folder / BASELINE
    if baseline:
        compared = [change._asdict() for change in changes(bench, baseline)]
        write_whole(path, json.dumps({"name": baseline.folder.name, "changes": compared}).encode())
    else:
        path.unlink(missing_ok=True)
    return _write_page(bench)


def rewrite_report(folder: str | Path) -> Path:
    """Write the page of a set or of a benchmark again, from its folder alone."""
    if RECORD.path(Path(folder)).is_file():
        return _write_page(Bench.load(Path(folder)))
    return write_set_report(folder)


def _stored_comparison(folder: Path) -> tuple[str, list[Change]]:
    """Read the baseline's name, and how each planner compares with it. Both may be empty."""
    if not (path := folder / BASELINE).is_file():
        return "", []
    try:
        stored = json.loads(path.read_bytes())
        return stored["name"], [Change(**change) for change in stored["changes"]]
    except (ValueError, KeyError, TypeError):
        raise BuildError(f"{path} is damaged: delete it, or run the benchmark again") from None


def _write_page(bench: Bench) -> Path:
    charts = {"Scores against success": _calibration(bench)}
    if not bench.rounds:
        charts = {"Success by difficulty": _by_difficulty(bench)} | charts
    baseline, changed = _stored_comparison(bench.folder)
    rows = _by_scene(bench) if bench.rounds else _by_object(bench)
    return write_page(
        "bench.html",
        bench.folder,
        benchmark=_findings(bench, "."),
        name=f"Benchmark: {bench.folder.name}",
        settings=bench.settings,
        options=bench.options,
        baseline=baseline,
        changes=[(baseline_line(change), change.regressed) for change in changed],
        frames=_frames(bench),
        verdicts=verdicts(bench),
        calibration={name: calibration(row) for name, row in bench.picks.items()},
        charts=charts,
        table=rows[:MOST_ROWS],
        total=len(rows),
    )


def write_set_report(folder: str | Path) -> Path:
    """It shows any benchmark of the set's last objects that lies in the set's folder."""
    if (Path(folder) / BESIDE_A_SET / ARRAYS).is_file():
        bench = Bench.load(Path(folder) / BESIDE_A_SET)
        if {o.id for o in bench.objects} <= set(open_generation(folder).ids):
            return pages.write_report(folder, _findings(bench, BESIDE_A_SET))
    return pages.write_report(folder)


def _findings(bench: Bench, folder: str) -> dict[str, Any]:
    """`folder` is the benchmark's, as seen from the page."""
    planners = {
        name: {"causes": causes(bench, name), "failures": _failures(bench, name, folder)}
        for name in bench.picks
    }
    return {"tables": _tables(bench), "caveats": caveats(bench), "planners": planners}


def _tables(bench: Bench) -> dict[str, list[dict[str, str]]]:
    """By their captions. Each planner is a column, so that a phone has room for the figures."""
    tables: dict[str, dict[str, dict[str, str]]] = {}
    noun = "scene" if bench.rounds else "object"
    for row in summary(bench):
        table = tables.setdefault(f"{row['set']}: {count(row[f'{noun}s'], noun)}", {})
        for key, heading in HEADINGS.items():
            if key in row:
                table.setdefault(key, {"": heading})[row["planner"]] = row[key]
    return {caption: list(table.values()) for caption, table in tables.items()}


def _failures(bench: Bench, planner: str, folder: str) -> list[tuple[Comparison, str]]:
    """Each with the command that opens it."""
    row, found = bench.picks[planner], []
    for i in worst(row):
        number = failed_pick(row[i])
        if bench.rounds:
            name, choices = f"scene {i}", {"scene": str(i), "attempt": number}
        else:
            name, choices = (
                bench.objects[i].name,
                {"object": bench.objects[i].id, "placement": number},
            )
        scene = bench.scene(planner, i, number)
        one = comparison(name, scene, row[i], number, bench.setup.gripper)
        found.append((one, view_command(folder, planner=planner, **choices)))
    return found


def _frames(bench: Bench) -> dict[str, Any]:
    """A picture for each planner whose frame seems wrong. Those of earlier runs are deleted."""
    clear_frames(bench.folder)
    found = {}
    for place, (planner, row) in enumerate(bench.picks.items(), 1):
        if frame_is_suspect(planner, row):
            i = int(np.argmax([picks.offered.max() for picks in row]))
            pick = row[i][number := int(row[i].offered.argmax())]
            objects = surfaces(bench.scene(planner, i, number))
            path = bench.folder / (f"frame-{place}.png" if len(bench.picks) > 1 else "frame.png")
            pose = pick.placement @ pick.pose
            found[planner] = draw_frame(planner, objects, pose, bench.setup.gripper, path)
    return found


def _by_object(bench: Bench) -> list[dict[str, Any]]:
    """From those on which the planners differ most, and then from the least lifted."""
    lifts = np.array([[np.sum(p.outcome == "kept") for p in row] for row in bench.picks.values()])
    rows: list[dict[str, Any]] = []
    for i in np.lexsort((lifts.sum(axis=0), -np.ptp(lifts, axis=0))):
        o, picks = bench.objects[i], next(iter(bench.picks.values()))[i]
        row = {"object": o.name}
        row |= {
            f"{name} lifts": f"{n} of {len(picks)}"
            for name, n in zip(bench.picks, lifts[:, i], strict=True)
        }
        difficulty = "no grasp fits" if np.isnan(o.difficulty) else percent(o.difficulty)
        mass = weight(o.load().mass) if len(rows) < MOST_ROWS else ""
        facts = {"solvable": f"{picks.solvable.sum()} of {len(picks)}", "difficulty": difficulty}
        rows.append(row | facts | {"mass": mass, "split": o.split, "set": o.set})
    return rows


def _by_scene(bench: Bench) -> list[dict[str, Any]]:
    rows: dict[int, dict[str, Any]] = {}
    for planner, rounds in bench.rounds.items():
        for i, (done, picks) in enumerate(zip(rounds, bench.picks[planner], strict=True)):
            row = rows.setdefault(i, {"scene": i, "objects": len(done.objects)})
            row[f"{planner} clears"] = f"{np.sum(picks.outcome == 'kept')} in {len(picks)}"
    return list(rows.values())


def _by_difficulty(bench: Bench) -> str:
    axes = new_axes("Success by difficulty, with 95% intervals")
    difficulty = np.array([o.difficulty for o in bench.objects])
    levels = np.where(np.isnan(difficulty), -1, np.digitize(difficulty, LEVELS[1:-1]))
    bins = [np.flatnonzero(levels == level) for level in np.unique(levels[levels >= 0])]
    for i, planner in enumerate(bench.picks):
        trials = measures(bench, planner)["success_over_plans"]
        places = [difficulty[rows].mean() + 0.01 * i for rows in bins]
        _plot_shares(axes, places, [[trials[row] for row in rows] for rows in bins], i, planner)
    axes.set(xlabel="difficulty: an object's grasps that fail")
    return _finished(axes)


def _calibration(bench: Bench) -> str:
    axes = new_axes("Do higher scores lift more often?")
    axes.plot((0, 1), (0, 1), ":", color="#888888", label="calibrated")
    for i, (planner, row) in enumerate(bench.picks.items()):
        scores, kept = scored(row)
        if not are_chances(scores):
            scores, planner = np.linspace(0, 1, len(scores)), f"{planner}, by rank"
        parts = np.clip(len(scores) // FEWEST_IN_A_BIN, 1, SCORE_BINS)
        # Equal scores share a bin, or the order of the objects would pass for the planner's skill.
        levels = np.searchsorted(scores, scores) * parts // max(len(scores), 1)
        bins = [levels == level for level in np.unique(levels)]
        places = [scores[rows].mean() for rows in bins]
        _plot_shares(axes, places, [[kept[rows]] for rows in bins], i, planner)
    axes.set(xlabel="the planner's score")
    return _finished(axes)


def _plot_shares(axes: Any, places: list[Any], bins: list[Any], number: int, name: str) -> None:
    shares = np.array([share(groups) for groups in bins])
    ends = np.reshape([share_interval(groups) for groups in bins], (-1, 2)).T
    name = name if len(name) <= LONGEST_LABEL else f"...{name[-LONGEST_LABEL:]}"
    label = " " + name.replace("$", r"\$")  # Or Matplotlib reads a formula, or hides a `_name`.
    style = {"color": COLOURS[number % len(COLOURS)], "elinewidth": 0.7, "clip_on": False}
    axes.errorbar(places, shares, np.abs(ends - shares), fmt="o-", label=label, **style)


def _finished(axes: Any) -> str:
    axes.set(ylabel="picks that lift", xlim=(0, 1.03), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
    return chart_uri(axes)
