"""Finds the seven velocities after one step, as the minimum of a convex cost.

This is the semi-analytic primal (SAP) method of Castro, Permenter and Han (arXiv 2110.10107). The
cost's gradient is the balance of momentum, M v - p - J' gamma(J v + b), in which each contact's
impulse gamma has a closed form. Newton's method with a line search drives it to zero.

A contact has four rows of J: along its normal, along two tangents, and twisting about the normal.
The last three share one friction cone. Eight contacts are worked on at once.
"""

from typing import Any, NamedTuple

import numpy as np

from grasp_sim.compiling import inlined, subroutine
from grasp_sim.fast.contacts import MOST_CONTACTS
from grasp_sim.lanes import LANES, Lanes, load, maximum, minimum, sqrt, store, total, where
from grasp_sim.vectors import apply, dot, matrix, vector

DEGREES = 7
"""The body's linear and angular velocity, and the speed of the one joint that is driven."""
JOINT = 6
"""The place of that joint among the velocities."""
ROWS = 4
"""The rows of the Jacobian for each contact."""

PROBLEM = np.dtype(
    [
        ("count", "i8"),
        ("mass", "f8", (DEGREES, DEGREES)),
        ("inverse_inertia", "f8", (3, 3)),
        # The momentum that the step would end with if nothing touched, and no motor drove.
        ("free_momentum", "f8", DEGREES),
        # The first guess, and then the solution.
        ("velocity", "f8", DEGREES),
        # The solution's error has no more kinetic energy than the body would at this speed.
        ("tolerance", "f8"),
        ("motor_speed", "f8"),
        ("motor_impulse", "f8"),
        # The speed at which a contact gives way, for each N s along it and across it.
        ("normal_compliance", "f8"),
        ("tangent_compliance", "f8"),
        ("jacobian", "f8", (ROWS, DEGREES, MOST_CONTACTS)),
        ("friction", "f8", MOST_CONTACTS),
        # J v + b for each row. The caller gives it at the first guess.
        ("rates", "f8", (ROWS, MOST_CONTACTS)),
        # Each contact's normal impulse, at the solution.
        ("push", "f8", MOST_CONTACTS),
        # The rest is room for the working.
        ("sliding_stiffness", "f8", MOST_CONTACTS),
        ("imbalance", "f8", DEGREES),
        ("gradient", "f8", DEGREES),
        ("hessian", "f8", (DEGREES, DEGREES)),
        ("direction", "f8", DEGREES),
        ("rate_changes", "f8", (ROWS, MOST_CONTACTS)),
    ],
    align=True,
)
"""One step's convex problem, with its solution and the solver's working memory."""

MOST_ITERATIONS = 100
"""A solve that needs more Newton steps than this has diverged. It usually needs two or three."""
LINE_TOLERANCE = 0.1
"""A line search ends once the cost's slope has fallen to this share of what it was."""
MOST_LINE_STEPS = 30
"""The most points that a line search tries."""

Rows = tuple[Lanes, Lanes, Lanes, Lanes]


class Response(NamedTuple):
    """The impulses of eight contacts, and how they change with the contacts' rates."""

    push: Lanes
    """The normal impulse."""
    drag: Lanes
    """The friction impulse over the slip."""
    stiffness: Lanes
    """How fast the push grows as the contact closes."""
    lean: Lanes
    """The friction coefficient where the contact slides, and 0 where it sticks."""
    inverse_slip: Lanes


@subroutine
def solve(problem: Any) -> bool:
    """Replaces the guess of the velocity by the solution. Returns whether it converged."""
    for start in range(0, problem.count, LANES):
        friction = load(problem.friction, start)
        compliance = problem.normal_compliance + friction * friction * problem.tangent_compliance
        store(problem.sliding_stiffness, start, 1.0 / compliance)
    for _ in range(MOST_ITERATIONS):
        _find_gradient(problem)
        if _squared_error(problem) < problem.tolerance**2 * problem.mass[0, 0]:
            return True
        _find_hessian(problem)
        _find_direction(problem)
        distance = _search_line(problem)
        for i in range(DEGREES):
            problem.velocity[i] += distance * problem.direction[i]
        for start in range(0, problem.count, LANES):
            rates = _rates_along(problem, start, distance)
            for row in range(ROWS):
                store(problem.rates[row], start, rates[row])
    return False


@inlined
def _rows_of(array: Any, start: int) -> Rows:
    """Reads the four rows of eight contacts."""
    return (
        load(array[0], start),
        load(array[1], start),
        load(array[2], start),
        load(array[3], start),
    )


@inlined
def _column(problem: Any, degree: int, start: int) -> Rows:
    """Reads how one of the seven velocities moves the four rows of eight contacts."""
    jacobian = problem.jacobian
    return (
        load(jacobian[0, degree], start),
        load(jacobian[1, degree], start),
        load(jacobian[2, degree], start),
        load(jacobian[3, degree], start),
    )


@inlined
def _tangent_dot(a: Rows, b: Rows) -> Lanes:
    """Returns the dot product of the three friction rows alone."""
    return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inlined
def rate_of(problem: Any, row: int, start: int, velocity: Any) -> Lanes:
    """Multiplies one row of eight contacts' Jacobians by seven velocities."""
    rate = load(problem.jacobian[row, 0], start) * velocity[0]
    for i in range(1, DEGREES):
        rate += load(problem.jacobian[row, i], start) * velocity[i]
    return rate


@inlined
def _response(problem: Any, start: int, rates: Rows) -> Response:
    """Projects each contact's unconstrained impulse onto its friction cone."""
    friction = load(problem.friction, start)
    slip = sqrt(_tangent_dot(rates, rates) + 1e-40)
    inverse_slip = 1.0 / slip
    sticking_stiffness = 1 / problem.normal_compliance
    sliding_stiffness = load(problem.sliding_stiffness, start)
    sticking = -rates[0] * sticking_stiffness
    sliding = (friction * slip - rates[0]) * sliding_stiffness
    push = maximum(maximum(sticking, sliding), 0.0)
    slides = sliding > sticking
    return Response(
        push,
        minimum(friction * push * inverse_slip, 1 / problem.tangent_compliance),
        where(push > 0.0, where(slides, sliding_stiffness, sticking_stiffness), 0.0),
        where(slides, friction, 0.0),
        inverse_slip,
    )


@inlined
def _motor(problem: Any, speed: float) -> tuple[float, float]:
    """Returns the motor's impulse at this speed, and how fast that falls as the speed grows."""
    wanted = (problem.motor_speed - speed) / problem.tangent_compliance
    limit = problem.motor_impulse
    return min(max(wanted, -limit), limit), (abs(wanted) < limit) / problem.tangent_compliance


@inlined
def _find_gradient(problem: Any) -> None:
    """Fills in the cost's gradient, and each contact's push, at the present velocity."""
    for i in range(DEGREES):
        momentum = -problem.free_momentum[i]
        for j in range(DEGREES):
            momentum += problem.mass[i, j] * problem.velocity[j]
        problem.gradient[i] = problem.imbalance[i] = momentum
    problem.gradient[JOINT] -= _motor(problem, problem.velocity[JOINT])[0]
    for start in range(0, problem.count, LANES):
        rates = _rows_of(problem.rates, start)
        response = _response(problem, start, rates)
        store(problem.push, start, response.push)
        for i in range(DEGREES):
            column = _column(problem, i, start)
            friction = response.drag * _tangent_dot(rates, column)
            problem.gradient[i] += total(friction - response.push * column[0])


@inlined
def _squared_error(problem: Any) -> float:
    """Returns g' M^-1 g, which bounds twice the kinetic energy of the velocity's error."""
    gradient = problem.gradient
    force, torque = vector(gradient), (gradient[3], gradient[4], gradient[5])
    return (
        dot(force, force) / problem.mass[0, 0]
        + dot(torque, apply(matrix(problem.inverse_inertia), torque))
        + gradient[JOINT] ** 2 / problem.mass[JOINT, JOINT]
    )


@inlined
def _find_hessian(problem: Any) -> None:
    """Fills the lower triangle of M + J' G J, in which G is minus the impulses' derivative."""
    hessian = problem.hessian
    for i in range(DEGREES):
        for j in range(DEGREES):
            hessian[i, j] = problem.mass[i, j]
    hessian[JOINT, JOINT] += _motor(problem, problem.velocity[JOINT])[1]
    for start in range(0, problem.count, LANES):
        rates = _rows_of(problem.rates, start)
        response = _response(problem, start, rates)
        for i in range(DEGREES):
            resisted = _resistance(response, rates, _column(problem, i, start))
            for j in range(i + 1):
                column = _column(problem, j, start)
                hessian[i, j] += total(resisted[0] * column[0] + _tangent_dot(resisted, column))


@inlined
def _resistance(response: Response, rates: Rows, change: Rows) -> Rows:
    """Multiplies a change of the contacts' rates by G."""
    along_slip = _tangent_dot(rates, change) * response.inverse_slip
    normal = response.stiffness * (change[0] - response.lean * along_slip)
    # Friction that slides resists a turn of the slip, and not its growth.
    relief = where(response.lean > 0.0, response.drag * along_slip, 0.0)
    with_slip = (relief + response.lean * normal) * response.inverse_slip
    return (
        normal,
        response.drag * change[1] - with_slip * rates[1],
        response.drag * change[2] - with_slip * rates[2],
        response.drag * change[3] - with_slip * rates[3],
    )


@inlined
def _find_direction(problem: Any) -> None:
    """Solves H d = -g by factoring H as L D L' in place, with 1 / D on the diagonal."""
    h = problem.hessian
    direction = problem.direction
    for i in range(DEGREES):
        direction[i] = -problem.gradient[i]
    for k in range(DEGREES):
        inverse = 1 / h[k, k]
        for i in range(k + 1, DEGREES):
            factor = h[i, k] * inverse
            h[k, i] = factor
            direction[i] -= factor * direction[k]
            for j in range(k + 1, i + 1):
                h[i, j] -= factor * h[j, k]
        direction[k] *= inverse
    for k in range(DEGREES - 1, -1, -1):
        for i in range(k):
            direction[i] -= h[i, k] * direction[k]


@inlined
def _rates_along(problem: Any, start: int, distance: float) -> Rows:
    """Returns eight contacts' rates after a move of this distance along the Newton direction."""
    rates = _rows_of(problem.rates, start)
    changes = _rows_of(problem.rate_changes, start)
    return (
        rates[0] + distance * changes[0],
        rates[1] + distance * changes[1],
        rates[2] + distance * changes[2],
        rates[3] + distance * changes[3],
    )


@inlined
def _search_line(problem: Any) -> float:
    """Finds how far along the direction the cost is least, by Newton's method within a bracket."""
    direction = problem.direction
    joint = problem.direction[JOINT]
    first_slope = inertial_slope = inertial_curvature = 0.0
    for i in range(DEGREES):
        first_slope += problem.gradient[i] * direction[i]
        inertial_slope += problem.imbalance[i] * direction[i]
        for j in range(DEGREES):
            inertial_curvature += direction[i] * problem.mass[i, j] * direction[j]
    for start in range(0, problem.count, LANES):
        for row in range(ROWS):
            store(problem.rate_changes[row], start, rate_of(problem, row, start, direction))

    distance = 1.0
    low = 0.0
    high = 2.0
    for _ in range(MOST_LINE_STEPS):
        motor, motor_stiffness = _motor(problem, problem.velocity[JOINT] + distance * joint)
        slope = inertial_slope + distance * inertial_curvature - motor * joint
        curvature = inertial_curvature + motor_stiffness * joint * joint
        for start in range(0, problem.count, LANES):
            rates = _rates_along(problem, start, distance)
            change = _rows_of(problem.rate_changes, start)
            response = _response(problem, start, rates)
            resisted = _resistance(response, rates, change)
            slope += total(response.drag * _tangent_dot(rates, change) - response.push * change[0])
            curvature += total(resisted[0] * change[0] + _tangent_dot(resisted, change))
        if abs(slope) < -LINE_TOLERANCE * first_slope:
            break
        low, high = (distance, high) if slope < 0 else (low, distance)
        distance -= slope / curvature
        if not low < distance < high:
            distance = (low + high) / 2
    return distance
