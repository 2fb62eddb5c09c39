"""Redraws the manual's pictures of the gripper, of a build and of a planner's failures.

python docs/figures.py data/builds/demo [data/validation/finding-full-CODE]
"""

import argparse
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from grasp_data import open_build
from grasp_data.splits import signature_of
from grasp_sim import PANDA, Body, Scene
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.evaluate.picking import BENCH, Picker, Picking
from hardgrasp.pipeline.evaluate.simulation import setup_of
from hardgrasp.pipeline.meshes.gripper_drawing import draw_gripper
from hardgrasp.pipeline.pages.gallery import contact_sheet, gallery
from hardgrasp.pipeline.pages.scenes import Comparison, comparison, failed_pick
from hardgrasp.pipeline.pages.stage import FAILURE, SUCCESS
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.runtime.journal import NoJournal
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.studies.part_folders import read_parts

HERE = Path(__file__).parent
SIDE = 280
"""The side of the picture of one grasp, in pixels."""
GAP = 24
"""The space between two pairs of pictures, in pixels."""
CAPTION_HEIGHT = 36
"""The height of the caption under a picture, in pixels."""
PAIRS_IN_A_ROW = 3
OBJECTS_SHOWN = 6
CANDIDATES_PER_SEARCH = 3
"""How many of each search's hardest objects may be shown."""
PLACEMENTS = 6
"""How many times the scorer picks each object, in order to find a failure."""


def most_unlike(bodies: list[Body], count: int) -> list[Body]:
    """Chooses the first body, and then each one that is least like those already chosen."""
    signatures = np.array([signature_of(body.vertices, body.faces) for body in bodies])
    chosen = [0]
    while len(chosen) < count:
        to_nearest = np.linalg.norm(signatures[:, None] - signatures[chosen], axis=2).min(axis=1)
        chosen.append(to_nearest.argmax())
    return [bodies[row] for row in chosen]


def failures(study: Path) -> list[Comparison]:
    """Draws the scorer's failed grasp, and one that works, on a `finding` study's best objects."""
    folders = sorted(study.glob("objects/*-?"))
    candidates = [body for folder in folders for body in read_parts(folder)[:CANDIDATES_PER_SEARCH]]
    bodies = {str(i): body for i, body in enumerate(most_unlike(candidates, OBJECTS_SHOWN))}
    picker = Picker(Planner("scorer"), setup_of(Settings.of(planner="scorer").physics))
    all_picks = Picking(picker, in_this_process, NoJournal()).each(bodies, BENCH, PLACEMENTS)
    pairs = []
    for body, picks in zip(bodies.values(), all_picks, strict=True):
        number = failed_pick(picks)
        scene = Scene.of(body, picks.placement[number])
        pairs.append(comparison("", scene, picks, number, PANDA, SIDE))
    return pairs


def sheet_of(pairs: list[Comparison]) -> Image.Image:
    """Lays pairs of pictures out in rows, with each grasp's outcome under it."""
    pair_width = 2 * SIDE + GAP
    row_height = SIDE + CAPTION_HEIGHT
    rows = math.ceil(len(pairs) / PAIRS_IN_A_ROW)
    sheet = Image.new("RGB", (PAIRS_IN_A_ROW * pair_width - GAP, rows * row_height), "white")
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(19)
    for i, pair in enumerate(pairs):
        row, column = divmod(i, PAIRS_IN_A_ROW)
        halves = (pair.theirs, pair.outcome, FAILURE), (pair.ours, "lifts", SUCCESS)
        for half, (image, text, colour) in enumerate(halves):
            left = column * pair_width + half * SIDE
            top = row * row_height
            sheet.paste(image, (left, top))
            pen.text((left + SIDE / 2, top + SIDE + 5), text, colour, font, anchor="mt")
    return sheet


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build")
    parser.add_argument(
        "study", nargs="?", type=Path, help="the folder that `hardgrasp validate finding` made"
    )
    args = parser.parse_args()
    draw_gripper(HERE / "hand.png", PANDA, None)
    contact_sheet(gallery(open_build(args.build))).save(HERE / "gallery.webp", quality=88)
    if args.study:
        sheet_of(failures(args.study)).save(HERE / "failures.webp", quality=88)
