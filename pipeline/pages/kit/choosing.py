"""Chooses a small test set, and for each object some grasps to try on a robot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from grasp_data import GraspObject, Selection
from grasp_data.mesh import transformed
from grasp_data.records import Bools, Floats
from grasp_sim import Body, Setup
from grasp_sim.protocol import GRAVITY

from ...errors import BuildError
from ...evaluate.replays import stored_body, stored_setup
from ...runtime.isolation import Failure
from ...runtime.workers import Workers
from ..gallery import difficulties
from .drawing import upright
from .printing import infill, printing_pose, unprintable

LETTERS = "ABCDEFG"
"""A name is a letter for difficulty and a digit for complexity, as in EGAD's evaluation set."""
MAX_PAIRS_PER_OBJECT = 4
"""The most pairs of grasps for one object. A pair is one that is stable and one that is not."""
MAX_PAIRS_PER_POSE = 2
"""The most of those pairs that come from one resting pose."""
SWEPT_GRASPS = 100
"""The number of grasps that an object's sweep is asked for, from which the pairs are chosen."""
MIN_DOWNWARD_COSINE = np.cos(np.radians(60))
"""The least downward component of an approach, since an arm above a table cannot tilt further."""


@dataclass(frozen=True, eq=False)
class Attempts:
    """The grasps to try from one resting pose. As many are predicted to hold as to fail."""

    placement: Floats
    """(4, 4) object frame to table frame."""
    poses: Floats
    """(K, 4, 4) hand frame to table frame."""
    holds: Bools
    """(K,) whether each grasp is predicted to hold."""


@dataclass(frozen=True, eq=False)
class Item:
    """One object of a kit, with how to print it and which grasps to try on it."""

    name: str
    object: GraspObject
    to_bed: Floats
    """(4, 4) object frame to that of the printed file, in metres."""
    infill: float
    """The share of its inside that the printer is to fill."""
    mass: float
    """The printed object's mass in kg, for which the attempts are predicted."""
    attempts: list[Attempts]


def choose(selection: Selection, workers: Workers, warn: Callable[[str], None]) -> list[Item]:
    """Chooses one object from each occupied cell of a grid of complexity and difficulty.

    The grid spans the selection's own range. If an object will not do, `warn` is told why, and the
    next in its cell is tried.
    """
    cells = _cells(selection)
    setup = stored_setup(selection.files[0])
    lift = replace(setup.physics, acceleration=max(setup.physics.acceleration, GRAVITY))
    setup = replace(setup, physics=lift, on_table=True, steady=False, grasps=SWEPT_GRASPS)
    items = []
    while jobs := [(name, selection[rest.pop(0)]) for name, rest in sorted(cells.items()) if rest]:
        results = workers(partial(_item_or_reason, setup), jobs)
        for i, result in sorted(results, key=lambda done: done[0]):
            name, o = jobs[i]
            if isinstance(result, Item):
                items.append(result)
                del cells[name]
            else:
                reason = result.reason if isinstance(result, Failure) else result
                warn(f"{o.title} is left out: {reason}")
    if not items:
        raise BuildError("no object is left to print")
    return sorted(items, key=lambda item: item.name)


def _cells(selection: Selection) -> dict[str, list[int]]:
    """Lists each cell's objects, from the nearest to its middle. One with no grasp is in none."""
    tables = [np.c_[f.read("objects/complexity"), difficulties(f)] for f in selection.files]
    places = np.array([tables[file][row] for file, row in selection.places]).reshape(-1, 2)
    rows = np.flatnonzero(np.isfinite(places[:, 1]))
    if not len(rows):
        raise BuildError("no object has a labelled grasp, so there is nothing to print")
    places = places[rows] - places[rows].min(axis=0)
    places *= len(LETTERS) / (places.max(axis=0) + 1e-9)
    cells: dict[str, list[int]] = {}
    for i in np.argsort(np.linalg.norm(places % 1 - 0.5, axis=1), kind="stable"):
        cells.setdefault(f"{LETTERS[int(places[i, 1])]}{int(places[i, 0])}", []).append(rows[i])
    return cells


def _item_or_reason(setup: Setup, job: tuple[str, GraspObject]) -> Item | str:
    """Returns the kit's item for an object, or the reason why the object will not do."""
    name, o = job
    body = replace(stored_body(o), friction=None)  # A print is of PLA, whatever the part was of.
    if reason := unprintable(body):
        return reason
    share, mass = infill(body)
    attempts = _attempts(body.weighing(mass), setup)
    if not attempts:
        return "no resting pose has both a grasp that clearly holds and one that clearly fails"
    return Item(name, o, printing_pose(body), share, mass, attempts)


def _attempts(body: Body, setup: Setup) -> list[Attempts]:
    """Sweeps a body on a table, and chooses pairs of confident grasps that an arm can reach."""
    from grasp_sim.sweeping import sweep  # Only workers need PyBullet.

    labels = sweep(body, setup).labels
    assert labels
    found: list[Attempts] = []
    for rest, resting in enumerate(labels.resting_poses):
        placement = upright(transformed(body.vertices, resting)) @ resting
        poses = placement @ labels.pose
        reachable = -poses[:, 2, 2] >= MIN_DOWNWARD_COSINE
        usable = (labels.resting == rest) & labels.confident & reachable
        good, bad = (np.flatnonzero(usable & (labels.stable == side)) for side in (True, False))
        wanted = MAX_PAIRS_PER_OBJECT - sum(int(one.holds.sum()) for one in found)
        if count := min(len(good), len(bad), MAX_PAIRS_PER_POSE, wanted):
            rows = np.random.default_rng(rest).permutation(np.r_[good[:count], bad[:count]])
            found.append(Attempts(placement, poses[rows], labels.stable[rows]))
    return found
