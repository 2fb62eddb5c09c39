"""Says what a build will cost, from a few small searches with its settings."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from grasp_data import GraspObject
from grasp_data.writer import Header, generation_bytes
from grasp_sim.sweeping import confirmed_count

from ...config.settings import Settings
from ...errors import BuildError
from ...runtime.isolation import Failure
from ...runtime.object_files import mesh_texts, with_pieces
from ...runtime.workers import open_workers
from ..preflight import planner_of, with_planner_hash
from ..rounds import Fruitless
from ..starting import remedied
from .bundles import bundle
from .island import Island, IslandJob

SAMPLES, POPULATION, GRASPS, GENERATIONS = 4, 4, 32, 3
"""The most that are run. A sweep's time and its labels' bytes are scaled up by the grasps."""
KEPT = 0.95
"""The share of the islands' objects that are no near-duplicates."""
BLOCK = 4096
"""Bytes that a small file takes on a usual disk."""


@dataclass(frozen=True)
class Estimate:
    objects: int
    cpu_hours: float
    gigabytes: float


def estimate(s: Settings) -> Estimate:
    """Of the whole build, from nothing. It writes no file."""
    if s.search.cpu_minutes:
        raise BuildError("cpu_minutes says what the search will cost: leave it out to estimate")
    grasps = min(s.physics.grasps, GRASPS)
    small = {
        "population": min(s.search.population, POPULATION),
        "generations": min(s.run.generations, GENERATIONS),
        "grasps": grasps,
        "min_stable": s.search.min_stable * grasps // s.physics.grasps,
        "elites": min(s.search.elites, 1),
    } | ({} if s.islands.objects else {"size_spread": 1.0, "mass_spread": 1.0})
    with open_workers(s.run) as workers:
        s, planner = with_planner_hash(s, planner_of(s.planning), workers)
        sample = partial(_sample, Island(s.replace(**small), planner), s.physics.grasps)
        results = [result for _, result in workers(sample, range(SAMPLES))]
    if failure := next((r for r in results if isinstance(r, Failure)), None):
        raise BuildError(f"the sample keeps failing: {failure.reason}")
    rows = np.mean(np.array(results), axis=0)
    seconds, new, meshing, labels, loose, packed = rows[
        np.minimum(np.arange(s.run.generations + 1), len(rows) - 1)
    ].T
    if count := s.islands.objects:
        each = (seconds[0] + seconds[1:].sum() * (1 - s.islands.random_share) + meshing[-1]) / KEPT
        size = labels[-1] + packed[-1]
    else:
        count = s.search.population
        each, size = (seconds + new * meshing).sum(), (labels + new * loose).sum()
    return Estimate(count, float(count * each) / 3600, float(count * size) / 1e9)


def _sample(island: Island, grasps: int, number: int) -> list[list[float]]:
    """For an object of each generation: CPU seconds, the chance that it is new, and `_files`.

    The island's sweeps are small, and the figures are scaled up to sweeps of so many `grasps`.
    """
    s, rows, known = island.settings, list[list[float]](), set[str]()
    scale, engine = grasps / s.physics.grasps, s.physics.engine
    confirming_scale = confirmed_count(grasps, engine) / confirmed_count(s.physics.grasps, engine)
    least = {"population": 2, "grasps": 8, "min_stable": 0, "screen_rounds": 1, "planner_rounds": 1}
    warming = s.replace(**least | {"generations": min(s.run.generations, 1), "placements": 1})
    try:
        list(replace(island, settings=warming).evolve(IslandJob(number)))  # Pays for the imports.
        started = time.process_time()
        for objects, stats in island.evolve(IslandJob(number)):
            seconds = time.process_time() - started + (scale - 1) * stats["sweep_seconds"]
            seconds += (confirming_scale - scale) * stats["confirming_time"]
            ids, one = {o.id for o in objects}, objects[len(rows) % len(objects)]
            files = _files(one, island.header, scale)
            rows.append([seconds / len(ids), len(ids - known) / len(ids), *files])
            known, started = ids, time.process_time()
    except Fruitless as error:
        raise BuildError(remedied(error, s)) from None
    return rows


def _files(o: GraspObject, header: Header, scale: float) -> list[float]:
    """The seconds for its meshes; and the bytes of its labels, its meshes and their bundle."""
    started = time.process_time()
    texts = mesh_texts(o := with_pieces(o))
    meshing, bare = time.process_time() - started, o.with_grasps(slice(0))
    full, once, twice = (len(generation_bytes(0, x, header)) for x in ([o], [bare], [bare] * 2))
    loose = sum(-(-len(text) // BLOCK) * BLOCK for text in texts.values())
    return [meshing, scale * (full - once) + twice - once, loose, len(bundle(texts))]
