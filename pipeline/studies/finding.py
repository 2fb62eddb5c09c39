"""Runs five builds against `scorer` for equal CPU time, and tests what each stores in MuJoCo."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from grasp_data import GraspObject

from ..config.planner import MOST_CHILDREN
from ..config.settings import Settings
from ..evaluate.evaluator import Evaluator
from ..evaluate.replays import stored_body
from ..planners.calling import Planner
from ..runtime.journal import NoJournal
from ..runtime.workers import in_this_process
from ..search.genomes import shape_space
from ..search.inheritance import Families
from ..search.objective import make_sweeper
from ..search.planner_evolution import PlannerEvolution
from .findings import COLOURS, Claim, Findings, Measure, draw_band, spread
from .part_folders import write_parts
from .replaying import Replays, total
from .runs import Run, Runs, finals, stem

EARL = "EARL"
RANDOM = "random search"
GA = "GA"
NO_POLICY = "EARL without its policy"
NO_EVOLUTION = "the screen with no evolution"
ARMS: dict[str, dict[str, Any]] = {
    EARL: {},
    RANDOM: {"method": "random"},
    GA: {"method": "ga"},
    NO_POLICY: {"method": "ga", "screen": True},
    NO_EVOLUTION: {"method": "random", "screen": True},
}
"""The settings in which each arm, one of the searches compared, differs from the default."""
BUILD = {
    "planner": "scorer",
    "refusal_weight": 1.0,
    "engine": "fast",
    "grasps": 32,
    "placements": 1,
}
"""The settings of every build. Its labels are few, since the study tests the objects itself."""
ONE_ROUND = 1e-6
"""The CPU seconds of a generation whose time is gone already. It still gets one round."""
TUNING_SEED = 100
"""The seed on which the GA is tuned, which no measured run uses."""
COLUMNS = (
    ("mujoco", "failures in MuJoCo", ".2f"),
    ("pybullet", "in PyBullet", ".2f"),
    ("solvable", "a grasp exists", ".2f"),
    ("other", "its chance", ".2f"),
    ("confirmed", "confirmed", ".0f"),
    ("families", "their families", ".0f"),
    ("strictly", "fail half of all picks", ".0f"),
    ("picks", "plans", ".0f"),
)
"""Each column of the table: its key in a run's result, its heading and its number format."""


@dataclass(frozen=True)
class Size:
    """How large the study is."""

    seeds: int
    cpu_minutes: float
    """The CPU time of each search."""
    best: int = 16
    """How many of a build's first objects give its share of failures."""
    placements: int = 12
    """The placements at which each is tested at the end. An earlier check has half as many."""
    stored: int = 160
    """The `population` of a build whose objects are all tested, to count those confirmed."""
    checks: tuple[float, ...] = (0.125, 0.25, 0.5, 1.0)
    """The shares of the time at which a generation is stored, and its best are tested."""
    strengths: tuple[float, ...] = (1.0, 2.0, 4.0)
    """The strengths of mutation among which the GA's is tuned."""
    tuning: float = 0.25
    """The share of the time that a run has when it tunes the GA."""
    arms: tuple[str, ...] = tuple(ARMS)
    confirmed_arms: tuple[str, ...] = (EARL, RANDOM, GA, NO_POLICY)
    """The arms of which every stored object is tested. That costs about as much as the search."""
    settings: dict[str, Any] = field(default_factory=lambda: {"genome": "parts"})


SIZES = {
    "quick": Size(1, 0.3, 2, 4, 4, (1.0,), (1.5,)),
    "short": Size(2, 4, 4, 8, 32, (0.5, 1.0), (1.5,)),
    "full": Size(3, 20),
    "voxels": Size(
        3, 20, checks=(0.25, 1.0), arms=(EARL, RANDOM, NO_POLICY), settings={"genome": "voxels"}
    ),
}

Job = tuple[Size, Settings, bool, Path]
"""A run's size and settings, whether all its objects are tested, and the folder for its best."""


def job(size: Size, runs: Runs, arm: str, seed: int, **own: Any) -> Job:
    """Returns what `run_arm` needs for one arm and seed, with any settings of its `own`."""
    confirms = arm in size.confirmed_arms
    population = size.stored if confirms else min(size.stored, MOST_CHILDREN)
    values = BUILD | {"population": population} | size.settings | ARMS[arm] | own
    folder = runs.folder / "objects" / stem((arm, seed))
    return size, Settings.of(**values, seed=seed), confirms, folder


def study(size: Size, runs: Runs) -> Findings:
    """Runs each arm on each seed, and compares how hard the objects are that they store."""
    tuned = {"mutation_strength": _best_ga_strength(size, runs)} if GA in size.arms else {}
    jobs = {
        (arm, seed): job(size, runs, arm, seed, **tuned if arm == GA else {})
        for arm in size.arms
        for seed in range(size.seeds)
    }
    ended = runs.each(run_arm, jobs)
    arms = {arm: [ended[arm, seed] for seed in range(size.seeds)] for arm in size.arms}

    findings = Findings(plots={"finding.png": _plot(arms)})
    _add_table(size, arms, tuned.get("mutation_strength"), findings)
    _add_claims(arms, findings)
    return findings


def _add_table(
    size: Size, arms: dict[str, list[Run]], strength: float | None, findings: Findings
) -> None:
    """Adds the table of the arms' final figures. `strength` is the GA's strength of mutation."""
    findings.add_table(
        "Arms",
        f"The genome is `{size.settings['genome']}`, and CPU time includes learning. A build's "
        f"first {size.best} objects get {size.placements} picks each at fresh placements, and "
        "failures are shares of those where a grasp exists. That grasp's chance is from new "
        f"trials, where the planner failed. Of the {size.stored} unlike objects that it stores, "
        "those are confirmed that have a grasp at a third of their fresh placements, and fail "
        "half of those picks in MuJoCo. "
        + (f"The GA's `mutation_strength` is {strength:g}. " if strength else "")
        + f"Median (least to most) over {size.seeds} seed(s).",
        ("arm", "CPU minutes", *(heading for _, heading, _ in COLUMNS)),
        (
            [arm, f"{finals(arms[arm], 'seconds').mean() / 60:.1f}"]
            + [spread(finals(arms[arm], k), f) if k in arms[arm][0] else "" for k, _, f in COLUMNS]
            for arm in arms
        ),
    )


def _add_claims(arms: dict[str, list[Run]], findings: Findings) -> None:
    """Adds the verdicts on our targets for EARL against the other arms."""
    earl_share = finals(arms[EARL], "mujoco").mean()
    random_share = finals(arms[RANDOM], "mujoco").mean()
    counts = finals(arms[EARL], "confirmed")

    def times_that_of(arm: str) -> float:
        return float(counts.sum() / max(finals(arms[arm], "confirmed").sum(), 1))

    targets = {
        "The share of picks that fail on EARL's best": (0.5, earl_share),
        "That, over random search's": (2, earl_share / max(random_share, 0.01)),
        "Objects confirmed, over random search's or 1": (5, times_that_of(RANDOM)),
        "Objects confirmed in a run": (100, counts.mean()),
        "Their families": (25, finals(arms[EARL], "families").mean()),
    }
    if NO_POLICY in arms:
        targets["Objects confirmed, over those with no policy or 1"] = 1.5, times_that_of(NO_POLICY)
    if GA in arms:
        sooner = saving(arms[EARL], arms[GA])
        targets["Times sooner that EARL reaches the GA's final share"] = 2, sooner
    for text, (target, found) in targets.items():
        claim = Claim(text, f"{target:g}", f"{found:.2f}", found >= target, target=True)
        findings.claims.append(claim)
    lifted = 1 - finals(arms[EARL], "mujoco")
    findings.measures["EARL: the share of picks that succeed"] = Measure(lifted.tolist(), 0.15)


def _best_ga_strength(size: Size, runs: Runs) -> float:
    """Returns the strength of mutation with which the GA does best, on a seed of its own."""
    if len(size.strengths) == 1:
        return size.strengths[0]
    short = replace(size, checks=(size.tuning,), confirmed_arms=())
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


def run_arm(job: Job) -> Run:
    """Runs one build, with a generation for each check, and returns the figures of its objects.

    Its best objects are written as a folder of parts.
    """
    size, settings, confirms, folder = job
    planner = Planner(str(settings.planning.planner))
    planner.load()
    evaluator = Evaluator(make_sweeper(settings), in_this_process, NoJournal())
    families = Families(shape_space(settings.shapes), ())
    evolution = PlannerEvolution(settings, evaluator, families, planner, resuming=False)
    search = evolution.search
    known: dict[str, Replays] = {}

    def replays(o: GraspObject) -> Replays:
        return known.setdefault(o.id, Replays([evolution.picker], o.id, stored_body(o)))

    rows = []
    evolution.advance()
    for check in size.checks:
        evolution.advance(max(60 * check * size.cpu_minutes - search.seconds, ONE_ROUND))
        best = evolution.objects[: size.best]
        placements = size.placements if check == size.checks[-1] else (size.placements + 1) // 2
        counts = total([replays(o).counts(placements) for o in best])
        rows.append(
            {
                "checks": check,
                "seconds": search.seconds,
                "mujoco": float(counts.mujoco[0] / max(counts.solvable, 1)),
                "pybullet": float(counts.pybullet[0] / max(counts.solvable, 1)),
                "solvable": counts.solvable / placements / len(best),
            }
        )
    write_parts(folder, list(map(stored_body, best)))

    run: Run = {key: [row[key] for row in rows] for key in rows[0]}
    others = [chance for o in best for chance in replays(o).other_chances()]
    run["other"] = sum(others) / len(others) if others else np.nan
    if confirms:
        verdicts = [(o, replays(o).verdict(size.placements)) for o in evolution.objects]
        confirmed = [o for o, verdict in verdicts if verdict.fails_half_of_solvable]
        run["confirmed"] = len(confirmed)
        run["strictly"] = sum(verdict.fails_half_of_all for _, verdict in verdicts)
        run["families"] = len({o.family for o in confirmed})
    return run | {"picks": search.cost.picks}


def _plot(arms: dict[str, list[Run]]) -> Figure:
    """Plots each arm's share of failures against CPU time."""
    figure = Figure((6, 4.2), layout="constrained")
    axes = figure.subplots()
    colours = COLOURS | {NO_POLICY: "#56b4e9", NO_EVOLUTION: "#009e73"}
    for arm, runs in arms.items():
        minutes = np.median([run["seconds"] for run in runs], axis=0) / 60
        draw_band(axes, minutes, [run["mujoco"] for run in runs], arm, colours[arm])
        axes.lines[-1].set_marker("o")
    axes.set(xlabel="CPU minutes", ylabel="failures on the best objects, in MuJoCo", ylim=(0, 1))
    axes.legend(frameon=False)
    return figure
