"""Draws a benchmark's charts. Each planner has its own, so that any number of planners fits."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from grasp_data.records import Bools

from ..evaluate.intervals import share_interval
from ..pages.charts import Chart, chart_uri, new_axes
from ..pages.stage import SUCCESS
from .figures import measures, share
from .findings import are_chances, calibration, scored
from .result import Bench

DIFFICULTY_EDGES = (0.2, 0.4, 0.6, 0.8)
"""The difficulties at which one bin of objects ends and the next begins."""
MAX_SCORE_BINS = 6
"""The most bins into which a planner's picks are sorted by their scores."""
MIN_PICKS_PER_BIN = 10
"""The number of bins of scores is lowered until they average at least this many picks."""
MAX_LABEL_CHARS = 48
"""A longer name of a planner loses its start in a chart."""
OTHER_PLANNER_COLOUR = "#c4c4c4"

Bin = tuple[float, list[Bools]]
"""A place along a chart's x axis, and the trials there, in a group for each object."""


def ranking(bench: Bench) -> list[Chart]:
    """Charts all the planners side by side, with the best on top. One planner gets no chart."""
    if len(bench.picks) < 2:
        return []
    measure, noun = ("cleared", "Objects cleared") if bench.rounds else ("success", "Success")
    trials = {planner: measures(bench, planner)[measure] for planner in bench.picks}
    title = f"{noun}, with 95% intervals"
    axes = new_axes(title, height=0.9 + 0.42 * len(trials))
    best_first = sorted(trials, key=lambda name: -share(trials[name]))
    for row, planner in enumerate(reversed(best_first)):
        axes.plot(share_interval(trials[planner]), (row, row), color=SUCCESS, clip_on=False)
        axes.plot(share(trials[planner]), row, "o", color=SUCCESS, clip_on=False)
        label = planner if len(planner) <= MAX_LABEL_CHARS else f"...{planner[-MAX_LABEL_CHARS:]}"
        axes.text(0.01, row + 0.2, label, parse_math=False)
    axes.set(xlim=(0, 1), ylim=(-0.4, len(trials) - 0.2), yticks=[])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return [Chart(title, chart_uri(axes), "Each dot is a planner, and its line is its interval.")]


def of_planner(bench: Bench, planner: str) -> list[Chart]:
    """Charts one planner's success against its scores and, for single objects, their difficulty."""
    by_score = _by_score(bench, planner)
    return by_score if bench.rounds else [_by_difficulty(bench, planner), *by_score]


def _by_difficulty(bench: Bench, planner: str) -> Chart:
    """Charts the planner's success against the objects' difficulty, with the others' in grey."""
    title = "Success by difficulty, with 95% intervals"
    axes = new_axes(title)
    others = [name for name in bench.picks if name != planner]
    for other in others:
        bins = _difficulty_bins(bench, other)
        shares = [share(trials) for _, trials in bins]
        axes.plot([x for x, _ in bins], shares, ".-", color=OTHER_PLANNER_COLOUR)
    _plot_bins(axes, _difficulty_bins(bench, planner), "share of an object's grasps that fail")
    caption = "Difficulty counts grasps sampled all over an object, and success only the one run."
    return Chart(title, chart_uri(axes), caption + " The other planners are grey." * bool(others))


def _difficulty_bins(bench: Bench, planner: str) -> list[Bin]:
    """Groups a planner's picks by their objects' difficulty. Objects with no grasp are left out."""
    difficulty = np.array([o.difficulty for o in bench.objects])
    levels = np.where(np.isnan(difficulty), -1, np.digitize(difficulty, DIFFICULTY_EDGES))
    trials = measures(bench, planner)["success_over_plans"]
    bins = (np.flatnonzero(levels == level) for level in np.unique(levels[levels >= 0]))
    return [(difficulty[rows].mean(), [trials[row] for row in rows]) for rows in bins]


def _by_score(bench: Bench, planner: str) -> list[Chart]:
    """Charts success against the planner's score. One that offered no grasp gets no chart."""
    scores, kept = scored(bench.picks[planner])
    if not len(scores):
        return []
    title = "Do higher scores lift more often?"
    axes = new_axes(title)
    bin_count = np.clip(len(scores) // MIN_PICKS_PER_BIN, 1, MAX_SCORE_BINS)
    # Equal scores share a bin, or the order of the objects would pass for the planner's skill.
    levels = np.searchsorted(scores, scores) * bin_count // len(scores)
    if are_chances(scores):
        places = scores
        label = "the planner's score; the dotted line is a perfect one"
        axes.plot((0, 1), (0, 1), ":", color="#888888")
    else:
        places = np.linspace(0, 1, len(scores))
        label = "the rank of the planner's score"
    bins = [levels == level for level in np.unique(levels)]
    _plot_bins(axes, [(places[rows].mean(), [kept[rows]]) for rows in bins], label)
    return [Chart(title, chart_uri(axes), calibration(bench.picks[planner]))]


def _plot_bins(axes: Axes, bins: Sequence[Bin], label: str) -> None:
    """Plots each bin's share of successes with its 95% interval. `label` names the x axis."""
    shares = np.array([share(trials) for _, trials in bins])
    ends = np.reshape([share_interval(trials) for _, trials in bins], (-1, 2)).T
    places = [x for x, _ in bins]
    errors = np.abs(ends - shares)
    axes.errorbar(places, shares, errors, fmt="o-", color=SUCCESS, elinewidth=0.7, clip_on=False)
    axes.set(xlabel=label, ylabel="picks that lift", xlim=(0, 1.03), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
