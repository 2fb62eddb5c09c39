"""The learned planner. It proposes grasps from a cloud, and a small network gives each a chance.

docs/concepts/scorer.md has the method. Each function imports what it needs, since listing the
built-in planners must not load torch.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from grasp_data.mesh import Floats

from ..sensor import Cameras

if TYPE_CHECKING:
    from ..samples import LabelsUsed, TrainingSet
    from .planner import Scorer

SHIPPED = Path(__file__).with_name("weights.npz")
"""The weights that ship. docs/results/planners.md has the command that made them."""


def load(weights: Path | None) -> "Scorer":
    """Loads the planner with these weights, or else with those that ship."""
    from .network import Weights
    from .planner import Scorer

    return Scorer(Weights.load(weights or SHIPPED))


def trained_on(weights: Path | None) -> Floats:
    """Returns the signatures of the objects on which these weights were trained."""
    return load(weights).weights.trained_on.astype(float)


def random_cameras(rng: np.random.Generator) -> Cameras:
    """Draws the cameras of a training's view. Most often it is one noisy one, which is hardest."""
    views = int(rng.choice([1, 2, 3, 4], p=[0.66, 0.07, 0.05, 0.22]))
    noise = rng.uniform(0.0003, 0.0016) * (rng.random() < (0.85 if views == 1 else 0.3))
    return Cameras(views, noise, rng.uniform(0.48, 0.72), rng.triangular(5, 45, 70))


class Trainer:
    """The scorer's `registry.Trainer`."""

    shipped: Path | None = SHIPPED

    def defaults(self) -> dict[str, Any]:
        searching = {"genome": "parts", "cpu_minutes": 6.0, "immigrants": 0.5, "easy_rounds": 0}
        labelling = {"scenes": 300, "easy_share": 0.25, "labels": 0, "trials": 12}
        return searching | labelling | {"steps": 2000}

    def cameras(self, rng: np.random.Generator) -> Cameras:
        return random_cameras(rng)

    def start(self, weights: Path | None, seed: int, out: Path) -> None:
        from .network import Weights

        first = Weights.load(weights) if weights else Weights.untrained(seed)
        replace(first, gripper=None).save(out)  # They may be about to learn another.

    def train(self, data: "TrainingSet") -> "LabelsUsed":
        from .training import train

        return train(data)

    def publish(self, weights: Path) -> list[Path]:
        return []
