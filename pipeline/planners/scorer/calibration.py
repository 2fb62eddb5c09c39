"""The last stage of a training, which makes a plan's best score the chance that its grasp lifts.

The best of thousands of grasps is partly the luckiest, and the network's targets include a robot's
errors. So whole plans are made in new scenes, their best grasps are run in PyBullet, and Platt's
scaling is fitted to the outcomes.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from grasp_data.mesh import Bools, Floats
from grasp_sim import Scene, Setup

from ...runtime.progress import progress_bar
from .network import Weights
from .planner import Scorer
from .visits import random_look

PRIOR_WEIGHT = 2.0
"""The penalty on the square of a change of the scaling, so that a few picks cannot upset it."""
LEAST_SLOPE = 0.1
"""The scaling's slope stays above this, so that it keeps the order of the scores."""


def calibrate(
    weights: Weights, scenes: Iterator[Scene], plans: int, setup: Setup, rng: np.random.Generator
) -> Weights:
    """Returns the weights with their scaling fitted to so many plans."""
    from grasp_sim.simulator import Simulator  # PyBullet prints a line as it loads.

    odds = []
    lifted = []
    with Simulator(setup.gripper, setup.physics) as simulator:
        for _, scene in zip(progress_bar(range(plans), desc="calibrating"), scenes, strict=False):
            if sampler := random_look(scene, setup, rng):
                poses, own_odds = Scorer(weights).finalists(sampler)
                if len(poses):
                    odds.append(own_odds[0])
                    lifted.append(simulator.pick(scene, poses[0]).kept)
    return fitted(weights, np.array(odds), np.array(lifted, np.bool_))


def fitted(weights: Weights, odds: Floats, lifted: Bools) -> Weights:
    """Refits the scaling, by logistic regression of some picks' outcomes on their log-odds."""
    layers = weights.layers
    before = np.array([layers["calibration/weight"].item(), layers["calibration/bias"].item()])

    def cost(scaling: Floats) -> float:
        scaled = odds + scaling[0] * odds + scaling[1]
        surprise = -log_expit(np.where(lifted, scaled, -scaled)).sum()
        return float(surprise + PRIOR_WEIGHT * ((scaling - before) ** 2).sum())

    weight, bias = minimize(cost, before, bounds=[(LEAST_SLOPE - 1, None), (None, None)]).x
    scaling = {
        "calibration/weight": np.full((1, 1), weight, np.float32),
        "calibration/bias": np.full(1, bias, np.float32),
    }
    return replace(weights, layers={**layers, **scaling})
