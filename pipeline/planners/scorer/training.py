"""Trains the scorer on a set's stored labels, and on any that the fast engine gives as it goes."""

import hashlib
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pytorch_optimizer import SOAP
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from grasp_data.files import sha256
from grasp_data.mesh import Singles

from ...runtime.progress import progress_bar
from ..samples import LabelsUsed, TrainingSet
from .calibration import calibrate
from .features import FULL, Features
from .network import Weights, embedding, linear
from .replay_buffer import ReplayBuffer

BATCH = 768
"""The grasps in each step."""
RATE = 3e-3
"""The learning rate. It is scaled by the root of a training's share of all the weights' steps."""
RISING_STEPS = 40
"""The steps over which the rate rises from zero."""
FALLING_FRACTION = 0.7
"""The last share of a training, over which it falls back to zero."""
WEIGHT_DECAY = 0.03
"""The decoupled weight decay of the optimiser."""
WARMUP_FRACTION = 0.15
"""A training has as many visits as steps, and this share of them come before the first step."""
MOST_WARMUP = 800
"""The most visits before the first step."""
LOSS_WEIGHTS = (1.0, 1.0, 0.3, 0.5, 0.5)
"""The weight in the loss of each column of the targets."""
STEPS_PER_PLAN = 25
"""The calibration makes one plan for so many steps of the training."""
MOST_PLANS = 3000
"""The most plans that it makes."""
SAVE_SECONDS = 60
"""The time between checkpoints."""


def train(data: TrainingSet, calibrates: bool = True) -> LabelsUsed:
    """Trains, on a GPU if torch finds one. A training that was cut off resumes."""
    assert data.weights
    first = Weights.load(data.weights)
    checkpoint = _checkpoint(data)
    weights = Weights.load(checkpoint) if checkpoint.exists() else first
    done = weights.steps - first.steps
    rng = np.random.default_rng([data.seed, done])
    buffer = ReplayBuffer(data, rng)

    saved = time.monotonic()
    updates = _learn(weights, buffer, data.steps, first.steps)
    for weights in progress_bar(updates, desc="training", total=data.steps, initial=done):
        is_last = weights.steps - first.steps == data.steps
        if is_last or time.monotonic() > saved + SAVE_SECONDS:
            weights.save(checkpoint)
            saved = time.monotonic()

    plans = min(data.steps // STEPS_PER_PLAN, MOST_PLANS)
    if calibrates and plans:
        weights = calibrate(weights, buffer.scenes(), plans, data.setup, rng)
    replace(weights.having_seen(data.signatures), gripper=data.setup.gripper).save(data.out)
    checkpoint.unlink(missing_ok=True)
    return buffer.labels_used


def _learn(
    weights: Weights, buffer: ReplayBuffer, steps: int, earlier_steps: int
) -> Iterator[Weights]:
    """Takes those of the `steps` that these weights still lack, and yields the weights after each.

    `earlier_steps` are those that the weights had before this training.
    """
    remaining = earlier_steps + steps - weights.steps
    layers = _tensors(weights)
    optimiser = _optimiser(layers)
    rate = RATE * math.sqrt(steps / (earlier_steps + steps))
    warmup = min(WARMUP_FRACTION * steps, MOST_WARMUP)
    for step in range(remaining):
        while buffer.visits < min(step + warmup, remaining):
            buffer.add(weights)
        rising = (step + 1) / RISING_STEPS
        falling = (remaining - step) / steps / FALLING_FRACTION
        optimiser.param_groups[0]["lr"] = rate * min(rising, 1, falling)
        optimiser.zero_grad()
        _loss(layers, *buffer.batch(BATCH)).backward()
        optimiser.step()
        weights = replace(weights, layers=_arrays(layers), steps=weights.steps + 1)
        yield weights


def _loss(layers: dict[str, Tensor], features: Features, targets: Singles) -> Tensor:
    """Returns the weighted cross-entropy of a batch's targets, of which the NaNs do not count."""
    inputs = torch.from_numpy(features).to(_device()).float().div_(FULL)
    wanted = torch.from_numpy(targets).to(_device())
    hidden = embedding(layers, inputs)
    odds = torch.hstack([linear(layers, "out", hidden), linear(layers, "hints", hidden)])
    counts = ~wanted.isnan() * wanted.new_tensor(LOSS_WEIGHTS)
    return cross_entropy(odds, wanted.nan_to_num(), counts, reduction="sum") / len(wanted)


def _optimiser(layers: dict[str, Tensor]) -> torch.optim.Optimizer:
    """Makes a SOAP optimiser (Vyas et al., 2024)."""
    tensors = list(layers.values())
    return SOAP(tensors, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, precondition_frequency=40)


def _device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def _tensors(weights: Weights) -> dict[str, Tensor]:
    layers = weights.layers.items()
    return {name: torch.tensor(a, device=_device(), requires_grad=True) for name, a in layers}


def _arrays(layers: dict[str, Tensor]) -> dict[str, Singles]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in layers.items()}


def _checkpoint(data: TrainingSet) -> Path:
    """Returns a path whose name tells this training from any other."""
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
