"""One search of the `adversarial` study, and the check of its last objects in PyBullet."""

import time
from typing import NamedTuple

import numpy as np

from earl.population import fitnesses, genomes
from grasp_sim import Body, Scene, Setup
from grasp_sim.engines import open_engine
from grasp_sim.sampling import sample

from ..config.settings import Settings
from ..evaluate.evidence import evidence_of
from ..search.genomes import shape_space
from ..search.objective import make_sweeper
from ..search.optimiser import make_optimiser
from .fixed_rule import fixed_rule
from .runs import Run

FRESH_SEED = 99
"""The seed of the check's grasps. A sweep's grasps come from an even sequence, which has none."""
FRESH_LINES = 3000
"""The random closing lines on each object, among whose grasps the check chooses."""


class Search(NamedTuple):
    """One run of the study."""

    settings: Settings
    follows_rule: bool
    """Whether the fixed rule takes the place of mutation."""
    fresh_grasps: int
    """How many fresh grasps of each last object PyBullet tries."""


def run_search(search: Search) -> Run:
    """Runs a search on the fast engine, and returns its figures.

    These have a value for each generation, the first included: the `mean` and the `best` fitness,
    the share of swept children that were `wasted`, and the `sweeps` and the CPU `seconds` so far.
    For the last objects, `overlap` is their mean similarity, and `pybullet` the share of fresh
    grasps that PyBullet keeps.
    """
    settings = search.settings
    sweeper = make_sweeper(settings)
    space = shape_space(settings.shapes)
    mutation = fixed_rule(space, sweeper.setup) if search.follows_rule else None
    optimiser = make_optimiser(settings.search, space, sweeper.setup, mutation=mutation)

    rows: list[dict[str, float]] = []
    sweeps = 0
    started = time.process_time()
    while len(rows) <= settings.run.generations:
        children = optimiser.ask()
        drafts = {one: sweeper.draft((space.solid(one.genome), one.cutoff)) for one in children}
        survivors = optimiser.tell(
            {child: draft.fitness for child, draft in drafts.items()},
            {child: evidence_of(draft.labels) for child, draft in drafts.items()},
        )
        sweeps += len(drafts)
        if optimiser.started:  # The first population may take several rounds to fill.
            fitness = fitnesses(optimiser.members)
            rows.append(
                {
                    "mean": float(fitness.mean()),
                    "best": float(fitness.min()),
                    "wasted": 1 - len(survivors) / max(len(drafts), 1),
                    "sweeps": sweeps,
                    "seconds": time.process_time() - started,
                }
            )
    run: Run = {key: [row[key] for row in rows] for key in rows[0]}

    last = genomes(optimiser.members)
    run["overlap"] = float(space.pair_similarities(last).mean())
    if search.fresh_grasps:
        bodies = [space.solid(genome).body for genome in last]
        shares = [_fresh_share(body, sweeper.setup, search.fresh_grasps) for body in bodies]
        run["pybullet"] = float(np.nanmean(shares))
    return run


def _fresh_share(body: Body, setup: Setup, count: int) -> float:
    """Returns the share of `count` random grasps that PyBullet keeps, or NaN if none is found."""
    fits, _ = sample(body, setup, FRESH_LINES / body.areas.sum(), FRESH_SEED, None)
    tried = fits[np.random.default_rng(FRESH_SEED).permutation(len(fits))[:count]]
    if not len(tried):
        return np.nan
    with open_engine("pybullet", setup.gripper, setup.physics) as engine:
        return float(engine.run(Scene.of(body), tried.pose, stops=tried.stops).kept.mean())
