"""A benchmark in figures: success and the share cleared with their intervals, and regressions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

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
    measure: str
    """`success` or `cleared`."""
    trials: int
    """Picks, or objects to clear."""
    now: float
    before: float
    p: float
    """The chance of a fall so great, had nothing changed."""
    regressed: bool


def interval(objects: Sequence[Picks]) -> tuple[float, float]:
    """The 95% interval of the mean success over these objects."""
    return share_interval([picks.outcome == "kept" for picks in objects])


def measures(bench: Bench, planner: str, set_name: str | None = None) -> dict[str, list[Bools]]:
    """The trials behind each share, in a group for each object or scene.

    Where no grasp is offered, there is a plan and no attempt. `success` is over plans, but with
    VGN's protocol it is over attempts, as the papers count it.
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
        found["cleared"] = [np.arange(len(done.objects)) < kept.sum() for done, kept in pairs]
    return found


def bodies_left(done: Round, attempt: int) -> list[int]:
    """List the bodies of a scene that were still there before this attempt."""
    return np.flatnonzero(np.isfinite(done.poses[attempt, :, 0, 0])).tolist()


def unliftable(bench: Bench, index: int) -> Bools:
    """Mark the bodies of one scene that no planner lifted, and no grasp lifts even alone.

    An older result did not try them, and so has none.
    """
    rounds = [own[index] for own in bench.rounds.values()]
    tried = [done.liftable for done in rounds if done.liftable is not None]
    return ~np.any(tried, axis=0) if tried else np.zeros(len(rounds[0].objects), np.bool_)


def on_unliftable(bench: Bench, planner: str, index: int) -> Bools:
    """Mark a planner's attempts in one scene that were aimed at a body which nothing lifts."""
    return np.isin(bench.rounds[planner][index].target, np.flatnonzero(unliftable(bench, index)))


def share(groups: Sequence[Bools]) -> float:
    """The share of all the groups' trials that succeed. It is 0 if there is no trial."""
    every = np.concatenate(groups)
    return float(every.sum() / max(len(every), 1))


def results(bench: Bench) -> dict[str, dict[str, Any]]:
    """Each planner's figures, over all the sets, as `bench.json` has them."""
    found = {}
    for planner, row in bench.picks.items():
        picks, shares = Picks.joined(row), measures(bench, planner)
        own: dict[str, Any] = {name: share(groups) for name, groups in shares.items()}
        own["intervals"] = {name: share_interval(groups) for name, groups in shares.items()}
        own |= {"plans": len(picks), "attempts": int((picks.offered > 0).sum())}
        own["diverged"] = int((picks.outcome == "diverged").sum())
        if rounds := bench.rounds.get(planner):
            own["present"] = sum(len(done.objects) for done in rounds)
            own["lost"] = int(sum(done.lost.sum() for done in rounds))
        else:
            own |= {name: picks.shares()[name] for name in ("solvable", "regret")}
            own["chance"] = float(picks.chance.mean())
        own |= {"views": bench.most_views(planner), "read_mesh": bench.read_mesh(planner)}
        found[planner] = own | {"trained_on": bench.trained_on.get(planner)}
    return found


def summary(bench: Bench) -> list[dict[str, Any]]:
    """A row for each planner and set. Scenes draw on all the sets at once."""
    rows = []
    for planner in bench.picks:
        for name in [None] if bench.rounds else bench.sets:
            groups, trials = bench.of(planner, name), measures(bench, planner, name)
            row: dict[str, Any] = {"planner": planner, "set": name or ", ".join(bench.sets)}
            row["scenes" if bench.rounds else "objects"] = len(groups)
            row |= {key: _with_interval(own) for key, own in trials.items()}
            shares = Picks.joined(groups).shares()
            shown = "dropped", "collides", "none", *(() if bench.rounds else ("solvable", "regret"))
            rows.append(row | {key: percent(shares[key]) for key in shown})
    return rows


def _with_interval(groups: Sequence[Bools]) -> str:
    return percent_interval(share(groups), *share_interval(groups))


def changes(now: Bench, before: Bench) -> list[Change]:
    """Compare each planner that has a baseline with that baseline."""
    test = _on_scenes if now.rounds else _on_objects
    pairs = matched(list(now.picks), list(before.picks))
    found: list[tuple[Any, ...]] = [
        (*pair, *row) for pair in pairs for row in test(now, before, *pair)
    ]
    return [Change._make((*row, row[-1] < SIGNIFICANCE / len(found))) for row in found]


def _on_objects(now: Bench, before: Bench, planner: str, earlier: str) -> list[tuple[Any, ...]]:
    """On the same placements the test is McNemar's, and on others it is Fisher's."""
    theirs = {o.id: p for o, p in zip(before.objects, before.picks[earlier], strict=True)}
    both = [
        (picks[: len(theirs[o.id])].outcome, theirs[o.id][: len(picks)].outcome)
        for o, picks in zip(now.objects, now.picks[planner], strict=True)
        if o.id in theirs
    ]
    new, old = np.hstack(both) == "kept"
    if now.settings["seed"] == before.settings["seed"]:
        p = float(stats.binom.cdf((new & ~old).sum(), (new != old).sum(), 0.5))
    else:
        p = _fisher(new, old)
    return [("success", len(new), new.mean(), old.mean(), p)]


def _on_scenes(now: Bench, before: Bench, planner: str, earlier: str) -> list[tuple[Any, ...]]:
    """The test is Welch's over scenes, and never surer than Fisher's over their trials."""
    rows = []
    for name in ("success", "cleared"):
        new, old = measures(now, planner)[name], measures(before, earlier)[name]
        trials = np.concatenate(new)
        p = _fisher(trials, np.concatenate(old))
        if p < 1 and min(len(new), len(old)) > 1:
            facts = [n for own in (new, old) for n in (share(own), _spread(own), len(own))]
            welch = stats.ttest_ind_from_stats(*facts, equal_var=False, alternative="less")
            p = float(np.fmax(p, welch.pvalue))
        rows.append((name, len(trials), share(new), share(old), p))
    return rows


def _spread(groups: Sequence[Bools]) -> float:
    """The standard deviation over groups that gives the share's standard error."""
    sums, sizes = np.array([(group.sum(), len(group)) for group in groups]).T
    return float(np.std(sums - sizes * share(groups), ddof=1) / sizes.mean())


def _fisher(new: Bools, old: Bools) -> float:
    table = [[trials.sum(), (~trials).sum()] for trials in (new, old)]
    return float(stats.fisher_exact(table, alternative="less").pvalue)


def matched(now: list[str], before: list[str]) -> list[tuple[str, str]]:
    """By name; but a result of one planner is the baseline of any."""
    if len(before) == 1 and before[0] not in now:
        return [(name, before[0]) for name in now]
    return [(name, name) for name in now if name in before]
