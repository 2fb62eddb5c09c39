"""Measures how fast the loader is, and what opening a large set costs, in CPU time.

The sets are a build's last generation, repeated in shards of 128 objects. With `--baseline`,
another checkout is measured in turn with this one, on sets that it wrote from the same build.

python -m benchmarks.loading data/builds/demo [--baseline CHECKOUT]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import chain, cycle, islice, repeat
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

from grasp_data import Cloud, GraspDataset, HandCloud, open_generation

BATCH = 256
"""The number of samples in a batch."""
SHARD = 128
"""The number of objects in a shard."""
OBJECTS = 10_000
"""The number of objects in the large set."""
TURNS = 5
"""How many times each task is timed in each checkout, after one turn to warm up."""


def write_large(build, folder, count=OBJECTS):
    """Writes a sharded set of `count` objects, which repeat a build's last ones under new ids."""
    from grasp_data.manifest import Manifest
    from grasp_data.writer import write_shard

    with open_generation(build) as last:
        manifest = Manifest(last.settings, {})
        objects = enumerate(islice(cycle(list(last)), count))
    while shard := [replace(o, id=f"{i:016x}") for i, o in islice(objects, SHARD)]:
        write_shard(folder, manifest, last.header, shard)
    manifest.write(folder)


def repeated(small, large):
    """Makes a set of at least `OBJECTS` in `large`, by copying the one shard in `small`."""
    manifest = json.loads((small / "manifest.json").read_text())
    (part,) = manifest["parts"]
    names = [f"part_{i:04d}.h5" for i in range(OBJECTS // SHARD + 1)]
    manifest["parts"] = [part | {"files": {name: part["files"][names[0]]}} for name in names]
    large.mkdir()
    for name in names:
        shutil.copyfile(small / names[0], large / name)
    (large / "manifest.json").write_text(json.dumps(manifest))


def serve(build, scratch):
    """Times the task that each line of the input names, with the checkout that is on the path."""
    from benchmarks.loading import write_large  # It writes that checkout's own format.

    torch.set_num_threads(1)
    small = Path(scratch, "small")
    large = Path(scratch, "large")
    write_large(build, small, SHARD)
    repeated(small, large)

    # Each task returns the number of things that it has done, from which its rate follows.
    def batches(loader, count):
        endless = chain.from_iterable(repeat(loader))
        return lambda: sum(len(batch["stable"]) for batch in islice(endless, count))

    def first_epoch():
        return sum(len(batch["stable"]) for batch in GraspDataset(small).loader(BATCH))

    def opening():
        dataset = GraspDataset(large)
        assert dataset[len(dataset) // 2]
        return 1

    def touching():
        dataset = GraspDataset(large)
        assert dataset[range(0, len(dataset), 4096)]
        return 1

    tasks = {
        "voxels": batches(GraspDataset(small).loader(BATCH), 200),
        "voxels, opening and a first epoch": first_epoch,
        "voxels, by a plain DataLoader": batches(DataLoader(GraspDataset(small), BATCH, True), 40),
        "voxels, of 10,000 objects": batches(GraspDataset(large).loader(BATCH), 20),
        "Cloud": batches(GraspDataset(build, view=Cloud()).loader(BATCH), 40),
        "HandCloud": batches(GraspDataset(build, view=HandCloud()).loader(BATCH), 10),
        "opening 10,000 and reading a sample": opening,
        "the first read of all their shards": touching,
    }
    print(json.dumps(list(tasks)), flush=True)
    for line in sys.stdin:
        started = time.process_time()
        count = tasks[line.strip()]()
        print(count / (time.process_time() - started), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda name: Path(name).absolute())
    parser.add_argument("--baseline", type=Path, metavar="CHECKOUT")
    parser.add_argument("--serve", metavar="SCRATCH", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(args.build, args.serve)
        return
    with tempfile.TemporaryDirectory() as scratch:
        checkouts = filter(None, (Path(__file__).parents[1], args.baseline))
        arms = [start_arm(checkout, args.build, scratch) for checkout in checkouts]
        tasks, *_ = [json.loads(arm.stdout.readline()) for arm in arms]
        for task in tasks:
            rates = np.array([[rate_of(arm, task) for arm in arms] for _ in range(1 + TURNS)])[1:]
            shown = [
                f"{r:,.0f}/s" if r > 1000 else f"{1e3 / r:,.1f} ms" for r in np.median(rates, 0)
            ]
            ratios = np.percentile(rates[:, 0] / rates[:, -1], [50, 0, 100])
            print(f"{task}:", *shown, "ratio of rates {:.2f} ({:.2f} to {:.2f})".format(*ratios))
        for arm in arms:
            arm.communicate()


def start_arm(checkout, build, scratch):
    """Starts a process that runs `serve` with the code of this checkout."""
    return subprocess.Popen(
        [sys.executable, "-P", __file__, build, "--serve", tempfile.mkdtemp(dir=scratch)],
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def rate_of(arm, task):
    """Has one of those processes time a task, and returns its rate for each CPU second."""
    print(task, file=arm.stdin, flush=True)
    return float(arm.stdout.readline())


if __name__ == "__main__":
    main()
