"""Confidence intervals of shares, whose trials come in groups: one for each object or scene.

The quantiles come from `scipy.special`, since `scipy.stats` takes half a second to import.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from grasp_data.records import Bools, Floats

LEVEL = 0.95
"""The usual confidence level."""


def share_interval(groups: Sequence[Bools]) -> tuple[float, float]:
    """Returns the 95% interval of the share of all trials that succeed.

    It is Student's interval over the groups, widened to hold Wilson's over the trials.
    """
    every = np.concatenate(groups)
    if not len(every):
        return 0.0, 1.0
    share = every.mean()
    low, high = _wilson_interval(share, len(every))
    half = half_width(_excess(groups)) if len(groups) > 1 else 0.0
    return max(min(low, share - half), 0), min(max(high, share + half), 1)


def gain_interval(
    ours: Sequence[Bools], theirs: Sequence[Bools], level: float = LEVEL, paired: bool = True
) -> tuple[float, float]:
    """Returns the interval of our share less theirs. The groups are paired, and the trials may be.

    It is Student's interval over the groups, widened to hold that over the trials, so that a few
    groups which happen to agree give no narrow interval. One group tells nothing of others.
    """
    if len(ours) < 2:
        return -1.0, 1.0
    our_trials = np.concatenate(ours)
    their_trials = np.concatenate(theirs)
    low, high = trial_gain_interval(our_trials, their_trials, level, paired)
    gain = our_trials.mean() - their_trials.mean()
    half = half_width(_excess(ours) - _excess(theirs), level)
    return max(min(low, gain - half), -1), min(max(high, gain + half), 1)


def trial_gain_interval(
    ours: Bools, theirs: Bools, level: float = LEVEL, paired: bool = True
) -> tuple[float, float]:
    """Returns the interval of our share less theirs, for trials that are independent.

    It is Bonett and Price's if the trials are paired, and otherwise Agresti and Caffo's.
    """
    counts = np.array([len(ours), len(theirs)]) + 2
    sides = (ours & ~theirs, theirs & ~ours) if paired else (ours, theirs)
    shares = (np.array([side.sum() for side in sides]) + 1) / counts
    gain = shares[0] - shares[1]
    variance = (shares.sum() - gain**2) / counts[0] if paired else shares * (1 - shares) / counts
    half = ndtri((1 + level) / 2) * np.sqrt(np.sum(variance))
    return max(gain - half, -1), min(gain + half, 1)


def half_width(values: Floats, level: float = LEVEL) -> float:
    """Returns half the width of Student's interval for the mean of two or more values."""
    standard_error = np.std(values, ddof=1) / np.sqrt(len(values))
    return float(stdtrit(len(values) - 1, (1 + level) / 2) * standard_error)


def _wilson_interval(share: float, trials: int) -> tuple[float, float]:
    """Returns Wilson's 95% score interval for a share of this many independent trials."""
    weight = ndtri((1 + LEVEL) / 2) ** 2 / trials
    centre = (share + weight / 2) / (1 + weight)
    half = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return centre - half, centre + half


def _excess(groups: Sequence[Bools]) -> Floats:
    """Returns each group's pull on the share of all trials.

    They are scaled so that the standard error of their mean is that of the share.
    """
    every = np.concatenate(groups)
    excess = np.array([group.sum() - len(group) * every.mean() for group in groups])
    return excess * len(groups) / len(every)
