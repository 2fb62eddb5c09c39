"""Tests planners at placements that no search has used, with each pick replayed in MuJoCo."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grasp_sim import Body, Scene
from grasp_sim.arrays import Floats, Ints
from grasp_sim.chance import MOST_TRIALS, draws_for, perturbed_trials
from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.replay import replay_pick
from grasp_sim.simulator import Simulator
from grasp_sim.solving import ALL_TRIALS, solution
from grasp_sim.table import Hull

from ..evaluate.picking import BENCH, Order, Picker, placed

LEAST_SOLVABLE_SHARE = 1 / 3
"""An object is confirmed as hard only if some grasp lifts it from this share of its placements."""


class Verdict(NamedTuple):
    """Whether an object is hard for a planner, by two measures. The second is the stricter."""

    fails_half_of_solvable: bool
    """The planner fails half of the placements that have a grasp, and enough have one."""
    fails_half_of_all: bool
    """Half of all the placements have a grasp, and are failed."""


class Counts(NamedTuple):
    """How many placements can be solved, and how many of those each planner fails."""

    solvable: int
    """The number of placements from which some grasp lifts the object in MuJoCo."""
    mujoco: Ints
    """The number of those placements at which each planner's pick fails in MuJoCo."""
    pybullet: Ints
    """The number of those placements at which each planner's pick fails in PyBullet."""


class Replays:
    """Picks of one object by planners that share a setup. No placement is run twice."""

    def __init__(self, pickers: Sequence[Picker], name: str, body: Body) -> None:
        self.pickers = pickers
        self.setup = pickers[0].setup
        self._order = Order(name, body, BENCH, range(0))
        self._hull = Hull(body)
        self._failed: list[Ints] = []
        """What `_run` returned for each placement so far."""
        self._solutions: dict[bytes, tuple[Scene, Floats] | None] = {}
        """Maps each resting pose that was searched to a scene and a lifting grasp, or to None."""

    def counts(self, placements: int) -> Counts:
        """Counts the failures at the first so many placements, and runs any that are new."""
        todo = range(len(self._failed), placements)
        if todo:
            with self.pickers[0].simulator() as simulator:
                self._failed += [self._run(simulator, number) for number in todo]
        solvable, mujoco, pybullet = np.sum(self._failed[:placements], axis=0)
        return Counts(int(solvable[0]), mujoco, pybullet)

    def verdict(self, placements: int) -> Verdict:
        """Judges the first planner's failures in MuJoCo. It runs only the placements it needs."""
        for done in range(1, placements + 1):
            counts = self.counts(done)
            failures = int(counts.mujoco[0])
            left = placements - done
            if 2 * failures >= placements:
                return Verdict(fails_half_of_solvable=True, fails_half_of_all=True)
            could_fail_half = 2 * (failures + left) >= counts.solvable + left
            could_be_graspable = counts.solvable + left >= LEAST_SOLVABLE_SHARE * placements
            if not (could_fail_half and could_be_graspable):
                return Verdict(fails_half_of_solvable=False, fails_half_of_all=False)
        return Verdict(fails_half_of_solvable=True, fails_half_of_all=False)

    def other_chances(self) -> list[float]:
        """Returns the chance of each grasp that was found where all the planners failed.

        The trials are fresh ones, since those by which a grasp was chosen would flatter it.
        """
        fast = FastSimulator(self.setup.gripper, self.setup.physics)
        chances = []
        for scene, pose in filter(None, self._solutions.values()):
            fresh = draws_for(pose[None], ALL_TRIALS + MOST_TRIALS)[:, ALL_TRIALS:]
            chances.append(float(perturbed_trials(fast, scene, pose[None], fresh).mean()))
        return chances

    def _run(self, simulator: Simulator, number: int) -> Ints:
        """Runs one placement, and returns (3, planners) flags, which are all 0 if it has no grasp.

        The rows say that it is solvable, that the planner fails in MuJoCo, and that it fails in
        PyBullet.
        """
        resting, placement, seed = placed(self._order, number, self._hull, self.setup.seed)
        scene = Scene.of(self._order.body, placement)
        choices = [picker.choose(scene, seed) for picker in self.pickers]
        mujoco = [not (c.offered and self._lifts(scene, c.pose)) for c in choices]
        pybullet = [not (c.offered and simulator.pick(scene, c.pose).kept) for c in choices]
        solvable = not all(mujoco) or self._has_a_grasp(resting)
        return np.array([np.ones(len(choices), int), mujoco, pybullet]) * solvable

    def _has_a_grasp(self, resting: Floats) -> bool:
        """Says whether some grasp is likely to lift it in the fast engine, and does in MuJoCo."""
        face = resting.tobytes()
        if face not in self._solutions:
            body = self._order.body
            found = solution(body, self.setup, resting)
            scene = Scene.of(body, resting)
            self._solutions[face] = None
            if found is not None and self._lifts(scene, resting @ found):
                self._solutions[face] = scene, resting @ found
        return self._solutions[face] is not None

    def _lifts(self, scene: Scene, pose: Floats) -> bool:
        """Says whether the pick succeeds in MuJoCo."""
        return replay_pick(scene, pose, self.setup.gripper, self.setup.physics)


def total(each: Sequence[Counts]) -> Counts:
    """Adds up the counts of several objects."""
    solvable, mujoco, pybullet = zip(*each, strict=True)
    return Counts(sum(solvable), np.sum(mujoco, axis=0), np.sum(pybullet, axis=0))
