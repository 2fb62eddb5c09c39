"""Scores any model's ranking of a dataset's grasps, or the grasps that it generates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, overload

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from grasp_data.batches import Sample
from grasp_data.datasets import GraspDataset
from grasp_data.generator_metrics import GeneratorScore, Judge, score_generated
from grasp_data.records import Floats
from grasp_data.scene_dataset import SceneDataset

Model = Callable[[Sample], Any]


@dataclass(frozen=True)
class Score:
    """How well a model ranks a dataset's grasps, by their `stable` labels."""

    objects: int
    """The number of objects that have at least one grasp."""
    chance: float
    """The share of grasps that are stable, which is the average precision of a random ranking."""
    average_precision: float
    """The average precision of one ranking of all the objects' grasps together."""
    random_success: float
    """The share of an object's grasps that are stable, averaged over the objects."""
    top_success: float
    """The share of objects whose top-ranked grasp is stable."""
    top_ten_success: float
    """The share of an object's top ten grasps that are stable, averaged over the objects."""


@overload
def score(model: Model | ArrayLike, dataset: GraspDataset, judge: Judge | None = None) -> Score: ...
@overload
def score(model: Model, dataset: SceneDataset, judge: Judge | None = None) -> GeneratorScore: ...
def score(
    model: Model | ArrayLike, dataset: GraspDataset | SceneDataset, judge: Judge | None = None
) -> Score | GeneratorScore:
    """Measures how well a model ranks the dataset's grasps, or generates grasps for its views.

    With a `GraspDataset`, `model` takes a batch and gives a number for each grasp, where higher is
    better. It may also be those numbers themselves, for the whole dataset and in its order. With a
    `SceneDataset` it gives (B, K, 4, 4) poses in the samples' frame, and any `judge` tries them.
    """
    if not len(dataset):
        raise ValueError("the dataset has no grasp to score")
    if isinstance(dataset, GraspDataset):
        return _score_ranking(model, dataset)
    if not callable(model):
        raise ValueError("a SceneDataset scores a generator: give a function of a batch")
    if dataset.grasps.rotate and not dataset.grasps.view:
        raise ValueError("a generator is scored on voxels as they are stored: leave rotate off")
    return score_generated(_outputs(model, dataset), dataset, judge)


def _score_ranking(model: Model | ArrayLike, dataset: GraspDataset) -> Score:
    """Scores every grasp by the model, and measures the order of each object's grasps."""
    if callable(model):
        outputs = _outputs(model, dataset)
        scores = np.concatenate([_checked_scores(s, len(batch["stable"])) for batch, s in outputs])
    else:
        scores = _checked_scores(model, len(dataset))
    stable = dataset.stable
    ends = dataset.offsets[1:-1]
    ranked = [
        labels[np.argsort(-own_scores, kind="stable")]
        for own_scores, labels in zip(np.split(scores, ends), np.split(stable, ends), strict=True)
        if len(labels)
    ]

    def success_among_top(count: int | None) -> float:
        return float(np.mean([labels[:count].mean() for labels in ranked]))

    return Score(
        objects=len(ranked),
        chance=float(stable.mean()),
        average_precision=average_precision(scores, stable),
        random_success=success_among_top(None),
        top_success=success_among_top(1),
        top_ten_success=success_among_top(10),
    )


def average_precision(scores: Floats, stable: NDArray[np.bool_]) -> float:
    """Returns the mean, over stable grasps, of the precision among those scored as high or more."""
    all_scores = np.sort(scores)
    stable_scores = np.sort(scores[stable])
    true_positives = len(stable_scores) - np.searchsorted(stable_scores, stable_scores)
    positives = len(all_scores) - np.searchsorted(all_scores, stable_scores)
    return float(np.mean(true_positives / positives)) if len(stable_scores) else 0.0


@torch.no_grad()
def _outputs(model: Model, dataset: GraspDataset | SceneDataset) -> Iterator[tuple[Sample, Any]]:
    """Yields each batch of the dataset in its order, with what the model makes of it.

    A torch module gets its batches on its own device, and is in evaluation mode meanwhile.
    """
    module = model if isinstance(model, torch.nn.Module) else torch.nn.Module()
    device = next(chain(module.parameters(), module.buffers()), torch.empty(0)).device
    modes = {layer: layer.training for layer in module.modules()}
    module.eval()
    try:
        for batch in dataset.loader(shuffle=False):
            yield batch, model({key: values.to(device) for key, values in batch.items()})
    finally:
        for layer, training in modes.items():
            layer.training = training


def _checked_scores(scores: Any, count: int) -> Floats:
    """Returns a model's output as (count,) floats, and refuses any other length, or a NaN."""
    if isinstance(scores, torch.Tensor):
        scores = scores.detach().cpu().double().numpy()
    numbers = np.asarray(scores, float)
    if numbers.shape not in ((count,), (count, 1)):
        raise ValueError(f"{count} grasps need one score each, not the shape {numbers.shape}")
    if np.isnan(numbers).any():
        raise ValueError("a score is NaN")
    return numbers.ravel()
