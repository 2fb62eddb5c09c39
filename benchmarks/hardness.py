"""Is the hardness real? Tries an independent sampler's grasps in MuJoCo.

It also says how many of that sampler's good grasps have a stable grasp of the sweep near them.
Of a build it takes the first and the last generation.

python -m benchmarks.hardness data/builds/demo data/builds/egad
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.sampler import antipodal_grasps
from grasp_data import open_generation
from grasp_sim import Scene
from grasp_sim.replay import replay_pick
from hardgrasp.pipeline.evaluate.replays import stored_body, stored_setup

NEAR, ALIGNED = 0.02, np.radians(30)


def covered(poses, by, pad_depth):
    """(K, 2) whether some grasp's pads are `NEAR`; and whether its hand is `ALIGNED` too."""
    ours, theirs = (p[:, :3, 3] + pad_depth * p[:, :3, 2] for p in (poses, by))
    near = np.linalg.norm(ours[:, None] - theirs, axis=2) < NEAR
    x, y, z = np.einsum("aik,bik->kab", poses[:, :3, :3], by[:, :3, :3])
    aligned = np.abs(x + y) + z > 1 + 2 * np.cos(ALIGNED)  # A half turn changes nothing.
    return np.stack([near.any(axis=1), (near & aligned).any(axis=1)], axis=1)


def trials(path, count, i):
    """Whether each sampled grasp of object `i` is kept, and how the kept ones are covered."""
    with open_generation(path) as generation:
        o, gripper = generation[i], generation.gripper
    scene, setup = Scene.of(stored_body(o)), stored_setup(generation)
    rng, friction = np.random.default_rng(i), generation.physics["friction"]
    grasps = list(islice(antipodal_grasps(o.mesh(), gripper, friction, rng), count))
    kept = np.array([replay_pick(scene, p, setup.gripper, setup.physics) for p, _ in grasps], bool)
    poses = np.reshape([pose for pose, _ in grasps], (-1, 4, 4))
    return kept, covered(poses[kept], o.pose[o.stable], gripper["finger_boxes"][0, 2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path)
    parser.add_argument("--grasps", type=int, default=30, help="for each object")
    args = parser.parse_args()
    paths = [pick(build.glob("gen_*.h5")) for build in args.builds for pick in (min, max)]
    with ProcessPoolExecutor() as pool:
        for path in dict.fromkeys(paths):
            objects = range(len(open_generation(path)))
            kept, cover = zip(*pool.map(partial(trials, path, args.grasps), objects), strict=True)
            rates, (near, aligned) = [k.mean() for k in kept if len(k)], np.vstack(cover).mean(0)
            print(
                f"{path}: {np.mean(rates):.1%} ± {np.std(rates, ddof=1) / len(rates) ** 0.5:.1%} "
                f"kept over {len(rates)} objects ({sum(map(len, kept))} grasps); of those, "
                f"{near:.0%} have a stable grasp within 2 cm, and {aligned:.0%} within 30° too",
                flush=True,
            )


if __name__ == "__main__":
    main()
