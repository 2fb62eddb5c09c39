"""The EARL paper's experiments on four functions, with ablations, CMA-ES and BBOB."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import mannwhitneyu

from earl.problems.functions import FUNCTIONS
from earl.space import Floats

from . import function_runs as one
from .findings import (
    COLOURS,
    Claim,
    Findings,
    Measure,
    draw_band,
    median,
    number,
    spread,
)
from .function_runs import CMA, GA, OURS, POINTS, PRINTED, RANDOM, Job
from .runs import Run, Runs, stem

ROWS = {PRINTED: "#009e73", OURS: COLOURS["EARL"]} | {m: COLOURS[m] for m in (GA, RANDOM, CMA)}
"""The methods that the main tables and plots compare, each with its colour."""
VARIANT_FUNCTIONS = {
    one.HALF_CHILDREN: "Sphere",
    one.SEVEN_LAYERS: "Rastrigin",
    one.WITH_FITNESS: "Rastrigin",
    one.RAW_REWARDS: "Rosenbrock",
}
"""The function on which the paper tries each variant of its method."""
REUSED_ON_MOVED = {PRINTED: False, OURS: True}
"""Whether each method's reused policy is trained and tested on shifted and rotated functions.

The paper's policy meets the very same function again.
"""
TRAINING_SEED = 1000
"""The first seed on which a reused policy is trained. No measured run uses those seeds."""
SIGNIFICANCE = 0.05
"""The p-value up to which a difference counts."""
BBOB_TARGETS = np.logspace(2, -8, 51)
"""COCO's 51 target values, from 100 down to 1e-8."""
BBOB_GROUPS = {
    "separable": range(1, 6),
    "moderate": range(6, 10),
    "ill-conditioned": range(10, 15),
    "multimodal": range(15, 20),
    "weakly structured": range(20, 25),
    "all 24": range(1, 25),
}
"""The numbers of the BBOB functions in each of COCO's groups."""


@dataclass(frozen=True)
class Size:
    """How large the study is."""

    seeds: int
    dimensions: tuple[int, ...]
    """The numbers of dimensions. The paper's claims, the ablations and BBOB use the first."""
    evaluations: int
    """Each run's budget."""
    trainings: int
    """The number of searches on which a policy is trained before it is reused."""
    instances: int
    """The number of instances of each BBOB function."""


SIZES = {"quick": Size(3, (10,), 1400, 1, 1), "full": Size(10, (10, 30), 14000, 4, 3)}


@dataclass(frozen=True)
class Results:
    """All the study's runs. In its methods, `n` is the dimensions, and 0 stands for the first."""

    size: Size
    runs: dict[tuple[str, str | int, int, bool, int], Run]
    """Each run, by its method, function, dimensions, whether the function is moved, and seed."""

    def curves(self, method: str, name: str, moved: bool, n: int = 0, key: str = "best") -> Floats:
        """Returns (seeds, POINTS) one curve of each run of a method on the named function."""
        n = n or self.size.dimensions[0]
        return np.array([self.runs[method, name, n, moved, s][key] for s in range(self.size.seeds)])

    def finals(self, method: str, name: str, moved: bool, n: int = 0) -> Floats:
        """Returns the best value of each seed's run."""
        return self.curves(method, name, moved, n)[:, -1]

    def to_match_ga(self, method: str, name: str, moved: bool, n: int = 0) -> Floats:
        """Returns each seed's evaluations to reach the GA's median final value, or infinity."""
        reached = self.curves(method, name, moved, n) <= median(self.finals(GA, name, moved, n))
        step = self.size.evaluations / POINTS
        return np.where(reached.any(axis=1), (reached.argmax(axis=1) + 1) * step, np.inf)


def study(size: Size, runs: Runs) -> Findings:
    """Runs every method on every function, and makes the tables, verdicts and plots."""
    results = _run_all(size, runs)
    findings = Findings()
    _add_paper_claims(results, findings)
    _add_methods(results, findings)
    _add_ablations(results, findings)
    _add_reuse(results, findings)
    _add_bbob(results, findings)
    findings.plots = {f"functions-{n}d.png": _plot(results, n) for n in size.dimensions}
    return findings


def _run_all(size: Size, runs: Runs) -> Results:
    """Trains the policies that are to be reused, and then runs every search."""
    first = size.dimensions[0]
    budget = size.evaluations
    cells: list[tuple[str, str, int, bool]] = [
        *product(ROWS, FUNCTIONS, size.dimensions, (True, False)),
        *product(one.OUR_ABLATIONS, FUNCTIONS, [first], [True]),
        *((method, name, first, False) for method, name in VARIANT_FUNCTIONS.items()),
    ]
    keys: list[tuple[str, str | int, int, bool, int]] = [
        *((*cell, seed) for cell in cells for seed in range(size.seeds)),
        *product((OURS, GA, CMA), range(1, 25), [first], [True], range(size.instances)),
    ]
    # The ablations are compared halfway, before most runs reach the optimum.
    jobs = {key: Job(*key, budget // 2 if key[0] in one.OUR_ABLATIONS else budget) for key in keys}
    trainings = {}
    for (method, moved), name in product(REUSED_ON_MOVED.items(), FUNCTIONS):
        cell = (name, first, moved)
        path = runs.folder / "policies" / f"{stem((method, name))}.npz"
        trainings["training", method, name] = Job(
            method, *cell, TRAINING_SEED, budget, save=path, episodes=size.trainings
        )
        for seed in range(size.seeds):
            jobs[f"{method}, reused", *cell, seed] = Job(method, *cell, seed, budget, load=path)
    runs.each(one.run, trainings)
    return Results(size, runs.each(one.run, jobs))


def _lower(ours: Floats, theirs: Floats) -> bool:
    """Says whether our values are significantly lower, by a one-sided Mann-Whitney test."""
    return bool(mannwhitneyu(ours, theirs, alternative="less").pvalue <= SIGNIFICANCE)


def _add_paper_claims(results: Results, findings: Findings) -> None:
    """Adds a verdict on each of the paper's claims."""
    size = results.size

    def compare(text: str, method: str, other: str, name: str, moved: bool = False) -> None:
        ours, theirs = results.finals(method, name, moved), results.finals(other, name, moved)
        found = f"{number(median(ours))} against {number(median(theirs))}"
        findings.claims.append(Claim(text, "lower", found, _lower(ours, theirs)))

    # These are compared after equal generations, by when EARL has spent half the evaluations.
    half, ga = (
        {
            key: results.curves(method, "Sphere", False, key=key)[:, point]
            for key in ("best", "wasted")
        }
        for method, point in ((one.HALF_CHILDREN, POINTS // 2 - 1), (GA, -1))
    )
    for key, text, theirs, holds in (
        ("best", "keeps up with the GA", "no higher", not _lower(ga["best"], half["best"])),
        ("wasted", "wastes fewer", "fewer", _lower(half["wasted"], ga["wasted"])),
    ):
        found = f"{median(half[key]):.4g} against {median(ga[key]):.4g}"
        findings.claims.append(
            Claim(f"Sphere: with half the children, EARL {text}", theirs, found, holds)
        )
    compare("Rastrigin: EARL with 3 layers beats the GA", PRINTED, GA, "Rastrigin")
    compare("Rastrigin: EARL with 7 layers beats the GA", one.SEVEN_LAYERS, GA, "Rastrigin")
    compare("Rastrigin: no fitness reward beats having one", PRINTED, one.WITH_FITNESS, "Rastrigin")
    compare("Ackley: EARL beats the GA", PRINTED, GA, "Ackley")
    compare("Rosenbrock: EARL beats the GA", PRINTED, GA, "Rosenbrock")
    compare(
        "Rosenbrock: log and tanh rewards beat raw ones", PRINTED, one.RAW_REWARDS, "Rosenbrock"
    )
    for name in FUNCTIONS:
        compare(f"{name}: a reused policy beats the GA", f"{PRINTED}, reused", GA, name)
    findings.sections.append(
        f"The paper's claims are about EARL as printed, in {size.dimensions[0]} dimensions with "
        "the usual optimum. It gives no figures, so they compare median final values over "
        f"{size.seeds} seeds, by a one-sided Mann-Whitney test at {SIGNIFICANCE:.0%}."
    )


def _add_methods(results: Results, findings: Findings) -> None:
    """Adds the tables that compare the methods, and the verdicts on our targets."""
    size = results.size
    budget = size.evaluations
    for n, moved in product(size.dimensions, (True, False)):
        findings.add_table(
            f"{n} dimensions, {'shifted and rotated' if moved else 'usual optimum'}",
            f"Best value after {budget:,} evaluations: median (least to most). "
            f"Values under {one.FLOOR:g} count as that.",
            ("method", *FUNCTIONS),
            ([m, *(spread(results.finals(m, name, moved, n)) for name in FUNCTIONS)] for m in ROWS),
        )
    for n, name in product(size.dimensions, FUNCTIONS):
        needed = results.to_match_ga(OURS, name, True, n)
        text = f"Shifted {name} in {n} dimensions"
        findings.claims.append(
            Claim(
                f"{text}: evaluations for our EARL to reach the GA's final value",
                f"at most {budget // 2}",
                spread(needed, ".0f"),
                median(needed) <= budget / 2,
                target=True,
            )
        )
        decades = np.log10(results.finals(OURS, name, True, n)).tolist()
        findings.measures[f"{text}: log10 of our EARL's final value"] = Measure(decades, 0.5)
    findings.add_table(
        "Diversity and wasted children",
        f"Shifted and rotated, {size.dimensions[0]} dimensions, medians. First the population's "
        "deviation a quarter of the way through, as a share of the box's half side; then the share "
        "of all children that were no better than the median of the population before them.",
        ("method", *FUNCTIONS),
        ([m, *(_diversity_and_waste(results, m, name) for name in FUNCTIONS)] for m in ROWS),
    )


def _diversity_and_waste(results: Results, method: str, name: str) -> str:
    """Formats the diversity a quarter of the way through, and the share of wasted children."""
    diversity, wasted, spent = (
        results.curves(method, name, True, key=k) for k in ("diversity", "wasted", "spent")
    )
    return f"{median(diversity[:, POINTS // 4]):.1g}; {median(wasted[:, -1] / spent):.0%}"


def _add_ablations(results: Results, findings: Findings) -> None:
    """Adds the table that compares our EARL with each of its ablations, at half the budget."""
    size = results.size

    def cell(method: str, name: str) -> str:
        ours = results.curves(OURS, name, True)[:, POINTS // 2 - 1]
        theirs = ours if method == OURS else results.finals(method, name, True)
        mark = " worse" if _lower(ours, theirs) else " better" if _lower(theirs, ours) else ""
        return spread(theirs) + mark

    findings.add_table(
        "Ablations of our EARL",
        f"Shifted and rotated, {size.dimensions[0]} dimensions. Best value after "
        f"{size.evaluations // 2:,} evaluations, marked where it differs by the test above.",
        ("change", *FUNCTIONS),
        ([m, *(cell(m, name) for name in FUNCTIONS)] for m in (OURS, *one.OUR_ABLATIONS)),
    )


def _add_reuse(results: Results, findings: Findings) -> None:
    """Adds the table that compares policies that were trained beforehand with fresh ones."""
    size = results.size
    findings.add_table(
        "A policy trained beforehand",
        "Evaluations to reach the GA's final value. A reused policy first cost up to "
        f"{size.trainings * size.evaluations:,} more for each function, not counted here. The "
        "paper's meets the same function again, and ours meets other shifts and rotations.",
        ("method", *FUNCTIONS),
        (
            [row, *(spread(results.to_match_ga(row, name, moved), ".0f") for name in FUNCTIONS)]
            for method, moved in REUSED_ON_MOVED.items()
            for row in (method, f"{method}, reused")
        ),
    )


def _add_bbob(results: Results, findings: Findings) -> None:
    """Adds the table of the share of BBOB's targets that each method reaches."""
    size = results.size
    n = size.dimensions[0]
    instances = range(size.instances)

    def reached(method: str, numbers: range) -> Floats:
        finals = [
            [results.runs[method, f, n, True, i]["best"][-1] for f in numbers] for i in instances
        ]
        return (np.array(finals)[..., None] <= BBOB_TARGETS).mean(axis=(1, 2))

    findings.add_table(
        f"BBOB in {n} dimensions",
        f"The share of COCO's 51 targets, from 100 to 1e-8, reached in {size.evaluations:,} "
        f"evaluations: median (least to most) of {len(instances)} instances.",
        ("method", *BBOB_GROUPS),
        (
            [m, *(spread(reached(m, g), ".0%") for g in BBOB_GROUPS.values())]
            for m in (OURS, GA, CMA)
        ),
    )
    missed = 1 - reached(OURS, range(1, 25))
    findings.measures["BBOB: the share of targets that our EARL misses"] = Measure(
        missed.tolist(), 0.05
    )


def _plot(results: Results, n: int) -> Figure:
    """Plots each method's curves on each function in n dimensions."""
    figure = Figure((13, 10), layout="constrained")
    x = np.arange(1, POINTS + 1) * results.size.evaluations / POINTS
    kinds = (
        ("best", False, "best value, usual optimum"),
        ("best", True, "best value, shifted and rotated"),
        ("diversity", True, "diversity, shifted and rotated"),
        ("wasted", True, "wasted children, shifted and rotated"),
    )
    for row, (key, moved, label) in zip(figure.subplots(4, 4, sharex=True), kinds, strict=True):
        for axes, name in zip(row, FUNCTIONS, strict=True):
            for method, colour in ROWS.items():
                draw_band(axes, x, results.curves(method, name, moved, n, key), method, colour)
            axes.set(yscale="linear" if key == "wasted" else "log", title=f"{name}, {n} dimensions")
        row[0].set_ylabel(label.replace(", ", ",\n"))
    figure.supxlabel("evaluations")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure
