"""Proposes grasps that reach a cloud without touching it or the table.

The kernels work with `tips`: (K, 3, 4) poses whose origin is midway between the fingertips.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_data.mesh import Bools, Floats
from grasp_sim import Gripper
from grasp_sim.compiling import compiled_with

from .cloud import BLOCK, Cloud

STEP = 0.002
"""In which the gripper slides along its closing axis. Metres, as are the clearances."""
FINGER_CLEARANCE, PALM_CLEARANCE, TABLE_CLEARANCE, WALL_CLEARANCE = 0.001, 0.004, 0.0003, 0.005
LEAST_BITE = 0.0004
"""How far the fingertips must pass a point that lies between the pads."""
WALL_SPACING = 0.008


@dataclass(frozen=True, eq=False)
class Sampler:
    cloud: Cloud
    gripper: Gripper
    walls: Floats
    """(W, 6) centres and half extents of boxes, which it avoids and never takes."""
    rng: np.random.Generator

    def propose(self, count: int) -> Floats:
        """(K, 4, 4) hand poses, of `count` tries. Each closes on a random point of the cloud.

        It closes along the point's normal, or comes in along it. Flat parts need a level gripper
        that comes straight down, so many are exactly that.
        """
        rng, rows = self.rng, self.rng.integers(len(self.cloud.points), size=count)
        normals = self.cloud.normals[rows].astype(float)
        head_on = rng.random(count) < np.where(abs(normals[:, 2]) > 0.8, 0.95, 0.2)
        across = np.cross(normals, rng.normal(size=(count, 3)))
        closing = np.where(head_on[:, None], across, normals)
        closing[:, :2] += rng.normal(0, 1e-3, (count, 2))
        closing[rng.random(count) < 0.5, 2] = 0
        closing = _unit(closing)
        down = _unit(closing * closing[:, 2:] - (0, 0, 1))
        rolls = rng.normal(0, 0.6, count).clip(-1.5, 1.5) * (rng.random(count) < 0.65)
        approach = np.cos(rolls)[:, None] * down + np.sin(rolls)[:, None] * np.cross(closing, down)
        bites = np.where(head_on, rng.uniform(0.008, 0.04, count), rng.uniform(0.003, 0.02, count))
        places = self.cloud.points[rows] + bites[:, None] * approach
        tips = np.stack([closing, np.cross(approach, closing), approach, places], axis=2)
        return self._fitted(tips, np.ones(count, np.bool_))

    def nudge(self, poses: Floats, shift: float, turn: float) -> Floats:
        """Those that still fit, after random steps of these deviations in metres and radians."""
        rng, tips, count = self.rng, tips_of(poses, self.gripper), len(poses)
        turns = rng.normal(0, turn, (count, 3))
        upright = rng.random(count) < 0.4  # These only turn about the vertical.
        turns[upright, :2] = 0
        tips[:, :, :3] = Rotation.from_rotvec(turns).as_matrix() @ tips[:, :, :3]
        tips[:, :, 3] += rng.normal(0, shift, (count, 3))
        return self._fitted(tips, rng.random(count) < 0.3)

    def _fitted(self, tips: Floats, centred: Bools) -> Floats:
        gripper, length = self.gripper, length_of(self.gripper)
        boxes = np.array(gripper.boxes()) - np.eye(6)[2] * length
        palms = len(gripper.palm_boxes)
        fingers = boxes[palms : palms + len(gripper.finger_boxes)]
        tips = tips[_fit(tips, centred, self.cloud, boxes, palms, fingers, gripper.stroke / 2)]
        if len(self.walls):
            gap = fingers[:1] * (0, 1, 1, 0, 1, 1) + np.eye(6)[3] * gripper.stroke / 2
            tips = tips[_avoids(tips, self._wall_points, np.vstack([boxes, gap]))]
        poses = np.tile(np.eye(4), (len(tips), 1, 1))
        poses[:, :3] = tips
        poses[:, :3, 3] -= length * tips[:, :, 2]
        return poses

    @cached_property
    def _wall_points(self) -> Floats:
        """On each wall's middle plane, the highest first."""
        grids = []
        for centre, halves in self.walls.reshape(-1, 2, 3):
            counts = np.where(2 * halves < WALL_SPACING, 0, np.ceil(halves / WALL_SPACING))
            axes = [np.arange(-n, n + 1) / max(n, 1) for n in counts]
            grids.append(centre + halves * np.stack(np.meshgrid(*axes), -1).reshape(-1, 3))
        points = np.vstack(grids)
        return points[np.argsort(-points[:, 2])]


def length_of(gripper: Gripper) -> float:
    """The z of the fingertips in the hand frame."""
    return max(box[2] + box[5] for box in gripper.finger_boxes)


def tips_of(poses: Floats, gripper: Gripper) -> Floats:
    tips = poses[:, :3].astype(float)
    tips[:, :, 3] += length_of(gripper) * tips[:, :, 2]
    return tips


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@compiled_with(fastmath=True, inline="always")
def local(tip: Floats, points: np.ndarray, n: int) -> tuple[float, float, float]:
    """Point n in the frame of `tip`."""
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
    fits, slides = np.zeros(len(tips), np.bool_), int(half_stroke / STEP) - 1
    middle = slides + int((fingers[:, 0] + fingers[:, 3]).max() / STEP) + 3
    room, reach = np.empty((len(fingers), 2 * middle + 1)), np.empty(2 * slides + 1)
    for g, tip in enumerate(tips):
        if tip[2, 2] > 0:
            continue
        tip[2, 3] += max(_sunk(tip, boxes), 0)
        _room_for_fingers(tip, cloud, fingers, room)
        count = slides if centred[g] else 0
        for slide in range(-count, count + 1):
            reach[slide + count] = _reach(room, fingers, middle + slide)
        slide = _middle_of_best(reach[: 2 * count + 1]) - count
        advance = reach[slide + count]
        for i in range(3):
            tip[i, 3] += slide * STEP * tip[i, 0]
        advance = min(advance, _room_for_palm(tip, cloud, boxes[:palms]))
        advance = min(advance, -max(_sunk(tip, boxes) - 1e-9, 0) / max(-tip[2, 2], 1e-6))
        for i in range(3):
            tip[i, 3] += advance * tip[i, 2]
        nearest = room[0, middle + slide - slides : middle + slide + slides + 1].min()
        fits[g] = nearest + fingers[0, 2] + fingers[0, 5] < advance - LEAST_BITE
    return fits


@compiled_with(fastmath=True)
def _sunk(tip: Floats, boxes: Floats) -> float:
    """How far the gripper must rise to clear the table."""
    lowest = np.inf
    for box in boxes:
        height = tip[2, 3]
        for i in range(3):
            height += tip[2, i] * box[i] - abs(tip[2, i]) * box[3 + i]
        lowest = min(lowest, height)
    return TABLE_CLEARANCE - lowest


@compiled_with(fastmath=True, error_model="numpy")
def _room_for_fingers(tip: Floats, cloud: Cloud, fingers: Floats, room: Floats) -> None:
    """For each box of a finger and each step along x, how far it could advance there."""
    room[:] = 1.0
    middle, widest = room.shape[1] // 2, fingers[:, 4].max() + BLOCK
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


@compiled_with(fastmath=True)
def _reach(room: Floats, fingers: Floats, centre: int) -> float:
    """How far both fingers can advance, at most 0, with the gripper's middle at this step."""
    reach = FINGER_CLEARANCE
    for b in range(len(fingers)):
        inner, outer = fingers[b, 0] - fingers[b, 3], fingers[b, 0] + fingers[b, 3]
        for step in range(int(inner / STEP + 0.1), int(outer / STEP + 0.6) + 1):
            reach = min(reach, room[b, centre - step], room[b, centre + step])
    return reach - FINGER_CLEARANCE


@compiled_with(fastmath=True)
def _middle_of_best(reach: Floats) -> int:
    """Of the longest run of places that are about as good as the best."""
    least, run, longest, middle = reach.max() - 0.001, 0, 0, 0
    for i, value in enumerate(reach):
        run = run + 1 if value >= least else 0
        if run > longest:
            longest, middle = run, i - run // 2
    return middle


@compiled_with(fastmath=True)
def _room_for_palm(tip: Floats, cloud: Cloud, palm: Floats) -> float:
    room, widest = 0.0, palm[:, 4].max() + PALM_CLEARANCE
    front = (palm[:, 2] + palm[:, 5]).max() + PALM_CLEARANCE
    for block in range(len(cloud.centres)):
        x, y, z = local(tip, cloud.centres, block)
        if z < front and abs(y) < widest:
            for box in palm:
                if max(abs(x - box[0]) - box[3], abs(y - box[1]) - box[4]) < PALM_CLEARANCE:
                    room = min(room, z - box[2] - box[5] - PALM_CLEARANCE)
    return room


@compiled_with(fastmath=True)
def _avoids(tips: Floats, points: Floats, boxes: Floats) -> Bools:
    """Whether no point lies in the way of any box."""
    clear, widest = np.ones(len(tips), np.bool_), boxes[:, 4].max() + WALL_CLEARANCE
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
