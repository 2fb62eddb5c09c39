"""Decimates a user's triangles until they are few enough to simulate."""

import fast_simplification
import igl
import numpy as np
import trimesh

from grasp_data.records import Floats

FACE_COUNTS = (1500, 3000, 6000, 12000, 24000)
"""The numbers of triangles that decimation tries in turn. A trial's cost grows with them."""
PROBE_POINTS = 4000
"""The number of random points of each surface from which the distance to the other is measured."""


def decimated(mesh: trimesh.Trimesh, tolerance: float) -> tuple[trimesh.Trimesh, Floats]:
    """Returns the coarsest mesh that is within `tolerance` metres, and its sampled errors.

    If even the last of `FACE_COUNTS` is not within it, that mesh is returned all the same.
    """
    if len(mesh.faces) <= FACE_COUNTS[0]:
        return mesh, np.zeros(1)
    # The decimator has absolute thresholds, which suit millimetres and not metres.
    original = _Surface(mesh.vertices * 1e3, mesh.faces)
    for count in FACE_COUNTS:
        if len(mesh.faces) <= count:
            return mesh, np.zeros(1)
        arrays = fast_simplification.simplify(original.vertices, original.faces, target_count=count)
        coarse = _Surface(arrays[0], arrays[1])
        errors = np.r_[original.distances(coarse.probes), coarse.distances(original.probes)] / 1e3
        if errors.max() <= tolerance:
            break
    return trimesh.Trimesh(coarse.vertices / 1e3, coarse.faces, process=False), errors


class _Surface:
    """Triangles, with random points on them and a tree that finds the nearest of them."""

    def __init__(self, vertices: Floats, faces: np.ndarray) -> None:
        self.vertices = np.array(vertices, float)
        self.faces = np.array(faces, np.int64)
        mesh = trimesh.Trimesh(self.vertices, self.faces, process=False)
        self.probes = np.array(trimesh.sample.sample_surface(mesh, PROBE_POINTS, seed=0)[0])
        self._tree = igl.AABB()
        self._tree.init(self.vertices, self.faces)

    def distances(self, points: Floats) -> Floats:
        return np.sqrt(self._tree.squared_distance(self.vertices, self.faces, points)[0])
