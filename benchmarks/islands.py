"""A large build on a Dask cluster on this machine: how much falls to the coordinator, and how busy
the workers are.

python -m benchmarks.islands real OUT --objects 500   # Other flags go to `hardgrasp build`.
python -m benchmarks.islands stand-in OUT --objects 10000 --threads 32 --sleep 3

Both use two nodes. A real build has one of them killed on the way. The stand-in is the real
pipeline, but for the sweep, which sleeps and makes up its labels; its islands are not evolved.
"""

import argparse
import os
import subprocess
import time
import zlib
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from grasp_data import open_build
from grasp_data.records import GRASP_ARRAYS
from grasp_sim import Outcome, smooth_solid
from hardgrasp.pipeline.evaluate.evaluation import Evaluation
from hardgrasp.pipeline.evaluate.sweeper import Sweeper
from hardgrasp.pipeline.pages.shards import totals
from hardgrasp.pipeline.search.islands.coordinator import open_islands
from hardgrasp.pipeline.search.islands.island import Island, IslandJob
from hardgrasp.pipeline.search.preflight import load_settings
from tests.support import BIN, free_port, running, wait_for


@contextmanager
def cluster(threads):
    """Its processes can import the stand-in from this checkout."""
    address, checkout = f"tcp://127.0.0.1:{free_port()}", str(Path(__file__).parents[1])
    options = {"stderr": subprocess.DEVNULL, "env": os.environ | {"PYTHONPATH": checkout}}
    local = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    node = "worker", address, "--host", "127.0.0.1", "--nthreads", threads, "--no-nanny", *local
    with ExitStack() as stack:
        stack.enter_context(running("dask", "scheduler", "--host", address, *local, **options))
        yield address, [stack.enter_context(running("dask", *node, **options)) for _ in range(2)]


def real(args, flags):
    with cluster(args.threads) as (address, nodes):
        own = "--objects", args.objects, "--out", args.out, "--scheduler", address
        command = BIN / "hardgrasp", "build", "--preset", "large", "--no-prefect", *own, *flags
        job = subprocess.Popen(list(map(str, command)))
        wait_for(lambda: any(args.out.glob("part_*.h5")) or job.poll() is not None, np.inf)
        nodes[0].kill()
        _, status, usage = os.wait4(job.pid, 0)
    assert status == 0
    whole, ours = totals(open_build(args.out).manifest), usage.ru_utime + usage.ru_stime
    theirs, gathering = whole["island_seconds"], whole["coordinator_seconds"]
    print(
        f"{whole['objects']} objects and {whole['duplicates']} near-duplicates; islands took "
        f"{theirs:.0f} CPU seconds. The coordinator took {gathering:.1f} to gather and write, "
        f"{gathering / (theirs + ours):.2%}; with its start and the report {ours:.1f}, "
        f"{ours / (theirs + ours):.2%}"
    )


@cache
def _some_labels(setup):
    from grasp_sim.sweeping import sweep

    labels = sweep(
        smooth_solid(np.ones((4, 4, 4), bool), 0.01, 0.2).body, replace(setup, grasps=5)
    ).labels
    arrays = {k: v for k, v in vars(labels).items() if k in GRASP_ARRAYS}
    return replace(
        labels, **{k: np.resize(v, (setup.grasps, *v.shape[1:])) for k, v in arrays.items()}
    )


@dataclass(frozen=True)
class MadeUp(Sweeper):
    sleep: float = 0.0

    def evaluate(self, job):
        rng, labels = (
            np.random.default_rng(zlib.crc32(job[0].voxels.tobytes())),
            _some_labels(self.setup),
        )
        time.sleep(self.sleep * rng.uniform(0.5, 1.5))
        kept = rng.random(len(labels.pose)) < rng.uniform(0.1, 0.9)
        outcome = np.where(kept, Outcome.HELD, Outcome.SLID_OUT).astype(np.uint8)
        return Evaluation(replace(labels, kept=kept, outcome=outcome), 0, 0.0, fitness=kept.mean())


@dataclass(frozen=True)
class StandIn(Island):
    sleep: float = 0.0

    @property
    def sweeper(self):
        return MadeUp(**vars(super().sweeper), sleep=self.sleep)

    def __call__(self, job):
        """Some islands are a third slower than others throughout, as large objects are."""
        pace, started = np.random.default_rng(job.number).uniform(0.85, 1.15), time.monotonic()
        result = Island.__call__(replace(self, sleep=self.sleep * pace), job)
        with (self.settings.run.folder / "busy.txt").open("a") as log:
            print(job.number, time.monotonic() - started, file=log)
        return result

    def warm(self, _):
        list(replace(self, settings=self.settings.replace(population=2)).evolve(IslandJob(0)))


def stand_in(args, _):
    from benchmarks.islands import StandIn  # The workers cannot import it from __main__.

    plain = {"generations": 0, "method": "ga", "objects": args.objects, "islands_at_once": 128}
    with cluster(args.threads) as (address, _):
        settings = load_settings(None, "large", out=args.out, scheduler=address, **plain)
        with open_islands(island := StandIn(settings, sleep=args.sleep)) as coordinator:
            workers = 2 * args.threads
            wait_for(lambda: coordinator.pool.size() == workers)
            list(coordinator.pool.workers(900)(island.warm, range(workers)))
            wall, cpu, memory, rows = time.monotonic(), time.process_time(), _megabytes(), []
            for _ in coordinator.remaining():
                coordinator.advance()
                rows.append((len(coordinator.writer), time.process_time() - cpu, _megabytes()))
            wall = time.monotonic() - wall
            numbers, seconds = np.loadtxt(args.out / "busy.txt", ndmin=2).T
    manifest = open_build(args.out).manifest
    used = numbers < sum(len(part.stats["yields"]) for part in manifest.parts)
    for count, cpu, now in (next(row for row in rows if row[0] >= args.objects / 10), rows[-1]):
        print(
            f"{count} objects: {1e3 * cpu / count:.1f} ms each; {now - memory:.0f} MB more memory"
        )
    print(
        f"{totals(manifest)['duplicates']} near-duplicates. Over {wall:.0f} s from when they had "
        f"started, {workers} workers were {seconds[used].sum() / workers / wall:.1%} busy"
    )


def _megabytes():
    return psutil.Process().memory_info().rss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("kind", choices=("real", "stand-in"))
    parser.add_argument("out", type=Path)
    parser.add_argument("--objects", type=int, default=500)
    parser.add_argument("--threads", type=int, default=1, help="of each node")
    parser.add_argument("--sleep", type=float, default=0, help="seconds for each made-up sweep")
    args, flags = parser.parse_known_args()
    if args.out.exists():
        parser.error(f"{args.out} exists")
    (real if args.kind == "real" else stand_in)(args, flags)


if __name__ == "__main__":
    main()
