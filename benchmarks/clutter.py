"""Measures scenes: their cost, and picks against MuJoCo.

python -m benchmarks.clutter cost vgn-objects/pile --parts-table vgn-objects/pile.csv
python -m benchmarks.clutter replay data/bench/pile --sample 60
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np

from grasp_sim.pieces import convex_pieces
from hardgrasp.pipeline.bench.clearing import Clearer
from hardgrasp.pipeline.bench.drawing import BENCHED, Stock
from hardgrasp.pipeline.bench.objects import find_sets, load_objects, stored_physics
from hardgrasp.pipeline.bench.protocol import layout_of, picker_of
from hardgrasp.pipeline.bench.result import Bench
from hardgrasp.pipeline.config.bench import BenchSettings
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.runtime.workers import in_this_process

COUNTS = 5, 10, 20, 50
"""The numbers of objects in the scenes that are timed."""
ATTEMPTS = 4
"""The attempts that are timed in each of those scenes."""


def objects_of(args):
    found = find_sets(args.sets)
    s = BenchSettings.of(parts_table=args.parts_table, **stored_physics(found, {}))
    return s, load_objects(found, s.bodies, s.physics, in_this_process)


def cost(args):
    """The floor grows with the count, so that each scene is as crowded as one of five."""
    settings, objects = objects_of(args)
    started = time.process_time()
    cut = [convex_pieces(o.body.vertices, o.body.faces) for o in objects]
    counts, errors = np.array([(len(pieces.hulls), 1e3 * pieces.error) for pieces in cut]).T
    print(
        f"pieces: {(time.process_time() - started) / len(cut):.2f} s and {counts.mean():.1f} an "
        f"object, with a median error of {np.median(errors):.1f} mm, and {errors.max():.1f} at most"
    )
    for kind in args.kinds:
        for count in COUNTS:
            side = 0.3 * math.sqrt(count / 5)
            s = settings.replace(scene=kind, per_scene=count, workspace=side)
            s = s.replace(bin_size=[side, side, 0.1])
            stock = Stock(objects, layout_of(s.layout), 0, in_this_process)
            clearer = Clearer(picker_of(Planner(args.planner), s), ATTEMPTS, ATTEMPTS)
            draws = stock.draws(BENCHED, range(math.ceil(args.bodies / count)))
            objects = stock.as_drawn()
            if count == COUNTS[0]:
                clearer(draws[0])  # Loads the kernels.
            started = time.process_time()
            done = [clearer(draw) for draw in draws]
            spent = time.process_time() - started
            planning, picking = (sum(e[f"{k}_seconds"] for e in done) for k in ("planner", "pick"))
            attempts = sum((entry["offered"] > 0).sum() for entry in done)
            print(
                f"{kind} of {count}: {np.mean([len(e['objects']) for e in done]):.1f} present, "
                f"{(spent - planning - picking) / len(done):.2f} s a scene in {len(done)}, "
                f"{picking / max(attempts, 1):.2f} s a pick in {attempts}",
                flush=True,
            )


def replay(args):
    from grasp_sim.replay import replay_pick

    for folder in args.sets:
        bench = Bench.load(Path(folder))
        world = bench.setup.gripper, bench.setup.physics, bench.motion
        for planner, row in bench.picks.items():
            run = [(i, k) for i, picks in enumerate(row) for k in np.flatnonzero(picks.offered)]
            sample = np.random.default_rng(0).permutation(run)[: args.sample]
            ours = np.array([row[i].outcome[k] == "kept" for i, k in sample])
            theirs = [
                replay_pick(
                    bench.scene(planner, i, k), row[i].placement[k] @ row[i].pose[k], *world
                )
                for i, k in sample
            ]
            print(
                f"{planner} in {folder}, {len(sample)} attempts: PyBullet lifts {ours.sum()}, "
                f"MuJoCo {sum(theirs)}, and they agree on {(ours == theirs).sum()}",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("cost", "replay"))
    parser.add_argument("sets", nargs="+", help="of objects; or to replay, benchmarks")
    parser.add_argument("--parts-table")
    parser.add_argument("--kinds", nargs="+", default=("packed", "pile", "bin"))
    parser.add_argument("--planner", default="antipodal", help="whose picks are timed")
    parser.add_argument("--bodies", type=int, default=50, help="over all the scenes of one size")
    parser.add_argument("--sample", type=int, default=60, help="of each planner's attempts")
    args = parser.parse_args()
    {"cost": cost, "replay": replay}[args.measure](args)


if __name__ == "__main__":
    main()
