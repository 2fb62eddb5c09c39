"""The neuroevolution post's GA, EARL and CMA-ES on three control tasks, at equal episodes."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..runtime.workers import in_this_process
from .findings import (
    COLOURS,
    Claim,
    Findings,
    Measure,
    draw_band,
    median,
    spread,
)
from .rollouts import METHODS, UNSEEN, Search, evolve
from .runs import Run, Runs

CART = "CartPole-v1"
LANDER = "LunarLander-v3"
WALKER = "BipedalWalker-v3"
TARGETS = {CART: 475, LANDER: 200, WALKER: 300}
"""The return at which Gymnasium counts each task as solved."""


class PostResult(NamedTuple):
    """How far the post's GA got on a task, by its author's logs."""

    level: int
    """A return that the best of a generation reached."""
    window: int
    """The number of generations over which we average our best, to compare it with that."""
    episodes: int
    """The episodes that the post's GA took to get there."""


POST = {
    CART: PostResult(level=500, window=1, episodes=4560),
    LANDER: PostResult(level=200, window=10, episodes=17650),
    WALKER: PostResult(level=260, window=10, episodes=500_000),
}


@dataclass(frozen=True)
class Size:
    """How large the study is."""

    seeds: int
    episodes: dict[str, int]
    """Each search's budget of episodes, by task."""
    rollouts: int = 1
    """The number of episodes that are averaged for each fitness."""
    methods: tuple[str, ...] = METHODS
    """The methods that are run on each task."""
    refines_after: int | None = None
    """The number of episodes after which training turns from the shaped task to the unchanged one.

    Only EARL can do that, so a size that sets this must have no other method.
    """


SIZES = {
    "quick": Size(1, {CART: 1000, LANDER: 600, WALKER: 200}),
    "full": Size(3, {CART: 1000, LANDER: 10_000, WALKER: 3000}),
    "long": Size(1, {WALKER: 50_000}, methods=("EARL",), refines_after=6000),
}


def study(size: Size, runs: Runs) -> Findings:
    """Evolves a network for each task with each method, and scores it on unseen seeds."""
    searches = {
        (task, method, seed): Search(
            task, episodes, method, seed, size.rollouts, size.refines_after
        )
        for task, episodes in size.episodes.items()
        for seed in range(size.seeds)
        for method in size.methods
    }
    # The searches run here, one at a time, and each spreads its episodes over the workers.
    ended = runs.each(partial(evolve, runs), searches, in_this_process)
    results = {
        task: {m: [ended[task, m, seed] for seed in range(size.seeds)] for m in size.methods}
        for task in size.episodes
    }
    findings = Findings(plots={"neuroevolution.png": _plot(results)})
    rows = []
    for task, episodes in size.episodes.items():
        if "GA" in size.methods:
            findings.claims.append(_posts_claim(task, episodes, results[task]["GA"]))
        for method, seeds in results[task].items():
            scores = [run["score"] for run in seeds]
            seconds = spread([run["seconds"] for run in seeds], ".0f")
            rows.append((task, f"{episodes:,}", method, spread(scores, ".0f"), seconds))
            if method == "EARL":
                text = f"{task}: EARL's champion after {episodes:,} episodes"
                holds = median(scores) >= TARGETS[task]
                findings.claims.append(
                    Claim(text, str(TARGETS[task]), spread(scores, ".0f"), holds, target=True)
                )
                findings.measures[f"{text}, negated"] = Measure([-s for s in scores], 50)
    findings.add_table(
        "Champions",
        f"Mean return on {UNSEEN} unseen seeds of the unchanged task: median (least to most) of "
        f"{size.seeds} runs, with {size.rollouts} episode(s) for each fitness. A claim of the "
        "post's counts as reproduced within twice its episodes. The folder `champions` has each "
        "one's weights, and an animation of its median episode.",
        ("task", "episodes", "method", "return", "CPU seconds in episodes"),
        rows,
    )
    return findings


def _posts_claim(task: str, episodes: int, runs: list[Run]) -> Claim:
    """Returns the verdict on whether these runs of the GA were about as quick as the post's."""
    level, window, theirs = POST[task]
    needed = [_episodes_to(run, level, window) for run in runs]
    return Claim(
        f"{task}: episodes until the best of the post's GA reaches {level}",
        f"{theirs:,}",
        f"{spread(needed, '.0f')}, in runs of {episodes:,}",
        median(needed) <= 2 * theirs,
    )


def _episodes_to(run: Run, level: float, window: int) -> float:
    """Returns the episodes until the best return, averaged over `window` generations, is `level`.

    It is infinite if the run never gets there.
    """
    ends = range(window, len(run["best"]) + 1)
    reaching = (
        run["episodes"][i - 1] for i in ends if np.mean(run["best"][i - window : i]) >= level
    )
    return float(next(reaching, np.inf))


def _plot(results: dict[str, dict[str, list[Run]]]) -> Figure:
    """Plots the best and the mean training return on each task against episodes."""
    figure = Figure((4.2 * len(results), 6.5), layout="constrained")
    grid = figure.subplots(2, len(results), sharex="col", squeeze=False)
    for column, (task, methods) in zip(grid.T, results.items(), strict=True):
        for axes, key in zip(column, ("best", "mean"), strict=True):
            for method, seeds in methods.items():
                x = np.linspace(seeds[0]["episodes"][0], min(r["episodes"][-1] for r in seeds), 200)
                curves = [np.interp(x, run["episodes"], run[key]) for run in seeds]
                draw_band(axes, x, curves, method, COLOURS[method])
            axes.set(title=task, ylabel=f"{key} training return")
    figure.supxlabel("episodes")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
