"""Labels grasps over the whole surface of a body.

The fast engine first makes a draft, with every grasp's exact trial and its chance. PyBullet then
confirms it: it runs each exact trial again, or audits a sample of them if the fast engine's stay.
"""

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np

from grasp_sim.arrays import Bools, Floats, Ints
from grasp_sim.body import Body
from grasp_sim.chance import chances
from grasp_sim.engines import Engine, EngineName, open_engine
from grasp_sim.labels import NOT_AUDITED, Labels, Setup, Sweep, Tally, physics_on
from grasp_sim.protocol import Outcome
from grasp_sim.sampling import cover, cover_resting
from grasp_sim.scene import Scene
from grasp_sim.statics import margins
from grasp_sim.table import Hull
from grasp_sim.trial import TRIAL, EngineId, Trials

FIRST_LOOK = 32
"""A draft may be given up after this many grasps, and again each time that they have doubled."""
STANDARD_ERRORS = 2.0
"""It is given up only if it would lose even with this much luck."""
AUDITED_SHARE = 0.005
"""The share of the fast engine's grasps that PyBullet audits."""
LEAST_AUDITED = 4
"""The fewest grasps of an object that it audits."""

GiveUp = Callable[[Tally], bool]
"""It is shown the best that a tally is likely to become, and says whether to end the sweep."""

_WHOLE_OBJECT = "attempts", "resting_poses", "resting_probability"


def sweep(body: Body, setup: Setup, give_up: GiveUp | None = None) -> Sweep:
    """Try `setup.grasps` grasps as they are, and then under errors for their chances.

    Now and then `give_up` is shown the best that the tally is likely to become (fewest holding,
    most sound). The sweep ends if it returns true.
    """
    first = draft(body, setup, give_up)
    if not first.labels:
        return first
    second = confirm(first.labels, body, setup)
    return Sweep(second.labels, first.trials + second.trials)


def draft(body: Body, setup: Setup, give_up: GiveUp | None = None) -> Sweep:
    """Sweep a body on the fast engine alone."""
    labels, done = _sampled(body, setup), 0
    count, most_trials = len(labels.pose), math.ceil(setup.chance_trials)
    with open_engine("fast", setup.gripper, setup.physics) as engine:
        while True:
            if give_up and give_up(_best_case(_subset(labels, slice(done)).tally, count)):
                return Sweep(None, done + int(labels.trials.sum()))
            rows = np.arange(done, min(max(2 * done, FIRST_LOOK), count) if give_up else count)
            _note(labels, rows, _exact_trials(engine, body, labels, rows), setup)
            for scene, own, poses in _by_resting_pose(body, labels, rows):
                found = chances(
                    engine, scene, poses, most_trials, labels.stable[own], setup.success
                )
                labels.chance[own], labels.trials[own] = found
            done += len(rows)
            if done == count:
                return Sweep(_converged(labels), count + int(labels.trials.sum()))


def confirm(drafted: Labels, body: Body, setup: Setup) -> Sweep:
    """Have PyBullet try a draft's grasps: all, or an audit's sample if the engine is `fast`."""
    rows, audits = np.arange(len(drafted.pose)), setup.engine == "fast"
    labels = _subset(drafted, rows)  # This is a copy.
    if audits:
        rng = np.random.default_rng(zlib.crc32(labels.pose.tobytes()))
        rows = rng.permutation(rows)[: confirmed_count(len(rows), setup.engine)]
    with open_engine("pybullet", setup.gripper, setup.physics) as engine:
        trials = _exact_trials(engine, body, labels, rows)
    if audits:
        labels.audit[rows] = trials.kept
    else:
        _note(labels, rows, trials, setup)
    return Sweep(_converged(labels), len(rows))


def confirmed_count(grasps: int, engine: EngineName) -> int:
    """Return how many of a sweep's grasps PyBullet tries."""
    audited = max(LEAST_AUDITED, round(AUDITED_SHARE * grasps))
    return min(audited, grasps) if engine == "fast" else grasps


def _sampled(body: Body, setup: Setup) -> Labels:
    """Choose a sweep's grasps. What their trials will tell is left blank."""
    resting, placements = Hull(body).resting(), None
    if setup.on_table:
        fits, pose_rows, attempts = cover_resting(body, setup, resting)
        placements = resting.poses[pose_rows]
    else:
        fits, attempts = cover(body, setup, setup.grasps, None)
        pose_rows = np.full(len(fits), -1)
    physics, blank = physics_on(body, setup.physics), np.zeros(len(fits), TRIAL)
    from_trials = ("outcome", "kept", "steady", "shift", "turn", "motion", "engine")
    return Labels(
        attempts=attempts,
        pose=fits.pose,
        width=fits.width,
        margin=margins(fits, body.mass, setup.gripper, physics, placement=placements),
        contacts=fits.contacts,
        normals=fits.normals,
        resting=pose_rows.astype(np.int8),
        resting_poses=resting.poses,
        resting_probability=resting.probability,
        chance=np.zeros(len(fits)),
        trials=np.zeros(len(fits), np.uint8),
        chance_engine=np.full(len(fits), EngineId.FAST, np.uint8),
        audit=np.full(len(fits), NOT_AUDITED, np.int8),
        **{name: blank[name].copy() for name in from_trials},
    )


def _by_resting_pose(
    body: Body, labels: Labels, rows: Ints
) -> Iterator[tuple[Scene, Ints, Floats]]:
    """Yield each scene that these grasps are tried in, with its own rows and their poses there."""
    for resting in np.unique(labels.resting[rows]):
        scene = Scene.of(body, None if resting < 0 else labels.resting_poses[resting])
        own = rows[labels.resting[rows] == resting]
        yield scene, own, scene.poses[0] @ labels.pose[own]


def _exact_trials(engine: Engine, body: Body, labels: Labels, rows: Ints) -> Trials:
    """Run these grasps as they are. Each is collision-free, and centred between its contacts."""
    trials = np.zeros(len(labels.pose), TRIAL).view(np.recarray)
    for scene, own, poses in _by_resting_pose(body, labels, rows):
        trials[own] = engine.run(scene, poses, stops=labels.width[own, None] * (-0.5, 0.5))
    return trials[rows]


def _note(labels: Labels, rows: Ints, trials: Trials, setup: Setup) -> None:
    """Write exact trials into these rows of the labels."""
    for name in ("kept", "steady", "shift", "turn", "motion", "engine"):
        getattr(labels, name)[rows] = trials[name]
    stable = setup.success(trials)
    labels.outcome[rows] = np.where(stable, Outcome.HELD, trials.outcome)
    if not setup.chance_trials:
        labels.chance[rows], labels.chance_engine[rows] = stable, trials.engine


def _converged(labels: Labels) -> Labels:
    """Leave out each grasp on which a solver diverged, since that is no label of either kind."""
    return _subset(labels, labels.outcome != Outcome.DIVERGED)


def _subset(labels: Labels, rows: Ints | Bools | slice) -> Labels:
    names = (field.name for field in fields(Labels) if field.name not in _WHOLE_OBJECT)
    arrays: dict[str, Any] = {name: getattr(labels, name)[rows] for name in names}
    return replace(labels, **arrays)


def _best_case(so_far: Tally, whole: int) -> Tally:
    """The trials so far are a fair sample of the rest. The bounds are Wilson's."""

    def bound(count: float, sign: int) -> float:
        n, z = so_far.reachable, sign * STANDARD_ERRORS
        spread = z * math.sqrt(count * (n - count) / max(n, 1) + z * z / 4)
        return count + (whole - n) * (count + z * z / 2 + spread) / (n + z * z)

    return Tally(so_far.attempts, whole, bound(so_far.holding, -1), bound(so_far.sound, 1))
