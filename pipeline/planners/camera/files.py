"""Plans on a camera's file, and writes the grasps with a picture of them."""

import re
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from grasp_data.mesh import Floats
from grasp_data.views import open3d

from ...errors import BuildError
from ...runtime.arrays import save_arrays
from ..scorer.camera_cloud import point_array, readings_of
from .drawing import draw_grasps, image_of
from .images import mask_of
from .planning import CameraPlanner, Grasps

CLOUD_SUFFIXES = ".pcd", ".ply"
"""The endings of the files that are read as clouds. Any other file is a depth image."""


def plan_file(
    planner: CameraPlanner, view: Path, intrinsics: Path | None, mask: Path | None, out: Path
) -> Grasps:
    """Plans on a depth image or a cloud. Writes `out`, and the picture that `picture_of` names."""
    inputs = [path for path in (view, intrinsics, mask) if path]
    for path in inputs:
        if not path.is_file():
            raise BuildError(f"{path} is not a file")
    if out.suffix.lower() != ".npz":
        raise BuildError(f"--out {out} must be a .npz file")
    for written in (out, picture_of(out)):
        if written.is_dir() or (written.exists() and any(map(written.samefile, inputs))):
            raise BuildError(f"{written} is a folder or an input: choose another name for --out")
    marked = _read_mask(mask) if mask else None

    if view.suffix.lower() in CLOUD_SUFFIXES:
        if intrinsics:
            raise BuildError("--intrinsics has no effect on a cloud")
        all_points = _read_cloud(view)
        points, read = readings_of(all_points, "Give them in metres, in the camera frame")
        target = None if marked is None else mask_of(marked.ravel(), (len(all_points),))[read]
        grasps = planner.plan_points(points, target)
        depth, marked, projection = image_of(points, target)
    else:
        if not intrinsics:
            raise BuildError("a depth image needs --intrinsics. A cloud is a .pcd or a .ply")
        depth = _read_image(view)
        projection = _read_intrinsics(intrinsics)
        grasps = planner.plan_depth(depth, projection, marked)

    out.parent.mkdir(parents=True, exist_ok=True)
    save_arrays(out, vars(grasps))
    draw_grasps(picture_of(out), depth, projection, marked, grasps, planner.gripper)
    return grasps


def picture_of(out: Path) -> Path:
    """Returns the path of the picture that goes beside a file of grasps."""
    return out.with_suffix(".png")


def _read_image(path: Path) -> NDArray[Any]:
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path, allow_pickle=False)
        with Image.open(path) as image:
            return np.asarray(image)
    except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        raise BuildError(f"cannot read {path} as an image: {error}") from None


def _read_mask(path: Path) -> NDArray[Any]:
    """Reads a mask. In a picture, a pixel is marked if it is neither black nor transparent."""
    mask = _read_image(path)
    if mask.ndim == 3 and mask.shape[2] in (2, 4):  # Its last channel is opacity.
        mask = mask[:, :, :-1] * (mask[:, :, -1:] > 0)
    return np.asarray(mask.any(axis=2)) if mask.ndim == 3 else mask


def _read_intrinsics(path: Path) -> Floats:
    """Reads nine numbers, row by row. Commas and brackets may stand between them."""
    try:
        words = re.sub(r"#.*|[][,]", " ", path.read_text("utf-8-sig")).split()
        return np.array(words, float).reshape(3, 3)
    except ValueError:
        raise BuildError(
            f"{path} must be text with the nine numbers fx 0 cx, 0 fy cy, 0 0 1"
        ) from None


def _read_cloud(path: Path) -> Floats:
    # Open3D raises nothing for a damaged file. It prints a warning, and returns made-up points.
    with redirect_stdout(StringIO()) as printed:
        cloud = open3d().io.read_point_cloud(str(path), format=path.suffix[1:].lower())
    if "failed" in printed.getvalue().lower() or cloud.is_empty():
        raise BuildError(f"cannot read {path} as a cloud: it is empty, cut off or damaged")
    return point_array(np.array(cloud.points))
