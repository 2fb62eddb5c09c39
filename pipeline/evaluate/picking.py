"""Sets an object down, lets a planner pick it, and keeps each batch of picks in the journal."""

import time
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from trimesh.transformations import rotation_matrix, translation_matrix

from grasp_data.picks import Picks
from grasp_data.records import Floats
from grasp_sim import Body, Scene, Setup
from grasp_sim.chance import MOST_TRIALS, chances
from grasp_sim.clearance import collides
from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.protocol import ROBOT, Motion
from grasp_sim.solving import SOLVED, solution
from grasp_sim.table import Hull

from ..errors import PlannerError
from ..planners.calling import Planner
from ..planners.sensor import Cameras, Sensor
from ..runtime.isolation import Failure
from ..runtime.journal import Journal
from ..runtime.workers import Workers

if TYPE_CHECKING:
    from grasp_sim.simulator import Simulator

SEARCH, STORED, BENCH = range(3)
"""Separate streams of placements, so that no figure comes from one that a search has used."""
OFFSET = 0.04
"""How far from the origin a centre of mass is set down at most, along x and along y. Metres."""
VISIBLE = 0.015
"""A lower or a narrower object is within two cells of the table in a usual TSDF."""
PICKS_A_JOB = 10
NO_POSE = np.full((4, 4), np.nan)

Entry = dict[str, Any]
"""A job's result, as the journal keeps it."""


@dataclass(frozen=True, eq=False)
class Order:
    """Some of an object's endless, numbered placements."""

    id: str
    body: Body
    stream: int
    numbers: range

    @property
    def key(self) -> str:
        return f"picks-{self.id}-{self.stream}-{self.numbers.start}-{self.numbers.stop}"


@dataclass
class PickCost:
    picks: int = 0
    planner_seconds: float = 0.0
    """Of the workers' CPU time, with the views that the planner asked for."""
    pick_seconds: float = 0.0
    """Of the rest: placing, lifting, and finding a grasp that works."""

    def add(self, entry: Entry) -> None:
        self.picks += len(entry["outcome"])
        self.planner_seconds += entry["planner_seconds"]
        self.pick_seconds += entry["pick_seconds"]


class Choice(NamedTuple):
    """The grasp that is to be run, in the table frame. It is NaN if none was `offered`."""

    pose: Floats
    score: float
    offered: int
    seed: int
    views: str


@dataclass(frozen=True)
class Picker:
    """What a worker does."""

    planner: Planner
    setup: Setup
    solves: bool = True
    """Whether to look for a grasp that works, where the planner's may not."""
    cameras: Cameras = field(default_factory=Cameras)
    motion: Motion = ROBOT
    choice: Literal["free", "best", "random"] = "best"
    """Which grasp is run. `free` is the best-scored that is collision-free, or else the best."""
    trials: int = MOST_TRIALS
    """The most that a chance is a share of. With 0 it is 1 for a kept pick, and else 0."""

    def __call__(self, order: Order) -> Entry:
        self.planner.load()
        started, planning, rows, hull = time.process_time(), 0.0, [], Hull(order.body)
        with self.simulator() as simulator:
            for number in order.numbers:
                resting, placement, seed = placed(order, number, hull, self.setup.seed)
                scene, before = Scene.of(order.body, placement), time.process_time()
                choice = self.choose(scene, seed)
                planning += time.process_time() - before

                row = choice._asdict() | self._run(simulator, scene, choice)
                row |= {"placement": placement, "pose": np.linalg.inv(placement) @ choice.pose}
                found = self._solution(order, resting, row)
                row |= {"solution": found, "solvable": np.isfinite(found).all()}
                rows.append(row | {"visible": _is_visible(order.body, placement)})
        return entry_of(rows, planning, time.process_time() - started - planning)

    def simulator(self) -> "Simulator":
        from grasp_sim.simulator import Simulator  # Only workers need PyBullet.

        return Simulator(self.setup.gripper, self.setup.physics, self.motion)

    def choose(self, scene: Scene, seed: int) -> Choice:
        """Ask the planner."""
        sensor, gripper = Sensor(scene, seed, self.cameras), self.setup.gripper
        poses, scores = self.planner(sensor, gripper)
        i, views = 0, "\n".join(sensor.asked)
        if not len(poses):
            return Choice(NO_POSE, np.nan, 0, seed, views)
        if self.choice == "random":
            i = int(np.random.default_rng([seed, 2]).integers(len(poses)))
        elif self.choice == "free":
            i = int(np.argmin(collides(scene, gripper, poses)))
        return Choice(poses[i], scores[i], len(poses), seed, views)

    def _run(self, simulator: "Simulator", scene: Scene, choice: Choice) -> dict[str, Any]:
        if not choice.offered:
            return {"outcome": "none", "collides": False, "chance": 0.0}
        pick = simulator.pick(scene, choice.pose)
        fast = FastSimulator(self.setup.gripper, self.setup.physics, self.motion)
        chance, _ = chances(fast, scene, choice.pose[None], self.trials, np.array([pick.kept]))
        return {"outcome": pick.outcome, "collides": pick.collides, "chance": float(chance[0])}

    def _solution(self, order: Order, resting: Floats, pick: Entry) -> Floats:
        """A grasp with a high chance, in the object frame: the planner's own, if it is one."""
        if pick["outcome"] == "kept" and pick["chance"] >= SOLVED:
            return pick["pose"]
        if not self.solves:
            return NO_POSE
        known = _solutions(order.id, order.body.mass, self.setup, self.motion)
        if (face := resting.tobytes()) not in known:
            found = solution(order.body, self.setup, resting, SOLVED, self.motion)
            known[face] = NO_POSE if found is None else found
        return known[face]


def placed(order: Order, number: int, hull: Hull, seed: int) -> tuple[Floats, Floats, int]:
    """A resting pose; the same, turned and moved off the origin; and the scene's seed."""
    rng = np.random.default_rng([seed, zlib.crc32(order.id.encode()), order.stream, number])
    resting = hull.drop(rng)
    return resting, *moved_on_table(resting, rng)


def moved_on_table(resting: Floats, rng: np.random.Generator) -> tuple[Floats, int]:
    """Returns a resting pose that is turned and moved off the origin, and a seed for its scene."""
    turn = rotation_matrix(rng.uniform(0, 2 * np.pi), (0, 0, 1))
    shift = translation_matrix((*rng.uniform(-OFFSET, OFFSET, 2), 0))
    return shift @ turn @ resting, int(rng.integers(2**31))


def entry_of(rows: Sequence[Mapping[str, Any]], planning: float, picking: float) -> Entry:
    arrays = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return arrays | {"planner_seconds": planning, "pick_seconds": picking}


@lru_cache(maxsize=256)
def _solutions(*_object_and_rules: Hashable) -> dict[bytes, Floats]:
    """A worker's memory of a grasp that works, for each face on which an object has rested."""
    return {}


def _is_visible(body: Body, placement: Floats) -> bool:
    sides = np.ptp(body.vertices @ placement[:3, :3].T, axis=0)
    return bool(min(sides[2], sides[:2].max()) >= VISIBLE)


@dataclass
class Picking:
    """Hands orders to the workers. One that the journal holds is not run again."""

    picker: Picker
    workers: Workers
    journal: Journal
    cost: PickCost = field(default_factory=PickCost)
    on_picks: Callable[[int], object] = lambda _: None
    """Told how many more picks are done."""

    @property
    def who(self) -> str:
        return f"the planner {self.picker.planner.name}"

    def each(self, bodies: Mapping[str, Body], stream: int, count: int) -> list[Picks]:
        """The first `count` picks of each body, which is given by its id."""
        done = self(orders_of(bodies, stream, count))
        jobs = len(done) // max(len(bodies), 1)
        return [Picks.joined(done[i * jobs : (i + 1) * jobs]) for i in range(len(bodies))]

    def __call__(self, orders: Sequence[Order]) -> list[Picks]:
        def count(entry: Entry) -> None:
            self.cost.add(entry)
            self.on_picks(len(entry["outcome"]))

        jobs = {order.key: order for order in orders}
        done = journalled(self.picker, jobs, self.workers, self.journal, self.who, count)
        return [Picks.from_arrays(done[order.key]) for order in orders]


def orders_of(bodies: Mapping[str, Body], stream: int, count: int) -> list[Order]:
    chunks = [range(count)[i : i + PICKS_A_JOB] for i in range(0, count, PICKS_A_JOB)]
    return [Order(*item, stream, numbers) for item in bodies.items() for numbers in chunks]


def journalled(
    function: Callable[[Any], Entry],
    jobs: Mapping[str, Any],
    workers: Workers,
    journal: Journal,
    who: str,
    on_done: Callable[[Entry], object],
) -> dict[str, Entry]:
    """Each job's entry by its key, from the journal or else from the workers."""
    done = {key: entry for key in jobs if (entry := journal.get(key))}
    for entry in done.values():
        on_done(entry)
    todo = [key for key in jobs if key not in done]
    for i, result in workers(function, [jobs[key] for key in todo]):
        if isinstance(result, Failure):  # It may be the planner's doing, and so is no result.
            raise PlannerError(f"{who} could not be run on {todo[i]}: {result.reason}")
        journal.put(todo[i], result)
        on_done(result)
        done[todo[i]] = result
    return done
