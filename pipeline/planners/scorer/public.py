"""The scorer and its candidates, for a cloud from anywhere and for a user's own network."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grasp_data.mesh import Floats
from grasp_data.observations import HandCloud
from grasp_data.views import estimated_normals
from grasp_sim import Gripper

from ...errors import BuildError
from ..geometry import NO_GRASPS, gripper_of
from ..serve import Scene
from . import SHIPPED, load
from .camera_cloud import tabletop_of
from .candidates import Sampler, wall_points
from .cloud import cloud_of
from .planner import Scorer

TRIES = 3
"""Proposals for each candidate that is wanted, since not all fit."""
FRAMING = 1.2
"""The radius that an image takes in, over that of the objects. The loader uses the same."""
WIDEST_SINE = 0.9
"""The sine of the widest half angle of view, for objects that reach almost to the camera."""


def plan(
    points: ArrayLike, weights: str | PathLike[str] | None, gripper: Gripper, walls: ArrayLike
) -> tuple[Floats, Floats]:
    scorer, seen = scorer_for(weights, gripper), tabletop_of(points, walls)
    if (sampler := _sampler(seen.objects, gripper, seen.walls, 0)) is None:
        return NO_GRASPS
    poses, chances = scorer.search(sampler)
    return seen.table.restore(poses, gripper), chances


def sample_grasps(
    points: ArrayLike, count: int, gripper: Gripper, walls: ArrayLike, seed: int
) -> Floats:
    seen = tabletop_of(points, walls)
    return seen.table.restore(_candidates(seen.objects, count, gripper, seen.walls, seed), gripper)


def scorer_for(weights: str | PathLike[str] | None, gripper: Gripper) -> Scorer:
    """Load these weights, or the shipped ones, unless they are loaded. They must suit the hand."""
    path = Path(weights or SHIPPED).expanduser()
    scorer = _scorer(path.absolute(), path.stat().st_mtime_ns) if path.is_file() else load(path)
    scorer.check(gripper)
    return scorer


@dataclass(frozen=True)
class ScoredPlanner:
    """Ranks the candidates by a function of a batch, such as a `GraspDataset` gives."""

    score: Callable[[Mapping[str, Any]], Any]
    view: HandCloud
    count: int

    def __post_init__(self) -> None:
        if not isinstance(self.view, HandCloud):
            raise BuildError(
                f"planner_from needs a HandCloud as its view, not {type(self.view).__name__}: "
                "other views give a grasp in the object's own frame, which no camera knows"
            )
        if not callable(self.score) or self.count < 1:
            raise BuildError("planner_from needs a function of a batch, and a count of 1 or more")

    def __call__(self, scene: Scene) -> tuple[Floats, Floats]:
        import torch

        gripper, seen = gripper_of(scene), scene.cloud()
        poses = _candidates(seen, self.count, gripper, wall_points(scene.walls), scene.seed)
        if not len(poses) or not (cloud := self._look(scene, seen)):
            return NO_GRASPS
        boxes = {"finger_boxes": np.array(gripper.finger_boxes)}
        arrays = self.view.crop(*cloud, poses, asdict(gripper) | boxes)
        batch = {name: torch.from_numpy(array) for name, array in arrays.items()}
        with torch.no_grad():
            return poses, torch.as_tensor(self.score(batch)).flatten().cpu().numpy()

    def _look(self, scene: Scene, seen: Floats) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the points and normals that the scene's first camera sees of the objects.

        The loader moves its camera until the objects fill the image. Here the camera stays where
        the benchmark put it, and zooms instead, so that its noise is what the benchmark records.
        """
        camera, eye = self.view.cloud.camera, scene.eyes[0]
        middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
        radius = FRAMING * np.linalg.norm(seen - middle, axis=1).max()
        distance = np.linalg.norm(eye - middle)
        half_image = min(camera.width, camera.height) / 2
        half_angle = np.arcsin(min(radius / distance, WIDEST_SINE))
        # Noise grows with the square of depth, and the view's own is meant for the loader's depth.
        loaders_distance = radius / np.sin(np.arctan(half_image / camera.focal))
        noise = camera.noise * (loaders_distance / distance) ** 2
        lens = asdict(camera) | {"focal": half_image / np.tan(half_angle), "noise": noise}
        if not len(points := scene.cloud(eye, target=middle, **lens)):
            return None
        order = np.random.default_rng(scene.seed).permutation(len(points))
        chosen, normals = np.resize(order, self.view.cloud.points), estimated_normals(points, eye)
        return points[chosen].astype(np.float32), normals[chosen].astype(np.float32)


def _candidates(points: Floats, count: int, gripper: Gripper, walls: Floats, seed: int) -> Floats:
    sampler = _sampler(points, gripper, walls, seed)
    return sampler.propose(TRIES * count)[:count] if sampler else NO_GRASPS[0]


def _sampler(points: Floats, gripper: Gripper, walls: Floats, seed: int) -> Sampler | None:
    cloud = cloud_of(points)
    return None if cloud is None else Sampler(cloud, gripper, walls, np.random.default_rng(seed))


@lru_cache(maxsize=4)
def _scorer(path: Path, _changed: int) -> Scorer:
    return load(path)
