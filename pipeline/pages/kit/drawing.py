"""Draws an object from above at true size, in tiles that each fit an A4 or a Letter sheet."""

from dataclasses import dataclass

import numpy as np
import trimesh
from trimesh.transformations import rotation_matrix

from grasp_data.mesh import Floats

TILE_MM = np.array([180, 225])
"""The largest tile's width and height. They leave room for margins, a heading and a scale bar."""
BORDER_MM = 2
"""The space that is left round the object."""
MIN_WIDTH_MM = 110
"""The width of the narrowest drawing."""


@dataclass(frozen=True)
class Drawing:
    """An object as seen from above, in millimetres, with y down the page."""

    polygons: list[tuple[str, int]]
    """The corners and the grey of each triangle that faces up, from the lowest."""
    tiles: list[tuple[str, list[int]]]
    """Each tile's row and column in words, and its left, top, width and height."""


def upright(vertices: Floats) -> Floats:
    """Returns (4, 4) the turn about the vertical that lays these points along the page's height."""
    transform, extents = trimesh.bounds.oriented_bounds_2D(vertices[:, :2])
    angle = np.arctan2(transform[1, 0], transform[0, 0]) + np.pi / 2 * (extents[0] > extents[1])
    return rotation_matrix(angle, (0, 0, 1))


def from_above(triangles: Floats) -> Drawing:
    """Draws (F, 3, 3) triangles, which are in metres in the table frame, and tiles the drawing."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    order = [i for i in np.argsort(triangles[..., 2].mean(axis=1)) if normals[i, 2] > 0]
    greys = 150 + 55 * normals[order] @ (-0.4, 0.4, 0.8) / np.linalg.norm(normals[order], axis=1)
    corners = (triangles[order, :, :2] * (1e3, -1e3)).round(1)
    points = (" ".join(map(str, row)) for row in corners.reshape(-1, 6).tolist())

    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    needed = np.maximum(high - low + 2 * BORDER_MM, (MIN_WIDTH_MM, 30))
    columns, rows = counts = np.ceil(needed / TILE_MM).astype(int)
    size = np.ceil(needed / counts).astype(int)
    first = np.round((low + high - size * counts) / 2).astype(int)
    tiles = [
        (f"row {row + 1}, column {column + 1}", [*(first + size * (column, row)), *size])
        for row, column in np.ndindex(rows, columns)
    ]
    return Drawing(list(zip(points, greys.astype(int).tolist(), strict=True)), tiles)
