"""Finds where the gripper first touches a body, at given poses or along closing lines.

The fingers close along the hand frame's x axis. A patch is the small area in which one finger's pad
touches the body. The geometry is done by `collision`, whose `Shapes` holds the body and the gripper
as plain arrays. Its spans are the intervals of x at which the surface is in the gripper's way.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grasp_sim import collision
from grasp_sim.arrays import Floats, Ints
from grasp_sim.body import Body
from grasp_sim.collision import COLLIDES, FREE, MISSES, PATCH_POINTS, TOO_WIDE, Scratch, Shapes
from grasp_sim.compiling import compiled
from grasp_sim.gripper import Gripper

MOST_CENTRINGS = 4
"""How many times the gripper is moved to the middle of its contacts before it is given up."""
CENTRING_TOLERANCE = 1e-7
"""The gripper is centred once it is this near the middle of its contacts, in metres."""


@dataclass(frozen=True, eq=False)
class Contacts:
    """M grasps of a body, up to the moment at which the fingers touch it."""

    pose: Floats
    """(M, 4, 4) hand frame to object frame."""
    stops: Floats
    """(M, 2) the x at which the -x and the +x pad first touches."""
    patches: Floats
    """(M, 2, P, 6) the P points that stand for each pad's patch, in the hand frame.

    A row is a point, and then the unit direction of the pad's force there. The first row is the
    deepest point, and the other `PATCH_POINTS` are the patch's extremes.
    """
    slopes: Floats
    """(M, 2, 3) the surface's outward normal at each patch's first point, in the hand frame.

    `normals` gives the same vectors in the object frame.
    """

    def __len__(self) -> int:
        return len(self.pose)

    def __getitem__(self, rows: Any) -> "Contacts":
        return Contacts(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def width(self) -> Floats:
        """(M,) the gap between the pads at their first contacts, in metres."""
        return self.stops[:, 1] - self.stops[:, 0]

    @property
    def mass_centres(self) -> Floats:
        """(M, 3) the centre of mass, which is the object frame's origin, in each hand frame."""
        return -np.einsum("mij,mi->mj", self.pose[:, :3, :3], self.pose[:, :3, 3])

    @property
    def contacts(self) -> Floats:
        """(M, 2, 3) where each finger first touches, in the object frame."""
        return (
            self.patches[:, :, 0, :3] @ self.pose[:, :3, :3].swapaxes(1, 2)
            + self.pose[:, None, :3, 3]
        )

    @property
    def normals(self) -> Floats:
        """(M, 2, 3) the surface's outward normal at the `contacts`, in the object frame."""
        return self.slopes @ self.pose[:, :3, :3].swapaxes(1, 2)


def contacts_at(body: Body, gripper: Gripper, poses: Floats) -> tuple[Contacts, NDArray[np.uint8]]:
    """Brings the open gripper in to each pose, and closes it. Returns the contacts and verdicts.

    A verdict is `FREE`, `TOO_WIDE`, `COLLIDES` or `MISSES`. Only a free grasp has contacts, and the
    others have zeros.
    """
    grasps = _empty(len(poses))
    verdicts = np.empty(len(poses), np.uint8)
    grasps.pose[:] = poses
    _contacts_at(
        Shapes.of(body, gripper), grasps.pose, grasps.stops, grasps.patches, grasps.slopes, verdicts
    )
    return grasps, verdicts


def contacts_along(
    body: Body, gripper: Gripper, poses: Floats, depths: Floats, cone: float, most: int
) -> tuple[Contacts, Ints]:
    """Returns the first `most` collision-free grasps, and which of the `poses` they come from.

    Each pose has a closing line, which in its hand frame runs along x at y = 0 and z = that pose's
    entry in `depths`. The line enters the surface at x = 0, and the body lies towards -x. Where it
    leaves the body again, its angle to the surface's normal must be at most `cone`, in radians.
    The gripper then slides along the line until it is centred between its fingers' first contacts.
    """
    grasps = _empty(min(most, len(poses)))
    sources = np.empty(min(most, len(poses)), np.int64)
    arrays = grasps.pose, grasps.stops, grasps.patches, grasps.slopes
    shapes = Shapes.of(body, gripper)
    count = _contacts_along(shapes, poses, depths, np.cos(cone), *arrays, sources)
    return grasps[:count], sources[:count]


def joined(parts: list[Contacts]) -> Contacts:
    """Concatenates the grasps of several `Contacts`, in order."""
    return Contacts(
        *(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(Contacts))
    )


def _empty(count: int) -> Contacts:
    """Returns zeroed arrays for this many grasps, which the compiled functions fill."""
    shapes = (4, 4), (2,), (2, 1 + PATCH_POINTS, 6), (2, 3)
    return Contacts(*(np.zeros((count, *shape)) for shape in shapes))


@compiled
def _contacts_at(
    shapes: Shapes,
    poses: Floats,
    stops: Floats,
    patches: Floats,
    slopes: Floats,
    verdicts: NDArray[np.uint8],
) -> None:
    """Fills in each pose's verdict and, if it is free, its stops and its two contact patches."""
    work = collision.scratch_for(shapes)
    for g in range(len(poses)):
        collision.view_from(shapes, work, poses[g])
        count = collision.spans_in_the_way(shapes, work)
        # A negative count of spans means that the palm hits the body.
        if count < 0 or not collision.is_free(shapes, work, count, 0.0):
            wide = collision.thickness(shapes, work) >= 2 * shapes.half_stroke
            verdicts[g] = TOO_WIDE if wide else COLLIDES
            continue
        left, right = collision.close(shapes, work, count, 0.0)
        verdicts[g] = FREE if left <= right else MISSES
        if left <= right:
            stops[g] = left, right
            collision.patch(shapes, work, count, -1, left, patches[g, 0], slopes[g, 0])
            collision.patch(shapes, work, count, 1, right, patches[g, 1], slopes[g, 1])


@compiled
def _contacts_along(
    shapes: Shapes,
    lines: Floats,
    depths: Floats,
    least_cosine: float,
    poses: Floats,
    stops: Floats,
    patches: Floats,
    slopes: Floats,
    sources: Ints,
) -> int:
    """Finds at most one grasp on each of the `lines`, and returns the number found.

    The outputs are `poses`, `stops`, `patches`, `slopes` and `sources`. It fills their rows in
    order, and stops when they are full.
    """
    work = collision.scratch_for(shapes)
    exits = np.empty(8)  # A line's further exits, if it has more than these, are ignored.
    found = 0
    for g in range(len(lines)):
        if found == len(poses):
            break
        collision.view_from(shapes, work, lines[g])
        exit_count = _exits(shapes, work, lines[g], depths[g], least_cosine, exits)
        count = collision.spans_in_the_way(shapes, work) if exit_count else -1
        for end in range(exit_count if count >= 0 else 0):
            left, right = _centre(shapes, work, count, exits[end] / 2)
            if left <= right:
                middle = (left + right) / 2
                collision.patch(shapes, work, count, -1, left, patches[found, 0], slopes[found, 0])
                collision.patch(shapes, work, count, 1, right, patches[found, 1], slopes[found, 1])
                patches[found, :, :, 0] -= middle
                poses[found] = lines[g]
                stops[found] = (left - middle, right - middle)
                sources[found] = g
                poses[found, :3, 3] += middle * lines[g, :3, 0]
                found += 1
                break
    return found


@compiled
def _exits(
    shapes: Shapes, work: Scratch, pose: Floats, depth: float, least_cosine: float, exits: Floats
) -> int:
    """Finds where the line leaves the body, within the cone and the stroke, and counts the places.

    `exits` gets the x of each, the nearest first.
    """
    ys = work.points[1]
    zs = work.points[2]
    faces = shapes.faces
    sides = work.outside
    count = 0
    # Four bits say on which sides of the line each vertex lies. A triangle whose three corners
    # share a bit lies wholly on one side, and so the line cannot cross it.
    for i in range(len(ys)):
        sides[i] = (ys[i] < 0) | (ys[i] > 0) << 1 | (zs[i] < depth) << 2 | (zs[i] > depth) << 3
    for f in range(len(faces)):
        if sides[faces[f, 0]] & sides[faces[f, 1]] & sides[faces[f, 2]]:
            continue
        normal = shapes.normals[f]
        if (
            -(normal[0] * pose[0, 0] + normal[1] * pose[1, 0] + normal[2] * pose[2, 0])
            < least_cosine
        ):
            continue
        x, crosses = collision.crossing(shapes, work, f, 0.0, depth)
        if crosses and -2 * shapes.half_stroke < x < 1e-9 and count < len(exits):
            # Insert it so that the exits stay sorted.
            place = count
            while place and exits[place - 1] < x:
                exits[place] = exits[place - 1]
                place -= 1
            exits[place] = x
            count += 1
    return count


@compiled
def _centre(shapes: Shapes, work: Scratch, count: int, centre: float) -> tuple[float, float]:
    """Centres the gripper between its contacts, and returns the pads' stops.

    Centring can put a finger behind another wall, so it is repeated until the gripper stays put. If
    that fails, the first stop that is returned is greater than the second.
    """
    for _ in range(MOST_CENTRINGS):
        if not collision.is_free(shapes, work, count, centre):
            break
        left, right = collision.close(shapes, work, count, centre)
        if left > right or abs((left + right) / 2 - centre) < CENTRING_TOLERANCE:
            return left, right
        centre = (left + right) / 2
    return 1.0, -1.0
