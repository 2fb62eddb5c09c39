"""Computes a benchmark's figures with their intervals, and tests them against a baseline's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its `stats` is slow to import, and is loaded only if it is used.

from grasp_data.picks import Picks
from grasp_data.records import Bools

from ..evaluate.intervals import share_interval
from ..wording import percent, percent_interval
from .clearing import Round
from .result import Bench

SIGNIFICANCE = 0.01
"""The chance that an unchanged planner is found to have regressed is under this."""


class Change(NamedTuple):
    """A planner's share beside a baseline's, on the objects that both have."""

    planner: str
    earlier: str
    """The name of the baseline's planner with which it is compared."""
    measure: str
    """The share that is compared: `success` or `cleared`."""
    trials: int
    """The number of picks, or of objects to clear, behind the share `now`."""
    now: float
    before: float
    p: float
    """The p-value, which is the probability of a fall so great if nothing had changed."""
    regressed: bool


def interval(objects: Sequence[Picks]) -> tuple[float, float]:
    """Returns the 95% interval of the mean success over these objects."""
    return share_interval([picks.outcome == "kept" for picks in objects])


def measures(bench: Bench, planner: str, set_name: str | None = None) -> dict[str, list[Bools]]:
    """Returns the successes and failures behind each share, in a group for each object or scene.

    Where no grasp is offered, there is a plan and no attempt. `success` is over plans, but with
    VGN's protocol it is over attempts, as the papers count it. In clutter, `cleared` has one entry
    for each body.
    """
    groups = bench.of(planner, set_name)
    plans = [picks.outcome == "kept" for picks in groups]
    attempts = [kept[picks.offered > 0] for kept, picks in zip(plans, groups, strict=True)]
    found = {
        "success": attempts if bench.settings.get("physics") == "vgn" else plans,
        "success_over_plans": plans,
        "success_over_attempts": attempts,
    }
    if bench.rounds:
        pairs = zip(bench.rounds[planner], plans, strict=True)
        found["cleared"] = [np.arange(len(round_.objects)) < kept.sum() for round_, kept in pairs]
    return found


def bodies_left(round_: Round, attempt: int) -> list[int]:
    """Lists the bodies of a scene that were still there before this attempt."""
    return np.flatnonzero(np.isfinite(round_.poses[attempt, :, 0, 0])).tolist()


def unliftable(bench: Bench, index: int) -> Bools:
    """Marks the bodies of one scene that no planner lifted, and no grasp lifts even alone.

    An older result did not try them, and so has none.
    """
    rounds = [of_planner[index] for of_planner in bench.rounds.values()]
    tried = [round_.liftable for round_ in rounds if round_.liftable is not None]
    return ~np.any(tried, axis=0) if tried else np.zeros(len(rounds[0].objects), np.bool_)


def on_unliftable(bench: Bench, planner: str, index: int) -> Bools:
    """Marks a planner's attempts in one scene that were aimed at a body which nothing lifts."""
    return np.isin(bench.rounds[planner][index].target, np.flatnonzero(unliftable(bench, index)))


def share(groups: Sequence[Bools]) -> float:
    """Returns the share of all the groups' trials that succeed, or 0 if there is no trial."""
    every = np.concatenate(groups)
    return float(every.sum() / max(len(every), 1))


def results(bench: Bench) -> dict[str, dict[str, Any]]:
    """Returns each planner's figures over all the sets, as `bench.json` stores them."""
    found = {}
    for planner, row in bench.picks.items():
        picks = Picks.joined(row)
        trials = measures(bench, planner)
        figures: dict[str, Any] = {name: share(groups) for name, groups in trials.items()}
        figures["intervals"] = {name: share_interval(groups) for name, groups in trials.items()}
        figures |= {"plans": len(picks), "attempts": int((picks.offered > 0).sum())}
        figures["diverged"] = int((picks.outcome == "diverged").sum())
        if rounds := bench.rounds.get(planner):
            figures["present"] = sum(len(round_.objects) for round_ in rounds)
            figures["lost"] = int(sum(round_.lost.sum() for round_ in rounds))
        else:
            figures |= {name: picks.shares()[name] for name in ("solvable", "regret")}
            figures["chance"] = float(picks.chance.mean())
        figures |= {"views": bench.most_views(planner), "read_mesh": bench.read_mesh(planner)}
        found[planner] = figures | {"trained_on": bench.trained_on.get(planner)}
    return found


def summary(bench: Bench) -> list[dict[str, Any]]:
    """Returns a row of figures in words for each planner and set.

    In clutter a planner has only one row, since scenes draw on all the sets at once.
    """
    rows = []
    for planner in bench.picks:
        for name in [None] if bench.rounds else bench.sets:
            groups = bench.of(planner, name)
            trials = measures(bench, planner, name)
            row: dict[str, Any] = {"planner": planner, "set": name or ", ".join(bench.sets)}
            row["scenes" if bench.rounds else "objects"] = len(groups)
            row |= {key: _with_interval(own) for key, own in trials.items()}
            shares = Picks.joined(groups).shares()
            shown = "dropped", "collides", "none", *(() if bench.rounds else ("solvable", "regret"))
            rows.append(row | {key: percent(shares[key]) for key in shown})
    return rows


def _with_interval(groups: Sequence[Bools]) -> str:
    """Writes the share that succeeds with its 95% interval, as in `82% (73% to 91%)`."""
    return percent_interval(share(groups), *share_interval(groups))


def changes(now: Bench, before: Bench) -> list[Change]:
    """Compares each planner that has a baseline with that baseline.

    The comparisons share `SIGNIFICANCE` between them, by Bonferroni's correction.
    """
    test = _on_scenes if now.rounds else _on_objects
    pairs = matched(list(now.picks), list(before.picks))
    found: list[tuple[Any, ...]] = [
        (*pair, *row) for pair in pairs for row in test(now, before, *pair)
    ]
    return [Change._make((*row, row[-1] < SIGNIFICANCE / len(found))) for row in found]


def _on_objects(now: Bench, before: Bench, planner: str, earlier: str) -> list[tuple[Any, ...]]:
    """Tests for a fall in success, by McNemar's test on the same placements and else by Fisher's.

    Its one row has the fields of a `Change` from `measure` to `p`.
    """
    theirs = {o.id: p for o, p in zip(before.objects, before.picks[earlier], strict=True)}
    both = [
        (picks[: len(theirs[o.id])].outcome, theirs[o.id][: len(picks)].outcome)
        for o, picks in zip(now.objects, now.picks[planner], strict=True)
        if o.id in theirs
    ]
    new, old = np.hstack(both) == "kept"
    if now.settings["seed"] == before.settings["seed"]:
        # If nothing has changed, a pick whose result differs is as likely a gain as a loss.
        gains = (new & ~old).sum()
        differing = (new != old).sum()
        p = float(scipy.stats.binom.cdf(gains, differing, 0.5))
    else:
        p = _fisher(new, old)
    return [("success", len(new), new.mean(), old.mean(), p)]


def _on_scenes(now: Bench, before: Bench, planner: str, earlier: str) -> list[tuple[Any, ...]]:
    """Tests for a fall in success, and in the share cleared. Its rows are like `_on_objects`'s.

    The test is Welch's over scenes, but is never surer than Fisher's over their trials.
    """
    rows = []
    for name in ("success", "cleared"):
        new = measures(now, planner)[name]
        old = measures(before, earlier)[name]
        trials = np.concatenate(new)
        p = _fisher(trials, np.concatenate(old))
        if p < 1 and min(len(new), len(old)) > 1:
            statistics = [n for own in (new, old) for n in (share(own), _spread(own), len(own))]
            welch = scipy.stats.ttest_ind_from_stats(
                *statistics, equal_var=False, alternative="less"
            )
            p = float(np.fmax(p, welch.pvalue))
        rows.append((name, len(trials), share(new), share(old), p))
    return rows


def _spread(groups: Sequence[Bools]) -> float:
    """Returns the standard deviation over groups that gives the share's standard error."""
    sums, sizes = np.array([(group.sum(), len(group)) for group in groups]).T
    return float(np.std(sums - sizes * share(groups), ddof=1) / sizes.mean())


def _fisher(new: Bools, old: Bools) -> float:
    """Returns the p-value of Fisher's exact test that the `new` trials succeed less often."""
    table = [[trials.sum(), (~trials).sum()] for trials in (new, old)]
    return float(scipy.stats.fisher_exact(table, alternative="less").pvalue)


def matched(now: list[str], before: list[str]) -> list[tuple[str, str]]:
    """Pairs each planner with the baseline's planner of the same name.

    If the baseline has only one planner, and none of `now` has its name, it is paired with them
    all.
    """
    if len(before) == 1 and before[0] not in now:
        return [(name, before[0]) for name in now]
    return [(name, name) for name in now if name in before]
