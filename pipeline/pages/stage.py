"""Draws shaded triangles from one fixed point of view, by the depth renderer."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw, ImageFont

from grasp_data.mesh import Floats, box_mesh, transformed
from grasp_data.views import Camera, Renderer, look_at
from grasp_sim import Gripper

Part = tuple[Floats, str]
"""(F, 3, 3) triangles, and their colour."""

SUCCESS = "#0072b2"
"""A blue that is told apart from `FAILURE` with any kind of colour vision."""
FAILURE = "#e4572e"
"""The colour of a grasp that fails."""
TARGET = "#f2b134"
"""The colour of the one object in clutter that a grasp is on."""
NEUTRAL = "#8a8f98"
"""The colour of walls, and of a gripper whose result is not shown."""
PALM = "#c9ced6"
"""The colour of the gripper's palm."""
STONE = "#e8d6b4"
"""The colour of an object on its own."""
OBJECT_COLOURS = (STONE, "#bcd4b0", "#d9c2dd", "#b9d2dc", "#e6e2a8", "#d8b8a8", "#cfcfcf")
"""The colours that the objects of a scene take in turn."""
SQUARE = 0.02
"""The side of a square of the table's pattern, in metres."""
USUAL_BEARING = 0.6
"""The direction from which a picture with no gripper is seen, in radians about z."""
OVERSAMPLING = 2
"""A picture is drawn with this many times its pixels along each side, to smooth its edges."""
_CAMERA_DISTANCE = 6.0
"""The camera's distance, in radii of what is framed."""
_TABLE_GREYS = np.array([244, 232], np.uint8)
"""The two greys of the table's pattern."""
_LIGHT_DIRECTION = np.array([-0.35, -0.6, -0.72])
"""The direction towards the light, in the camera's frame: it comes from the upper left."""


def triangles_of(boxes: ArrayLike) -> Floats:
    """Returns the (F, 3, 3) triangles of boxes, each given by its centre and half extents."""
    corners, faces = box_mesh(np.reshape(boxes, (-1, 6)))
    return corners[faces]


def gripper_at(
    gripper: Gripper, pose: Floats, colour: str, opening: float | None = None
) -> list[Part]:
    """Returns the palm and the fingers of a gripper at a pose. The fingers get the `colour`."""
    palm = transformed(triangles_of(gripper.palm_boxes), pose)
    return [(palm, PALM), (fingers_at(gripper, pose, opening), colour)]


def fingers_at(gripper: Gripper, pose: Floats, opening: float | None = None) -> Floats:
    """Returns the triangles of a gripper's fingers at a pose. By default they are fully open."""
    return transformed(triangles_of(gripper.boxes(opening)[len(gripper.palm_boxes) :]), pose)


def across(*poses: Floats) -> float:
    """Finds the one bearing that best shows both fingers of the gripper at each of these poses.

    For one pose it is 70° from the closing axis, on the side where the palm hides nothing.
    """
    if not poses:
        return USUAL_BEARING
    bearings = np.radians(np.arange(0, 360, 5))
    merits = []
    for pose in poses:
        oblique = np.arctan2(pose[1, 0], pose[0, 0]) + np.radians(70)
        facing = pose[:2, 2] @ (np.cos(bearings), np.sin(bearings))
        merits.append(np.cos(2 * (bearings - oblique)) + facing / 2)
    return float(bearings[np.min(merits, axis=0).argmax()])


def bounding_sphere(points: Floats) -> tuple[Floats, float]:
    """Returns the middle of the points' box, and the radius about it that holds them all."""
    points = points.reshape(-1, 3)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    return middle, float(np.linalg.norm(points - middle, axis=1).max())


class Stage:
    """A camera that is aimed once, and then draws any number of square pictures."""

    def __init__(
        self, framed: Floats, pixels: int, bearing: float = USUAL_BEARING, elevation: float = 25
    ) -> None:
        """Aims the camera so that the `framed` points fill a picture of this many `pixels` a side.

        The `bearing` is in radians about z, which is up. The `elevation` is in degrees.
        """
        self.middle, self.radius = bounding_sphere(framed)
        self.bearing = bearing
        self.pixels = pixels
        side = pixels * OVERSAMPLING
        rise = np.radians(elevation)
        self._camera = Camera(side, side, side / 2 * np.sqrt(_CAMERA_DISTANCE**2 - 1))
        to_camera = np.cos(rise) * np.array([np.cos(bearing), np.sin(bearing), np.tan(rise)])
        self._extrinsic = look_at(_CAMERA_DISTANCE * to_camera, np.zeros(3), np.eye(3)[2])
        self._position = self.middle + _CAMERA_DISTANCE * self.radius * to_camera

    def draw(
        self, parts: Sequence[Part], ghosts: Sequence[Part] = (), *, table: bool = True
    ) -> Image.Image:
        """Draws solid `parts` and half-clear `ghosts`, on a table whose top is z = 0.

        What lies under the table shows faintly through it.
        """
        image = self._render(parts, table)
        if ghosts:
            image = Image.blend(image, self._render([*parts, *ghosts], table), 0.45)
        return image.reduce(OVERSAMPLING)

    def on_page(self, points: Floats) -> list[list[float]]:
        """Projects (N, 3) points to their x and y in the picture, in pixels."""
        seen = transformed((points - self.middle) / self.radius, self._extrinsic)
        offsets = self._camera.focal / OVERSAMPLING * seen[:, :2] / seen[:, 2:]
        return (offsets + self.pixels / 2).tolist()

    def draw_scale(self, image: Image.Image) -> None:
        """Draws a scale bar of a round length in the lower left corner."""
        per_mm = self._camera.focal / OVERSAMPLING / _CAMERA_DISTANCE / self.radius / 1e3
        length = next(mm for mm in (200, 100, 50, 20, 10, 5, 2, 1) if mm * per_mm < self.pixels / 4)
        pen = ImageDraw.Draw(image)
        left = 8
        level = self.pixels - 8
        pen.line([left, level, left + length * per_mm, level], "#444", 2)
        font = ImageFont.load_default(self.pixels / 18)
        pen.text((left, level - 3), f"{length} mm", "#444", font, anchor="lb")

    def _render(self, parts: Sequence[Part], table: bool) -> Image.Image:
        """Renders and shades the parts, at the oversampled size.

        They are scaled to units of the radius, so that any size is within the renderer's range.
        """
        renderer = Renderer([(part - self.middle) / self.radius for part, _ in parts], table=False)
        view = renderer.view(self._camera, self._extrinsic, np.random.default_rng(0))
        normals = renderer.normals @ self._extrinsic[:3, :3].T
        light = 0.62 + 0.38 * np.copysign(1, -normals[:, 2]) * (normals @ _LIGHT_DIRECTION)
        inks = np.array([ImageColor.getrgb(ink) for ink in ("white", *(ink for _, ink in parts))])
        light[-1] = 1  # Of the background.
        picture = (light.clip(0, 1)[:, None] * inks[renderer.instances]).astype(np.uint8)
        picture = picture.take(view.triangle, axis=0)
        # An outline parts faces that are lit alike, as those of a step are.
        rows, columns = np.gradient(view.depth)
        picture[rows**2 + columns**2 > 0.04**2] //= 2
        image = Image.fromarray(picture)
        if table:
            reach, pattern = self._table
            cover = np.uint8(166) * (view.depth > reach) + np.uint8(255) * (view.depth == 0)
            image.paste(pattern, mask=Image.fromarray(cover))
        return image

    @cached_property
    def _table(self) -> tuple[np.ndarray, Image.Image]:
        """The depth beyond which a point is under the table, and the table's picture."""
        side = self._camera.width
        turn = self._extrinsic[:3, :3].astype(np.float32)
        offsets = (np.arange(side, dtype=np.float32) - side / 2) / float(self._camera.focal)
        rays = [offsets * right + offsets[:, None] * down + ahead for right, down, ahead in turn.T]
        *start, height = self._position.tolist()
        reach = height / np.maximum(-rays[2], 1e-6)
        x, y = (np.floor((at + ray * reach) / SQUARE) for at, ray in zip(start, rays, strict=False))
        greys = _TABLE_GREYS.take((x + y).astype(int) & 1)
        return 1.001 * reach / self.radius, Image.fromarray(greys).convert("RGB")
