"""Repeats the EARL paper's search for hard objects, with four controls and no screen."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..config.settings import Settings
from ..runtime.arrays import load_arrays
from ..search.agents import shipped_weights
from .adversarial_runs import Search, run_search
from .findings import COLOURS, Claim, Findings, Measure, draw_band, median, spread
from .runs import Run, Runs, finals

RANDOM = "random search"
GA = "GA"
RULE = "the fixed rule"
UNTRAINED = "EARL, untrained"
EARL = "EARL"
METHODS: dict[str, dict[str, Any]] = {
    RANDOM: {"method": "random"},
    GA: {"method": "ga"},
    RULE: {"method": "ga", "crossover_rate": 0.0},
    UNTRAINED: {"policy": "untrained"},
    EARL: {},
}
"""The settings in which each method differs from the default."""
TUNED = GA, RULE
"""The methods whose strength of mutation is tuned."""
SHARED = {"screen": False, "chance_trials": 0}
"""The settings of every search. A sweep tries each grasp once."""
TARGETS = {"voxels": 5.0, "parts": 3.0}
"""How many times fewer sweeps than the GA EARL should need, on each genome."""
TUNING_SEED = 100
"""The seed on which methods are tuned, which no measured run uses."""
PLOTTED = {"mean": "mean fitness", "best": "best fitness", "wasted": "share of children wasted"}
"""The label of each figure that is plotted, by its key in a run."""

Methods = dict[str, list[Run]]
"""One genome's runs, with one for each seed, by the method's name."""


@dataclass(frozen=True)
class Size:
    """How large the study is."""

    seeds: int
    settings: dict[str, Any]
    """The settings that all the methods share."""
    fresh_grasps: int
    """How many fresh grasps of each last object PyBullet tries."""
    strengths: tuple[float, ...] = (1.0, 2.0, 4.0, 8.0)
    """The strengths of mutation among which the GA's and the rule's are chosen."""
    tuning: dict[str, Any] = field(default_factory=dict)
    """The settings in which a run that tunes differs from a measured one."""
    genomes: tuple[str, ...] = tuple(TARGETS)


SIZES = {
    "quick": Size(2, {"population": 6, "generations": 6, "grasps": 32, "min_stable": 2}, 4, (2.0,)),
    "full": Size(
        5,
        {"population": 32, "generations": 30, "grasps": 64, "min_stable": 4},
        fresh_grasps=10,
        tuning={"population": 16},
    ),
}


def study(size: Size, runs: Runs) -> Findings:
    """Runs each method on each genome and seed, and compares what it spends with the GA."""
    findings = Findings()
    results = {}
    for genome in size.genomes:
        strengths = {method: _best_strength(size, runs, genome, method) for method in TUNED}
        jobs = {
            (genome, method, seed): _search(size, genome, method, seed, strengths.get(method))
            for seed in range(size.seeds)
            for method in METHODS
        }
        ended = runs.each(run_search, jobs)
        methods = {m: [ended[genome, m, seed] for seed in range(size.seeds)] for m in METHODS}
        _add_table(size, genome, methods, strengths, findings)
        _add_claims(genome, methods, findings)
        results[genome] = methods
    findings.plots["adversarial.png"] = _plot(results)
    return findings


def _search(size: Size, genome: str, method: str, seed: int, strength: float | None) -> Search:
    """Returns one run's job. On the `TUNING_SEED` it is smaller, and is not checked."""
    tunes = seed == TUNING_SEED
    values = SHARED | size.settings | METHODS[method] | (size.tuning if tunes else {})
    settings = Settings.of(**values, genome=genome, seed=seed, mutation_strength=strength or 1.0)
    return Search(settings, method == RULE, 0 if tunes else size.fresh_grasps)


def _best_strength(size: Size, runs: Runs, genome: str, method: str) -> float:
    """Returns the strength of mutation with which a method ends at the lowest mean fitness."""
    if len(size.strengths) == 1:
        return size.strengths[0]
    jobs = {
        ("tuning", genome, method, strength): _search(size, genome, method, TUNING_SEED, strength)
        for strength in size.strengths
    }
    ended = runs.each(run_search, jobs)
    return min(ended, key=lambda key: ended[key]["mean"][-1])[-1]


def saving(run: Run, baseline: Run, cost: str) -> float:
    """Returns how many times less this run spends to reach the baseline's final mean fitness.

    It is 0 if the run never gets there. The baseline is charged only up to its last improvement.
    """

    def spent(one: Run) -> float:
        reached = np.flatnonzero(np.array(one["mean"]) <= baseline["mean"][-1])
        return float(one[cost][reached[0]]) if len(reached) else np.inf

    return spent(baseline) / spent(run)


def _savings(methods: Methods, method: str, baseline: str, cost: str) -> list[float]:
    """Returns a method's saving over the baseline on each seed."""
    pairs = zip(methods[method], methods[baseline], strict=True)
    return [saving(run, other, cost) for run, other in pairs]


def _add_table(
    size: Size, genome: str, methods: Methods, strengths: dict[str, float], findings: Findings
) -> None:
    """Adds the table of each method's final figures and savings on one genome."""
    s = size.settings
    training = load_arrays(shipped_weights(genome))
    start = spread([run["mean"][0] for run in methods[GA]], ".2f")
    findings.add_table(
        genome.capitalize(),
        f"{s['population']} objects evolve for {s['generations']} generations, from a mean fitness "
        f"of {start}. Fitness is the share of a sweep's {s['grasps']} grasps that hold. PyBullet "
        f"then tries {size.fresh_grasps} fresh grasps of each. A saving is how many times less a "
        "method spends than the GA on the same seed to reach the GA's final mean fitness, with "
        f"generation 0 counted, and 0 is never. The GA's `mutation_strength` is {strengths[GA]:g} "
        f"and the rule's {strengths[RULE]:g}. Pretraining the policy took {training['sweeps']:,} "
        f"sweeps and {training['cpu_seconds'] / 60:.0f} CPU minutes, once for all runs, which are "
        f"not counted. Each figure is the median (least to most) of {size.seeds} seeds.",
        (
            "method",
            "final mean fitness",
            "final best",
            "kept in PyBullet",
            "mean similarity",
            "CPU seconds",
            "saving in sweeps",
            "saving in CPU time",
        ),
        (
            [
                method,
                *(spread(finals(runs, k), ".2f") for k in ("mean", "best", "pybullet", "overlap")),
                spread(finals(runs, "seconds"), ".0f"),
                *(spread(_savings(methods, method, GA, c), ".1f") for c in ("sweeps", "seconds")),
            ]
            for method, runs in methods.items()
        ),
    )


def _add_claims(genome: str, methods: Methods, findings: Findings) -> None:
    """Adds the verdicts on our targets and on the paper's claims, for one genome."""
    savings = _savings(methods, EARL, GA, "sweeps")
    target = TARGETS[genome]
    text = f"{genome}: times fewer sweeps than the GA"
    met = median(savings) >= target
    findings.claims.append(Claim(text, f"{target:g}", spread(savings, ".1f"), met, target=True))

    def add_comparison(text: str, key: str, rival: str, is_ours: bool) -> None:
        """Claims that EARL's final figure is lower than the rival's, on every seed."""
        wins = np.less(finals(methods[EARL], key), finals(methods[rival], key))
        found = f"on {wins.sum()} of {len(wins)} seeds"
        holds = bool(wins.all())
        findings.claims.append(Claim(f"{genome}: {text}", "lower", found, holds, is_ours))

    add_comparison("EARL's final mean fitness, against the GA's (figure 8)", "mean", GA, False)
    add_comparison("that, against the fixed rule's", "mean", RULE, True)
    add_comparison("that, against an untrained policy's", "mean", UNTRAINED, True)
    add_comparison("fresh grasps kept in PyBullet, against the rule's", "pybullet", RULE, True)
    final = Measure(finals(methods[EARL], "mean").tolist(), slack=0.05)
    findings.measures[f"{genome}: EARL's final mean fitness"] = final


def _plot(results: dict[str, Methods]) -> Figure:
    """Plots the `PLOTTED` figures against the generations, with a row for each genome."""
    figure = Figure((12, 0.6 + 3.4 * len(results)), layout="constrained")
    grid = figure.subplots(len(results), len(PLOTTED), sharex=True, squeeze=False)
    colours = COLOURS | {RULE: "#009e73", UNTRAINED: "#56b4e9"}
    for row, (genome, methods) in zip(grid, results.items(), strict=True):
        for axes, (key, label) in zip(row, PLOTTED.items(), strict=True):
            first = 1 if key == "wasted" else 0  # Generation 0 has no children.
            for method, runs in methods.items():
                curves = [run[key][first:] for run in runs]
                draw_band(axes, first + np.arange(len(curves[0])), curves, method, colours[method])
            axes.set(xlabel="generation", title=f"{genome}: {label}", ylim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(METHODS))
    return figure
