"""Each grasp's margin by rigid-body statics: the load it can bear over the load applied.

Contact forces act at the corners of the contact patches, inside exact Coulomb cones. The gear
fixes only the sum of the normal forces, at twice the grip. So for a load, find the least sum
of normal forces that balances it; the margin is twice the grip over that. This cone programme
is solved by the simplex method, with each cone's best edge found in closed form as needed.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from grasp_sim.gripper import Gripper
from grasp_sim.protocol import LOAD_DIRECTIONS, Physics
from grasp_sim.reach import Grasps
from grasp_sim.solid import Floats

_LEVER = 0.02  # Metres. Torques are divided by this, to be of the forces' size.
_PROP = 1e6  # Cost of the imaginary props that balance the load until contacts replace them.
_GAP = 1.002  # Stop once the bounds on the least grip are this close.
_WORST_FIRST = np.array(LOAD_DIRECTIONS, float)[[2, 4, 0, 1, 3, 5]]  # Then the rest stop early.


def margins(
    grasps: Grasps,
    mass: float,
    gripper: Gripper,
    physics: Physics,
    within: tuple[float, float] = (1e-3, np.inf),
    placement: Floats | None = None,
) -> Floats:
    """(M,) the least margin over the six loads, 0 where it is under `within[0]`.

    With a `placement` on a table, the one load is straight down.

    Margins are cut off at `within[1]`. A narrow range saves most of the work.
    """
    pose = grasps.pose
    mass_centres = -np.einsum("mij,mi->mj", pose[:, :3, :3], pose[:, :3, 3])
    grip = 2 * gripper.force / (mass * physics.acceleration)  # In units of the load.
    least, most = grip / within[1], grip / within[0]
    if placement is None:
        loads = np.tile(_WORST_FIRST, (len(pose), 1, 1))
    else:
        loads = -(placement[2, :3] @ pose[:, :3, :3])[:, None]
    contacts, offsets = grasps.contacts, grasps.offsets
    return grip / _grips(contacts, offsets, mass_centres, loads, physics.friction, least, most)


@njit(cache=True)
def _grips(
    contacts: Floats,
    offsets: NDArray[np.int64],
    mass_centres: Floats,
    loads: Floats,
    friction: float,
    least: float,
    most: float,
) -> Floats:
    """The grip that each grasp needs for its worst unit load; infinite if over `most`."""
    needed = np.empty(len(mass_centres))
    work = np.empty((11, 6))
    for g in range(len(needed)):
        points = contacts[offsets[g] : offsets[g + 1]].copy()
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
                load[axis], load[3 + axis] = (
                    force[axis],
                    centre[u] * force[v] - centre[v] * force[u],
                )
            worst = max(worst, _least_grip(points, load, friction, worst, most, work))
            if worst > most:
                worst = np.inf
                break
        needed[g] = worst
    return needed


@njit(cache=True, fastmath=True, error_model="numpy")
def _least_grip(
    points: Floats, load: Floats, friction: float, enough: float, most: float, work: Floats
) -> float:
    """Stops early once the answer is known to be under `enough` or over `most`."""
    inverse, amount, cost, dual, column = work[:6], work[6], work[7], work[8], work[9]
    inverse[:] = 0
    for i in range(6):
        inverse[i, i] = 1 if load[i] >= 0 else -1
        amount[i] = abs(load[i]) + 1e-9 * (i + 1)  # Unequal nudges keep the simplex from cycling.
        cost[i] = _PROP
    grip = _PROP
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
        best, chosen, fy, fz = -1.0, 0, 0.0, 0.0
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            vx = dual[0] + dual[4] * z - dual[5] * y
            vy = dual[1] + dual[5] * x - dual[3] * z
            vz = dual[2] + dual[3] * y - dual[4] * x
            slip = np.sqrt(vy * vy + vz * vz) + 1e-30
            gain = friction * slip - points[i, 3] * vx
            if gain > best:
                best, chosen, fy, fz = gain, i, friction * vy / slip, friction * vz / slip
        if best < _GAP or grip > most * best:  # grip / best is a lower bound, by duality.
            break

        x, y, z, fx = points[chosen, 0], points[chosen, 1], points[chosen, 2], -points[chosen, 3]
        wrench = (fx, fy, fz, y * fz - z * fy, z * fx - x * fz, x * fy - y * fx)
        leaving, step = 0, 1e30
        for i in range(6):
            total = 0.0
            for j in range(6):
                total += inverse[i, j] * wrench[j]
            column[i] = total
            if total > 1e-9 and amount[i] < step * total:
                leaving, step = i, amount[i] / total
        scale = 1 / column[leaving]
        for j in range(6):
            inverse[leaving, j] *= scale
        for i in range(6):
            if i != leaving:
                amount[i] -= step * column[i]
                for j in range(6):
                    inverse[i, j] -= column[i] * inverse[leaving, j]
        amount[leaving], cost[leaving] = step, 1.0
    return grip
