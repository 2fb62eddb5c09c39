"""A benchmark's sentences, on results whose truth is known."""

from pathlib import Path

import numpy as np
import pytest

from grasp_data.picks import Picks
from hardgrasp.pipeline.bench.figures import Change, summary
from hardgrasp.pipeline.bench.findings import baseline_line, calibration, verdicts
from hardgrasp.pipeline.bench.objects import BenchObject
from hardgrasp.pipeline.bench.result import Bench
from hardgrasp.pipeline.evaluate.intervals import gain_interval


def picks_of(kept, score=0.8):
    ones = np.ones(len(kept))
    known = {"outcome": np.where(kept, "kept", "slid_out"), "score": score * ones}
    known |= {"solvable": ones > 0, "collides": ones < 0}
    return Picks.from_arrays(dict.fromkeys(Picks.__match_args__, ones) | known)


def lifting(count, of):
    return picks_of(np.arange(of) < count)


def bench_of(a, b, sets="s"):
    objects = [
        BenchObject(str(i), "", sets[i * len(sets) // len(a)], None, 0) for i in range(len(a))
    ]
    return Bench(Path(), {}, objects, {"a": a, "b": b})


@pytest.mark.parametrize(
    ("a", "b", "sentence"),
    [
        (
            [lifting(3, 3)] * 2,
            [lifting(2, 3)] * 2,
            "there are too few picks to say whether a or b is better, with 6 of 6 against 4",
        ),
        ([lifting(5, 10)] * 20, [lifting(9, 10)] * 20, "b beats a, with 180 of 200 against 100 of"),
        ([lifting(9, 10)] * 20, [lifting(9, 10)] * 20, "a and b are level"),
        ([lifting(30, 30)], [lifting(3, 30)], "a beats b on this object, with 30 of 30 against 3 "),
    ],
)
def test_a_winner_is_named_only_where_there_is_one(a, b, sentence):
    (line,) = verdicts(bench_of(a, b))
    assert line.startswith(f"Success: {sentence}")


def test_each_set_has_its_own_winner():
    good, bad = [lifting(10, 10)] * 8, [lifting(2, 10)] * 8
    lines = [line.partition(",")[0] for line in verdicts(bench_of(good + bad, bad + good, "xy"))]
    assert lines[1:] == ["Success on x: a beats b", "Success on y: b beats a"]
    assert "too few picks to say" in lines[0]


def test_one_failure_in_400_is_not_rounded_away():
    rare = [lifting(20, 20)] * 19 + [lifting(19, 20)]
    row, perfect = summary(bench_of(rare, [lifting(20, 20)] * 20))
    assert (row["success"], row["dropped"]) == ("99.8% (99% to 100%)", "0.2%")
    assert perfect["success"].startswith("100% (")


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(("objects", "placements"), [(2, 3), (6, 10), (30, 4)])
def test_the_interval_of_a_gain_holds_the_truth(objects, placements, paired):
    """Each planner has its own skill on each object, and the second is 10 points the worse."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        skills = rng.uniform(0.4, 1, (2, objects, 1)) - [[[0]], [[0.1]]]
        ours, theirs = rng.random((2, objects, placements)) < skills
        low, high = gain_interval(ours, theirs, paired=paired)
        covered.append(low <= 0.1 <= high)
    assert np.mean(covered) >= 0.92


@pytest.mark.parametrize(
    ("groups", "verdict"),
    [
        ([lifting(3, 3)] * 2, "score 80% on average, and 6 of 6 lift: there are too few picks"),
        ([lifting(10, 10)] * 10, "they are too modest"),
        ([lifting(5, 10)] * 10, "they are too sure"),
        ([lifting(8, 10)] * 20, "right on average"),
        ([picks_of(np.arange(20) < 10, -np.arange(20))], "not chances. One that lifts outscores"),
    ],
)
def test_scores_are_called_right_only_if_enough_picks_show_it(groups, verdict):
    assert verdict in calibration(groups)


@pytest.mark.parametrize(
    ("now", "p", "regressed", "words"),
    [
        (0.9, 1, False, "No regression"),
        (0.5, 0.25, False, "too few"),
        (0.1, 1e-4, True, "Regressed"),
    ],
)
def test_every_comparison_with_a_baseline_is_told(now, p, regressed, words):
    line = baseline_line(Change("new", "old", "success", 10, now, 0.8, p, regressed))
    assert words in line
    assert f"new lifts in {now:.0%} of 10 picks, and the baseline (old) 80%" in line
