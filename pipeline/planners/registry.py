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


class Trainer(Protocol):
    shipped: Path | None
    """The weights that the planner has unless it is given others."""

    def defaults(self) -> dict[str, Any]:
        """The settings of `improve` that suit it."""

    def cameras(self, rng: np.random.Generator) -> Cameras:
        """Those of one training scene."""

    def start(self, weights: Path | None, seed: int, out: Path) -> None:
        """Write the first weights as an .npz: the given ones, or untrained ones."""

    def train(self, data: "TrainingSet") -> "LabelsUsed":
        """Train from `data.weights`, and write `data.out`."""

    def publish(self, weights: Path) -> list[Path]:
        """Write any other forms of the best weights beside them, and return their paths."""


@dataclass(frozen=True)
class BuiltIn:
    load: Callable[[Path | None], Plan]
    """From the path of its weights."""
    trainer: Trainer | None = None
    """A planner without one has no weights."""
    needs_weights: str = ""
    """If none ship with it, an example of a file that does."""
    trained_on: Callable[[Path | None], Floats | None] = lambda _: None
    """From the path of its weights, the signatures of the objects that they were trained on."""
    unranked: bool = False
    """Its authors run a random one of its grasps, and so does their protocol."""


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
