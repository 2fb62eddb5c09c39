"""Times the fast engine beside PyBullet. Run it on an idle machine.

python -m benchmarks.speed trials SET...       # The same stored grasps in both engines.
python -m benchmarks.speed label ARGUMENTS...  # The whole of `hardgrasp label` with each engine.
python -m benchmarks.speed triangles           # One shape, meshed ever more finely.
python -m benchmarks.speed workers             # One worker and two, and their memory.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
import psutil
import trimesh

from grasp_data import open_build
from grasp_sim import Body, Scene
from grasp_sim.engines import open_engine
from grasp_sim.sampling import cover
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.evaluate.replays import stored_body, stored_setup
from hardgrasp.pipeline.evaluate.simulation import setup_of
from hardgrasp.pipeline.runtime.workers import local_workers
from hardgrasp.pipeline.search.genomes import shape_space
from hardgrasp.pipeline.search.objective import make_sweeper

ENGINES = "pybullet", "fast"
OBJECTS = 8
"""The objects of each set that are timed."""
GRASPS = 100
"""The most grasps of each that are timed."""


def seconds_of(scene, poses, setup):
    """Returns each engine's CPU seconds for these grasps, with all that it prepares for a body."""
    seconds = []
    for name in ENGINES:
        unprepared = replace(scene, bodies=(replace(scene.bodies[0]),))
        with open_engine(name, setup.gripper, setup.physics) as engine:
            engine.run(scene, poses[:1])  # This loads the compiled code.
            started = time.process_time()
            engine.run(unprepared, poses)
            seconds.append(time.process_time() - started)
    return np.array(seconds)


def describe(seconds, grasps):
    """Formats each engine's time for one grasp, and the ratio of the two."""
    slow, fast = 1e3 * seconds / grasps
    return f"PyBullet {slow:.1f} ms, fast {fast:.3f} ms, {slow / fast:.0f} times"


def trials(*sets):
    """Times both engines on the same stored grasps of each set's last generation."""
    total_seconds = np.zeros(len(ENGINES))
    total_grasps = 0
    for name in sets:
        generation = open_build(name)[-1]
        setup = stored_setup(generation)
        objects = [o for o in generation if len(o.pose)]
        seconds = []
        count = 0
        for o in objects[:: math.ceil(len(objects) / OBJECTS)]:
            rows = np.flatnonzero(o.resting == o.resting[0])[:GRASPS]
            scene = Scene.of(stored_body(o), o.placement_of(0) if setup.on_table else None)
            seconds.append(seconds_of(scene, scene.poses[0] @ o.pose[rows], setup))
            count += len(rows)
        ratios = np.divide(*np.transpose(seconds))
        spread = f"({ratios.min():.0f} to {ratios.max():.0f} by object)"
        print(f"{name}, {count} grasps: {describe(sum(seconds), count)} {spread}", flush=True)
        total_seconds += sum(seconds)
        total_grasps += count
    print(f"All {total_grasps} grasps: {describe(total_seconds, total_grasps)}")


def label(*arguments):
    """Times `hardgrasp label` with each engine, by the clock and on one worker, start to end."""
    seconds = []
    for name in ENGINES:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "hardgrasp.flows", "label", *arguments]
            command += ["--engine", name, "--workers", "1", "--out", f"{folder}/set"]
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds.append(time.perf_counter() - started)
            stored = open_build(f"{folder}/set")[-1]
            grasps = len(stored.read("grasps/kept"))
            perturbed = stored.read("grasps/trials").mean()
    print(f"{grasps} grasps, with {perturbed:.1f} perturbed trials each")
    print(f"{seconds[0]:.0f} s and {seconds[1]:.1f} s: {describe(np.array(seconds), grasps)}")


def triangles():
    """Times both engines on one ellipsoid, as its mesh is made finer."""
    setup = setup_of(Settings.of().physics)
    for subdivisions in range(1, 7):
        egg = trimesh.creation.icosphere(subdivisions).apply_scale((0.02, 0.03, 0.06))
        body = Body.uniform(np.array(egg.vertices), egg.faces, 0.2)
        poses = cover(body, setup, GRASPS, None)[0].pose
        seconds = seconds_of(Scene.of(body), poses, setup)
        print(f"{len(body.faces)} triangles: {describe(seconds, len(poses))}", flush=True)


def sweep_and_weigh(seed):
    """Sweeps a random object on the fast engine, and returns the worker's memory in MB."""
    settings = Settings.of(engine="fast")
    space = shape_space(settings.shapes)
    solid = space.solid(space.random(np.random.default_rng(seed)))
    make_sweeper(settings).evaluate((solid, np.inf))
    return psutil.Process().memory_info().rss / 1e6


def workers(objects=48):
    """Times the same sweeps on one worker and on two, and prints a worker's memory."""
    for count in (1, 2):
        with local_workers(Settings.of(workers=count).run) as pool:
            list(pool(sweep_and_weigh, range(2)))  # This starts the processes.
            started = time.perf_counter()
            megabytes = [memory for _, memory in pool(sweep_and_weigh, range(int(objects)))]
            seconds = time.perf_counter() - started
        print(
            f"{count} workers: {seconds:.1f} s; {megabytes[0]:.0f} to {max(megabytes):.0f} MB each"
        )


if __name__ == "__main__":
    from benchmarks import speed  # Workers find a job by its module's name.

    parts = {f.__name__: f for f in (speed.trials, speed.label, speed.triangles, speed.workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    parts[args.part](*args.arguments)
