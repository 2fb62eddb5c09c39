"""What a sweep is set up with, and what it finds."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from grasp_sim.gripper import PANDA, Gripper
from grasp_sim.protocol import Outcome, Physics
from grasp_sim.solid import Floats

CLEAR_MARGIN = 1.4
"""From this margin up, statics vouches for a grasp.

Statics lets the normal forces spread in the most helpful way, which real contacts do not. So
grasps start to hold near a margin of 1.2, not 1.
"""


@dataclass(frozen=True)
class Setup:
    """The hand, the protocol, and the number of approach directions about each closing axis."""

    gripper: Gripper = PANDA
    physics: Physics = field(default_factory=Physics)
    approaches: int = 8
    on_table: bool = False
    """The `table` protocol, in place of `shake`."""
    seed: int = 0
    """Of the placements on the table."""


@dataclass(frozen=True)
class Tally:
    """The counts from which an objective is computed. A prediction has fractions in them."""

    attempts: int
    reachable: float
    holding: float
    """Grasps that held or that statics vouches for, so that solver error cannot lower it."""
    sound: float
    """Grasps that held and that statics vouches for, so that solver error cannot raise it."""


@dataclass(frozen=True, eq=False)
class Labels:
    """Every distinct reachable grasp of one solid."""

    attempts: int
    pose: Floats
    width: Floats
    outcome: NDArray[np.uint8]
    margin: Floats

    @property
    def stable(self) -> NDArray[np.bool_]:
        return np.equal(self.outcome, Outcome.HELD)

    @property
    def confident(self) -> NDArray[np.bool_]:
        """True where statics clearly agrees with the trial."""
        return np.where(self.stable, self.margin >= CLEAR_MARGIN, self.margin < 1)

    @property
    def tally(self) -> Tally:
        stable, vouched = self.stable, self.margin >= CLEAR_MARGIN
        holding, sound = int((stable | vouched).sum()), int((stable & vouched).sum())
        return Tally(self.attempts, len(stable), holding, sound)
