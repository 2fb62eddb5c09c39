"""Measures how much a planner loses on an object, with as few plans as will tell.

A plan costs as much as several hundred trials on the fast engine. So each planned grasp gets
perturbed trials, which make a continuous figure of it, and an object gets another placement only
while it looks hard.
"""

import time
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grasp_data.records import Floats
from grasp_sim import Body, Scene
from grasp_sim.chance import chances
from grasp_sim.engines import open_engine
from grasp_sim.solving import SOLVED, solution
from grasp_sim.table import Hull

from ..runtime.journal import Entry
from .evidence import Evidence, no_evidence, planned_evidence, resting_evidence
from .picking import SEARCH, Picker, moved_on_table

DROPS = 64
"""The simulated drops from which the probabilities of an object's resting poses are counted."""
MOST_PLACEMENTS = 8
"""The most placements at which one object is tried."""
BREAK_EVEN = 0.5
"""The mean regret at which a test would go on for ever."""
GIVE_UP = -0.25
"""A test ends once the total regret, less `BREAK_EVEN` for each placement, falls below this."""
CONVINCED = 1.6
"""It also ends once that lead reaches this, which takes at least four clear failures."""
NEAR_MISS_WEIGHT = 0.4
"""The weight of a grasp that lifts the object as it was planned, and fails only under errors."""
UNSOLVABLE_WEIGHT = 0.3
"""A placement that no grasp solves has no regret, and counts as so much of a placement."""
PRIOR_PLACEMENTS = 2
"""Pseudo-count of placements with no regret, which draws a short test's hardness towards 0."""


class RegretJob(NamedTuple):
    """One object to test."""

    name: str
    """It decides the placements, together with the setup's seed."""
    body: Body
    down: Floats | None = None
    """(3,) in the object frame. If it is given, the first placement rests with this side down."""


class Regret(NamedTuple):
    """What the test of one object found."""

    hardness: float
    """The mean regret of its placements, drawn towards 0 where they are few. It is under 1."""
    down: Floats
    """(3,) the downward direction in the resting pose that gave the most regret."""
    solvable: bool
    """Whether some grasp was shown to lift it from one of the placements."""

    @classmethod
    def of(cls, entry: Entry) -> "Regret":
        """Reads what a `RegretTest` returned."""
        return cls(*(entry[name] for name in cls._fields))


@dataclass(frozen=True)
class RegretTest:
    """A sequential test of one object against a planner, which a worker runs on the fast engine.

    A placement's regret is 1 less the chance of the planner's grasp. It is 0 if no grasp is likely
    to lift the object from there, so an object gains nothing by being too heavy or too wide.
    """

    picker: Picker
    refusal_weight: float
    """The regret where the planner offers no grasp."""
    shows_evidence: bool = False
    """Whether the result has `evidence` for a policy, if the object has any regret."""

    def __call__(self, job: RegretJob) -> Entry:
        self.picker.planner.load()
        started = time.process_time()
        rng = np.random.default_rng([self.picker.setup.seed, zlib.crc32(job.name.encode()), SEARCH])
        hull = Hull(job.body, DROPS)
        regrets: list[float] = []
        weights: list[float] = []
        restings: list[Floats] = []
        planned: list[tuple[Floats, float]] = []  # Each grasp in the object frame, and its loss.
        solvable: dict[bytes, bool] = {}  # For each resting pose whose answer is known.
        plans = 0
        planning = 0.0
        while not _is_decided(regrets, weights):
            resting = hull.drop(rng) if regrets or job.down is None else hull.settle(job.down)
            restings.append(resting)
            face = resting.tobytes()
            if not solvable.get(face, True):
                regrets.append(0.0)
                weights.append(UNSOLVABLE_WEIGHT)
                continue

            placement, seed = moved_on_table(resting, rng)
            scene = Scene.of(job.body, placement)
            before = time.process_time()
            choice = self.picker.choose(scene, seed)
            planning += time.process_time() - before
            plans += 1

            loss = self._loss(scene, choice.pose) if choice.offered else self.refusal_weight
            if choice.offered:
                planned.append((np.linalg.inv(placement) @ choice.pose, loss))
            if face not in solvable:
                is_own_proof = choice.offered and not loss  # It held in every trial.
                solvable[face] = bool(is_own_proof) or self._has_a_grasp(job.body, resting)
            regrets.append(loss * solvable[face])
            weights.append(1.0 if solvable[face] else UNSOLVABLE_WEIGHT)

        downs = -np.array(restings)[:, 2, :3]
        same_pose = np.isclose(np.inner(downs, downs), 1)
        worst = np.dot(same_pose, regrets).argmax()
        evidence = no_evidence()
        if self.shows_evidence and any(regrets):
            evidence = self._evidence(job.body, restings[worst], planned)
        return {
            "hardness": sum(regrets) / (sum(weights) + PRIOR_PLACEMENTS),
            "down": downs[worst],
            "evidence": evidence,
            "solvable": any(solvable.values()),
            "plans": plans,
            "planner_seconds": planning,
            "pick_seconds": time.process_time() - started - planning,
        }

    def _evidence(
        self, body: Body, resting: Floats, planned: list[tuple[Floats, float]]
    ) -> Evidence:
        """Returns the planner's grasps, and a few others in the pose in which it did worst."""
        setup = self.picker.setup
        poses = np.reshape([pose for pose, _ in planned], (-1, 4, 4))
        chance = 1 - np.array([loss for _, loss in planned])
        own = planned_evidence(body, setup.gripper, poses, chance)
        return np.vstack([own, resting_evidence(body, setup, resting)])

    def _loss(self, scene: Scene, pose: Floats) -> float:
        """Returns 1 less the grasp's chance, which counts less if its exact trial lifts the object.

        On a thin plate, any error of height lowers the chance of a grasp that is as good as any.
        """
        setup = self.picker.setup
        with open_engine("fast", setup.gripper, setup.physics, self.picker.motion) as engine:
            kept = engine.run(scene, pose[None]).kept
            chance, _ = chances(engine, scene, pose[None], exact=kept)
        return float(1 - chance[0]) * (NEAR_MISS_WEIGHT if kept[0] else 1.0)

    def _has_a_grasp(self, body: Body, resting: Floats) -> bool:
        """Looks among a few grasps only, so that a search prefers what is plainly graspable."""
        picker = self.picker
        return solution(body, picker.setup, resting, SOLVED, picker.motion, False) is not None


def _is_decided(regrets: list[float], weights: list[float]) -> bool:
    """Says whether these regrets are enough to end a test."""
    lead = sum(regrets) - BREAK_EVEN * sum(weights)
    return len(regrets) == MOST_PLACEMENTS or not GIVE_UP <= lead < CONVINCED
