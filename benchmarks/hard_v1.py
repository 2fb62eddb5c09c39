"""The built-in planners on each level of `builtin:hard-v1`, beside random objects; and its gallery.

python -m benchmarks.hard_v1 scores --vgn vgn_conv.pth [--placements 2]
python -m benchmarks.hard_v1 gallery docs/results/hard-v1.webp

A level's picks are those of `hardgrasp bench builtin:hard-v1` with as many `--placements`.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.scorer import print_bands
from grasp_data import open_generation
from grasp_data.builtin import levels_of
from grasp_data.picks import Picks
from grasp_sim.body import enclosed_volume
from grasp_sim.solving import solution
from hardgrasp.pipeline.config.bodies import STEEL
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.evaluate.intervals import share_interval
from hardgrasp.pipeline.evaluate.picking import BENCH, Picker, Picking
from hardgrasp.pipeline.evaluate.replays import stored_body, stored_setup
from hardgrasp.pipeline.pages.stage import OBJECT_COLOURS, Stage
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.planners.sensor import Cameras
from hardgrasp.pipeline.runtime.journal import Journal, NoJournal
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.search.genomes import shape_space

NAME = "builtin:hard-v1"
CONTROLS = 30
"""The number of random objects in each control."""
SHOWN = 9
"""How many objects of each level the gallery shows."""
PIXELS = 170
"""The side of each of its pictures."""


def controls():
    """Returns random bodies as the search draws them, and others like the last level's.

    Each of the second kind has the genome, the radius and the mass of one of that level's objects.
    """
    rng = np.random.default_rng(0)
    spaces = {
        genome: shape_space(Settings.of(planner="scorer", genome=genome).shapes)
        for genome in ("parts", "voxels")
    }

    def drawn(genome):
        return spaces[genome].solid(spaces[genome].random(rng)).body

    def matched(o):
        while True:
            body = drawn(o.genome_kind)
            body = body.scaled(stored_body(o).radius / body.radius).weighing(o.mass)
            if body.mass <= STEEL * enclosed_volume(body.vertices, body.faces):
                return body

    plain = [drawn(genome) for genome in spaces for _ in range(CONTROLS // 2)]
    hardest = list(open_generation(levels_of(NAME)[-1]))
    alike = [matched(hardest[row]) for row in rng.permutation(len(hardest))[:CONTROLS]]
    return {
        name: {f"{prefix}-{i}": body for i, body in enumerate(bodies)}
        for name, prefix, bodies in (
            ("random", "random", plain),
            ("random, as large and heavy as level 4", "matched", alike),
        )
    }


def scores(args):
    """Prints tables of success at all placements and at solvable ones, and the scorer's bands."""
    setup = stored_setup(open_generation(NAME))
    pickers = {
        "scorer": Picker(Planner("scorer"), setup),
        "scorer, one noisy view": Picker(Planner("scorer"), setup, cameras=Cameras(1, 0.001)),
        "antipodal": Picker(Planner("antipodal"), setup),
        "vgn": Picker(Planner("vgn", args.vgn).check(), setup),
    }
    groups = controls()
    for level in levels_of(NAME):
        groups[level] = {o.id: stored_body(o) for o in open_generation(level)}

    tables = {"all placements": [], "solvable placements": []}
    of_levels = {name: [] for name in pickers if name.startswith("scorer")}
    for group, bodies in groups.items():
        picks = {}
        for name, picker in pickers.items():
            journal = Journal(args.work / name) if args.work else NoJournal()
            picking = Picking(replace(picker, solves=False), in_this_process, journal)
            picks[name] = picking.each(bodies, BENCH, args.placements)
            if name in of_levels and group in levels_of(NAME):
                of_levels[name] += picks[name]
        solvable = np.any([[own.solvable for own in each] for each in picks.values()], axis=0)
        for i, j in np.argwhere(~solvable):  # No planner's own grasp is proof here.
            body, placement = list(bodies.values())[i], picks["scorer"][i].placement[j]
            solvable[i, j] = solution(body, setup, placement) is not None
        for rows, counted in zip(tables.values(), (solvable | True, solvable), strict=True):
            cells = [_share(each, counted) for each in picks.values()]
            rows.append([group, str(counted.sum()), *cells])
        print(*(rows[-1] for rows in tables.values()), file=sys.stderr)
    for title, rows in tables.items():
        for row in [title, "picks", *pickers], *rows:
            print(f"| {' | '.join(row)} |")
    for name, each in of_levels.items():
        every = Picks.joined(each)
        print(f"{name}, on all the levels:")
        print_bands(every.score, every.outcome == "kept")


def _share(picks, counted):
    """Gives the share of the counted picks that lift, with its 95% interval over objects."""
    pairs = zip(picks, counted, strict=True)
    lifts = [own.outcome[rows] == "kept" for own, rows in pairs if rows.any()]
    low, high = share_interval(lifts)
    return f"{np.concatenate(lifts).mean():.0%} ({100 * low:.0f} to {100 * high:.0f})"


def gallery(args):
    """Draws a row for each level, of objects that are evenly spaced in it, each as it rests."""
    levels, margin, caption = levels_of(NAME), 70, 22
    sheet = Image.new("RGB", (margin + SHOWN * PIXELS, len(levels) * (PIXELS + caption)), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for row, level in enumerate(levels):
        objects, top = open_generation(level), row * (PIXELS + caption)
        pen.text((6, top + PIXELS / 2), f"level {row + 1}", "black", font, anchor="lm")
        for column, i in enumerate(np.linspace(0, len(objects) - 1, SHOWN).round().astype(int)):
            o, left = objects[int(i)], margin + column * PIXELS
            triangles = (o.vertices @ o.placement[:3, :3].T + o.placement[:3, 3])[o.faces]
            stage = Stage(triangles, PIXELS - 4, elevation=30)
            sheet.paste(stage.draw([(triangles, OBJECT_COLOURS[row])]), (left, top))
            text = f"{1000 * np.ptp(triangles, axis=(0, 1)).max():.0f} mm, {1000 * o.mass:.0f} g"
            pen.text((left + PIXELS / 2, top + PIXELS), text, "#444", font, anchor="mt")
    sheet.save(args.picture, quality=88)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    sub = commands.add_parser("scores")
    sub.add_argument("--vgn", required=True, help="the vgn_conv.pth of VGN's authors")
    sub.add_argument("--placements", type=int, default=2)
    sub.add_argument("--work", type=Path, help="a folder that keeps the picks, so as to resume")
    sub.set_defaults(run=scores)
    sub = commands.add_parser("gallery")
    sub.add_argument("picture", type=Path)
    sub.set_defaults(run=gallery)
    args = parser.parse_args()
    args.run(args)
