"""Covers a gripper's collision shapes with a few boxes.

Everything is in the gripper frame, in metres. A shape is (T, 3, 3) triangles. Bounds are (2, 3):
the lowest corner and the highest. Shapes are measured in thin slices along the approach.
"""

import itertools

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.gripper import Box
from grasp_sim.gripper_urdf import GripperError

SLICE_THICKNESS = 0.0005
"""The thickness of a slice, in metres."""
PAD_FLATNESS = 0.00025
"""A pad is the slices whose inner faces lie within this of the innermost, in metres."""
WIDEST_GROOVE = 4
"""Flat slices belong to one pad if they are at most this many slices apart."""
SHORTEST_FINGER = 0.004
"""The length by which a finger must stand out of the palm, in metres."""
PALM_BOXES = 3
"""The most boxes that cover the palm."""
SHANK_BOXES = 2
"""The most boxes that cover a finger behind its pad."""
SIDE_BOXES = 8
"""The most boxes for things beside the fingers, such as cameras."""
LEAST_SAVING = 0.04
"""One more box must save this share of the volume."""
MIRROR = np.array([-1, 1, 1])
"""The factors that take the -x finger onto the +x finger."""


def covering_boxes(
    palm: list[Floats], fingers: list[Floats], opening: float
) -> tuple[tuple[Box, ...], tuple[Box, ...]]:
    """Returns the palm's boxes, and those of the closed +x finger with its pad first.

    `fingers` are the +x and the -x finger, with their pads `opening` apart.
    """
    finger = _finger_slices(fingers, opening)
    main, beside = _main_and_beside(palm, half_width=finger[:, 1, 1].max())

    # A finger's slide may reach past its pad, towards the middle. That counts as palm.
    slide = finger[finger[:, 0, 0] < -PAD_FLATNESS]
    palm_front = max(part[..., 2].max(initial=-np.inf) for part in (*main, slide))
    finger = finger[finger[:, 1, 2] > palm_front]
    finger[:, 0, 2] = np.maximum(finger[:, 0, 2], palm_front)

    roots = _slices(np.vstack(fingers))
    roots = roots[roots[:, 0, 2] < palm_front - SLICE_THICKNESS / 2]
    palm_slices = np.vstack([_slices(np.vstack(main)), roots])
    palm_slices = palm_slices[np.argsort(palm_slices[:, 0, 2], kind="stable")]
    palm_bounds = [*_merged(palm_slices, PALM_BOXES), *map(bounds_of, beside)]
    return tuple(map(_box, palm_bounds)), tuple(map(_box, _pad_and_shank(finger)))


def front_half(finger: Floats) -> Floats:
    """Returns the (S, 2, 3) bounds of the slices of a finger's front half, where its pad is."""
    slices = _slices(finger)
    return slices[len(slices) // 2 :]


def bounds_of(points: Floats) -> Floats:
    """Returns the lowest and the highest corner of (..., 3) points."""
    flat = points.reshape(-1, 3)
    return np.array([flat.min(axis=0), flat.max(axis=0)])


def _finger_slices(fingers: list[Floats], opening: float) -> Floats:
    """Returns the slices of a closed +x finger that covers both, and is symmetric in y."""
    both = np.vstack([fingers[0], fingers[1] * MIRROR]) - (opening / 2, 0, 0)
    slices = _slices(both)
    half_widths = np.abs(slices[:, :, 1]).max(axis=1)
    slices[:, :, 1] = np.c_[-half_widths, half_widths]
    return slices


def _main_and_beside(palm: list[Floats], half_width: float) -> tuple[list[Floats], list[Floats]]:
    """Sets apart the shapes that lie wholly beside the fingers, which get a box each."""
    main: list[Floats] = []
    beside: list[Floats] = []
    for shape in palm:
        is_beside = shape[..., 1].min() > half_width or shape[..., 1].max() < -half_width
        (beside if is_beside else main).append(shape)
    return (main, beside) if main and len(beside) <= SIDE_BOXES else (palm, [])


def _pad_and_shank(finger: Floats) -> list[Floats]:
    """Returns the bounds of the foremost flat run of slices, and then of what is behind it."""
    flat = np.flatnonzero(finger[:, 0, 0] < PAD_FLATNESS)
    has_pad = len(flat) * SLICE_THICKNESS >= SHORTEST_FINGER / 2
    if not has_pad or np.ptp(finger[..., 2]) < SHORTEST_FINGER:
        raise GripperError("its fingers have no flat pads that stand clear of the palm")
    starts_of_runs = flat[np.diff(flat, prepend=-np.inf) > WIDEST_GROOVE]
    heel = int(starts_of_runs[-1])
    pad = bounds_of(finger[heel:])
    pad[0, 0] = 0
    pad[:, 1] = np.median(finger[heel:, :, 1], axis=0)
    return [pad, *_merged(finger[:heel], SHANK_BOXES)]


def _slices(triangles: Floats) -> Floats:
    """Returns the (S, 2, 3) bounds of each slice that is not empty, from the back to the front."""
    starts, ends = triangles.reshape(-1, 3), np.roll(triangles, 1, axis=1).reshape(-1, 3)
    low, high = np.sort([starts[:, 2], ends[:, 2]], axis=0)
    levels = np.linspace(low.min(), high.max(), int(np.ptp(starts[:, 2]) / SLICE_THICKNESS) + 2)
    slices = []
    for bottom, top in itertools.pairwise(levels):
        crossing = (high > bottom) & (low < top)
        if crossing.any():
            start = starts[crossing]
            along = ends[crossing] - starts[crossing]
            shares = (np.array([[bottom], [top]]) - start[:, 2]) / (along[:, 2] + 1e-30)
            slices.append(bounds_of(start + shares.clip(0, 1)[..., None] * along))
    return np.array(slices)


def _merged(slices: Floats, most: int) -> list[Floats]:
    """Returns the bounds of runs of slices, foremost first, cut where that saves most volume."""
    runs = [slices] if len(slices) else []
    while 0 < len(runs) < most:
        cuts = [
            [*runs[:i], run[:at], run[at:], *runs[i + 1 :]]
            for i, run in enumerate(runs)
            for at in range(1, len(run))
        ]
        best = min(cuts, key=_volume, default=runs)
        if _volume(best) > (1 - LEAST_SAVING) * _volume(runs):
            break
        runs = best
    return [bounds_of(run) for run in reversed(runs)]


def _volume(runs: list[Floats]) -> float:
    return float(sum(np.diff(bounds_of(run), axis=0).prod() for run in runs))


def _box(bounds: Floats) -> Box:
    low, high = bounds.round(5)
    x, y, z, a, b, c = (np.r_[low + high, high - low].round(5) / 2 + 0.0).tolist()
    return x, y, z, a, b, c
