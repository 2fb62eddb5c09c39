"""VGN as its authors run it: their cameras, their TSDF and their choice of cells.

Checked against github.com/ethz-asl/vgn, branch corl2020.
"""

from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from scipy.special import expit

from grasp_data.mesh import Ints
from grasp_data.records import Floats
from grasp_sim import Gripper

from ..geometry import gripper_of
from ..sensor import VGN_CAMERAS
from ..serve import Scene
from .network import load_network

GRID_SIDE = 0.3
"""The side of VGN's cubic grid, in metres."""
GRID_CELLS = 40
"""The number of cells along each side."""
CELL = GRID_SIDE / GRID_CELLS
"""The side of a cell, in metres."""
ORIGIN = np.array([-0.15, -0.15, -0.05])
"""The grid's lowest corner, in the table frame."""
CAMERA_TARGET = np.array([0, 0, -0.05])
"""The point at which the cameras look, in the table frame."""
LEAST_QUALITY = 0.9
"""No grasp is offered whose smoothed quality is lower than this."""
WIDTH_RANGE = (1.33, 9.33)
"""The least and the greatest width of a grasp that is offered, in cells."""
FINGER_DEPTH = 0.05
"""VGN places a grasp by the point that is this far behind the fingertips, in metres."""
_QUARTER_TURN = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
"""The rotation from our hand frame, which closes along x, to VGN's, which closes along y."""


class Vgn:
    """The planner. It offers a grasp at each local maximum of the smoothed quality."""

    def __init__(self, weights: Path) -> None:
        self.network = load_network(weights)

    def __call__(self, scene: Scene) -> tuple[Floats, Floats]:
        grid = observe(scene)
        with torch.inference_mode():
            outputs = self.network(torch.from_numpy(grid)[None, None])
        odds, turns, widths = (output[0].numpy() for output in outputs)
        quality = smoothed(expit(odds))
        quality *= (
            (widths >= WIDTH_RANGE[0]) & (widths <= WIDTH_RANGE[1]) & (quality >= LEAST_QUALITY)
        )
        quality *= near_a_surface(grid)
        cells = np.argwhere((quality > 0) & (quality == ndimage.maximum_filter(quality, 4)))
        poses = poses_at(cells, rotations(turns[:, *cells.T].T), gripper_of(scene))
        return poses, quality[*cells.T]


def smoothed(values: np.ndarray, axes: tuple[int, ...] | None = None) -> np.ndarray:
    """Smooths a grid as VGN's authors smooth its quality."""
    return ndimage.gaussian_filter(values, 1, mode="nearest", axes=axes)


def near_a_surface(grid: np.ndarray) -> np.ndarray:
    """Marks the cells at which a grasp may be offered."""
    inside = (grid > 1e-3) & (grid < 0.5)
    return ndimage.binary_dilation(grid > 0.5, iterations=2, mask=~inside)


def rotations(quaternions: np.ndarray) -> Floats:
    """Turns the network's quaternions into (N, 3, 3) orientations of our hand frame."""
    if not len(quaternions):
        return np.empty((0, 3, 3))
    return Rotation.from_quat(quaternions).as_matrix() @ _QUARTER_TURN


def poses_at(cells: Ints, turns: Floats, gripper: Gripper) -> Floats:
    """Returns the poses of grasps at these cells' lowest corners, where the authors put them."""
    poses = np.tile(np.eye(4), (len(cells), 1, 1))
    poses[:, :3, :3] = turns
    poses[:, :3, 3] = (
        ORIGIN + cells * CELL - (gripper.fingertip_depth - FINGER_DEPTH) * turns[..., 2]
    )
    return poses


def observe(scene: Scene) -> np.ndarray:
    """Returns the network's input: 0 to 1 across a surface, and 0 if far from any or unseen."""
    eyes = scene.eyes if scene.views else VGN_CAMERAS.eyes
    tsdf = scene.tsdf(
        eyes, target=CAMERA_TARGET, origin=ORIGIN, side=GRID_SIDE, resolution=GRID_CELLS
    )
    return np.where((tsdf >= -0.98) & (tsdf < 0.98), (tsdf + 1) / 2, np.float32(0))
