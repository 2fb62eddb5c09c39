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

AUTHORS_FILE_NAME = "vgn_conv_improved.pth"
"""The name under which trained weights are written for VGN's own code.

That code reads the kind of network from between the name's underscores.
"""


def load(weights: Path | None) -> "Vgn":
    from .planner import Vgn

    assert weights
    return Vgn(weights)


class Trainer:
    """VGN's `registry.Trainer`."""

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

        theirs = weights.with_name(AUTHORS_FILE_NAME)
        save_network(load_network(weights), theirs)
        return [theirs]
