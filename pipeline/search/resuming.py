"""Refuses to go on with a build whose parts, fitness or planner are no longer what they were.

No hash sees all that a user's code depends on, so a few stored results are made again.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from grasp_data import GraspObject, open_generation
from grasp_data.picks import Picks
from grasp_sim import Scene

from ..errors import BuildError, PlannerError
from ..evaluate.picking import Picker
from ..evaluate.replays import stored_body, stored_solid
from ..evaluate.simulation import id_of
from ..evaluate.sweeper import Sweeper
from ..planners.calling import Planner
from ..runtime.isolation import Failure
from ..runtime.store import Store
from ..runtime.workers import Workers
from .genomes import ShapeSpace
from .objective import Objective

OBJECTS, PICKS = 4, 2
"""How many stored objects are tried again, and how many picks of each."""


@dataclass(frozen=True)
class Inputs:
    """What decides a build's data, beside its settings."""

    space: ShapeSpace
    sweeper: Sweeper
    planner: Planner | None

    @property
    def record(self) -> dict[str, Any]:
        """Each generation's or shard's figures keep this, as `made_with`."""
        kind, space = type(self.sweeper.objective), self.space
        return {
            "parts": {id_of(space.solid(g)): space.fields(g)["names"][0] for g in space.given},
            "fitness": "" if kind is Objective else kind.__qualname__,
            "planner_code": self.planner.code if self.planner else "",
        }

    def check(self, store: Store, workers: Workers) -> None:
        record = self.record
        if not store.manifest.entries:
            kept, text = store.journal.get("made-with"), json.dumps(record)
            theirs = record["fitness"] or (self.planner and not self.planner.built_in)
            if theirs or kept != {"record": text}:
                store.journal.clear()  # Nothing is stored that could vouch for it.
                store.journal.put("made-with", {"record": text})
            return
        if change := next(self._changes(store, record, workers), None):
            raise BuildError(
                f"{store.folder} cannot go on: {change}. Put that back, or choose another --out, "
                f"where --start-from {store.folder} takes over objects that are not variants"
            )

    def _changes(self, store: Store, now: dict[str, Any], workers: Workers) -> Iterator[str]:
        before = store.manifest.entries[-1].stats.get("made_with", now)
        if ids := now["parts"].keys() ^ before["parts"].keys():
            files = {(now["parts"] | before["parts"])[id_] for id_ in ids}
            yield f"these parts were edited, added or removed: {', '.join(sorted(files))}"
        if now["fitness"] != before["fitness"]:
            was, new = (record["fitness"] or "the default" for record in (before, now))
            yield f"its fitness was {was}, and is now {new}"
        with open_generation(store.folder) as last:
            objects = [last[i] for i in range(min(OBJECTS, len(last)))]
        if now["fitness"]:
            jobs = [(stored_solid(o), math.inf) for o in objects]
            for i, done in workers(self.sweeper.evaluate, jobs):
                again, o = math.nan if isinstance(done, Failure) else done.fitness, objects[i]
                if not math.isclose(again, o.fitness):
                    yield f"the fitness gave object {o.id} {o.fitness:g}, and now gives {again:g}"
        if self.planner:
            edited = now["planner_code"] != before["planner_code"]
            replay = partial(_picks_otherwise, Picker(self.planner, self.sweeper.setup), edited)
            for i, differs in workers(replay, objects):
                if isinstance(differs, Failure):
                    raise PlannerError(f"the planner {self.planner.name} fails: {differs.reason}")
                if differs:
                    yield f"the planner has changed, and picks object {objects[i].id} otherwise"


def _picks_otherwise(picker: Picker, edited: bool, o: GraspObject) -> bool:
    """Of a planner that does not repeat itself, only its code can tell."""
    assert o.picks
    stored: Picks = o.picks
    for row in np.argsort(stored.offered == 0, kind="stable")[:PICKS]:
        scene, seed = Scene.of(stored_body(o), stored.placement[row]), int(stored.seed[row])
        pose = picker.choose(scene, seed).pose
        if not _same(pose, stored.placement[row] @ stored.pose[row]):
            return edited or all(_same(pose, picker.choose(scene, seed).pose) for _ in range(3))
    return False


def _same(pose: np.ndarray, other: np.ndarray) -> bool:
    return np.allclose(pose, other, atol=1e-4, equal_nan=True)
