"""Finds the volume, centre of mass and inertia of what a surface encloses.

A point's winding number says how many times a surface encloses it. The integrals of the divergence
theorem weigh each point by that number, so they are exact only for a closed surface that encloses
nothing twice. Here small holes are closed first, and what is enclosed twice is taken off again.
"""

from dataclasses import dataclass

import igl
import numpy as np
from manifold3d import Manifold, Mesh64
from trimesh import Trimesh
from trimesh.sample import sample_surface

from grasp_data.records import Floats

from .repair import hole_fans

TOUCHING_SHARE = 1e-4
"""The share of a mesh's length across which pieces count as touching, since files round them."""
OVERLAP_PROBES = 2000
"""The number of random points of a surface at which it is tested for passing through itself."""
MIN_OVERLAP_SHARE = 0.005
"""A surface that has less than this share of its area inside itself is taken not to overlap."""
BOX_SAMPLES = 2**16
"""The number of points in a mesh's box at which its winding number is sampled."""
MIN_SAMPLES_INSIDE = 50
"""A mesh that encloses fewer of those points has no volume."""


class NoVolume(ValueError):
    """A surface encloses nothing."""


@dataclass(frozen=True)
class Matter:
    """How much matter a surface encloses and how it is spread, at a uniform density."""

    volume: float
    centre: Floats
    inertia: Floats
    """(3, 3) the inertia tensor about the centre, for a unit mass."""
    doubt: float = 0.0
    """The volume that is neither clearly inside nor outside, as a share of `volume`."""


def exact_matter(mesh: Trimesh) -> Matter:
    """Integrates over a closed surface that encloses nothing twice."""
    return Matter(mesh.volume, mesh.center_mass, mesh.moment_inertia / mesh.mass)


def enclosed_matter(mesh: Trimesh) -> Matter:
    """Finds the matter within any surface, which may have holes and pass through itself."""
    fans = hole_fans(mesh.vertices, mesh.faces)
    if fans is None:
        return _sampled_matter(mesh)
    vertices, fan_faces = fans
    closed = Trimesh(vertices, np.vstack([mesh.faces, fan_faces]), process=False)
    if is_flat(closed, touching_distance(mesh.vertices)):
        return _sampled_matter(mesh)
    matter = exact_matter(closed)
    if not overlaps_itself(closed):
        return matter

    # The integrals counted some points more than once, so the excess is sampled and taken off.
    points, volume_each = _box_samples(closed)
    windings = np.array(manifold_of(closed).winding_number(points))
    excess = (windings - (windings != 0)) * volume_each
    return _combined(matter, points, -excess)


def overlaps_itself(mesh: Trimesh) -> bool:
    """Tells whether a closed surface has matter just outside a fair share of its area."""
    points, faces = sample_surface(mesh, OVERLAP_PROBES, seed=0)[:2]
    outside = points + touching_distance(mesh.vertices) * mesh.face_normals[faces]
    windings = manifold_of(mesh).winding_number(outside)
    return bool(np.count_nonzero(windings) >= MIN_OVERLAP_SHARE * OVERLAP_PROBES)


def manifold_of(closed: Trimesh, growth: float = 0) -> Manifold:
    """Converts a closed surface to a `Manifold`, with each vertex moved outwards by `growth`."""
    points = closed.vertices + growth * closed.vertex_normals if growth else closed.vertices
    solid = Manifold(Mesh64(np.array(points), np.array(closed.faces, np.uint64)))
    if solid.is_empty():
        raise ValueError(f"a closed shell is not a solid ({solid.status()})")
    return solid


def touching_distance(vertices: Floats) -> float:
    """Returns the distance below which two pieces of this mesh touch."""
    return TOUCHING_SHARE * np.ptp(vertices, axis=0).max()


def is_flat(mesh: Trimesh, touching: float) -> bool:
    """Tells whether a closed surface is on average far thinner than the `touching` distance."""
    with np.errstate(invalid="ignore", divide="ignore"):  # It then has no centre of mass.
        return bool(mesh.volume < 1e-2 * touching * mesh.area)


def winding_numbers(mesh: Trimesh, points: Floats) -> Floats:
    """Returns about 1 inside and 0 outside, even where the mesh has holes (Barill et al., 2018)."""
    centre = mesh.bounds.mean(axis=0)  # The library works in single precision.
    vertices = np.array(mesh.vertices - centre) / mesh.scale
    return igl.fast_winding_number(vertices, np.array(mesh.faces), (points - centre) / mesh.scale)


def _sampled_matter(mesh: Trimesh) -> Matter:
    """Counts the points that a surface winds more than half way round. It need not be closed."""
    points, volume_each = _box_samples(mesh)
    windings = np.abs(winding_numbers(mesh, points))
    inside = points[windings > 0.5]
    if len(inside) < MIN_SAMPLES_INSIDE:
        raise NoVolume
    spread = np.cov(inside.T, bias=True)
    doubt = np.count_nonzero(np.abs(windings - 0.5) < 0.2) / len(inside)
    return Matter(len(inside) * volume_each, inside.mean(axis=0), _inertia_of(spread), doubt)


def _box_samples(mesh: Trimesh) -> tuple[Floats, float]:
    """Spreads points evenly through a mesh's box, and gives the volume that each stands for.

    The box follows the mesh's own axes, so that a thin part that lies askew gets its share.
    """
    axes = np.linalg.eigh(np.cov(mesh.vertices.T))[1]
    along = mesh.vertices @ axes
    extents = np.ptp(along, axis=0)
    if extents.min() < TOUCHING_SHARE * extents.max():
        raise NoVolume
    from scipy.stats import qmc  # It is slow to import, and few meshes need it.

    in_cube = qmc.Sobol(3, scramble=False).random(BOX_SAMPLES) + 0.5 / BOX_SAMPLES
    return (along.min(axis=0) + in_cube * extents) @ axes.T, extents.prod() / BOX_SAMPLES


def _combined(matter: Matter, points: Floats, volumes: Floats) -> Matter:
    """Adds point volumes, which may be negative, to some matter by the parallel axis theorem."""
    points = np.vstack([matter.centre, points])
    volumes = np.r_[matter.volume, volumes]
    total = volumes.sum()
    centre = volumes @ points / total
    arms = points - centre
    of_points = _inertia_of(arms.T * volumes @ arms)
    return Matter(total, centre, (matter.volume * matter.inertia + of_points) / total)


def _inertia_of(second_moments: Floats) -> Floats:
    return np.trace(second_moments) * np.eye(3) - second_moments
