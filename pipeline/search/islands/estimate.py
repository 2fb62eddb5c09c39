"""Says what a build will cost, from a few small searches with its settings.

A sweep's time and its labels' bytes are measured at two small numbers of grasps, and are
extrapolated along a straight line. The screen's time is taken to be proportional to its rounds.
"""

import math
import threading
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from grasp_data import GraspObject
from grasp_data.mesh import Floats
from grasp_data.writer import generation_bytes

from ...config.settings import Settings
from ...errors import BuildError
from ...evaluate.records import grasp_arrays
from ...evaluate.replays import stored_solid
from ...runtime.isolation import Failure
from ...runtime.object_files import mesh_texts, with_pieces
from ...runtime.progress import progress_bar
from ...runtime.workers import open_workers
from ..objective import make_sweeper
from ..preflight import planner_of, with_planner_hash
from ..rounds import Fruitless
from ..starting import remedied
from .bundles import bundle
from .island import Island, IslandJob

SEARCHES = 6
"""How many small searches are run."""
POPULATION = 2
"""The number of objects in each of those searches."""
MOST_GENERATIONS = 2
"""The most generations of each. Later ones are taken to cost as much as the last."""
MOST_SCREEN_ROUNDS = 2
"""The most rounds of screening in each generation."""
MOST_SEARCH_GRASPS = 48
"""The most grasps in each sweep of those searches."""
TIMED_GRASPS = {"fast": (10, 200), "pybullet": (2, 14)}
"""Maps each engine to the two numbers of grasps at which a stored object's sweep is timed."""
STORED_SHARE = 0.9
"""The share of the islands' objects that are graspable and are no near-duplicates."""
DISK_BLOCK_BYTES = 4096
"""On a usual disk, each file takes a multiple of this."""
_WARMED_UP = threading.Event()
"""It is set once this process has loaded all the code that a search runs."""


@dataclass(frozen=True)
class Estimate:
    """What a whole build is expected to cost."""

    objects: int
    cpu_hours: float
    gigabytes: float


class Sample(NamedTuple):
    """What one object costs at the build's real size, in CPU seconds and in bytes."""

    searching: Floats
    """(G,) the seconds of proposing and drafting an object, in each generation that was run."""
    new: Floats
    """(G,) the share of the objects that are new in each of those generations."""
    drafting: float
    """The seconds of its full sweep on the fast engine."""
    confirming: float
    """The seconds in which PyBullet confirms or audits that sweep."""
    meshing: float
    """The seconds of cutting its convex pieces, and of writing its mesh files."""
    label_bytes: float
    loose_mesh_bytes: float
    """The bytes of its meshes as separate files, as a generation has them."""
    packed_mesh_bytes: float
    """The same in a shard's archive."""


def estimate(s: Settings) -> Estimate:
    """Estimates the whole build, from nothing. It writes no file."""
    if s.search.cpu_minutes:
        raise BuildError("cpu_minutes says what the search will cost: leave it out to estimate")
    samples = []
    with open_workers(s.run) as workers:
        s, planner = with_planner_hash(s, planner_of(s.planning), workers)
        ended = workers(partial(_sample, Island(s, planner)), range(SEARCHES))
        for _, result in progress_bar(ended, desc="small searches", total=SEARCHES):
            if isinstance(result, Failure):
                raise BuildError(f"the sample keeps failing: {result.reason}")
            samples.append(result)
    mean = Sample(*(np.mean(values, axis=0) for values in zip(*samples, strict=True)))

    # Each generation of the build costs as much as the same one of the samples, or their last.
    sampled = np.minimum(np.arange(s.run.generations + 1), len(mean.new) - 1)
    searching = mean.searching[sampled]
    new = mean.new[sampled].sum()
    if count := s.islands.objects:
        # A large set stores only each island's last generation, and some islands do not evolve.
        evolving = searching[0] + searching[1:].sum() * (1 - s.islands.random_share)
        seconds = (evolving + mean.drafting + mean.confirming + mean.meshing) / STORED_SHARE
        size = mean.label_bytes + mean.packed_mesh_bytes
    else:
        # A plain build stores every generation, but confirms and meshes each object only once.
        count = s.search.population
        seconds = searching.sum() + new * (mean.confirming + mean.meshing)
        size = len(sampled) * mean.label_bytes + new * mean.loose_mesh_bytes
    return Estimate(count, float(count * seconds) / 3600, float(count * size) / 1e9)


def _sample(island: Island, number: int) -> Sample:
    """Runs one small search, and scales what it costs up to the island's settings."""
    s = island.settings
    searched = s.physics.antipodal_grasps
    if s.islands.objects:
        searched = min(searched, s.islands.search_grasps)
    small = s.replace(
        population=POPULATION,
        generations=min(s.run.generations, MOST_GENERATIONS),
        screen_rounds=min(s.search.screen_rounds, MOST_SCREEN_ROUNDS),
        search_grasps=min(searched, MOST_SEARCH_GRASPS),
        elites=min(s.search.elites, 1),
        random_share=0.0,
        **({} if s.islands.objects else {"size_spread": 1.0, "mass_spread": 1.0}),
    )
    try:
        _warm_up(replace(island, settings=small))
        timed = _timed_search(replace(island, settings=small), number)
    except Fruitless as error:
        raise BuildError(remedied(error, s)) from None
    other_seconds, sweep_seconds, new, objects = timed
    if s.search.screened and not island.planner:
        other_seconds[1:] *= s.search.screen_rounds / small.search.screen_rounds

    counts = TIMED_GRASPS[s.physics.engine]
    few, many = (np.mean([_swept(o, island, n) for o in objects], axis=0) for n in counts)

    def costs_at(grasps: float) -> Floats:
        """Extrapolates the three figures of `_swept` to a sweep with this many grasps."""
        return few + (many - few).clip(0) * max(grasps - counts[0], 0) / (counts[1] - counts[0])

    # A sweep of `grasps` drafts only its antipodal ones, and a search's sweeps have no others.
    per_antipodal = s.physics.grasps / s.physics.antipodal_grasps
    sweep_seconds *= costs_at(searched * per_antipodal)[0]
    sweep_seconds /= costs_at(small.islands.search_grasps * per_antipodal)[0]
    drafting, confirming, label_bytes = costs_at(s.physics.grasps)
    meshing, *mesh_bytes = np.mean([_meshed(o) for o in objects], axis=0)
    searching = other_seconds + sweep_seconds
    return Sample(searching, new, drafting, confirming, meshing, label_bytes, *mesh_bytes)


def _warm_up(island: Island) -> None:
    """Pays for this process's imports and for loading its compiled code, unless that is done."""
    if _WARMED_UP.is_set():
        return
    least = {"search_grasps": 8, "min_stable": 0, "screen_rounds": 1, "screen_proposals": 1}
    least |= {"generations": min(island.settings.run.generations, 1)}
    settings = island.settings.replace(**least, planner_rounds=1, placements=1)
    objects = _timed_search(replace(island, settings=settings), 0)[-1]
    _swept(objects[0], island, TIMED_GRASPS[settings.physics.engine][0])
    _WARMED_UP.set()


def _timed_search(island: Island, number: int) -> tuple[Floats, Floats, Floats, list[GraspObject]]:
    """Runs a search, and returns its last objects after three figures for each generation.

    Those are an object's seconds outside its sweep and within it, and the chance that it is new.
    """
    rows = []
    known: set[str] = set()
    started = time.process_time()
    for objects, stats in island.evolve(IslandJob(number)):
        ids = {o.id for o in objects}
        sweeping = stats["sweep_seconds"]
        seconds = time.process_time() - started
        rows.append(np.array([seconds - sweeping, sweeping, len(ids - known)]) / len(ids))
        known = ids
        started = time.process_time()
    other_seconds, sweep_seconds, new = np.transpose(rows)
    return other_seconds, sweep_seconds, new, objects


def _swept(o: GraspObject, island: Island, grasps: int) -> tuple[float, float, int]:
    """Sweeps an object, and returns the seconds of drafting and of confirming, and its bytes."""
    sweeper = make_sweeper(island.settings.replace(grasps=grasps))
    solid = stored_solid(o)
    drafted = sweeper.draft((solid, math.inf))
    assert drafted.labels
    confirmed = sweeper.confirm((solid, drafted.labels))
    assert confirmed.labels
    o = replace(o, **grasp_arrays(confirmed.labels))
    # The difference leaves out what a file takes whatever it holds.
    once, twice = (len(generation_bytes(0, [o] * n, island.header)) for n in (1, 2))
    return drafted.seconds, confirmed.seconds, twice - once


def _meshed(o: GraspObject) -> tuple[float, int, int]:
    """Returns the seconds for an object's meshes, and their bytes when loose and when packed."""
    started = time.process_time()
    o = with_pieces(o)
    texts = mesh_texts(o)
    packed = len(bundle(texts))
    loose = DISK_BLOCK_BYTES * sum(
        math.ceil(len(text) / DISK_BLOCK_BYTES) for text in texts.values()
    )
    pieces = sum(corners.nbytes for corners in o.pieces)
    return time.process_time() - started, loose + pieces, packed + pieces
