"""Labels grasps over the whole surface of a body.

The fast engine first makes a draft, with every antipodal grasp's exact trial and its chance. A
draft that is to be stored then gets any rough grasps, and PyBullet confirms it: it runs each exact
trial again, or audits a sample of them if the fast engine's stay.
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
from grasp_sim.collision import FREE
from grasp_sim.contacts import Contacts, contacts_at
from grasp_sim.engines import Engine, EngineName, open_engine
from grasp_sim.labels import NOT_AUDITED, Labels, Setup, Sweep, Tally, physics_on
from grasp_sim.protocol import Outcome
from grasp_sim.rough import SamplerId, blind_grasps, near_misses
from grasp_sim.sampling import cover, cover_resting
from grasp_sim.scene import Scene
from grasp_sim.statics import margins
from grasp_sim.table import Hull, Resting
from grasp_sim.trial import TRIAL, EngineId, Trials

FIRST_LOOK = 32
"""A draft may be given up after this many grasps, and again each time that they have doubled."""
STANDARD_ERRORS = 2.0
"""It is given up only if it would lose even with this much luck."""
AUDITED_SHARE = 0.005
"""The share of the fast engine's grasps that PyBullet audits."""
LEAST_AUDITED = 4
"""The fewest grasps of an object that it audits."""
NEAR_MISS_SHARE = 0.3
"""The share of the rough grasps that are near misses. The others are blind."""

GiveUp = Callable[[Tally], bool]
"""A function that is shown the hardest likely tally, and says whether to end the sweep."""

_WHOLE_OBJECT = "attempts", "resting_poses", "resting_probability"
"""The fields of `Labels` that describe the whole body."""
_PER_GRASP = [field.name for field in fields(Labels) if field.name not in _WHOLE_OBJECT]
"""The fields that have a row for each grasp."""
_FROM_TRIALS = "kept", "steady", "collides", "shift", "turn", "motion", "engine"
"""The labels that are copied from a grasp's exact trial."""


def sweep(body: Body, setup: Setup, give_up: GiveUp | None = None) -> Sweep:
    """Samples grasps all over a body, and gives each its exact trial and its chance.

    Now and then `give_up` is shown the most favourable tally that the sweep is likely to end with:
    the least sum of chances, and the most grasps that are stable and confident. The sweep ends with
    no labels if it returns true.
    """
    first = draft(body, setup, give_up)
    if not first.labels:
        return first
    second = confirm(first.labels, body, setup)
    return Sweep(second.labels, first.trials + second.trials)


def draft(body: Body, setup: Setup, give_up: GiveUp | None = None) -> Sweep:
    """Sweeps a body's antipodal grasps on the fast engine alone.

    The draft of a floating body has no resting poses. `with_resting_poses` adds them.
    """
    labels = _antipodal(body, setup)
    done = 0
    count = len(labels.pose)
    while True:
        if give_up and give_up(_best_case(_subset(labels, slice(done)).tally, count)):
            return Sweep(None, done + int(labels.trials.sum()))
        rows = np.arange(done, min(max(2 * done, FIRST_LOOK), count) if give_up else count)
        _simulate(labels, rows, body, setup)
        done += len(rows)
        if done == count:
            return Sweep(_converged(labels), count + int(labels.trials.sum()))


def confirm(drafted: Labels, body: Body, setup: Setup) -> Sweep:
    """Adds any rough grasps to a draft, and has PyBullet run the exact trials again.

    With the fast engine, PyBullet only audits a sample, and the draft's labels stay.
    """
    rng = np.random.default_rng(zlib.crc32(drafted.pose.tobytes()))
    labels = _subset(drafted, np.arange(len(drafted.pose)))  # This is a copy.
    labels = with_resting_poses(labels, body)
    fast_trials = 0
    if setup.rough_grasps and setup.on_table:
        rough = _rough(drafted, body, setup, rng)
        _simulate(rough, np.arange(len(rough.pose)), body, setup)
        fast_trials = len(rough.pose) + int(rough.trials.sum())
        labels = _joined(labels, rough)

    rows = np.arange(len(labels.pose))
    audits = setup.engine == "fast"
    if audits:
        rows = rng.permutation(rows)[: confirmed_count(len(rows), setup.engine)]
    with open_engine("pybullet", setup.gripper, setup.physics) as engine:
        trials = _exact_trials(engine, body, labels, rows)
    if audits:
        labels.audit[rows] = trials.kept
    else:
        _note(labels, rows, trials, setup)
    return Sweep(_converged(labels), fast_trials + len(rows))


def with_resting_poses(labels: Labels, body: Body) -> Labels:
    """Returns the labels with the body's resting poses, which a floating draft lacks."""
    if len(labels.resting_poses):
        return labels
    resting = Hull(body).resting()
    return replace(labels, resting_poses=resting.poses, resting_probability=resting.probability)


def confirmed_count(grasps: int, engine: EngineName) -> int:
    """Returns how many of a sweep's grasps PyBullet tries."""
    audited = max(LEAST_AUDITED, round(AUDITED_SHARE * grasps))
    return min(audited, grasps) if engine == "fast" else grasps


def _antipodal(body: Body, setup: Setup) -> Labels:
    """Chooses a sweep's antipodal grasps."""
    if setup.on_table:
        resting = Hull(body).resting()
        fits, pose_rows, attempts = cover_resting(body, setup, resting)
    else:
        resting = Resting(np.empty((0, 4, 4)), np.empty(0))
        fits, attempts = cover(body, setup, setup.grasps, None)
        pose_rows = np.full(len(fits), -1)
    return replace(_untried(fits, pose_rows, resting, body, setup), attempts=attempts)


def _rough(drafted: Labels, body: Body, setup: Setup, rng: np.random.Generator) -> Labels:
    """Chooses the near misses and the blind grasps that fill a draft up to its total count.

    The resting poses share them by the square roots of their probabilities, so that a rare pose is
    dense too. A pose with no antipodal grasp gets blind ones alone.
    """
    resting = Resting(drafted.resting_poses, drafted.resting_probability)
    weights = np.sqrt(resting.probability)
    wanted = setup.grasps + setup.rough_grasps - len(drafted.pose)
    counts = rng.multinomial(wanted, weights / weights.sum())
    poses = []
    samplers = []
    for row, (placement, count) in enumerate(zip(resting.poses, counts.tolist(), strict=True)):
        antipodal = drafted.pose[drafted.resting == row]
        near = round(NEAR_MISS_SHARE * count) if len(antipodal) else 0
        blind = blind_grasps(Scene.of(body, placement), setup.gripper, count - near, rng)
        poses += [near_misses(antipodal, setup.gripper, near, rng)] if near else []
        poses += [np.linalg.inv(placement) @ blind]
        samplers += [SamplerId.NEAR_MISS] * near + [SamplerId.BLIND] * len(blind)

    fits, verdicts = contacts_at(body, setup.gripper, np.vstack(poses))
    pose_rows = np.arange(len(counts)).repeat(counts)
    labels = _untried(fits, pose_rows, resting, body, setup, verdicts == FREE)
    return replace(labels, sampler=np.array(samplers, np.uint8))


def _untried(
    fits: Contacts,
    pose_rows: Ints,
    resting: Resting,
    body: Body,
    setup: Setup,
    touching: Bools | None = None,
) -> Labels:
    """Makes the labels of these grasps, and leaves blank what their trials will tell.

    By default all are `touching`: they come in clear of the body, and close on it. Any other has no
    contacts and no margin.
    """
    touching = np.ones(len(fits), bool) if touching is None else touching
    placements = resting.poses[pose_rows[touching]] if setup.on_table else None
    physics = physics_on(body, setup.physics)
    margin = np.zeros(len(fits))
    margin[touching] = margins(
        fits[touching], body.mass, setup.gripper, physics, placement=placements
    )
    blank = np.zeros(len(fits), TRIAL)
    return Labels(
        attempts=0,
        pose=fits.pose,
        sampler=np.full(len(fits), SamplerId.ANTIPODAL, np.uint8),
        width=fits.width,
        margin=margin,
        contacts=np.where(touching[:, None, None], fits.contacts, np.nan),
        normals=np.where(touching[:, None, None], fits.normals, np.nan),
        resting=pose_rows.astype(np.int8),
        resting_poses=resting.poses,
        resting_probability=resting.probability,
        chance=np.zeros(len(fits)),
        trials=np.zeros(len(fits), np.uint8),
        chance_engine=np.full(len(fits), EngineId.FAST, np.uint8),
        audit=np.full(len(fits), NOT_AUDITED, np.int8),
        **{name: blank[name].copy() for name in ("outcome", *_FROM_TRIALS)},
    )


def _simulate(labels: Labels, rows: Ints, body: Body, setup: Setup) -> None:
    """Gives these rows their exact trials and their chances, on the fast engine."""
    most_trials = math.ceil(setup.chance_trials)
    with open_engine("fast", setup.gripper, setup.physics) as engine:
        _note(labels, rows, _exact_trials(engine, body, labels, rows), setup)
        for scene, own, poses in _by_resting_pose(body, labels, rows):
            found = chances(engine, scene, poses, most_trials, labels.stable[own], setup.success)
            labels.chance[own], labels.trials[own] = found


def _by_resting_pose(
    body: Body, labels: Labels, rows: Ints
) -> Iterator[tuple[Scene, Ints, Floats]]:
    """Yields each scene that these grasps are tried in, with its own rows and their poses there."""
    for resting in np.unique(labels.resting[rows]):
        scene = Scene.of(body, None if resting < 0 else labels.resting_poses[resting])
        own = rows[labels.resting[rows] == resting]
        yield scene, own, scene.poses[0] @ labels.pose[own]


def _exact_trials(engine: Engine, body: Body, labels: Labels, rows: Ints) -> Trials:
    """Runs these grasps as they are. An antipodal one is known to be collision-free and centred."""
    trials = np.zeros(len(labels.pose), TRIAL).view(np.recarray)
    is_antipodal = labels.sampler[rows] == SamplerId.ANTIPODAL
    for scene, own, poses in _by_resting_pose(body, labels, rows[is_antipodal]):
        trials[own] = engine.run(scene, poses, stops=labels.width[own, None] * (-0.5, 0.5))
    for scene, own, poses in _by_resting_pose(body, labels, rows[~is_antipodal]):
        trials[own] = engine.run(scene, poses)
    return trials[rows]


def _note(labels: Labels, rows: Ints, trials: Trials, setup: Setup) -> None:
    """Writes exact trials into these rows of the labels."""
    for name in _FROM_TRIALS:
        getattr(labels, name)[rows] = trials[name]
    is_rough = labels.sampler[rows] != SamplerId.ANTIPODAL
    labels.width[rows[is_rough]] = np.nan_to_num(trials.width[is_rough])
    stable = setup.success(trials)
    labels.outcome[rows] = np.where(stable, Outcome.HELD, trials.outcome)
    if not setup.chance_trials:
        labels.chance[rows] = stable
        labels.chance_engine[rows] = trials.engine


def _converged(labels: Labels) -> Labels:
    """Leaves out each grasp on which a solver diverged, since that is no label of either kind."""
    return _subset(labels, labels.outcome != Outcome.DIVERGED)


def _subset(labels: Labels, rows: Ints | Bools | slice) -> Labels:
    arrays: dict[str, Any] = {name: getattr(labels, name)[rows] for name in _PER_GRASP}
    return replace(labels, **arrays)


def _joined(labels: Labels, more: Labels) -> Labels:
    pairs = {name: [getattr(labels, name), getattr(more, name)] for name in _PER_GRASP}
    arrays: dict[str, Any] = {name: np.concatenate(pair) for name, pair in pairs.items()}
    return replace(labels, **arrays)


def _best_case(so_far: Tally, whole: int) -> Tally:
    """Returns the most favourable tally that is likely once all `whole` grasps are tried.

    The trials so far are a fair sample of the rest. The bounds are those of Wilson's interval.
    """

    def bound(count: float, sign: int) -> float:
        n, z = so_far.reachable, sign * STANDARD_ERRORS
        spread = z * math.sqrt(count * (n - count) / max(n, 1) + z * z / 4)
        return count + (whole - n) * (count + z * z / 2 + spread) / (n + z * z)

    return Tally(so_far.attempts, whole, bound(so_far.holding, -1), bound(so_far.sound, 1))
