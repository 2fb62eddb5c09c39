"""Says which body a grasp in clutter was aimed at, and whether any grasp could lift that body."""

import numpy as np
import trimesh

from grasp_data.mesh import Floats
from grasp_sim import Body, Gripper, Scene, Setup
from grasp_sim.clearance import first_touches
from grasp_sim.protocol import Motion
from grasp_sim.solving import solution
from grasp_sim.table import Hull

NO_BODY = -1
"""Stands in for a body's index where there is no such body."""
RESTING_POSES = 4
"""A body is tried in this many of its likeliest resting poses before it counts as unliftable."""


def aimed_at(scene: Scene, gripper: Gripper, pose: Floats) -> int:
    """Returns the index of the body that a grasp at this pose is meant to take, or `NO_BODY`.

    That is the widest body between the pads. If they would close on nothing, it is the body nearest
    to their midpoint, provided that this is within half the stroke.
    """
    left, right = first_touches(scene, gripper, pose[None])[0, : len(scene.bodies)].T
    if np.isfinite(left).any():
        return int(np.argmax(right - left))
    midpoint = pose @ (0, 0, gripper.pad_depth, 1)
    distances = [
        _distance(body, (np.linalg.inv(placement) @ midpoint)[:3])
        for body, placement in zip(scene.bodies, scene.poses, strict=True)
    ]
    return int(np.argmin(distances)) if min(distances) <= gripper.stroke / 2 else NO_BODY


def _distance(body: Body, point: Floats) -> float:
    """Returns the distance from a point in the body's own frame to its surface."""
    triangles = body.vertices[body.faces]
    nearest = trimesh.triangles.closest_point(triangles, np.tile(point, (len(triangles), 1)))
    return float(np.nanmin(np.linalg.norm(nearest - point, axis=1)))


def is_liftable(body: Body, setup: Setup, motion: Motion) -> bool:
    """Says whether some grasp of the dense sampler lifts the body when it lies alone on a table."""
    placements = Hull(body).resting().poses[:RESTING_POSES]
    return any(solution(body, setup, one, 0, motion) is not None for one in placements)
