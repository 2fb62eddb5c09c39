"""Trains the scorer on a set's scenes, with labels that the fast engine gives as it goes."""

import hashlib
import math
import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from pytorch_optimizer import SOAP
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from grasp_data.files import sha256

from ...errors import BuildError
from ...runtime.progress import progress_bar
from ..samples import TrainingSample, TrainingSet
from .features import FULL, STARTS
from .network import Weights, calibrated, outputs
from .on_policy import LABELS, Labelled, visit

BATCH, RATE = 1024, 4e-3
"""The rate falls with the square root of the share of all the weights' steps that are new."""
FIRST_VISITS, MEMORY, MOST_REMEMBERED = 0.15, 0.5, 6000
"""A training has as many visits as steps. This share come first, and it remembers this share."""
MOST_CACHED, PATIENCE, SAVE_SECONDS = 8192, 200, 60


def train(data: TrainingSet) -> None:
    """On a GPU if torch finds one. A training that was cut off goes on from its checkpoint."""
    assert data.weights
    first, checkpoint = Weights.load(data.weights), _checkpoint(data)
    weights = Weights.load(checkpoint) if checkpoint.exists() else first
    done = weights.steps - first.steps
    rng, layers = np.random.default_rng([data.seed, done]), _tensors(weights)
    optimiser, saved = _optimiser(layers, weight_decay=0.02), time.monotonic()
    rate = RATE * math.sqrt(data.steps / (data.steps + first.steps))

    memory = _Memory(data, min(math.ceil(MEMORY * data.steps), MOST_REMEMBERED), rng)
    visits = data.steps - done
    for step in progress_bar(range(done, data.steps), desc="training"):
        while memory.visits < min(step - done + FIRST_VISITS * data.steps, visits):
            memory.add(weights)
        pace = min((step - done + 1) / 40, 1, 1.6 * (1 - step / data.steps))
        _step(optimiser, _loss(layers, memory.batch()), rate * pace)
        weights = replace(_updated(weights, layers), steps=first.steps + step + 1)
        if time.monotonic() > saved + SAVE_SECONDS:
            weights.save(checkpoint)
            saved = time.monotonic()
    replace(weights.having_seen(data.signatures), gripper=data.setup.gripper).save(data.out)
    checkpoint.unlink(missing_ok=True)


class _Memory:
    """The labelled grasps of the latest visits."""

    def __init__(self, data: TrainingSet, visits: int, rng: np.random.Generator) -> None:
        self.data, self.rng, self.visits, self.rows = data, rng, 0, 0
        self.features = np.empty((LABELS * (visits + 1), STARTS[-1]), np.int8)
        self.targets = np.empty((len(self.features), 3), np.float32)
        self.lesson = lru_cache(MOST_CACHED)(data.lessons.__getitem__)

    def draw(self) -> TrainingSample:
        return self.lesson(self.data.draw(self.rng))

    def add(self, weights: Weights) -> None:
        for _ in range(PATIENCE):
            if new := visit(self.draw, weights, self.data.setup, self.rng):
                places = (self.rows + np.arange(len(new.targets))) % len(self.targets)
                self.features[places], self.targets[places] = new
                self.visits, self.rows = self.visits + 1, self.rows + len(places)
                return
        raise BuildError("the gripper can reach none of these objects on a table")

    def batch(self) -> Labelled:
        rows = self.rng.integers(min(self.rows, len(self.targets)), size=BATCH)
        return Labelled(self.features[rows], self.targets[rows])


def _loss(layers: dict[str, Tensor], batch: Labelled) -> Tensor:
    features, targets = (torch.from_numpy(array).to(_device()) for array in batch)
    odds, picked = outputs(layers, features.float().div_(FULL)), ~targets[:, 2].isnan()
    scaled = calibrated(layers, odds[picked, 0].detach())
    calibration = cross_entropy(scaled, targets[picked, 2], reduction="sum") / BATCH
    chance, roomy = cross_entropy(odds, targets[:, :2], reduction="none").mean(dim=0)
    return chance + 0.5 * roomy + calibration


def _optimiser(layers: dict[str, Tensor], weight_decay: float) -> torch.optim.Optimizer:
    """SOAP (Vyas et al., 2024)."""
    tensors, betas = list(layers.values()), (0.9, 0.99)
    return SOAP(tensors, betas=betas, weight_decay=weight_decay, precondition_frequency=25)


def _step(optimiser: torch.optim.Optimizer, loss: Tensor, rate: float) -> None:
    optimiser.param_groups[0]["lr"] = rate
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def _device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def _tensors(weights: Weights) -> dict[str, Tensor]:
    layers = weights.layers.items()
    return {name: torch.tensor(a, device=_device(), requires_grad=True) for name, a in layers}


def _updated(weights: Weights, layers: dict[str, Tensor]) -> Weights:
    arrays = {name: tensor.detach().cpu().numpy() for name, tensor in layers.items()}
    return replace(weights, layers=arrays)


def _checkpoint(data: TrainingSet) -> Path:
    """Its name tells it from that of any other training."""
    assert data.weights
    about = sha256(data.weights), data.steps, data.seed, len(data.lessons), data.setup
    name = hashlib.sha256(repr(about).encode() + data.signatures.tobytes()).hexdigest()[:8]
    return data.out.with_name(f"{data.out.name}.{name}.partial")
