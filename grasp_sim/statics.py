"""Each grasp's margin by rigid-body statics: the load it can bear over the load applied.

Contact forces act at the corners of the contact patches, inside exact Coulomb cones, or a soft
finger's elliptic ones. The gear fixes only the sum of the forces along the closing axis, at twice
the grip. So for a load, find the least such sum that balances it; the margin is twice the grip
over that. This cone programme is solved by the simplex method, with each cone's best edge found in
closed form as needed.
"""

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.compiling import compiled, compiled_with
from grasp_sim.contacts import Contacts
from grasp_sim.gripper import Gripper
from grasp_sim.protocol import LOAD_DIRECTIONS, Physics

_LEVER = 0.02
"""Torques are divided by this length, in metres, so that they are of the forces' size."""
_ARTIFICIAL_COST = 1e6
"""The cost of the simplex's artificial forces, which bear the load until contacts replace them."""
_BOUND_RATIO = 1.002
"""The simplex stops once its upper and lower bounds on the least grip are within this ratio."""
_WORST_FIRST = np.array(LOAD_DIRECTIONS, float)[[2, 4, 0, 1, 3, 5]]
"""The six loads, with those that are usually worst first, so that the others can stop early."""
_LEAST_PRICE = 0.05
"""The least grip that a unit force costs. A push on a finger's side would otherwise be free."""

Choice = tuple[float, float, tuple[float, float, float, float, float, float]]
"""A contact force's work for each unit of grip that it takes, that grip, and its wrench."""


def margins(
    grasps: Contacts,
    mass: float,
    gripper: Gripper,
    physics: Physics,
    within: tuple[float, float] = (1e-3, np.inf),
    placement: Floats | None = None,
) -> Floats:
    """Returns (M,) each grasp's least margin over the six loads, or 0 if it is under `within[0]`.

    With a `placement` on a table, or one for each grasp, the one load is straight down.

    Margins are cut off at `within[1]`. A narrow range saves most of the work.
    """
    pose = grasps.pose
    grip = 2 * gripper.force / (mass * physics.acceleration)  # In units of the load.
    least, most = grip / within[1], grip / within[0]
    contacts = grasps.patches.reshape(len(pose), 2 * grasps.patches.shape[2], 6)
    friction = physics.friction, physics.torsion / _LEVER

    def needed(loads: Floats, least: float, most: float) -> Floats:
        return _grips(contacts, grasps.mass_centres, loads, friction, least, most)

    if placement is None:
        return grip / needed(np.tile(_WORST_FIRST, (len(pose), 1, 1)), least, most)
    up = placement[..., 2:3, :3] @ pose[:, :3, :3]
    # A load and its opposite add up to the squeeze alone, which must not drive the body out.
    any_grip = _ARTIFICIAL_COST / 1e3
    return grip / needed(-up, least, most) * np.isfinite(needed(up, any_grip, any_grip))


@compiled
def _grips(
    contacts: Floats,
    mass_centres: Floats,
    loads: Floats,
    friction: tuple[float, float],
    least: float,
    most: float,
) -> Floats:
    """Returns the grip that each grasp needs for its worst unit load.

    It is at least `least`, and infinite if it is over `most`.
    """
    needed = np.empty(len(mass_centres))
    work = np.empty((11, 6))
    for g in range(len(needed)):
        points = contacts[g].copy()
        centre = mass_centres[g].copy()
        for axis in range(3):
            middle = points[:, axis].mean()
            centre[axis] = (centre[axis] - middle) / _LEVER
            for i in range(len(points)):
                points[i, axis] = (points[i, axis] - middle) / _LEVER
        worst = least
        for force in loads[g]:
            load = work[10]
            for axis in range(3):
                u, v = (axis + 1) % 3, (axis + 2) % 3
                load[axis] = force[axis]
                load[3 + axis] = centre[u] * force[v] - centre[v] * force[u]
            worst = max(worst, _least_grip(points, load, friction, worst, most, work))
            if worst > most:
                worst = np.inf
                break
        needed[g] = worst
    return needed


@compiled_with(error_model="numpy")
def _least_grip(
    points: Floats,
    load: Floats,
    friction: tuple[float, float],
    enough: float,
    most: float,
    work: Floats,
) -> float:
    """Returns the least grip that balances a load, by the revised simplex method.

    It stops early once the answer is known to be under `enough` or over `most`.
    """
    inverse = work[:6]
    amount = work[6]
    cost = work[7]
    dual = work[8]
    column = work[9]
    inverse[:] = 0
    for i in range(6):
        inverse[i, i] = 1 if load[i] >= 0 else -1
        amount[i] = abs(load[i]) + 1e-9 * (i + 1)  # Unequal nudges keep the simplex from cycling.
        cost[i] = _ARTIFICIAL_COST
    grip = _ARTIFICIAL_COST
    for _ in range(300):
        grip = 0.0
        for j in range(6):
            grip += cost[j] * amount[j]
            total = 0.0
            for i in range(6):
                total += cost[i] * inverse[i, j]
            dual[j] = total
        if grip <= enough:
            break

        # Read the duals as a motion of the object: the best new force does most work on it.
        best, price, wrench = _best_force(points, dual, friction[0], friction[1])
        if best < _BOUND_RATIO or grip > most * best:  # grip / best is a lower bound, by duality.
            break

        # Pivot: the new force replaces the first of the basis that it drives to zero.
        leaving = 0
        step = 1e30
        for i in range(6):
            total = 0.0
            for j in range(6):
                total += inverse[i, j] * wrench[j]
            column[i] = total
            if total > 1e-9 and amount[i] < step * total:
                leaving = i
                step = amount[i] / total
        scale = 1 / column[leaving]
        for j in range(6):
            inverse[leaving, j] *= scale
        for i in range(6):
            if i != leaving:
                amount[i] -= step * column[i]
                for j in range(6):
                    inverse[i, j] -= column[i] * inverse[leaving, j]
        amount[leaving] = step
        cost[leaving] = price
    return grip


@compiled_with(error_model="numpy", inline="always")
def _best_force(points: Floats, dual: Floats, friction: float, torsion: float) -> Choice:
    """Returns the force, in any contact's cone, that does most work on `dual` for its grip.

    Each row of `points` is a contact's place, and the direction in which its pad pushes.
    """
    choice = (-1e30, 1.0, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        nx, ny, nz = points[i, 3], points[i, 4], points[i, 5]
        vx, vy, vz = _velocity(dual, x, y, z)
        inwards = 1.0 if nx > 0 else -1.0
        ux = vx - inwards  # With the grip's own price taken off.
        along = ux * nx + vy * ny + vz * nz
        spin = dual[3] * nx + dual[4] * ny + dual[5] * nz
        tx, ty, tz = ux - along * nx, vy - along * ny, vz - along * nz
        rate = np.sqrt(friction**2 * (tx * tx + ty * ty + tz * tz) + (torsion * spin) ** 2) + 1e-30
        drag = friction**2 / rate
        twist = torsion**2 * spin / rate
        fx, fy, fz = nx + drag * tx, ny + drag * ty, nz + drag * tz
        price = max(inwards * fx, _LEAST_PRICE)
        gain = (vx * fx + vy * fy + vz * fz + twist * spin) / price
        if gain > choice[0]:
            mx, my, mz = y * fz - z * fy, z * fx - x * fz, x * fy - y * fx
            choice = (gain, price, (fx, fy, fz, mx + twist * nx, my + twist * ny, mz + twist * nz))
    return choice


@compiled_with(inline="always")
def _velocity(dual: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Returns the velocity of a point, if the duals are a linear and an angular velocity."""
    return (
        dual[0] + dual[4] * z - dual[5] * y,
        dual[1] + dual[5] * x - dual[3] * z,
        dual[2] + dual[3] * y - dual[4] * x,
    )
