"""Extracts, checks and hashes the surfaces that manifold3d's boolean operations make."""

import hashlib

import numpy as np
from manifold3d import Manifold
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from grasp_sim.arrays import Floats, Ints

TOLERANCE = 2e-6
"""Detail that is finer than this many metres is taken to be rounding error."""


def surface_of(manifold: Manifold) -> tuple[Floats, Ints]:
    """Returns a manifold's vertices and triangles, without detail under `TOLERANCE`."""
    mesh = manifold.as_original().simplify(TOLERANCE).to_mesh64()
    return np.array(mesh.vert_properties), np.array(mesh.tri_verts, np.int64)


def is_one_piece(vertices: Floats, faces: Ints) -> bool:
    """Says whether the mesh is one connected surface, on which no two vertices coincide.

    So a solid with a sealed cavity is not one piece, and neither is one that touches itself.
    """
    if not len(faces):
        return False
    edges = coo_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())))
    return connected_components(edges)[0] == 1 and not KDTree(vertices).query_pairs(TOLERANCE)


def digest_of(numbers: Floats) -> str:
    """Returns a short hash of the numbers, rounded to 9 decimals and with -0.0 taken as 0.0."""
    return hashlib.sha256((numbers.round(9) + 0.0).tobytes()).hexdigest()[:16]
