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
"""For each grasp that is wanted. A body that offers few gets fewer, and no endless search."""
LEAST_LINES = 10_000
"""However few are wanted, so that a small sweep's "no grasp" is as sure as a large one's."""
LINES_A_ROUND = 256, 8192
ANY_EXIT = math.radians(85)
"""A line that may leave the body so aslant also finds the grasps of a face against an edge."""


def cover(body: Body, setup: Setup, count: int, placement: Floats | None) -> tuple[Contacts, int]:
    """The first `count` collision-free grasps of the even sequence, and the lines that it took.

    Any run of them is spread over the whole surface too. If the antipodal ones run out, the rest
    hold a face against an edge.
    """
    fits, tried = _along_even_lines(body, setup, count, placement, 0, to_edges=False)
    if len(fits) == count:
        return fits, tried
    more, retried = _along_even_lines(body, setup, count - len(fits), placement, tried, True)
    return joined([fits, more]), tried + retried


def cover_to_edges(body: Body, setup: Setup, count: int, placement: Floats | None) -> Contacts:
    """Other grasps than those of `cover`, which may also hold a face against an edge."""
    return _along_even_lines(body, setup, count, placement, MOST_LINES * count, to_edges=True)[0]


def cover_resting(body: Body, setup: Setup, resting: Resting) -> tuple[Contacts, Ints, int]:
    """Return the antipodal grasps, the resting pose of each, and the lines that it took.

    The poses take turns by their probabilities. One that has too few leaves its turns to others.
    """
    count, found = setup.grasps, dict[int, tuple[Contacts, int]]()
    asked, most = np.zeros(len(resting.poses), np.int64), np.full(len(resting.poses), count)
    while True:
        turns = np.arange(count) / resting.probability[:, None]
        turns[np.arange(count) >= most[:, None]] = np.inf
        order = np.argsort(turns, axis=None, kind="stable")[: min(count, most.sum())]
        poses, rows = np.divmod(order, count)
        wanted = np.bincount(poses, minlength=len(asked))
        if found and (wanted <= asked).all():
            break
        for i in np.flatnonzero(wanted > asked).tolist():
            asked[i], found[i] = wanted[i], cover(body, setup, wanted[i], resting.poses[i])
            if len(found[i][0]) < asked[i]:
                most[i] = len(found[i][0])
    parts, lines = zip(*(found[i] for i in sorted(found)), strict=True)
    return joined(list(parts))[(wanted.cumsum() - wanted)[poses] + rows], poses, sum(lines)


def _along_even_lines(
    body: Body, setup: Setup, count: int, placement: Floats | None, start: int, to_edges: bool
) -> tuple[Contacts, int]:
    """Up to `count` grasps from this line on, and the lines that it took."""
    cone, parts, found, tried = _cone(body, setup), [], 0, start
    last = start + max(MOST_LINES * count, LEAST_LINES)
    while found < count and tried < last:
        stop = min(tried + int(np.clip(max(tried - start, 2 * count), *LINES_A_ROUND)), last)
        lines = even_lines(body, setup.gripper, cone, tried, stop, placement)
        if to_edges:
            fits, sources = reachable(body, setup, lines, ANY_EXIT, stop - tried, placement)
            rows = np.flatnonzero(_has_force_closure(fits, body, setup))[: count - found]
            fits, sources = fits[rows], sources[rows]
        else:
            fits, sources = reachable(body, setup, lines, cone, count - found, placement)
        parts.append(fits)
        found += len(fits)
        tried = tried + int(sources[-1]) + 1 if found == count else stop
    return joined(parts), tried - start


def _has_force_closure(fits: Contacts, body: Body, setup: Setup) -> Bools:
    """Whether each could bear a gram's load from every side."""
    physics = Physics(body.friction or setup.physics.friction, torsion=0.001)
    return margins(fits, 0.001, setup.gripper, physics, within=(1, 1.01)) > 0


def sample(
    body: Body, setup: Setup, density: float, seed: int, placement: Floats | None
) -> tuple[Contacts, int]:
    """Grasps drawn as `cover` draws them, but others, from `density` lines a square metre."""
    cone = _cone(body, setup)
    lines = anchored_lines(body, setup.gripper, cone, density, seed, placement)
    return reachable(body, setup, lines, cone, len(lines[0]), placement)[0], len(lines[0])


def _cone(body: Body, setup: Setup) -> float:
    return cone_of(body.friction or setup.physics.friction)


def reachable(
    body: Body, setup: Setup, lines: Lines, cone: float, most: int, placement: Floats | None
) -> tuple[Contacts, Ints]:
    """The first `most` grasps on these lines that clear any table, and which lines they are on."""
    if placement is None:
        return contacts_along(body, setup.gripper, *lines, cone, most)
    (above,) = np.nonzero(np.isfinite(lines[1]))
    fits, sources = contacts_along(
        body, setup.gripper, lines[0][above], lines[1][above], cone, len(above)
    )
    clearance = clearance_for(body, placement)
    clear = np.flatnonzero(clears_table(fits.pose, placement, setup.gripper, clearance))[:most]
    return fits[clear], above[sources[clear]]
