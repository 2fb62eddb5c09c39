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
from .planner import CELL, CELLS, WIDTHS, rotations, smoothed

BATCH, LEARNING_RATE = 8, 1.7e-3
LEAST_RATE = 1 / 3
"""The rate goes with the share of the lessons that are new, down to this share of it. At the full
rate, a later round undoes as much as it learns."""
NUDGES, TILT, YAW = 4, 8.0, 25.0
"""Other rotations that are tried at each favourite cell, and their deviations in degrees."""
BOLDNESS = 5.0
"""The quality's log-odds are the grasp's plus this. VGN offers no grasp under 0.9, which thus
means a chance of 6%: a doubtful grasp beats none."""
MOST_CACHED = 4096
"""Scenes in memory, at about 0.3 MB each."""
_HAS_BFLOAT16 = hasattr(torch.cpu, "get_capabilities") and bool(
    torch.cpu.get_capabilities().get("avx512_bf16")
)
"""It halves the convolutions' time. An older torch cannot say whether the processor has it."""
_SMOOTHING = torch.tensor(smoothed(np.eye(CELLS), axes=(0,)), dtype=torch.float32)


def train(course: TrainingSet) -> LabelsUsed:
    """Train on the set's scenes, with labels of its own proposals, and on a GPU if there is one."""
    device, rng = "cuda" if torch.cuda.is_available() else "cpu", np.random.default_rng(course.seed)
    assert course.weights
    network = load_network(course.weights).to(device)
    kernels, biases = ([p for p in network.parameters() if p.ndim == n] for n in (5, 1))
    for kernel in kernels:
        kernel.data = kernel.data.contiguous(memory_format=LAYOUT)
    groups: list[dict[str, Any]] = [{"params": kernels, "merge_dims": True}, {"params": biases}]
    optimiser = SOAP(
        groups,
        LEARNING_RATE * max(course.fresh / len(course.lessons), LEAST_RATE),
        betas=(0.9, 0.99),
        weight_decay=0,
        precondition_frequency=20,
        max_precondition_dim=128,
        eps=1e-6,
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, partial(_pace, course.steps))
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


def _pace(steps: int, step: int) -> float:
    """The rate rises for a twentieth of the steps, and falls through the second half."""
    return min(20 * (step + 1) / steps, 1, 2.01 - 2 * step / steps)


def loss(network: Network, batch: list[OnPolicyScene], rng: np.random.Generator) -> Tensor:
    device = network.conv_qual.weight.device
    tensor = partial(torch.tensor, dtype=torch.float32, device=device)
    with torch.autocast("cpu", enabled=_HAS_BFLOAT16):
        features = network.features(tensor(np.stack([scene.grid[None] for scene in batch])))
        raw = network.odds(features)
    doubt = smoothed_batch(torch.sigmoid(-raw.float())) + 1e-30
    every = -doubt.detach().log().cpu().numpy()
    cells = np.stack([scene.draw(own, rng) for scene, own in zip(batch, every, strict=True)])
    rows = np.c_[np.arange(len(batch)).repeat(cells.shape[1]), cells.reshape(-1, 3)]
    doubt = doubt[*(index := torch.from_numpy(rows).to(device)).T].view(len(batch), -1)
    odds = torch.log(1.00001 - doubt) - doubt.log() - BOLDNESS
    quaternions, widths = (x.unflatten(0, odds.shape) for x in network.at(features, index))

    own = rotations(quaternions.detach().flatten(0, 1).cpu().numpy()).reshape(*odds.shape, 3, 3)
    nudges = random_turns(len(batch) * FAVOURITES * NUDGES, TILT, YAW, rng)
    nudged = own[:, :FAVOURITES, None] @ nudges.reshape(len(batch), FAVOURITES, NUDGES, 3, 3)
    marks = [
        scene.marks(np.vstack([c, c[:FAVOURITES].repeat(NUDGES, 0)]), np.vstack([mine, *others]))
        for scene, c, mine, others in zip(batch, cells, own, nudged, strict=True)
    ]
    chances, gaps = tensor(np.array(marks)).unbind(1)
    chance, rivals = chances.tensor_split([odds.shape[1]], dim=1)

    # Each cell is to say how its own rotation would do, and a scene's best cell is to be good.
    quality = functional.binary_cross_entropy_with_logits(odds, chance)
    choice, favourite = torch.softmax(2 * odds[:, :FAVOURITES], dim=1), chance[:, :FAVOURITES]
    picking = -torch.log((choice * favourite).sum(1) + 0.1).mean()

    pull = rivals.view(-1, FAVOURITES, NUDGES) ** 4
    pull = pull / (pull.sum(2) + favourite**4 + 0.01)[..., None]
    apart = _squared_angles(quaternions[:, :FAVOURITES, None], tensor(nudged))
    rotation = ((choice.detach() + 1 / FAVOURITES) * (pull * apart).sum(2)).sum(1).mean()

    # VGN drops a grasp whose width is outside its limits, though the hand may have room.
    width = (gaps[:, : odds.shape[1]] / CELL).clamp(WIDTHS[0] + 0.7, WIDTHS[1] - 0.7)
    sizing = (functional.smooth_l1_loss(widths, width, reduction="none") * chance).mean()
    return quality + 0.3 * picking + 1.7 * rotation + 0.02 * sizing


def smoothed_batch(values: Tensor) -> Tensor:
    """As VGN smooths (B, 40, 40, 40) qualities."""
    matrix = _SMOOTHING.to(values)
    return (matrix @ (matrix @ values @ matrix.T).flatten(2)).view(values.shape)


def _squared_angles(quaternions: Tensor, turns: Tensor) -> Tensor:
    """From the network's rotations to the hand's, when small. A half turn of yaw is no change."""
    x, y, z, w = functional.normalize(quaternions, dim=-1).unbind(-1)
    closing = 2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)
    approach = 2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)
    along = (torch.stack(closing, -1) * turns[..., 0]).sum(-1)
    ahead = (torch.stack(approach, -1) * turns[..., 2]).sum(-1)
    return 2 * (1 - ahead) + (1 - along.abs())
