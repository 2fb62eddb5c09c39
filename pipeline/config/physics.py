"""The settings of a trial: the gripper, the grasps that it tries, and the loads that they bear."""

import math
from typing import Literal

from pydantic import Field

from .grippers import PRESET_FORCE, PRESET_FORCE_RANGES, BoxHand, Hand, OwnHand
from .group import Seeded

LEAST_SURE_ACCELERATION = 5
"""Under this load, in m/s², a slip can be too slow to end within a trial, so users are warned."""
LIFTED = (
    "a planner lifts from a table, where acceleration includes gravity: it must be 9.81 or more"
)
"""The message for a load that is less than an object's own weight."""


class PhysicsSettings(Seeded):
    """All that decides which grasps are sampled, and which of them succeed."""

    hand: Hand | BoxHand | Literal["panda", "robotiq_2f85"] = "panda"
    """The gripper: `panda`, `robotiq_2f85`, or the URDF, xacro or TOML file of your own."""
    protocol: Literal["shake", "table"] = "shake"
    """`shake` loads a floating object in six directions, and `table` lifts it from a table."""
    grasps: int = Field(250, ge=8, le=20000)
    """How many grasps a sweep tries on each object, over all its resting poses."""
    rough_share: float = Field(0.0, ge=0, le=0.9)
    """The share of grasps that are near misses or blind, and may collide. Others are antipodal."""
    chance_trials: float | None = Field(None, ge=0, le=64)
    """The most perturbed trials behind each `chance`. Unset, it is 8. A clear failure gets half."""
    engine: Literal["pybullet", "fast"] = "pybullet"
    """The simulator that gives the stored `kept`. PyBullet audits a sample of the fast one's."""
    criterion: Literal["kept", "steady"] = "kept"
    """A grasp is stable if the object is `kept`, or only if it is also `steady` in the gripper."""
    force: float | None = Field(None, ge=1, le=235)
    """Each finger's closing force, in newtons. Unset, it is the gripper's own: 20 for a preset."""
    friction: float = Field(0.5, ge=0.05, le=2)
    """The coefficient of friction between a pad and an object."""
    table_friction: float = Field(0.5, ge=0.05, le=2)
    """The coefficient of friction between an object and the table or a bin's wall."""
    body_friction: float = Field(0.5, ge=0.05, le=2)
    """The coefficient of friction between two objects."""
    torsion: float | None = Field(None, ge=0, le=0.01)
    """A pad's greatest friction torque over its normal force, in metres. Unset, it is rubber's."""
    acceleration: float = Field(14.715, ge=1, le=100)
    """The load on the object, in m/s². On a table it is gravity plus the lift's acceleration."""
    max_shift: float = Field(0.005, ge=0.001, le=0.05)
    """How far an object may move in a steady grasp, in metres."""
    max_turn_degrees: float = Field(10.0, ge=1, le=45)
    """How far an object may turn in a steady grasp."""

    @property
    def grip(self) -> float:
        """The closing force of each finger that is in effect, in newtons."""
        return self.force or (self.hand.force if isinstance(self.hand, OwnHand) else PRESET_FORCE)

    @property
    def antipodal_grasps(self) -> int:
        """How many of a sweep's grasps are antipodal. Only a table has rough ones."""
        rough_share = self.rough_share if self.protocol == "table" else 0
        return max(round(self.grasps * (1 - rough_share)), 1)

    @property
    def caveat(self) -> str:
        """A warning about the labels at these settings, or "" if there is none."""
        if self.acceleration >= LEAST_SURE_ACCELERATION:
            return ""
        return (
            f"at an acceleration under {LEAST_SURE_ACCELERATION} m/s², even confident labels "
            "agree with MuJoCo on only about nine grasps in ten: a slow slip may not end within a "
            "load"
        )

    def _problems(self) -> dict[str, object]:
        least, most = PRESET_FORCE_RANGES.get(str(self.hand), (0, math.inf))
        return super()._problems() | {
            f"force is {self.grip:g}, but the {self.hand} hand gives {least} to {most} N": (
                not least <= self.grip <= most
            ),
            "on a table, acceleration includes gravity, so it must be 9.81 or more": (
                self.protocol == "table" and self.acceleration < 9.81
            ),
        }
