"""A build small enough for tests, and ways to run and compare builds."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import trimesh

from benchmarks.collision import hand_boxes
from grasp_data import DataError
from grasp_data.views import open3d
from hardgrasp.pipeline.config.effect import without_effect
from hardgrasp.pipeline.config.settings import Settings

BIN = Path(sys.executable).parent
TINY = {
    "grid": 8,
    "extent": 0.08,
    "grasps": 16,
    "mass": 0.4,
    "population": 4,
    "generations": 2,
    "min_stable": 1,
    "screen_proposals": 4,
    "screen_rounds": 2,
}


def tiny(out, **changes):
    return Settings.of(**TINY | {"out": str(out), "workers": 1} | changes)


def tiny_flags(out, **changes):
    return flags_of(tiny_values(out=out, **changes))


def tiny_values(**changes):
    """The settings as a user may give them: without those of `TINY` that would have no effect."""
    unused = without_effect("build", Settings.of().flat() | changes | {"fitness": None})
    return {name: value for name, value in TINY.items() if name not in unused} | changes


def flags_of(values):
    return [text for k, v in values.items() for text in (f"--{k.replace('_', '-')}", str(v))]


def data_of(folder):
    """The hash of every file of every generation."""
    generations = json.loads((Path(folder) / "manifest.json").read_text())["generations"]
    return [generation["files"] for generation in generations]


def at_once(function, job, _timeout):
    """A pool's `submit` that runs the job in this process."""
    (future := Future()).set_result(function(job))
    return future


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(pause)
    return result


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command, *arguments, **options):
    """A command of this environment, which is ended afterwards with all that it started."""
    process = psutil.Popen([BIN / command, *map(str, arguments)], **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def run(command, *arguments, **options):
    return subprocess.run(
        [BIN / command, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )


def solid_at(o, points):
    """Whether each point, in the object frame, is inside the object's voxels."""
    cells = np.floor((points - o.origin) / o.voxel_size).astype(int) + 1
    return np.pad(o.voxels, 1)[tuple(cells.clip(0, np.add(o.voxels.shape, 1)).T)]


def assert_reachable(mesh, gripper, poses, widths=None):
    """By points of the surface: the open hand meets none, and each finger some as it closes."""
    skin = np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 20_000, seed=0)[0]])

    def meets(boxes, pose):
        local = (skin - pose[:3, 3]) @ pose[:3, :3]
        return any((np.abs(local - b[:3]) < b[3:] - 1e-6).all(axis=1).any() for b in boxes)

    assert len(poses)
    for i, pose in enumerate(poses):
        assert not meets(hand_boxes(gripper, gripper["stroke"] / 2), pose)
        for side in (1, -1):
            assert meets(hand_boxes(gripper, 0, side), pose)
            assert widths is None or not meets(hand_boxes(gripper, widths[i] / 2, side), pose)


def _lacks_open3d():
    try:
        open3d()
    except DataError:
        return not os.environ.get("CI")  # There it is installed, and nothing may be skipped.
    return False


needs_open3d = pytest.mark.skipif(_lacks_open3d(), reason="Open3D's system libraries are missing")
