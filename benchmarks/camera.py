"""Times `hardgrasp.plan_depth` on each depth image that has its intrinsics beside it."""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image

import hardgrasp

REPEATS = 5
"""How many plans of each image are timed, after one that loads the code."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", type=Path, help="NAME.png, with NAME.txt beside it")
    parser.add_argument("--intrinsics", type=Path, help="one file for all the images")
    args = parser.parse_args()
    print("| image | pixels | grasps | best chance | CPU seconds |\n|---|---|---|---|---|")
    for path in args.images:
        depth = np.asarray(Image.open(path))
        intrinsics = np.loadtxt(args.intrinsics or path.with_suffix(".txt"))
        seconds = []
        for _ in range(1 + REPEATS):
            start = time.process_time()
            grasps = hardgrasp.plan_depth(depth, intrinsics)
            seconds.append(time.process_time() - start)
        print(
            f"| {path.stem} | {depth.shape[1]} x {depth.shape[0]} | {len(grasps)} "
            f"| {grasps.chances.max(initial=0):.2f} | {np.median(seconds[1:]):.2f} |"
        )


if __name__ == "__main__":
    main()
