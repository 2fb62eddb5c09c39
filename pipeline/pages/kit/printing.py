"""Says whether a filament printer can make a body, which way up, and how heavy it will be."""

import numpy as np
import trimesh

from grasp_data.records import Floats
from grasp_sim import Body
from grasp_sim.table import Hull

WALL = 0.0012
"""The thinnest wall allowed, and the printed skin, in metres: three lines of a 0.4 mm nozzle."""
MAX_THIN_SHARE = 0.01
"""This share of a surface may be thinner, as it is beside any sharp edge."""
DENSITY = 1240.0
"""The density of PLA, in kg/m³."""
MIN_INFILL = 0.05
"""The least share of a print's inside that is filled."""
BED_SIDE = 0.22
"""The length of each side of a common printer's volume, in metres."""
THICKNESS_PROBES = 400
"""The number of random points of a surface at which its thickness is measured."""
SETTLING_DIRECTIONS = 200
"""The number of random directions from which a body is settled, to find its resting poses."""


def unprintable(body: Body) -> str:
    """Returns the reason why a body cannot be printed, or an empty string if it can."""
    mesh = trimesh.Trimesh(body.vertices, body.faces, process=False)
    if not mesh.is_volume:
        return "its surface is not closed"
    if trimesh.bounds.oriented_bounds(mesh)[1].max() > BED_SIDE:
        return f"it is over {BED_SIDE * 1e3:.0f} mm long"
    points, faces = trimesh.sample.sample_surface(mesh, THICKNESS_PROBES, seed=0)[:2]
    depths = [_depth(body, point, -body.normals[f]) for point, f in zip(points, faces, strict=True)]
    if np.mean(np.less(depths, WALL)) > MAX_THIN_SHARE:
        return f"it has a wall under {WALL * 1e3:g} mm"
    return ""


def _depth(body: Body, start: Floats, direction: Floats) -> float:
    """Returns how far a ray runs before it leaves the body."""
    leaving = body.normals @ direction > 1e-9
    corners = body.triangles[leaving] - start
    normals = body.normals[leaving]
    sides = np.cross(corners, np.roll(corners, -1, axis=1)) @ direction
    distances = (corners[:, 0] * normals).sum(axis=1) / (normals @ direction)
    return float(distances[(sides >= 0).all(axis=1) & (distances > 0)].min(initial=np.inf))


def printing_pose(body: Body) -> Floats:
    """Returns (4, 4) object frame to printer's bed, for the resting pose with least support."""
    downs = np.random.default_rng(0).normal(size=(SETTLING_DIRECTIONS, 3))
    poses = np.unique(np.round(list(map(Hull(body).settle, downs)), 12), axis=0)

    def support(pose: Floats) -> float:
        """Returns the volume under faces that overhang by over 45°, and a little for height."""
        heights = body.triangles @ pose[2, :3] + pose[2, 3]
        leaning = -body.normals @ pose[2, :3]
        under = (body.areas * leaning * heights.mean(axis=1))[leaning > np.sqrt(0.5) + 1e-6]
        return float(under.sum() + 1e-5 * heights.max())

    return min(poses, key=support)


def infill(body: Body) -> tuple[float, float]:
    """Returns the share of infill that comes nearest to the body's mass, and the mass it gives."""
    volume = trimesh.Trimesh(body.vertices, body.faces, process=False).volume
    skin = min(body.areas.sum() * WALL, volume)
    share = np.clip((body.mass / DENSITY - skin) / max(volume - skin, 1e-12), MIN_INFILL, 1)
    return float(share), float(DENSITY * (skin + share * (volume - skin)))
