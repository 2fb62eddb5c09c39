"""What a grasp must survive, and the ways in which it can fail."""

import math
from dataclasses import dataclass
from enum import IntEnum

LOAD_DIRECTIONS = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))
"""The loads of the `shake` protocol in their order, in the hand frame."""

GRAVITY = 9.81

LOAD_SECONDS = 0.2
"""How long each load acts. A load 2% past what friction bears moves an object 5 mm in this time."""


@dataclass(frozen=True)
class Physics:
    """The numbers that both protocols share."""

    friction: float = 0.5
    """Coulomb coefficient of the finger-object pair."""
    acceleration: float = 1.5 * GRAVITY
    """The load. On a table it is gravity plus the lift's acceleration."""
    max_shift: float = 0.005
    """How far the centre of mass may move from where it was before the fingers closed."""
    max_turn: float = math.radians(10)


class Outcome(IntEnum):
    """How a trial ended. The values are stored in files: add to them, never renumber."""

    HELD = 0
    SHIFTED_ON_CLOSING = 1
    TURNED_ON_CLOSING = 2
    SHIFTED_UNDER_LOAD = 3
    TURNED_UNDER_LOAD = 4
    LOST_CONTACT = 5
