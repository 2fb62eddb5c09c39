"""The features of a grasp that the surface near the fingers cannot give.

One group says which of the space in and round the gripper is unseen. The other says where the whole
object's matter lies, and so how its weight would twist it. Both kernels take a `tip` that
`features` has mirrored, and write values from about -1 to 1 into `out`, which starts at zero.
"""

import math
from itertools import product

import numpy as np

from grasp_data.mesh import Floats
from grasp_sim.compiling import inlined

from .shadows import Shadows, depth_in_shadow, depth_unseen

_FINGER_PLACES = product(
    (0.12, 0.38, 0.63, 0.85, 1.02, 1.2, 1.45),
    (-0.011, 0, 0.011),
    (0.004, -0.003, -0.012, -0.025, -0.04),
)
_PALM_PLACES = product((0.4, 1.4, 2.4), (-0.02, 0.02), (-0.05, -0.08))
PLACES = np.array(
    [(side * x, y, z) for x, y, z in (*_FINGER_PLACES, *_PALM_PLACES) for side in (1, -1)]
)
"""Where space is probed, from the fingertips: x in half strokes, and y and z in metres."""
UNSEEN_SIZE = len(PLACES) + 8
"""The length of the group on unseen space: a value for each place, and some numbers."""
BEYOND_TOUCHES = (0.004, 0.012)
"""How far beyond each finger's first touch space is probed too, in metres."""
UNSEEN_SOLIDITY = 0.2
"""The rating of a place that is only just out of every camera's sight."""
DEEP_SOLIDITY = 0.35
"""The most that its depth in the shadows adds to that."""
HALF_DEEP = 0.03
"""The depth at which it adds half of that, in metres."""
COVERED_SOLIDITY = 0.45
"""What a seen surface above the place adds."""
PAD_OFFSET = 0.009
"""How far the pads' centres are taken to be behind the fingertips, in metres."""
WHOLE_IMAGE = (6, 10)
"""The rows, along the closing axis, and the columns of a map of the object's matter."""
WHOLE_PIXEL = 0.025
"""The side of a pixel of that map, in metres."""
COLUMNS_BEHIND = 4
"""How many of its columns lie on the side of the pads that is away from the centre of mass."""
WHOLE_SIZE = math.prod(WHOLE_IMAGE) + 14
"""The length of the group on the whole object: the map, and some numbers."""
NEARBY_RADIUS = 0.08
"""The radius round the pads, in metres, within which matter gets a centre of mass of its own.

In a pile one cluster of points is many objects, and its centre says little of the one in the grasp.
"""
USUAL_OFFSET = 0.015
"""The distance of the centre of mass from the pads whose feature is a half, in metres."""
USUAL_NEARBY_LEVER = 0.01
"""The same for the lever of the matter nearby."""
USUAL_REACH = 0.05
"""How far an object reaches from the pads if that feature is 0, in metres."""
USUAL_VOLUME = 5e-5
"""The volume whose feature is 0, in m³."""
VOLUME_RANGE = 5
"""The logarithm of the factor on that volume at which its feature is 1."""
USUAL_TORQUE = 5e-7
"""The volume times its lever whose feature is 0, in m⁴."""
TORQUE_RANGE = 6
"""The logarithm of the factor on that product at which its feature is 1."""
LEAST_LEVER = 0.002
"""This is added to the lever, in metres, so that a centred grasp has a finite logarithm."""


@inlined
def squashed(value: float) -> float:
    """Maps any number smoothly into -1 to 1."""
    return value / (1 + abs(value))


@inlined
def unseen_space(
    tip: Floats, shadows: Shadows, half_stroke: float, touches: Floats, out: Floats
) -> None:
    """Writes how likely each of the `PLACES` is to be solid, and what is known of the cameras.

    `touches` are the fingers' first touches of the cloud, as `features` finds them.
    """
    projections, maps = shadows.projections, shadows.maps
    for i in range(len(PLACES)):
        out[i] = _solidity(
            tip, projections, maps, half_stroke * PLACES[i, 0], PLACES[i, 1], PLACES[i, 2]
        )
    numbers = out[len(PLACES) :]
    # Numbers 0 to 3: whether the object may go on beyond each touch.
    for side in range(2):
        for i, beyond in enumerate(BEYOND_TOUCHES):
            x = (1 - 2 * side) * (touches[side, 0] + beyond)
            y, z = touches[side, 1], touches[side, 2]
            numbers[2 * side + i] = _solidity(tip, projections, maps, x, y, z)
    # 4 to 7: the direction to the first camera, and whether there are more.
    x, y, z = _turned(
        tip,
        shadows.eyes[0, 0] - tip[0, 3],
        shadows.eyes[0, 1] - tip[1, 3],
        shadows.eyes[0, 2] - tip[2, 3],
    )
    distance = math.sqrt(x * x + y * y + z * z)
    numbers[4], numbers[5], numbers[6] = x / distance, y / distance, z / distance
    numbers[7] = squashed(len(shadows.eyes) - 1)


@inlined
def whole_object(tip: Floats, columns: Floats, out: Floats) -> None:
    """Writes a map of one cluster's `columns` from above, and their centre, volume and extent.

    The map is centred on the pads. `along` is the closing axis, laid level, and `across` points to
    the side of the centre of mass. A distance across is thus the lever of the weight.
    """
    pads_x = tip[0, 3] - PAD_OFFSET * tip[0, 2]
    pads_y = tip[1, 3] - PAD_OFFSET * tip[1, 2]
    pads_z = tip[2, 3] - PAD_OFFSET * tip[2, 2]
    # Each row of `columns` is as `Cloud.columns` describes it.
    volume = x = y = z = top = 0.0
    for n in range(len(columns)):
        volume += columns[n, 3]
        x += columns[n, 3] * (columns[n, 0] - pads_x)
        y += columns[n, 3] * (columns[n, 1] - pads_y)
        z += columns[n, 3] * (columns[n, 2] - pads_z)
        top = max(top, columns[n, 4])
    x, y, z = x / volume, y / volume, z / volume

    # The approach stands in for a closing axis that is upright.
    bearing = math.atan2(tip[1, 0] + 0.01 * tip[1, 2], tip[0, 0] + 0.01 * tip[0, 2])
    cosine, sine = math.cos(bearing), math.sin(bearing)
    side = math.copysign(1, cosine * y - sine * x)
    lever = abs(cosine * y - sine * x)

    rows, width = WHOLE_IMAGE
    least_along = most_along = least_across = most_across = 0.0
    near_volume = 1e-12
    near_moment = 0.0
    for n in range(len(columns)):
        a, b = columns[n, 0] - pads_x, columns[n, 1] - pads_y
        along, across = cosine * a + sine * b, side * (cosine * b - sine * a)
        least_along = min(least_along, along)
        most_along = max(most_along, along)
        least_across = min(least_across, across)
        most_across = max(most_across, across)
        weight = columns[n, 3] * max(1 - (a * a + b * b) / NEARBY_RADIUS**2, 0)
        near_volume += weight
        near_moment += weight * across
        row = along / WHOLE_PIXEL + rows / 2
        column = across / WHOLE_PIXEL + COLUMNS_BEHIND
        if 0 <= row < rows and 0 <= column < width:
            out[int(row) * width + int(column)] += columns[n, 3]
    for i in range(rows * width):
        out[i] = squashed(math.sqrt(out[i] / WHOLE_PIXEL**3))

    numbers = out[rows * width :]
    # Numbers 0 to 5: the centre of mass, in the gripper's frame and in the map's.
    for i, value in enumerate((*_turned(tip, x, y, z), lever, cosine * x + sine * y, z)):
        numbers[i] = squashed(value / USUAL_OFFSET)
    # 6 to 8: the volume, its torque, and the lever of the matter nearby.
    numbers[6] = math.log(volume / USUAL_VOLUME) / VOLUME_RANGE
    numbers[7] = math.log(volume * (lever + LEAST_LEVER) / USUAL_TORQUE) / TORQUE_RANGE
    numbers[8] = squashed(near_moment / near_volume / USUAL_NEARBY_LEVER)
    # 9 to 13: how far the object reaches each way, and upwards.
    for i, value in enumerate((-least_along, most_along, -least_across, most_across, top - pads_z)):
        numbers[9 + i] = 2 * squashed(value / USUAL_REACH) - 1


@inlined
def _turned(tip: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Takes a direction from the table's frame into that of `tip`."""
    return (
        x * tip[0, 0] + y * tip[1, 0] + z * tip[2, 0],
        x * tip[0, 1] + y * tip[1, 1] + z * tip[2, 1],
        x * tip[0, 2] + y * tip[1, 2] + z * tip[2, 2],
    )


@inlined
def _solidity(
    tip: Floats, projections: Floats, maps: np.ndarray, a: float, b: float, c: float
) -> float:
    """Rates the place (a, b, c) in the frame of `tip`, from 0 for space that is seen to be empty.

    It rises with the depth in the cameras' shadows, and most of all beneath a seen surface.
    """
    x = tip[0, 0] * a + tip[0, 1] * b + tip[0, 2] * c + tip[0, 3]
    y = tip[1, 0] * a + tip[1, 1] * b + tip[1, 2] * c + tip[1, 3]
    z = tip[2, 0] * a + tip[2, 1] * b + tip[2, 2] * c + tip[2, 3]
    depth = depth_unseen(projections, maps, x, y, z)
    if depth == 0:
        return 0.0
    is_covered = depth_in_shadow(projections, maps, 0, x, y, z) > 0
    return (
        UNSEEN_SOLIDITY
        + DEEP_SOLIDITY * squashed(depth / HALF_DEEP)
        + COVERED_SOLIDITY * is_covered
    )
