"""Parses a file's content with Assimp, and checks that it has read all of it."""

import re
import tempfile
from itertools import islice
from pathlib import Path
from typing import Any

import assimp_py
import numpy as np

from grasp_data.records import Floats

from .loaded import NO_TRIANGLES, Node
from .precision import shifted_line

NON_EMPTY_LINE = re.compile(rb"\S[^\r\n]*")
"""A line of text that is not empty."""


def import_scene(content: bytes, ending: str) -> tuple[Floats, Floats]:
    """Returns a scene's triangles, and the transform of its root, which is not applied to them."""
    steps = assimp_py.Process_Triangulate | assimp_py.Process_ValidateDataStructure
    with tempfile.TemporaryDirectory() as folder:  # Assimp opens only names in UTF-8.
        copy = Path(folder, f"mesh{ending}")
        copy.write_bytes(content)
        scene: Any = assimp_py.import_file(str(copy), steps)

    def leaf(mesh: Any) -> Node:
        points, faces = (np.reshape(values, (-1, 3)) for values in (mesh.vertices, mesh.indices))
        return Node((), len(faces), lambda: points[faces])

    def tree(node: Any) -> Node:
        own = [(np.eye(4), meshes[i]) for i in node.mesh_indices]
        return Node(own + [(np.array(c.transformation), tree(c)) for c in node.children])

    meshes = [leaf(mesh) for mesh in scene.meshes]
    return tree(scene.root_node).triangles(), np.array(scene.root_node.transformation)


def import_counted(content: bytes, ending: str, faces: int) -> Floats:
    """Returns the triangles of a file whose header counts its faces, if they are all there."""
    if not faces:
        return NO_TRIANGLES
    try:
        triangles = import_scene(content, ending)[0]
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"it is cut short or damaged ({error})") from None
    if len(triangles) < faces:
        raise ValueError(f"it is cut short: it has {len(triangles):,} of its {faces:,} faces")
    return triangles


def check_rows(body: bytes, count: int, faces_come_last: bool) -> None:
    """Checks that row number `count` of a text is a whole face, and that no other follows it.

    Assimp fills what a text lacks with zeros, and ignores what it has over.
    """
    rows = [row[0].split() for row in islice(NON_EMPTY_LINE.finditer(body), count - 1, count + 1)]
    is_face = [words[0].isdigit() and len(words) > int(words[0]) > 0 for words in rows]
    if not any(is_face[:1]):
        raise ValueError("it is cut short")
    if faces_come_last and any(is_face[1:]):
        raise ValueError("it holds more faces than its header counts")


def shifted_rows(body: bytes, vertex_rows: range, columns: list[int], origin: Floats) -> bytes:
    """Subtracts `origin` from the vertices of a text, whose x, y and z are in these columns."""
    rows = NON_EMPTY_LINE.findall(body)
    for i in vertex_rows:
        rows[i] = shifted_line(rows[i], columns, origin)
    return b"\n".join([*rows, b""])
