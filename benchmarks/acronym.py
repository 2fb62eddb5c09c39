"""Sets `judge` against the labels of an ACRONYM file, with that file's mass and friction.

The data is at github.com/NVlabs/acronym. Its labels are from NVIDIA's FleX.

python -m benchmarks.acronym MESH.obj GRASPS.h5
"""

import argparse

import h5py

import hardgrasp


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh")
    parser.add_argument("grasps")
    args = parser.parse_args()
    with h5py.File(args.grasps) as file:
        theirs = file["grasps/qualities/flex/object_in_gripper"][()] == 1
    ours = hardgrasp.judge(args.mesh, args.grasps, chance_trials=0)
    print(f"{ours.collides.sum()} collide, {ours.misses.sum()} miss")
    for name, rows in (("all", slice(None)), ("collision-free", ~ours.collides)):
        kept = ours.kept[rows]
        truth = theirs[rows]
        print(
            f"{name}, {len(kept)} grasps: agreement {(kept == truth).mean():.1%} (always 'kept' "
            f"{truth.mean():.1%}); kept only here {(kept & ~truth).mean():.1%}, only in FleX "
            f"{(~kept & truth).mean():.1%}"
        )


if __name__ == "__main__":
    main()
