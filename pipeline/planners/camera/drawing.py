"""Draws grasps over the depth image that they were planned on."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import LightSource
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from grasp_data.mesh import Bools, Floats
from grasp_sim import Gripper

from .planning import Grasps

SHOWN = 6
"""How many of the best grasps are drawn."""
COLOURS = "#00c853", "#2979ff", "#ff9100", "#d500f9", "#00b8d4", "#ff1744"
"""The colour of each grasp that is drawn, from the best."""
WRIST = 0.03
"""The length of the line that shows where a gripper comes from, in metres."""
LARGEST_SIDE = 640
"""The greatest width or height of a cloud's image, in pixels."""


def draw_grasps(
    path: Path,
    depth: NDArray[Any],
    projection: Floats,
    mask: NDArray[Any] | None,
    grasps: Grasps,
    gripper: Gripper,
) -> None:
    """Writes a picture. `projection` is (3, 3), from the camera frame to the image's pixels."""
    height, width = depth.shape[:2]
    figure = Figure(figsize=(10, np.clip(10 * height / width, 3, 12) + 0.6), layout="constrained")
    axes = figure.subplots()
    axes.imshow(_shaded(depth.reshape(height, width).astype(float)))
    if mask is not None:
        axes.contour(mask.reshape(height, width) != 0, [0.5], colors="gold", linewidths=1.5)
    for rank in range(min(len(grasps), SHOWN)):
        pose, opening = grasps.poses[rank], grasps.widths[rank]
        pixels = (_fork(gripper, opening) @ pose[:3, :3].T + pose[:3, 3]) @ projection.T
        thickness = 4 if rank == 0 else 1.8
        axes.plot(
            *(pixels[:, :2] / pixels[:, 2:].clip(1e-6)).T,
            color=COLOURS[rank],
            linewidth=thickness,
            marker="o",
            markevery=[0, -1],
            markersize=2 * thickness,
            path_effects=[withStroke(linewidth=thickness + 1.5, foreground="white")],
            zorder=2 + SHOWN - rank,
            label=f"{rank + 1}: chance {grasps.chances[rank]:.2f}, open {1000 * opening:.0f} mm",
        )
    if len(grasps):
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    else:
        axes.set_title("No grasp was found")
    axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    axes.set_axis_off()
    figure.savefig(path, dpi=100)


def image_of(points: Floats, target: Bools | None) -> tuple[Floats, Bools | None, Floats]:
    """Renders a cloud from the origin. Returns the depths, the target's mask and the projection."""
    turn = np.eye(3)
    if len(points) and np.median(points[:, 2]) < 0:  # Some programs save clouds with z backwards.
        turn = Rotation.from_euler("x", np.pi).as_matrix()
    turned = points @ turn.T
    ahead = turned[:, 2] > 0.1 * np.linalg.norm(turned, axis=1)
    if not ahead.any():
        return np.zeros((3, 4)), None, turn
    slopes = turned[ahead, :2] / turned[ahead, 2:]
    corner = slopes.min(axis=0)
    sides = np.ptp(slopes, axis=0).clip(0.01)
    # Four points to a pixel leave few holes.
    focal = min(LARGEST_SIDE / sides.max(), np.sqrt(len(slopes) / 4 / sides.prod()))
    columns, rows = ((slopes - corner) * focal).round().astype(int).T
    depth = np.full((rows.max() + 2, columns.max() + 2), np.inf)
    np.minimum.at(depth, (rows, columns), turned[ahead, 2])
    mask = None
    if target is not None:
        mask = np.zeros(depth.shape, np.bool_)
        mask[rows[target[ahead]], columns[target[ahead]]] = True
    matrix = np.array([[focal, 0, -focal * corner[0]], [0, focal, -focal * corner[1]], [0, 0, 1]])
    return depth, mask, matrix @ turn


def _fork(gripper: Gripper, opening: float) -> Floats:
    """Returns a line in the hand frame from one fingertip to the other, by way of the wrist."""
    tip = gripper.fingertip_depth
    half = opening / 2
    palm = max(box[2] + box[5] for box in gripper.palm_boxes)
    across = -half, -half, 0, 0, 0, half, half
    ahead = tip, palm, palm, palm - WRIST, palm, palm, tip
    return np.c_[across, np.zeros(len(ahead)), ahead]


def _shaded(depth: Floats) -> Floats:
    """Returns (H, W, 3) greys that are lighter nearby, lit as a relief, and black in holes."""
    read = np.isfinite(depth) & (depth > 0)
    if not read.any() or min(depth.shape) < 2:
        return np.zeros((*depth.shape, 3))
    near, far = np.quantile(depth[read], [0.01, 0.98])
    depth = np.where(read, depth, far).clip(max=far)
    nearness = ((far - depth) / max(far - near, 1e-9)).clip(0, 1)
    relief = LightSource().hillshade(-depth / near, vert_exag=0.4 * depth.shape[1])
    return (read * (0.2 + 0.4 * nearness + 0.4 * relief))[..., None].repeat(3, axis=2)
