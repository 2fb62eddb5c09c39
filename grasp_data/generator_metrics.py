"""Scores a model that generates grasps from a view, such as a diffusion model or a VAE."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from grasp_data.batches import Sample
from grasp_data.mesh import Bools, Floats
from grasp_data.records import GraspObject
from grasp_data.samples import are_positive
from grasp_data.scene_dataset import SceneDataset
from grasp_data.scenes import LabelledScene

MATCH_DISTANCE = 0.02
"""Two grasps match if their pads' centres are this many metres apart at most, as in the coverage
of Mousavian, Eppner and Fox (2019)."""
MATCH_ANGLE = math.radians(30)
"""They must also be turned by no more than this. A half turn about the approach is no change."""

Judge = Callable[[GraspObject | LabelledScene, int, Floats], Bools]
"""Says which poses succeed on an object in a resting pose, or in a scene, in its stored frame."""


@dataclass(frozen=True)
class GeneratorScore:
    """How well generated grasps do. Each share is a mean over the views that have a positive."""

    views: int
    coverage: float
    """The share of a view's stored positives that some generated grasp matches."""
    precision: float
    """The share of the generated grasps that match some stored positive."""
    success: float
    """The share of them that are collision-free and succeed in simulation. NaN with no judge."""


def score_generated(
    generated: Iterable[tuple[Sample, Any]], dataset: SceneDataset, judge: Judge | None
) -> GeneratorScore:
    """Scores the (B, K, 4, 4) poses that were generated for each batch of the dataset, in order."""
    pad_depth = float(dataset.objects.gripper["finger_boxes"][0][2])
    views = (view for batch, poses in generated for view in _views_of(batch, poses))
    rows = []
    for index, (sample, poses) in enumerate(views):
        positive = sample["valid"] & are_positive(
            sample["stable"], sample["chance"], sample["collides"]
        )
        if not positive.any():
            continue
        matched = matches(poses, sample["pose"][positive], pad_depth)
        success = np.nan
        if judge:
            to_stored = np.linalg.inv(sample.get("placement", np.eye(4)))
            success = judge(*dataset.owner_of(index), to_stored @ poses).mean()
        rows.append((matched.any(axis=0).mean(), matched.any(axis=1).mean(), success))
    if not rows:
        raise ValueError("the dataset has no positive grasp to score against")
    return GeneratorScore(len(rows), *np.mean(rows, axis=0).tolist())


def matches(poses: Floats, others: Floats, pad_depth: float) -> Bools:
    """Returns (K, M) whether each pose matches each of the others."""
    ours, theirs = (p[:, :3, 3] + pad_depth * p[:, :3, 2] for p in (poses, others))
    near = np.linalg.norm(ours[:, None] - theirs, axis=2) <= MATCH_DISTANCE
    # The trace of the rotation between two grasps is 1 + 2 cos(angle). A half turn about z changes
    # the signs of its first two terms.
    x, y, z = (poses[:, :3, axis] @ others[:, :3, axis].T for axis in range(3))
    return near & (abs(x + y) + z >= 1 + 2 * math.cos(MATCH_ANGLE))


def _views_of(batch: Sample, poses: Any) -> Iterable[tuple[dict[str, Any], Floats]]:
    """Yields each sample of a batch as arrays, with its poses. It refuses any that is not rigid."""
    poses = torch.as_tensor(poses).detach().cpu().double().numpy()
    count = len(batch["valid"])
    if poses.ndim != 4 or (poses.shape[0], *poses.shape[2:]) != (count, 4, 4) or not poses.size:
        raise ValueError(f"{count} views need ({count}, K, 4, 4) poses, not {poses.shape}")
    turns = poses[..., :3, :3]
    is_rigid = np.allclose(turns @ turns.swapaxes(-1, -2), np.eye(3), atol=0.01)
    if not (is_rigid and np.isfinite(poses).all() and (np.linalg.det(turns) > 0).all()):
        raise ValueError("a generated pose is not a rotation and a finite translation")
    for i in range(count):
        yield {key: values[i].cpu().numpy() for key, values in batch.items()}, poses[i]
