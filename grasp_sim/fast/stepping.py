"""Moves the body and the gripper on by one step: collide, solve, and integrate.

The hand frame is the world. The seventh velocity is that of the joint that is being driven: the
fingers' distance from the middle, or while the open gripper pushes its way in, the arm's travel.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.clearance import Surface
from grasp_sim.compiling import inlined, subroutine
from grasp_sim.fast.contacts import (
    CONTACTS,
    TABLE,
    NearBox,
    pad_to_whole_lanes,
    touch_leaf,
    touch_table,
)
from grasp_sim.fast.geometry import Features
from grasp_sim.fast.solver import DEGREES, JOINT, PROBLEM, rate_of, solve
from grasp_sim.lanes import LANES, bitmask, load, maximum, store, where
from grasp_sim.triangle_tree import leaves_in_box, split_entry
from grasp_sim.vectors import (
    ZERO,
    Vector,
    absolute,
    add,
    apply,
    cross,
    dot,
    lane_vectors,
    length,
    matrix,
    product,
    put,
    put_matrix,
    rotation_about,
    scale,
    subtract,
    transpose,
    unapply,
    vector,
)

LONGEST_STEP = 0.002
"""The length of nearly every step, in seconds."""
SHORTEST_STEP = 0.00025
"""The least to which a step shrinks when the body moves fast, in seconds."""
MOST_TURN = 0.08
"""The most that the body should turn in one step, in radians."""
MOST_SLIDE = 0.0015
"""The most that it should slide past the pads in one step, in metres."""

MARGIN = 3e-4
"""Contacts are sought this much further out than the body's speed calls for, in metres."""
STEPS_AHEAD = 2
"""They are sought as far out as the body would move in this many steps."""
MOST_DRIFT = 8e-4
"""They are sought again once the body has moved this far at the pads, in metres."""
OVERRUN = 1e-4
"""A step is solved again if it takes the body this far past where they were sought, in metres."""
MOST_SOLVES = 3
"""The most times that one step is solved."""

SINKING = 5e-5
"""How far a contact gives way under one finger's force, in metres."""
RELAXATION = 0.002
"""A contact's damping over its stiffness, in seconds."""
MOST_RECOVERY = 3e-4
"""A deeper overlap than this, in metres, pushes no harder, or it would fling the body."""
CREEP = 3e-4
"""How fast a contact that sticks would creep under one finger's force, in m/s."""
LANDING = 1.8
"""The share of its gap that an open contact may close in one step.

At 1, an impact takes two steps, one to land and one to stop. A body that rolls from facet to facet
then loses too much energy, and stays in a grip that it should leave."""

LOAD_TOLERANCE = 0.005
"""A solution may be off by this share of the speed that the load adds in a step."""
LEAST_LOAD = 1.0
"""A weaker load than this, in m/s², counts as this for the tolerance."""
SPEED_TOLERANCE = 0.01
"""It may also be off by this share of the present speed."""
LOOSEST = 0.001
"""The most error that `SPEED_TOLERANCE` may allow, in m/s."""

BOX = np.dtype([("centre", "f8", 3), ("half", "f8", 3), ("part", "f8")], align=True)
"""A box of the closed gripper. Its `part` is as for a contact."""

STATE = np.dtype(
    [
        # The body's rotation, and the position of its centre of mass.
        ("rotation", "f8", (3, 3)),
        ("position", "f8", 3),
        ("angular_momentum", "f8", 3),
        # Each finger's distance from the middle.
        ("opening", "f8"),
        # How far the arm has pushed in.
        ("travel", "f8"),
        # What this trial's errors make of the centre of mass, in the object frame, and of friction.
        ("centre", "f8", 3),
        ("friction", "f8"),
        # The table's upward normal, and the height of the hand frame's origin. It is 0 if absent.
        ("table", "f8", 4),
        # For how long the -x and the +x finger have not pressed on the body.
        ("idle_seconds", "f8", 2),
        # How far the body has moved at the pads since the contacts were found.
        ("drift", "f8"),
        # How much further it may move there, along each axis, before it meets another contact.
        ("reach", "f8", 3),
        ("contacts", CONTACTS),
        ("problem", PROBLEM),
    ],
    align=True,
)
"""All that changes during a trial, in the hand frame."""


class Model(NamedTuple):
    """All that is the same in every trial of one body in one gripper."""

    surface: Surface
    features: Features
    mass: float
    inertia: Floats
    inverse_inertia: Floats
    boxes: Any
    """The gripper's `BOX` records, with the two pads first."""
    force: float
    """The closing force of each finger."""
    table_friction: float
    torsion_radius: float
    """A pad's greatest friction torque over its greatest friction force."""


class Drive(NamedTuple):
    """The load and the motor that act during one phase of a trial."""

    gravity: Vector
    moves_arm: bool
    """Whether the driven joint is the arm's, and not the fingers'."""
    mass: float
    """The mass that the driven joint moves, in kg."""
    damping: float
    """The driven joint's damping, in N s/m."""
    speed: float
    """The speed that the joint's motor aims at, in m/s."""
    force: float
    """The greatest force of that motor, in newtons."""


@inlined
def linear_velocity(state: Any) -> Vector:
    """Returns the velocity of the body's centre of mass, in m/s."""
    return vector(state.problem.velocity)


@inlined
def angular_velocity(state: Any) -> Vector:
    """Returns the body's angular velocity, in rad/s."""
    velocity = state.problem.velocity
    return velocity[3], velocity[4], velocity[5]


@inlined
def origin_of(state: Any) -> Vector:
    """Returns where the origin of the object frame is."""
    return subtract(vector(state.position), apply(matrix(state.rotation), vector(state.centre)))


@inlined
def step_length(model: Model, state: Any) -> float:
    """Chooses a step in which the body neither turns nor slides far in the grip."""
    spin = angular_velocity(state)
    pad = vector(model.boxes[0].centre)
    at_pads = cross(spin, subtract((0.0, pad[1], pad[2]), vector(state.position)))
    sliding = length(add(linear_velocity(state), at_pads))
    steps_a_second = max(length(spin) / MOST_TURN, sliding / MOST_SLIDE, 1 / LONGEST_STEP)
    return max(1 / steps_a_second, SHORTEST_STEP)


@subroutine
def step(model: Model, state: Any, drive: Drive, seconds: float) -> bool:
    """Advances by this many seconds. Returns false if the solver did not converge."""
    _set_inertia(model, state, drive, seconds)
    motion = _pad_motion(model, state, drive, seconds)
    for _ in range(MOST_SOLVES):
        if state.drift > MOST_DRIFT or _overrun(state, motion) > 0:
            _find_contacts(model, state, drive, STEPS_AHEAD * seconds)
        _set_contacts(model, state, drive, seconds)
        if not solve(state.problem):
            return False
        motion = _pad_motion(model, state, drive, seconds)
        if _overrun(state, motion) < OVERRUN:
            break
    put(state.reach, subtract(vector(state.reach), motion))
    state.drift += max(motion[0], motion[1], motion[2])
    _follow_contacts(state, seconds)
    _move(state, drive, seconds)
    _turn(model, state, seconds)
    return True


@inlined
def _overrun(state: Any, motion: Vector) -> float:
    """Returns how far this motion at the pads goes past where the contacts were sought."""
    beyond = subtract(motion, vector(state.reach))
    return max(beyond[0], beyond[1], beyond[2])


@inlined
def _set_inertia(model: Model, state: Any, drive: Drive, seconds: float) -> None:
    """Gives the solver all of its problem but the contacts."""
    problem = state.problem
    rotation = matrix(state.rotation)
    inertia = product(product(rotation, matrix(model.inertia)), transpose(rotation))
    inverse = product(product(rotation, matrix(model.inverse_inertia)), transpose(rotation))
    put_matrix(problem.inverse_inertia, inverse)
    put_matrix(problem.mass[3:, 3:], inertia)
    for axis in range(3):
        problem.mass[axis, axis] = model.mass
    falling = add(linear_velocity(state), scale(seconds, drive.gravity))
    put(problem.free_momentum, scale(model.mass, falling))
    put(problem.free_momentum[3:], vector(state.angular_momentum))

    problem.mass[JOINT, JOINT] = drive.mass + drive.damping * seconds
    problem.free_momentum[JOINT] = drive.mass * problem.velocity[JOINT]
    problem.motor_speed = drive.speed
    problem.motor_impulse = drive.force * seconds

    finger_impulse = model.force * seconds
    problem.normal_compliance = SINKING / (seconds + RELAXATION) / finger_impulse
    problem.tangent_compliance = CREEP / finger_impulse

    speed = length(linear_velocity(state)) + abs(problem.velocity[JOINT])
    problem.tolerance = LOAD_TOLERANCE * seconds * max(length(drive.gravity), LEAST_LOAD)
    problem.tolerance += min(SPEED_TOLERANCE * speed, LOOSEST)


@inlined
def _motion_near(state: Any, centre: Vector, half: Vector, own: Vector, seconds: float) -> Vector:
    """Bounds the body's motion along each axis within a box that moves at its `own` velocity."""
    spin = angular_velocity(state)
    at_centre = add(linear_velocity(state), cross(spin, subtract(centre, vector(state.position))))
    x, y, z = absolute(spin)
    turning = y * half[2] + z * half[1], z * half[0] + x * half[2], x * half[1] + y * half[0]
    return scale(seconds, add(absolute(subtract(at_centre, own)), turning))


@inlined
def _box_motion(state: Any, box: Any, drive: Drive, seconds: float) -> tuple[Vector, Vector]:
    """Returns where a box's centre is, and how far the body moves within it in this time."""
    side = box.part
    speed = state.problem.velocity[JOINT]
    centre = add(vector(box.centre), (side * state.opening, 0.0, 0.0))
    own = (0.0, 0.0, speed) if drive.moves_arm else (side * speed, 0.0, 0.0)
    return centre, _motion_near(state, centre, vector(box.half), own, seconds)


@inlined
def _pad_motion(model: Model, state: Any, drive: Drive, seconds: float) -> Vector:
    """Bounds how far the body moves within either pad in this time, along each axis."""
    a = _box_motion(state, model.boxes[0], drive, seconds)[1]
    b = _box_motion(state, model.boxes[1], drive, seconds)[1]
    return max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2])


@subroutine
def _find_contacts(model: Model, state: Any, drive: Drive, seconds: float) -> None:
    """Finds the contacts that may close within this time at the present velocity."""
    contacts = state.contacts
    surface = model.surface
    rotation = matrix(state.rotation)
    origin = origin_of(state)
    margin = MARGIN, MARGIN, MARGIN
    contacts.count = 0
    for row in range(len(model.boxes)):
        box = model.boxes[row]
        centre, motion = _box_motion(state, box, drive, seconds)
        reach = add(motion, margin)
        half = vector(box.half)
        near = NearBox(centre, half, reach, box.part, rotation, subtract(origin, centre))
        high = add(half, reach)
        low = scale(-1.0, high)
        for i in range(
            leaves_in_box(surface.tree, rotation, near.origin, low, high, surface.found)
        ):
            leaf, mask = split_entry(surface.found[i])
            own = model.features.leaves[leaf]
            touch_leaf(contacts, surface.tree.leaves[leaf], own, mask, model.features, near)
    up = vector(state.table)
    if dot(up, up) > 0:
        speed = length(linear_velocity(state))
        speed += length(angular_velocity(state)) * surface.tree.radius
        corners = model.features.corners
        touch_table(contacts, corners, rotation, origin, state.table, MARGIN + seconds * speed)
    pad_to_whole_lanes(contacts)
    put(state.reach, add(_pad_motion(model, state, drive, seconds), margin))
    state.drift = 0.0


@inlined
def _set_contacts(model: Model, state: Any, drive: Drive, seconds: float) -> None:
    """Gives the solver each contact's rows, and their rates at the present velocity."""
    contacts = state.contacts
    problem = state.problem
    problem.count = contacts.count
    for start in range(0, contacts.count, LANES):
        part = load(contacts.part, start)
        gap = load(contacts.gap, start)
        n = lane_vectors(contacts.normal, start)
        arm = subtract(lane_vectors(contacts.point, start), vector(state.position))
        on_table = part > TABLE - 0.5
        friction = where(on_table, model.table_friction, state.friction)
        store(problem.friction, start, friction)
        closing = where(on_table, 0.0, part * (1.0 - drive.moves_arm))
        pushing = where(on_table, 0.0, 1.0 * drive.moves_arm)
        first, second = _tangents(n)
        for row, way in enumerate((n, first, second)):
            moment = cross(arm, way)
            for axis in range(3):
                store(problem.jacobian[row, axis], start, way[axis])
                store(problem.jacobian[row, 3 + axis], start, moment[axis])
            store(problem.jacobian[row, JOINT], start, -(closing * way[0] + pushing * way[2]))
            rate = rate_of(problem, row, start, problem.velocity)
            store(problem.rates[row], start, rate)
        twist = scale(where(on_table, 0.0, model.torsion_radius), n)
        for axis in range(3):
            store(problem.jacobian[3, 3 + axis], start, twist[axis])
        store(problem.rates[3], start, dot(twist, angular_velocity(state)))
        landing = gap * (LANDING / seconds)
        recovery = maximum(gap, -MOST_RECOVERY) * (1 / (seconds + RELAXATION))
        bias = where(gap > 0.0, landing, recovery)
        store(problem.rates[0], start, load(problem.rates[0], start) + bias)


@inlined
def _tangents(normal: Vector) -> tuple[Vector, Vector]:
    """Returns two unit tangents that complete a normal's basis.

    The method has no branch (Duff et al., "Building an Orthonormal Basis, Revisited").
    """
    x, y, z = normal
    sign = where(z < 0.0, -1.0, 1.0)
    a = -1.0 / (sign + z)
    return (1.0 + sign * x * x * a, sign * x * y * a, -sign * x), (x * y * a, sign + y * y * a, -y)


@inlined
def _follow_contacts(state: Any, seconds: float) -> None:
    """Brings the gaps up to date, and notes which fingers press."""
    contacts = state.contacts
    problem = state.problem
    state.idle_seconds[0] += seconds
    state.idle_seconds[1] += seconds
    for start in range(0, contacts.count, LANES):
        opened = seconds * rate_of(problem, 0, start, problem.velocity)
        store(contacts.gap, start, load(contacts.gap, start) + opened)
        part = load(contacts.part, start)
        presses = load(problem.push, start) > 0.0
        for finger, side in enumerate((-1.0, 1.0)):
            if bitmask(presses & (abs(part - side) < 0.5)):
                state.idle_seconds[finger] = 0.0


@inlined
def is_pressed(state: Any) -> bool:
    """Says whether either finger pressed on the body in the last step."""
    return min(state.idle_seconds[0], state.idle_seconds[1]) == 0


@inlined
def _move(state: Any, drive: Drive, seconds: float) -> None:
    """Moves the centre of mass and the driven joint."""
    linear = linear_velocity(state)
    spin = angular_velocity(state)
    shift = scale(seconds, linear)
    if is_pressed(state):  # A straight step would carry a swinging body out of the grip.
        bend = scale(seconds / 2, cross(spin, shift))
        shift = add(shift, add(bend, scale(seconds / 3, cross(spin, bend))))
    advance = seconds * state.problem.velocity[JOINT]
    if drive.moves_arm:  # The hand frame goes with the arm.
        shift = subtract(shift, (0.0, 0.0, advance))
        state.table[3] += advance * state.table[2]
        state.travel += advance
    else:
        state.opening += advance
    put(state.position, add(vector(state.position), shift))


@inlined
def _turn(model: Model, state: Any, seconds: float) -> None:
    """Turns the body, which keeps its angular momentum as it does so."""
    spin = angular_velocity(state)
    before = matrix(state.rotation)
    momentum = apply(before, apply(matrix(model.inertia), unapply(before, spin)))
    rotation = product(rotation_about(scale(seconds, spin)), before)
    put_matrix(state.rotation, rotation)
    new_spin = apply(rotation, apply(matrix(model.inverse_inertia), unapply(rotation, momentum)))
    # A turn at constant momentum must not raise the energy, as it would for a slender body.
    energy = dot(momentum, spin)
    new_energy = dot(momentum, new_spin)
    kept = math.sqrt(energy / new_energy) if new_energy > energy > 0 else 1.0
    put(state.angular_momentum, scale(kept, momentum))
    put(state.problem.velocity[3:], scale(kept, new_spin))


@inlined
def bring_to_rest(state: Any) -> None:
    """Stops everything, and forgets all contacts, so that no trial depends on the one before."""
    for i in range(DEGREES):
        state.problem.velocity[i] = 0.0
    put(state.angular_momentum, ZERO)
    state.idle_seconds[0] = state.idle_seconds[1] = math.inf
    state.drift = math.inf
    state.travel = 0.0
