"""Draws an object or a scene with some of its grasps as forks."""

from itertools import cycle

import numpy as np
from PIL import Image

from grasp_data import GraspObject
from grasp_data.mesh import Bools, Floats
from grasp_data.scenes import LabelledScene
from grasp_sim import Gripper

from .closeups import add_overview, densest_crowd
from .forks import fork
from .stage import (
    FAILURE,
    NEUTRAL,
    OBJECT_COLOURS,
    SUCCESS,
    Part,
    Stage,
    bounding_sphere,
    triangles_of,
)

MAX_FORKS = 8
"""The most grasps that are drawn in one picture. More would hide the shape."""
FLOATING_COLOUR = "#f4efe6"
"""The colour of an object that is drawn with no table."""


def portrait(o: GraspObject, gripper: Gripper | None, pixels: int = 300) -> Image.Image:
    """Draws a floating object. With no gripper it has no forks and no scale bar."""
    surface = o.vertices[o.faces]
    parts = [(surface, FLOATING_COLOUR)]
    if gripper:
        parts += _forks([surface], o.pose, o.width, o.stable, gripper)
    stage = Stage(np.vstack([part for part, _ in parts]), pixels, elevation=30)
    image = stage.draw(parts, table=False)
    if gripper:
        stage.draw_scale(image)
    return image


def scene_portrait(scene: LabelledScene, gripper: Gripper, pixels: int = 400) -> Image.Image:
    """Draws a scene from close to its densest crowd of objects, with the grasps of those."""
    objects = scene.triangles()
    walls = triangles_of(scene.walls)
    crowd = densest_crowd(objects)
    middle, radius = bounding_sphere(crowd)
    pads = scene.pose[:, :3, 3] + gripper.pad_depth * scene.pose[:, :3, 2]
    near = scene.with_grasps(np.linalg.norm(pads - middle, axis=1) <= radius + gripper.stroke / 4)
    forks = _forks(objects, near.pose, near.width, near.chance >= 0.5, gripper)

    coloured = list(zip(objects, cycle(OBJECT_COLOURS)))
    stage = Stage(np.vstack([crowd, *(rods for rods, _ in forks)]), pixels, elevation=45)
    image = stage.draw([*coloured, *forks], [(walls, NEUTRAL)] if len(walls) else [])
    add_overview(image, stage, coloured, walls)
    return image


def _forks(
    objects: list[Floats], poses: Floats, widths: Floats, succeeds: Bools, gripper: Gripper
) -> list[Part]:
    """Draws a few of the grasps, which succeed and fail in the same proportion as all of them."""
    size = 2 * float(np.median([bounding_sphere(triangles)[1] for triangles in objects]))
    surfaces = np.vstack(objects)
    count = min(MAX_FORKS, len(poses))
    places = (np.arange(count) + 0.5) * len(poses) / max(count, 1)
    return [
        (fork(poses[i], widths[i], gripper, size, surfaces), SUCCESS if succeeds[i] else FAILURE)
        for i in np.argsort(succeeds, kind="stable")[places.astype(int)]
    ]
