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
from grasp_data.observations import Cloud, HandCloud
from grasp_data.pads import between_pads
from grasp_data.views import estimated_normals, sampled_cloud, unprojected
from grasp_sim import Gripper

from ...errors import BuildError
from ..geometry import NO_GRASPS, fields_of, gripper_of
from ..serve import Scene
from . import SHIPPED, load
from .camera_cloud import tabletop_of
from .candidates import Sampler, wall_points
from .cloud import cloud_of
from .planner import Scorer

TRIES = 3
"""How many grasps are proposed for each candidate that is wanted, since not all fit."""
FRAMING = 1.2
"""The radius that an image takes in, over that of the objects. The loader uses the same."""
WIDEST_SINE = 0.9
"""The sine of the widest half angle of view, for objects that reach almost to the camera."""


def plan(
    points: ArrayLike, weights: str | PathLike[str] | None, gripper: Gripper, walls: ArrayLike
) -> tuple[Floats, Floats]:
    """Plans on a cloud in the table frame. See `hardgrasp.plan`."""
    return scorer_for(weights, gripper).plan(tabletop_of(points, walls), gripper)


def sample_grasps(
    points: ArrayLike, count: int, gripper: Gripper, walls: ArrayLike, seed: int
) -> Floats:
    """Returns the scorer's candidates for a cloud, unranked. See `hardgrasp.sample_grasps`."""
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
    view: Cloud | HandCloud
    count: int

    def __post_init__(self) -> None:
        if not isinstance(self.view, Cloud | HandCloud):
            raise BuildError(
                "planner_from needs a Cloud or a HandCloud as its view, "
                f"not {type(self.view).__name__}"
            )
        if not callable(self.score) or self.count < 1:
            raise BuildError("planner_from needs a function of a batch, and a count of 1 or more")

    def __call__(self, scene: Scene) -> tuple[Floats, Floats]:
        import torch

        gripper = gripper_of(scene)
        seen = scene.cloud()
        poses = _candidates(seen, self.count, gripper, wall_points(scene.walls), scene.seed)
        whole = self.view.cloud if isinstance(self.view, HandCloud) else self.view
        if not len(poses) or not (cloud := loaders_cloud(scene, seen, whole)):
            return NO_GRASPS
        hand = fields_of(gripper)
        if isinstance(self.view, HandCloud):
            arrays = self.view.crop(cloud.pop("points"), cloud.pop("normals"), poses, hand)
            del cloud["instances"]
        else:
            arrays = {"seen": between_pads(cloud["points"], poses, hand)}
        shared = cloud | {"up": np.array([0, 0, 1], np.float32)}
        batch = {k: torch.from_numpy(a).expand(len(poses), *a.shape) for k, a in shared.items()}
        batch |= {k: torch.from_numpy(a) for k, a in arrays.items()}
        batch["pose"] = torch.from_numpy(poses).float()
        with torch.no_grad():
            return poses, torch.as_tensor(self.score(batch)).flatten().cpu().numpy()


def loaders_cloud(scene: Scene, seen: Floats, view: Cloud) -> dict[str, Any]:
    """Return the arrays that the loader would give, from the scene's first camera, or none.

    The loader moves its camera until the objects fill the image. Here the camera stays where the
    benchmark put it, and zooms to the `seen` points, so that its noise is the benchmark's.
    """
    camera = view.camera
    eye = scene.eyes[0]
    middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
    radius = FRAMING * np.linalg.norm(seen - middle, axis=1).max()
    distance = np.linalg.norm(eye - middle)
    half_image = min(camera.width, camera.height) / 2
    half_angle = np.arcsin(min(radius / distance, WIDEST_SINE))
    # Noise grows with the square of depth, and the view's own is meant for the loader's depth.
    loaders_distance = radius / np.sin(np.arctan(half_image / camera.focal))
    noise = camera.noise * (loaders_distance / distance) ** 2
    lens = asdict(camera) | {"focal": half_image / np.tan(half_angle), "noise": noise}
    image = scene.depth(eye, target=middle, **lens)

    read = image.depth > 0
    if not (instances := image.instances[read]).any():
        return {}
    points = unprojected(image.depth, read, image.intrinsic, image.extrinsic)
    normals = np.tile([0.0, 0.0, 1.0], (len(points), 1))
    normals[instances != 0] = estimated_normals(points[instances != 0], eye)
    rng = np.random.default_rng(scene.seed)
    cloud = sampled_cloud(points, normals, instances, view.points, view.table_share, rng)
    return cloud | {"extrinsic": image.extrinsic.astype(np.float32)}


def _candidates(points: Floats, count: int, gripper: Gripper, walls: Floats, seed: int) -> Floats:
    """Proposes up to `count` poses on the points of objects alone."""
    cloud = cloud_of(points)
    if cloud is None:
        return NO_GRASPS[0]
    return Sampler(cloud, gripper, walls, np.random.default_rng(seed)).propose(TRIES * count)[
        :count
    ]


@lru_cache(maxsize=4)
def _scorer(path: Path, _changed: int) -> Scorer:
    return load(path)
