"""Lets a planner pick objects that it has not been trained on."""

from collections.abc import Mapping

import numpy as np

from grasp_data.picks import Picks
from grasp_sim import Body, Setup

from ..evaluate.picking import BENCH, Order, PickCost, Picker, journalled
from ..planners.calling import Planner
from ..planners.sensor import Cameras
from ..runtime.journal import Entry, Journal
from ..runtime.workers import Workers


def validate(
    planner: Planner,
    setup: Setup,
    bodies: Mapping[str, Body],
    placements: int,
    workers: Workers,
    journal: Journal,
) -> tuple[list[Picks], float]:
    """Returns each body's picks, and the CPU seconds that they took.

    The best-scored grasp is run. A built-in planner gets cameras such as it trains with, which are
    the same in every call.
    """
    rng = np.random.default_rng(0)
    jobs = {}
    cost = PickCost()
    for id_, body in bodies.items():
        cameras = planner.trainer.cameras(rng) if planner.trainer else Cameras()
        picker = Picker(planner, setup, solves=False, cameras=cameras, choice="best", trials=0)
        order = Order(id_, body, BENCH, range(placements))
        jobs[order.key] = picker, order
    done = journalled(_picked, jobs, workers, journal, f"the planner {planner.name}", cost.add)
    return [Picks.from_arrays(done[key]) for key in jobs], cost.planner_seconds + cost.pick_seconds


def _picked(job: tuple[Picker, Order]) -> Entry:
    return job[0](job[1])
