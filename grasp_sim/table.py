"""How a body comes to rest on a table, and which grasps the table leaves."""

import zlib
from functools import cache, cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import ConvexHull

from grasp_sim.arrays import Bools, Floats, Ints
from grasp_sim.body import Body
from grasp_sim.gripper import Gripper
from grasp_sim.tumbling import SPIN, tumble

CLEARANCE = 0.001
"""The least distance from the open gripper to the table, in metres."""
NEARLY_RESTING = 0.002
"""A centre of mass that toppling would lower by less is within a scan's error, in metres."""
DROPS = 512
"""The number of simulated drops from which the probabilities of resting poses are counted."""
RAREST = 0.01
"""A resting pose is left out if it has a lower probability than this."""
MOST_POSES = 12
"""The most resting poses that a body is given."""
SAME_HEIGHT = 0.02
"""Two poses can be alike only if the centre of mass's heights differ by less than this share."""
SAME_OUTLINE = 0.04
"""Two poses are alike if their outlines differ by less than this share of their reach."""
BEARINGS = 90
"""The number of directions about the vertical in which an outline is measured."""


class Resting(NamedTuple):
    """The likely ways in which a body lies on a table after a drop."""

    poses: Floats
    """(P, 4, 4) object frame to table frame, likeliest first."""
    probability: Floats
    """(P,) the chance that a drop ends in each, or in one that a symmetry makes the same."""


class Hull:
    """The convex hull, which is all of a body that a table can touch.

    Its poses take the object frame to the table frame, and put the centre of mass on the z axis.
    """

    def __init__(self, body: Body, drops: int = DROPS) -> None:
        """Probabilities are counted from this even number of `drops`."""
        hull = ConvexHull(body.vertices)
        self._body = body
        self._drops = drops
        self._corners = hull.points[hull.vertices]
        self._triangles = np.searchsorted(hull.vertices, hull.simplices)
        self._neighbours = hull.neighbors
        self._normals = hull.equations[:, :3]
        self._heights = -hull.equations[:, 3]
        # Edge k of a triangle lies opposite corner k, and borders neighbour k.
        corners = hull.points[hull.simplices]
        starts, ends = np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)
        moments = np.cross(starts, ends) / np.linalg.norm(ends - starts, axis=2, keepdims=True)
        inside = np.einsum("fkc,fc->fk", moments, self._normals)
        wound = np.sign(np.linalg.det(corners))[:, None]
        self._insets = inside * wound
        """(F, 3) how far within each edge the foot of the centre of mass lies."""

    def settle(self, down: Floats) -> Floats:
        """Returns the pose in which it ends if it is set down gently this way, and topples."""
        return self._pose_on(int(self._rests_on(down[None])[0]))

    def set_down(self, down: Floats) -> Floats:
        """Returns the pose with exactly this way down if it nearly rests so, or else `settle`'s."""
        given = _pose(-down, (self._corners @ down).max())
        toppled = self.settle(down)
        return given if given[2, 3] - toppled[2, 3] < NEARLY_RESTING else toppled

    def drop(self, rng: np.random.Generator) -> Floats:
        """Returns the pose in which it ends if it is dropped at random, and bounces."""
        return self._pose_on(int(rng.choice(len(self._heights), p=self._probability)))

    def resting(self) -> Resting:
        """Returns the likely poses, with those that a symmetry makes alike counted as one."""
        shares: dict[int, float] = {}
        outline = cache(self._outline)
        for face in np.argsort(-self._probability, kind="stable").tolist():
            share = float(self._probability[face])
            if not share:
                break
            level = np.abs(self._heights[list(shares)] / self._heights[face] - 1) < SAME_HEIGHT
            # The many facets of a round side go by their height alone, which saves most time.
            twins = (
                other
                for other in compress(shares, level)
                if share < RAREST / 2 or _alike(outline(face), outline(other))
            )
            twin = next(twins, face)
            shares[twin] = shares.get(twin, 0) + share
        faces = sorted(shares, key=lambda face: -shares[face])[:MOST_POSES]
        faces = faces[:1] + [face for face in faces[1:] if shares[face] >= RAREST]
        poses = [self._pose_on(face) for face in faces]
        return Resting(np.array(poses), np.array([shares[face] for face in faces]))

    @cached_property
    def _basins(self) -> Ints:
        """(F,) the triangle on which each ends, as it tips over the edges that its foot is past."""
        faces = np.arange(len(self._heights))
        over = self._neighbours[faces, self._insets.argmin(axis=1)]
        ends = np.where(self._insets.min(axis=1) < -1e-12, over, faces)
        for _ in range(len(faces).bit_length()):
            ends = ends[ends]
        return ends.astype(np.int64)

    def _rests_on(self, downs: Floats) -> Ints:
        """Returns the triangle on which it ends if it is set down in each of these directions."""
        return self._basins[(downs @ (self._normals.T / self._heights)).argmax(axis=1)]

    @cached_property
    def _probability(self) -> Floats:
        """(F,) the share of drops that end on each triangle."""
        ups = _even_directions(self._drops // 2)
        spins = SPIN * np.random.default_rng(0).normal(size=ups.shape)
        # Each drop is also made in a mirror, so that a plate gets its two sides equally often.
        normal = self._body.principal[1][:, -1]
        mirror = np.eye(3) - 2 * np.outer(normal, normal)
        faces = self._dropped(np.vstack([ups, ups @ mirror]), np.vstack([spins, -spins @ mirror]))
        return np.bincount(faces, minlength=len(self._heights)) / len(faces)

    def _dropped(self, ups: Floats, spins: Floats) -> Ints:
        """Returns the triangle on which each drop ends."""
        body = self._body
        edges = self._edges
        inertia = body.inertia / (body.mass * body.radius**2)
        inverse = np.linalg.inv(inertia).astype(np.float64)
        corners = self._corners / body.radius
        ends = tumble(corners, edges.indptr, edges.indices, inverse, ups, spins @ inertia)
        return self._rests_on(-ends)

    @cached_property
    def _edges(self) -> csr_array:
        """The matrix that says which corners share an edge."""
        starts, ends = self._triangles.ravel(), np.roll(self._triangles, 1, axis=1).ravel()
        return csr_array((np.ones(2 * len(starts)), (np.r_[starts, ends], np.r_[ends, starts])))

    def _pose_on(self, face: int) -> Floats:
        return _pose(-self._normals[face], self._heights[face])

    def _outline(self, face: int) -> Floats:
        """Returns (BEARINGS, 3) how far the body reaches when it lies on this face.

        The three columns look downwards, level and upwards along each bearing.
        """
        bearings = np.linspace(0, 2 * np.pi, BEARINGS, endpoint=False)[:, None]
        ways = np.stack(np.broadcast_arrays(np.cos(bearings), np.sin(bearings), (-1, 0, 1)), axis=2)
        return (ways @ self._pose_on(face)[:3, :3] @ self._corners.T).max(axis=2)


def _pose(up: Floats, height: float) -> Floats:
    """Returns a placement with the body's direction `up` upwards, and its origin at this height."""
    x = np.cross(np.eye(3)[np.abs(up).argmin()], up)
    x /= np.linalg.norm(x)
    return np.array([[*x, 0], [*np.cross(up, x), 0], [*up, height], [0, 0, 0, 1]])


def _alike(outline: Floats, other_outline: Floats) -> bool:
    """Says whether a turn about the vertical makes one the other."""
    turned = outline[np.add.outer(np.arange(BEARINGS), np.arange(BEARINGS)) % BEARINGS]
    return bool(
        np.abs(turned - other_outline).max(axis=(1, 2)).min() < SAME_OUTLINE * outline.max()
    )


def _even_directions(count: int) -> Floats:
    """Returns unit vectors that are spread evenly over the sphere, on Fibonacci's spiral."""
    z = (2 * np.arange(count) + 1) / count - 1
    bearings = np.arange(count) * np.pi * (3 - 5**0.5)
    return np.c_[np.sqrt(1 - z * z) * np.cos(bearings), np.sqrt(1 - z * z) * np.sin(bearings), z]


def random_placement(body: Body, seed: int) -> Floats:
    """Returns the resting pose after a random drop. The same body and seed give the same one."""
    return Hull(body).drop(np.random.default_rng([seed, zlib.crc32(body.faces.tobytes())]))


def clearance_for(body: Body, placement: Floats) -> float:
    """Returns `CLEARANCE`, but no more than a quarter of a flat body's height."""
    return min(CLEARANCE, float((body.vertices @ placement[2, :3]).max() + placement[2, 3]) / 4)


def clears_table(
    pose: Floats, placement: Floats, gripper: Gripper, clearance: float = CLEARANCE
) -> Bools:
    """Says for each of M poses whether the open gripper stays above the table on its way in."""
    heights = placement[2] @ pose  # How high the gripper's three axes and its origin lie.
    return (heights[:, 2] < 1e-9) & (lowest_point(heights, gripper) >= clearance)


def lowest_point(heights: Floats, gripper: Gripper) -> Floats:
    """Returns the open gripper's least height, from the (..., 4) heights of its axes and origin."""
    boxes = np.array(gripper.boxes())
    axes = heights[..., :3]
    return heights[..., 3] + (axes @ boxes[:, :3].T - np.abs(axes) @ boxes[:, 3:].T).min(axis=-1)
