"""Draws an object with its grasps."""

import numpy as np
from PIL import Image, ImageDraw

from grasp_data import GraspObject
from grasp_data.mesh import surface_quads
from grasp_data.records import Floats

STABLE, FAILED = "#0072b2", "#e4572e"  # Told apart with any kind of colour vision.

_TOWARDS_EYE = np.array([0.72, 0.48, 0.5]) / np.linalg.norm([0.72, 0.48, 0.5])
_RIGHT = np.cross([0, 0, 1], _TOWARDS_EYE) / np.hypot(*_TOWARDS_EYE[:2])
_VIEW = np.stack([_RIGHT, -np.cross(_TOWARDS_EYE, _RIGHT), _TOWARDS_EYE], axis=1)
_SHADES = ("#cfcac2", "#aaa59d", "#eeeae3")  # Of faces towards x, y and z.
_OVERSAMPLING = 3


def portrait(o: GraspObject, pad_depth: float, pixels: int = 220) -> Image.Image:
    """Each grasp is a pair of pins where the pads touch, with tails back towards the hand."""
    quads = o.origin + surface_quads(o.voxels) * o.voxel_size
    normals = np.cross(quads[:, 1] - quads[:, 0], quads[:, 2] - quads[:, 0])
    facing = normals @ _TOWARDS_EYE > 0
    shades = [_SHADES[axis] for axis in normals[facing].argmax(axis=1)]
    faces = quads[facing] @ _VIEW

    reach = o.width / 2 + 0.1 * o.voxel_size
    closing, approach, base = o.pose[:, :3, 0], o.pose[:, :3, 2], o.pose[:, :3, 3]
    heads = np.concatenate(
        [base + pad_depth * approach + side * reach[:, None] * closing for side in (1, -1)]
    )
    tails = heads - 0.5 * o.voxel_size * np.tile(approach, (2, 1))
    pins = np.stack([heads, tails], axis=1) @ _VIEW
    colours = np.where(np.tile(o.stable, 2), STABLE, FAILED).tolist()

    side = pixels * _OVERSAMPLING
    middle = (faces.min(axis=(0, 1)) + faces.max(axis=(0, 1))) / 2
    scale = side / (1.55 * max(o.voxels.shape) * o.voxel_size)

    def on_page(points: Floats) -> list[float]:
        return list(((points - middle)[:, :2] * scale + side / 2).ravel())

    image = Image.new("RGB", (side, side), "white")
    pen = ImageDraw.Draw(image)
    depths = np.concatenate([faces[..., 2].mean(1), pins[:, 0, 2] + 0.3 * o.voxel_size])
    for i in np.argsort(depths).tolist():  # Far things first.
        if i < len(faces):
            pen.polygon(on_page(faces[i]), shades[i], outline="#8d8982")
        else:
            pen.line(on_page(pins[i - len(faces)]), colours[i - len(faces)], side // 110)
    return image.resize((pixels, pixels), Image.Resampling.LANCZOS)
