"""What a sweep is set up with, and what it finds."""

from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from grasp_sim.arrays import Bools, Floats
from grasp_sim.body import Body
from grasp_sim.chance import KEPT, MOST_TRIALS, STEADY, Success
from grasp_sim.engines import EngineName
from grasp_sim.gripper import PANDA, Gripper
from grasp_sim.protocol import Outcome, Physics
from grasp_sim.rough import SamplerId

CONFIDENT = 0.2
"""A label is confident if its grasp's chance is this close to it."""
NOT_AUDITED = -1
"""The `audit` of a grasp that was not in the sample."""


@dataclass(frozen=True)
class Setup:
    """All that a sweep needs besides the body."""

    gripper: Gripper = PANDA
    physics: Physics = field(default_factory=Physics)
    _: KW_ONLY
    on_table: bool = False
    """The `table` protocol, in place of `shake`."""
    seed: int = 0
    """It decides a planner's placements, and the sample of grasps that a screen tries."""
    grasps: int = 250
    """How many antipodal grasps a sweep spreads over the surface."""
    rough_grasps: int = 0
    """How many near misses and blind grasps it adds on a table. See `rough.py`."""
    steady: bool = False
    """A grasp is stable only if it is steady, and not whenever it is kept."""
    chance_trials: float = MOST_TRIALS
    """The most perturbed trials behind each chance. A fraction is rounded up."""
    engine: EngineName = "pybullet"
    """The simulator that gives each grasp's exact trial. The fast one gives every chance."""

    @property
    def success(self) -> Success:
        """The rule by which a trial counts as stable."""
        return STEADY if self.steady else KEPT

    def load_share(self, body: Body) -> float:
        """Returns the load on a body, as a share of what the two pads' friction can bear."""
        bearable = 2 * (body.friction or self.physics.friction) * self.gripper.force
        return body.mass * self.physics.acceleration / bearable


def physics_on(body: Body, physics: Physics) -> Physics:
    """Returns the physics with the body's own friction, if it has one, and torsion to match."""
    friction = body.friction or physics.friction
    return replace(
        physics, friction=friction, torsion=physics.torsion * friction / physics.friction
    )


@dataclass(frozen=True)
class Tally:
    """The counts from which an objective is computed. An estimate has fractions in them."""

    attempts: int
    """The closing lines that were tried, whether or not they gave a grasp."""
    reachable: float
    """The number of collision-free grasps."""
    holding: float
    """The sum of those grasps' chances."""
    sound: float
    """The number of grasps that are both stable and confident, which solver error cannot raise."""


@dataclass(frozen=True, eq=False)
class Labels:
    """The grasps of one sweep. docs/reference/format.md defines the arrays."""

    attempts: int
    pose: Floats
    sampler: NDArray[np.uint8]
    """The `SamplerId` that chose each grasp."""
    collides: Bools
    width: Floats
    outcome: NDArray[np.uint8]
    margin: Floats
    kept: Bools
    steady: Bools
    shift: Floats
    turn: Floats
    motion: Floats
    contacts: Floats
    normals: Floats
    chance: Floats
    trials: NDArray[np.uint8]
    """The perturbed trials behind each chance. With none, the chance is the exact trial's."""
    engine: NDArray[np.uint8]
    chance_engine: NDArray[np.uint8]
    """The `EngineId` that ran each grasp's exact trial, and the one that gave its chance."""
    audit: NDArray[np.int8]
    """Whether PyBullet keeps a grasp that the fast engine labelled, or `NOT_AUDITED`."""
    resting: NDArray[np.int8]
    """The row of `resting_poses` in which each grasp was tried, or -1 if the body floated."""
    resting_poses: Floats
    resting_probability: Floats

    @property
    def stable(self) -> Bools:
        """(M,) whether each grasp's exact trial succeeded, by the sweep's criterion."""
        return np.equal(self.outcome, Outcome.HELD)

    @property
    def confident(self) -> Bools:
        """(M,) whether each grasp's chance agrees with its exact trial."""
        return np.abs(self.chance - self.stable) <= CONFIDENT

    @property
    def tally(self) -> Tally:
        """The counts of the antipodal grasps alone, since those say how hard the body is."""
        counted = self.sampler == SamplerId.ANTIPODAL
        sound = int((self.stable & self.confident)[counted].sum())
        return Tally(self.attempts, int(counted.sum()), float(self.chance[counted].sum()), sound)


@dataclass(frozen=True)
class Sweep:
    """The result of a sweep, and what it cost."""

    labels: Labels | None
    """The labelled grasps, or None if the sweep was given up."""
    trials: int
    """All the trials that were run, exact or perturbed."""
