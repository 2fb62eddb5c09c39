"""Puts counts and measures into words, in the same way for pages, the viewer and the terminal."""

import math
from collections.abc import Iterable
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from grasp_data.picks import Picks

FINEST_SHARE = 1e-4
"""A share that is nearer than this to none or to all is given as a bound, such as >99.99%."""


def count(number: int, noun: str, plural: str = "") -> str:
    """Writes a number with its noun, as in `1 pick` or `1,200 picks`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """Writes a share so that only none is 0%, and only all is 100%. NaN is a dash."""
    if math.isnan(share):
        return "-"
    to_an_end = round(min(abs(share), abs(1 - share)), 12)  # Shares that were summed have noise.
    if 0 < to_an_end < FINEST_SHARE:
        return f"<{FINEST_SHARE:.2%}" if share < 0.5 else f">{1 - FINEST_SHARE:.2%}"
    decimals = sum(0 < to_an_end < limit for limit in (0.01, 0.001))
    return f"{share:.{decimals}%}"


def percent_interval(share: float, low: float, high: float) -> str:
    """Writes a share with its confidence interval, as in `96% (91% to 99%)`."""
    return f"{percent(share)} ({percent(low)} to {percent(high)})"


def weight(kilograms: float) -> str:
    """Writes a mass in grams, as in `12.5 g` or `1,250 g`."""
    grams = 1e3 * kilograms
    return f"{grams:.1f} g" if grams < 100 else f"{grams:,.0f} g"


def dimensions(sides: Iterable[float]) -> str:
    """Writes the sides of a box, which are given in metres, as in `30 x 40 x 2.5 mm`."""
    return " x ".join(f"{float(f'{1e3 * side:.3g}'):g}" for side in sides) + " mm"


def outcome_words(outcome: str | Enum) -> str:
    """Says how a planner's pick or a labelled trial ended."""
    name = outcome.name.lower() if isinstance(outcome, Enum) else outcome
    return "no grasp offered" if name == "none" else name.replace("_", " ")


def failure_causes(picks: Picks) -> NDArray[np.str_]:
    """Names each pick's cause of failure, or gives `kept`.

    A failed pick that collides is named for the collision, whatever its outcome was.
    """
    return np.where(picks.result == "dropped", picks.outcome, picks.result)


def difficulty_words(share: float) -> str:
    """Says which share of an object's grasps fail. `share` is NaN if it has no grasp."""
    return "no grasp fits" if math.isnan(share) else f"{percent(share)} of its grasps fail"
