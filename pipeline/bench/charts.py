"""A benchmark's charts. Each planner has its own, so that they read alike for two or for twenty."""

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
SCORE_BINS = 6
"""The most bins into which a planner's picks are sorted by their scores."""
FEWEST_IN_A_BIN = 10
"""With fewer picks than this for each bin of scores, there are fewer bins."""
LONGEST_LABEL = 48
"""A longer name of a planner loses its start in a chart."""
GREY = "#c4c4c4"

Bin = tuple[float, list[Bools]]
"""A place along a chart's x axis, and the trials there, in a group for each object."""


def ranking(bench: Bench) -> list[Chart]:
    """Chart all the planners side by side, from the best. One planner needs no such chart."""
    if len(bench.picks) < 2:
        return []
    measure, noun = ("cleared", "Objects cleared") if bench.rounds else ("success", "Success")
    trials = {planner: measures(bench, planner)[measure] for planner in bench.picks}
    axes = new_axes(title := f"{noun}, with 95% intervals", height=0.9 + 0.42 * len(trials))
    for row, planner in enumerate(sorted(trials, key=lambda name: -share(trials[name]))[::-1]):
        axes.plot(share_interval(trials[planner]), (row, row), color=SUCCESS, clip_on=False)
        axes.plot(share(trials[planner]), row, "o", color=SUCCESS, clip_on=False)
        label = planner if len(planner) <= LONGEST_LABEL else f"...{planner[-LONGEST_LABEL:]}"
        axes.text(0.01, row + 0.2, label, parse_math=False)
    axes.set(xlim=(0, 1), ylim=(-0.4, len(trials) - 0.2), yticks=[])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return [Chart(title, chart_uri(axes), "Each dot is a planner, and its line is its interval.")]


def of_planner(bench: Bench, planner: str) -> list[Chart]:
    """Chart one planner's success against its scores and, for single objects, their difficulty."""
    by_score = _by_score(bench, planner)
    return by_score if bench.rounds else [_by_difficulty(bench, planner), *by_score]


def _by_difficulty(bench: Bench, planner: str) -> Chart:
    axes = new_axes(title := "Success by difficulty, with 95% intervals")
    others = [name for name in bench.picks if name != planner]
    for bins in (_difficulty_bins(bench, other) for other in others):
        axes.plot([x for x, _ in bins], [share(trials) for _, trials in bins], ".-", color=GREY)
    _plot_bins(axes, _difficulty_bins(bench, planner), "share of an object's grasps that fail")
    caption = "Difficulty counts grasps sampled all over an object, and success only the one run."
    return Chart(title, chart_uri(axes), caption + " The other planners are grey." * bool(others))


def _difficulty_bins(bench: Bench, planner: str) -> list[Bin]:
    difficulty = np.array([o.difficulty for o in bench.objects])
    levels = np.where(np.isnan(difficulty), -1, np.digitize(difficulty, DIFFICULTY_EDGES))
    trials = measures(bench, planner)["success_over_plans"]
    bins = (np.flatnonzero(levels == level) for level in np.unique(levels[levels >= 0]))
    return [(difficulty[rows].mean(), [trials[row] for row in rows]) for rows in bins]


def _by_score(bench: Bench, planner: str) -> list[Chart]:
    """A planner that offered no grasp has no scores, and so no chart."""
    scores, kept = scored(bench.picks[planner])
    if not len(scores):
        return []
    axes = new_axes(title := "Do higher scores lift more often?")
    bin_count = np.clip(len(scores) // FEWEST_IN_A_BIN, 1, SCORE_BINS)
    # Equal scores share a bin, or the order of the objects would pass for the planner's skill.
    levels = np.searchsorted(scores, scores) * bin_count // len(scores)
    if are_chances(scores):
        places, label = scores, "the planner's score; the dotted line is a perfect one"
        axes.plot((0, 1), (0, 1), ":", color="#888888")
    else:
        places, label = np.linspace(0, 1, len(scores)), "the rank of the planner's score"
    bins = [levels == level for level in np.unique(levels)]
    _plot_bins(axes, [(places[rows].mean(), [kept[rows]]) for rows in bins], label)
    return [Chart(title, chart_uri(axes), calibration(bench.picks[planner]))]


def _plot_bins(axes: Axes, bins: Sequence[Bin], label: str) -> None:
    shares = np.array([share(trials) for _, trials in bins])
    ends = np.reshape([share_interval(trials) for _, trials in bins], (-1, 2)).T
    places, errors = [x for x, _ in bins], np.abs(ends - shares)
    axes.errorbar(places, shares, errors, fmt="o-", color=SUCCESS, elinewidth=0.7, clip_on=False)
    axes.set(xlabel=label, ylabel="picks that lift", xlim=(0, 1.03), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
