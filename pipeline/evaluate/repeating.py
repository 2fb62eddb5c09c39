"""Checks, before a run resumes, that its planner still makes the picks that are stored.

No hash sees all that a user's code depends on, so a few stored picks are planned again.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from grasp_data.picks import Picks
from grasp_data.records import Floats
from grasp_sim import Body, Scene

from ..errors import PlannerError
from ..runtime.isolation import Failure
from ..runtime.workers import Workers
from .picking import Choice, Picker

TOLERANCE = 1e-4
"""Two picks are the same if no entry of their poses or their scores differs by more."""
REPEATS = 3
"""How often a pick that differs is planned once more, to tell a random planner from a new one."""


@dataclass(frozen=True, eq=False)
class StoredPick:
    """A pick that a planner has made, with all that it takes to ask for it again."""

    name: str
    """The words by which a message names it."""
    scene: Callable[[], Scene]
    """Makes its scene. This runs in a worker."""
    seed: int
    pose: Floats
    """(4, 4) hand frame to table frame. It and the `score` are NaN if no grasp was offered."""
    score: float

    @classmethod
    def of_object(cls, id_: str, body: Body, picks: Picks, row: int) -> Self:
        """Takes one of the picks of an object that lay alone."""
        placement = picks.placement[row]
        scene = partial(Scene.of, body, placement)
        pose = placement @ picks.pose[row]
        return cls(f"object {id_}", scene, int(picks.seed[row]), pose, float(picks.score[row]))


class Difference(NamedTuple):
    """A stored pick that the planner now makes otherwise."""

    name: str
    is_repeatable: bool
    """Whether the new pick is the same each time. If not, the planner may only be a random one."""


def differences(
    picker: Picker, stored: Sequence[StoredPick], most: int, workers: Workers
) -> Iterator[Difference]:
    """Plans up to `most` of the stored picks again, and yields those that come out otherwise.

    Picks in which a grasp was offered are preferred, since they tell more.
    """
    chosen = sorted(stored, key=lambda pick: bool(np.isnan(pick.pose).any()))[:most]
    for _, result in workers(partial(_difference, picker), chosen):
        if isinstance(result, Failure):
            raise PlannerError(f"the planner {picker.planner.name} fails: {result.reason}")
        if result:
            yield result


def _difference(picker: Picker, stored: StoredPick) -> Difference | None:
    scene = stored.scene()
    now = picker.choose(scene, stored.seed)
    if _are_same(now, stored):
        return None
    repeats = (picker.choose(scene, stored.seed) for _ in range(REPEATS))
    return Difference(stored.name, all(_are_same(now, again) for again in repeats))


def _are_same(choice: Choice, other: Choice | StoredPick) -> bool:
    ours, theirs = (np.append(pick.pose, pick.score) for pick in (choice, other))
    return np.allclose(ours, theirs, atol=TOLERANCE, equal_nan=True)
