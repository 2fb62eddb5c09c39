"""Reads Wavefront OBJ files through Assimp, and notices those that were cut short."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from grasp_data.records import Bools, Floats

from .assimp import import_scene
from .loaded import NO_TRIANGLES, Loaded, limit, text_of
from .matter import touching_distance
from .precision import read_precisely, shifted_line
from .repair import hole_fans, joined, shells_of

STATEMENT = re.compile(r"^\s*((v[tn]?|[flp])[ \t]([^#\n]*))", re.MULTILINE)
"""A vertex, face, line or point, without any comment: all of it, its keyword and its numbers."""
VERTEX = re.compile(rb"^v[ \t].*", re.MULTILINE)
"""The statement of a vertex's position."""
TRAILING_UNUSED_VERTICES = 3
"""A file that ends in this many unused vertices has lost faces. Fewer are stray points."""
MAX_UNUSED_SHARE = 0.01
"""An open surface may leave this share of the file's vertices unused, as a scan's often does."""


def read_obj(path: Path) -> Loaded:
    """Reads an OBJ file's triangles, and raises `ValueError` if it seems to be cut short."""
    text = text_of(path).replace("\\\n", " ")
    limit(sum(1 for _ in re.finditer(r"^\s*f\s", text, re.MULTILINE)))
    # Assimp is given the surface's statements alone. It trips on comments, names and lines.
    statements = (found for found in STATEMENT.finditer(text) if found[2] not in ("l", "p"))
    content = b"".join(found[1].encode() + b"\n" for found in statements)
    if b"\nf" not in content:
        return Loaded(NO_TRIANGLES)
    last_words = text[text.rstrip().rfind("\n") + 1 :].split()
    if last_words[0] == "f" and len(last_words) < 4:
        raise ValueError("it is cut short in its last face")
    is_used = _used_vertices(text)
    del text
    if last_words[0] in ("v", "vt", "vn") and not is_used[-TRAILING_UNUSED_VERTICES:].any():
        raise ValueError("it is cut short: it ends in vertices that no face uses")

    content = re.sub(rb"[ \t]\.", b" 0.", content)  # Assimp takes ".5" for no number.
    triangles = read_precisely(_parse, content, _shifted)
    if not is_used.all() and np.isfinite(triangles).all():
        _check_no_faces_are_missing(triangles, content, is_used)
    return Loaded(triangles)


def _parse(content: bytes) -> Floats:
    return import_scene(content, ".obj")[0]


def _shifted(content: bytes, origin: Floats) -> bytes:
    return VERTEX.sub(lambda found: shifted_line(found[0], (1, 2, 3), origin), content)


def _used_vertices(text: str) -> Bools:
    """Returns (V,) whether a face, a line or a point refers to each of the file's vertices."""
    count = 0
    used = [np.empty(0, int)]
    for keyword, run in groupby(STATEMENT.finditer(text), lambda found: found[2]):
        if keyword == "v":
            count += sum(1 for _ in run)
        elif not keyword.startswith("v"):
            corners = " ".join(found[3] for found in run)
            numbers = np.fromstring(re.sub(r"/\S*", "", corners), int, sep=" ")
            # They count from 1, and negative ones count back from the latest vertex.
            used.append(np.where(numbers < 0, count + numbers, numbers - 1))
    return np.isin(np.arange(count), np.concatenate(used))


def _check_no_faces_are_missing(triangles: Floats, content: bytes, is_used: Bools) -> None:
    """Refuses an open surface whose file has the vertices of a larger one.

    An OBJ does not count its faces, so this is the only sign that the last of them were lost.
    """
    vertices, faces = joined(triangles)
    if not len(faces):
        return
    shells = shells_of(vertices, faces)
    if shells.closed.all():
        return
    lines = VERTEX.findall(content)
    unused = np.array([lines[i].split()[1:4] for i in np.flatnonzero(~is_used)], float)
    gaps = KDTree(vertices).query(unused[np.isfinite(unused).all(axis=1)])[0]
    # An unused vertex that lies on a used one is only a copy of it.
    strays = np.count_nonzero(gaps > touching_distance(vertices))
    has_large_holes = hole_fans(vertices, shells.faces) is None
    if strays > (0 if has_large_holes else MAX_UNUSED_SHARE * len(lines)):
        raise ValueError(
            f"it seems cut short: its surface is open, and no face uses {strays:,} of its "
            f"{len(lines):,} vertices. If it is whole, export it without unused vertices"
        )
