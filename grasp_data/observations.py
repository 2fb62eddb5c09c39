"""The forms in which a dataset can give an object, other than its voxels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from grasp_data.mesh import Floats, Singles
from grasp_data.pads import between_pads, cropped
from grasp_data.view_cache import Arrays
from grasp_data.views import Camera, Renderer, cloud, tsdf

TSDF_SIDE_RATIO = 1.25
"""The side of a TSDF's cube over the scene's longest extent."""


class Observation(Protocol):
    """Renders a scene from random viewpoints, and returns the arrays that a sample gets."""

    def __call__(self, scene: Renderer, rng: np.random.Generator) -> Arrays: ...


@dataclass(frozen=True)
class Depth:
    """One depth image from a random viewpoint.

    It gives `depth` and `instances` (H, W), `intrinsic` (3, 3), and `extrinsic` (4, 4).
    """

    camera: Camera = field(default_factory=Camera)

    def __call__(self, scene: Renderer, rng: np.random.Generator) -> Arrays:
        view = scene.random_view(self.camera, rng)
        return {
            "depth": view.depth,
            "instances": view.instances,
            "intrinsic": self.camera.intrinsic.astype(np.float32),
            "extrinsic": view.extrinsic.astype(np.float32),
        }


@dataclass(frozen=True)
class Cloud:
    """The point cloud that one camera sees from a random viewpoint.

    It gives `points` and `normals` (P, 3), `instances` (P,), and the camera's `extrinsic` (4, 4).
    """

    points: int = 1024
    camera: Camera = field(default_factory=Camera)
    table_share: float = 0.25
    """The share of the points that are of the table, if there is one."""

    def __post_init__(self) -> None:
        if self.points < 1 or not 0 <= self.table_share < 1:
            raise ValueError("a cloud needs 1 point or more, and a table_share from 0 to under 1")

    def __call__(self, scene: Renderer, rng: np.random.Generator) -> Arrays:
        return cloud(scene.random_view(self.camera, rng), self.points, self.table_share, rng)


@dataclass(frozen=True)
class HandCloud:
    """The part of a `cloud` that is near a grasp's pads, in that grasp's hand frame.

    It gives `points` and `normals` (P, 3).
    """

    points: int = 256
    margin: float = 0.02
    """How far the crop reaches, in metres, on every side of the space that the pads sweep."""
    cloud: Cloud = field(default_factory=Cloud)

    def __post_init__(self) -> None:
        if self.points < 1 or not self.margin >= 0:
            raise ValueError("a hand's cloud needs 1 point or more, and a margin of 0 or more")

    def __call__(self, scene: Renderer, rng: np.random.Generator) -> Arrays:
        """Returns the whole cloud, which the dataset then crops for each grasp."""
        return self.cloud(scene, rng)

    def crop(
        self, points: Singles, normals: Singles, poses: Floats, gripper: Mapping[str, Any]
    ) -> Arrays:
        """Crops one cloud for each pose, as a dataset does.

        It returns `points`, `normals`, `count` and `seen`, with a row for each pose.
        """
        whole = [np.broadcast_to(a, (len(poses), *a.shape)) for a in (points, normals)]
        near = cropped(whole[0], whole[1], poses, gripper, self.margin, self.points)
        return near | {"seen": between_pads(points, poses, gripper)}


@dataclass(frozen=True)
class Tsdf:
    """A truncated signed distance field in a cube around the scene, fused from random views.

    It gives `tsdf` (R, R, R), with the `origin` and the `voxel_size` of its cells.
    """

    resolution: int = 32
    views: int = 3
    camera: Camera = field(default_factory=Camera)
    truncation: float = 4
    """The distance from a surface, in cells, at which the field reaches 1 or -1."""
    unseen: float = -1
    """The value of a cell that no camera sees. It replaces NaN, which a network cannot take."""

    def __post_init__(self) -> None:
        if not (4 <= self.resolution <= 256 and self.views >= 1 and self.truncation > 0):
            raise ValueError(
                "a TSDF needs 4 to 256 cells a side, 1 view or more, and a positive truncation"
            )

    def __call__(self, scene: Renderer, rng: np.random.Generator) -> Arrays:
        extent = np.ptp(scene.bounds, axis=0).max()
        side = TSDF_SIDE_RATIO * extent
        # The cube is off centre, or its place would tell where the hidden middle is.
        origin = (
            scene.bounds.mean(axis=0) - side / 2 + (side - extent) * rng.uniform(-0.25, 0.25, 3)
        )
        views = [scene.random_view(self.camera, rng) for _ in range(self.views)]
        distances = tsdf(views, origin, side, self.resolution, self.truncation)
        return {
            "tsdf": np.nan_to_num(distances, nan=self.unseen),
            "origin": origin.astype(np.float32),
            "voxel_size": np.array(side / self.resolution, np.float32),
        }
