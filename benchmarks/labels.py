"""How often does each engine agree with MuJoCo, and do a set's stored chances come true there?

A sample of each set's grasps is run in PyBullet, in the fast engine and in MuJoCo. Of a build it
takes the last generation, or with `--first` the first too. With `--errors`, each grasp is also
replayed under an error that its chance never saw. MuJoCo makes a contact for each triangle under a
pad, and so can run out of memory on a dense mesh. Such a grasp is left out, and named.

python -m benchmarks.labels data/builds/demo
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from grasp_data import open_build
from grasp_sim import Scene
from grasp_sim.chance import ERROR_DIMENSIONS, errors_of
from grasp_sim.engines import open_engine
from grasp_sim.labels import physics_on
from grasp_sim.replay import replay_pick
from hardgrasp.pipeline.evaluate.replays import stored_body, stored_setup

ENGINES = "pybullet", "fast"
BANDS = 0.1, 0.35, 0.65, 0.9
"""The edges between the bands of chances that are reported."""


def under_error(scene, pose, setup, rng):
    """Returns MuJoCo's verdict on a pick whose pose, friction and centre of mass are drawn anew."""
    error = errors_of(setup.gripper, rng.normal(size=(1, ERROR_DIMENSIONS)))[0]
    (body,) = scene.bodies
    centre = error.centre_of(body)
    friction = physics_on(body, setup.physics).friction
    moved = replace(body, vertices=body.vertices - centre, friction=friction * error.friction)
    poses = scene.poses.copy()
    poses[0, :3, 3] += poses[0, :3, :3] @ centre
    scene = replace(scene, bodies=(moved,), poses=poses)
    return replay_pick(scene, pose @ error.pose, setup.gripper, setup.physics)


def outcomes(generation, sample, with_errors=False, least_chance=0.0):
    """Runs about `sample` grasps of a generation, and returns five arrays with a value for each.

    They are the stored chance, and whether it is kept in PyBullet, in the fast engine, in MuJoCo,
    and in MuJoCo under a fresh error. The last is NaN unless `with_errors` is true.
    """
    setup = stored_setup(generation)
    hand = setup.gripper
    physics = setup.physics
    rng = np.random.default_rng(0)
    per_object = math.ceil(sample / len(generation))
    rows = []
    with (
        open_engine("pybullet", hand, physics) as bullet,
        open_engine("fast", hand, physics) as fast,
    ):
        for stored in generation:
            o = stored.antipodal()  # Only these are centred, as the stops below assume.
            body = stored_body(o)
            replayed = []
            usable = np.flatnonzero(o.chance >= least_chance)
            for i in rng.permutation(usable)[:per_object]:
                scene = Scene.of(body, o.placement_of(i) if setup.on_table else None)
                pose = scene.poses[0] @ o.pose[i]
                stops = o.width[[i], None] * (-0.5, 0.5)
                ours = [
                    engine.run(scene, pose[None], stops=stops).kept[0] for engine in (bullet, fast)
                ]
                try:
                    theirs = replay_pick(scene, pose, hand, physics)
                except mujoco.FatalError:
                    print(f"  MuJoCo cannot replay grasp {i} of {o.title}", flush=True)
                    continue
                rows.append([o.chance[i], *ours, theirs, np.nan])
                replayed.append((rows[-1], scene, pose))
            for row, scene, pose in replayed if with_errors else ():
                row[-1] = under_error(scene, pose, setup, rng)
    return np.array(rows, float).T


def report(chance, pybullet, fast, truth, perturbed):
    """Prints how well each engine, and the stored chances, agree with MuJoCo in `outcomes`."""
    majority = max(truth.mean(), 1 - truth.mean())
    print(f"  {len(chance)} grasps; MuJoCo keeps {truth.mean():.1%}; majority class {majority:.1%}")
    for name, kept in zip(ENGINES, (pybullet, fast), strict=True):
        print(
            f"  {name}: agrees on {np.mean(kept == truth):.1%}; keeps {kept.mean():.1%}, and "
            f"{truth[kept == 1].mean():.1%} of those hold"
        )
    gains = (fast == truth) * 1.0 - (pybullet == truth)
    gain = 100 * gains.mean()
    error = 100 * gains.std() / len(gains) ** 0.5
    mutual = np.mean(fast == pybullet)
    print(f"  fast less pybullet: {gain:+.1f} ± {error:.1f} points; they agree on {mutual:.1%}")
    bands = np.digitize(chance, BANDS)
    for rows in (bands == band for band in np.unique(bands)):
        line = f"  chance {chance[rows].mean():.2f}, {rows.sum()} grasps: {truth[rows].mean():.3f}"
        shaken = perturbed[rows].mean()
        print(line + ("" if np.isnan(shaken) else f", and under error {shaken:.3f}"), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, default=400, help="grasps of each generation")
    parser.add_argument("--first", action="store_true")
    parser.add_argument("--errors", action="store_true")
    parser.add_argument("--least-chance", type=float, default=0, help="sample no grasp under this")
    args = parser.parse_args()
    parts = []
    for build in map(open_build, args.sets):
        for index in sorted({0, len(build) - 1} if args.first else {len(build) - 1}):
            print(build[index].path)
            parts.append(outcomes(build[index], args.sample, args.errors, args.least_chance))
            report(*parts[-1])
    print("All together")
    report(*np.hstack(parts))


if __name__ == "__main__":
    main()
