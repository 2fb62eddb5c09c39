"""Runs a batch of grasps through the protocol: push in, close, and bear each load."""

import math
from typing import Any, NamedTuple

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.clearance import SUNK, inverse_of, pad_stops
from grasp_sim.compiling import compiled, inlined, subroutine
from grasp_sim.fast.solver import JOINT
from grasp_sim.fast.stepping import (
    Drive,
    Model,
    angular_velocity,
    bring_to_rest,
    is_pressed,
    linear_velocity,
    origin_of,
    step,
    step_length,
)
from grasp_sim.protocol import (
    FINGER_DAMPING,
    FINGER_MASS,
    FINGERS_MET,
    GRAVITY,
    GRIPPING_SPEED,
    LOAD_SECONDS,
    STALLED_SECONDS,
    STALLED_SPEED,
    TOUCHING_SPEED,
    WEAK_FORCE,
    WRIST_MASS,
    Outcome,
)
from grasp_sim.trial import Trial, begin, conclude, has_settled, observe
from grasp_sim.triangle_tree import leaves_in_box
from grasp_sim.vectors import (
    ZERO,
    Matrix,
    Vector,
    add,
    apply,
    dot,
    length,
    matrix,
    put,
    put_matrix,
    scale,
    subtract,
    vector,
)

GRASP = np.dtype(
    [
        # From the hand frame to the object frame, where the gripper has come to untouched.
        ("pose", "f8", (4, 4)),
        # How much further it may push its way in.
        ("push", "f8"),
        # It cannot be run, since the gripper starts inside something.
        ("blocked", "?"),
        # Where the two pads first touch, or NaN if that is yet to be found.
        ("stops", "f8", 2),
        # These are as in the `STATE`.
        ("table", "f8", 4),
        ("centre", "f8", 3),
        ("friction", "f8"),
    ],
    align=True,
)
"""What one trial starts from."""
MOMENT = np.dtype(
    [
        ("rotation", "f8", (3, 3)),
        ("origin", "f8", 3),
        ("opening", "f8"),
        ("travel", "f8"),
        ("seconds", "f8"),
        ("phase", "i8"),
    ],
    align=True,
)
"""The state after a step of so many seconds. Its `phase` is a load's row, or one of these two."""
APPROACH = -2
"""The `phase` in which the open gripper pushes its way in."""
CLOSING = -1
"""The `phase` in which the fingers close."""

PRESSED_WITHIN = 0.01
"""A finger that pressed this many seconds ago still counts as pressing, since contacts rattle."""
SHORTEST_PHASE = 0.003
"""A phase lasts more than this many seconds, so that a slow slip has time to show."""
ARRIVED = 1e-4
"""An arm that is this close to its goal, in metres, is there."""

Place = tuple[Matrix, Vector]
"""The body's rotation, and the position of its centre of mass."""


class Rules(NamedTuple):
    """The numbers of the protocol that depend on the gripper, the physics and the motion."""

    fingers: Floats
    """The `limits_of` the closed +x finger's boxes."""
    half_stroke: float
    push_force: float
    least_width: float
    limits: tuple[float, float]
    """The greatest shift and turn of a steady grasp."""
    creep: tuple[float, float]
    """The linear and angular speed against which a body counts as at rest."""


class Run(NamedTuple):
    """What the phases of one trial share."""

    model: Model
    rules: Rules
    state: Any
    trial: Trial
    moments: Any
    """Room for a `MOMENT` after each step. It is empty if none is wanted."""
    recorded: Any
    """(1,) how many of the moments are used."""


@compiled
def run_trials(
    model: Model, rules: Rules, states: Any, grasps: Any, loads: Floats, trials: Any, moments: Any
) -> int:
    """Fills in a trial for each `GRASP`. Returns how many `moments` were recorded.

    `states` holds one `STATE` to work in. `loads` (K, L, 4) are each grasp's accelerations, each
    with the seconds for which it acts.
    """
    recorded = np.zeros(1, np.int64)
    for g in range(len(grasps)):
        if not grasps[g].blocked:
            _run(Run(model, rules, states[0], trials[g], moments, recorded), grasps[g], loads[g])
    return recorded[0]


@subroutine
def _run(run: Run, grasp: Any, loads: Floats) -> None:
    """Runs one trial from the approach to the last load, and writes its result to `run.trial`."""
    state = run.state
    trial = run.trial
    _set_up(run, grasp)
    if grasp.push and not _push_in(run, grasp.push):
        trial.outcome = Outcome.DIVERGED.value
        return
    left, right = grasp.stops[0], grasp.stops[1]
    if math.isnan(left):
        left, right = _stops(run, 0.0)
    # A finger that has landed on the body has sunk into it a little, and has nothing to close on.
    if math.isinf(_stops(run, SUNK)[0] if grasp.push else left):
        return
    begin(trial)
    trial.width = max(right - left, 0.0)

    # The fingers start at the first contact, and close until the body has settled.
    state.opening = min(max(-left, right), state.opening)
    state.problem.velocity[JOINT] = -TOUCHING_SPEED
    state.drift = math.inf
    start = _place_of(state)
    closing = _squeezing(run, scale(-GRAVITY, vector(state.table)), TOUCHING_SPEED)
    held = _bear(run, closing, state.opening / TOUCHING_SPEED + LOAD_SECONDS, CLOSING, start)
    closed = _place_of(state)
    reached_loads = held

    # The loads act on a body that hangs free, so any table is taken away.
    if dot(vector(state.table), vector(state.table)) > 0:
        put(state.table, ZERO)
        state.drift = math.inf
    for row in range(len(loads)):
        gripping = _squeezing(run, vector(loads[row]), GRIPPING_SPEED)
        held = held and _bear(run, gripping, loads[row, 3], row, start)

    trial.motion[0, 0], trial.motion[0, 1] = _between(start, closed)
    trial.motion[1, 0], trial.motion[1, 1] = _between(closed, _place_of(state))
    if trial.outcome != Outcome.DIVERGED.value:
        pressed = max(state.idle_seconds[0], state.idle_seconds[1]) < PRESSED_WITHIN
        wide = not run.rules.least_width or 2 * state.opening > run.rules.least_width
        conclude(trial, held and pressed and wide, reached_loads, 0)


@inlined
def _set_up(run: Run, grasp: Any) -> None:
    """Puts the body at rest in the open gripper, with this trial's errors."""
    state = run.state
    rotation, origin = inverse_of(grasp.pose)
    put_matrix(state.rotation, rotation)
    put(state.centre, vector(grasp.centre))
    put(state.position, add(origin, apply(rotation, vector(grasp.centre))))
    for i in range(4):
        state.table[i] = grasp.table[i]
    state.friction = grasp.friction
    state.opening = run.rules.half_stroke
    bring_to_rest(state)
    _record(run, 0.0, APPROACH)


@inlined
def _stops(run: Run, backed_off: float) -> tuple[float, float]:
    """Finds where the pads would first touch, if the gripper were this far further back."""
    rotation = matrix(run.state.rotation)
    origin = add(origin_of(run.state), (0.0, 0.0, backed_off))
    return pad_stops(run.model.surface, rotation, origin, run.rules.fingers, run.rules.half_stroke)


@inlined
def _finger_scale(run: Run) -> float:
    """Returns the two fingers' mass and damping, in units of one ordinary finger's."""
    return 2 * min(run.model.force / WEAK_FORCE, 1.0)


@inlined
def _squeezing(run: Run, gravity: Vector, speed: float) -> Drive:
    """Drives both fingers inwards. The gear makes them one joint of twice the mass and force."""
    both = _finger_scale(run)
    return Drive(
        gravity, False, both * FINGER_MASS, both * FINGER_DAMPING, -speed, 2 * run.model.force
    )


@subroutine
def _push_in(run: Run, distance: float) -> bool:
    """Comes in until the arm is there or stalls. Returns false if the solver did not converge."""
    state = run.state
    mass = WRIST_MASS + _finger_scale(run) * FINGER_MASS
    gravity = scale(-GRAVITY, vector(state.table))
    drive = Drive(gravity, True, mass, 0.0, TOUCHING_SPEED, run.rules.push_force)
    state.problem.velocity[JOINT] = TOUCHING_SPEED
    stalled = 0.0
    while state.travel < distance - ARRIVED and stalled < STALLED_SECONDS:
        seconds = min(step_length(run.model, state), (distance - state.travel) / TOUCHING_SPEED)
        if not step(run.model, state, drive, seconds):
            return False
        _record(run, seconds, APPROACH)
        stalled += seconds * (state.problem.velocity[JOINT] < STALLED_SPEED)
    return True


@subroutine
def _bear(run: Run, drive: Drive, duration: float, phase: int, start: Place) -> bool:
    """Steps until the body has settled or the time is up. Returns false if the body is lost."""
    state = run.state
    creep = run.rules.creep
    pace_before = 0.0
    elapsed = 0.0
    while duration - elapsed > 1e-9:
        steps_left = math.ceil((duration - elapsed) / step_length(run.model, state) - 1e-9)
        seconds = (duration - elapsed) / steps_left
        elapsed += seconds
        if not step(run.model, state, drive, seconds):
            run.trial.outcome = Outcome.DIVERGED.value
            return False
        _record(run, seconds, phase)
        finger_speed = abs(state.problem.velocity[JOINT])
        motion = _between(start, _place_of(state))
        observe(run.trial, motion, run.rules.limits, finger_speed, phase != CLOSING)
        if state.opening < FINGERS_MET or _is_empty(run):
            return False
        speed = length(linear_velocity(state)) + finger_speed
        pace = speed / creep[0] + length(angular_velocity(state)) / creep[1]
        if elapsed > SHORTEST_PHASE and has_settled(pace, pace_before):
            break
        pace_before = pace
    return True


@inlined
def _is_empty(run: Run) -> bool:
    """Says whether the fingers press on nothing, and have nothing left between them."""
    state = run.state
    surface = run.model.surface
    fingers = run.rules.fingers
    if is_pressed(state):
        return False
    rotation = matrix(state.rotation)
    origin = origin_of(state)
    for b in range(len(fingers)):
        high = add(vector(fingers[b, 1]), (state.opening, 0.0, 0.0))
        low = -high[0], fingers[b, 0, 1], fingers[b, 0, 2]
        if leaves_in_box(surface.tree, rotation, origin, low, high, surface.found):
            return False
    return True


@inlined
def _place_of(state: Any) -> Place:
    return matrix(state.rotation), vector(state.position)


@inlined
def _between(a: Place, b: Place) -> tuple[float, float]:
    """Returns the shift and the turn from one place of the body to another."""
    trace = dot(a[0][0], b[0][0]) + dot(a[0][1], b[0][1]) + dot(a[0][2], b[0][2])
    return length(subtract(a[1], b[1])), math.acos(min(max((trace - 1) / 2, -1.0), 1.0))


@inlined
def _record(run: Run, seconds: float, phase: int) -> None:
    """Records the present state as a `MOMENT`, if there is room for one."""
    if run.recorded[0] < len(run.moments):
        state = run.state
        moment = run.moments[run.recorded[0]]
        put_matrix(moment.rotation, matrix(state.rotation))
        put(moment.origin, origin_of(state))
        moment.opening = state.opening
        moment.travel = state.travel
        moment.seconds = seconds
        moment.phase = phase
        run.recorded[0] += 1
