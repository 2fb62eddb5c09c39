"""How often do a build's labels agree with MuJoCo? Reads nothing but the exported files.

python -m benchmarks.labels data/builds/demo
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np

from benchmarks.replay import Replay, rows_as_boxes


def replay_of(file, i, step=0.001, turned=False):
    """Object `i` of an open file. If `turned`, its boxes run along x, which moves their seams."""
    objects = {name: data[i] for name, data in file["objects"].items()}
    order = [2, 1, 0] if turned else [0, 1, 2]
    boxes = rows_as_boxes(
        objects["voxels"].transpose(order), objects["voxel_size"], objects["origin"][order]
    )[:, order + [axis + 3 for axis in order]]
    gripper = dict(file["gripper"].attrs) | {k: v[()] for k, v in file["gripper"].items()}
    physics = dict(file["physics"].attrs)
    placement = objects["placement"] if physics["protocol"] == "table" else None
    return Replay(boxes, objects["mass"], objects["inertia"], gripper, physics, step, placement)


def replay_rows(path, rows, **options):
    with h5py.File(path) as file:
        owners = np.searchsorted(file["objects/grasp_offsets"][()], rows, side="right") - 1
        pose, width = file["grasps/pose"][()], file["grasps/width"][()]
        replays = {i: replay_of(file, i, **options) for i in set(owners)}
    return np.array(
        [replays[i].holds(pose[r], width[r]) for i, r in zip(owners, rows, strict=True)]
    )


def measure(path, sample, self_check):
    with h5py.File(path) as file:
        stable, confident = file["grasps/stable"][()], file["grasps/confident"][()]
    rows = np.sort(np.random.default_rng(0).permutation(len(stable))[:sample])
    truth, stable, sure = replay_rows(path, rows), stable[rows], confident[rows]
    agree = truth == stable
    line = (
        f"{path}: {len(rows)} grasps, agreement {agree.mean():.1%}; confident {sure.mean():.1%}, "
        f"agreement there {agree[sure].mean():.1%}; MuJoCo holds {agree[stable].mean():.1%} of the "
        f"stable and {agree[stable & sure].mean():.1%} of the confident stable; share that holds "
        f"{stable.mean():.3f} here, {truth.mean():.3f} in MuJoCo"
    )
    if self_check:
        other = replay_rows(path, rows, step=0.0005, turned=True)
        line += (
            f"; MuJoCo with half the step and other seams agrees with the first MuJoCo on "
            f"{(other == truth).mean():.1%} and with the labels on {(other == stable).mean():.1%}"
        )
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, default=2000, help="grasps of each generation")
    parser.add_argument("--self-check", action="store_true", help="also test MuJoCo against itself")
    args = parser.parse_args()
    paths = [pick(build.glob("gen_*.h5")) for build in args.builds for pick in (min, max)]
    with ProcessPoolExecutor() as pool:
        for job in [pool.submit(measure, path, args.sample, args.self_check) for path in paths]:
            print(job.result(), flush=True)


if __name__ == "__main__":
    main()
