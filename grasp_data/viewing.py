"""Places a dataset's objects before a camera, and keeps their views for one epoch."""

import zlib
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import torch

from grasp_data.generation import Generation
from grasp_data.mesh import Floats, transformed
from grasp_data.observations import Cloud, HandCloud, Observation, Tsdf
from grasp_data.pads import between_pads, contacts_seen
from grasp_data.records import GraspObject
from grasp_data.scenes import LabelledScene
from grasp_data.view_cache import Arrays, ViewCache
from grasp_data.views import Renderer

Frame = Literal["table", "camera", "object"]
"""The frame in which a sample gives its points, its camera and its poses."""

PER_GRASP_KEYS = {"seen", "contacts_seen"}
"""The keys of a view that have a value for each of its owner's grasps."""
SCATTER = 0.1
"""An object's centre of mass lies up to this many metres from the origin, along each level axis."""


class Viewer:
    """Renders the views of objects and of stored scenes, which are both called owners here."""

    def __init__(
        self, view: Observation, frame: Frame, seed: int, gripper: Mapping[str, Any]
    ) -> None:
        if frame not in ("table", "camera", "object"):
            raise ValueError(f"frame must be table, camera or object, not {frame!r}")
        if frame == "camera" and isinstance(view, Tsdf):
            raise ValueError("a Tsdf is fused from several cameras: give it the table's frame")
        self.view = view
        self.frame = frame
        self.seed = seed
        self.gripper = gripper
        self.cache = ViewCache()
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()
        """It is in shared memory, so that a loader's persistent workers see it change."""

    @property
    def epoch(self) -> int:
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """Makes all the views new ones, which follow from the seed and from this number."""
        if epoch != self.epoch:
            self._epoch.fill_(epoch)
            self.cache.clear()

    def look(self, file: Generation, owner: int, row: int, resting: int, viewpoint: int) -> Arrays:
        """Returns one view of the owner that has this number, and this row in its file.

        Its `placement` takes the frame in which the owner is stored to the sample's.
        """
        name = f"{self.epoch}-{owner}-{resting}-{viewpoint}"
        return self.cache.get(name, lambda: self._render(file, row, resting, viewpoint))

    def _render(self, file: Generation, row: int, resting: int, viewpoint: int) -> Arrays:
        """Renders one view of an object or a scene, and notes which of its grasps can be seen."""
        owner = file.scene(row) if file.scene_count else file[row]
        rng = np.random.default_rng(
            [self.seed, zlib.crc32(owner.id.encode()), resting + 1, viewpoint, self.epoch]
        )
        contacts = np.full((2, len(owner.pose), 2, 3), np.nan)
        placement = np.eye(4)
        shown = np.ones(len(owner.pose), np.bool_)
        if isinstance(owner, LabelledScene):
            renderer = owner.renderer()
        else:
            on_table = file.physics["protocol"] == "table"
            resting_pose = owner.resting_poses[resting] if on_table else None
            renderer, placement = self._placed(owner, resting_pose, rng)
            contacts = np.array([owner.contacts, owner.normals])
            shown = owner.resting.clip(0) == max(resting, 0)

        arrays = self.view(renderer, rng)
        if isinstance(self.view, Cloud | HandCloud):
            # These are found in the owner's frame, and only for the grasps that the view serves.
            to_stored: Floats = np.linalg.inv(placement).astype(float)
            points = transformed(arrays["points"], to_stored).astype(np.float32)
            normals = (arrays["normals"] @ placement[:3, :3]).astype(np.float32)
            on_body = arrays["instances"] > 0
            points, normals = points[on_body], normals[on_body]
            arrays["seen"] = np.zeros(len(shown), np.bool_)
            arrays["seen"][shown] = between_pads(points, owner.pose[shown], self.gripper)
            arrays["contacts_seen"] = np.zeros((len(shown), 2), np.bool_)
            arrays["contacts_seen"][shown] = contacts_seen(points, normals, *contacts[:, shown])
        arrays["placement"] = placement
        return _in_camera_frame(arrays) if self.frame == "camera" else arrays

    def _placed(
        self, o: GraspObject, resting_pose: Floats | None, rng: np.random.Generator
    ) -> tuple[Renderer, Floats]:
        """Returns a renderer of the object, which floats with no `resting_pose`, and its pose."""
        from scipy.spatial.transform import Rotation

        placement = np.eye(4)
        if self.frame == "object":
            # The third row of a resting pose is the table's plane in the object frame.
            table = False if resting_pose is None else resting_pose[2]
            return Renderer([o.vertices[o.faces]], table=table), placement
        placement[:3, 3] = rng.uniform(-SCATTER, SCATTER, 3)
        if resting_pose is None:
            placement[:3, :3] = Rotation.from_quat(rng.normal(size=4)).as_matrix()
        else:
            placement[:3, :3] = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix()
            placement[2, 3] = 0
            placement = placement @ resting_pose
        triangles = transformed(o.vertices, placement)[o.faces]
        return Renderer([triangles], table=resting_pose is not None), placement


def moved_into_view(labels: Arrays, placement: Floats) -> Arrays:
    """Returns those labels that depend on the frame, moved by one placement or by one each."""
    turn = placement[..., :3, :3].swapaxes(-1, -2)
    moved = {}
    if "pose" in labels:
        moved["pose"] = placement @ labels["pose"]
    if "up" in labels:
        moved["up"] = (labels["up"][:, None] @ turn)[:, 0]
    if "contacts" in labels:
        moved["contacts"] = np.nan_to_num(labels["contacts"] @ turn + placement[..., None, :3, 3])
    return moved


def _in_camera_frame(view: Arrays) -> Arrays:
    """Returns a view in the frame of its own camera, whose `extrinsic` is then the identity."""
    extrinsic = view["extrinsic"].astype(float)
    moved = {"placement": extrinsic @ view["placement"], "extrinsic": np.eye(4, dtype=np.float32)}
    if "points" in view:
        moved["points"] = transformed(view["points"], extrinsic).astype(np.float32)
        moved["normals"] = (view["normals"] @ extrinsic[:3, :3].T).astype(np.float32)
    return view | moved
