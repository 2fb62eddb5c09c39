"""Turns the runs of the `teaching` study into its tables and its verdicts.

The study trains networks on several kinds of object, and counts their failed picks on each of a few
tests. Its question is whether evolved objects teach more than random ones do.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from grasp_data.mesh import Floats

from .findings import Claim, Findings, Measure, spread
from .runs import Run
from .teaching_arms import EVOLVED, MIXED, RANDOM

# The names of the tests, as the tables show them.
ORDINARY = "ordinary objects"
HEAVY = "heavy objects"
HARD = "hard objects"
"""This test has all the levels of the benchmark that ships."""
HARDEST = "the hardest"
"""This test has only the top level of that benchmark. No target is set on it."""
VALIDATION = "validation shapes"

NETWORKS = "scorer", "PointNet"
"""The two networks that each arm trains."""

MAX_HARD_RATIO = 0.75
"""On hard objects, an arm is to fail at most this many times as often as the random arm."""
MAX_ORDINARY_LOSS = 0.01
"""On ordinary objects, its share of failed picks is to exceed the random arm's by at most this."""
REGRESSION_SLACK = 0.05
"""A later run of the study has regressed if a share of failed picks rises by more than this."""
RESAMPLES = 2000
"""The number of bootstrap samples behind a confidence interval."""

Arm = tuple[str, int]
"""A kind of object, and how many of them were asked for."""


def findings_of(
    ended: Mapping[tuple[str, int, int], Run], controls: Run, views: Mapping[str, int]
) -> Findings:
    """Compares the arms, and returns the study's tables and verdicts.

    A `Run` is the dictionary of figures that one job returned. `ended` has those of the trainings,
    by the kind of object, the number of objects and the seed. `controls` has, for each test, the
    failures of a random choice of grasp and of the scorer that ships. `views` has the number of
    camera views in each test.
    """
    arms = defaultdict[Arm, list[Run]](list)
    for (kind, count, _), run in ended.items():
        arms[kind, count].append(run)
    tests = list(controls)
    findings = Findings()
    for network in NETWORKS:
        failed = {
            arm: {
                test: np.array([run["failures"][test][network] for run in runs]) for test in tests
            }
            for arm, runs in arms.items()
        }
        _add_failures(findings, network, failed, arms)
        _add_ratios(findings, network, failed)
    findings.add_table(
        "Controls",
        "Failures in percent. The last row counts each test's views. A view is used only if one "
        "of its candidate grasps lifts the object.",
        ("", *tests),
        [
            *(
                (name, *(f"{100 * np.mean(controls[test][name]):.1f}" for test in tests))
                for name in controls[tests[0]]
            ),
            ("views", *(str(views[test]) for test in tests)),
        ],
    )
    minutes = sum(run["seconds"] for run in ended.values()) / 60
    findings.sections.append(f"The {2 * len(ended)} trainings took {minutes:.1f} CPU minutes.")
    return findings


def _add_failures(
    findings: Findings,
    network: str,
    failed: Mapping[Arm, Mapping[str, Floats]],
    arms: Mapping[Arm, list[Run]],
) -> None:
    """Adds a network's table. `failed` has (seeds, objects) shares for each arm and test."""
    rows = []
    for (kind, count), own in failed.items():
        runs = arms[kind, count]
        stable_share = np.mean([run["holding"] for run in runs])  # Among the training grasps.
        shares = (spread(100 * each.mean(axis=1), ".1f") for each in own.values())
        rows.append((kind, str(runs[0]["objects"]), f"{stable_share:.0%}", *shares))
        for test, each in own.items():
            name = f"{network}, {count} {kind}: failures on {test}"
            findings.measures[name] = Measure(each.mean(axis=1).tolist(), REGRESSION_SLACK)
    findings.add_table(
        f"Failures of the {network}",
        "In percent: the median over the seeds, with the least and the most.",
        ("trained on", "objects", "their grasps that hold", *next(iter(failed.values()))),
        rows,
    )


def _add_ratios(
    findings: Findings, network: str, failed: Mapping[Arm, Mapping[str, Floats]]
) -> None:
    """Adds a table of the evolved and the mixed arm's failures, divided by the random arm's.

    It also judges both arms against the targets, at the last size that the study lists.
    """
    counts = [count for kind, count in failed if kind == RANDOM]
    rows = []
    for kind in (EVOLVED, MIXED):
        for count in counts:
            ours = failed[kind, count]
            theirs = failed[RANDOM, count]
            rows.append((kind, str(count), *(_ratio(ours[test], theirs[test]) for test in ours)))
        text = f"{network}, {count} {kind} objects against random ones"
        if HARD in ours:
            ratio = ours[HARD].mean() / max(theirs[HARD].mean(), 1e-9)
            claim = Claim(
                f"{text}: ratio of failures on {HARD}",
                theirs=f"{MAX_HARD_RATIO:g}",
                ours=f"{ratio:.2f}",
                holds=ratio <= MAX_HARD_RATIO,
                target=True,
            )
            findings.claims.append(claim)
        if ORDINARY in ours:
            loss = ours[ORDINARY].mean() - theirs[ORDINARY].mean()
            claim = Claim(
                f"{text}: more failures on {ORDINARY}",
                theirs=f"{MAX_ORDINARY_LOSS:g}",
                ours=f"{loss:.3f}",
                holds=loss <= MAX_ORDINARY_LOSS,
                target=True,
            )
            findings.claims.append(claim)
    findings.add_table(
        f"The {network}'s failures, divided by its failures when trained on random objects",
        "With 95% intervals over seeds and test objects.",
        ("trained on", "objects", *ours),
        rows,
    )


def _ratio(ours: Floats, theirs: Floats) -> str:
    """Formats the ratio of two arms' (seeds, objects) failures, with a bootstrap's interval."""
    rng = np.random.default_rng(0)
    seeds, objects = ours.shape
    columns = rng.integers(objects, size=(RESAMPLES, 1, objects))
    means = [
        arm[rng.integers(seeds, size=(RESAMPLES, seeds, 1)), columns].mean(axis=(1, 2))
        for arm in (ours, theirs)
    ]
    low, high = np.quantile(means[0] / means[1].clip(1e-9), (0.025, 0.975))
    return f"{ours.mean() / max(theirs.mean(), 1e-9):.2f} ({low:.2f} to {high:.2f})"
