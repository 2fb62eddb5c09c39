"""Draws a set's objects: by generation, by resting pose, and on the map of shapes."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from grasp_data import Build, Generation, GraspObject
from grasp_data.records import Bools, Floats
from grasp_data.scenes import LabelledScene

from ..evaluate.replays import stored_setup
from ..wording import count, percent, weight
from .portrait import portrait, scene_portrait

GALLERY_ROWS = 4
"""The most generations that the gallery shows."""
GALLERY_COLUMNS = 6
"""The most objects that the gallery shows of each generation."""
MAX_RESTING_OBJECTS = 12
"""The most objects whose resting poses are drawn."""


@dataclass(frozen=True)
class Picture:
    """An object, with the image that the gallery shows of it."""

    object: GraspObject
    image: Image.Image

    @property
    def caption(self) -> str:
        """A line that says how many of the object's grasps hold, and what it weighs."""
        return f"{_stable_words(self.object.stable)}; {weight(self.object.mass)}"

    @property
    def remarks(self) -> list[str]:
        """Lines that say how a planner fared on the object, and whether it never evolved."""
        o = self.object
        lines = []
        if o.picks:
            lifts = np.sum(o.picks.outcome == "kept")
            lines.append(f"lifted in {lifts} of {count(len(o.picks), 'pick')}")
        return [*lines, "never evolved"] if never_evolved(o) else lines


def never_evolved(o: GraspObject) -> bool:
    """Tells whether an object is one of a search's founders. A labelled mesh is not."""
    return o.id == o.family and not o.source


def difficulties(generation: Generation) -> Floats:
    """Returns the share of each object's grasps that fail, or NaN where no grasp fits."""
    return np.where(np.diff(generation.grasp_offsets), 1 - generation.stable_shares(), np.nan)


def pictures(generation: Generation, most: int) -> list[Picture]:
    """Draws the first `most` objects of a generation.

    Under crowding a child takes its rival's position, so generations can be compared by position.
    """
    gripper = stored_setup(generation).gripper
    with generation:
        objects = [generation[i].antipodal() for i in range(min(most, len(generation)))]
    return [Picture(o, portrait(o, gripper)) for o in objects]


def resting_poses(generation: Generation) -> list[tuple[str, list[tuple[Image.Image, str]]]]:
    """Returns the first few objects' titles, each with a picture and a caption for every pose.

    A set that was not labelled on a table, or is older than format 3, gives none.
    """
    setup = stored_setup(generation)
    if not setup.on_table or generation.format_version < 3:
        return []
    found = []
    for stored in map(generation.__getitem__, range(min(len(generation), MAX_RESTING_OBJECTS))):
        o = stored.antipodal()
        poses = []
        for i, probability in enumerate(o.resting_probability):
            scene = LabelledScene.of_object(o, i, generation.gripper)
            image = scene_portrait(scene, setup.gripper, 300)
            stable = _stable_words(o.stable[o.resting == i])
            poses.append((image, f"{percent(probability)} of drops; {stable}"))
        found.append((o.title, poses))
    return found


def _stable_words(stable: Bools) -> str:
    return f"{stable.sum()} of {len(stable)} hold" if len(stable) else "no grasp fits"


def gallery(build: Build) -> dict[int, list[Picture]]:
    """Draws a row for each of a few generations. More are early ones, when the most changes."""
    indices = np.geomspace(1, len(build), GALLERY_ROWS).round().astype(int) - 1
    return {
        index: pictures(build[index], GALLERY_COLUMNS) for index in sorted(set(indices.tolist()))
    }


def shape_map(build: Build) -> list[list[tuple[Picture, int] | None]]:
    """Draws one object from each cell of a set's archive, and gives the cell's count with it.

    The rows run from hard to easy, and the columns from simple to complex. An empty cell is None.
    """
    archive = build.archive()

    def cell(column: int, row: int) -> tuple[Picture, int] | None:
        members = archive.cells.get((column, row))
        if not members:
            return None
        o = members[len(members) // 2].load()
        return Picture(o, portrait(o, None, 130)), len(members)

    steps = range(archive.bins)
    return [[cell(column, row) for column in steps] for row in reversed(steps)]


def contact_sheet(rows: dict[int, list[Picture]]) -> Image.Image:
    """Puts the gallery's rows together as one picture."""
    cell = 220  # In pixels, as is the margin.
    margin = 110
    columns = max(map(len, rows.values()))
    sheet = Image.new("RGB", (margin + cell * columns, (cell + 16) * len(rows) + 8), "white")
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(15)
    for row_number, (index, row) in enumerate(rows.items()):
        top = row_number * (cell + 16)
        pen.text((8, top + cell / 2), f"generation {index}", "black", font, anchor="lm")
        for column, picture in enumerate(row):
            left = margin + column * cell
            sheet.paste(picture.image.resize((cell, cell)), (left, top))
            pen.text((left + cell / 2, top + cell), picture.caption, "#444", font, anchor="mt")
    return sheet


def data_uri(image: Image.Image) -> str:
    """Encodes a picture as WebP, in a URI that a page can hold."""
    content = io.BytesIO()
    image.save(content, "WEBP", quality=88)
    return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()
