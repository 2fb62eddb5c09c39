"""Draws the README's first picture, from the set and the benchmark that the tutorial makes.

python docs/overview.py data/builds/tutorial data/bench/tutorial
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from grasp_data import Camera, GraspObject, LabelledScene, open_generation
from grasp_data.views import look_at
from grasp_sim import PANDA
from hardgrasp.pipeline.bench.result import Bench
from hardgrasp.pipeline.pages.portrait import portrait, scene_portrait
from hardgrasp.pipeline.pages.scenes import draw_grasps
from hardgrasp.pipeline.pages.stage import FAILURE, SUCCESS

SIDE = 360
"""The side of each of the four panels, in pixels."""
GAP = 24
"""The space between two panels, in pixels."""
TEXT_HEIGHT = 44
"""The height of the title above a panel, and of the caption under it, in pixels."""
OBJECTS_ACROSS = 3
"""The first panel is a square of the hardest evolved objects, with this many on a side."""
EYE = np.array([0.2, 0.14, 0.26])
"""Where the depth camera stands in the table frame, in metres."""


def tiled(tiles: list[Image.Image], across: int) -> Image.Image:
    """Joins square pictures into one panel."""
    panel = Image.new("RGB", (SIDE, SIDE), "white")
    for i, tile in enumerate(tiles):
        row, column = divmod(i, across)
        panel.paste(tile, (column * SIDE // across, row * SIDE // across))
    return panel


def shapes(objects: list[GraspObject]) -> Image.Image:
    """Draws each object alone, without its grasps."""
    return tiled([portrait(o, None, SIDE // OBJECTS_ACROSS) for o in objects], OBJECTS_ACROSS)


def least_convex(objects: list[GraspObject]) -> GraspObject:
    """Chooses the voxel object that fills the least of its convex hull.

    Its grasps are easy to see. A part would often be a thin plate, which depth barely shows.
    """
    bulky = [o for o in objects if o.genome_kind == "voxels"]
    return min(bulky, key=lambda o: o.mesh().volume / o.mesh().convex_hull.volume)


def depth_image(scene: LabelledScene) -> Image.Image:
    """Renders a noisy depth image of a scene, in false colour."""
    camera = Camera(SIDE // 2, SIDE // 2, SIDE, noise=0.002)
    renderer = scene.renderer()
    extrinsic = look_at(EYE, renderer.bounds.mean(axis=0), np.eye(3)[2])
    depth = renderer.view(camera, extrinsic, np.random.default_rng(0)).depth
    colours = colormaps["viridis_r"]((depth - depth.min()) / np.ptp(depth), bytes=True)
    return Image.fromarray(colours[..., :3]).resize((SIDE, SIDE), Image.Resampling.NEAREST)


def picks(bench: Bench) -> Image.Image:
    """Draws the first planner's first pick of four objects that are spread through a benchmark."""
    planner, all_picks = next(iter(bench.picks.items()))
    tiles = []
    for index in np.linspace(0, len(all_picks) - 1, 4).astype(int):
        pick = all_picks[index][0]
        grasp = pick.placement @ pick.pose, SUCCESS if pick.outcome == "kept" else FAILURE
        tiles += draw_grasps(bench.scene(planner, index, 0), [grasp], PANDA, SIDE // 2 - 2)
    return tiled(tiles, 2)


def overview(build: Path, bench: Path) -> Image.Image:
    """Sets the four steps side by side, each with a title and a caption."""
    generation = open_generation(build)
    evolved = [o.antipodal() for o in generation if o.id != o.family]
    objects = sorted(evolved, key=lambda o: o.stable.mean())[: OBJECTS_ACROSS**2]
    scene = LabelledScene.of_object(least_convex(objects), 0, generation.gripper)
    steps = [
        ("1. Build a hard set", shapes(objects), "evolved objects"),
        ("2. Look at it", scene_portrait(scene, PANDA, SIDE), "grasps that hold and fail"),
        ("3. Train on it", depth_image(scene), "a new camera view for each sample"),
        ("4. Measure the planner", picks(Bench.load(bench)), "its picks of unseen objects"),
    ]
    sheet = Image.new("RGB", (4 * SIDE + 3 * GAP, SIDE + 2 * TEXT_HEIGHT), "white")
    pen = ImageDraw.Draw(sheet)
    for i, (title, panel, caption) in enumerate(steps):
        left = i * (SIDE + GAP)
        middle = left + SIDE / 2
        sheet.paste(panel, (left, TEXT_HEIGHT))
        pen.text((middle, TEXT_HEIGHT / 2), title, "black", ImageFont.load_default(26), "mm")
        pen.text(
            (middle, SIDE + 1.5 * TEXT_HEIGHT), caption, "#444", ImageFont.load_default(20), "mm"
        )
    return sheet


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("bench", type=Path)
    args = parser.parse_args()
    overview(args.build, args.bench).save(Path(__file__).with_name("overview.webp"), quality=88)
