"""A geometric planner that knows only a depth cloud.

It pairs points whose estimated normals face each other, and puts the hand on each pair from
several sides. It prefers grasps that are square to the surface wherever the pads would first
touch, near the middle of the cloud, and clear of the cloud and the table.
"""

import numpy as np
from scipy.spatial import KDTree

from grasp_data.records import Floats
from grasp_sim import Gripper

from .geometry import NO_GRASPS, back_off_from_table, gripper_of, hits_walls
from .serve import Scene

CELL_RANGE = (0.0015, 0.004)
"""The least and the greatest side, in metres, of the cells to which the cloud is thinned.

A cloud of fewer points gets finer cells.
"""
NEIGHBOURS = 10
"""A normal is fitted to this many points. An outline is found from twice as many."""
LOW_HEIGHT = 0.012
"""Under this height, in metres, an outline stands in for a side that is barely seen.

It is also the furthest that a grasp is backed off from the table.
"""
FIRST_POINTS = 160
"""The number of random points for which an opposite one is sought."""
MOST_PAIRS = 48
"""The most pairs on which the gripper is put."""
MOST_GRASPS = 32
"""The most grasps that are offered."""
TILTS = np.radians([0, 30, -30, 60, -60])
"""The turns about the closing line, from the steepest approach, that are tried, in radians."""
LEAST_COSINE = np.cos(np.radians(40))
"""A pair is antipodal if its line has a greater cosine than this with both normals."""
CLEARANCE = 0.003
"""The least gap between the open gripper and the cloud, in metres."""
PATCH_DEPTH = 0.002
"""A finger is taken to touch the points within this of its first contact, in metres."""
TABLE_CLEARANCE = 0.0003
"""The least gap between the gripper and the table, in metres."""
LEVER_COST = 4.0
"""What a metre between the closing line and the middle of the cloud costs, in cosines."""


def plan(scene: Scene) -> tuple[Floats, Floats]:
    """Returns poses in the table frame, the best first, and their scores from 0 to 1."""
    clouds = [scene.cloud(eye) for eye in scene.eyes]
    gripper = gripper_of(scene)
    cell = float(np.clip(np.sqrt(max(map(len, clouds))) / 12_000, *CELL_RANGE))
    points, eyes = _thinned(clouds, scene.eyes, cell)
    if len(points) <= 2 * NEIGHBOURS:
        return NO_GRASPS
    normals = _normals(points, eyes)
    poses = _poses(*_pairs(points, normals, gripper.stroke, scene.seed), gripper)

    # A grasp that would meet the table is backed off, or dropped if that takes too much.
    short = back_off_from_table(poses, gripper, TABLE_CLEARANCE)
    poses, short = poses[short < LOW_HEIGHT], short[short < LOW_HEIGHT]
    poses[:, :3, 3] -= short[:, None] * poses[:, :3, 2]
    poses = poses[~hits_walls(poses, gripper, scene.walls)]
    if not len(poses):
        return NO_GRASPS
    scores = _scores(poses, points, normals, gripper)
    best = np.argsort(-scores, kind="stable")[: min(np.isfinite(scores).sum(), MOST_GRASPS)]
    return poses[best], scores[best].clip(0, 1)


def _thinned(clouds: list[Floats], cameras: Floats, cell: float) -> tuple[Floats, Floats]:
    """Returns one point of each cell, and the position of the camera that saw each."""
    points = np.vstack(clouds)
    eyes = cameras.repeat([len(cloud) for cloud in clouds], axis=0)
    keys = np.floor(points / cell).astype(np.int64) @ (1, 2**12, 2**24)
    first = np.unique(keys, return_index=True)[1]
    return points[first], eyes[first]


def _normals(points: Floats, eyes: Floats) -> Floats:
    """Estimates each point's outward normal, which is the one that faces its camera."""
    nearest = points[KDTree(points).query(points, 2 * NEIGHBOURS)[1]]
    around = nearest[:, :NEIGHBOURS] - nearest[:, :NEIGHBOURS].mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(around.swapaxes(1, 2) @ around)[1][..., 0]
    normals *= np.sign(((eyes - points) * normals).sum(axis=1, keepdims=True))
    # On an outline, the neighbours lie to one side.
    out = (points - nearest.mean(axis=1)) * (1, 1, 0)
    lean, reach = (np.linalg.norm(v, axis=1) for v in (out, points - nearest[:, -1]))
    outline = (points[:, 2] < LOW_HEIGHT) & (normals[:, 2] > 0.5) & (lean > 0.2 * reach)
    normals[outline] = out[outline] / lean[outline, None]
    return normals


def _pairs(points: Floats, normals: Floats, stroke: float, seed: int) -> tuple[Floats, Floats]:
    """Returns the middles and the directions of the most nearly antipodal pairs."""
    sides = np.flatnonzero(np.abs(normals[:, 2]) < 0.8)
    firsts = np.random.default_rng(seed).permutation(sides)[:FIRST_POINTS]
    along = (points * normals).sum(axis=1)
    squares = (points**2).sum(axis=1)
    gaps = np.sqrt(np.abs(squares[firsts, None] + squares - 2 * points[firsts] @ points.T)) + 1e-9
    ours = along[firsts, None] - normals[firsts] @ points.T
    cosines = np.minimum(ours, along - points[firsts] @ normals.T) / gaps
    cosines[(gaps < CELL_RANGE[0]) | (gaps > stroke - 2 * CLEARANCE)] = 0
    best = np.argsort(-cosines.max(axis=1), kind="stable")[:MOST_PAIRS]
    best = best[cosines[best].max(axis=1) > LEAST_COSINE]
    a = points[firsts[best]]
    b = points[cosines[best].argmax(axis=1)]
    return (a + b) / 2, (a - b) / np.linalg.norm(a - b, axis=1, keepdims=True)


def _poses(middles: Floats, closing: Floats, gripper: Gripper) -> Floats:
    """Puts the pads on each pair, at each of the `TILTS`."""
    down = closing * closing[:, 2:] - (0, 0, 1)
    down /= np.linalg.norm(down, axis=1, keepdims=True) + 1e-12
    approaches = np.cos(TILTS)[:, None, None] * down + np.sin(TILTS)[:, None, None] * np.cross(
        closing, down
    )
    poses = np.tile(np.eye(4), (len(TILTS), len(closing), 1, 1))
    poses[..., :3, 0] = closing
    poses[..., :3, 1] = np.cross(approaches, closing)
    poses[..., :3, 2] = approaches
    poses[..., :3, 3] = middles - gripper.pad_depth * approaches
    return poses.reshape(-1, 4, 4)


def _scores(poses: Floats, points: Floats, normals: Floats, gripper: Gripper) -> Floats:
    """Scores each pose. One that would hit the cloud or close on nothing gets minus infinity."""
    # Put the N points into each of the K hand frames.
    turns = poses[:, :3, :3].transpose(2, 0, 1).astype(np.float32)
    origins = (turns * poses[:, :3, 3]).sum(2, keepdims=True, dtype=np.float32)
    x, y, z = turns @ points.T.astype(np.float32) - origins

    # Find those that the open gripper hits on its way in, and those between its fingers.
    abs_x = np.abs(x)
    abs_y = np.abs(y)
    hit, between = np.zeros((2, *x.shape), bool)
    for _, _, cz, hx, hy, hz in gripper.palm_boxes:
        hit |= (abs_x < hx + CLEARANCE) & (abs_y < hy + CLEARANCE) & (z < cz + hz + CLEARANCE)
    for cx, _, cz, hx, hy, hz in gripper.finger_boxes:
        beside = np.abs(abs_x - gripper.stroke / 2 - cx) < hx + CLEARANCE
        hit |= beside & (abs_y < hy + CLEARANCE) & (z < cz + hz + CLEARANCE)
        between |= (abs_x < gripper.stroke / 2) & (abs_y < hy) & (np.abs(z - cz) < hz)

    # Measure how squarely each finger meets the points that it touches first.
    facing = turns[0] @ normals.T.astype(np.float32)
    squareness = []
    for side in (1, -1):
        reach = np.where(between, side * x, np.float32(-1))
        touched = between & (reach > reach.max(axis=1, keepdims=True) - PATCH_DEPTH)
        squareness.append(
            (side * facing * touched).sum(axis=1) / np.maximum(touched.sum(axis=1), 1)
        )
    lever = np.hypot(y.mean(axis=1), z.mean(axis=1) - gripper.pad_depth)
    scores = np.minimum(*squareness) - LEVER_COST * lever
    return np.where(hit.any(axis=1) | ~between.any(axis=1), -np.inf, scores)
