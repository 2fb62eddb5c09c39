"""Reports what a large set cost, what it holds, and how fast one core loads it.

python -m benchmarks.large_set data/builds/large
"""

import argparse
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from grasp_data import Cloud, GraspDataset, SceneDataset, Selection, open_build
from grasp_data.records import NOT_AUDITED, SAMPLERS
from grasp_data.samples import are_positive
from grasp_data.splits import SPLITS
from hardgrasp.pipeline.pages.shards import totals

QUANTILES = 0.05, 0.5, 0.95
"""The quantiles by which the spread of a figure over the objects is shown."""


def cost(folder):
    """Prints the CPU time that made the set, and its size on the disk."""
    whole = totals(open_build(folder).manifest)
    seconds = whole["island_seconds"] + whole["coordinator_seconds"]
    size = sum(path.stat().st_size for path in folder.glob("part_*"))
    print(f"{whole['objects']} objects, and {whole['duplicates']} near-duplicates left out")
    print(f"{seconds / 3600:.2f} CPU hours, {seconds / whole['objects']:.2f} s an object")
    print(f"{size / 1e9:.2f} GB")


def grasps(stored):
    """Prints the labels of each sampler, and how many positives each resting pose has."""
    names = "sampler", "chance", "stable", "collides", "kept", "audit", "resting"
    own = {name: stored.read(f"grasps/{name}") for name in names}
    for number, name in enumerate(SAMPLERS):
        rows = own["sampler"] == number
        audited = rows & (own["audit"] != NOT_AUDITED)
        agreed = np.mean(own["audit"][audited] == own["kept"][audited])
        print(
            f"{name}: {rows.sum():,} grasps, {own['kept'][rows].mean():.0%} kept, "
            f"{own['collides'][rows].mean():.0%} collide; PyBullet agrees on {agreed:.1%} of "
            f"{audited.sum():,}"
        )
    objects = np.arange(len(stored)).repeat(np.diff(stored.grasp_offsets))
    # This numbers the distinct pairs of an object and a resting pose.
    scenes = np.unique(objects * 128 + own["resting"], return_inverse=True)[1]
    positives = np.bincount(scenes, are_positive(own["stable"], own["chance"], own["collides"]))
    print(
        f"{len(positives):,} resting poses: the median has {np.median(np.bincount(scenes)):.0f} "
        f"grasps and {np.median(positives):.0f} positives, and {np.mean(positives == 0):.1%} none"
    )


def objects(folder):
    """Prints the spread of stable share, mass and length, by origin, genome and split."""
    every = Selection(folder)
    evolved = every.read("objects/family") != every.read("objects/id")
    kinds = every.read("objects/genome_kind")
    splits = np.array(every.splits)
    lengths = np.array([np.ptp(o.vertices, axis=0).max() for o in every])
    figures = {"holding": every.stable_shares(), "kg": every.read("objects/mass"), "m": lengths}
    groups = {"all": evolved | True, "evolved": evolved, "not evolved": ~evolved}
    groups |= {kind: kinds == kind for kind in np.unique(kinds)}
    groups |= {split: splits == split for split in SPLITS}
    for name, rows in groups.items():
        ranges = (f"{k} {np.quantile(v[rows], QUANTILES).round(3)}" for k, v in figures.items())
        families = len(set(every.read("objects/family")[rows]))
        voxels = np.mean(kinds[rows] == "voxels")
        print(f"{name}: {rows.sum()} in {families} families, {voxels:.0%} voxels;", *ranges)


def loading(folder):
    """Prints how many samples and labels each loader gives in a CPU second."""
    torch.set_num_threads(1)
    loaders = {
        "GraspDataset, voxels": (GraspDataset(folder).loader(256), 200),
        "SceneDataset, new clouds": (SceneDataset(folder, view=Cloud()).loader(8), 60),
    }
    for name, (loader, count) in loaders.items():
        batches = iter(loader)
        for _ in islice(batches, count // 4):  # These open and check the shards.
            pass
        started = time.process_time()
        samples = 0
        labels = 0
        for batch in islice(batches, count):
            samples += len(batch["chance"])
            labels += int(batch["valid"].sum()) if "valid" in batch else len(batch["chance"])
        seconds = time.process_time() - started
        print(
            f"{name}: {samples / seconds:,.0f} samples and {labels / seconds:,.0f} labels a second"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    cost(folder)
    grasps(open_build(folder)[0])
    objects(folder)
    loading(folder)


if __name__ == "__main__":
    main()
