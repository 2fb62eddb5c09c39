"""Couples a pad's sliding and twisting friction, which PyBullet keeps apart.

A soft finger has one store of friction for both: its force f and torque t keep to the ellipse
(f / mu N)² + (t / torsion N)² = 1, and it slips along that ellipse's normal (Goyal, Ruina and
Papadopoulos, 1991; Howe and Cutkosky, 1996). So a loaded pad bears less torque, and an object
that spins in it creeps the way it is pulled, however light the pull.
"""

import math

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.compiling import compiled

MOST_USED_SHARE = 0.9
"""Past this share of the friction, the engine's own sliding takes over from the creep."""
CONTACT_COLUMNS = 16
"""How many numbers describe a contact.

They are the finger, the normal force, the point and the normal, and then each of two friction
forces on the finger with its direction.
"""


@compiled
def couple(
    numbers: Floats, friction: float, radius: float, seconds: float, step: float, out: Floats
) -> bool:
    """Computes the torsion that is left to each finger, and where the object creeps to.

    `numbers` has the object's position, quaternion, angular velocity and slip, which make 13, and
    then its contacts. `radius` is the torsion for a friction of 1. `out` gets each finger's
    torsion, and the position and quaternion after `seconds` of creep, in steps of `step`. Returns
    false, with no creep, unless both fingers press.
    """
    # Each finger's sums of: the normal force; the point and the normal, weighted by it; friction.
    sums = np.zeros((2, 10))
    for start in range(13, len(numbers), CONTACT_COLUMNS):
        contact = numbers[start : start + CONTACT_COLUMNS]
        total = sums[int(numbers[start])]
        total[0] += contact[1]
        for i in range(3):
            total[1 + i] += contact[1] * contact[2 + i]
            total[4 + i] += contact[1] * contact[5 + i]
            total[7 + i] += contact[8] * contact[9 + i] + contact[12] * contact[13 + i]
    out[0] = out[1] = radius
    if sums[0, 0] <= 0 or sums[1, 0] <= 0:
        return False

    # The share of its friction that a finger uses against sliding sets its torsion and its slip.
    for finger in range(2):
        total = sums[finger]
        force = math.sqrt(total[7] ** 2 + total[8] ** 2 + total[9] ** 2) + 1e-12
        used = min(force / (friction * total[0]), MOST_USED_SHARE)
        spare = math.sqrt(1 - used * used)
        spin = abs(numbers[7] * total[4] + numbers[8] * total[5] + numbers[9] * total[6]) / total[0]
        out[finger] = radius * spare
        for i in range(3):
            total[1 + i] /= total[0]
            total[7 + i] *= radius * spin * seconds * used / spare / force  # Now the slip.

    # The least motion that gives each contact its slip.
    a, b = sums[0], sums[1]
    dx, dy, dz = b[1] - a[1], b[2] - a[2], b[3] - a[3]
    sx, sy, sz = b[7] - a[7], b[8] - a[8], b[9] - a[9]
    span = dx * dx + dy * dy + dz * dz + 4 * radius * radius
    turn = ((dy * sz - dz * sy) / span, (dz * sx - dx * sz) / span, (dx * sy - dy * sx) / span)
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        arm_j = numbers[j] - (a[1 + j] + b[1 + j]) / 2
        arm_k = numbers[k] - (a[1 + k] + b[1 + k]) / 2
        out[2 + i] = numbers[i] + (a[7 + i] + b[7 + i]) / 2 + turn[j] * arm_k - turn[k] * arm_j
        # Each step carries a swinging object along its tangent, and so out of the grip.
        inwards = numbers[7 + j] * numbers[10 + k] - numbers[7 + k] * numbers[10 + j]
        out[2 + i] += inwards * seconds * step / 2
        out[5 + i] = (
            numbers[3 + i]
            + (turn[i] * numbers[6] + turn[j] * numbers[3 + k] - turn[k] * numbers[3 + j]) / 2
        )
    out[8] = numbers[6] - (turn[0] * numbers[3] + turn[1] * numbers[4] + turn[2] * numbers[5]) / 2
    out[5:] /= math.sqrt(out[5] ** 2 + out[6] ** 2 + out[7] ** 2 + out[8] ** 2)
    return True
