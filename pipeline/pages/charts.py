"""Draws the charts of a search's report, and has what the charts of other pages share."""

import base64
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from grasp_data.picks import RESULTS

from ..wording import outcome_words
from .stage import FAILURE, SUCCESS

History = Sequence[dict[str, Any]]
"""The figures of each generation of a search, as its manifest stores them."""

_OUTCOME_COLOURS = (
    SUCCESS,
    *("#5e3c99", "#b2abd2", "#f2b134", FAILURE, "#444444"),  # It moved too far, or lost contact.
    *("#7a2e0e", "#f6d55c", "#ee8866"),  # It left the gripper.
    *("#009e73", "#cc79a7", "#999999"),  # It was never gripped, or the solver failed.
)
"""A colour for each `Outcome`, in their order."""


class Chart(NamedTuple):
    """A chart, as a page shows it."""

    title: str
    uri: str
    """The picture itself, encoded as a data URI."""
    caption: str
    """A sentence that says how to read the chart."""


def charts(history: History) -> list[Chart]:
    """Charts a search from generation to generation."""
    kinds = [
        (
            "How the labelled grasps end",
            _plot_outcomes,
            "The share of each generation's grasps that hold, and how the others fail.",
        ),
        (
            "Fitness (lower is harder)",
            _plot_fitness,
            "What the search minimises: the mean over the objects, and that of the hardest.",
        ),
        (
            "Similarity between objects",
            _plot_similarity,
            "The lower the similarity, the more varied the objects are.",
        ),
        (
            "Children kept and wasted",
            _plot_children,
            "How many children the search tried in each generation, and how many it kept.",
        ),
    ]
    if "planner" in history[0]:
        caption = "The share of picks that lift, are dropped, collide or have no grasp offered."
        kinds.insert(0, ("How the planner's picks end", _plot_picks, caption))
    drawn = []
    for title, draw, caption in kinds:
        axes = new_axes(title)
        draw(axes, history)
        axes.set_xlabel("generation")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, frameon=False)
        drawn.append(Chart(title, chart_uri(axes), caption))
    return drawn


def _column(history: History, key: str) -> list[float]:
    return [stats[key] for stats in history]


def _plot_fitness(axes: Axes, history: History) -> None:
    axes.plot(_column(history, "mean_fitness"), ".-", color=SUCCESS, label="mean")
    axes.plot(_column(history, "best_fitness"), ".-", color=FAILURE, label="hardest")


def _plot_similarity(axes: Axes, history: History) -> None:
    axes.plot(_column(history, "max_overlap"), ".-", color=FAILURE, label="closest pair")
    axes.plot(_column(history, "mean_overlap"), ".-", color=SUCCESS, label="mean pair")
    axes.set(ylabel="similarity, from 0 to 1", ylim=(0, 1))


def _plot_children(axes: Axes, history: History) -> None:
    wasted = np.array(_column(history, "wasted"))
    kept = np.array([sum(stats["survivors"].values()) for stats in history])
    axes.bar(range(len(history)), kept, color=SUCCESS, label="kept")
    axes.bar(range(len(history)), wasted, bottom=kept, color=FAILURE, label="wasted")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def _plot_outcomes(axes: Axes, history: History) -> None:
    bottom = np.zeros(len(history))
    for outcome, colour in zip(history[0]["outcomes"], _OUTCOME_COLOURS, strict=False):
        share = np.array(
            [stats["outcomes"][outcome] / max(stats["grasps"], 1) for stats in history]
        )
        label = outcome_words(outcome) if share.any() or outcome == "held" else None
        axes.bar(range(len(history)), share, bottom=bottom, color=colour, label=label)
        bottom += share
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _plot_picks(axes: Axes, history: History) -> None:
    bottom = np.zeros(len(history))
    for result, colour in zip(RESULTS, (SUCCESS, FAILURE, "#f2b134", "#b2abd2"), strict=True):
        share = np.array([stats["planner"][result] for stats in history])
        label = "lifts" if result == "kept" else outcome_words(result)
        axes.bar(range(len(history)), share, bottom=bottom, color=colour, label=label)
        bottom += share
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def new_axes(title: str, height: float = 3.7) -> Axes:
    """Starts a chart. Its height is in inches."""
    axes = Figure((5.6, height), layout="constrained").subplots()
    axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def chart_uri(axes: Axes) -> str:
    """Renders a chart as the data URI of a PNG."""
    content = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(content, format="png", dpi=160)
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()
