"""Has Numba compile what a build needs, on two cores.

Otherwise each worker of the first build compiles all of it, which costs time and memory.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

import hardgrasp
from grasp_data.views import Camera, Renderer, tsdf
from grasp_sim import (
    PANDA,
    Physics,
    Setup,
    judge,
    predict_tally,
    random_placement,
    repair,
    smooth_solid,
)
from grasp_sim.sweeping import sweep

CUBE = np.ones((3, 3, 3), np.bool_)
FROM_ABOVE = np.array([(1, 0, 0, 0), (0, -1, 0, 0), (0, 0, -1, PANDA.pad_depth), (0, 0, 0, 1)])


def engine() -> None:
    """Compiles the fast engine, which takes as long as all the rest."""
    body = smooth_solid(CUBE, 0.01, 0.2).body
    judge(body, FROM_ABOVE[None], PANDA, Physics(), trials=0, engine="fast")


def geometry() -> None:
    body = smooth_solid(CUBE, 0.01, 0.2).body
    view = Renderer([body.triangles]).random_view(Camera(2, 2), np.random.default_rng(0))
    tsdf([view], (0, 0, 0), 1.0, 2)
    random_placement(body, 0)
    judge(body, FROM_ABOVE[None], PANDA, Physics(torsion=0.001), trials=0)


def sweeps() -> None:
    solid = smooth_solid(repair(CUBE), 0.01, 0.2)
    for on_table in (False, True):
        predict_tally(solid, Setup(on_table=on_table))
        sweep(solid.body, Setup(on_table=on_table, grasps=2))


def planning() -> None:
    top = np.mgrid[:0.03:0.002, :0.03:0.002, 0.03:0.031:1].reshape(3, -1).T
    hardgrasp.plan(top)


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for job in [pool.submit(part) for part in (engine, planning, geometry, sweeps)]:
            job.result()
