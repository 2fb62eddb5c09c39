"""Finds a grasp that lifts a body from where it rests, to tell a hard pick from a hopeless one."""

from collections.abc import Iterable, Iterator

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.body import Body
from grasp_sim.chance import SHIFT, draws_for, perturbed_trials
from grasp_sim.clearance import backed_off
from grasp_sim.contacts import joined
from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.labels import Setup
from grasp_sim.protocol import ROBOT, Motion
from grasp_sim.sampling import cover, cover_to_edges
from grasp_sim.scene import Scene
from grasp_sim.table import lowest_point

SOLVED = 0.75
"""A grasp with this chance shows that a placement can be solved."""
FIRST_GRASPS = 32
"""The grasps that are tried first. They solve most placements."""
MORE_GRASPS = 400
"""The grasps of each of two kinds that a thorough search then tries."""
SHORTLIST = 48
"""This many of the grasps that lift the body in their exact trial are tried under errors."""
RANKING_TRIALS = 4
"""The perturbed trials by which those are ranked."""
FINALISTS = 12
"""The best of them that go on to the sequential test, which takes fresh errors."""
PASSING_LEAD = 4
"""A grasp passes that test once its successes exceed what the least chance would give by this."""
FAILING_LEAD = -1.25
"""It fails once that lead has fallen to this."""
PATIENCE = 48
"""It also fails if it is undecided after this many trials."""
ALL_TRIALS = RANKING_TRIALS + PATIENCE
"""The most of a pose's draws that go into choosing it. Any later draws are fresh."""


def solution(
    body: Body,
    setup: Setup,
    placement: Floats,
    least: float = SOLVED,
    motion: Motion = ROBOT,
    thorough: bool = True,
) -> Floats | None:
    """Finds a pose in the object frame that lifts the body with a chance of `least` or more.

    With a `least` of 0, any grasp that lifts it will do. All trials are the fast engine's.
    """
    scene = Scene.of(body, placement)
    engine = FastSimulator(setup.gripper, setup.physics, motion)
    for poses in _candidates(body, setup, placement, thorough):
        exact = engine.run(scene, poses)
        poses = poses[exact.kept][np.argsort(exact.shift[exact.kept], kind="stable")[:SHORTLIST]]
        draws = draws_for(poses, ALL_TRIALS)
        ranking = perturbed_trials(engine, scene, poses, draws[:, :RANKING_TRIALS])
        shares = ranking.mean(axis=1)
        for i in np.argsort(-shares, kind="stable")[:FINALISTS]:
            if shares[i] >= least and (
                not least or is_likely(_trials_of(engine, scene, poses[i], draws[i]), least)
            ):
                return np.linalg.inv(placement) @ poses[i]
    return None


def _candidates(body: Body, setup: Setup, placement: Floats, thorough: bool) -> Iterator[Floats]:
    """Yields batches of poses in the table frame: a few, and then many others."""
    first = cover(body, setup, FIRST_GRASPS, placement)[0]
    yield _with_pressed(placement @ first.pose, setup)
    if thorough and len(first):
        more = cover(body, setup, MORE_GRASPS, placement)[0][len(first) :]
        more = joined([more, cover_to_edges(body, setup, MORE_GRASPS, placement)])
        yield _with_pressed(placement @ more.pose, setup)


def _with_pressed(poses: Floats, setup: Setup) -> Floats:
    """Adds a copy of each pose that nearly touches the table, pressed down onto it.

    The table then stops the gripper at the right height, whatever its error.
    """
    gaps = lowest_point(poses[:, 2], setup.gripper)
    low = gaps < SHIFT
    return np.vstack([poses, backed_off(poses[low], -gaps[low] - SHIFT)])


def _trials_of(engine: FastSimulator, scene: Scene, pose: Floats, draws: Floats) -> Iterator[bool]:
    """Yields the outcomes of a pose's trials after its ranking. They are run only when needed."""
    for batch in np.array_split(draws[RANKING_TRIALS:], 3):
        yield from perturbed_trials(engine, scene, pose[None], batch[None])[0].tolist()


def is_likely(trials: Iterable[bool], least: float) -> bool:
    """Says whether their chance is over `least`, by Wald's sequential test. Undecided is no.

    Dozens of grasps are tried, and a search tries thousands of objects. So a share of a few trials
    would soon pass one that fails half of the time.
    """
    lead = 0.0
    for kept in trials:
        lead += kept - least
        if not FAILING_LEAD < lead < PASSING_LEAD:
            break
    return lead >= PASSING_LEAD
