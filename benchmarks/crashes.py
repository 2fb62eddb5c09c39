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
    return {path: path.stat().st_mtime_ns for path in folder.glob(".journal/*.npz")}


def kill_and_resume(flags, folder, moment):
    """Start or resume a build, kill it once `moment()` is true, and check what is left.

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    args = parser.parse_args()
    rng, kills, builds = np.random.default_rng(0), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        reference = Path(scratch, "unbroken")
        run(
            "hardgrasp", "build", "--no-prefect", *tiny_flags(reference, generations=12), check=True
        )
        times = [path.stat().st_mtime for path in reference.glob("gen_*.h5")]
        while kills < args.kills:
            folder, builds = Path(scratch, str(builds)), builds + 1
            while kills < args.kills:
                # The clock starts at the run's first write, so that kills do not land in imports.
                state, delay = {}, rng.uniform(0, (max(times) - min(times)) / 5)

                def moment(folder=folder, state=state, delay=delay):
                    seen = set(folder.glob(".journal/*")) | set(folder.glob("gen_*"))
                    if seen - state.setdefault("seen", seen):
                        state.setdefault("start", time.monotonic())
                    return time.monotonic() > state.get("start", np.inf) + delay

                flags = tiny_flags(folder, generations=12, workers=rng.integers(1, 4))
                if not kill_and_resume(flags, folder, moment):
                    break
                kills += 1
            run("hardgrasp", "build", "--no-prefect", *flags, check=True)
            assert data_of(folder) == data_of(reference)
    print(f"{kills} kills in {builds} builds: all ended byte for byte like the unbroken one")


if __name__ == "__main__":
    main()
