"""The sweep's CPU time against the plain method's and MuJoCo's, on a build's objects.

python -m benchmarks.sweep_cost data/builds/demo
"""

import argparse
import time
from dataclasses import asdict
from unittest import mock

import numpy as np
import pybullet

from benchmarks.plain import key, plain_sweep
from benchmarks.replay import Replay
from grasp_data import open_build
from grasp_sim import Outcome
from grasp_sim.sweeping import sweep
from pipeline.jobs import Judge
from pipeline.settings import Settings


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def stepping_share(solid, setup):
    """Reading the clock at every step slows the sweep a little, so this is a low estimate."""
    step, inside = pybullet.stepSimulation, [0.0]

    def timed_step(client):
        inside[0] -= time.thread_time()
        step(client)
        inside[0] += time.thread_time()

    with mock.patch.object(pybullet, "stepSimulation", timed_step):
        _, whole = timed(lambda: sweep(solid, setup))
    return inside[0] / whole


def measure(judge, voxels):
    setup, solid = judge.setup, judge.solid(voxels)
    labels, ours = timed(lambda: sweep(solid, setup).labels)
    keys = [key(pose) for pose in labels.pose]
    margin_of = dict(zip(keys, labels.margin, strict=True))
    trials, plain = timed(lambda: list(plain_sweep(solid, setup, margin_of)))
    theirs = {key(pose): outcome == Outcome.HELD for pose, outcome in trials}
    same = sum(theirs.get(k) == stable for k, stable in zip(keys, labels.stable, strict=True))
    replay = Replay(
        solid.boxes, solid.mass, solid.inertia, asdict(setup.gripper), asdict(setup.physics)
    )
    _, mujoco = timed(lambda: list(map(replay.holds, labels.pose, labels.width)))
    share = stepping_share(judge.solid(voxels), setup)
    return ours, plain, mujoco, share, same, len(theirs.keys() | keys)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build")
    parser.add_argument("--objects", type=int, default=2, help="of each generation")
    args = parser.parse_args()
    build = open_build(args.build)
    judge = Judge.of(Settings(**build.manifest.settings))
    sweep(judge.solid(build[0][0].voxels), judge.setup)  # Loads the compiled code.
    for generation in (build[0], build[-1]):
        rows = [measure(judge, generation[i].voxels) for i in range(args.objects)]
        ours, plain, mujoco, share, same, grasps = np.array(rows).T
        print(
            f"generation {generation.index}: CPU seconds an object {ours.mean():.2f}, plain "
            f"{plain.mean():.1f}, MuJoCo {mujoco.mean():.1f}; {plain.sum() / ours.sum():.1f} times "
            f"less than plain ({min(plain / ours):.0f} to {max(plain / ours):.0f}); "
            f"{same.sum() / grasps.sum():.1%} of {grasps.sum():.0f} labels the same; "
            f"{share.mean():.0%} of the time in stepping",
            flush=True,
        )


if __name__ == "__main__":
    main()
