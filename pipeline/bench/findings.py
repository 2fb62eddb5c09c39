"""Says in sentences what a benchmark shows. Each count in them can be checked in `picks.csv`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy  # Its `stats` is slow to import, and is loaded only if it is used.

from grasp_data.picks import Picks
from grasp_data.records import Bools, Floats

from ..evaluate.intervals import gain_interval, share_interval, trial_gain_interval
from ..wording import count, failure_causes, outcome_words, percent, weight
from .figures import Change, measures, on_unliftable, share, unliftable
from .result import Bench

TIE_MARGIN = 0.05
"""Two planners count as level only if the interval of their difference lies this near to zero."""
CALIBRATION_MARGIN = 0.1
"""Scores count as right only if the interval of the success lies this near to their mean."""
MIN_OF_EACH_OUTCOME = 5
"""It takes this many lifts, and as many failures, to judge the order of a planner's scores."""
MAX_NAMED = 5
"""A sentence names this many objects, and counts the rest."""


def conditions(bench: Bench) -> str:
    """Says what was tried, what the planners could see, and which of their grasps was run."""
    planners = count(len(bench.picks), "planner")
    objects = count(len(bench.used), "object")
    task = f"picking {objects} alone on a table"
    if bench.rounds:
        scenes = count(len(next(iter(bench.rounds.values()))), f"{bench.settings['scene']} scene")
        task = f"clearing {scenes}, made from {objects}"
    cameras = bench.cameras
    noise = f"{1e3 * cameras.noise:g} mm of noise" if cameras.noise else "no noise"
    choices = {
        "best": "A planner's own best-scored grasp is run.",
        "free": "The true mesh helps it: its best-scored grasp that is collision-free is run.",
        None: "VGN's protocol chooses the grasp that is run.",
    }
    return (
        f"A simulated benchmark of {planners} {task}. Unless it chooses its own cameras, a planner "
        f"gets {count(len(cameras.eyes), 'depth view')} with {noise}. "
        f"{choices[bench.settings.get('choice')]}"
    )


def verdicts(bench: Bench) -> list[str]:
    """Compares the best planner with each other one, in a sentence each.

    Single objects are compared over all the sets, and then in each. Scenes are compared by the
    share cleared, and then by success.
    """
    if len(bench.picks) < 2:
        return []
    if bench.rounds:
        return [line for name in ("cleared", "success") for line in _ranking(bench, name, None)]
    sets = [None, *bench.sets] if len(bench.sets) > 1 else [None]
    return [line for name in sets for line in _ranking(bench, "success", name)]


def _ranking(bench: Bench, measure: str, set_name: str | None) -> list[str]:
    """Compares the planner with the best `measure` with each other one, on one set or on all."""
    trials = {planner: measures(bench, planner, set_name)[measure] for planner in bench.picks}
    best, *others = sorted(trials, key=lambda planner: -share(trials[planner]))
    # Any pair could have been the one shown, so all the pairs share the 5% risk of an error.
    pair_count = len(trials) * len(others) / 2
    confidence = 1 - 0.05 / pair_count
    paired = not bench.rounds and bench.settings.get("physics") != "vgn"
    subject = "The share cleared" if measure == "cleared" else "Success"
    subject += f" on {set_name}" if set_name else ""
    group = "scene" if bench.rounds else "object"
    pairs = [{best: trials[best], other: trials[other]} for other in others]
    return [f"{subject}: {_verdict(pair, group, confidence, paired)}" for pair in pairs]


def _verdict(pair: dict[str, list[Bools]], group: str, confidence: float, paired: bool) -> str:
    """Says whether the first planner of a `pair` beats the second, ties, or needs more picks.

    `group` is the noun for what the trials are grouped by. They are `paired` if both planners met
    the same placements.
    """
    (best, ours), (other, theirs) = pair.items()
    first = np.concatenate(ours)
    second = np.concatenate(theirs)
    counts = f"{_successes_of(first)} against {_successes_of(second)}"
    if not (len(first) and len(second)):
        return f"{best} and {other} cannot be compared, with {counts}."
    low, high = gain_interval(ours, theirs, confidence, paired)
    gain = f"{100 * (first.mean() - second.mean()):.0f} points"
    interval = f"{percent(confidence)} interval {100 * low:+.0f} to {100 * high:+.0f}"
    if low > 0:
        return f"{best} beats {other}, with {counts}: a gain of {gain} ({interval})."
    if max(-low, high) <= TIE_MARGIN:
        return f"{best} and {other} are level, with {counts} ({interval} points)."
    if trial_gain_interval(first, second, confidence, paired)[0] > 0:
        these = f"this {group}" if len(ours) == 1 else f"these {count(len(ours), group)}"
        return (
            f"{best} beats {other} on {these}, with {counts}, but there are too few {group}s to "
            "say that it would on others."
        )
    return f"there are too few picks to say whether {best} or {other} is better, with {counts}."


def _successes_of(trials: Bools) -> str:
    """Writes how many of the trials succeed, as in `3 of 20`."""
    return f"{trials.sum():,} of {len(trials):,}"


def baseline_line(change: Change) -> str:
    """Says in a sentence whether a planner has regressed from its baseline."""
    baseline = "the baseline"
    if change.earlier != change.planner:
        baseline += f" ({change.earlier})"
    verb, noun = ("clears", "object") if change.measure == "cleared" else ("lifts in", "pick")
    now = f"{change.planner} {verb} {percent(change.now)} of {count(change.trials, noun)}"
    facts = f"{now}, and {baseline} {percent(change.before)}"
    if change.regressed:
        return f"Regressed: {facts} (p = {change.p:.1g})."
    if change.now < change.before:
        return (
            f"{facts}. That is lower, but there are too few picks to rule out chance "
            f"(p = {change.p:.1g})."
        )
    return f"No regression: {facts}."


def caveats(bench: Bench) -> list[str]:
    """Says why the figures may flatter a planner, or be unfair to it."""
    lines = _unliftable_caveat(bench)
    for planner in bench.picks:
        if bench.read_mesh(planner):
            lines.append(f"{planner} read the true mesh, which no camera gives a robot.")
        if seen := bench.trained_on.get(planner):
            objects = count(len(bench.used), "object")
            names = bench.trained_objects.get(planner)
            which = f": {_listed(names)}" if names else ""
            lines.append(
                f"{planner} was trained on {seen:,} of the {objects}, or on near-copies{which}."
            )
        if (asked := bench.cameras.views) and (used := bench.most_views(planner)) > asked:
            lines.append(f"{planner} chose its own cameras: it had {used} views, and not {asked}.")
    return lines


def _unliftable_caveat(bench: Bench) -> list[str]:
    """Names the objects in the scenes that no grasp lifts, which limit the share cleared."""
    rounds = next(iter(bench.rounds.values()), [])
    rows = [row for i, round_ in enumerate(rounds) for row in round_.objects[unliftable(bench, i)]]
    if not rows:
        return []
    present = sum(len(round_.objects) for round_ in rounds)
    objects = (bench.objects[row] for row in dict.fromkeys(rows))
    names = _listed([f"{o.name} ({weight(o.load().mass)})" for o in objects])
    return [
        f"For {len(rows):,} of the {count(present, 'object')} in the scenes, no grasp was found "
        f"that lifts the object even alone: {names}. So expect no planner to clear more than "
        f"{percent(1 - len(rows) / present)}."
    ]


def _listed(names: Sequence[str]) -> str:
    """Joins the first few names with commas, and counts the rest."""
    rest = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def causes(bench: Bench, planner: str) -> str:
    """Says how often a planner failed, in which ways, and how often it need not have."""
    picks = Picks.joined(bench.picks[planner])
    noun = "attempt" if bench.rounds else "pick"
    failed = picks[picks.outcome != "kept"]
    text = f"It failed in none of {count(len(picks), noun)}."
    if len(failed):
        ways = Counter(map(outcome_words, failure_causes(failed).tolist())).most_common()
        listed = ", ".join(f"{way} ({times:,})" for way, times in ways)
        text = f"It failed in {len(failed):,} of {count(len(picks), noun)}: {listed}."
    if diverged := np.sum((failed.outcome == "diverged") & failed.collides):
        text += f" The simulation diverged in {diverged:,} of those that collide."
    if bench.rounds:
        text += _failures_by_object(bench, planner)
    elif len(failed):
        text += f" Failures on a solvable placement: {_successes_of(failed.solvable)}."
    if lost := sum(int(round_.lost.sum()) for round_ in bench.rounds.get(planner, ())):
        text += f" It threw {count(lost, 'object')} out of the workspace."
    return text


def _failures_by_object(bench: Bench, planner: str) -> str:
    """Counts the failed attempts in clutter by object. Unliftable objects are listed separately."""
    excused: Counter[str] = Counter()
    own: Counter[str] = Counter()
    for index, picks in enumerate(bench.picks[planner]):
        hopeless = on_unliftable(bench, planner, index)
        for number in np.flatnonzero(picks.outcome != "kept").tolist():
            if target := bench.target_of(planner, index, number):
                failures = excused if hopeless[number] else own
                failures[f"{target.name} of {weight(target.mass)}"] += 1

    def tally(objects: Counter[str]) -> str:
        return _listed([f"{times:,} on {name}" for name, times in objects.most_common()])

    text = ""
    if excused:
        text += (
            f" It is not at fault in {excused.total():,} of those, where no grasp was found that "
            f"lifts the object even alone: {tally(excused)}."
        )
    return text + (f" Its own failures, by object: {tally(own)}." if own else "")


def scored(groups: Sequence[Picks]) -> tuple[Floats, Bools]:
    """Returns the score of each grasp that was run, from the lowest, and whether it was kept."""
    picks = Picks.joined(groups)
    picks = picks[np.argsort(picks.score, kind="stable")[: np.sum(picks.offered > 0)]]  # NaN last.
    return picks.score, picks.outcome == "kept"


def are_chances(scores: Floats) -> bool:
    """Says whether all the scores lie from 0 to 1, so that they can be read as chances."""
    return bool(((scores >= 0) & (scores <= 1)).all())


def calibration(groups: Sequence[Picks]) -> str:
    """Says how good a planner's scores are, as chances of success and as a ranking."""
    scores, kept = scored(groups)
    if not len(scores):
        return "It offered no grasp."
    text = "Its scores are not chances."
    if are_chances(scores):
        low, high = share_interval([p.outcome[p.offered > 0] == "kept" for p in groups])
        mean = scores.mean()
        verdict = "there are too few picks to say whether the scores are right as chances"
        if not low <= mean <= high:
            verdict = f"as chances, they are too {'sure' if mean > high else 'modest'}"
        elif max(mean - low, high - mean) <= CALIBRATION_MARGIN:
            verdict = (
                f"as chances, they are right on average, to {100 * CALIBRATION_MARGIN:.0f} points"
            )
        lifts = _successes_of(kept)
        text = f"Its grasps score {percent(mean)} on average, and {lifts} lift: {verdict}."
    if min(kept.sum(), (~kept).sum()) < MIN_OF_EACH_OUTCOME:
        rare = "fail" if kept.mean() > 0.5 else "lift"
        return f"{text} Too few picks {rare} to say whether higher scores lift more often."
    test = scipy.stats.mannwhitneyu(scores[kept], scores[~kept])
    area_under_roc = percent(test.statistic / kept.sum() / (~kept).sum())
    guessing = "where a guess has 50%" if test.pvalue < 0.05 else "which a guess could match"
    return (
        f"{text} One that lifts outscores one that fails {area_under_roc} of the time, {guessing}."
    )
