"""Kills builds with SIGKILL at random moments, resumes them, and compares with an unbroken one.

python -m benchmarks.crashes
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from grasp_data import open_build, verify
from tests.support import alive, data_of, run, running, tiny_flags, wait_for


def finished_sweeps(folder):
    """Returns the time at which each sweep in a build's journal was written, by its path."""
    return {path: path.stat().st_mtime_ns for path in folder.glob(".journal/*.npz")}


def kill_and_resume(flags, folder, moment):
    """Starts or resumes a build, kills it once `moment()` is true, and checks what is left.

    Returns false if the build ended first.
    """
    before = finished_sweeps(folder)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running("hardgrasp", "build", "--no-prefect", *flags, **quiet) as process:
        wait_for(lambda: process.poll() is not None or moment())
        if process.poll() is not None:
            assert process.returncode == 0
            return False
        process.suspend()
        children = process.children(recursive=True)
        process.kill()
        wait_for(lambda: not alive(children), 10)
    after = finished_sweeps(folder)
    assert all(after.get(path, time) == time for path, time in before.items()), "a sweep ran twice"
    if (folder / "manifest.json").exists():
        assert verify(folder) == []
        assert all(len(list(generation)) == len(generation) for generation in open_build(folder))
    return True


def after_first_write(folder, delay):
    """Returns a function that is true from `delay` seconds after a run first writes to `folder`.

    The clock starts so late in order that kills do not land in the imports.
    """
    files_before = None
    first_write = np.inf

    def moment():
        nonlocal files_before, first_write
        files = set(folder.glob(".journal/*")) | set(folder.glob("gen_*"))
        if files_before is None:
            files_before = files
        if files - files_before:
            first_write = min(first_write, time.monotonic())
        return time.monotonic() > first_write + delay

    return moment


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    kills = 0
    builds = 0
    with tempfile.TemporaryDirectory() as scratch:
        reference = Path(scratch, "unbroken")
        run(
            "hardgrasp", "build", "--no-prefect", *tiny_flags(reference, generations=12), check=True
        )
        times = [path.stat().st_mtime for path in reference.glob("gen_*.h5")]
        while kills < args.kills:
            folder = Path(scratch, str(builds))
            builds += 1
            while kills < args.kills:
                delay = rng.uniform(0, (max(times) - min(times)) / 5)
                moment = after_first_write(folder, delay)
                flags = tiny_flags(folder, generations=12, workers=rng.integers(1, 4))
                if not kill_and_resume(flags, folder, moment):
                    break
                kills += 1
            run("hardgrasp", "build", "--no-prefect", *flags, check=True)
            assert data_of(folder) == data_of(reference)
    print(f"{kills} kills in {builds} builds: all ended byte for byte like the unbroken one")


if __name__ == "__main__":
    main()
