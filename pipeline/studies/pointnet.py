"""A standard ranker of grasps: a small PointNet on the points round the pads, in the hand's frame.

This is the design of PointNetGPD (Liang et al., 2019), narrowed to train on one core. It learns
through `SceneDataset`, as a user's network would.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from grasp_data import Camera, Cloud, HandCloud, SceneDataset
from grasp_data.mesh import Floats

VIEW = HandCloud(64, 0.025, Cloud(512, Camera(64, 64, 160.0, noise=0.001), table_share=0))
"""What it sees of a grasp."""
UNIT = 0.03
"""The length, in metres, that is 1 in its input."""
WIDTH = 64
"""The number of features that it pools over the points."""
GRASPS_A_VIEW = 192
"""The most of a view's stored grasps that it learns from."""
BATCH = 256
"""The grasps in each step."""
RATE = 6e-3
"""The greatest learning rate."""


class PointNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.each = nn.Sequential(nn.Linear(6, WIDTH // 2), nn.ReLU(), nn.Linear(WIDTH // 2, WIDTH))
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, crops: Tensor) -> Tensor:
        """Return (K,) the log-odds of success, from (K, P, 6) points and normals."""
        return self.head(self.each(crops.float()).max(dim=1).values.relu())[:, 0]


def crops_of(cloud: Mapping[str, Any], poses: Floats, gripper: Mapping[str, Any]) -> Tensor:
    """Return the network's input for each pose, from a cloud's `points` and `normals`."""
    near = VIEW.crop(np.asarray(cloud["points"]), np.asarray(cloud["normals"]), poses, gripper)
    pads = 0, 0, gripper["finger_boxes"][0][2]
    return torch.from_numpy(np.dstack([(near["points"] - pads) / UNIT, near["normals"]])).half()


def train(sets: str, scenes: Sequence[int], steps: int, seed: int) -> PointNet:
    """Train on one view a step, of these scenes of the sets' train split."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    dataset = SceneDataset(sets, split="train", view=VIEW.cloud, viewpoints=1, seed=seed)
    views = _labelled_views(dataset, scenes, steps, rng)
    crops, chances = map(torch.cat, zip(*views, strict=True))
    network = PointNet()
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=2 * steps)
    for _ in range(2 * steps):
        rows = torch.randint(len(chances), (BATCH,))
        loss = nn.functional.binary_cross_entropy_with_logits(network(crops[rows]), chances[rows])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network


def _labelled_views(
    dataset: SceneDataset, scenes: Sequence[int], count: int, rng: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the crops and the chances of so many views, going through the scenes in epochs."""
    order = rng.permutation(scenes)
    for number in range(count):
        epoch, turn = divmod(number, len(order))
        dataset.set_epoch(epoch)
        view = dataset[order[turn]]
        rows = rng.permutation(np.flatnonzero(view["valid"] & view["seen"]))[:GRASPS_A_VIEW]
        crops = crops_of(view, view["pose"][rows].numpy(), dataset.objects.gripper)
        yield crops, view["chance"][rows]
