"""The record of a trial, and the rules by which both engines reach its verdict."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grasp_sim.arrays import Floats
from grasp_sim.compiling import inlined
from grasp_sim.protocol import Outcome

HOLDING_SPEED = 0.1
"""Fingers that move more slowly than this, in m/s, still have hold of something."""
SWUNG_ANGLE = math.radians(25)
"""An object that turned this far in the grip, in radians, has swung out and not slid out."""
STILL_PACE = 0.1
"""A body that moves more slowly than this, in the units of `Physics.creep`, has settled."""
SLOW_PACE = 2.0
"""Under this pace a body has settled if it is slowing down. A slip starts slowly too."""


class EngineId(IntEnum):
    """Which simulator ran a trial. The values are stored in files."""

    PYBULLET = 0
    FAST = 1


TRIAL = np.dtype(
    [
        # Both fingers still press on the object after the last load.
        ("kept", "?"),
        # It is kept, and never moved past `max_shift` or `max_turn`.
        ("steady", "?"),
        # The open gripper touches something on its way in from afar, whatever comes of it.
        ("collides", "?"),
        # An `Outcome`: how the object left; or if it is kept, the first limit that it passed.
        ("outcome", "u1"),
        # An `EngineId`.
        ("engine", "u1"),
        # Which body of the scene is kept, or -1.
        ("body", "i4"),
        # How many other bodies were lifted along with it.
        ("passengers", "i4"),
        # The gap between the fingers' first contacts. This and the rest are NaN if there were none.
        ("width", "f8"),
        # The greatest motion from the starting pose, in metres and radians.
        ("shift", "f8"),
        ("turn", "f8"),
        # The greatest turn while the fingers still had hold of the object.
        ("turn_in_grip", "f8"),
        # The net shift and turn over the closing, and then over the loads.
        ("motion", "f8", (2, 2)),
    ],
    align=True,
)
"""The fields of a trial's record."""

Trial = Any
"""One `TRIAL` record."""
Trials = Any
"""A record array with a `TRIAL` for each grasp, so that `trials.kept` is an array of booleans."""


class Frame(NamedTuple):
    """One moment of a trial, with its poses in the scene's frame."""

    bodies: Floats
    gripper: Floats
    opening: float
    """How far each finger is from the middle, in metres."""
    seconds: float
    """The time since the frame before."""
    phase: str


def untried(collides: NDArray[np.bool_], engine: EngineId) -> Trials:
    """Makes the records of grasps whose fingers have closed on nothing, at least so far."""
    trials = np.zeros(len(collides), TRIAL)
    trials["collides"] = collides
    trials["engine"] = engine
    trials["body"] = -1
    trials["outcome"] = np.where(collides, Outcome.COLLIDES, Outcome.MISSES)
    for name in ("width", "shift", "turn", "turn_in_grip", "motion"):
        trials[name] = np.nan
    return trials.view(np.recarray)


def pick_outcomes(trials: Trials) -> NDArray[np.str_]:
    """Names each trial's outcome as a pick does, where every success is `kept`."""
    names = np.array([outcome.name.lower() for outcome in Outcome])
    return np.where(trials.kept, "kept", names[trials.outcome]).astype("U12")


@inlined
def has_settled(pace: float, pace_before: float) -> bool:
    """Says whether a phase may end early. A pace is a speed in the units of `Physics.creep`."""
    return pace < STILL_PACE or pace < min(SLOW_PACE, pace_before)


@inlined
def begin(trial: Trial) -> None:
    """Starts to follow an object, as the fingers start to close on it."""
    trial["outcome"] = Outcome.HELD.value
    trial["shift"] = trial["turn"] = trial["turn_in_grip"] = 0.0


@inlined
def observe(
    trial: Trial,
    motion: tuple[float, float],
    limits: tuple[float, float],
    finger_speed: float,
    loaded: bool,
) -> None:
    """Takes note of the object's shift and turn from where it began. `limits` are their most."""
    shift, turn = motion
    trial["shift"] = max(trial["shift"], shift)
    trial["turn"] = max(trial["turn"], turn)
    if finger_speed < HOLDING_SPEED:
        trial["turn_in_grip"] = trial["turn"]
    if trial["outcome"] != Outcome.HELD.value:
        return
    if turn > limits[1]:
        trial["outcome"] = (
            Outcome.TURNED_UNDER_LOAD.value if loaded else Outcome.TURNED_ON_CLOSING.value
        )
    elif shift > limits[0]:
        trial["outcome"] = (
            Outcome.SHIFTED_UNDER_LOAD.value if loaded else Outcome.SHIFTED_ON_CLOSING.value
        )


@inlined
def conclude(trial: Trial, kept: bool, loaded: bool, body: int) -> None:
    """Gives the verdict on a trial whose `motion` is filled in. `loaded` says that a load began."""
    trial["kept"] = kept
    trial["steady"] = kept and trial["outcome"] == Outcome.HELD.value
    if kept:
        trial["body"] = body
    elif not loaded:
        trial["outcome"] = Outcome.SQUEEZED_OUT.value
    elif trial["turn_in_grip"] - trial["motion"][0, 1] > SWUNG_ANGLE:
        trial["outcome"] = Outcome.SWUNG_OUT.value
    else:
        trial["outcome"] = Outcome.SLID_OUT.value
