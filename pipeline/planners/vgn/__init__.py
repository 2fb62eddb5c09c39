"""The Volumetric Grasping Network (Breyer et al., CoRL 2020), and our trainer for it.

Each function imports what it needs, since listing the built-in planners must not load torch.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..sensor import Cameras

if TYPE_CHECKING:
    from ..samples import LabelsUsed, TrainingSet
    from .planner import Vgn

FOR_THE_AUTHORS = "vgn_conv_improved.pth"
"""VGN's own code reads the kind of network from between the underscores of a file's name."""


def load(weights: Path | None) -> "Vgn":
    from .planner import Vgn

    assert weights
    return Vgn(weights)


class Trainer:
    shipped: Path | None = None

    def defaults(self) -> dict[str, Any]:
        return {"labels": 0, "trials": 0}

    def cameras(self, rng: np.random.Generator) -> Cameras:
        return Cameras()

    def start(self, weights: Path | None, seed: int, out: Path) -> None:
        from .network import load_network, new_network, save_network

        save_network(load_network(weights) if weights else new_network(seed), out)

    def train(self, data: "TrainingSet") -> "LabelsUsed":
        from .training import train

        return train(data)

    def publish(self, weights: Path) -> list[Path]:
        from .network import load_network, save_network

        theirs = weights.with_name(FOR_THE_AUTHORS)
        save_network(load_network(weights), theirs)
        return [theirs]
