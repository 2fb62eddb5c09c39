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
from grasp_sim.chance import MOST_TRIALS, chances
from grasp_sim.engines import open_engine
from grasp_sim.solving import SOLVED, solution
from grasp_sim.table import Hull

from ..planners.sensor import Sensor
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
RUNNERS_UP = 5
"""How many of the planner's next best grasps are tried too."""
RUNNER_UP_TRIALS = 2
"""The perturbed trials of each of those."""
RUNNERS_UP_WEIGHT = 0.4
"""Their share of a placement's regret. By themselves they cannot make an object count as hard."""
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

    A placement's regret is 1 less the chance of the planner's best grasps. It is 0 if no grasp is
    likely to lift the object from there, so an object gains nothing by being too heavy or too wide.
    """

    picker: Picker
    refusal_weight: float
    """The regret where the planner offers no grasp."""
    shows_evidence: bool = False
    """Whether the result has `evidence` for a policy, if the object has any regret."""

    def __call__(self, job: RegretJob) -> Entry:
        picker = self.picker
        picker.planner.load()
        started = time.process_time()
        rng = np.random.default_rng([picker.setup.seed, zlib.crc32(job.name.encode()), SEARCH])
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
            poses, _ = picker.planner(Sensor(scene, seed, picker.cameras), picker.setup.gripper)
            planning += time.process_time() - before
            plans += 1

            loss = self.refusal_weight
            is_own_proof = False
            if len(poses):
                own_loss = self._losses(scene, poses[:1], MOST_TRIALS)[0]
                planned.append((np.linalg.inv(placement) @ poses[0], own_loss))
                is_own_proof = not own_loss  # It held in every trial.
                loss = self._with_runners_up(own_loss, scene, poses[1 : 1 + RUNNERS_UP])
            if face not in solvable:
                solvable[face] = is_own_proof or self._has_a_grasp(job.body, resting)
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

    def _with_runners_up(self, own_loss: float, scene: Scene, runners_up: Floats) -> float:
        """Mixes the loss of the best grasp with that of the next few, if the planner offers any.

        They fail more often, and for the same reasons. So they tell apart the many objects on which
        the best grasp holds, and show a search which of those to breed from.
        """
        if not len(runners_up):
            return own_loss
        theirs = self._losses(scene, runners_up, RUNNER_UP_TRIALS).mean()
        return float(own_loss + RUNNERS_UP_WEIGHT * (theirs - own_loss))

    def _losses(self, scene: Scene, poses: Floats, trials: int) -> Floats:
        """Returns 1 less each grasp's chance. That counts less if its exact trial succeeds.

        On a thin plate, any error of height lowers the chance of a grasp that is as good as any.
        """
        setup = self.picker.setup
        with open_engine("fast", setup.gripper, setup.physics, self.picker.motion) as engine:
            kept = engine.run(scene, poses).kept
            chance, _ = chances(engine, scene, poses, trials, kept)
        return (1 - chance) * np.where(kept, NEAR_MISS_WEIGHT, 1)

    def _has_a_grasp(self, body: Body, resting: Floats) -> bool:
        """Looks among a few grasps only, so that a search prefers what is plainly graspable."""
        picker = self.picker
        return solution(body, picker.setup, resting, SOLVED, picker.motion, False) is not None


def _is_decided(regrets: list[float], weights: list[float]) -> bool:
    """Says whether these regrets are enough to end a test."""
    lead = sum(regrets) - BREAK_EVEN * sum(weights)
    return len(regrets) == MOST_PLACEMENTS or not GIVE_UP <= lead < CONVINCED
