"""Divides a large set's training objects into the arms of the `teaching` study."""

from pathlib import Path

import numpy as np

from grasp_data import Selection, open_build
from grasp_data.mesh import Ints

from ..config.islands import IslandSettings
from ..errors import BuildError
from ..search.islands.recipe import is_random

RANDOM = "random"
EVOLVED = "evolved"
MIXED = "mixed"
REAL = "real meshes"
GENOMES = "parts", "voxels"
"""Each of these is also an arm, of random and evolved objects together."""


def pools_of(folder: Path) -> dict[str, Ints]:
    """Return the objects that each plain arm may draw on, by their places in the train split.

    The random ones are those of the islands that were not evolved. An evolved one is from another
    island, and is not the founder of its own line.
    """
    manifest = open_build(folder).manifest
    if not all("yields" in part.stats for part in manifest.parts) or not manifest.parts:
        raise BuildError(f"{folder} is not a large set: make one with `build --preset large`")
    # A set of format 3 records no share, and was made with the one that is now the default.
    share = manifest.settings.get("random_share", IslandSettings().random_share)
    yields = [count for part in manifest.parts for count in part.stats["yields"]]
    unevolved = np.repeat([is_random(share, number) for number in range(len(yields))], yields)

    every = Selection(folder)
    for_training = np.array(every.splits) == "train"
    changed = every.read("objects/family") != every.read("objects/id")
    kinds = every.read("objects/genome_kind")
    flags = {RANDOM: unevolved, EVOLVED: ~unevolved & changed}
    flags |= {genome: kinds == genome for genome in GENOMES}
    return {name: np.flatnonzero(own[for_training]) for name, own in flags.items()}


def drawn(pools: dict[str, Ints], arm: str, count: int, seed: int) -> Ints:
    """Draw an arm's objects, which are fewer than `count` if its pool is too small."""
    if arm == MIXED:
        halves = (drawn(pools, half, count // 2, seed) for half in (RANDOM, EVOLVED))
        return np.concatenate(list(halves))
    return np.random.default_rng(seed).permutation(pools[arm])[:count]


def scenes_of(selection: Selection, objects: Ints) -> list[int]:
    """Return the numbers that these objects' resting poses have among the selection's scenes."""
    owners = np.arange(len(selection)).repeat(selection.resting_counts())
    return np.flatnonzero(np.isin(owners, objects)).tolist()
