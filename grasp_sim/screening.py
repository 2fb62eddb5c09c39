"""Estimates a sweep's tally from a few fast trials, to screen a search's proposals."""

from itertools import islice

import numpy as np

from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.labels import Setup, Tally
from grasp_sim.sampling import MOST_LINES, sample
from grasp_sim.scene import Scene
from grasp_sim.shapes import Solid
from grasp_sim.table import Hull

MOST_POSES = 4
"""On a table, only this many of the likeliest resting poses are sampled."""
DROPS = 64
"""The number of simulated drops from which those poses are found."""
LINES = 300
"""The density of the sample: this many closing lines for each `solid.extent**2` of surface."""
CONFIDENT_SHARE = 0.5
"""The share of the stable grasps that are assumed to be confident too: to hold despite errors.

One trial cannot measure that. This is what sweeps find on objects that are difficult to grasp.
"""


def predict_tally(solid: Solid, setup: Setup) -> Tally:
    """Estimates the tally of a sweep, at a few hundredths of its cost.

    It tries a sample of grasps once each, without perturbing the pose, the friction or the centre
    of mass. The sample follows from the seed and is not the sweep's, so a search that climbs on it
    cannot fit a shape to the stored grasps.
    """
    body = solid.body
    engine = FastSimulator(setup.gripper, setup.physics)
    resting = zip(*Hull(body, DROPS).resting(), strict=True) if setup.on_table else [(None, 1.0)]
    shares = []
    weights = []
    grasps = 0
    attempts = 0
    for i, (placement, probability) in enumerate(islice(resting, MOST_POSES)):
        # Each resting pose gets its own seed. The remainder keeps that from growing too large.
        seed = MOST_POSES * setup.seed % 2**31 + i
        sampled, lines = sample(body, setup, probability * LINES / solid.extent**2, seed, placement)
        grasps += len(sampled)
        attempts += lines
        if len(sampled):
            scene = Scene.of(body, placement)
            trials = engine.run(scene, scene.poses[0] @ sampled.pose, stops=sampled.stops)
            shares.append(setup.success(trials).mean())
            weights.append(probability)
    # Scale the sample up to a sweep. That stops once it has `setup.grasps` grasps, or has tried
    # `MOST_LINES` closing lines for each of them.
    scale = setup.grasps / max(grasps, attempts / MOST_LINES, 1)
    stable = scale * grasps * float(np.average(shares, weights=weights)) if grasps else 0.0
    swept_attempts = max(round(attempts * scale), 1)
    reachable = scale * grasps
    confident = CONFIDENT_SHARE * stable
    return Tally(swept_attempts, reachable, stable, confident)
