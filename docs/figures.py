"""Redraws the manual's pictures. viewer.webp is a screenshot.

python docs/figures.py data/builds/demo [data/validation/finding-full-CODE]
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from grasp_data import open_build
from grasp_data.splits import signature_of
from grasp_sim import PANDA, Scene
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.evaluate.picking import BENCH, Picker, Picking
from hardgrasp.pipeline.evaluate.simulation import setup_of
from hardgrasp.pipeline.meshes.gripper_drawing import draw_gripper
from hardgrasp.pipeline.pages.gallery import contact_sheet, gallery
from hardgrasp.pipeline.pages.scenes import comparison, failed_pick
from hardgrasp.pipeline.pages.stage import FAILURE, SUCCESS
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.runtime.journal import NoJournal
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.studies.part_folders import read_parts

HERE = Path(__file__).parent
SIDE, GAP, CAPTION, ACROSS, SHOWN, BEST = 280, 24, 36, 3, 6, 3


def most_unlike(bodies, count):
    """The first, and then each that is furthest from those before it."""
    places, rows = np.array([signature_of(b.vertices, b.faces) for b in bodies]), [0]
    while len(rows) < count:
        apart = np.linalg.norm(places[:, None] - places[rows], axis=2).min(axis=1)
        rows.append(apart.argmax())
    return [bodies[row] for row in rows]


def failures(study):
    """Of each arm's best in a `finding` study: the scorer's grasp, and one that works."""
    folders = sorted(study.glob("objects/*-?"))
    bodies = [body for folder in folders for body in read_parts(folder)[:BEST]]
    bodies = {str(i): body for i, body in enumerate(most_unlike(bodies, SHOWN))}
    picker = Picker(Planner("scorer"), setup_of(Settings.of(planner="scorer").physics))
    found, picked = [], Picking(picker, in_this_process, NoJournal()).each(bodies, BENCH, 6)
    for body, picks in zip(bodies.values(), picked, strict=True):
        scene = Scene.of(body, picks.placement[number := failed_pick(picks)])
        found.append(comparison("", scene, picks, number, PANDA, SIDE))
    width, height = 2 * SIDE + GAP, SIDE + CAPTION
    sheet = Image.new("RGB", (ACROSS * width - GAP, -(-len(found) // ACROSS) * height), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(19)
    for i, one in enumerate(found):
        halves = (one.theirs, one.outcome, FAILURE), (one.ours, "lifts", SUCCESS)
        for j, (image, text, colour) in enumerate(halves):
            left, top = i % ACROSS * width + j * SIDE, i // ACROSS * height
            sheet.paste(image, (left, top))
            pen.text((left + SIDE / 2, top + SIDE + 5), text, colour, font, anchor="mt")
    return sheet


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build")
    parser.add_argument("study", nargs="?", type=Path, help="of `hardgrasp validate finding`")
    args = parser.parse_args()
    draw_gripper(HERE / "hand.png", PANDA, None)
    contact_sheet(gallery(open_build(args.build))).save(HERE / "gallery.webp", quality=88)
    if args.study:
        failures(args.study).save(HERE / "failures.webp", quality=88)
