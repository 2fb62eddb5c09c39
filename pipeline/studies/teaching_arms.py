"""Divides a large set's training objects into the arms of the `teaching` study."""

from pathlib import Path

import numpy as np

from grasp_data import Selection, open_build
from grasp_data.mesh import Ints

from ..config.islands import IslandSettings
from ..errors import BuildError, warn
from ..search.islands.recipe import is_random

# The names of the arms, each of which trains on one kind of object.
RANDOM = "random"
EVOLVED = "evolved"
MIXED = "mixed"
REAL = "real meshes"
GENOMES = "parts", "voxels"
"""Each of these is also an arm, of random and evolved objects together."""


def pools_of(folder: Path) -> dict[str, Ints]:
    """Returns the objects that each plain arm may draw on, by their places in the train split.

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


def equal_sizes(pools: dict[str, Ints], wanted: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the sizes of the training sets, cut down so that the plain arms can all fill them.

    Otherwise a set with a small `random_share` would set many evolved objects against few others.
    """
    most = min(len(pools[RANDOM]), len(pools[EVOLVED]))
    found = f"{len(pools[RANDOM])} random and {len(pools[EVOLVED])} evolved objects to train on"
    if not most:
        raise BuildError(f"the set has {found}: build it with a random_share near 0.5")
    if most < max(wanted):
        warn(f"the set has only {found}, so no arm gets more than {most} of either")
    return tuple(sorted({min(count, most) for count in wanted}))


def drawn(pools: dict[str, Ints], arm: str, count: int, seed: int) -> Ints:
    """Draws an arm's objects, which are fewer than `count` if its pool is too small."""
    if arm == MIXED:
        halves = {RANDOM: count - count // 2, EVOLVED: count // 2}
        return np.concatenate([drawn(pools, half, n, seed) for half, n in halves.items()])
    return np.random.default_rng(seed).permutation(pools[arm])[:count]


def scenes_of(selection: Selection, objects: Ints) -> list[int]:
    """Returns the numbers that these objects' resting poses have among the selection's scenes."""
    owners = np.arange(len(selection)).repeat(selection.resting_counts())
    return np.flatnonzero(np.isin(owners, objects)).tolist()
