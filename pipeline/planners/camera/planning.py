"""Plans grasps on points in a camera's frame, and says how far to open the gripper for each."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from grasp_data.mesh import Bools, Floats
from grasp_sim import Gripper
from grasp_sim.rough import DOWN

from ...errors import BuildError
from ..geometry import NO_GRASPS
from ..scorer.candidates import Cone, Sampler, reaches_between_fingers, tips_of
from ..scorer.cloud import Cloud, cloud_of
from ..scorer.public import scorer_for
from ..scorer.table import Table, moved
from .images import depth_points
from .surfaces import specks_and_fixtures, supporting_plane

MAX_ANGLE = 30.0
"""The default half angle of the cone of approach, in degrees."""
LEAST_READINGS = 100
"""A view with fewer readings is empty."""
REACH = 0.25
"""No part of a gripper is further than this from its target, in metres."""
OPENING_CLEARANCE = 0.008
"""The gap that a width leaves between each finger and what is seen, in metres."""
OPENING_STEP = 0.002
"""The step in which a finger is moved outwards in search of space that is seen, in metres."""
SHADOW_RADIUS = 0.003
"""A point hides whatever lies behind it within this distance of its ray, in metres."""


@dataclass(frozen=True, eq=False)
class Grasps:
    """K grasps in the camera frame, the best first."""

    poses: Floats
    """(K, 4, 4) from the hand frame to the camera frame."""
    chances: Floats
    """(K,) the scorer's estimate that each lifts its object."""
    widths: Floats
    """(K,) the least gap between the fingers with which to approach, in metres."""

    def __len__(self) -> int:
        return len(self.poses)


@dataclass(frozen=True)
class CameraPlanner:
    """Runs the scorer on a camera's view. Its arguments are those of `hardgrasp.plan_depth`."""

    gripper: Gripper
    weights: str | PathLike[str] | None = None
    approach: ArrayLike | None = None
    max_angle: float | None = None

    def plan_depth(self, depth: ArrayLike, intrinsics: ArrayLike, mask: ArrayLike | None) -> Grasps:
        return self.plan_points(*depth_points(depth, intrinsics, mask))

    def plan_points(self, points: Floats, target: Bools | None) -> Grasps:
        """Plans on (N, 3) finite readings, of which `target` may mark those to grasp."""
        scorer = scorer_for(self.weights, self.gripper)
        cone = self._cone()
        nothing = Grasps(*NO_GRASPS, np.empty(0))
        if len(points) < LEAST_READINGS or (target is not None and not target.any()):
            return nothing
        plane, surface = supporting_plane(points, None if target is None else points[target])
        table = Table.fitted(points, plane)
        cloud = _objects(table, points, surface, target)
        if cloud is None:
            return nothing
        if cone and not isinstance(self.approach, str):
            cone = _levelled(cone, table)
        sampler = Sampler(cloud, self.gripper, np.empty((0, 3)), np.random.default_rng(0), cone)
        poses, chances = scorer.search(sampler)
        widths = _widths(poses, cloud, self.gripper, eye=table.to_level[:3, 3])
        return Grasps(table.restore(poses, self.gripper), chances, widths)

    def _cone(self) -> Cone | None:
        """Checks the cone. Its axis is in the camera frame, unless the approach is "down"."""
        if self.approach is None:
            if self.max_angle is not None:
                raise BuildError("max_angle has no effect without an approach")
            return None
        angle = MAX_ANGLE if self.max_angle is None else self.max_angle
        if not 0 <= angle <= 180:
            raise BuildError(f"max_angle must be from 0 to 180 degrees, not {angle}")
        is_down = isinstance(self.approach, str) and self.approach == "down"
        try:
            axis = np.asarray(DOWN if is_down else self.approach, float).reshape(3)
        except (TypeError, ValueError):
            axis = np.zeros(3)
        if not 0 < np.linalg.norm(axis) < np.inf:
            raise BuildError(
                'the approach must be "down", or the x, y and z of a direction in the camera '
                f"frame, not {self.approach!r}"
            )
        return Cone(axis / np.linalg.norm(axis), np.radians(angle))


def _levelled(cone: Cone, table: Table) -> Cone:
    """Turns a cone from the camera frame into the table's. One from below is refused."""
    axis = table.to_level[:3, :3] @ cone.axis
    if np.arcsin(axis[2].clip(-1, 1)) > cone.half_angle:
        raise BuildError(
            "every approach in this cone comes up from the supporting surface. Give the direction "
            "in which the gripper moves, in the camera frame"
        )
    return Cone(axis, cone.half_angle)


def _objects(table: Table, points: Floats, surface: Floats, target: Bools | None) -> Cloud | None:
    """Returns what may be grasped, and whatever else a gripper could meet on its way there."""
    flattened = table.flatten(points)
    standing = table.stands_out(flattened)
    if not standing.any():
        return None
    points = flattened.compress(standing, axis=0)
    specks, fixtures = specks_and_fixtures(points, moved(surface, table.to_level))
    wanted = (~fixtures if target is None else target[standing]) & ~specks
    if not wanted.any():
        return None
    kept = ~specks
    for values in points.T:
        kept &= (values > values[wanted].min() - REACH) & (values < values[wanted].max() + REACH)
    return cloud_of(points.compress(kept, axis=0), wanted[kept], table.to_level[None, :3, 3])


def _widths(poses: Floats, cloud: Cloud, gripper: Gripper, eye: Floats) -> Floats:
    """Finds the least openings that clear the cloud and put both pads in space that is seen.

    An object may fill all the space that it hides from the camera at `eye`. So where a finger
    goes in behind it, the width is the whole stroke.
    """
    if not len(poses):
        return np.empty(0)
    reaches = reaches_between_fingers(tips_of(poses, gripper), cloud, gripper)[0].max(axis=1)

    # Each pad is tried at every step outwards. It is hidden if a nearer point lies on its ray.
    steps = np.arange(0, gripper.stroke / 2, OPENING_STEP)
    pads = np.array([[(side * x, 0, gripper.pad_depth, 1) for x in steps] for side in (-1, 1)])
    places = np.einsum("kij,snj->ksni", poses[:, :3], pads) - eye
    rays = cloud.points - eye
    ranges = np.linalg.norm(rays, axis=1)
    distances = np.linalg.norm(places, axis=3)
    angles, rows = KDTree(rays / ranges[:, None], balanced_tree=False).query(
        places / distances[..., None], distance_upper_bound=SHADOW_RADIUS / distances.min()
    )
    hidden = np.isfinite(angles) & (ranges.take(rows, mode="clip") < distances)
    furthest = np.maximum(reaches, (hidden.any(axis=1) * steps).max(axis=1))
    return np.minimum(2 * (furthest + OPENING_CLEARANCE), gripper.stroke)
