"""Frames a few objects of a wide scene, in which each would otherwise be a speck."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from grasp_data.mesh import Floats

from .stage import NEUTRAL, Part, Stage, bounding_sphere

CROWD_RADIUS = 2.5
"""A close-up takes in the objects within this many typical objects' radii of its middle."""
OVERVIEW_SHARE = 0.28
"""The side of the inset that shows the whole scene, as a share of the picture's side."""
OVERVIEW_ELEVATION = 70
"""The inset looks down at this angle, in degrees, so that a bin's walls hide little."""


def densest_crowd(objects: Sequence[Floats]) -> Floats:
    """Finds the largest group of objects that lie close together, and returns its triangles."""
    middles, radii = map(np.array, zip(*map(bounding_sphere, objects), strict=True))
    distances = np.linalg.norm(middles[:, None] - middles, axis=2)
    near = distances <= CROWD_RADIUS * np.median(radii)
    return np.vstack(list(compress(objects, near[(near @ radii).argmax()])))


def add_overview(image: Image.Image, stage: Stage, objects: Sequence[Part], walls: Floats) -> None:
    """Insets the whole scene in a picture that leaves some out, and rings the part shown."""
    whole = np.vstack([walls, *(triangles for triangles, _ in objects)])
    if np.linalg.norm(whole - stage.middle, axis=2).max() <= 1.001 * stage.radius:
        return
    side = round(OVERVIEW_SHARE * stage.pixels)
    overview = Stage(whole, side, stage.bearing, OVERVIEW_ELEVATION)
    inset = overview.draw([*objects, *([(walls, NEUTRAL)] if len(walls) else [])], table=False)
    ((x, y),) = overview.on_page(stage.middle[None])
    reach = side / 2 * stage.radius / overview.radius
    ImageDraw.Draw(inset).ellipse([x - reach, y - reach, x + reach, y + reach], outline="#222")
    image.paste(ImageOps.expand(inset, 1, "#888"), (stage.pixels - side - 2,) * 2)
