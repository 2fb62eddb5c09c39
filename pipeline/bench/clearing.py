"""Lets a planner clear a scene, pick by pick."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from grasp_data.mesh import Bools, Floats, Ints
from grasp_sim.clutter import Clutter, Layout

from ..evaluate.picking import NO_POSE, Choice, Picker, entry_of
from ..runtime.journal import Entry
from .drawing import Draw
from .targets import NO_BODY, aimed_at, is_liftable

if TYPE_CHECKING:
    from grasp_sim.simulator import Simulator

_SINGLE_OBJECT_FIELDS = {
    "placement": np.eye(4),
    "solvable": False,
    "solution": NO_POSE,
    "visible": True,
}
"""Fillers for the fields of `Picks` that have a meaning only for an object on its own."""
_known_liftable: dict[Hashable, bool] = {}
"""A worker's memory of the bodies that it has tried alone, since they recur in many scenes."""


@dataclass(frozen=True, eq=False)
class Round:
    """The record of a planner's A attempts to clear one scene of N bodies."""

    objects: Ints
    """(N,) each body's index in the benchmark's objects."""
    scales: Floats
    """(N,) the factor on each body's size."""
    walls: Floats
    """(W, 6) each wall's centre and half extents."""
    poses: Floats
    """(A, N, 4, 4) each body's placement before each attempt, or NaN once it has gone."""
    taken: Ints
    """(A,) the body that each attempt lifted, or -1."""
    lost: Ints
    """(A,) how many bodies each attempt threw out of the workspace."""
    target: Ints
    """(A,) the body that each attempt lifted or was aimed at, or -1."""
    liftable: Bools | None = None
    """(N,) whether some grasp lifts each body when it lies alone. Older results do not say."""


@dataclass(frozen=True)
class Clearer:
    """Lets a planner pick from one scene, until no body is left or no grasp is offered.

    This runs in a worker.
    """

    picker: Picker
    failures: int
    """It also stops after this many failed attempts in a row."""

    def __call__(self, draw: Draw) -> Entry:
        """Returns the fields of a `Round` and of its `Picks`, with poses in the table frame."""
        self.picker.planner.load()
        rng = np.random.default_rng([draw.seed, 1])
        rows: list[dict[str, Any]] = []
        planning_seconds = 0.0
        failures_in_a_row = 0
        with self.picker.simulator() as simulator:
            made = draw.make(simulator)
            # Here `rows` holds each remaining body's index in the scene as it was made.
            left = replace(made, rows=np.arange(len(made.rows)))
            started = time.process_time()
            while len(left.rows) and failures_in_a_row < self.failures:
                poses = np.full_like(made.scene.poses, np.nan)
                poses[left.rows] = left.scene.poses
                planning_started = time.process_time()
                choice = self.picker.choose(left.scene, int(rng.integers(2**31)))
                planning_seconds += time.process_time() - planning_started

                result, left = _attempt(simulator, left, choice, draw.layout)
                rows.append(choice._asdict() | result | {"poses": poses} | _SINGLE_OBJECT_FIELDS)
                failures_in_a_row = 0 if result["outcome"] == "kept" else failures_in_a_row + 1
                if not choice.offered:
                    break
            taken = {row["taken"] for row in rows}
            liftable = [
                body in taken or self._lifts_alone(simulator, draw, made, body)
                for body in range(len(made.rows))
            ]
        picking_seconds = time.process_time() - started - planning_seconds
        entry = entry_of(rows, planning_seconds, picking_seconds)
        return entry | {
            "chance": (entry["outcome"] == "kept").astype(float),
            "objects": draw.rows[made.rows],
            "scales": made.scales,
            "walls": np.reshape(made.scene.walls, (-1, 6)),
            "liftable": np.array(liftable),
        }

    def _lifts_alone(self, simulator: "Simulator", draw: Draw, made: Clutter, index: int) -> bool:
        """Says whether some grasp lifts one of the scene's bodies when it lies alone."""
        body = made.scene.bodies[index]
        setup = self.picker.setup
        name = draw.objects[made.rows[index]].id
        key = name, made.scales[index], body.mass, setup, self.picker.motion
        if key not in _known_liftable:
            _known_liftable[key] = is_liftable(body, setup, simulator.motion)
        return _known_liftable[key]


def _attempt(
    simulator: "Simulator", before: Clutter, choice: Choice, layout: Layout
) -> tuple[dict[str, Any], Clutter]:
    """Runs one grasp, and returns what came of it and the scene once it is at rest again.

    An attempt in which the solver diverges leaves the scene as it was.
    """
    from grasp_sim.client import SimulationError

    result = {"outcome": "none", "collides": False, "taken": NO_BODY, "target": NO_BODY, "lost": 0}
    if not choice.offered:
        return result, before
    pick = simulator.pick(before.scene, choice.pose)
    body = pick.body if pick.kept else aimed_at(before.scene, simulator.gripper, choice.pose)
    target = NO_BODY if body == NO_BODY else before.rows[body]
    result |= {"outcome": pick.outcome, "collides": pick.collides, "target": target}
    if pick.outcome == "diverged" or pick.scene is before.scene:
        return result, before
    left = replace(before, scene=pick.scene).without([pick.body] if pick.kept else [])
    try:
        after = left.settled(simulator, layout)
    except SimulationError:
        return result | {"outcome": "diverged"}, before
    taken = target if pick.kept else NO_BODY
    return result | {"taken": taken, "lost": len(left.rows) - len(after.rows)}, after
