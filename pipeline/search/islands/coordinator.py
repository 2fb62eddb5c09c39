"""Hands islands to the workers, and takes in their objects in the islands' own order.

An island's job follows from those at least `islands_at_once` before it, and so the data do not
depend on how many run at a time, or on which ends first.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from earl.archive import Archive
from grasp_data import GraspObject
from grasp_data.files import write_whole
from grasp_data.shards import Shards

from ...config.fingerprint import Fingerprint
from ...config.settings import Settings
from ...errors import BuildError, warn
from ...evaluate.fitness import Fitness
from ...evaluate.statistics import Stats
from ...planners.registry import Plan
from ...runtime.isolation import Failure
from ...runtime.progress import progress_bar
from ...runtime.store import Store, open_store
from ...runtime.versions import changed_versions, current_versions
from ...runtime.workers import Pool, open_pool
from ..genomes import shape_space
from ..inheritance import Ancestor
from ..planner_evolution import ROUNDS
from ..preflight import cleared, with_planner_hash
from ..resuming import Inputs
from .island import Island, IslandJob
from .recipe import genomes_of, is_random, settings_of
from .result import IslandResult, is_whole, unpack
from .shard_writer import ShardWriter

BARREN = 12
"""The build stops after so many islands in a row that add no object."""
BINS = 25
"""The archive's cells along each of its two axes, as in EGAD's map."""
PARENT_RANK_EXPONENT = 2
"""Higher values draw migrants more often from the hardest cells."""
POLL = 15
"""Seconds between looks for workers that have joined a cluster."""
DOUBT = 0.9
"""Islands in flight are counted on for this share of the recent yield. One too many costs a worker
that would be idle, and one too few makes all wait for it."""


class Coordinator:
    """A large build that holds its folder's lock. Get one from `open_islands`."""

    def __init__(self, island: Island, store: Store, pool: Pool) -> None:
        self.island, self.settings, self.pool = island, island.settings, pool
        self.folder, self.manifest, self.journal = store.folder, store.manifest, store.journal
        s, self.wanted = island.settings, island.settings.islands.objects or 0
        self.writer = ShardWriter(self.folder, self.manifest, s.shapes.grid, s.search.max_overlap)
        self._spaces = {kind: shape_space(s.replace(genome=kind).shapes) for kind in genomes_of(s)}
        self.inputs = Inputs(next(iter(self._spaces.values())), island.sweeper, island.planner)
        self.inputs.check(store, pool.workers(s.run.sweep_timeout))
        self._archives = {kind: Archive[tuple[str, Ancestor]]() for kind in self._spaces}
        self._unmapped = deque[list[Any]]()
        """The archive's entries of each island that has been taken in, but is not yet known."""
        self._taken, self._yields = 0, deque([s.search.population], 4 * BARREN)
        """How many islands have been taken in, and how many objects the last ones added."""
        self._recall()
        self._sent, self._clock = self._taken, time.process_time()
        self._flying: dict[Future[Any], int] = {}
        self._landed: dict[int, Failure | None] = {}
        self._bar: Any = None

    def remaining(self) -> Iterator[int]:
        """The parts still to be made, under a progress bar. Call `advance` for each."""
        if len(self.writer) < self.wanted:
            with progress_bar(
                desc="objects", total=self.wanted, initial=len(self.writer)
            ) as self._bar:
                while len(self.writer) < self.wanted:
                    yield len(self.manifest.parts)

    def advance(self) -> Stats:
        """Make the next part, and write it."""
        first, totals, yields = self._taken, Counter[str](), []
        set_aside: dict[str, str] = {}
        while not self.writer.is_full and len(self.writer) < self.wanted:
            result, name = self._next(), f"island {self._taken}"
            if reason := result.facts.pop("reason"):
                warn(f"{name} is left out: {reason}")
                set_aside[name] = reason
            totals.update(result.facts)
            yields.append(self._take(result, totals))
            if len(self._yields) > BARREN and not any(islice(reversed(self._yields), BARREN)):
                cause = reason or "all were near-duplicates: raise max_overlap or the grid"
                raise BuildError(f"{BARREN} islands in a row have added no object: {cause}")

        own = {"duplicates": 0, **totals, "yields": yields, "set_aside": set_aside}
        own["made_with"] = self.inputs.record
        if changed_versions(self.manifest.versions, now := current_versions()):
            own["versions"] = now
        if not self.manifest.parts:
            self._check_the_frame()
        stats = self.writer.write_shard(self.island.header, own)
        before, self._clock = self._clock, time.process_time()
        stats["coordinator_seconds"] = self._clock - before
        self.manifest.settings["objects"] = self.wanted
        self.manifest.write(self.folder)
        for number in range(first, self._taken):
            self._path(number).unlink(missing_ok=True)
        return stats

    def _take(self, result: IslandResult, totals: Counter[str]) -> int:
        taken = []
        for o, meshes in zip(result.objects, result.meshes, strict=True):
            if len(self.writer) == self.wanted:
                break
            if self.writer.twin_of(o):
                totals["duplicates"] += 1
            else:
                taken.append(self.writer.take(o, meshes))
        self._note(taken)
        if self._bar is not None:
            self._bar.update(len(taken))
        return len(taken)

    def _note(self, objects: list[GraspObject]) -> None:
        entries = []
        for o in objects:
            migrant = Ancestor(self._spaces[o.genome_kind].genome_of(o), o.family, o.split)
            entries.append((o.genome_kind, _cell_of(o), (o.id, migrant), o.fitness))
        self._unmapped.append(entries)
        self._yields.append(len(objects))
        self._taken += 1

    def _next(self) -> IslandResult:
        """Wait for the island whose turn it is. Others land in the journal meanwhile."""
        while True:
            self._send()
            patience = 0 if self._taken in self._landed else POLL
            ended = wait(self._flying, patience, FIRST_COMPLETED).done
            for future in ended:
                number, result = self._flying.pop(future), future.result()
                if not isinstance(result, Failure):
                    write_whole(self._path(number), result)
                self._landed[number] = result if isinstance(result, Failure) else None
            if self._taken in self._landed and not ended:
                break
        if failure := self._landed.pop(self._taken):
            if self.island.planner:  # It may be the planner's doing.
                raise BuildError(f"island {self._taken} keeps failing: {failure.reason}")
            return IslandResult([], [], {"reason": failure.reason})
        return unpack(self._path(self._taken).read_bytes())

    def _send(self) -> None:
        s, lacking = self.settings, self.wanted - len(self.writer)
        needed = math.ceil(lacking / max(DOUBT * np.mean(self._yields), 1))
        if self._sent >= (last := self._taken + min(needed, s.islands.islands_at_once)):
            return
        room = self.pool.size() or 1
        rounds = (s.run.generations + 1) * (
            s.planning.planner_rounds or ROUNDS if self.island.planner else 1
        )
        while self._sent < last and len(self._flying) < room:
            job, self._sent = self._job(self._sent), self._sent + 1
            if (path := self._path(job.number)).exists() and is_whole(path.read_bytes()):
                self._landed[job.number] = None
            else:
                future = self.pool.submit(
                    self.island, job, s.run.sweep_timeout * s.search.population * rounds
                )
                self._flying[future] = job.number

    def _job(self, number: int) -> IslandJob:
        s = self.settings
        self._map_up_to(number)
        if is_random(s, number):
            return IslandJob(number)
        rng = np.random.default_rng([s.search.seed, number, 1])
        archive = self._archives[settings_of(s, number).shapes.genome]
        return IslandJob(number, archive.draw(s.search.population // 2, rng, PARENT_RANK_EXPONENT))

    def _map_up_to(self, number: int) -> None:
        """Put on the map the islands that this one may know of."""
        known = number - self.settings.islands.islands_at_once
        while self._unmapped and self._taken - len(self._unmapped) <= known:
            for kind, *entry in self._unmapped.popleft():
                self._archives[kind].add(*entry)

    def _recall(self) -> None:
        """Take in again what the finished parts hold."""
        for shard in Shards(self.folder, self.manifest).shards if self.manifest.parts else ():
            with shard:
                objects = iter(shard)
                for count in shard.entry.stats["yields"]:
                    self._note(list(islice(objects, count)))
                    self._map_up_to(self._taken)

    def _check_the_frame(self) -> None:
        if picked := [(*o.surface(), o.picks) for o, _ in self.writer.waiting if o.picks]:
            from ...pages.scenes import warn_of_frame

            hand = self.inputs.sweeper.setup.gripper
            warn_of_frame(str(self.settings.planning.planner), picked, hand, self.folder)

    def _path(self, number: int) -> Path:
        return self.journal.folder / f"island_{number:06d}.zip"


def _cell_of(o: GraspObject) -> tuple[int, ...]:
    stable = o.antipodal().stable
    difficulty = 1 - stable.sum() / max(len(stable), 1)
    return tuple(min(int(share * BINS), BINS - 1) for share in (o.complexity, difficulty))


@contextmanager
def open_islands(island: Island, plan: Plan | None = None) -> Iterator[Coordinator]:
    settings, planner = island.settings, cleared(island.settings, island.fitness, plan)
    with open_pool(settings.run) as pool:
        settings, planner = with_planner_hash(
            settings, planner, pool.workers(settings.run.sweep_timeout)
        )
        island = replace(island, settings=settings, planner=planner)
        with open_store(settings.run.folder, Fingerprint.of(settings), island.header) as store:
            yield (coordinator := Coordinator(island, store, pool))
            if len(coordinator.writer) >= coordinator.wanted:
                store.journal.clear()


def build_islands(
    settings: Settings, fitness: Fitness | None = None, plan: Plan | None = None
) -> Path:
    """Make, resume or extend a large set, without Prefect. Returns the report's path."""
    with open_islands(Island(settings, fitness=fitness), plan) as coordinator:
        for _ in coordinator.remaining():
            coordinator.advance()
    from ...pages import write_report

    return write_report(coordinator.folder)
