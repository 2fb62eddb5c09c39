"""How a body comes to rest on a table, and which grasps the table leaves."""

import zlib
from functools import cache, cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from grasp_sim.arrays import Bools, Floats, Ints
from grasp_sim.body import Body
from grasp_sim.gripper import Gripper

CLEARANCE = 0.001
"""The least distance from the open gripper to the table, in metres."""
OVERSHOOT = 0.5
"""A tumbling body's spare energy as it last crosses a barrier, over that of its lowest pose."""
NEARLY_RESTING = 0.002
"""Metres. A centre of mass that toppling would lower by less is within a scan's error."""
RAREST, MOST_POSES = 0.01, 12
"""Of the resting poses that matter."""
DIRECTIONS, BEARINGS = 2048, 90


class Resting(NamedTuple):
    poses: Floats
    """(P, 4, 4) object frame to table frame, likeliest first."""
    probability: Floats
    """(P,) that a drop ends in each, or in one that a symmetry of the body makes the same."""


class Hull:
    """The convex hull, which is all of a body that a table can touch.

    Its poses take the object frame to the table frame, and put the centre of mass on the z axis.
    """

    def __init__(self, body: Body) -> None:
        hull = ConvexHull(body.vertices)
        self._corners, self._neighbours = hull.points[hull.vertices], hull.neighbors
        self._normals, self._heights = hull.equations[:, :3], -hull.equations[:, 3]
        # Edge k of a triangle lies opposite corner k, and borders neighbour k.
        corners = hull.points[hull.simplices]
        starts, ends = np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)
        moments = np.cross(starts, ends) / np.linalg.norm(ends - starts, axis=2, keepdims=True)
        inside = np.einsum("fkc,fc->fk", moments, self._normals)
        wound = np.sign(np.linalg.det(corners))[:, None]
        self._insets = inside * wound
        """(F, 3) how far within each edge the foot of the centre of mass lies."""

    def settle(self, down: Floats) -> Floats:
        """Set down gently this way, and left to topple."""
        return self._pose_on(int(self._rests_on(down[None])[0]))

    def set_down(self, down: Floats) -> Floats:
        """Exactly this way down if it nearly rests so, as a scan does; and otherwise toppled."""
        given, toppled = _pose(-down, (self._corners @ down).max()), self.settle(down)
        return given if given[2, 3] - toppled[2, 3] < NEARLY_RESTING else toppled

    def drop(self, rng: np.random.Generator) -> Floats:
        """Dropped at random, so that it tumbles out of the poses that barely stand."""
        return self._pose_on(int(rng.choice(len(self._heights), p=self._probability)))

    def resting(self) -> Resting:
        """The poses that matter."""
        shares: dict[int, float] = {}
        outline = cache(self._outline)
        for face in np.argsort(-self._probability.round(9), kind="stable").tolist():
            if not (share := float(self._probability[face])):
                break
            level = np.abs(self._heights[list(shares)] / self._heights[face] - 1) < 0.02
            # The many facets of a round side go by their height alone, which saves most time.
            twins = (
                other
                for other in compress(shares, level)
                if share < RAREST / 4 or _alike(outline(face), outline(other))
            )
            twin = next(twins, face)
            shares[twin] = shares.get(twin, 0) + share
        faces = sorted(shares, key=lambda face: -round(shares[face], 9))[:MOST_POSES]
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
        return self._basins[(downs @ (self._normals.T / self._heights)).argmax(axis=1)]

    @cached_property
    def _probability(self) -> Floats:
        """(F,) As a body tumbles and loses energy, one barrier after another closes.

        It is then on either side in proportion to the volume of the states that it can have there:
        the sum, over orientations, of the kinetic energy to the power 3/2.
        """
        downs = _even_directions(DIRECTIONS)
        heights, sides = (downs @ self._corners.T).max(axis=1), self._rests_on(downs)
        groups = self._basins.copy()
        probability = (np.bincount(groups, minlength=len(groups)) > 0).astype(float)
        for barrier, one, other in self._barriers():
            if (a := groups[one]) != (b := groups[other]):
                energy = barrier + OVERSHOOT * self._heights.min()
                spare = [np.maximum(energy - heights[sides == side], 0) for side in (a, b)]
                states = np.array([(each**1.5).sum() + 1e-30 for each in spare])
                probability[groups == a] *= states[0] / states.sum()
                probability[groups == b] *= states[1] / states.sum()
                groups[groups == b], sides[sides == b] = a, a
        return probability / probability.sum()

    def _barriers(self) -> list[tuple[float, int, int]]:
        """How high the centre of mass must rise to cross between two triangles, lowest first."""
        faces, edges = np.nonzero(self._basins[self._neighbours] > self._basins[:, None])
        others = self._neighbours[faces, edges]
        back = (self._neighbours[others] == faces[:, None]).argmax(axis=1)
        uphill = np.minimum(self._insets[faces, edges], self._insets[others, back]) > 0
        on_edge = np.hypot(self._heights[faces], self._insets[faces, edges])
        barriers = np.where(uphill, on_edge, self._heights[[faces, others]].max(axis=0))
        return sorted(zip(barriers.tolist(), faces.tolist(), others.tolist(), strict=True))

    def _pose_on(self, face: int) -> Floats:
        return _pose(-self._normals[face], self._heights[face])

    def _outline(self, face: int) -> Floats:
        """(BEARINGS, 3) how far it reaches all round: downwards, level and upwards."""
        bearings = np.linspace(0, 2 * np.pi, BEARINGS, endpoint=False)[:, None]
        ways = np.stack(np.broadcast_arrays(np.cos(bearings), np.sin(bearings), (-1, 0, 1)), axis=2)
        return (ways @ self._pose_on(face)[:3, :3] @ self._corners.T).max(axis=2)


def _pose(up: Floats, height: float) -> Floats:
    x = np.cross(np.eye(3)[np.abs(up).argmin()], up)
    x /= np.linalg.norm(x)
    return np.array([[*x, 0], [*np.cross(up, x), 0], [*up, height], [0, 0, 0, 1]])


def _alike(outline: Floats, other_outline: Floats) -> bool:
    """Whether a turn about the vertical makes one the other."""
    turned = outline[np.add.outer(np.arange(BEARINGS), np.arange(BEARINGS)) % BEARINGS]
    return bool(np.abs(turned - other_outline).max(axis=(1, 2)).min() < 0.04 * outline.max())


def _even_directions(count: int) -> Floats:
    """Fibonacci's spiral."""
    z, bearings = (2 * np.arange(count) + 1) / count - 1, np.arange(count) * np.pi * (3 - 5**0.5)
    return np.c_[np.sqrt(1 - z * z) * np.cos(bearings), np.sqrt(1 - z * z) * np.sin(bearings), z]


def random_placement(body: Body, seed: int) -> Floats:
    """The resting pose after a random drop. The same body and seed give the same one."""
    return Hull(body).drop(np.random.default_rng([seed, zlib.crc32(body.faces.tobytes())]))


def clearance_for(body: Body, placement: Floats) -> float:
    """`CLEARANCE`, but no more than a quarter of a flat body's height."""
    return min(CLEARANCE, float((body.vertices @ placement[2, :3]).max() + placement[2, 3]) / 4)


def clears_table(
    pose: Floats, placement: Floats, gripper: Gripper, clearance: float = CLEARANCE
) -> Bools:
    """(M,) whether the open gripper stays above the table on its way in to each pose."""
    heights = placement[2] @ pose  # Of the gripper's three axes and its origin.
    return (heights[:, 2] < 1e-9) & (lowest_point(heights, gripper) >= clearance)


def lowest_point(heights: Floats, gripper: Gripper) -> Floats:
    """Of the open gripper, from the (..., 4) heights of its three axes and its origin."""
    boxes, axes = np.array(gripper.boxes()), heights[..., :3]
    return heights[..., 3] + (axes @ boxes[:, :3].T - np.abs(axes) @ boxes[:, 3:].T).min(axis=-1)
