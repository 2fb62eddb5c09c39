"""Runs six ways of finding hard objects at equal numbers of sweeps, under one survival rule."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..config.settings import Settings
from ..evaluate.evaluator import Evaluator
from ..runtime.arrays import load_arrays
from ..runtime.journal import JOURNAL, Journal
from ..runtime.workers import in_this_process
from ..search.evolution import SweepEvolution
from ..search.genomes import GridSpace
from ..search.inheritance import Families
from ..search.objective import make_sweeper
from .findings import Claim, Findings, Measure, draw_band, median, spread
from .runs import Runs, stem

METHODS: dict[str, dict[str, Any]] = {
    "random search": {"method": "random"},
    "GA": {"method": "ga"},
    "GA with the screen": {"method": "ga", "screen": True},
    "EARL without the screen": {"screen": False},
    "EARL with an untrained policy": {"policy": "untrained"},
    "full EARL": {},
}
"""The settings in which each method differs from the default."""

TARGETS = {"full EARL": 5.0, "EARL without the screen": 1.5}
"""How many times fewer sweeps than the GA each of these methods should need."""
COSTS = {"sweeps": "sweeps", "trials": "simulated trials", "seconds": "CPU seconds"}
"""The label of each kind of cost, by its key in a `Curve`."""
COLOURS = ("#888888", "#000000", "#e69f00", "#009e73", "#56b4e9", "#d55e00")
"""The colour of each of the `METHODS`, in order."""

Curve = dict[str, list[float]]
"""One run's figures after each generation, generation 0 included.

They are the `mean` and the `best` fitness, and the `sweeps`, `trials` and CPU `seconds` so far.
"""


PerSeed = dict[tuple[str, str], list[float]]
"""A figure for each seed, by the method's name and a key of its `Curve`."""


@dataclass(frozen=True)
class Size:
    """How large the study is."""

    seeds: int
    sweeps: int
    """Each run's budget of sweeps."""
    settings: dict[str, Any]
    """The settings that all the methods share."""


FEW_GRASPS = {"grasps": 24, "min_stable": 1, "screen_proposals": 8, "screen_rounds": 3}
"""Settings that make a sweep and a screen cheap."""
SIZES = {
    "quick": Size(2, 8, FEW_GRASPS | {"population": 2, "grid": 8, "screen_rounds": 2}),
    "full": Size(3, 20, FEW_GRASPS | {"population": 4, "grid": 10, "extent": 0.1}),
}


def study(size: Size, runs: Runs) -> Findings:
    """Runs each method on each seed, and compares what it spends with what the GA spends."""
    jobs = {
        (name, seed): (
            Settings.of(**size.settings | changes | {"seed": seed}),
            size.sweeps,
            runs.folder / JOURNAL / stem((name, seed)),
        )
        for seed in range(size.seeds)
        for name, changes in METHODS.items()
    }
    ended = runs.each(_run, jobs)
    curves = {name: [ended[name, seed] for seed in range(size.seeds)] for name in METHODS}
    finals = {
        (m, key): [run[key][-1] for run in curves[m]] for m in METHODS for key in curves[m][0]
    }
    savings = {
        (name, cost): [saving(*pair, cost) for pair in zip(curves[name], curves["GA"], strict=True)]
        for name in METHODS
        for cost in COSTS
    }
    findings = Findings(plots={"adversarial.png": _plot(curves)})
    _add_table(size, finals, savings, findings)
    _add_claims(size, finals, savings, findings)
    return findings


def _add_table(size: Size, finals: PerSeed, savings: PerSeed, findings: Findings) -> None:
    """Adds the table of each method's final figures and savings."""
    training = load_arrays(GridSpace.pretrained)
    findings.add_table(
        "Methods",
        f"{size.settings['population']} objects and {size.sweeps} sweeps of "
        f"{size.settings['grasps']} grasps, generation 0 counted. A "
        "search whose screen finds little ends with sweeps to spare, after 1.5 times the GA's "
        f"generations. Median (least to most) of {size.seeds} seeds. A saving is how many times "
        "less a method spends than the GA on the same seed to reach the GA's final mean fitness; "
        "0 is never. "
        f"Training the policy beforehand, once for all runs, took {training['predictions']:,} "
        f"predictions, no sweeps and {training['cpu_seconds']:.0f} CPU seconds, not counted here.",
        (
            "method",
            "final mean fitness",
            "final best",
            "sweeps",
            "CPU seconds",
            *(f"saving in {label}" for label in COSTS.values()),
        ),
        (
            [
                name,
                *(spread(finals[name, key], ".3f") for key in ("mean", "best")),
                *(spread(finals[name, key], ".0f") for key in ("sweeps", "seconds")),
                *(spread(savings[name, cost], ".1f") for cost in COSTS),
            ]
            for name in METHODS
        ),
    )


def _add_claims(size: Size, finals: PerSeed, savings: PerSeed, findings: Findings) -> None:
    """Adds the verdicts on our `TARGETS` and on the paper's claim."""
    for name, target in TARGETS.items():
        found = savings[name, "sweeps"]
        text = f"{name}: times fewer sweeps than the GA"
        holds = median(found) >= target
        findings.claims.append(Claim(text, f"{target:g}", spread(found, ".1f"), holds, target=True))
        findings.measures[f"{name}: final mean fitness"] = Measure(finals[name, "mean"], slack=0.05)
    wins = int(np.less(finals["EARL without the screen", "mean"], finals["GA", "mean"]).sum())
    text = "The learned policy ends at a lower mean fitness than the GA (figure 8)"
    findings.claims.append(
        Claim(text, "lower", f"on {wins} of {size.seeds} seeds", wins == size.seeds)
    )


def saving(curve: Curve, baseline: Curve, cost: str) -> float:
    """Returns how many times less this run spends to reach the baseline's final mean fitness.

    It is 0 if the run never gets there. The baseline is charged only up to its last improvement.
    """

    def spent(run: Curve) -> float:
        reached = np.flatnonzero(np.array(run["mean"]) <= baseline["mean"][-1])
        return float(run[cost][reached[0]]) if len(reached) else np.inf

    return spent(baseline) / spent(curve)


def _run(job: tuple[Settings, int, Path]) -> Curve:
    """Runs one search within its budget of sweeps. The job is its settings, budget and journal."""
    settings, budget, path = job
    evaluator = Evaluator(make_sweeper(settings), in_this_process, Journal(path))
    families = Families(GridSpace(settings.shapes), ())
    evolution = SweepEvolution(settings.search, evaluator, families, resuming=False)
    optimiser = evolution.optimiser
    curve: Curve = {key: [] for key in ("mean", "best", "sweeps", "trials", "seconds")}
    spent = dict.fromkeys(("sweeps", "trials", "seconds"), 0.0)
    # A search whose screen finds nothing promising sweeps nothing, and must end all the same.
    for _ in range(3 * budget // (2 * settings.search.population)):
        optimiser.children = min(settings.search.population, budget - int(spent["sweeps"]))
        if optimiser.children <= 0:
            break
        stats = evolution.advance()
        spent["sweeps"] += stats["sweeps"]
        spent["trials"] += stats["trials"]
        spent["seconds"] += stats["spent"]
        row = spent | {"mean": stats["mean_fitness"], "best": stats["best_fitness"]}
        for key, value in row.items():
            curve[key].append(value)
    return curve


def _plot(curves: dict[str, list[Curve]]) -> Figure:
    """Plots the mean and the best fitness against sweeps and against CPU time."""
    figure = Figure((11, 7.5), layout="constrained")
    grid = figure.subplots(2, 2, sharex="col", sharey="row")
    for row, key in zip(grid, ("mean", "best"), strict=True):
        for axes, cost in zip(row, ("sweeps", "seconds"), strict=True):
            for (name, runs), colour in zip(curves.items(), COLOURS, strict=True):
                # From the median start to the median end. A run that has ended keeps its value.
                first, last = (median([run[cost][i] for run in runs]) for i in (0, -1))
                x = np.linspace(first, last, 200)
                values = [np.interp(x, run[cost], run[key]) for run in runs]
                draw_band(axes, x, values, name, colour)
            axes.set(xlabel=COSTS[cost], ylabel=f"{key} fitness (lower is harder)")
            axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
