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
from ..runtime.cached_map import cached_map
from ..runtime.isolation import Failure
from ..runtime.journal import Entry, Journal
from ..runtime.workers import Workers

if TYPE_CHECKING:
    from grasp_sim.simulator import Simulator

# Placements come in separate random streams, so that no figure is from one that a search has used.
SEARCH = 0
"""The stream of the placements by which a search ranks objects."""
STORED = 1
"""The stream of the placements whose picks are stored with a set."""
BENCH = 2
"""The stream of the placements on which planners are measured."""

MAX_OFFSET = 0.04
"""How far from the origin a centre of mass may be set down, along x and along y, in metres."""
MIN_VISIBLE_SIZE = 0.015
"""An object that is lower or narrower, in metres, is within two cells of the table in a TSDF."""
PICKS_PER_JOB = 10
"""The most picks of one object that a worker runs at a time."""
NO_POSE = np.full((4, 4), np.nan)
"""Stands in for a pose where there is no grasp."""


@dataclass(frozen=True, eq=False)
class Order:
    """Asks for picks of one object. Each stream has an endless sequence of its placements."""

    id: str
    body: Body
    stream: int
    numbers: range
    """The placements that are wanted, by their numbers in the stream."""

    @property
    def key(self) -> str:
        """The name under which a journal keeps these picks."""
        return f"picks-{self.id}-{self.stream}-{self.numbers.start}-{self.numbers.stop}"


@dataclass
class PickCost:
    """What the workers have spent on picks. Times are CPU seconds."""

    picks: int = 0
    planner_seconds: float = 0.0
    """The time of the planner, with that of rendering the views that it asked for."""
    pick_seconds: float = 0.0
    """The time of the rest: placing, lifting, and finding a grasp that works."""

    def add(self, entry: Entry) -> None:
        """Counts one job's picks."""
        self.picks += len(entry["outcome"])
        self.planner_seconds += entry["planner_seconds"]
        self.pick_seconds += entry["pick_seconds"]


class Choice(NamedTuple):
    """The one of a planner's grasps that is to be run."""

    pose: Floats
    """(4, 4) hand frame to table frame. It and the `score` are NaN if no grasp was offered."""
    score: float
    offered: int
    """The number of grasps that the planner returned."""
    seed: int
    """The seed from which the planner's views were rendered."""
    views: str
    """What the planner asked to see, as a line of JSON for each view."""


@dataclass(frozen=True)
class Picker:
    """Lets a planner pick an object that lies alone on a table. This runs in a worker."""

    planner: Planner
    setup: Setup
    solves: bool = True
    """Whether to look for a grasp that works, where the planner's may not."""
    cameras: Cameras = field(default_factory=Cameras)
    motion: Motion = ROBOT
    choice: Literal["free", "best", "random"] = "best"
    """Which grasp is run. `free` is the best-scored that is collision-free, or else the best."""
    trials: int = MOST_TRIALS
    """The most perturbed trials behind a chance. With none, a kept pick has 1 and any other 0."""

    def __call__(self, order: Order) -> Entry:
        """Runs the order's picks, and returns the arrays of their `Picks` and their times."""
        self.planner.load()
        started = time.process_time()
        planner_seconds = 0.0
        hull = Hull(order.body)
        rows = []
        with self.simulator() as simulator:
            for number in order.numbers:
                resting, placement, seed = placed(order, number, hull, self.setup.seed)
                scene = Scene.of(order.body, placement)
                planning_started = time.process_time()
                choice = self.choose(scene, seed)
                planner_seconds += time.process_time() - planning_started

                row = choice._asdict() | self._run(simulator, scene, choice)
                row["placement"] = placement
                row["pose"] = np.linalg.inv(placement) @ choice.pose  # In the object frame.
                row["solution"] = self._solution(order, resting, row)
                row["solvable"] = np.isfinite(row["solution"]).all()
                row["visible"] = _is_visible(order.body, placement)
                rows.append(row)
        return entry_of(rows, planner_seconds, time.process_time() - started - planner_seconds)

    def simulator(self) -> "Simulator":
        """Opens the PyBullet simulator in which the picks are run."""
        from grasp_sim.simulator import Simulator  # Only workers need PyBullet.

        return Simulator(self.setup.gripper, self.setup.physics, self.motion)

    def choose(self, scene: Scene, seed: int) -> Choice:
        """Shows the planner a scene, and chooses one of the grasps that it offers."""
        sensor = Sensor(scene, seed, self.cameras)
        poses, scores = self.planner(sensor, self.setup.gripper)
        views = "\n".join(sensor.asked)
        if not len(poses):
            return Choice(NO_POSE, np.nan, 0, seed, views)
        chosen = 0  # The grasps come with the best first.
        if self.choice == "random":
            chosen = int(np.random.default_rng([seed, 2]).integers(len(poses)))
        elif self.choice == "free":
            chosen = int(np.argmin(collides(scene, self.setup.gripper, poses)))
        return Choice(poses[chosen], scores[chosen], len(poses), seed, views)

    def _run(self, simulator: "Simulator", scene: Scene, choice: Choice) -> dict[str, Any]:
        """Runs the grasp in PyBullet, and estimates its chance on the fast engine."""
        if not choice.offered:
            return {"outcome": "none", "collides": False, "chance": 0.0}
        pick = simulator.pick(scene, choice.pose)
        fast = FastSimulator(self.setup.gripper, self.setup.physics, self.motion)
        chance, _ = chances(fast, scene, choice.pose[None], self.trials, np.array([pick.kept]))
        return {"outcome": pick.outcome, "collides": pick.collides, "chance": float(chance[0])}

    def _solution(self, order: Order, resting: Floats, pick: Entry) -> Floats:
        """Returns a grasp with a high chance in the object frame, or `NO_POSE` if none is found.

        It is the planner's own grasp, if that will do.
        """
        if pick["outcome"] == "kept" and pick["chance"] >= SOLVED:
            return pick["pose"]
        if not self.solves:
            return NO_POSE
        known = _known_solutions(order.id, order.body.mass, self.setup, self.motion)
        key = resting.tobytes()
        if key not in known:
            found = solution(order.body, self.setup, resting, SOLVED, self.motion)
            known[key] = NO_POSE if found is None else found
        return known[key]


def placed(order: Order, number: int, hull: Hull, seed: int) -> tuple[Floats, Floats, int]:
    """Draws placement `number` of the order's object.

    It returns the resting pose, that pose turned and moved off the origin, and the scene's seed.
    """
    rng = np.random.default_rng([seed, zlib.crc32(order.id.encode()), order.stream, number])
    resting = hull.drop(rng)
    return resting, *moved_on_table(resting, rng)


def moved_on_table(resting: Floats, rng: np.random.Generator) -> tuple[Floats, int]:
    """Returns a resting pose that is turned and moved off the origin, and a seed for its scene."""
    turn = rotation_matrix(rng.uniform(0, 2 * np.pi), (0, 0, 1))
    shift = translation_matrix((*rng.uniform(-MAX_OFFSET, MAX_OFFSET, 2), 0))
    return shift @ turn @ resting, int(rng.integers(2**31))


def entry_of(
    rows: Sequence[Mapping[str, Any]], planner_seconds: float, pick_seconds: float
) -> Entry:
    """Stacks the fields of several picks into arrays, and adds the CPU time that they took."""
    arrays = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return arrays | {"planner_seconds": planner_seconds, "pick_seconds": pick_seconds}


@lru_cache(maxsize=256)
def _known_solutions(*_object_and_rules: Hashable) -> dict[bytes, Floats]:
    """Returns the table in which this worker remembers an object's solutions, by resting pose."""
    return {}


def _is_visible(body: Body, placement: Floats) -> bool:
    """Says whether a placed body is tall and wide enough to be told from the table."""
    length, width, height = np.ptp(body.vertices @ placement[:3, :3].T, axis=0)
    return bool(min(height, max(length, width)) >= MIN_VISIBLE_SIZE)


@dataclass
class Picking:
    """Hands picks to the workers. Those that the journal holds are not run again."""

    picker: Picker
    workers: Workers
    journal: Journal
    cost: PickCost = field(default_factory=PickCost)
    on_picks: Callable[[int], object] = lambda _: None
    """It is called with the number of picks in each job that ends."""

    @property
    def who(self) -> str:
        """The words by which a message names the planner."""
        return f"the planner {self.picker.planner.name}"

    def each(self, bodies: Mapping[str, Body], stream: int, count: int) -> list[Picks]:
        """Returns the first `count` picks in a stream for each body. The keys are their ids."""
        done = self(orders_of(bodies, stream, count))
        per_body = len(done) // max(len(bodies), 1)
        return [Picks.joined(done[i * per_body : (i + 1) * per_body]) for i in range(len(bodies))]

    def __call__(self, orders: Sequence[Order]) -> list[Picks]:
        """Returns the picks of each order."""

        def count(entry: Entry) -> None:
            self.cost.add(entry)
            self.on_picks(len(entry["outcome"]))

        jobs = {order.key: order for order in orders}
        done = journalled(self.picker, jobs, self.workers, self.journal, self.who, count)
        return [Picks.from_arrays(done[order.key]) for order in orders]


def orders_of(bodies: Mapping[str, Body], stream: int, count: int) -> list[Order]:
    """Divides the first `count` placements of each body into orders of a worker's size."""
    chunks = [range(count)[i : i + PICKS_PER_JOB] for i in range(0, count, PICKS_PER_JOB)]
    return [Order(id_, body, stream, numbers) for id_, body in bodies.items() for numbers in chunks]


def journalled(
    function: Callable[[Any], Entry],
    jobs: Mapping[str, Any],
    workers: Workers,
    journal: Journal,
    who: str,
    on_done: Callable[[Entry], object],
) -> dict[str, Entry]:
    """Runs jobs that call a planner through `cached_map`, and returns their entries by their keys.

    `on_done` is called with each entry. A job that keeps failing may be the planner's doing, so it
    stops the run with an error that blames `who`.
    """
    done = {}
    for key, result in cached_map(function, jobs, workers, journal):
        if isinstance(result, Failure):
            raise PlannerError(f"{who} could not be run on {key}: {result.reason}")
        on_done(result)
        done[key] = result
    return done
