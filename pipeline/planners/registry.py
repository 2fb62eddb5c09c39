"""The built-in planners, each with the way in which it is trained."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from grasp_data.mesh import Floats

from . import scorer, vgn
from .sensor import Cameras
from .serve import Scene

if TYPE_CHECKING:
    from .samples import LabelsUsed, TrainingSet

Plan = Callable[[Scene], Any]
"""A planner's function, which returns poses in the table frame and their scores."""


class Trainer(Protocol):
    """How a built-in planner's weights are made and trained."""

    shipped: Path | None
    """The weights that the planner has unless it is given others."""

    def defaults(self) -> dict[str, Any]:
        """Returns the settings of `improve` that suit the planner."""

    def cameras(self, rng: np.random.Generator) -> Cameras:
        """Draws the cameras of one training scene."""

    def start(self, weights: Path | None, seed: int, out: Path) -> None:
        """Writes the first weights as an .npz: the given ones, or untrained ones."""

    def train(self, data: "TrainingSet") -> "LabelsUsed":
        """Trains from `data.weights`, and writes `data.out`."""

    def publish(self, weights: Path) -> list[Path]:
        """Writes any other forms of the best weights beside them, and returns their paths."""


@dataclass(frozen=True)
class BuiltIn:
    """A planner that ships with hardgrasp."""

    load: Callable[[Path | None], Plan]
    """Makes the planner's function, from the path of its weights."""
    trainer: Trainer | None = None
    """Its trainer, or None if it has no weights."""
    needs_weights: str = ""
    """If it needs weights and none ship with it, the words that name a file which would do."""
    trained_on: Callable[[Path | None], Floats | None] = lambda _: None
    """Returns the signatures of the objects on which the weights at a path were trained."""
    unranked: bool = False
    """Whether its authors run a random one of its grasps, as a benchmark by their protocol does."""


def _antipodal(_: Path | None) -> Plan:
    from .antipodal import plan

    return plan


BUILT_IN = {
    "antipodal": BuiltIn(_antipodal),
    "scorer": BuiltIn(scorer.load, scorer.Trainer(), trained_on=scorer.trained_on),
    "vgn": BuiltIn(
        vgn.load, vgn.Trainer(), needs_weights="its authors' vgn_conv.pth", unranked=True
    ),
}
