"""The protocol of a trial: how the gripper moves, and the loads that a grasp must bear.

Both engines take it from here. `trial.py` has the verdicts, and `clearance.py` the approach.
"""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.body import Body

LOAD_DIRECTIONS = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))
"""The loads of the `shake` protocol in their order, in the hand frame."""

GRAVITY = 9.81
"""The acceleration of gravity, in m/s²."""

LOAD_SECONDS = 0.2
"""How long each load acts. A load 2% past what friction bears moves an object 5 mm in this time."""

TOUCHING_SPEED = 0.1
"""The speed of the arm as it comes in, and of each finger as it closes, in m/s."""

GRIPPING_SPEED = 1.0
"""The most that the fingers reach as they follow an object that slips under load, in m/s."""

STALLED_SPEED = TOUCHING_SPEED / 4
"""An arm that comes in more slowly than this, in m/s, is being held back."""

STALLED_SECONDS = 0.02
"""An arm that has been held back for this long stops pushing."""

SLOWEST_RETREAT = 1.0
"""The longest that the arm takes to draw an object out, in seconds."""

FINGERS_MET = -5e-4
"""A finger this far from the middle, in metres, has passed the other: the gripper is empty."""

FINGER_MASS = 0.1
"""The mass of each finger, in kilograms."""

FINGER_DAMPING = 20.0
"""The damping of each finger's drive, in N s/m."""

WEAK_FORCE = 5.0
"""Under this closing force, in newtons, a finger's mass and damping shrink with the force."""

WRIST_MASS = 0.5
"""The mass that the arm moves along the approach, besides the fingers, in kilograms."""

PATCH_FORCE = 20.0
"""The force at which a rubber pad has the `PATCH_RADIUS`, in newtons."""

PATCH_RADIUS = 0.0034
"""The radius of the circle in which a rubber pad touches a curved surface, in metres."""


@dataclass(frozen=True)
class Physics:
    """The numbers that both protocols share."""

    friction: float = 0.5
    """The coefficient of friction between a pad and an object."""
    acceleration: float = 1.5 * GRAVITY
    """The load, in m/s². On a table it is gravity plus the lift's acceleration."""
    max_shift: float = 0.005
    """How far a steady object's centre of mass may move once the fingers close, in metres."""
    max_turn: float = math.radians(10)
    """How far a steady object may turn, in radians."""
    torsion: float = 0.0
    """The greatest friction torque about a contact's normal over its normal force, in metres."""
    table_friction: float = 0.5
    """The coefficient of friction between an object and the table or a wall."""
    body_friction: float = 0.5
    """The coefficient of friction between two objects."""

    @property
    def creep(self) -> tuple[float, float]:
        """The speeds, in m/s and rad/s, against which an object counts as at rest.

        They would use up the limits in a second, or the default limits if those are tighter, and
        they fall with a load under gravity. Otherwise a slow slip would pass for rest.
        """
        slower = min(max(self.acceleration / GRAVITY, 0.1), 1.0)
        linear = slower * min(self.max_shift, Physics.max_shift)
        angular = slower * min(self.max_turn, Physics.max_turn)
        return linear, angular


@dataclass(frozen=True)
class Motion:
    """How an arm runs a grasp, and how finely that is simulated. Lengths are in metres."""

    standoff: float = 0.1
    """The open gripper starts this far back along its approach. A touch there fails the pick."""
    margin: float = 0.0
    """The incoming gripper counts as touching anything that is this near."""
    push: float = 20.0
    """It comes in until it feels this many newtons. With 0 it stops at the first contact."""
    retreat: float = 0.1
    """How far it moves once it has closed."""
    hold: float = 0.5
    """How many seconds it then holds the object, so that a swinging one can fall or settle."""
    backs_out: float = 0.0
    """Within this angle of straight down, in radians, it retreats along its approach.

    Otherwise it retreats upwards.
    """
    least_width: float = 0.0
    """Fingers that end closer than this count as empty."""
    rate: int = 500
    """PyBullet's steps in a second."""
    iterations: int = 30
    """The iterations of PyBullet's solver in each step."""
    shakes: tuple[tuple[float, float, float], ...] = LOAD_DIRECTIONS
    """The directions in which a floating object is loaded, in the hand frame."""


ROBOT = Motion()
"""The default motion, by which grasps are labelled."""

VGN_MOTION = Motion(
    standoff=0.05, margin=0.002, push=0.0, hold=0.0, backs_out=math.pi / 3, least_width=0.008
)
"""The motion of `execute_grasp` in github.com/ethz-asl/vgn, branch corl2020. There the hand and the
objects are meshes, and each has PyBullet's margin of 1 mm."""


class Load(NamedTuple):
    """One phase after the fingers have closed. Its arrays may have a row for each grasp."""

    name: str
    acceleration: Floats
    """(..., 3) the gravity that the object feels, as seen in the hand frame."""
    seconds: Any


class Retreat(NamedTuple):
    """How an arm draws an object out, speeding up evenly. It may have a row for each grasp."""

    backs_out: Any
    """Whether it goes back along its approach, and not straight up."""
    direction: Floats
    """(..., 3) the direction of the retreat, in the hand frame."""
    gravity: Floats
    """(..., 3) the gravity during it, in the hand frame."""
    acceleration: float
    seconds: float


def retreat_of(physics: Physics, motion: Motion, up: Floats) -> Retreat:
    """Plans the retreat of a gripper in whose frame the table's normal is `up` (..., 3)."""
    backs_out = (-up[..., 2] > math.cos(motion.backs_out)) & (motion.backs_out > 0)
    direction = np.where(backs_out[..., None], (0.0, 0.0, -1.0), up)
    gravity = -min(physics.acceleration, GRAVITY) * up
    acceleration = max(physics.acceleration - GRAVITY, 2 * motion.retreat / SLOWEST_RETREAT**2)
    seconds = math.sqrt(2 * motion.retreat / acceleration)
    return Retreat(backs_out, direction, gravity, acceleration, seconds)


def loads_of(physics: Physics, motion: Motion, up: Floats | None) -> list[Load]:
    """Lists the loads on a lone object. `up` is as for `retreat_of`, or None if the object floats.

    As seen from a gripper that speeds upwards, the table drops away and gravity grows.
    """
    if up is None:
        return [
            Load(_name_of(shake), physics.acceleration * np.array(shake), LOAD_SECONDS)
            for shake in motion.shakes
        ]
    retreat = retreat_of(physics, motion, up)
    backing_out = retreat.gravity - retreat.acceleration * retreat.direction
    lifting = np.where(retreat.backs_out[..., None], backing_out, -physics.acceleration * up)
    return [
        Load("lifting", lifting, np.where(retreat.backs_out, retreat.seconds, LOAD_SECONDS)),
        Load("lifting", -GRAVITY * up, motion.hold),
    ]


def _name_of(direction: tuple[float, float, float]) -> str:
    axis = max(range(3), key=lambda i: abs(direction[i]))
    return f"load {'+' if direction[axis] > 0 else '-'}{'xyz'[axis]}"


@dataclass(frozen=True, eq=False)
class Error:
    """How a trial differs from the grasp and the scene as they were given.

    The fields may have a row for each of many trials.
    """

    pose: Floats = field(default_factory=lambda: np.eye(4))
    """The transform from the frame in which the gripper arrives to the one that was commanded."""
    friction: Any = 1.0
    """A factor on the friction of the pads."""
    centre: Floats = field(default_factory=lambda: np.zeros(3))
    """The shift of each centre of mass along its principal axes, over the mass's spread there."""

    def __getitem__(self, rows: Any) -> "Error":
        """Chooses among many trials. A single error stands for every row."""
        if self.pose.ndim == 2:
            return self
        return Error(self.pose[rows], self.friction[rows], self.centre[rows])

    def centre_of(self, body: Body) -> Floats:
        """Returns where the body's centre of mass lies under this error, in the object frame."""
        moments, axes = body.principal
        return (np.sqrt(np.abs(moments.sum() / 2 - moments) / body.mass) * self.centre) @ axes.T


EXACT = Error()
"""No error at all, as in a grasp's exact trial."""


def soft_finger_torsion(friction: float, force: float) -> float:
    """Returns the `Physics.torsion` of a rubber pad that presses with this force.

    The contact is Hertzian, so its radius grows as the force's cube root. Summing friction over its
    hemispherical pressure gives 3 pi / 16 of friction times radius.
    """
    return 3 * math.pi / 16 * friction * PATCH_RADIUS * math.cbrt(force / PATCH_FORCE)


class Outcome(IntEnum):
    """How a trial ended. The values are stored in files: add to them, never renumber."""

    HELD = 0
    SHIFTED_ON_CLOSING = 1
    TURNED_ON_CLOSING = 2
    SHIFTED_UNDER_LOAD = 3
    TURNED_UNDER_LOAD = 4
    LOST_CONTACT = 5
    SQUEEZED_OUT = 6
    SLID_OUT = 7
    SWUNG_OUT = 8
    MISSES = 9
    COLLIDES = 10
    DIVERGED = 11
