"""Cuts any surface into convex pieces, since PyBullet gives no contacts between concave bodies.

Planes cut the triangles into patches, and a piece is a patch's hull. The patch whose hull reaches
furthest outside the surface is cut next. So the pieces cover the surface, flat faces stay flat, and
a scan need not be watertight.
"""

from dataclasses import dataclass, replace

import igl
import numpy as np
import trimesh
from scipy.spatial import ConvexHull, KDTree
from trimesh.intersections import slice_faces_plane

from grasp_sim.arrays import Floats, Ints
from grasp_sim.body import Body

SURFACE_SAMPLES = 20_000
"""How many random points stand for the surface, when distances from it are measured."""
HULL_PROBES = 600
"""The number of random points of a hull at which those distances are measured."""
FACE_PLANES = 4
"""How many faces round a hollow are tried as the plane of a cut."""
EVENNESS_EXPONENT = 1.2
"""The power of each half's error in the cost of a cut. Above 1, it favours an even cut.

That is needed for a ring, since no single cut leaves any less of its hole covered.
"""


@dataclass(frozen=True)
class Fineness:
    """When cutting ends: at the tolerance, or else at the most pieces."""

    most_pieces: int
    tolerance: float
    """How far a piece may reach outside the surface, as a share of the body's longest side."""
    tolerance_range: tuple[float, float]
    """The least and the greatest tolerance, in metres."""


FOR_CLUTTER = Fineness(most_pieces=32, tolerance=0.02, tolerance_range=(0.0005, 0.002))
"""The pieces that a set stores. Bodies meet each other by them, but the gripper meets triangles."""

FOR_GRASPING = Fineness(most_pieces=512, tolerance=0.002, tolerance_range=(0.0002, 0.00025))
"""The pieces for a simulator in which the gripper meets them too."""


@dataclass(frozen=True, eq=False)
class Pieces:
    """The convex pieces of a surface, and how well they fit it."""

    hulls: tuple[Floats, ...]
    """The (V, 3) corners of each piece, in the frame of the surface."""
    error: float
    """An estimate of how far a piece reaches outside the surface or short of it, in metres."""


def with_pieces(body: Body) -> Body:
    """Returns the body with convex pieces, which are cut only if it has none."""
    if body.pieces:
        return body
    return replace(body, pieces=convex_pieces(body.vertices, body.faces).hulls)


def convex_pieces(vertices: Floats, faces: Ints, fineness: Fineness = FOR_CLUTTER) -> Pieces:
    """Cuts a surface into convex pieces. The same surface always gives the same pieces."""
    surface = _Surface(vertices, faces, fineness)
    patches = [_Patch(vertices, faces, surface)]
    for _ in range(fineness.most_pieces - 1):
        worst = max(patches, key=lambda patch: patch.error)
        if worst.error <= surface.tolerance:
            break
        patches.remove(worst)
        patches += worst.halves()
    hulls = tuple(patch.corners for patch in patches)
    errors = (max(patch.error, patch.deepest(), patch.shortfall()) for patch in patches)
    return Pieces(hulls, max(surface.tolerance / 2, *errors))


class _Surface:
    """Random points of the whole surface, against which the pieces are measured."""

    def __init__(self, vertices: Floats, faces: Ints, fineness: Fineness) -> None:
        mesh = trimesh.Trimesh(vertices, faces, process=False)
        tolerance = fineness.tolerance * mesh.extents.max()
        self.tolerance = float(np.clip(tolerance, *fineness.tolerance_range))
        self.points, rows = trimesh.sample.sample_surface(mesh, SURFACE_SAMPLES, seed=0)[:2]
        self.normals = mesh.face_normals[rows]
        self.rng = np.random.default_rng(0)
        self._tree = KDTree(self.points, balanced_tree=False, compact_nodes=False)

    def outside(self, points: Floats) -> tuple[Floats, Ints]:
        """Returns how far outside the surface each point is, or 0, and its nearest sample."""
        distances, nearest = self._tree.query(points)
        heights = ((points - self.points[nearest]) * self.normals[nearest]).sum(axis=1)
        return distances * (heights > 0.6 * distances), nearest

    def hull(self, points: Floats) -> ConvexHull:
        """Returns a hull without the corners that stand out by under a quarter of the tolerance.

        Qhull takes such a corner for a fault of its own, unless it is told not to by Q12.
        """
        return ConvexHull(points, qhull_options=f"QJ Q12 W{self.tolerance / 4:.9f}")


class _Patch:
    """Some of the surface's triangles, with their hull and the probes of it that lie outside."""

    def __init__(self, vertices: Floats, faces: Ints, surface: _Surface) -> None:
        self.vertices = vertices
        self.faces = faces
        self.surface = surface
        areas = trimesh.triangles.cross(vertices[faces])
        outwards = areas.sum(axis=0) / np.linalg.norm(areas, axis=1).sum()
        # A point behind the patch gives a flat one some thickness.
        behind = vertices.mean(axis=0) - surface.tolerance / 2 * outwards
        self.hull = hull = surface.hull(np.vstack([vertices, behind]))
        self.corners = hull.points[hull.vertices]
        probes = _probes(hull, surface.rng)
        excess, nearest = surface.outside(probes)
        self.error = float(excess.max())
        wrong = excess > self.error / 4
        self.probes = probes[wrong]
        self.weights = excess[wrong] ** 2
        self.nearest = nearest[wrong]

    def deepest(self) -> float:
        """Returns how deep the surface lies in the hull. The probes can miss a narrow groove."""
        points = self.surface.points
        planes = self.hull.equations
        near = points[((points > self.hull.min_bound) & (points < self.hull.max_bound)).all(axis=1)]
        return float(-(near @ planes[:, :3].T + planes[:, 3]).max(axis=1).min(initial=0))

    def shortfall(self) -> float:
        """Returns how far from the hull the corners are that it left out."""
        hull = self.hull
        planes = self.hull.equations
        left_out = self.vertices[(self.vertices @ planes[:, :3].T + planes[:, 3]).max(axis=1) > 0]
        if not len(left_out):
            return 0.0
        triangles = hull.simplices.astype(np.int64)
        squares = igl.point_mesh_squared_distance(left_out, hull.points, triangles)[0]
        return float(np.sqrt(squares.max()))

    def halves(self) -> list["_Patch"]:
        """Cuts the patch by the plane that leaves the least excess."""
        normal, point = min(self._planes(), key=lambda plane: self._excess_after(*plane))
        sides = (slice_faces_plane(self.vertices, self.faces, s * normal, point) for s in (1, -1))
        return [_Patch(vertices, faces, self.surface) for vertices, faces, _ in sides if len(faces)]

    def _planes(self) -> list[tuple[Floats, Floats]]:
        """Returns the planes that are worth trying, each as a normal and a point.

        Some are those of faces round the hollow, which are exact at an inner edge. The others cross
        it.
        """
        surface = self.surface
        shares = self.weights / self.weights.sum()
        drawn = surface.rng.choice(self.nearest, FACE_PLANES, p=shares)
        normals, points = surface.normals[drawn], surface.points[drawn]
        through = shares @ self.probes, self.probes[shares.argmax()]
        across = [(axis, point) for axis in np.eye(3) for point in through]
        return [*zip(normals, points + 1e-6 * normals, strict=True), *across]

    def _excess_after(self, normal: Floats, point: Floats) -> float:
        """Returns the cost of a cut, from the outside probes that the halves' hulls still cover."""
        heights = (self.vertices - point) @ normal
        edges = self.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        ends = edges[(heights[edges[:, 0]] > 0) & (heights[edges[:, 1]] <= 0)].T
        a, b = self.vertices[ends]
        above, below = heights[ends]
        section = a + (b - a) * (above / (above - below))[:, None]
        halves = [np.vstack([self.vertices[side * heights > 0], section]) for side in (1, -1)]
        if min(map(len, halves)) < 4:
            return np.inf
        planes = (self.surface.hull(half).equations for half in halves)
        covered = ((self.probes @ p[:, :3].T + p[:, 3]).max(axis=1) < 0 for p in planes)
        return float(sum(self.weights[rows].sum() ** EVENNESS_EXPONENT for rows in covered))


def _probes(hull: ConvexHull, rng: np.random.Generator) -> Floats:
    """Draws points within a hull, more of them near its faces, where it is most wrong."""
    triangles = hull.points[hull.simplices]
    middle = hull.points[hull.vertices].mean(axis=0)
    areas = trimesh.triangles.area(triangles)
    drawn = triangles[rng.choice(len(areas), HULL_PROBES, p=areas / areas.sum())]
    points = (rng.dirichlet((1, 1, 1), HULL_PROBES)[..., None] * drawn).sum(axis=1)
    return middle + (points - middle) * rng.power(6, (HULL_PROBES, 1))
