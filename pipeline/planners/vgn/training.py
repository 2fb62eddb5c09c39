"""Trains VGN's network, with its architecture and its way of choosing unchanged.

VGN chooses by its quality after smoothing, so that is what is trained. Each rotation is drawn
towards those near it that do better.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from pytorch_optimizer import SOAP
from torch import Tensor
from torch.nn import functional

from ...runtime.progress import progress_bar
from ..geometry import random_turns
from ..samples import LabelsUsed, TrainingSet
from .network import LAYOUT, Network, load_network, save_network
from .on_policy import FAVOURITES, OTHERS, OnPolicyScene
from .planner import CELL, GRID_CELLS, WIDTH_RANGE, rotations, smoothed

BATCH = 8
"""The number of scenes in each step."""
LEARNING_RATE = 1.7e-3
"""The peak learning rate of a round in which all the lessons are new."""
LEAST_RATE_SHARE = 1 / 3
"""The rate is scaled by the share of the lessons that are new, but by no less than this.

At the full rate, a later round undoes as much as it learns.
"""
NUDGES = 4
"""The number of other rotations that are tried at each favourite cell."""
NUDGE_TILT = 8.0
"""The standard deviation of their tilt, in degrees."""
NUDGE_YAW = 25.0
"""The standard deviation of their turn about the approach, in degrees."""
LOG_ODDS_OFFSET = 5.0
"""The quality's log-odds are trained to be those of the grasp's chance plus this.

VGN offers no grasp under 0.9, which thus means a chance of 6%: a doubtful grasp beats none.
"""
MOST_CACHED = 4096
"""The most scenes that are kept in memory, at about 0.3 MB each."""
_HAS_BFLOAT16 = hasattr(torch.cpu, "get_capabilities") and bool(
    torch.cpu.get_capabilities().get("avx512_bf16")
)
"""Whether the processor is known to have bfloat16, which halves the convolutions' time."""
_SMOOTHING = torch.tensor(smoothed(np.eye(GRID_CELLS), axes=(0,)), dtype=torch.float32)
"""The matrix that smooths one axis of a grid as `smoothed` does."""


def train(course: TrainingSet) -> LabelsUsed:
    """Trains on the set's scenes with labels of its own proposals, on a GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rng = np.random.default_rng(course.seed)
    assert course.weights
    network = load_network(course.weights).to(device)
    kernels, biases = ([p for p in network.parameters() if p.ndim == n] for n in (5, 1))
    for kernel in kernels:
        kernel.data = kernel.data.contiguous(memory_format=LAYOUT)
    groups: list[dict[str, Any]] = [{"params": kernels, "merge_dims": True}, {"params": biases}]
    optimiser = SOAP(
        groups,
        LEARNING_RATE * max(course.fresh / len(course.lessons), LEAST_RATE_SHARE),
        betas=(0.9, 0.99),
        weight_decay=0,
        precondition_frequency=20,
        max_precondition_dim=128,
        eps=1e-6,
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, partial(_rate_factor, course.steps))
    scene = lru_cache(MOST_CACHED)(partial(OnPolicyScene.of, course))
    for _ in progress_bar(range(course.steps), desc="training"):
        batch = [scene(course.draw(rng)).varied(rng) for _ in range(BATCH)]
        optimiser.zero_grad()
        loss(network, batch, rng).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    save_network(network, course.out)
    return LabelsUsed(0, course.steps * BATCH * (FAVOURITES * (1 + NUDGES) + OTHERS))


def _rate_factor(steps: int, step: int) -> float:
    """Returns a factor that rises for a twentieth of the steps, and falls in the second half."""
    return min(20 * (step + 1) / steps, 1, 2.01 - 2 * step / steps)


def loss(network: Network, batch: list[OnPolicyScene], rng: np.random.Generator) -> Tensor:
    """Tries the network's own grasps in each scene, and returns its loss on their outcomes."""
    device = network.conv_qual.weight.device
    tensor = partial(torch.tensor, dtype=torch.float32, device=device)
    with torch.autocast("cpu", enabled=_HAS_BFLOAT16):
        features = network.features(tensor(np.stack([scene.grid[None] for scene in batch])))
        raw = network.odds(features)

    # Draw the cells to try, by their smoothed quality. The doubt is 1 less that quality.
    doubt = smoothed_batch(torch.sigmoid(-raw.float())) + 1e-30
    all_odds = -doubt.detach().log().cpu().numpy()
    cells = np.stack([scene.draw(own, rng) for scene, own in zip(batch, all_odds, strict=True)])
    rows = np.c_[np.arange(len(batch)).repeat(cells.shape[1]), cells.reshape(-1, 3)]
    index = torch.from_numpy(rows).to(device)
    doubt = doubt[*index.T].view(len(batch), -1)
    odds = torch.log(1.00001 - doubt) - doubt.log() - LOG_ODDS_OFFSET
    quaternions, widths = (x.unflatten(0, odds.shape) for x in network.at(features, index))

    # Simulate each cell's own rotation, and some nudged ones at the favourite cells.
    own = rotations(quaternions.detach().flatten(0, 1).cpu().numpy()).reshape(*odds.shape, 3, 3)
    nudges = random_turns(len(batch) * FAVOURITES * NUDGES, NUDGE_TILT, NUDGE_YAW, rng)
    nudged = own[:, :FAVOURITES, None] @ nudges.reshape(len(batch), FAVOURITES, NUDGES, 3, 3)
    labels = [
        scene.marks(np.vstack([c, c[:FAVOURITES].repeat(NUDGES, 0)]), np.vstack([mine, *others]))
        for scene, c, mine, others in zip(batch, cells, own, nudged, strict=True)
    ]
    chances, true_widths = tensor(np.array(labels)).unbind(1)
    chance, nudged_chances = chances.tensor_split([odds.shape[1]], dim=1)

    # Each cell is to say how its own rotation would do, and a scene's best cell is to be good.
    quality_loss = functional.binary_cross_entropy_with_logits(odds, chance)
    choice = torch.softmax(2 * odds[:, :FAVOURITES], dim=1)
    favourite = chance[:, :FAVOURITES]
    picking_loss = -torch.log((choice * favourite).sum(1) + 0.1).mean()

    # Each favourite's rotation is pulled towards its nudged ones that succeed.
    pull = nudged_chances.view(-1, FAVOURITES, NUDGES) ** 4
    pull = pull / (pull.sum(2) + favourite**4 + 0.01)[..., None]
    apart = _squared_angles(quaternions[:, :FAVOURITES, None], tensor(nudged))
    rotation_loss = ((choice.detach() + 1 / FAVOURITES) * (pull * apart).sum(2)).sum(1).mean()

    # VGN drops a grasp whose width is outside its limits, though the hand may have room.
    width = (true_widths[:, : odds.shape[1]] / CELL).clamp(
        WIDTH_RANGE[0] + 0.7, WIDTH_RANGE[1] - 0.7
    )
    width_loss = (functional.smooth_l1_loss(widths, width, reduction="none") * chance).mean()
    return quality_loss + 0.3 * picking_loss + 1.7 * rotation_loss + 0.02 * width_loss


def smoothed_batch(values: Tensor) -> Tensor:
    """Smooths (B, 40, 40, 40) qualities as VGN does, but with gradients."""
    matrix = _SMOOTHING.to(values)
    return (matrix @ (matrix @ values @ matrix.T).flatten(2)).view(values.shape)


def _squared_angles(quaternions: Tensor, turns: Tensor) -> Tensor:
    """Returns about the squared angle from each of the network's rotations to each of `turns`.

    It is accurate for small angles. A half turn about the approach counts as no change.
    """
    x, y, z, w = functional.normalize(quaternions, dim=-1).unbind(-1)
    closing = 2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)
    approach = 2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)
    along = (torch.stack(closing, -1) * turns[..., 0]).sum(-1)
    ahead = (torch.stack(approach, -1) * turns[..., 2]).sum(-1)
    return 2 * (1 - ahead) + (1 - along.abs())
