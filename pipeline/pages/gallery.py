"""Pictures of a set's objects: by generation, by resting pose, and on the map of shapes."""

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

ROWS = 4
"""The most generations that the gallery shows."""
COLUMNS = 6
"""The objects that it shows of each."""
MOST_RESTING = 12
"""The most objects whose resting poses are drawn."""


@dataclass(frozen=True)
class Picture:
    object: GraspObject
    image: Image.Image

    @property
    def caption(self) -> str:
        return f"{_holding(self.object.stable)}; {weight(self.object.mass)}"

    @property
    def remarks(self) -> list[str]:
        """Say how a planner fared on the object, and whether the search left it as it was."""
        o, lines = self.object, []
        if o.picks:
            lifts = np.sum(o.picks.outcome == "kept")
            lines.append(f"lifted in {lifts} of {count(len(o.picks), 'pick')}")
        return [*lines, "never evolved"] if never_evolved(o) else lines


def never_evolved(o: GraspObject) -> bool:
    """Whether it is one of a search's starting shapes. A labelled mesh met no search."""
    return o.id == o.family and not o.source


def difficulties(generation: Generation) -> Floats:
    """The share of each object's grasps that fail. It is NaN where no grasp fits."""
    return np.where(np.diff(generation.grasp_offsets), 1 - generation.stable_shares(), np.nan)


def pictures(generation: Generation, most: int) -> list[Picture]:
    """Draw the first objects. Under crowding, a child takes its rival's position."""
    gripper = stored_setup(generation).gripper
    with generation:
        objects = [generation[i] for i in range(min(most, len(generation)))]
    return [Picture(o, portrait(o, gripper)) for o in objects]


def resting_poses(generation: Generation) -> list[tuple[str, list[tuple[Image.Image, str]]]]:
    """The first few objects' titles, each with a picture and a caption of every labelled pose."""
    setup, found = stored_setup(generation), []
    if not setup.on_table or generation.format_version < 3:
        return []
    for o in map(generation.__getitem__, range(min(len(generation), MOST_RESTING))):
        poses = []
        for i, probability in enumerate(o.resting_probability):
            image = scene_portrait(
                LabelledScene.of_object(o, i, generation.gripper), setup.gripper, 300
            )
            poses.append(
                (image, f"{percent(probability)} of drops; {_holding(o.stable[o.resting == i])}")
            )
        found.append((o.title, poses))
    return found


def _holding(stable: Bools) -> str:
    return f"{stable.sum()} of {len(stable)} hold" if len(stable) else "no grasp fits"


def gallery(build: Build) -> dict[int, list[Picture]]:
    """Rows by generation, closer together early on, when the most changes."""
    indices = np.geomspace(1, len(build), ROWS).round().astype(int) - 1
    return {index: pictures(build[index], COLUMNS) for index in sorted(set(indices.tolist()))}


def shape_map(build: Build) -> list[list[tuple[Picture, int] | None]]:
    """Rows from hard to easy, and columns from simple to complex: an object, and a count."""
    archive = build.archive()

    def cell(column: int, row: int) -> tuple[Picture, int] | None:
        if not (held := archive.cells.get((column, row))):
            return None
        o = held[len(held) // 2].load()
        return Picture(o, portrait(o, None, 130)), len(held)

    steps = range(archive.bins)
    return [[cell(column, row) for column in steps] for row in reversed(steps)]


def contact_sheet(rows: dict[int, list[Picture]]) -> Image.Image:
    """The gallery as one picture."""
    cell, margin, columns = 220, 110, max(map(len, rows.values()))
    sheet = Image.new("RGB", (margin + cell * columns, (cell + 16) * len(rows) + 8), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for r, (index, row) in enumerate(rows.items()):
        top = r * (cell + 16)
        pen.text((8, top + cell / 2), f"generation {index}", "black", font, anchor="lm")
        for c, picture in enumerate(row):
            left = margin + c * cell
            sheet.paste(picture.image.resize((cell, cell)), (left, top))
            pen.text((left + cell / 2, top + cell), picture.caption, "#444", font, anchor="mt")
    return sheet


def data_uri(image: Image.Image) -> str:
    content = io.BytesIO()
    image.save(content, "WEBP", quality=88)
    return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()
