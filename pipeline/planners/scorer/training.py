"""Trains the scorer on a set's stored labels, and on any that the fast engine gives as it goes."""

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
from grasp_data.mesh import Bools, Singles

from ...errors import BuildError
from ...runtime.progress import progress_bar
from ..samples import LabelsUsed, TrainingSample, TrainingSet
from . import off_policy, on_policy
from .features import FULL, STARTS, Features
from .network import Weights, calibrated, outputs
from .visits import Labelled

BATCH = 1024
"""The grasps in each step."""
RATE = 4e-3
"""The learning rate. It falls with the root of the share of all the weights' steps that are new."""
WARMUP_FRACTION = 0.15
"""A training has as many visits as steps, and this share of them come before the first step."""
REPLAY_BUFFER_FRACTION = 0.5
"""The share of the visits whose labels are kept for later batches."""
MOST_REMEMBERED = 4000
"""The most visits whose labels are kept."""
MOST_CACHED = 1024
"""The most scenes that are kept in memory."""
PATIENCE = 200
"""After this many visits in a row with nothing to label, the training gives up."""
SAVE_SECONDS = 60
"""The time between checkpoints."""


def train(data: TrainingSet) -> LabelsUsed:
    """Train, on a GPU if torch finds one. A training that was cut off goes on from a checkpoint."""
    assert data.weights
    first, checkpoint = Weights.load(data.weights), _checkpoint(data)
    weights = Weights.load(checkpoint) if checkpoint.exists() else first
    done = weights.steps - first.steps
    rng, layers = np.random.default_rng([data.seed, done]), _tensors(weights)
    optimiser, saved = _optimiser(layers, weight_decay=0.02), time.monotonic()
    rate = RATE * math.sqrt(data.steps / (data.steps + first.steps))

    remembered = min(math.ceil(REPLAY_BUFFER_FRACTION * data.steps), MOST_REMEMBERED)
    memory = _ReplayBuffer(data, remembered, rng)
    visits = data.steps - done
    for step in progress_bar(range(done, data.steps), desc="training"):
        while memory.visits < min(step - done + WARMUP_FRACTION * data.steps, visits):
            memory.add(weights)
        pace = min((step - done + 1) / 40, 1, 1.6 * (1 - step / data.steps))
        _step(optimiser, _loss(layers, memory.batch()), rate * pace)
        weights = replace(_updated(weights, layers), steps=first.steps + step + 1)
        if time.monotonic() > saved + SAVE_SECONDS:
            weights.save(checkpoint)
            saved = time.monotonic()
    replace(weights.having_seen(data.signatures), gripper=data.setup.gripper).save(data.out)
    checkpoint.unlink(missing_ok=True)
    return memory.labels_used


class _ReplayBuffer:
    """Holds the labelled grasps of the latest visits."""

    def __init__(self, data: TrainingSet, visits: int, rng: np.random.Generator) -> None:
        self.data = data
        self.rng = rng
        self.visits = 0
        self._rows = 0
        """How many grasps have been added, those that are overwritten included."""
        self._features = np.empty((off_policy.LABELS * (visits + 1), STARTS[-1]), np.int8)
        self._targets = np.empty((len(self._features), 3), np.float32)
        self._lesson = lru_cache(MOST_CACHED)(data.lessons.__getitem__)
        self._drawn: list[int] = []
        """The lessons that the present visit has drawn. Any stored labels are the first one's."""
        self._read: dict[int, Bools] = {}
        """Which stored labels of each lesson have been used."""
        self._own_labels = 0

    @property
    def labels_used(self) -> LabelsUsed:
        return LabelsUsed(sum(int(read.sum()) for read in self._read.values()), self._own_labels)

    def add(self, weights: Weights) -> None:
        """Visit a scene, and keep the grasps that are labelled there."""
        for _ in range(PATIENCE):
            self._drawn = []
            kind = on_policy if self.rng.random() < self.data.own_share else off_policy
            if new := kind.visit(self._draw, weights, self.data.setup, self.rng):
                self._keep(new)
                return
        raise BuildError("the gripper can reach none of these objects on a table")

    def batch(self) -> tuple[Features, Singles]:
        rows = self.rng.integers(min(self._rows, len(self._targets)), size=BATCH)
        return self._features[rows], self._targets[rows]

    def _draw(self) -> TrainingSample:
        self._drawn.append(self.data.draw(self.rng))
        return self._lesson(self._drawn[-1])

    def _keep(self, new: Labelled) -> None:
        places = (self._rows + np.arange(len(new.targets))) % len(self._targets)
        self._features[places] = new.features
        self._targets[places] = new.targets
        self._rows += len(places)
        self.visits += 1
        read = self._read.setdefault(self._drawn[0], np.zeros(len(new.sample.pose), np.bool_))
        read[new.stored] = True
        self._own_labels += len(places) - len(new.stored)


def _loss(layers: dict[str, Tensor], batch: tuple[Features, Singles]) -> Tensor:
    features, targets = (torch.from_numpy(array).to(_device()) for array in batch)
    odds, picked = outputs(layers, features.float().div_(FULL)), ~targets[:, 2].isnan()
    scaled = calibrated(layers, odds[picked, 0].detach())
    calibration = cross_entropy(scaled, targets[picked, 2], reduction="sum") / BATCH
    chance, roomy = cross_entropy(odds, targets[:, :2], reduction="none").mean(dim=0)
    return chance + 0.5 * roomy + calibration


def _optimiser(layers: dict[str, Tensor], weight_decay: float) -> torch.optim.Optimizer:
    """Make a SOAP optimiser (Vyas et al., 2024)."""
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
    """Return a path whose name tells this training from any other."""
    assert data.weights
    about = (
        sha256(data.weights),
        data.steps,
        data.seed,
        len(data.lessons),
        data.setup,
        data.own_share,
    )
    name = hashlib.sha256(repr(about).encode() + data.signatures.tobytes()).hexdigest()[:8]
    return data.out.with_name(f"{data.out.name}.{name}.partial")
