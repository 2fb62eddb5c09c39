"""Counts how often PyBullet bears out the fast engine, and stops a run where it does not."""

from dataclasses import dataclass
from typing import Self

from scipy.special import bdtr

from grasp_data import GraspObject
from grasp_sim import Labels
from grasp_sim.labels import NOT_AUDITED

from ..errors import BuildError

LEAST_AGREEMENT = 0.8
"""Sound engines agree on more than this share of grasps, even on objects evolved to be marginal."""
SIGNIFICANCE = 0.001
"""A run stops if engines with that least agreement would do as badly less often than this."""


@dataclass(frozen=True)
class Audit:
    """The tally of PyBullet's second opinions on the fast engine's labels."""

    grasps: int = 0
    """How many of the fast engine's grasps PyBullet has tried again."""
    agreed: int = 0
    """The number of those grasps on which PyBullet gave the same `kept` as the fast engine."""

    @classmethod
    def of(cls, labels: Labels | GraspObject) -> Self:
        """Counts the audited grasps of one object."""
        return cls(
            int((labels.audit != NOT_AUDITED).sum()), int((labels.audit == labels.kept).sum())
        )

    def __add__(self, other: "Audit") -> "Audit":
        return Audit(self.grasps + other.grasps, self.agreed + other.agreed)

    def check(self) -> None:
        """Raises if the agreement is too poor to be bad luck."""
        if bdtr(self.agreed, self.grasps, LEAST_AGREEMENT) < SIGNIFICANCE:
            raise BuildError(
                f"PyBullet agrees with the fast engine on only {self.agreed} of {self.grasps} "
                f"audited grasps, where {LEAST_AGREEMENT:.0%} are needed, so these labels are not "
                "stored. Use --engine pybullet for these objects and settings"
            )
