"""The surface of a voxel solid, the complexity of a shape, and OBJ files."""

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Singles = NDArray[np.float32]

ANGLE_DEFECT_BINS = 512
"""The number of bins, from -2π to 2π, in EGAD's histogram of angle defects."""
MAX_ENTROPY = 5
"""The entropy of that histogram, in nats, at which a shape's complexity reaches 1."""


def surface_quads(voxels: Bools) -> Ints:
    """Returns (Q, 4, 3) the grid corners of each exposed face, anticlockwise from outside."""
    padded = np.pad(voxels, 1).astype(np.int8)
    quads = []
    for axis, normal in enumerate(np.eye(3, dtype=np.int64)):
        u, v = np.roll(normal, 1), np.roll(normal, 2)
        square = np.array([0 * u, u, u + v, v])
        change = np.diff(padded, axis=axis)
        for step, corners in ((-1, square), (1, square[::-1])):
            quads.append((np.argwhere(change == step) - 1 + normal)[:, None] + corners)
    return np.concatenate(quads)


def surface_mesh(voxels: Bools) -> tuple[Ints, Ints]:
    """Returns the voxels' surface as (V, 3) distinct grid corners and (F, 3) triangles."""
    lattice = np.add(voxels.shape, 1)
    flat = np.ravel_multi_index(tuple(surface_quads(voxels).reshape(-1, 3).T), lattice)
    numbers, quads = np.unique(flat, return_inverse=True)  # Far faster than sorting rows.
    corners = np.stack(np.unravel_index(numbers, lattice), axis=1)
    return corners, quads.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def box_mesh(boxes: Floats) -> tuple[Floats, Ints]:
    """Returns the vertices and triangles of boxes, given as (K, 6) centres and half extents."""
    corners, faces = surface_mesh(np.ones((1, 1, 1), np.bool_))
    vertices = boxes[:, None, :3] + (2 * corners - 1) * boxes[:, None, 3:]
    triangles = faces + len(corners) * np.arange(len(boxes))[:, None, None]
    return vertices.reshape(-1, 3), triangles.reshape(-1, 3)


def transformed(points: Floats, transform: Floats) -> Floats:
    """Applies a (4, 4) homogeneous transform to (..., 3) points."""
    return points @ transform[:3, :3].T + transform[:3, 3]


def surface_complexity(vertices: Floats, faces: Ints) -> float:
    """Returns EGAD's shape complexity, scaled to run from 0 to 1.

    It is the entropy of the histogram of angle defects. A vertex's angle defect is 2π less the
    angles of the triangles that meet there.
    """
    edges = np.roll(vertices[faces], -1, axis=1) - vertices[faces]
    ahead, behind = edges, -np.roll(edges, 1, axis=1)
    angles = np.arctan2(np.linalg.norm(np.cross(ahead, behind), axis=2), (ahead * behind).sum(2))
    defects = 2 * np.pi - np.bincount(faces.ravel(), angles.ravel())[np.unique(faces)]
    counts = np.histogram(defects.round(6), ANGLE_DEFECT_BINS, (-2 * np.pi, 2 * np.pi))[0]
    shares = counts[counts > 0] / counts.sum()
    entropy = (shares * np.log(1 / shares)).sum()
    return min(float(entropy / MAX_ENTROPY), 1.0)


def triangles_text(vertices: Floats, faces: Ints) -> str:
    """Returns the text of an OBJ file with these triangles."""
    lines = [f"v {x:.9f} {y:.9f} {z:.9f}" for x, y, z in vertices.tolist()]
    lines += [f"f {a} {b} {c}" for a, b, c in (faces + 1).tolist()]
    return "\n".join(lines) + "\n"
