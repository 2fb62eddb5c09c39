"""How far an open gripper gets into a scene, and how far its fingers close, before they touch."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import trimesh

from grasp_sim.arrays import Bools, Floats, Ints
from grasp_sim.body import Body
from grasp_sim.collision import clip
from grasp_sim.compiling import compiled, inlined, subroutine
from grasp_sim.gripper import Box, Gripper
from grasp_sim.protocol import Motion
from grasp_sim.scene import Scene
from grasp_sim.triangle_tree import TriangleTree, faces_in_box
from grasp_sim.vectors import Matrix, Vector, add, apply, matrix, put, scale, transpose, vector

STOPPING_GAP = 1e-4
"""A gripper that is stopped stays this far from what it would touch, in metres."""
SUNK = 2e-4
"""A finger that has landed on a body sinks into it by less than this, in metres."""

_Z_FIRST = [2, 0, 1]
"""The order of axes that puts the approach first, since `clip` always looks along the first."""


class Approach(NamedTuple):
    """What the open gripper touches on its way in to each of K poses."""

    bodies: Floats
    """(K,) how far short of the pose it first touches a body, in metres, or 0 if it does not."""
    fixtures: Floats
    """(K,) the same for the table and the walls."""
    blocked: Bools
    """(K,) whether it touches something where it starts."""

    @property
    def touches(self) -> Bools:
        return (self.bodies > 0) | (self.fixtures > 0) | self.blocked


class Arrivals(NamedTuple):
    """Where an arm brings the open gripper, for each of K commanded poses."""

    poses: Floats
    """(K, 4, 4) the furthest pose that it reaches without touching anything."""
    push: Floats
    """(K,) how much further it may get by pushing bodies aside, in metres."""
    collides: Bools
    """(K,) whether it touches something on its way in from afar."""
    blocked: Bools
    """(K,) whether it touches something where it starts, so that the grasp cannot be run."""


class Surface(NamedTuple):
    """A body's triangles, with the room that compiled code needs to clip them."""

    triangles: Floats
    tree: TriangleTree
    found: Ints
    """Scratch space for the triangles that a search of the tree finds."""
    polygons: Floats
    """Scratch space for `clip`."""

    @classmethod
    def of(cls, body: Body) -> "Surface":
        """Prepares a body's triangles for compiled code, with working memory for its queries."""
        triangles = np.ascontiguousarray(body.triangles, float)
        return cls(triangles, body.tree, body.tree.scratch(), np.empty((2, 8, 3)))


def arrivals(
    scene: Scene, gripper: Gripper, motion: Motion, poses: Floats, known_free: bool = False
) -> Arrivals:
    """Brings the gripper in to each of the (K, 4, 4) poses, as the `motion` says."""
    collides = np.zeros(len(poses), bool)
    if not known_free:
        collides = approach(scene, gripper, poses, margin=motion.margin).touches
    arrived = Arrivals(poses.copy(), np.zeros(len(poses)), collides, np.zeros(len(poses), bool))
    if collides.any():
        near = approach(scene, gripper, poses[collides], motion.standoff, motion.margin)
        short = np.maximum(near.bodies, near.fixtures) + STOPPING_GAP
        arrived.poses[collides] = backed_off(poses[collides], short)
        arrived.blocked[collides] = near.blocked
        if motion.push and scene.table:
            arrived.push[collides] = np.maximum(near.bodies - near.fixtures, 0)
    return arrived


def approach(
    scene: Scene, gripper: Gripper, poses: Floats, standoff: float = np.inf, margin: float = 0.0
) -> Approach:
    """Finds what the open gripper touches as it comes in along its +z from `standoff` behind.

    Its boxes are first grown by `margin`.
    """
    boxes = np.array(gripper.boxes())
    boxes[:, 3:] += margin
    limits = np.ascontiguousarray(limits_of(boxes)[..., _Z_FIRST])
    found = Approach(np.zeros(len(poses)), np.zeros(len(poses)), np.zeros(len(poses), bool))
    for i, (surface, in_body) in enumerate(_surfaces_with_poses(scene, poses)):
        short = found.bodies if i < len(scene.bodies) else found.fixtures
        views = np.ascontiguousarray(in_body[..., [*_Z_FIRST, 3]])
        _come_in(surface, views, limits, float(standoff), short, found.blocked)
    if scene.table:
        up = poses[:, 2, :3, None]
        rise = -poses[:, 2, 2]
        lowest = (boxes[:, :3] @ up - boxes[:, 3:] @ np.abs(up)).min(axis=(1, 2))
        sunk = -(poses[:, 2, 3] + lowest)
        found.blocked[sunk > np.where(np.abs(rise) > 1e-9, standoff, 0) * rise] = True
        np.maximum(found.fixtures, sunk / np.maximum(rise, 1e-9), out=found.fixtures)
    return found


def backed_off(poses: Floats, distance: Any) -> Floats:
    """Moves one or more poses this far back along their approach."""
    moved = poses.copy()
    moved[..., :3, 3] -= np.asarray(distance)[..., None] * poses[..., :3, 2]
    return moved


def collides(scene: Scene, gripper: Gripper, poses: Floats) -> Bools:
    """Says for each of K poses whether the open gripper touches anything on its way in."""
    return approach(scene, gripper, np.reshape(poses, (-1, 4, 4))).touches


def first_touches(scene: Scene, gripper: Gripper, poses: Floats) -> Floats:
    """Returns (K, N + W, 2) the x at which the -x and the +x pad would stop on each body and wall.

    They are infinite and out of order for a thing that is not between the fingers.
    """
    fingers = limits_of(np.array(gripper.finger_boxes))
    stops = np.empty((len(scene.bodies) + len(scene.walls), len(poses), 2))
    for own, (surface, in_body) in zip(stops, _surfaces_with_poses(scene, poses), strict=True):
        _close(surface, in_body, fingers, gripper.stroke / 2, own)
    return stops.swapaxes(0, 1)


def limits_of(boxes: Floats) -> Floats:
    """Returns the (B, 2, 3) lowest and highest corners of boxes."""
    return np.stack([boxes[:, :3] - boxes[:, 3:], boxes[:, :3] + boxes[:, 3:]], axis=1)


def _surfaces_with_poses(scene: Scene, poses: Floats) -> Iterator[tuple[Surface, Floats]]:
    """Yields each body's and then each wall's surface, with the poses in its frame."""
    for body, to_body in zip(scene.bodies, np.linalg.inv(scene.poses), strict=True):
        yield Surface.of(body), to_body @ poses
    for wall in scene.walls:
        yield Surface.of(_body_of(wall)), np.ascontiguousarray(poses, float)


@lru_cache(maxsize=64)
def _body_of(wall: Box) -> Body:
    mesh = trimesh.creation.box(2 * np.array(wall[3:]))
    return Body(np.add(mesh.vertices, wall[:3]), np.array(mesh.faces), 1.0, np.eye(3))


@inlined
def inverse_of(pose: Floats) -> tuple[Matrix, Vector]:
    """Returns the rotation and the translation of a rigid pose's inverse."""
    rotation = transpose(matrix(pose))
    return rotation, scale(-1.0, apply(rotation, (pose[0, 3], pose[1, 3], pose[2, 3])))


@compiled
def _come_in(
    surface: Surface, views: Floats, boxes: Floats, standoff: float, short: Floats, blocked: Bools
) -> None:
    """Updates each pose's `short` and `blocked` with what the gripper meets of one surface.

    `short` is how far short of the pose it first touches. Here the gripper comes in along x.
    """
    for g in range(len(views)):
        rotation, origin = inverse_of(views[g])
        for box in boxes:
            low, high = (box[0, 0] - standoff, box[0, 1], box[0, 2]), vector(box[1])
            for i in range(faces_in_box(surface.tree, rotation, origin, low, high, surface.found)):
                _place_triangle(surface, surface.found[i], rotation, origin)
                least, greatest = _span(surface.polygons, box)
                enters, leaves = box[1, 0] - least, box[0, 0] - greatest
                if enters < standoff:
                    short[g] = max(short[g], enters)
                elif leaves <= standoff:
                    blocked[g] = True


@compiled
def _close(surface: Surface, poses: Floats, fingers: Floats, opening: float, stops: Floats) -> None:
    """Fills `stops` with the `pad_stops` of each pose on one surface."""
    for g in range(len(poses)):
        rotation, origin = inverse_of(poses[g])
        stops[g, 0], stops[g, 1] = pad_stops(surface, rotation, origin, fingers, opening)


@subroutine
def pad_stops(
    surface: Surface, rotation: Matrix, origin: Vector, fingers: Floats, opening: float
) -> tuple[float, float]:
    """Finds the x at which the -x and the +x pad would stop, each closing alone from `opening`.

    `rotation` and `origin` place the surface in the hand frame. `fingers` are the `limits_of` the
    closed +x finger's boxes.
    """
    left = np.inf
    right = -np.inf
    corners = surface.polygons[0]
    for b in range(len(fingers)):
        box = fingers[b]
        recess = box[0, 0]
        low = -opening - recess, box[0, 1], box[0, 2]
        high = opening + recess, box[1, 1], box[1, 2]
        for i in range(faces_in_box(surface.tree, rotation, origin, low, high, surface.found)):
            _place_triangle(surface, surface.found[i], rotation, origin)
            xs = corners[0, 0], corners[1, 0], corners[2, 0]
            if min(xs) + recess < left or max(xs) - recess > right:
                least, greatest = _span(surface.polygons, box)
                if least <= greatest and abs(least + greatest) / 2 < opening + recess:
                    left, right = min(left, least + recess), max(right, greatest - recess)
    return left, right


@inlined
def _place_triangle(surface: Surface, face: int, rotation: Matrix, origin: Vector) -> None:
    """Puts a triangle's corners, in the gripper's frame, where `clip` expects them."""
    for k in range(3):
        corner = vector(surface.triangles[face, k])
        put(surface.polygons[0, k], add(apply(rotation, corner), origin))


@inlined
def _span(polygons: Floats, box: Floats) -> tuple[float, float]:
    """Returns the least and the greatest x of a placed triangle within a box's path along x."""
    least, greatest = np.inf, -np.inf
    for corner in range(clip(polygons, (box[0, 1], box[1, 1], box[0, 2], box[1, 2]))):
        least = min(least, polygons[0, corner, 0])
        greatest = max(greatest, polygons[0, corner, 0])
    return least, greatest
