"""Runs five searches against `scorer` for equal CPU time, and tests what each finds in MuJoCo."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..config.settings import Settings
from ..evaluate.picking import Picker
from ..evaluate.simulation import setup_of
from ..planners.calling import Planner
from ..runtime.journal import NoJournal
from ..runtime.workers import in_this_process
from ..search.genomes import shape_space
from ..search.inheritance import Families
from ..search.planner_search import PlannerSearch
from ..search.racing import Candidate
from .findings import COLOURS, Claim, Findings, Measure, draw_band, spread
from .part_folders import write_parts
from .replaying import Replays, total
from .runs import Run, Runs, stem

EARL = "EARL"
RANDOM = "random search"
GA = "GA"
ABLATIONS: dict[str, dict[str, Any]] = {
    "EARL without its policy": {"method": "ga", "screen": True},
    "the surrogate with no evolution": {"method": "random", "screen": True},
}
"""The settings of the arms that each lack one part of EARL."""
ARMS = {EARL: {}, RANDOM: {"method": "random"}, GA: {"method": "ga"}, **ABLATIONS}
"""The settings in which each arm, one of the searches compared, differs from the default."""
TUNING_SEED = 100
"""The seed on which the GA is tuned, which no measured run uses."""
NOMINATION_FAILURE = 0.3
"""A search nominates an object as hard if its `Candidate.failure` is at least this."""
COLUMNS = (
    ("mujoco", "failures in MuJoCo", ".2f"),
    ("pybullet", "in PyBullet", ".2f"),
    ("solvable", "a grasp exists", ".2f"),
    ("other", "its chance", ".2f"),
    ("families", "families", ".0f"),
    ("nominated", "nominated", ".0f"),
    ("confirmed", "confirmed", ".0f"),
    ("late", "failures of later children", ".2f"),
    ("picks", "picks", ".0f"),
)
"""Each column of the table: its key in a run's result, its heading and its number format."""


@dataclass(frozen=True)
class Size:
    """How large the study is."""

    seeds: int
    cpu_minutes: float
    """The CPU time of each search."""
    best: int = 16
    """How many of a search's best objects are tested."""
    placements: int = 12
    """The placements at which each is tested at the end. An earlier check has half as many."""
    most: int = 400
    """The most nominated objects that are tested, to count how many are confirmed."""
    checks: tuple[float, ...] = (0.125, 0.25, 0.5, 1.0)
    """The shares of the time at which an arm's best are tested."""
    strengths: tuple[float, ...] = (1.0, 2.0, 4.0)
    """The strengths of mutation among which the GA's is tuned."""
    tuning: float = 0.25
    """The share of the time that a run has when it tunes the GA."""
    ablations: float = 0.5
    """The share of the time that an ablation has."""
    arms: tuple[str, ...] = tuple(ARMS)
    settings: dict[str, Any] = field(default_factory=lambda: {"genome": "parts"})


TINY_SETTINGS = {"genome": "parts", "population": 4}
SIZES = {
    "quick": Size(1, 0.3, 2, 4, 2, (1.0,), (1.0,), ablations=1, settings=TINY_SETTINGS),
    "short": Size(2, 4, 4, 8, 16, (0.5, 1.0), (1.0,)),
    "full": Size(3, 20),
    "voxels": Size(1, 20, checks=(0.25, 1.0), arms=(EARL, RANDOM), settings={"genome": "voxels"}),
}


def job(size: Size, runs: Runs, arm: str, seed: int, **own: Any) -> tuple[Size, Settings, Path]:
    """Returns what `run_arm` needs for one arm and seed, with any settings of its `own`.

    Only EARL's and random search's nominations are tested, since that costs half a search.
    """
    if arm in ABLATIONS:
        size = replace(size, checks=tuple(c for c in size.checks if c <= size.ablations))
    size = size if arm in (EARL, RANDOM) else replace(size, most=0)
    values = {"planner": "scorer", "refusal_weight": 1.0} | size.settings | ARMS[arm] | own
    return size, Settings.of(**values, seed=seed), runs.folder / "objects" / stem((arm, seed))


def study(size: Size, runs: Runs) -> Findings:
    """Runs each arm on each seed, and compares how hard the objects are that they find."""
    strength = _best_ga_strength(size, runs) if GA in size.arms else 1.0
    jobs = {
        (arm, seed): job(size, runs, arm, seed, mutation_strength=strength if arm == GA else 1)
        for arm in size.arms
        for seed in range(size.seeds)
    }
    ended = runs.each(run_arm, jobs)
    arms = {arm: [ended[arm, seed] for seed in range(size.seeds)] for arm in size.arms}

    findings = Findings(plots={"finding.png": _plot(arms)})
    _add_table(size, arms, strength, findings)
    _add_claims(arms, findings)
    return findings


def _finals(runs: Sequence[Run], key: str) -> Any:
    """Returns each run's figure of this name, as it was at the last check."""
    return np.array([np.ravel(run[key])[-1] for run in runs])


def _add_table(size: Size, arms: dict[str, list[Run]], strength: float, findings: Findings) -> None:
    """Adds the table of the arms' final figures. `strength` is the GA's strength of mutation."""
    findings.add_table(
        "Arms",
        f"The genome is `{size.settings['genome']}`, and CPU time includes learning. An arm's "
        f"{size.best} best objects that are unlike each other get {size.placements} picks each at "
        "fresh placements, and failures are shares of those where a grasp exists. That grasp's "
        "chance is from new trials, where the planner failed. The search "
        "nominates the objects, unlike each other, that it takes to be hard. Those are confirmed "
        "that then fail half of all their fresh picks in MuJoCo. "
        + f"The GA's `mutation_strength` is {strength:g}. " * (GA in size.arms)
        + f"Median (least to most) over {size.seeds} seed(s).",
        ("arm", "CPU minutes", *(heading for _, heading, _ in COLUMNS)),
        (
            [arm, f"{_finals(arms[arm], 'seconds').mean() / 60:.1f}"]
            + [spread(_finals(arms[arm], k), f) if k in arms[arm][0] else "" for k, _, f in COLUMNS]
            for arm in arms
        ),
    )


def _add_claims(arms: dict[str, list[Run]], findings: Findings) -> None:
    """Adds the verdicts on our targets for EARL against the other arms."""
    earl_share = _finals(arms[EARL], "mujoco").mean()
    random_share = _finals(arms[RANDOM], "mujoco").mean()
    earl_count = _finals(arms[EARL], "confirmed").sum()
    random_count = _finals(arms[RANDOM], "confirmed").sum()
    targets = {
        "The share of picks that fail on EARL's best": (0.5, earl_share),
        "That, over random search's": (2, earl_share / max(random_share, 0.01)),
        "Objects confirmed, over random search's or 1": (5, earl_count / max(random_count, 1)),
    }
    if GA in arms:
        sooner = saving(arms[EARL], arms[GA])
        targets["Times sooner that EARL reaches the GA's final share"] = 2, sooner
    for text, (target, found) in targets.items():
        claim = Claim(text, f"{target:g}", f"{found:.2f}", found >= target, target=True)
        findings.claims.append(claim)
    lifted = 1 - _finals(arms[EARL], "mujoco")
    findings.measures["EARL: the share of picks that succeed"] = Measure(lifted.tolist(), 0.15)


def _best_ga_strength(size: Size, runs: Runs) -> float:
    """Returns the strength of mutation with which the GA does best, on a seed of its own."""
    if len(size.strengths) == 1:
        return size.strengths[0]
    short = replace(size, checks=(size.tuning,))
    jobs = {
        ("tuning", s): job(short, runs, GA, TUNING_SEED, mutation_strength=s)
        for s in size.strengths
    }
    ended = runs.each(run_arm, jobs)
    return max(ended, key=lambda key: ended[key]["mujoco"][-1])[1]


def saving(runs: Sequence[Run], baseline: Sequence[Run]) -> float:
    """Returns how many times sooner these runs reach the baseline's final share of failures.

    It is 0 if they never do. One seed's share is too noisy for this, so the seeds are averaged.
    """
    ours, theirs = (np.mean([run["mujoco"] for run in each], axis=0) for each in (runs, baseline))
    reached = np.flatnonzero(ours >= theirs[-1])
    return float(baseline[0]["checks"][-1] / runs[0]["checks"][reached[0]]) if len(reached) else 0.0


def run_arm(job: tuple[Size, Settings, Path]) -> Run:
    """Runs one search, and returns its figures at each check.

    Its best objects are written as a folder of parts.
    """
    size, settings, folder = job
    picker = Picker(Planner(str(settings.planning.planner)), setup_of(settings.physics))
    picker.planner.load()
    space = shape_space(settings.shapes)
    families = Families(space, ())
    search = PlannerSearch(
        settings.search, settings.planning, families, picker, in_this_process, NoJournal()
    )

    @cache
    def replays(candidate: Candidate) -> Replays:
        return Replays([picker], space.name(candidate.genome), space.solid(candidate.genome).body)

    rows = []
    children = search.round()
    for check in size.checks:
        while search.seconds < 60 * check * size.cpu_minutes:
            children += search.round()
        best = search.best(size.best)
        nominated = search.harder_than(NOMINATION_FAILURE)
        placements = size.placements if check == size.checks[-1] else (size.placements + 1) // 2
        counts = total([replays(candidate).counts(placements) for candidate in best])
        rows.append(
            {
                "checks": check,
                "seconds": search.seconds,
                "mujoco": float(counts.mujoco[0] / max(counts.solvable, 1)),
                "pybullet": float(counts.pybullet[0] / max(counts.solvable, 1)),
                "solvable": counts.solvable / placements / len(best),
                "families": len({candidate.founder.tobytes() for candidate in best}),
                "nominated": len(nominated),
            }
        )
    write_parts(folder, [space.solid(candidate.genome).body for candidate in best])

    run: Run = {key: [row[key] for row in rows] for key in rows[0]}
    others = [chance for candidate in best for chance in replays(candidate).other_chances()]
    run["other"] = sum(others) / len(others) if others else np.nan
    if size.most:
        tested = map(replays, nominated[: size.most])
        run["confirmed"] = sum(candidate.fails_half(size.placements) for candidate in tested)
    # Whether each child of the search's second half failed at its first pick.
    late = [candidate.earned[0] > 0 for candidate in children[len(children) // 2 :]]
    return run | {"late": float(np.mean(late)), "picks": search.picking.cost.picks}


def _plot(arms: dict[str, list[Run]]) -> Figure:
    """Plots each arm's share of failures, and its nominations, against CPU time."""
    figure = Figure((10, 4.2), layout="constrained")
    colours = COLOURS | dict(zip(ABLATIONS, ("#56b4e9", "#009e73"), strict=True))
    labels = {"mujoco": "failures on the best objects, in MuJoCo", "nominated": "objects nominated"}
    for axes, (key, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        for arm, runs in arms.items():
            minutes = np.median([run["seconds"] for run in runs], axis=0) / 60
            draw_band(axes, minutes, [run[key] for run in runs], arm, colours[arm])
            axes.lines[-1].set_marker("o")
        axes.set(xlabel="CPU minutes", ylabel=label, ylim=(0, 1 if key == "mujoco" else None))
    axes.legend(frameon=False)
    return figure
