"""What a study finds: tables, verdicts, plots, and the measures that must not regress."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

COLOURS = {"random search": "#888888", "GA": "#000000", "CMA-ES": "#0072b2", "EARL": "#d55e00"}
"""The colour of each method, which is the same in every study's plots."""


@dataclass(frozen=True)
class Claim:
    """A statement from a source, or a target of ours, with what we measured for it."""

    text: str
    theirs: str
    """What the source reports, or the target's value."""
    ours: str
    """What we measured."""
    holds: bool
    target: bool = False
    """Whether it is a target of ours, and not a source's statement."""

    @property
    def verdict(self) -> str:
        return ("" if self.holds else "not ") + ("met" if self.target else "reproduced")


@dataclass(frozen=True)
class Measure:
    """A figure that later runs of the study are compared with, to catch a regression."""

    values: list[float]
    """Its value on each seed. Lower is better."""
    slack: float
    """A later median has regressed if it exceeds the worst of these values by more than this."""


@dataclass
class Findings:
    """All that a study reports."""

    sections: list[str] = field(default_factory=list)
    """The sections of its summary, in Markdown."""
    claims: list[Claim] = field(default_factory=list)
    plots: dict[str, Figure] = field(default_factory=dict)
    """Each plot, by the name of the file in which to save it."""
    measures: dict[str, Measure] = field(default_factory=dict)

    def add_table(
        self, title: str, note: str, head: Sequence[str], rows: Iterable[Sequence[str]]
    ) -> None:
        """Adds a section with a title, a note that explains the table, and the table."""
        self.sections.append(f"## {title}\n\n{note}\n\n{table(head, rows)}")


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Returns a Markdown table."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def median(values: ArrayLike) -> float:
    return float(np.median(np.asarray(values, float)))


def number(value: float, style: str = ".2g") -> str:
    """Formats a number, with no exponent if it is moderately large, and infinity as "never"."""
    text = f"{value:{style}}"
    return (f"{float(text):g}" if "e+" in text else text).replace("inf", "never")


def spread(values: ArrayLike, style: str = ".2g") -> str:
    """Formats values as "median (least to most)", or as one number if they all look the same."""
    every = np.asarray(values, float)
    middle, least, most = (number(v, style) for v in (median(every), every.min(), every.max()))
    return middle if least == most else f"{middle} ({least} to {most})"


def draw_band(axes: Axes, x: ArrayLike, runs: ArrayLike, label: str, colour: str) -> None:
    """Draws the median of (seeds, points) `runs`, in a band from the least to the most."""
    least, middle, most = np.percentile(np.asarray(runs), (0, 50, 100), axis=0)
    axes.plot(x, middle, color=colour, label=label)
    axes.fill_between(x, least, most, color=colour, alpha=0.12, linewidth=0)
    axes.grid(True, alpha=0.3)
