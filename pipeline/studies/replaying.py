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


class Counts(NamedTuple):
    solvable: int
    """Placements from which some grasp lifts the object in MuJoCo."""
    mujoco: Ints
    pybullet: Ints
    """Of those, how many each planner fails."""


class Replays:
    """Of one object, by planners of one setup. No placement is run twice."""

    def __init__(self, pickers: Sequence[Picker], name: str, body: Body) -> None:
        self.pickers, self.setup = pickers, pickers[0].setup
        self._order, self._hull = Order(name, body, BENCH, range(0)), Hull(body)
        self._failed: list[Ints] = []
        """For each placement, (3, planners): it has a grasp, and then fails in either engine."""
        self._solutions: dict[bytes, tuple[Scene, Floats] | None] = {}
        """By the face on which it rests."""

    def counts(self, placements: int) -> Counts:
        if todo := range(len(self._failed), placements):
            with self.pickers[0].simulator() as simulator:
                self._failed += [self._run(simulator, number) for number in todo]
        solvable, mujoco, pybullet = np.sum(self._failed[:placements], axis=0)
        return Counts(int(solvable[0]), mujoco, pybullet)

    def fails_half(self, placements: int) -> bool:
        """Whether the first planner does, of all these. It stops once that is decided."""
        done = failed = 0
        while (needed := (placements + 1) // 2 - failed) > 0 and needed <= placements - done:
            done += min(needed, placements - done - needed + 1)
            failed = self.counts(done).mujoco[0]
        return bool(needed <= 0)

    def other_chances(self) -> list[float]:
        """Of the grasps that lift it where the planners failed, by trials that chose none."""
        fast, found = FastSimulator(self.setup.gripper, self.setup.physics), []
        for scene, pose in filter(None, self._solutions.values()):
            fresh = draws_for(pose[None], ALL_TRIALS + MOST_TRIALS)[:, ALL_TRIALS:]
            found.append(float(perturbed_trials(fast, scene, pose[None], fresh).mean()))
        return found

    def _run(self, simulator: Simulator, number: int) -> Ints:
        resting, placement, seed = placed(self._order, number, self._hull, self.setup.seed)
        scene = Scene.of(self._order.body, placement)
        choices = [picker.choose(scene, seed) for picker in self.pickers]
        mujoco = [not (c.offered and self._lifts(scene, c.pose)) for c in choices]
        pybullet = [not (c.offered and simulator.pick(scene, c.pose).kept) for c in choices]
        solvable = not all(mujoco) or self._has_a_grasp(resting)
        return np.array([np.ones(len(choices), int), mujoco, pybullet]) * solvable

    def _has_a_grasp(self, resting: Floats) -> bool:
        """Say whether a grasp is likely in the fast engine, and lifts in MuJoCo too."""
        if (face := resting.tobytes()) not in self._solutions:
            found = solution(body := self._order.body, self.setup, resting)
            scene = Scene.of(body, resting)
            self._solutions[face] = None
            if found is not None and self._lifts(scene, resting @ found):
                self._solutions[face] = scene, resting @ found
        return self._solutions[face] is not None

    def _lifts(self, scene: Scene, pose: Floats) -> bool:
        return replay_pick(scene, pose, self.setup.gripper, self.setup.physics)


def total(each: Sequence[Counts]) -> Counts:
    solvable, mujoco, pybullet = zip(*each, strict=True)
    return Counts(sum(solvable), np.sum(mujoco, axis=0), np.sum(pybullet, axis=0))
