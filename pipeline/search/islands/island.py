"""One island: a whole small search, with its policy and its screen, in one worker."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grasp_data import GraspObject
from grasp_data.writer import Header

from ...config.bodies import DEFAULT_MASS, STEEL
from ...config.settings import Settings
from ...evaluate.evaluator import Evaluator
from ...evaluate.fitness import Fitness
from ...evaluate.records import header_of
from ...evaluate.simulation import id_of, rounded, setup_of
from ...evaluate.statistics import Stats
from ...evaluate.sweeper import Sweeper
from ...planners.calling import Planner
from ...runtime.journal import NoJournal
from ...runtime.object_files import mesh_texts, with_pieces
from ...runtime.workers import in_this_process
from ..genomes import shape_space
from ..inheritance import Ancestor
from ..objective import make_sweeper
from ..rounds import Fruitless
from ..starting import make_evolution, remedied
from .bundles import bundle
from .result import IslandResult, pack

SCOUTS = 8
"""One island in so many is not evolved, or the easy half of the map would stay empty."""
MIGRANT, NEWCOMER = (0.5, 0.65), (0.5, 1.0)
"""How like an earlier object, or a random shape, a founder stays as it is edited.

Without edits, a third of the random voxel shapes are near-duplicates once there are a thousand.
"""
COUNTED = "sweeps", "trials", "sweep_seconds", "screen_seconds"


@dataclass(frozen=True, eq=False)
class IslandJob:
    """With the build's settings, all that an island's objects follow from."""

    number: int
    migrants: Sequence[tuple[str, Ancestor]] = ()
    """Earlier objects, each with its id."""


def is_scout(number: int) -> bool:
    return number % SCOUTS == SCOUTS - 1


def settings_of(s: Settings, number: int) -> Settings:
    """With its own seed, size and mass. Where those are impossible, it keeps the build's."""
    rng = np.random.default_rng([s.search.seed, number])
    own: dict[str, Any] = {"seed": int(rng.integers(2**31))}
    own["generations"] = 0 if is_scout(number) else s.run.generations
    size, mass = np.power(
        (s.islands.size_spread, s.islands.mass_spread), rng.uniform(-1, 1, 2)
    ).tolist()
    if s.shapes.genome != "voxels":  # The others have sizes and masses of their own.
        return s.replace(**own)
    varied = {"extent": rounded(s.shapes.extent * size)}
    if not s.shapes.density:
        # None may be denser than steel, and that must rule out no more shapes than in the build.
        heaviest = max(
            (usual := s.shapes.mass or DEFAULT_MASS) * size**3,
            STEEL * s.shapes.min_fill * varied["extent"] ** 3,
        )
        varied["mass"] = rounded(min(usual * mass, heaviest))
    try:
        Settings.of(**s.flat() | varied)
    except ValueError:
        varied = {}
    return s.replace(**own | varied)


@dataclass(frozen=True)
class Island:
    """What a worker does."""

    settings: Settings
    planner: Planner | None = None
    fitness: Fitness | None = None

    @property
    def header(self) -> Header:
        """Without `objects`, so that a set that is extended has the parts of one made at once."""
        recipe = {key: value for key, value in self.settings.recorded().items() if key != "objects"}
        return header_of(setup_of(self.settings.physics), recipe)

    def __call__(self, job: IslandJob) -> bytes:
        """Its last generation, as `pack` makes it. One that cannot be founded has none."""
        started, objects, history, reason = time.process_time(), list[GraspObject](), [], ""
        try:
            for objects, stats in self.evolve(job):  # noqa: B007
                history.append(stats)
        except Fruitless as error:
            reason = remedied(error, self.settings)
            objects = []  # Those of an earlier generation are only drafts.
        objects = list(map(with_pieces, objects))
        meshes = [bundle(mesh_texts(o)) for o in objects]
        facts: Stats = {key: sum(stats[key] for stats in history) for key in COUNTED}
        facts |= {"island_seconds": time.process_time() - started, "reason": reason}
        return pack(IslandResult(objects, meshes, facts), self.header)

    def evolve(self, job: IslandJob) -> Iterator[tuple[list[GraspObject], Stats]]:
        """Each generation's objects and figures."""
        s = settings_of(self.settings, job.number)
        space, rng = shape_space(s.shapes), np.random.default_rng([s.search.seed, 1])
        ancestors, parents = [], {}
        for id_, migrant in job.migrants:
            if (genome := space.legalise(migrant.genome)) is not None:
                genome = space.wander(genome, rng, rng.uniform(*MIGRANT))
                ancestors.append(migrant._replace(genome=genome))
                parents[space.key(genome)] = id_
        while len(ancestors) < s.search.population and not is_scout(job.number):
            genome = space.wander(space.random(rng), rng, rng.uniform(*NEWCOMER))
            ancestors.append(Ancestor(genome, id_of(space.solid(genome)), space.split(genome)))
        evaluator = Evaluator(self.sweeper, in_this_process, NoJournal())
        evolution = make_evolution(s, evaluator, space, self.planner, ancestors)
        for generation in range(s.run.generations + 1):
            # An estimate also runs islands for a build that stores every generation.
            stats = evolution.advance(
                stored=generation == s.run.generations or not s.islands.objects
            )
            # Only stored objects are named, so that a line of descent can be followed.
            leads = (parents.get(space.key(member.founder), "") for member in evolution.members)
            pairs = zip(evolution.objects, leads, strict=True)
            yield [replace(o, parents=(lead, "")) for o, lead in pairs], stats

    @property
    def sweeper(self) -> Sweeper:
        """With the build's own seed, which is the one that the files record."""
        return make_sweeper(self.settings, self.fitness)
