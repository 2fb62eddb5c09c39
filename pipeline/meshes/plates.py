"""Splits a 3MF file that is a printer's whole plate into parts, named as in `plate.3mf#2`."""

import re
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path

import igl
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from trimesh import Trimesh
from trimesh.sample import sample_surface

from grasp_data.records import Floats

from .matter import winding_numbers
from .repair import joined

TOUCHING_METRES = 5e-5
"""Items that come within this many metres are one object, as are the colours of a print."""
PROBE_POINTS = 1000
"""The number of random points of an item, beside its corners, that are tested against another."""


def on_plate(file: Path, number: int) -> Path:
    """Names the object that starts with this item of a plate. Items count from 1."""
    return file.with_name(f"{file.name}#{number}")


def file_and_number(path: Path) -> tuple[Path, int | None]:
    """Undoes `on_plate`. Any other path is a file, and has no number."""
    found = re.fullmatch(r"(?is)(.*\.3mf)#(\d+)", path.name)
    return (path.with_name(found[1]), int(found[2])) if found else (path, None)


def separate_objects(items: Mapping[int, Floats], unit: float) -> dict[int, Floats]:
    """Joins the triangles of the items that touch, under the number of the first of them.

    `unit` is the length in metres of the unit that they are measured in.
    """
    gap = TOUCHING_METRES / unit
    boxes = {n: (own.min(axis=(0, 1)), own.max(axis=(0, 1))) for n, own in items.items()}
    groups = DisjointSet(items)
    for a, b in combinations(items, 2):
        low_a, high_a = boxes[a]
        low_b, high_b = boxes[b]
        if (np.maximum(low_a - high_b, low_b - high_a) > gap).any() or groups.connected(a, b):
            continue
        if _reaches(items[a], items[b], gap) or _reaches(items[b], items[a], gap):
            groups.merge(a, b)
    return {min(group): np.vstack([items[n] for n in sorted(group)]) for group in groups.subsets()}


def _reaches(triangles: Floats, other: Floats, gap: float) -> bool:
    """Tells whether some point of one surface lies inside another, or within `gap` of it."""
    mesh = Trimesh(*joined(triangles), process=False)
    points = np.vstack([mesh.vertices, sample_surface(mesh, PROBE_POINTS, seed=0)[0]])
    target = Trimesh(*joined(other), process=False)
    vertices, faces = np.array(target.vertices), np.array(target.faces)
    squares = igl.point_mesh_squared_distance(points, vertices, faces)[0]
    return bool(squares.min() <= gap**2 or np.abs(winding_numbers(target, points)).max() > 0.5)
