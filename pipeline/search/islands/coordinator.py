"""Hands islands to the workers, and takes in their objects in the islands' own order.

Islands are numbered, and island n draws its migrants only from islands up to n - `islands_at_once`.
So the data do not depend on how many workers there are, or on which island ends first.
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
from typing import Any, NamedTuple

import numpy as np

from earl.archive import Archive
from grasp_data import GraspObject
from grasp_data.files import write_whole
from grasp_data.shards import Shards

from ...config.fingerprint import Fingerprint
from ...errors import BuildError, warn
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
from ..preflight import checked_planner, with_planner_hash
from ..resuming import Inputs
from .island import Island, IslandJob
from .recipe import genomes_of, is_random, settings_of
from .result import IslandResult, is_whole, unpack
from .shard_writer import ShardWriter

MAX_BARREN_ISLANDS = 12
"""The build stops after so many islands in a row that add no object."""
RECENT_ISLANDS = 48
"""An island's yield is the number of objects that it adds. So many of the latest predict it."""
ARCHIVE_BINS = 25
"""The archive's cells along each of its two axes, as in EGAD's map."""
PARENT_RANK_EXPONENT = 2
"""Higher values draw migrants more often from the hardest cells."""
POLL_SECONDS = 15
"""The time between two looks for workers that have joined a cluster."""
EXPECTED_YIELD_SHARE = 0.9
"""Running islands are counted on for this share of the recent yield.

One island too many only occupies a worker that would be idle. One too few makes all wait for it.
"""


class _ArchiveEntry(NamedTuple):
    """A stored object as the archive of its genome takes it."""

    genome_kind: str
    cell: tuple[int, ...]
    migrant: tuple[str, Ancestor]
    """The object's id, and what a later island needs in order to start from it."""
    fitness: float


class Coordinator:
    """The `SteppedRun` of a large set, whose steps are shards. Get one from `open_islands`."""

    def __init__(self, island: Island, store: Store, pool: Pool) -> None:
        s = island.settings
        self.island = island
        self.settings = s
        self.pool = pool
        self.folder = store.folder
        self.manifest = store.manifest
        self.journal = store.journal
        self.wanted = s.islands.objects or 0
        """The number of objects that the finished set is to have."""
        self.writer = ShardWriter(self.folder, self.manifest, s.shapes.grid, s.search.max_overlap)
        self._spaces = {kind: shape_space(s.replace(genome=kind).shapes) for kind in genomes_of(s)}
        self.inputs = Inputs(next(iter(self._spaces.values())), island.sweeper, island.planner)
        self.inputs.check(store, pool.workers(s.run.sweep_timeout))

        self._archives = {kind: Archive[tuple[str, Ancestor]]() for kind in self._spaces}
        self._unarchived = deque[list[_ArchiveEntry]]()
        """The entries of each island that has been taken in, but that no job may yet draw on."""
        self._taken = 0
        """The number of islands that have been taken in, and so that of the next one in turn."""
        self._yields = deque([s.search.population], RECENT_ISLANDS)
        """How many objects each of the latest islands added. The first value is a guess."""
        self._recall_shards()

        self._sent = self._taken
        """The number of the next island to hand to a worker."""
        self._running: dict[Future[Any], int] = {}
        """The number of each island that a worker has."""
        self._ended: dict[int, Failure | None] = {}
        """The islands that await their turn. One that has not failed is in the journal."""
        self._shard_started = time.process_time()
        self._bar: Any = None

    def remaining(self) -> Iterator[int]:
        """Yields each shard's number under a progress bar. Call `advance` after each."""
        if len(self.writer) >= self.wanted:
            return
        with progress_bar(desc="objects", total=self.wanted, initial=len(self.writer)) as self._bar:
            while len(self.writer) < self.wanted:
                yield len(self.manifest.parts)

    def advance(self) -> Stats:
        """Makes the next shard, writes it, and returns its figures."""
        first_island = self._taken
        stats = self._fill_shard()
        stats["made_with"] = self.inputs.record
        if changed_versions(self.manifest.versions, versions := current_versions()):
            stats["versions"] = versions
        if not self.manifest.parts:
            self._warn_of_frame()

        stats = self.writer.write_shard(self.island.header, stats)
        now = time.process_time()
        stats["coordinator_seconds"] = now - self._shard_started
        self._shard_started = now
        self.manifest.settings["objects"] = self.wanted
        self.manifest.write(self.folder)
        for number in range(first_island, self._taken):
            self._journal_file(number).unlink(missing_ok=True)
        return stats

    def finish(self) -> Path:
        """Writes the set's report, and returns its path."""
        from ...pages import write_report

        return write_report(self.folder)

    def _fill_shard(self) -> Stats:
        """Takes in islands until the shard or the set is full, and returns their summed figures."""
        totals = Counter(duplicates=0)
        yields = []
        set_aside: dict[str, str] = {}
        while not self.writer.is_full and len(self.writer) < self.wanted:
            name = f"island {self._taken}"
            result = self._next()
            if reason := result.facts.pop("reason"):
                warn(f"{name} is left out: {reason}")
                set_aside[name] = reason
            totals.update(result.facts)
            yields.append(self._take(result, totals))

            latest = list(self._yields)[-MAX_BARREN_ISLANDS:]
            if len(latest) == MAX_BARREN_ISLANDS and not any(latest):
                cause = reason or "all were near-duplicates: raise max_overlap or the grid"
                raise BuildError(f"{len(latest)} islands in a row have added no object: {cause}")
        return {**totals, "yields": yields, "set_aside": set_aside}

    def _take(self, result: IslandResult, totals: Counter[str]) -> int:
        """Gives the writer an island's objects, less near-duplicates, and returns their number."""
        taken = []
        for o, meshes in zip(result.objects, result.meshes, strict=True):
            if len(self.writer) == self.wanted:
                break
            if self.writer.twin_of(o):
                totals["duplicates"] += 1
            else:
                self.writer.take(o, meshes)
                taken.append(o)
        self._note_island(taken)
        if self._bar is not None:
            self._bar.update(len(taken))
        return len(taken)

    def _note_island(self, objects: list[GraspObject]) -> None:
        """Counts the next island as taken in, and queues its stored objects for the archive."""
        entries = []
        for o in objects:
            ancestor = Ancestor(self._spaces[o.genome_kind].genome_of(o), o.family, o.split)
            entries.append(_ArchiveEntry(o.genome_kind, _cell_of(o), (o.id, ancestor), o.fitness))
        self._unarchived.append(entries)
        self._yields.append(len(objects))
        self._taken += 1

    def _next(self) -> IslandResult:
        """Waits for the island whose turn it is. Others that end meanwhile go to the journal."""
        while True:
            self._send_islands()
            timeout = 0 if self._taken in self._ended else POLL_SECONDS
            just_ended = wait(self._running, timeout, FIRST_COMPLETED).done
            for future in just_ended:
                number = self._running.pop(future)
                result = future.result()
                if not isinstance(result, Failure):
                    write_whole(self._journal_file(number), result)
                self._ended[number] = result if isinstance(result, Failure) else None
            if self._taken in self._ended and not just_ended:
                break
        if failure := self._ended.pop(self._taken):
            if self.island.planner:  # The planner may be at fault, so the user must know.
                raise BuildError(f"island {self._taken} keeps failing: {failure.reason}")
            return IslandResult([], [], {"reason": failure.reason})
        return unpack(self._journal_file(self._taken).read_bytes())

    def _send_islands(self) -> None:
        """Gives idle workers the islands that are likely to be needed, unless those are done."""
        s = self.settings
        expected_yield = max(EXPECTED_YIELD_SHARE * np.mean(self._yields), 1)
        needed = math.ceil((self.wanted - len(self.writer)) / expected_yield)
        stop = self._taken + min(needed, s.islands.islands_at_once)
        if self._sent >= stop:
            return
        workers = self.pool.size() or 1
        rounds = (s.planning.planner_rounds or ROUNDS) if self.island.planner else 1
        timeout = s.run.sweep_timeout * s.search.population * (s.run.generations + 1) * rounds
        while self._sent < stop and len(self._running) < workers:
            job = self._job(self._sent)
            self._sent += 1
            path = self._journal_file(job.number)
            if path.exists() and is_whole(path.read_bytes()):
                self._ended[job.number] = None
            else:
                self._running[self.pool.submit(self.island, job, timeout)] = job.number

    def _job(self, number: int) -> IslandJob:
        """Returns an island's job. Half the founders of an evolved one come from the archive."""
        s = self.settings
        self._archive_for(number)
        if is_random(s.islands.random_share, number):
            return IslandJob(number)
        rng = np.random.default_rng([s.search.seed, number, 1])
        archive = self._archives[settings_of(s, number).shapes.genome]
        return IslandJob(number, archive.draw(s.search.population // 2, rng, PARENT_RANK_EXPONENT))

    def _archive_for(self, number: int) -> None:
        """Puts into the archives the objects of every island that island `number` may draw on."""
        last_known = number - self.settings.islands.islands_at_once
        while self._unarchived and self._taken - len(self._unarchived) <= last_known:
            for entry in self._unarchived.popleft():
                self._archives[entry.genome_kind].add(entry.cell, entry.migrant, entry.fitness)

    def _recall_shards(self) -> None:
        """Takes in again the islands of the finished shards, when a build resumes."""
        for shard in Shards(self.folder, self.manifest).shards if self.manifest.parts else ():
            with shard:
                objects = iter(shard)
                for count in shard.entry.stats["yields"]:
                    self._note_island(list(islice(objects, count)))
                    self._archive_for(self._taken)

    def _warn_of_frame(self) -> None:
        """Warns if the planner's picks suggest that it gives its poses in another frame."""
        if picked := [(*o.surface(), o.picks) for o, _ in self.writer.waiting if o.picks]:
            from ...pages.scenes import warn_of_frame

            hand = self.inputs.sweeper.setup.gripper
            warn_of_frame(str(self.settings.planning.planner), picked, hand, self.folder)

    def _journal_file(self, number: int) -> Path:
        return self.journal.folder / f"island_{number:06d}.zip"


def _cell_of(o: GraspObject) -> tuple[int, ...]:
    """Returns an object's cell in the archive, by its complexity and its difficulty."""
    stable = o.antipodal().stable
    difficulty = 1 - stable.sum() / max(len(stable), 1)
    shares = o.complexity, difficulty
    return tuple(min(int(share * ARCHIVE_BINS), ARCHIVE_BINS - 1) for share in shares)


@contextmanager
def open_islands(island: Island, plan: Plan | None = None) -> Iterator[Coordinator]:
    """Starts the workers, locks the set's folder, and yields a run that starts or resumes it."""
    settings = island.settings
    planner = checked_planner(settings, island.fitness, plan)
    with open_pool(settings.run) as pool:
        workers = pool.workers(settings.run.sweep_timeout)
        settings, planner = with_planner_hash(settings, planner, workers)
        island = replace(island, settings=settings, planner=planner)
        with open_store(settings.run.folder, Fingerprint.of(settings), island.header) as store:
            coordinator = Coordinator(island, store, pool)
            yield coordinator
            if len(coordinator.writer) >= coordinator.wanted:
                store.journal.clear()
