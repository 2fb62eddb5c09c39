"""Guesses, with no plan, whether a planner may fail on an object: it does where few grasps hold."""

import time
from collections.abc import Sequence

import numpy as np

from grasp_data.records import Floats
from grasp_sim import Body, Scene, Setup
from grasp_sim.engines import open_engine
from grasp_sim.sampling import sample
from grasp_sim.table import Hull

DROPS = 16
"""The simulated drops from which the probabilities of a body's resting poses are counted."""
POSES = 3
"""How many resting poses are drawn. One that is drawn again is surveyed only once."""
LINES = 300
"""The closing lines that are drawn on the body in each pose."""
MOST_TRIALS = 12
"""The most grasps of a pose that are simulated. They stand for the rest."""
HALVING_COUNT = 3.0
"""The number of grasps that hold at which a pose's promise has fallen to half of its greatest."""
PROMISE_WITH_NO_GRASP = 0.15
"""The promise of a pose in which none of them holds, and which therefore may not be solvable."""
LOAD_EXPONENT = 0.25
"""A promise is taken times this power of the load's share of what friction can bear."""


def promises(job: tuple[Setup, Sequence[Body]]) -> tuple[list[float], float]:
    """Returns each body's `promise`, and the CPU seconds that a worker took for them."""
    setup, bodies = job
    started = time.process_time()
    return [promise(body, setup) for body in bodies], time.process_time() - started


def promise(body: Body, setup: Setup) -> float:
    """Returns a figure from 0 to 1, which is highest if few grasps lift the body, but some do.

    A light body promises less, since a poor grasp often lifts it all the same.
    """
    hull = Hull(body, DROPS)
    rng = np.random.default_rng(setup.seed)
    poses, draws = np.unique([hull.drop(rng) for _ in range(POSES)], axis=0, return_counts=True)
    holding = np.array([_holding_count(body, setup, pose, rng) for pose in poses])
    each = np.where(holding, HALVING_COUNT / (HALVING_COUNT + holding), PROMISE_WITH_NO_GRASP)
    load_share = min(setup.load_share(body), 1)
    return float(np.average(each, weights=draws) * load_share**LOAD_EXPONENT)


def _holding_count(body: Body, setup: Setup, resting: Floats, rng: np.random.Generator) -> float:
    """Estimates how many of the closing lines give a grasp that lifts the body from this pose."""
    fits, _ = sample(body, setup, LINES / body.areas.sum(), 0, resting)
    if not len(fits):
        return 0.0
    tried = fits[rng.permutation(len(fits))[:MOST_TRIALS]]
    with open_engine("fast", setup.gripper, setup.physics) as engine:
        trials = engine.run(Scene.of(body, resting), resting @ tried.pose, stops=tried.stops)
    return len(fits) * float(trials.kept.mean())
