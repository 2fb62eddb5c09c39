"""Chooses the grasps that a body's sweep tries, and the smaller sample that a screen tries."""

import math

import numpy as np

from grasp_sim.antipodal import Lines, anchored_lines, cone_of, even_lines
from grasp_sim.arrays import Bools, Floats, Ints
from grasp_sim.body import Body
from grasp_sim.contacts import Contacts, contacts_along, joined
from grasp_sim.labels import Setup
from grasp_sim.protocol import Physics
from grasp_sim.statics import margins
from grasp_sim.table import Resting, clearance_for, clears_table

MOST_LINES = 200
"""The most closing lines that are tried for each grasp that is wanted, so that a search ends."""
LEAST_LINES = 10_000
"""This many may always be tried, so that a small sweep's "no grasp" is as sure as a large one's."""
LINES_A_ROUND = 256, 8192
"""The fewest and the most lines that are drawn at once."""
WIDE_EXIT_CONE = math.radians(85)
"""A line that may leave the body at this angle also finds grasps of a face against an edge."""


def cover(body: Body, setup: Setup, count: int, placement: Floats | None) -> tuple[Contacts, int]:
    """Returns the first `count` collision-free grasps, and the number of lines that were tried.

    They come from the even sequence, so any run of them is spread over the whole surface too. If
    the antipodal ones run out, the rest hold a face against an edge.
    """
    grasps, tried = _along_even_lines(body, setup, count, placement, 0, to_edges=False)
    if len(grasps) == count:
        return grasps, tried
    more, retried = _along_even_lines(body, setup, count - len(grasps), placement, tried, True)
    return joined([grasps, more]), tried + retried


def cover_to_edges(body: Body, setup: Setup, count: int, placement: Floats | None) -> Contacts:
    """Returns grasps from later lines than `cover`'s, which may hold a face against an edge."""
    return _along_even_lines(body, setup, count, placement, MOST_LINES * count, to_edges=True)[0]


def cover_resting(body: Body, setup: Setup, resting: Resting) -> tuple[Contacts, Ints, int]:
    """Returns the antipodal grasps, the resting pose of each, and the number of lines tried.

    The poses take turns by their probabilities. One that has too few leaves its turns to others.
    """
    count = setup.grasps
    found = dict[int, tuple[Contacts, int]]()
    asked = np.zeros(len(resting.poses), np.int64)
    available = np.full(len(resting.poses), count)
    while True:
        # A pose's k-th grasp has its turn at k over the pose's probability.
        turns = np.arange(count) / resting.probability[:, None]
        turns[np.arange(count) >= available[:, None]] = np.inf
        order = np.argsort(turns, axis=None, kind="stable")[: min(count, available.sum())]
        poses, rows = np.divmod(order, count)
        wanted = np.bincount(poses, minlength=len(asked))
        if found and (wanted <= asked).all():
            break
        for i in np.flatnonzero(wanted > asked).tolist():
            asked[i] = wanted[i]
            found[i] = cover(body, setup, wanted[i], resting.poses[i])
            if len(found[i][0]) < asked[i]:
                available[i] = len(found[i][0])
    parts, lines = zip(*(found[i] for i in sorted(found)), strict=True)
    starts = wanted.cumsum() - wanted
    return joined(list(parts))[starts[poses] + rows], poses, sum(lines)


def _along_even_lines(
    body: Body, setup: Setup, count: int, placement: Floats | None, start: int, to_edges: bool
) -> tuple[Contacts, int]:
    """Returns up to `count` grasps from the line `start` on, and the number of lines tried."""
    cone = _cone(body, setup)
    parts = []
    found = 0
    tried = start
    last = start + max(MOST_LINES * count, LEAST_LINES)
    while found < count and tried < last:
        stop = min(tried + int(np.clip(max(tried - start, 2 * count), *LINES_A_ROUND)), last)
        lines = even_lines(body, setup.gripper, cone, tried, stop, placement)
        if to_edges:
            grasps, sources = reachable(body, setup, lines, WIDE_EXIT_CONE, stop - tried, placement)
            rows = np.flatnonzero(_has_force_closure(grasps, body, setup))[: count - found]
            grasps = grasps[rows]
            sources = sources[rows]
        else:
            grasps, sources = reachable(body, setup, lines, cone, count - found, placement)
        parts.append(grasps)
        found += len(grasps)
        tried = tried + int(sources[-1]) + 1 if found == count else stop
    return joined(parts), tried - start


def _has_force_closure(grasps: Contacts, body: Body, setup: Setup) -> Bools:
    """Says whether each grasp could bear a gram's load from every side."""
    physics = Physics(body.friction or setup.physics.friction, torsion=0.001)
    return margins(grasps, 0.001, setup.gripper, physics, within=(1, 1.01)) > 0


def sample(
    body: Body, setup: Setup, density: float, seed: int, placement: Floats | None
) -> tuple[Contacts, int]:
    """Returns the grasps on `density` random lines a square metre, and the number of lines.

    They are drawn from the same ranges as those of `cover`, but are not the same ones.
    """
    cone = _cone(body, setup)
    lines = anchored_lines(body, setup.gripper, cone, density, seed, placement)
    return reachable(body, setup, lines, cone, len(lines[0]), placement)[0], len(lines[0])


def _cone(body: Body, setup: Setup) -> float:
    return cone_of(body.friction or setup.physics.friction)


def reachable(
    body: Body, setup: Setup, lines: Lines, cone: float, most: int, placement: Floats | None
) -> tuple[Contacts, Ints]:
    """Returns the first `most` grasps on these lines that clear any table, and the line of each."""
    if placement is None:
        return contacts_along(body, setup.gripper, *lines, cone, most)
    (above,) = np.nonzero(np.isfinite(lines[1]))
    grasps, sources = contacts_along(
        body, setup.gripper, lines[0][above], lines[1][above], cone, len(above)
    )
    clearance = clearance_for(body, placement)
    clear = np.flatnonzero(clears_table(grasps.pose, placement, setup.gripper, clearance))[:most]
    return grasps[clear], above[sources[clear]]
