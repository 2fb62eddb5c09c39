"""Finds what in a camera's view is not to be grasped: the supporting surface, walls and specks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from grasp_data.mesh import Bools, Floats, Ints
from grasp_data.views import open3d

from ...errors import BuildError
from ..scorer.camera_cloud import area_of, heights_over, probes_of, refined_plane
from ..scorer.cloud import cells_of

PLANE_TOLERANCE = 0.005
"""How far a plane's points may lie from it, in metres."""
RANSAC_TRIALS = 200
"""How many planes are tried for each that is found."""
RANSAC_POINTS = 800
"""How many points those planes are tried on, at most."""
MOST_PLANES = 4
"""How many planes are looked for in one view."""
LEAST_SHARE = 0.06
"""A plane holds at least this share of the points that are searched."""
LEAST_AREA = 0.015
"""A supporting surface shows at least this area, in m²."""
NEAREST_SURFACE = 0.04
"""No camera is nearer than this to the plane of its supporting surface, in metres."""
LOWEST_LOAD = 0.015
"""Only points this high above a plane, in metres, show that something stands on it."""
LOAD_DECAY = 0.08
"""A point counts less by a factor of e for each such height above the plane, in metres."""
BARE_LOAD = 0.002
"""The load that every plane is granted, so that the largest wins where all are bare."""
OVERHANG = 0.1
"""How far an object may reach beyond the part of the surface that is seen, in metres."""
TALLEST = 0.5
"""Nothing higher above the surface is grasped, in metres."""
VOXEL = 0.01
"""The spacing to which points are thinned when walls and specks are sought, in metres."""
TOUCHING = 0.02
"""Thinned points that are this near each other, in metres, are of one thing."""
LEAST_NEIGHBOURS = 8
"""A thinned point in mid-air with no more neighbours than this is a speck."""
MID_AIR = 0.04
"""Above this height, in metres, nothing as small as a speck can be standing on the surface."""
WALL_LENGTH = 0.32
"""An upright plane or a rim that is this long, in metres, is part of the room or of a bin."""
WALL_HEIGHT = 0.04
"""The least height of a wall, in metres."""
RIM_WIDTH = 0.15
"""The least distance across a bin's rim, in metres."""
WALL_MARGIN = 0.012
"""Points that are this near a wall's thinned points, in metres, are of the wall."""


def supporting_plane(points: Floats, target: Floats | None) -> tuple[Floats, Floats]:
    """Returns the plane on which things stand, with its normal to the camera, and points on it.

    The largest plane may be the floor or a wall. So each is weighed by its load, which is what
    lies closely above it: the `target`'s points, or else all that are not on a large plane.
    """
    probes = probes_of(points)
    found = []
    loose = np.ones(len(probes), np.bool_)
    for _, rows in _planes(probes):
        loose[rows] = False
        if area_of(probes[rows]) >= LEAST_AREA:
            plane = refined_plane(probes[rows], np.ones(len(rows), np.bool_))[0]
            found.append((plane * np.copysign(1, plane[3]), probes[rows]))
    if not found:
        raise BuildError(
            "no supporting surface is in view. Give the whole image or cloud, with its table, "
            "and check its units and intrinsics. To choose an object, give a mask"
        )
    load = probes[loose] if target is None else probes_of(target)

    def merit(plane: Floats, on: Floats) -> float:
        heights = heights_over(plane, load)
        borne = (heights > LOWEST_LOAD) & (_overhangs(load, plane, on) < 0)
        return len(on) * (np.exp(-heights[borne] / LOAD_DECAY).sum() / len(probes) + BARE_LOAD)

    plane, on = max(found, key=lambda candidate: merit(*candidate))
    if plane[3] < NEAREST_SURFACE:
        raise BuildError(
            "the supporting surface passes through the origin, so the points are not in a camera's "
            "frame. For a cloud in the table frame, use hardgrasp.plan in Python"
        )
    return plane, on


def specks_and_fixtures(points: Floats, surface: Floats) -> tuple[Bools, Bools]:
    """Says which points are a sensor's specks, and which are of the room or of a bin.

    `points` stand above a table at z = 0, and `surface` has points of that table.
    """
    cells = cells_of(points, VOXEL)
    counts = np.bincount(cells)
    thinned = np.stack([np.bincount(cells, column) / counts for column in points.T], axis=1)
    specks = thinned[:, 2] > MID_AIR
    specks[_point_cloud(thinned).remove_radius_outlier(LEAST_NEIGHBOURS, TOUCHING)[1]] = False
    beyond = _overhangs(thinned, np.array([0.0, 0.0, 1.0, 0.0]), surface) > OVERHANG
    beyond |= thinned[:, 2] > TALLEST
    rest = thinned[~specks & ~beyond]
    fixtures = beyond | _near(thinned, _walls(rest)) | _near(thinned[:, :2], _rim(rest)[:, :2])
    return specks[cells], fixtures[cells]


def _walls(points: Floats) -> Floats:
    """Returns the points of long upright planes."""
    walls = [points[:0]]
    for plane, rows in _planes(points):
        if abs(plane[2]) < 0.5:  # It leans by less than 30°.
            piece = _largest_piece(points[rows])
            if _extents(piece)[1] > WALL_LENGTH and np.ptp(piece[:, 2]) > WALL_HEIGHT:
                walls.append(piece)
    return np.vstack(walls)


def _rim(points: Floats) -> Floats:
    """Returns the points of a bin's rim, which is all that shows of a wall that is seen edge on."""
    if not len(points):
        return points[:0]
    top = np.quantile(points[:, 2], 0.98)
    if top < WALL_HEIGHT:
        return points[:0]
    piece = _largest_piece(points[points[:, 2] > top - VOXEL])
    width, length = _extents(piece)
    return piece if width > RIM_WIDTH and length > WALL_LENGTH else points[:0]


def _planes(points: Floats) -> Iterator[tuple[Floats, Ints]]:
    """Yields the large planes, the largest first, each with the rows of its points."""
    rows = np.arange(len(points))
    least = max(LEAST_SHARE * len(points), 12)
    for _ in range(MOST_PLANES):
        if len(rows) < least:
            return
        open3d().utility.random.seed(0)  # The same view must give the same grasps.
        sample = _point_cloud(points[rows[:: len(rows) // RANSAC_POINTS + 1]])
        plane = sample.segment_plane(PLANE_TOLERANCE, 3, RANSAC_TRIALS)[0]
        distances = abs(heights_over(plane, points[rows]))
        on = rows[distances < PLANE_TOLERANCE]
        if not plane.any() or len(on) < least:
            return
        yield plane, on
        # A noisy plane's outer points would otherwise be found as a second plane.
        rows = rows[distances > 2 * PLANE_TOLERANCE]


def _overhangs(points: Floats, plane: Floats, on: Floats) -> Floats:
    """Measures how far each point is outside the outline of the points `on` a plane."""
    across = np.linalg.svd(plane[None, :3])[2][1:].T
    sides = ConvexHull(on @ across, qhull_options="QJ").equations
    return (points @ across @ sides[:, :2].T + sides[:, 2]).max(axis=1)


def _largest_piece(points: Floats) -> Floats:
    pieces = np.asarray(_point_cloud(points).cluster_dbscan(TOUCHING, 1))
    return points[pieces == np.bincount(pieces).argmax()]


def _extents(points: Floats) -> Floats:
    """Returns the width and the length of points, as seen from above."""
    level = points[:, :2] - points[:, :2].mean(axis=0)
    return np.sort(np.ptp(level @ np.linalg.eigh(level.T @ level)[1], axis=0))


def _near(points: Floats, others: Floats) -> Bools:
    return np.isfinite(KDTree(others).query(points, distance_upper_bound=WALL_MARGIN)[0])


def _point_cloud(points: Floats) -> Any:
    o3d = open3d()
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
