"""What EARL's policy is shown of an object's grasps: where they touch, and how likely they hold."""

import time
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from grasp_sim import Body, Gripper, Labels, Scene, Setup
from grasp_sim.arrays import Bools, Floats
from grasp_sim.collision import FREE
from grasp_sim.contacts import contacts_at
from grasp_sim.engines import open_engine
from grasp_sim.rough import SamplerId
from grasp_sim.sampling import cover
from grasp_sim.sweeping import draft

Evidence = NDArray[np.float32]
"""A table with a row for each grasp, which an optimiser carries to its policy.

It is `earl`'s type of the same name, which labelling may not import.
"""

MOST_GRASPS = 128
"""The most grasps of a sweep that are shown. Any run of them is spread over the whole object."""
SURVEY_GRASPS = 64
"""The grasps of a survey, which is a sweep that is only as large as a policy needs."""
RESTING_GRASPS = 24
"""The grasps that are tried in the one resting pose in which a planner did worst."""
COLUMNS = 8
"""A row of evidence has two contacts, a chance, and a mark for a planner's choice."""


class Touches(NamedTuple):
    """K grasps of one object."""

    contacts: Floats
    """(K, 2, 3) where each finger touches, in the object frame."""
    chance: Floats
    chosen: Bools
    """Whether a planner chose the grasp, and not a sweep."""

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """Reads the table that an optimiser has carried."""
        rows = evidence.reshape(-1, COLUMNS).astype(float)
        return cls(rows[:, :6].reshape(-1, 2, 3), rows[:, 6], rows[:, 7] > 0)

    def table(self) -> Evidence:
        """Returns the grasps as the table that an optimiser carries."""
        return np.c_[self.contacts.reshape(-1, 6), self.chance, self.chosen].astype(np.float32)


def no_evidence() -> Evidence:
    """Returns a table of no grasps."""
    return np.empty((0, COLUMNS), np.float32)


def evidence_of(labels: Labels | None) -> Evidence:
    """Returns the evidence of a sweep, which is empty if it was given up."""
    if not labels:
        return no_evidence()
    rows = np.flatnonzero(labels.sampler == SamplerId.ANTIPODAL)[:MOST_GRASPS]
    return Touches(labels.contacts[rows], labels.chance[rows], np.zeros(len(rows), bool)).table()


def survey(job: tuple[Body, Setup]) -> tuple[Evidence, float]:
    """Returns the evidence of a body's survey, and the CPU seconds that a worker took for it."""
    body, setup = job
    started = time.process_time()
    few_grasps_once = replace(setup, grasps=SURVEY_GRASPS, rough_grasps=0, chance_trials=0)
    return evidence_of(draft(body, few_grasps_once).labels), time.process_time() - started


def resting_evidence(body: Body, setup: Setup, resting: Floats) -> Evidence:
    """Returns the evidence of a few grasps that try to lift a body from one resting pose."""
    fits, _ = cover(body, setup, RESTING_GRASPS, resting)
    with open_engine("fast", setup.gripper, setup.physics) as engine:
        kept = engine.run(Scene.of(body, resting), resting @ fits.pose, stops=fits.stops).kept
    return Touches(fits.contacts, kept.astype(float), np.zeros(len(fits), bool)).table()


def planned_evidence(body: Body, gripper: Gripper, poses: Floats, chance: Floats) -> Evidence:
    """Returns the evidence of a planner's grasps, whose poses are in the object frame.

    A grasp that collides or misses is shown at the point between its pads.
    """
    fits, verdicts = contacts_at(body, gripper, poses)
    between_pads = poses[:, :3, 3] + gripper.pad_depth * poses[:, :3, 2]
    contacts = np.where((verdicts == FREE)[:, None, None], fits.contacts, between_pads[:, None])
    return Touches(contacts, chance, np.ones(len(poses), bool)).table()
