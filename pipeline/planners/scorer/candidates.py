"""Proposes grasps that reach a cloud without touching it or the table.

The kernels work with `tips`: (K, 3, 4) poses whose origin is midway between the fingertips.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from grasp_data.mesh import Bools, Floats
from grasp_sim import Gripper
from grasp_sim.compiling import compiled, compiled_with, inlined
from grasp_sim.rough import DOWN, approaches_at

from .cloud import BLOCK, Cloud

STEP = 0.002
"""The step in which the gripper slides along its closing axis, in metres."""
FINGER_CLEARANCE = 0.001
"""The least gap between a finger and the cloud, in metres."""
PALM_CLEARANCE = 0.004
"""The least gap between the palm and the cloud, in metres."""
TABLE_CLEARANCE = 0.0003
"""The least gap between the gripper and the table, in metres."""
WALL_CLEARANCE = 0.005
"""The least gap between the gripper and a wall, in metres."""
LEAST_BITE = 0.0004
"""How far the fingertips must pass a point that lies between the pads, in metres."""
WALL_SPACING = 0.008
"""The spacing of the points that stand for a wall, in metres."""
MASK_TOLERANCE = 0.005
"""How far a target may reach beyond its wanted points, in metres, since no mask is exact."""
FIT_TOLERANCE = 0.004
"""A pose about fits if it need be moved by less than this, in metres."""
UPRIGHT_TURN_SHARE = 0.4
"""The share of nudged grasps that turn about the vertical only."""
RECENTRED_SHARE = 0.3
"""The share of nudged grasps that slide back to the middle of the room for their fingers."""


class Cone(NamedTuple):
    """The directions in which the gripper may approach."""

    axis: Floats
    """(3,) of unit length."""
    half_angle: float
    """In radians."""

    def confine(self, axes: Floats) -> Floats:
        """Turn (K, 3, 3) orientations as little as brings their approaches into the cone."""
        pivots = np.cross(axes[:, :, 2], self.axis)
        sines = np.linalg.norm(pivots, axis=1)
        excess = (np.arctan2(sines, axes[:, :, 2] @ self.axis) - self.half_angle).clip(0)
        turns = Rotation.from_rotvec(pivots * (excess / sines.clip(1e-12))[:, None])
        return turns.as_matrix() @ axes


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws random grasps on one cloud, and fits each so that the open gripper is clear."""

    cloud: Cloud
    gripper: Gripper
    walls: Floats
    """(W, 3) points that the gripper avoids and never closes on, such as `wall_points` gives."""
    rng: np.random.Generator
    cone: Cone | None = None

    def propose(self, count: int) -> Floats:
        """Try `count` grasps, each at a random wanted point, and return the poses that fit."""
        rng = self.rng
        wanted = np.flatnonzero(self.cloud.wanted)
        rows = wanted[rng.integers(len(wanted), size=count)]
        ahead = self.cone.axis if self.cone else DOWN
        axes, bites = approaches_at(self.cloud.normals[rows].astype(float), ahead, rng)
        axes = self._confined(axes)
        places = self.cloud.points[rows] + bites[:, None] * axes[:, :, 2]
        return self._fitted(np.dstack([axes, places]), np.ones(count, np.bool_))

    def nudge(self, poses: Floats, shift: float, turn: float) -> Floats:
        """Move poses by random steps, in metres and radians, and return those that fit."""
        rng = self.rng
        tips = tips_of(poses, self.gripper)
        count = len(poses)
        turns = rng.normal(0, turn, (count, 3))
        upright = rng.random(count) < UPRIGHT_TURN_SHARE
        turns[upright, :2] = 0
        tips[:, :, :3] = self._confined(Rotation.from_rotvec(turns).as_matrix() @ tips[:, :, :3])
        tips[:, :, 3] += rng.normal(0, shift, (count, 3))
        return self._fitted(tips, rng.random(count) < RECENTRED_SHARE)

    def could_propose(self, poses: Floats) -> Bools:
        """Say which poses about clear the cloud and the table, with a point between their pads."""
        tips = tips_of(poses, self.gripper)
        fitted = tips.copy()
        fits = self._fit(fitted, np.zeros(len(tips), np.bool_))
        return fits & (np.linalg.norm(fitted[:, :, 3] - tips[:, :, 3], axis=1) < FIT_TOLERANCE)

    def _fit(self, tips: Floats, centred: Bools) -> Bools:
        """Move each gripper clear of the cloud, in place, and say which still close on it."""
        boxes, fingers = self._boxes()
        palms = len(self.gripper.palm_boxes)
        return _fit(tips, centred, self.cloud, boxes, palms, fingers, self.gripper.stroke / 2)

    def _boxes(self) -> tuple[Floats, Floats]:
        """Return all the open gripper's boxes, and then one finger's, from the fingertips."""
        boxes = np.array(self.gripper.boxes()) - np.eye(6)[2] * self.gripper.fingertip_depth
        palms = len(self.gripper.palm_boxes)
        return boxes, boxes[palms : palms + len(self.gripper.finger_boxes)]

    def _confined(self, axes: Floats) -> Floats:
        return self.cone.confine(axes) if self.cone else axes

    def _fitted(self, tips: Floats, centred: Bools) -> Floats:
        """Fits the grippers, and returns the (K, 4, 4) poses of those that are allowed."""
        gripper = self.gripper
        boxes, fingers = self._boxes()
        tips = tips[self._fit(tips, centred)]
        if len(self.walls):
            gap = fingers[:1] * (0, 1, 1, 0, 1, 1) + np.eye(6)[3] * gripper.stroke / 2
            tips = tips[_avoids(tips, self.walls, np.vstack([boxes, gap]))]
        if not self.cloud.wanted.all():
            anything, target = reaches_between_fingers(tips, self.cloud, gripper)
            tips = tips[(np.isfinite(target) & (anything <= target + MASK_TOLERANCE)).all(axis=1)]
        poses = np.tile(np.eye(4), (len(tips), 1, 1))
        poses[:, :3] = tips
        poses[:, :3, 3] -= gripper.fingertip_depth * tips[:, :, 2]
        return poses


def wall_points(walls: ArrayLike) -> Floats:
    """Fill (W, 6) boxes with points. The highest come first, as a gripper meets those soonest."""
    grids = [np.empty((0, 3))]
    for centre, halves in np.reshape(walls, (-1, 2, 3)):
        counts = np.where(2 * halves < WALL_SPACING, 0, np.ceil(halves / WALL_SPACING))
        axes = [np.arange(-n, n + 1) / max(n, 1) for n in counts]
        grids.append(centre + halves * np.stack(np.meshgrid(*axes), -1).reshape(-1, 3))
    points = np.vstack(grids)
    return points[np.argsort(-points[:, 2])]


def reaches_between_fingers(tips: Floats, cloud: Cloud, gripper: Gripper) -> Floats:
    """Measure how far the points between the open fingers reach towards +x and towards -x.

    The (2, K, 2) result is for all points and then for the wanted ones. It is -inf with none.
    """
    fingers = np.array(gripper.finger_boxes)
    length = gripper.fingertip_depth - (fingers[:, 2] - fingers[:, 5]).min()
    return _reaches(tips, cloud, gripper.stroke / 2, fingers[:, 4].max(), length)


def tips_of(poses: Floats, gripper: Gripper) -> Floats:
    """Returns (K, 3, 4) the poses with their origins moved to midway between the fingertips."""
    tips = poses[:, :3].astype(float)
    tips[:, :, 3] += gripper.fingertip_depth * tips[:, :, 2]
    return tips


@inlined
def local(tip: Floats, points: np.ndarray, n: int) -> tuple[float, float, float]:
    """Returns point n in the frame of `tip`."""
    a, b, c = points[n, 0] - tip[0, 3], points[n, 1] - tip[1, 3], points[n, 2] - tip[2, 3]
    return (
        a * tip[0, 0] + b * tip[1, 0] + c * tip[2, 0],
        a * tip[0, 1] + b * tip[1, 1] + c * tip[2, 1],
        a * tip[0, 2] + b * tip[1, 2] + c * tip[2, 2],
    )


@compiled_with(fastmath=True, error_model="numpy")
def _fit(
    tips: Floats,
    centred: Bools,
    cloud: Cloud,
    boxes: Floats,
    palms: int,
    fingers: Floats,
    half_stroke: float,
) -> Bools:
    """Moves each open gripper clear, and says whether it then still has a point between its pads.

    A `centred` one first slides to the middle of the widest room that lets its fingers in furthest.
    """
    fits = np.zeros(len(tips), np.bool_)
    slides = int(half_stroke / STEP) - 1
    middle = slides + int((fingers[:, 0] + fingers[:, 3]).max() / STEP) + 3
    room = np.empty((len(fingers), 2 * middle + 1))
    reach = np.empty(2 * slides + 1)
    for g, tip in enumerate(tips):
        if tip[2, 2] > 0:
            continue  # It would come up through the table.
        tip[2, 3] += max(_sunk(tip, boxes), 0)

        # Slide it along the closing axis, to where the fingers get in furthest.
        _room_for_fingers(tip, cloud, fingers, room)
        count = slides if centred[g] else 0
        for slide in range(-count, count + 1):
            reach[slide + count] = _reach(room, fingers, middle + slide)
        slide = _middle_of_best(reach[: 2 * count + 1]) - count
        advance = reach[slide + count]
        for i in range(3):
            tip[i, 3] += slide * STEP * tip[i, 0]

        # Back it off until the fingers and the palm clear the cloud, and all clear the table.
        advance = min(advance, _room_for_palm(tip, cloud, boxes[:palms]))
        advance = min(advance, -max(_sunk(tip, boxes) - 1e-9, 0) / max(-tip[2, 2], 1e-6))
        for i in range(3):
            tip[i, 3] += advance * tip[i, 2]

        # It fits if some point between the fingers is still behind their tips.
        nearest = room[0, middle + slide - slides : middle + slide + slides + 1].min()
        fits[g] = nearest + fingers[0, 2] + fingers[0, 5] < advance - LEAST_BITE
    return fits


@inlined
def _sunk(tip: Floats, boxes: Floats) -> float:
    """Returns how far the gripper must rise to clear the table."""
    lowest = np.inf
    for box in boxes:
        height = tip[2, 3]
        for i in range(3):
            height += tip[2, i] * box[i] - abs(tip[2, i]) * box[3 + i]
        lowest = min(lowest, height)
    return TABLE_CLEARANCE - lowest


@inlined
def _room_for_fingers(tip: Floats, cloud: Cloud, fingers: Floats, room: Floats) -> None:
    """Fills `room` with how far each box of a finger could advance, at each step along x."""
    room[:] = 1.0
    middle = room.shape[1] // 2
    widest = fingers[:, 4].max() + BLOCK
    for block in range(len(cloud.centres)):
        x, y, z = local(tip, cloud.centres, block)
        if abs(y) > widest or z > BLOCK or abs(x) > middle * STEP:
            continue
        for n in range(cloud.starts[block], cloud.starts[block + 1]):
            x, y, z = local(tip, cloud.points, n)
            step = min(max(int(x / STEP + middle + 0.5), 0), 2 * middle)
            for b in range(len(fingers)):
                if abs(y) < fingers[b, 4] + FINGER_CLEARANCE:
                    room[b, step] = min(room[b, step], z - fingers[b, 2] - fingers[b, 5])


@inlined
def _reach(room: Floats, fingers: Floats, centre: int) -> float:
    """Returns how far both fingers can advance, at most 0, with their middle at this step."""
    reach = FINGER_CLEARANCE
    for b in range(len(fingers)):
        inner, outer = fingers[b, 0] - fingers[b, 3], fingers[b, 0] + fingers[b, 3]
        for step in range(int(inner / STEP + 0.1), int(outer / STEP + 0.6) + 1):
            reach = min(reach, room[b, centre - step], room[b, centre + step])
    return reach - FINGER_CLEARANCE


@inlined
def _middle_of_best(reach: Floats) -> int:
    """Returns the middle of the longest run of places that are about as good as the best."""
    least = reach.max() - FINGER_CLEARANCE
    run = longest = middle = 0
    for i, value in enumerate(reach):
        run = run + 1 if value >= least else 0
        if run > longest:
            longest, middle = run, i - run // 2
    return middle


@inlined
def _room_for_palm(tip: Floats, cloud: Cloud, palm: Floats) -> float:
    """Returns how far the palm can advance, which is 0 unless it must back off."""
    room = 0.0
    widest = palm[:, 4].max() + PALM_CLEARANCE
    front = -np.inf
    for box in palm:
        front = max(front, box[2] + box[5] + PALM_CLEARANCE)
    for block in range(len(cloud.centres)):
        x, y, z = local(tip, cloud.centres, block)
        if z < front and abs(y) < widest:
            for box in palm:
                if max(abs(x - box[0]) - box[3], abs(y - box[1]) - box[4]) < PALM_CLEARANCE:
                    room = min(room, z - box[2] - box[5] - PALM_CLEARANCE)
    return room


@compiled
def _reaches(
    tips: Floats, cloud: Cloud, half_gap: float, half_width: float, length: float
) -> Floats:
    """Does the work of `reaches_between_fingers`."""
    reaches = np.full((2, len(tips), 2), -np.inf)
    for g, tip in enumerate(tips):
        for block in range(len(cloud.centres)):
            x, y, z = local(tip, cloud.centres, block)
            if abs(y) > half_width + BLOCK or abs(x) > half_gap + BLOCK or z > BLOCK:
                continue
            for n in range(cloud.starts[block], cloud.starts[block + 1]):
                x, y, z = local(tip, cloud.points, n)
                if abs(x) < half_gap and abs(y) < half_width and -length < z < 0:
                    for kind in range(1 + cloud.wanted[n]):
                        reaches[kind, g, 0] = max(reaches[kind, g, 0], x)
                        reaches[kind, g, 1] = max(reaches[kind, g, 1], -x)
    return reaches


@compiled_with(fastmath=True)
def _avoids(tips: Floats, points: Floats, boxes: Floats) -> Bools:
    """Says for each gripper whether no point lies in the way of any of its boxes."""
    clear = np.ones(len(tips), np.bool_)
    widest = boxes[:, 4].max() + WALL_CLEARANCE
    for g, tip in enumerate(tips):
        for n in range(len(points)):
            x, y, z = local(tip, points, n)
            if abs(y) < widest and z < WALL_CLEARANCE:
                for box in boxes:
                    gap = max(abs(x - box[0]) - box[3], abs(y) - box[4], z - box[2] - box[5])
                    clear[g] &= gap > WALL_CLEARANCE
                if not clear[g]:
                    break
    return clear
