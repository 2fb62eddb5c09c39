"""Runs one island of a large set. An island is a whole small search, which one worker runs.

Its first population, the founders, are edited copies of objects from earlier islands (migrants)
and random shapes. It evolves them with cheap sweeps, and then labels the last generation in full.
"""

import math
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grasp_data import GraspObject
from grasp_data.writer import Header

from ...config.settings import Settings
from ...evaluate.evaluator import Cost, Evaluator
from ...evaluate.fitness import Fitness
from ...evaluate.records import grasp_arrays, header_of
from ...evaluate.replays import stored_solid
from ...evaluate.simulation import id_of, setup_of
from ...evaluate.statistics import Stats
from ...evaluate.sweeper import Sweeper
from ...planners.calling import Planner
from ...runtime.journal import NoJournal
from ...runtime.object_files import mesh_texts, with_pieces
from ...runtime.workers import in_this_process
from ..genomes import ShapeSpace, shape_space
from ..inheritance import Ancestor
from ..objective import make_sweeper
from ..rounds import Fruitless
from ..starting import make_evolution, remedied
from .bundles import bundle
from .recipe import settings_of
from .result import IslandResult, pack

MIGRANT_MARGINS = (0.1, 0.25)
"""A migrant is edited so that it is no near-duplicate of the stored object that it came from.

The edits stop once the similarity of the two is under `max_overlap` by a margin from this range.
"""
RANDOM_FOUNDER_SIMILARITIES = (0.5, 1.0)
"""A random voxel shape is edited until its similarity to its first form falls to a value in here.

Without edits, a third of those shapes are near-duplicates once there are a thousand.
"""
LEAST_SEARCH_STABLE = 3
"""A search's small sweeps scale `min_stable` down, but not to fewer stable grasps than this."""
FOUNDER_STREAM = 1
"""This joins an island's seed, so that its founders and its search draw different numbers."""
SUMMED_COSTS = "sweeps", "trials", "sweep_seconds", "screen_seconds"
"""The figures of cost that an island adds up."""


@dataclass(frozen=True, eq=False)
class IslandJob:
    """Together with the build's settings, this decides all of an island's objects."""

    number: int
    migrants: Sequence[tuple[str, Ancestor]] = ()
    """The stored objects from which some of its founders are made, each with its id."""


@dataclass(frozen=True)
class Island:
    """Evolves and labels any island of one build. This runs in a worker."""

    settings: Settings
    planner: Planner | None = None
    fitness: Fitness | None = None

    @property
    def header(self) -> Header:
        """The header of every shard.

        It omits the set's size, the setting `objects`, so that extending a set changes no shard.
        """
        recipe = {key: value for key, value in self.settings.recorded().items() if key != "objects"}
        return header_of(setup_of(self.settings.physics), recipe)

    def __call__(self, job: IslandJob) -> bytes:
        """Evolves an island, and returns its last generation as `pack` makes it."""
        started = time.process_time()
        objects: list[GraspObject] = []
        costs = []
        reason = ""  # Why it has no objects, if it has none.
        try:
            for population, stats in self.evolve(job):
                last_population = population
                costs.append(stats)
        except Fruitless as error:
            reason = remedied(error, self.settings)  # The message, and which settings to change.
        else:
            objects, cost = self.label(last_population)
            costs.append(vars(cost))

        # Only the objects that are to be stored are cut into convex pieces, and get mesh files.
        objects = list(map(with_pieces, objects))
        meshes = [bundle(mesh_texts(o)) for o in objects]
        facts: Stats = {key: sum(cost[key] for cost in costs) for key in SUMMED_COSTS}
        facts |= {"island_seconds": time.process_time() - started, "reason": reason}
        return pack(IslandResult(objects, meshes, facts), self.header)

    def evolve(self, job: IslandJob) -> Iterator[tuple[list[GraspObject], Stats]]:
        """Yields each generation's objects and figures. The labels are those of small sweeps."""
        s = _for_searching(settings_of(self.settings, job.number))
        space = shape_space(s.shapes)
        ancestors, sources = _founders(s, space, job)
        evaluator = Evaluator(make_sweeper(s, self.fitness), in_this_process, NoJournal())
        evolution = make_evolution(s, evaluator, space, self.planner, ancestors)
        evolution.confirms = False
        for _ in range(s.run.generations + 1):
            stats = evolution.advance()
            # An object's true parents are never stored. In their place it names the stored object
            # from which its line migrated, if any, so that its descent can be followed in the set.
            parents = [sources.get(space.key(member.founder), "") for member in evolution.members]
            pairs = zip(evolution.objects, parents, strict=True)
            yield [replace(o, parents=(parent, "")) for o, parent in pairs], stats

    def label(self, drafts: list[GraspObject]) -> tuple[list[GraspObject], Cost]:
        """Sweeps a search's objects in full, and drops any that then prove to be ungraspable."""
        evaluator = Evaluator(self.sweeper, in_this_process, NoJournal())
        no_cutoff = math.inf  # No sweep stops early.
        sweeps = evaluator.sweep([(stored_solid(o), no_cutoff) for o in drafts])
        objects = []
        for o, swept in zip(drafts, sweeps, strict=True):
            # Against a planner, the fitness comes from its picks, and no sweep changes it.
            fitness = o.fitness if o.picks else swept.fitness
            if swept.labels and fitness < math.inf:
                labels = grasp_arrays(swept.labels)
                objects.append(
                    replace(o, fitness=fitness, attempts=swept.labels.attempts, **labels)
                )
        return objects, evaluator.cost

    @property
    def sweeper(self) -> Sweeper:
        """The sweeper of the stored labels. It has the build's own seed, which the files record."""
        return make_sweeper(self.settings, self.fitness)


def _founders(
    s: Settings, space: ShapeSpace, job: IslandJob
) -> tuple[list[Ancestor], dict[Hashable, str]]:
    """Returns an island's first population: its edited migrants, and then random shapes.

    It also returns the id of the stored object that each migrant came from, by its genome's key.
    """
    rng = np.random.default_rng([s.search.seed, FOUNDER_STREAM])
    ancestors = []
    sources: dict[Hashable, str] = {}
    for id_, migrant in job.migrants:
        if (genome := space.legalise(migrant.genome)) is not None:
            similarity = s.search.max_overlap - rng.uniform(*MIGRANT_MARGINS)
            genome = space.wander(genome, rng, similarity)
            ancestors.append(migrant._replace(genome=genome))
            sources[space.key(genome)] = id_
    while len(ancestors) < s.search.population:
        genome = space.random(rng)
        if s.shapes.genome == "voxels":
            genome = space.wander(genome, rng, rng.uniform(*RANDOM_FOUNDER_SIMILARITIES))
        ancestors.append(Ancestor(genome, id_of(space.solid(genome)), space.split(genome)))
    return ancestors, sources


def _for_searching(s: Settings) -> Settings:
    """Returns the settings for an island's search, whose sweeps are smaller than the stored ones.

    They have only antipodal grasps and no rough ones, and `min_stable` shrinks with their size.
    """
    stored = s.physics.antipodal_grasps
    grasps = min(s.islands.search_grasps, stored)
    floor = max(math.ceil(s.search.min_stable * grasps / stored), LEAST_SEARCH_STABLE)
    return s.replace(grasps=grasps, rough_share=0.0, min_stable=min(floor, s.search.min_stable))
