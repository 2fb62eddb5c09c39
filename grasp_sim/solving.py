"""Finds a grasp that lifts a body from where it rests, to tell a hard pick from a hopeless one."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.body import Body
from grasp_sim.chance import SHIFT, errors
from grasp_sim.clearance import backed_off
from grasp_sim.contacts import joined
from grasp_sim.labels import Setup
from grasp_sim.predictor import KEPT, predict_chance
from grasp_sim.protocol import Error
from grasp_sim.sampling import cover, cover_to_edges
from grasp_sim.scene import Scene
from grasp_sim.simulator import Simulator
from grasp_sim.table import lowest_point

SOLVED = 0.75
"""A grasp with this chance shows that a placement can be solved."""
ROUNDS = (32, 3), (400, 24)
"""How many grasps are drawn, and how many of the likeliest are tried. Most searches end early."""
AHEAD, BEHIND, PATIENCE = 4, -1.25, 48
"""A grasp passes or fails once it is so many successes from its due, within so many trials."""


def solution(
    simulator: Simulator,
    body: Body,
    setup: Setup,
    placement: Floats,
    least: float = SOLVED,
    effort: float = math.inf,
) -> Floats | None:
    """A pose in the object frame that lifts the body, with a simulated chance of `least` or more.

    With a `least` of 0, any grasp that lifts it will do. After `effort` trials no other is tried.
    """
    scene, spent = Scene.of(body, placement), 0

    def lifts(pose: Floats, *error: Error) -> bool:
        nonlocal spent
        spent += 1
        return simulator.pick(scene, pose, *error).kept

    for pose in _candidates(body, setup, placement):
        trials = (lifts(pose, error) for error in errors(setup.gripper, pose, PATIENCE))
        if lifts(pose) and (not least or is_likely(trials, least)):
            return np.linalg.inv(placement) @ pose
        if spent >= effort:
            break
    return None


def _candidates(body: Body, setup: Setup, placement: Floats) -> Iterator[Floats]:
    """In the table frame. One that nearly touches the table is tried pressed down onto it too.

    The table then stops the gripper at the right height, whatever its error.
    """
    gripper, tried = setup.gripper, set[bytes]()
    for count, most in ROUNDS:
        fits = cover(body, setup, count, placement)[0]
        if tried:
            fits = joined([fits, cover_to_edges(body, setup, count, placement)])
        chance = predict_chance(fits, body, gripper, setup.physics, placement)[:, KEPT]
        for pose in placement @ fits.pose[np.argsort(-chance)[:most]]:
            if pose.tobytes() not in tried:
                tried.add(pose.tobytes())
                yield pose
                if (gap := float(lowest_point(pose[2], gripper))) < SHIFT:
                    yield backed_off(pose, -gap - SHIFT)
        if not len(fits):
            return


def is_likely(trials: Iterable[bool], least: float) -> bool:
    """Whether their chance is over `least`, by Wald's sequential test. Undecided is no.

    Dozens of grasps are tried, and a search tries thousands of objects. So a share of a few trials
    would soon pass one that fails half of the time.
    """
    lead = 0.0
    for kept in trials:
        if not BEHIND < (lead := lead + kept - least) < AHEAD:
            break
    return lead >= AHEAD
