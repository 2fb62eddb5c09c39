"""The step-size experiment: the 1/5 rule against SARSA, on functions and on voxel objects."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from earl.population import fitnesses
from earl.problems.step_size import ONE_FIFTH, evolve
from earl.strength import GROW, SHRINK, STATES

from ..config.settings import Settings
from ..search.genomes import GridSpace
from ..search.objective import make_sweeper
from ..search.optimiser import make_optimiser
from .findings import Claim, Findings, Measure, median, spread
from .runs import Run, Runs

REWARDS = (1, 2, 3, 4)
"""The numbers of the source's rewards, R1 to R4."""
TABLE = {
    ("Sphere", 1): (10**4, (0.72, 1.00, 0.96, 1.00)),
    ("Sphere", 5): (10**4, (0.64, 0.98, 0.94, 0.99)),
    ("Sphere", 20): (10**4, (0.50, 0.92, 0.90, 0.94)),
    ("Sphere", 80): (10**5, (0.57, 1.00, 0.99, 1.00)),
    ("Rosenbrock", 2): (10**6, (0.63, 0.99, 0.80, 1.00)),
    ("Rosenbrock", 5): (10**7, (0.77, 1.00, 0.77, 1.00)),
}
"""The source's results, by function and dimensions.

Each is its limit of generations, and its shares of runs that converge under R1 to R4.
"""
SOURCE_SLOWDOWNS = {1: (3.0, 7.0), 2: (2.0, 4.0)}
"""The range of how many times slower than the 1/5 rule SARSA should be on Sphere, by reward.

The source says 3 to 7 times for R1, and about 3 for R2.
"""
TOLERANCE = 0.1
"""A share of runs counts as reproduced if it is within this of the source's."""
RUNS_PER_LEARNER = 50
"""SARSA keeps its values through this many runs. The source does not say whether it keeps them."""
CONTROLS = ("fixed", "one-fifth", "sarsa")
"""The values of `mutation_control` that are compared on voxel objects."""


PerCell = dict[tuple[str, int, int], float]
"""A figure for each cell, by its function, its dimensions and its reward or `ONE_FIFTH`."""


@dataclass(frozen=True)
class Size:
    """How large the study is."""

    runs: int
    """The number of runs in each cell of the table, which is one problem under one rule."""
    seeds: int
    """The number of searches for voxel objects under each control."""
    voxels: dict[str, Any]
    """The settings of those searches."""


FEW_GRASPS = {"grasps": 32, "min_stable": 1, "extent": 0.1}
SIZES = {
    "quick": Size(10, 2, FEW_GRASPS | {"population": 3, "generations": 20, "grid": 8}),
    "full": Size(100, 3, FEW_GRASPS | {"population": 6, "generations": 60, "grid": 10}),
}


def _run_cell(job: tuple[str, int, int, int, int]) -> Run:
    """Runs one problem many times under one rule.

    The result has the `generations` that each run took, or -1. Its `votes` count, for each state,
    the runs after which each action had the highest value.
    """
    name, n, kind, count, runs_per_learner = job
    generations = []
    votes = np.zeros((STATES, 3))
    for seed in range(count):
        rng = np.random.default_rng([seed, n, kind])
        if seed % runs_per_learner == 0:
            values = np.zeros((STATES, 3))
        generations.append(evolve(name == "Rosenbrock", n, kind, TABLE[name, n][0], values, rng))
        visited = np.flatnonzero(np.ptp(values, axis=1))
        votes[visited, values[visited].argmax(axis=1)] += 1
    return {"generations": generations, "votes": votes.tolist()}


def _voxel_search(settings: Settings) -> Run:
    """Runs the GA with the screen's prediction as its fitness, and sweeps its last population."""
    sweeper = make_sweeper(settings)
    space = GridSpace(settings.shapes)
    optimiser = make_optimiser(settings.search, space, sweeper.setup)
    generations = 0
    while generations < settings.run.generations:
        if optimiser.started:  # Filling the first population does not count.
            generations += 1
        children = optimiser.ask()
        predicted, _ = sweeper.predict([space.solid(child.genome) for child in children])
        optimiser.tell(dict(zip(children, predicted, strict=True)))
    swept = [sweeper.evaluate((space.solid(m.genome), np.inf)).labels for m in optimiser.members]
    shares = [labels.tally.holding / labels.tally.reachable for labels in swept if labels]
    return {
        "predicted": float(fitnesses(optimiser.members).mean()),
        "swept": float(np.mean(shares)),
        "strength": optimiser.control.strength,
    }


def study(size: Size, runs: Runs) -> Findings:
    """Repeats the source's experiment, and then tries its rules in a search for voxel objects."""
    keys = [(*problem, kind) for problem in TABLE for kind in (ONE_FIFTH, *REWARDS)]
    cells = runs.each(_run_cell, {key: (*key, size.runs, RUNS_PER_LEARNER) for key in keys})
    untaught = runs.each(
        _run_cell, {(*key, "untaught"): (*key, size.runs, 1) for key in keys if key[2]}
    )
    findings = Findings(plots={"step-size.png": _plot(cells)})
    _add_convergence(cells, size, findings)
    findings.add_table(
        "Convergence without memory",
        "The same shares if SARSA starts each run untaught. The verdicts are on the table above.",
        ("problem", *(f"R{kind}" for kind in REWARDS)),
        (
            [
                f"{f} {n}-D",
                *(f"{_converged_share(untaught[f, n, kind, 'untaught']):.2f}" for kind in REWARDS),
            ]
            for f, n in TABLE
        ),
    )
    _add_policy_claim(cells, findings)
    _add_voxel_searches(size, runs, findings)
    return findings


def _converged_share(cell: Run) -> float:
    """Returns the share of a cell's runs that reached the target."""
    return float(np.mean(np.array(cell["generations"]) > 0))


def _add_convergence(
    cells: dict[tuple[str, int, int], Run], size: Size, findings: Findings
) -> None:
    """Adds the table of convergence, and the verdicts on the source's figures."""
    taken = {key: np.array(cell["generations"]) for key, cell in cells.items()}
    rates = {key: _converged_share(cell) for key, cell in cells.items()}
    medians = {key: median(v[v > 0]) if rates[key] else np.inf for key, v in taken.items()}
    slowdowns = {(f, n, kind): m / medians[f, n, ONE_FIFTH] for (f, n, kind), m in medians.items()}
    findings.add_table(
        "Convergence",
        f"Of {size.runs} runs a cell, the share that reach 1e-10 within N generations, with the "
        "source's in brackets; then the median generations of those runs, over the 1/5 rule's. "
        f"SARSA starts untaught, and keeps what it learns for {RUNS_PER_LEARNER} runs, "
        "which all count.",
        ("problem", "N", "1/5 rule: share; generations", *(f"R{kind}" for kind in REWARDS)),
        (
            [
                f"{f} {n}-D",
                f"{limit:,}",
                f"{rates[f, n, ONE_FIFTH]:.2f}; {medians[f, n, ONE_FIFTH]:,.0f}",
                *(
                    f"{rates[f, n, kind]:.2f} ({source:.2f}); {slowdowns[f, n, kind]:.1f} times"
                    for kind, source in zip(REWARDS, theirs, strict=True)
                ),
            ]
            for (f, n), (limit, theirs) in TABLE.items()
        ),
    )
    _add_convergence_claims(rates, slowdowns, findings)


def _add_convergence_claims(rates: PerCell, slowdowns: PerCell, findings: Findings) -> None:
    """Compares the shares that converge, the rewards' order and the slowdowns with the source's."""
    means = {}
    for kind in REWARDS:
        ours = np.array([rates[f, n, kind] for f, n in TABLE])
        theirs = np.array([row[kind - 1] for _, row in TABLE.values()])
        near = int((abs(ours - theirs) <= TOLERANCE + 1e-9).sum())
        means[kind] = ours.mean()
        findings.claims.append(
            Claim(
                f"R{kind}: each share is within {TOLERANCE} of the source's",
                f"mean {theirs.mean():.2f}",
                f"mean {ours.mean():.2f}; {near} of {len(TABLE)} within",
                near == len(TABLE),
            )
        )
        findings.measures[f"R{kind}: the share of runs that fail"] = Measure([1 - ours.mean()], 0.1)
    order = ", ".join(f"R{kind}" for kind in sorted(means, key=means.__getitem__))
    holds = means[1] < means[3] < min(means[2], means[4])
    findings.claims.append(
        Claim("The rewards, from worst to best", "R1, R3, then R2 and R4", order, holds)
    )
    for kind, (least, most) in SOURCE_SLOWDOWNS.items():
        found = [slowdowns[f, n, kind] for f, n in TABLE if f == "Sphere"]
        findings.claims.append(
            Claim(
                f"R{kind}: times slower than the 1/5 rule on Sphere",
                f"{least:g} to {most:g}",
                spread(found, ".1f"),
                least <= median(found) <= most,
            )
        )


def _sphere_votes(cells: dict[tuple[str, int, int], Run], kind: int) -> Any:
    """Returns (STATES, 3) the votes for each action under one reward, over all Sphere problems."""
    return np.sum([cells[f, n, kind]["votes"] for f, n in TABLE if f == "Sphere"], axis=0)


def _add_policy_claim(cells: dict[tuple[str, int, int], Run], findings: Findings) -> None:
    """Adds the verdict on whether SARSA learns to act as the 1/5 rule does."""
    rule = np.where(np.arange(STATES) < 2, SHRINK, GROW)  # States 0 and 1 are rates under a fifth.
    agreement = {
        kind: _sphere_votes(cells, kind)[np.arange(STATES), rule].sum()
        / _sphere_votes(cells, kind).sum()
        for kind in REWARDS
    }
    findings.claims.append(
        Claim(
            "A learned policy is close to the 1/5 rule: visited states of Sphere runs that agree",
            "very close, taken as 80%",
            ", ".join(f"R{kind} {share:.0%}" for kind, share in agreement.items()),
            max(agreement.values()) >= 0.8,
        )
    )


def _add_voxel_searches(size: Size, runs: Runs, findings: Findings) -> None:
    """Runs the GA on voxel objects under each of the `CONTROLS`, and adds what they find."""
    jobs = {
        ("voxels", control, seed): Settings.of(
            **size.voxels | {"method": "ga", "mutation_control": control, "seed": seed}
        )
        for control, seed in product(CONTROLS, range(size.seeds))
    }
    ended = runs.each(_voxel_search, jobs)

    def column(control: str, key: str) -> Any:
        return np.array([ended["voxels", control, seed][key] for seed in range(size.seeds)])

    findings.add_table(
        "On voxel objects",
        f"The GA evolves {size.voxels['population']} objects for {size.voxels['generations']} "
        "generations against the screen, and PyBullet sweeps the last with "
        f"{size.voxels['grasps']} grasps each. Mean fitness, lower is "
        f"harder: median (least to most) of {size.seeds} seeds.",
        ("mutation_control", "by the screen", "by PyBullet", "final strength"),
        (
            [c, *(spread(column(c, key), ".3f") for key in ("predicted", "swept", "strength"))]
            for c in CONTROLS
        ),
    )
    for control in CONTROLS[1:]:
        wins = int((column(control, "swept") < column("fixed", "swept")).sum())
        findings.claims.append(
            Claim(
                f"`{control}` finds harder voxel objects than a fixed strength",
                "on every seed",
                f"on {wins} of {size.seeds}",
                wins == size.seeds,
                target=True,
            )
        )


def _plot(cells: dict[tuple[str, int, int], Run]) -> Figure:
    """Plots the action that SARSA prefers at each success rate, against the 1/5 rule."""
    figure = Figure((12, 3.4), layout="constrained")
    rates = np.linspace(0, 1, STATES)
    for axes, kind in zip(figure.subplots(1, 4, sharey=True), REWARDS, strict=True):
        votes = _sphere_votes(cells, kind)
        seen = votes.sum(axis=1) >= 10
        shares = votes[seen] / votes[seen].sum(axis=1, keepdims=True)
        for action in range(3):
            label = "the share of runs after which this action looks best" if action == 0 else None
            axes.scatter(
                rates[seen] + 0.05,
                [action] * seen.sum(),
                500 * shares[:, action] ** 2,
                "#d55e00",
                label=label,
            )
        axes.step([0, 0.2, 1.1], [SHRINK, GROW, GROW], "k", where="post", label="the 1/5 rule")
        axes.set(title=f"R{kind}, on Sphere", xlabel="success rate", ylim=(-0.5, 2.5))
        axes.set_yticks(range(3), ("shrink", "keep", "grow"))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure
