"""Predicts a sweep's tally from geometry and statics, with no simulation."""

import numpy as np

from grasp_sim.labels import CLEAR_MARGIN, Setup, Tally
from grasp_sim.reach import reachable_grasps
from grasp_sim.solid import Solid
from grasp_sim.statics import margins

# The chance that PyBullet holds a grasp, by its margin. benchmarks/screen.py measures this curve.
MARGINS = (1.03, 1.2, 1.3, 1.4, 1.6)
CHANCES = (0.0, 0.35, 0.6, 0.85, 0.98)


def screen(solid: Solid, setup: Setup) -> Tally:
    """The expected tally. It costs a few milliseconds, where a sweep costs about a second."""
    grasps = reachable_grasps(solid, setup.gripper, setup.approaches)
    margin = margins(grasps, solid.mass, setup.gripper, setup.shake, (MARGINS[0], MARGINS[-1]))
    chance, vouched = np.interp(margin, MARGINS, CHANCES), margin >= CLEAR_MARGIN
    holding = float(np.where(vouched, 1, chance).sum())
    return Tally(grasps.attempts, len(grasps), holding, sound=float(chance[vouched].sum()))
