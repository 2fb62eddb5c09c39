"""The scorer's network, and the file that holds it. NumPy runs it, and torch trains it."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from grasp_data.mesh import Floats
from grasp_data.splits import SIGNATURE_LENGTH
from grasp_sim import Gripper

from ...errors import BuildError
from ...runtime.arrays import load_arrays, save_arrays
from .features import FULL, SIZES, STARTS, Features

Layers = Mapping[str, Any]
"""Arrays or tensors, by name. A layer has a `weight` and a `bias`."""

WIDTH = 224
"""The width of the layers after the images are joined."""
CONTEXT_WIDTHS = {"unseen": 64, "whole": 48}
"""The width of the first layer of each group of `context`."""
BRANCH_WIDTHS = {"finger": 96, "top": 64, "section": 48, "around": 32, "side": 32, "numbers": 48}
"""The width of each image's first layer. The two fingers share theirs."""
CRAMPED_WORTH = 0.5
"""The share of its chance that a grasp is worth if an arm that stops at any touch would fail."""
_INPUTS = ["finger", *BRANCH_WIDTHS, *CONTEXT_WIDTHS]
"""The layer that reads each group of features, in the order of `features.SIZES`."""
SHAPES = {
    **{
        name: (size, (BRANCH_WIDTHS | CONTEXT_WIDTHS)[name])
        for name, size in zip(_INPUTS, SIZES, strict=True)
    },
    "contact": (BRANCH_WIDTHS["finger"], BRANCH_WIDTHS["finger"] // 2),
    "join": (sum(BRANCH_WIDTHS.values()), WIDTH),
    "hidden": (WIDTH, WIDTH),
    "join_context": (sum(CONTEXT_WIDTHS.values()), WIDTH),
    "deep_in": (WIDTH, 128),
    "deep_out": (128, WIDTH),
    "last": (WIDTH, 96),
    "out": (96, 2),
    "hints": (96, 3),
    "calibration": (1, 1),
}
"""The numbers of inputs and outputs of each layer."""
GAINS = {"join_context": 0, "deep_out": 0, "calibration": 0, "out": 0.1, "hints": 0.1}
"""Factors on the variance of these layers' untrained weights."""
OPTIONAL = {*CONTEXT_WIDTHS, "join_context", "deep_in", "deep_out", "hints"}
"""The layers that older files lack. Untrained, they add nothing to any score."""


def embedding(layers: Layers, x: Any) -> Any:
    """Returns the last hidden layer for the features `x` of K grasps, which run from -1 to 1."""
    spans = zip(_INPUTS, pairwise(STARTS), strict=True)
    branches = [_relu(linear(layers, name, x[:, start:end])) for name, (start, end) in spans]
    branches[:2] = (_relu(linear(layers, "contact", finger)) for finger in branches[:2])
    surface = linear(layers, "join", _side_by_side(branches[:-2]))
    joined = _relu(surface + linear(layers, "join_context", _side_by_side(branches[-2:])))
    joined = joined + _relu(linear(layers, "hidden", joined))
    joined = joined + linear(layers, "deep_out", _relu(linear(layers, "deep_in", joined)))
    return _relu(linear(layers, "last", joined))


def calibrated(layers: Layers, odds: Any) -> Any:
    """Applies Platt's scaling, which fits log-odds to the outcomes of the planner's own picks."""
    return odds + linear(layers, "calibration", odds[:, None])[:, 0]


def linear(layers: Layers, name: str, x: Any) -> Any:
    """Applies the layer of this name to an array or a tensor."""
    return x @ layers[f"{name}/weight"] + layers[f"{name}/bias"]


def _side_by_side(parts: list[Any]) -> Any:
    return (np if isinstance(parts[0], np.ndarray) else import_module("torch")).hstack(parts)


def _relu(x: Any) -> Any:
    return np.maximum(x, 0, out=x) if isinstance(x, np.ndarray) else x.relu_()


@dataclass(frozen=True, eq=False)
class Weights:
    """The network's layers, with a record of their training."""

    layers: Layers
    gripper: Gripper | None
    """The gripper of its latest training, or None at the start of one."""
    steps: int
    trained_on: Floats
    """(N, SIGNATURE_LENGTH) the signature of every object that it has seen."""

    @classmethod
    def untrained(cls, seed: int) -> Self:
        """Draws random weights, by He's initialisation."""
        rng = np.random.default_rng(seed)
        layers = {}
        for name, shape in SHAPES.items():
            weight = rng.normal(0, math.sqrt(2 * GAINS.get(name, 1) / shape[0]), shape)
            layers[f"{name}/weight"] = weight.astype(np.float32)
            layers[f"{name}/bias"] = np.zeros(shape[1], np.float32)
        return cls(layers, None, 0, np.empty((0, SIGNATURE_LENGTH)))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads an .npz of weights, or raises `BuildError` if it does not hold the scorer's."""
        arrays = load_arrays(path)
        template = cls.untrained(0)
        optional = {k: a for k, a in template.layers.items() if k.split("/")[0] in OPTIONAL}
        arrays = optional | arrays
        try:
            layers = {name: arrays[name].astype(np.float32) for name in template.layers}
            gripper = json.loads(str(arrays["gripper"]))
            facts = gripper and Gripper(**gripper), int(arrays["steps"]), arrays["trained_on"]
        except (KeyError, TypeError, ValueError) as error:
            raise BuildError(f"{path} does not hold the weights of scorer: {error!r}") from None
        for name, layer in layers.items():
            if layer.shape != template.layers[name].shape or not np.isfinite(layer).all():
                raise BuildError(f"{path}: {name} has the wrong shape, or is not finite")
        return cls(layers, *facts)

    def save(self, path: Path) -> None:
        facts = {
            "gripper": json.dumps(self.gripper and asdict(self.gripper)),
            "steps": self.steps,
            "trained_on": np.unique(self.trained_on.astype(np.float16), axis=0),
        }
        save_arrays(path, {**self.layers, **facts})

    def having_seen(self, signatures: Floats) -> Self:
        """Returns the same weights, with a record that they were trained on these objects too."""
        return replace(self, trained_on=np.vstack([self.trained_on, signatures]))

    def odds(self, features: Features) -> tuple[Floats, Floats]:
        """Returns (K,) each grasp's log-odds before calibration, and its merit on the same scale.

        The merit is the chance, lowered towards `CRAMPED_WORTH` of it if a careful arm would fail.
        """
        hidden = embedding(self.layers, features * np.float32(1 / FULL))
        odds, careful = linear(self.layers, "out", hidden).astype(float).T
        worth = CRAMPED_WORTH + (1 - CRAMPED_WORTH) * expit(careful)
        return odds, logit(expit(odds.clip(-20, 20)) * worth)
