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

EARL, RANDOM, GA = "EARL", "random search", "GA"
ABLATIONS: dict[str, dict[str, Any]] = {
    "EARL without its policy": {"method": "ga", "screen": True},
    "the surrogate with no evolution": {"method": "random", "screen": True},
}
ARMS = {EARL: {}, RANDOM: {"method": "random"}, GA: {"method": "ga"}, **ABLATIONS}
TUNING_SEED = 100
NOMINATED = 0.3
"""The `failure` from which the search takes an object to be hard."""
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
"""Of the table: a run's key, its heading and its format."""


@dataclass(frozen=True)
class Size:
    seeds: int
    cpu_minutes: float
    best: int = 16
    placements: int = 12
    """Of each object at the end. An earlier check has half as many."""
    most: int = 400
    """Nominated objects that are tested, to be counted."""
    checks: tuple[float, ...] = (0.125, 0.25, 0.5, 1.0)
    """The shares of the time at which an arm's best are tested."""
    strengths: tuple[float, ...] = (1.0, 2.0, 4.0)
    """Of mutation, over which the GA is tuned."""
    tuning: float = 0.25
    ablations: float = 0.5
    """The shares of the time that those runs have."""
    arms: tuple[str, ...] = tuple(ARMS)
    settings: dict[str, Any] = field(default_factory=lambda: {"genome": "parts"})


TINY = {"genome": "parts", "population": 4}
SIZES = {
    "quick": Size(1, 0.3, 2, 4, 2, (1.0,), (1.0,), ablations=1, settings=TINY),
    "short": Size(2, 4, 4, 8, 16, (0.5, 1.0), (1.0,)),
    "full": Size(3, 20),
    "voxels": Size(1, 20, checks=(0.25, 1.0), arms=(EARL, RANDOM), settings={"genome": "voxels"}),
}


def job(size: Size, runs: Runs, arm: str, seed: int, **own: Any) -> tuple[Size, Settings, Path]:
    """Only EARL's and random search's objects are counted, as that costs half a search."""
    if arm in ABLATIONS:
        size = replace(size, checks=tuple(c for c in size.checks if c <= size.ablations))
    size = size if arm in (EARL, RANDOM) else replace(size, most=0)
    values = {"planner": "scorer", "refusal_weight": 1.0} | size.settings | ARMS[arm] | own
    return size, Settings.of(**values, seed=seed), runs.folder / "objects" / stem((arm, seed))


def study(size: Size, runs: Runs) -> Findings:
    strength = _tuned(size, runs) if GA in size.arms else 1.0
    jobs = {
        (arm, seed): job(size, runs, arm, seed, mutation_strength=strength if arm == GA else 1)
        for arm in size.arms
        for seed in range(size.seeds)
    }
    ended = runs.each(run_arm, jobs)
    arms = {arm: [ended[arm, seed] for seed in range(size.seeds)] for arm in size.arms}

    def last(arm: str, key: str) -> Any:
        return np.array([np.ravel(run[key])[-1] for run in arms[arm]])

    findings = Findings(plots={"finding.png": _plot(arms)})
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
            [arm, f"{last(arm, 'seconds').mean() / 60:.1f}"]
            + [spread(last(arm, k), f) if k in arms[arm][0] else "" for k, _, f in COLUMNS]
            for arm in arms
        ),
    )
    ours, random = (last(arm, "mujoco").mean() for arm in (EARL, RANDOM))
    many, few = (last(arm, "confirmed").sum() for arm in (EARL, RANDOM))
    targets = {
        "The share of picks that fail on EARL's best": (0.5, ours),
        "That, over random search's": (2, ours / max(random, 0.01)),
        "Objects confirmed, over random search's or 1": (5, many / max(few, 1)),
    }
    if GA in arms:
        sooner = saving(arms[EARL], arms[GA])
        targets["Times sooner that EARL reaches the GA's final share"] = 2, sooner
    for text, (target, found) in targets.items():
        findings.claims.append(Claim(text, f"{target:g}", f"{found:.2f}", found >= target, True))
    lifted = 1 - last(EARL, "mujoco")
    findings.measures["EARL: the share of picks that succeed"] = Measure(lifted.tolist(), 0.15)
    return findings


def _tuned(size: Size, runs: Runs) -> float:
    """The GA's strength of mutation that does best, on a seed of its own."""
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
    """The baseline's time over that of the first check that has its final share; 0 if none has.

    One seed's share is too noisy for this, so it takes their means.
    """
    ours, theirs = (np.mean([run["mujoco"] for run in each], axis=0) for each in (runs, baseline))
    reached = np.flatnonzero(ours >= theirs[-1])
    return float(baseline[0]["checks"][-1] / runs[0]["checks"][reached[0]]) if len(reached) else 0.0


def run_arm(job: tuple[Size, Settings, Path]) -> Run:
    """Its figures at each check. Its best objects are written as a folder of parts."""
    size, s, folder = job
    picker = Picker(Planner(str(s.planning.planner)), setup_of(s.physics))
    picker.planner.load()
    space = shape_space(s.shapes)
    families = Families(space, ())
    search = PlannerSearch(s.search, s.planning, families, picker, in_this_process, NoJournal())

    @cache
    def replays(one: Candidate) -> Replays:
        return Replays([picker], space.name(one.genome), space.solid(one.genome).body)

    rows, children = [], search.round()
    for check in size.checks:
        while search.seconds < 60 * check * size.cpu_minutes:
            children += search.round()
        best, nominated = search.best(size.best), search.harder_than(NOMINATED)
        placements = size.placements if check == size.checks[-1] else -(-size.placements // 2)
        counts = total([replays(one).counts(placements) for one in best])
        rows.append(
            {
                "checks": check,
                "seconds": search.seconds,
                "mujoco": float(counts.mujoco[0] / max(counts.solvable, 1)),
                "pybullet": float(counts.pybullet[0] / max(counts.solvable, 1)),
                "solvable": counts.solvable / placements / len(best),
                "families": len({one.founder.tobytes() for one in best}),
                "nominated": len(nominated),
            }
        )
    write_parts(folder, [space.solid(one.genome).body for one in best])
    run: Run = {key: [row[key] for row in rows] for key in rows[0]}
    others = [chance for one in best for chance in replays(one).other_chances()]
    run["other"] = sum(others) / len(others) if others else np.nan
    if size.most:
        tested = map(replays, nominated[: size.most])
        run["confirmed"] = sum(one.fails_half(size.placements) for one in tested)
    late = [one.earned[0] > 0 for one in children[len(children) // 2 :]]
    return run | {"late": float(np.mean(late)), "picks": search.picking.cost.picks}


def _plot(arms: dict[str, list[Run]]) -> Figure:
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
