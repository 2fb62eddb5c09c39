"""Predicts a sweep's tally from geometry and statics, with no simulation."""

import numpy as np

from grasp_sim.labels import CLEAR_MARGIN, Setup, Tally
from grasp_sim.reach import reachable_grasps
from grasp_sim.solid import Solid
from grasp_sim.statics import margins
from grasp_sim.table import Hull, clears_table

# The chance that PyBullet holds a grasp, by its margin. benchmarks/screen.py measures this curve.
MARGINS = (1.03, 1.2, 1.3, 1.4, 1.6)
CHANCES = (0.0, 0.35, 0.6, 0.85, 0.98)

DROPS = np.array([(3, 2, 1), (1, -3, -2), (-2, 1, -3), (-2, -1, 3)], float)
"""On a table the screen averages over these starts. If it knew the sweep's own random placement,
the search would pick lucky placements and not hard shapes."""


def screen(solid: Solid, setup: Setup) -> Tally:
    """The expected tally. It costs a few milliseconds, where a sweep costs about a second."""
    reachable = reachable_grasps(solid, setup.gripper, setup.approaches)
    placements = list(map(Hull(solid).settle, DROPS)) if setup.on_table else [None]
    counts = []
    for placement in placements:
        grasps = reachable
        if placement is not None:
            grasps = grasps[clears_table(grasps.pose, placement, setup.gripper)]
        within = MARGINS[0], MARGINS[-1]
        margin = margins(grasps, solid.mass, setup.gripper, setup.physics, within, placement)
        chance, vouched = np.interp(margin, MARGINS, CHANCES), margin >= CLEAR_MARGIN
        counts.append((len(grasps), np.where(vouched, 1, chance).sum(), chance[vouched].sum()))
    return Tally(reachable.attempts, *np.mean(counts, axis=0).tolist())
