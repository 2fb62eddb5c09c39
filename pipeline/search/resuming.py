"""Refuses to go on with a build whose parts, fitness or planner are no longer what they were.

No hash sees all that a user's code depends on, so a few stored results are made again.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from grasp_data import GraspObject, open_generation

from ..errors import BuildError
from ..evaluate.picking import Picker
from ..evaluate.repeating import StoredPick, differences
from ..evaluate.replays import stored_body, stored_solid
from ..evaluate.simulation import id_of
from ..evaluate.sweeper import Sweeper
from ..planners.calling import Planner
from ..runtime.isolation import Failure
from ..runtime.store import Store
from ..runtime.workers import Workers
from .genomes import ShapeSpace
from .objective import Objective

REPEATED_OBJECTS = 4
"""The number of stored objects whose fitness or picks are made again."""
REPEATED_PICKS = 8
"""The most picks of those objects that are planned again."""


@dataclass(frozen=True)
class Inputs:
    """What decides a build's data, beside its settings."""

    space: ShapeSpace
    sweeper: Sweeper
    planner: Planner | None

    @property
    def record(self) -> dict[str, Any]:
        """A description of these, which each generation or shard stores as `made_with`."""
        kind = type(self.sweeper.objective)
        space = self.space
        return {
            "parts": {id_of(space.solid(g)): space.fields(g)["names"][0] for g in space.given},
            "fitness": "" if kind is Objective else kind.__qualname__,
            "planner_code": self.planner.code if self.planner else "",
        }

    def check(self, store: Store, workers: Workers) -> None:
        """Refuses to add to data that was made with other inputs."""
        if not store.manifest.entries:
            self._check_journal(store)
        elif change := next(self._changes(store, workers), None):
            raise BuildError(
                f"{store.folder} cannot go on: {change}. Put that back, or choose another --out, "
                f"where --start-from {store.folder} takes over objects that are not variants"
            )

    def _check_journal(self, store: Store) -> None:
        """Empties the journal of a build that has stored nothing yet, if the inputs may differ.

        A user's code is always taken to differ, since there is no stored result to test it by.
        """
        record = self.record
        entry = {"record": json.dumps(record)}
        has_users_code = record["fitness"] or (self.planner and not self.planner.built_in)
        if has_users_code or store.journal.get("made-with") != entry:
            store.journal.clear()
            store.journal.put("made-with", entry)

    def _changes(self, store: Store, workers: Workers) -> Iterator[str]:
        """Yields a phrase for each change since the last stored data. Cheap checks come first."""
        now = self.record
        before = store.manifest.entries[-1].stats["made_with"]
        if ids := now["parts"].keys() ^ before["parts"].keys():
            files = {(now["parts"] | before["parts"])[id_] for id_ in ids}
            yield f"these parts were edited, added or removed: {', '.join(sorted(files))}"
        if now["fitness"] != before["fitness"]:
            was, new = (record["fitness"] or "the default" for record in (before, now))
            yield f"its fitness was {was}, and is now {new}"

        with open_generation(store.folder) as last:
            objects = [last[i] for i in range(min(REPEATED_OBJECTS, len(last)))]
        if now["fitness"]:
            yield from self._changed_fitnesses(objects, workers)
        if self.planner:
            picker = Picker(self.planner, self.sweeper.setup)
            edited = now["planner_code"] != before["planner_code"]
            for pick in differences(picker, _picks_of(objects), REPEATED_PICKS, workers):
                # A random planner differs every time, so it has changed only if its code has.
                if pick.is_repeatable or edited:
                    yield f"the planner has changed, and picks {pick.name} otherwise"

    def _changed_fitnesses(self, objects: list[GraspObject], workers: Workers) -> Iterator[str]:
        """Evaluates stored objects again, and yields a phrase for each whose fitness differs."""
        jobs = [(stored_solid(o), math.inf) for o in objects]
        for i, result in workers(self.sweeper.evaluate, jobs):
            o = objects[i]
            again = math.nan if isinstance(result, Failure) else result.fitness
            if not math.isclose(again, o.fitness):
                yield f"the fitness gave object {o.id} {o.fitness:g}, and now gives {again:g}"


def _picks_of(objects: list[GraspObject]) -> list[StoredPick]:
    """Returns the first pick of every object, then the second of each, and so on."""
    return [
        StoredPick.of_object(o.id, stored_body(o), o.picks, row)
        for row in range(REPEATED_PICKS)
        for o in objects
        if o.picks and row < len(o.picks.seed)
    ]
