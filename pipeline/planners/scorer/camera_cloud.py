"""Checks a real camera's cloud in the table frame, and parts the objects from table and walls."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from grasp_data.mesh import Bools, Floats

from ...errors import BuildError
from .candidates import WALL_CLEARANCE, wall_points
from .cloud import LEAST_POINTS, cells_of
from .table import BROAD_AREA, THINNEST, Table

FRAME = "give them in the table frame, in metres, with the table's top at z = 0 and z upwards"
"""The advice with which a cloud in other units or another frame is refused."""
CAMERA_FRAME = f"{FRAME}. For a camera's own frame, use plan_depth"
"""The same advice, for a cloud that may be in a camera's frame."""
MOST_POINTS = 20_000_000
"""The largest cloud that is accepted."""
PROBES = 4000
"""How many points are drawn to judge a cloud's units, frame and planes."""
PLANE_TRIALS = 100
"""How many planes RANSAC tries."""
FURTHEST = 4.0
"""Points further than this from the origin, in metres, are dropped."""
DEEPEST = 0.03
"""A point further than this below z = 0, in metres, is under the table."""
HIGHEST = 0.25
"""The lowest points of a cloud lie under this height, in metres."""
AFLOAT = 0.05
"""A cloud that is wholly above this height, in metres, shows nothing standing on z = 0."""
ASKEW = 0.012
"""How far the table may lie from z = 0, in metres."""
FLAT = 0.004
"""How far a plane's points may lie from it, in metres."""
TILE = 0.03
"""The side of the squares in which a plane's area is counted, in metres."""
TABLE_AREA = 0.085
"""A plane of this area, in m², is a table at any height, since no object has such a face."""
LEVEL = np.array([0.0, 0.0, 1.0, 0.0])
"""The plane z = 0."""


class Tabletop(NamedTuple):
    """A cloud as the scorer takes it. All its points are in the table's flattened frame."""

    table: Table
    objects: Floats
    """(N, 3) the readings of what stands on the table."""
    walls: Floats
    """(M, 3) points that fill the walls."""


def tabletop_of(given: ArrayLike, walls: ArrayLike = ()) -> Tabletop:
    """Find the objects in a cloud, or refuse it if it has other units or another frame."""
    boxes = _boxes(walls)
    points = readings_of(point_array(given), FRAME)[0]
    plane = _table_plane(probes_of(points)) if len(points) >= 3 else None
    return tabletop_on(plane, points, boxes)


def tabletop_on(plane: Floats | None, points: Floats, boxes: Floats) -> Tabletop:
    """Parts (N, 3) readings from the table at this `plane`, if any, and from (W, 6) walls."""
    table = Table.ideal() if plane is None else Table.fitted(points, plane)
    flattened = table.flatten(points)
    standing = flattened[:, 2] > -THINNEST if plane is None else table.stands_out(flattened)
    rows = np.flatnonzero(standing)
    for centre, halves in boxes.reshape(-1, 2, 3):
        rows = rows[(abs(points[rows] - centre) > halves + WALL_CLEARANCE).any(axis=1)]
    return Tabletop(table, flattened[rows], table.flatten(wall_points(boxes)))


def point_array(given: ArrayLike) -> Floats:
    """Return (N, 3) floats, from a list of points or an image of them."""
    try:
        points = np.asarray(given)
        if points.size > 3 * MOST_POINTS:
            raise BuildError(f"there are over {MOST_POINTS:,} points: thin them first")
        points = points.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise BuildError(f"the points are not an array of numbers: {error}") from None
    if points.size and (points.ndim < 2 or points.shape[-1] != 3):
        raise BuildError(f"the points must have the shape (N, 3), not {points.shape}")
    return points.reshape(-1, 3)


def readings_of(points: Floats, advice: str) -> tuple[Floats, Bools]:
    """Return the readings within range, and which points they are. A hole is NaN or zero."""
    squares = np.einsum("ij,ij->i", points, points)
    read = np.isfinite(squares) & (squares > 0)
    rows = np.flatnonzero(read)
    if len(rows) >= 3:
        some = squares[rows[:: len(rows) // PROBES + 1]]
        if (far := np.sqrt(np.median(some))) > FURTHEST:
            raise BuildError(
                f"the points lie {far:.0f} m from the origin. Are they in mm? {advice}"
            )
    read &= squares < FURTHEST**2
    return points.compress(read, axis=0), read


def probes_of(points: Floats) -> Floats:
    """Draw up to `PROBES` points in a random order, no two of which coincide.

    Pixels of depth 0 all land on the camera's own position, and must not outvote the readings.
    """
    drawn = points[np.random.default_rng(0).integers(len(points), size=PROBES)]
    return drawn[np.sort(np.unique(drawn @ (1, np.e, np.pi), return_index=True)[1])]


def plane_through(points: Floats) -> Floats:
    """Fit a x + b y + c z + d = 0 by least squares. The normal has unit length, and c >= 0."""
    centre = points.mean(axis=0)
    normal = np.linalg.eigh((points - centre).T @ (points - centre))[1][:, 0]
    return np.r_[normal, -normal @ centre] * np.copysign(1, normal[2])


def heights_over(plane: Floats, points: Floats) -> Floats:
    """Returns each point's signed distance from a plane."""
    return points @ plane[:3] + plane[3]


def area_of(points: Floats) -> float:
    """Return the area that points on a plane cover, in m²."""
    points = points - points.mean(axis=0)
    flat = points @ np.linalg.eigh(points.T @ points)[1][:, 1:]
    return float(cells_of(flat, TILE).max() + 1) * TILE**2


def refined_plane(probes: Floats, on: Bools) -> tuple[Floats, Bools]:
    """Grow a plane from the probes that are `on` it, and return it with its final probes."""
    for _ in range(4):
        plane = plane_through(probes[on])
        errors = abs(heights_over(plane, probes))
        on = errors <= 4 * np.median(errors[on]) + 1e-6
    return plane, on


def _table_plane(probes: Floats) -> Floats | None:
    """Return the plane of the table near z = 0, or None if the cloud shows objects only."""
    low = abs(probes[:, 2]) < ASKEW
    if low.sum() >= LEAST_POINTS:
        middle = np.quantile(probes[low, 2], 0.5, method="nearest")
        plane, on = refined_plane(probes, low & (abs(probes[:, 2] - middle) < FLAT))
        scatter = np.median(abs(heights_over(plane, probes[on])))
        if plane[2] > 0.99 and scatter < FLAT and area_of(probes[on]) > BROAD_AREA:
            return plane
    _check_frame(probes)
    # A small patch of table shows by its points at and under z = 0, where no object has many.
    is_patch = low.sum() >= LEAST_POINTS and np.mean(probes[low, 2] < 1e-5) > 0.2
    return LEVEL if is_patch else None


def _check_frame(probes: Floats) -> None:
    """Refuse a cloud that has no broad table at z = 0, unless it could be of objects alone."""
    if (under := np.mean(probes[:, 2] < -DEEPEST)) > 0.1:
        raise BuildError(f"{under:.0%} of the points lie under the table: {FRAME}")
    if (lowest := np.quantile(probes[:, 2], 0.02)) > HIGHEST:
        raise BuildError(f"the lowest points are {lowest:.2f} m above the table: {CAMERA_FRAME}")
    if lowest > AFLOAT and _lie_on_pixel_rays(probes):
        raise BuildError(f"the points are as a camera at the origin sees them: {CAMERA_FRAME}")
    on = _likeliest_plane(probes)
    if on.mean() > 0.4 and area_of(probes[on]) > (BROAD_AREA if lowest > AFLOAT else TABLE_AREA):
        raise BuildError(f"the points show a table, and it is not at z = 0: {CAMERA_FRAME}")


def _lie_on_pixel_rays(probes: Floats) -> bool:
    """Says whether many points share an x / z or a y / z, as a camera's columns and rows do."""
    ahead = probes[probes[:, 2] > AFLOAT]

    def distinct(values: Floats) -> int:
        return len(np.unique(values.round(6)))

    return all(distinct(ahead[:, i] / ahead[:, 2]) < 0.7 * distinct(ahead[:, i]) for i in (0, 1))


def _likeliest_plane(probes: Floats) -> Bools:
    """Say which probes lie on the largest plane, by RANSAC. `plan` runs where Open3D cannot."""
    a, b, c = probes[np.random.default_rng(0).integers(len(probes), size=(3, PLANE_TRIALS))]
    normals = np.cross(b - a, c - a)
    slack = FLAT * np.linalg.norm(normals, axis=1)
    near = abs(probes @ normals.T - (a * normals).sum(axis=1)) < slack
    return near[:, near.sum(axis=0).argmax()]


def _boxes(walls: ArrayLike) -> Floats:
    boxes = np.array(walls, float, ndmin=2)
    if boxes.size and not (boxes.shape[1:] == (6,) and abs(boxes).max() < FURTHEST):
        raise BuildError("walls are (W, 6) centres and half extents of boxes, in metres")
    return boxes
