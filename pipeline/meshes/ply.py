"""Reads PLY files, in text or binary, through Assimp."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from grasp_data.records import Floats

from .assimp import check_rows, import_counted, shifted_rows
from .loaded import NO_TRIANGLES, Loaded, limit
from .precision import check_not_rounded, read_precisely

TYPE_NAMES = {
    "i1": ("char", "int8"),
    "u1": ("uchar", "uint8"),
    "i2": ("short", "int16"),
    "u2": ("ushort", "uint16"),
    "i4": ("int", "int32"),
    "u4": ("uint", "uint32"),
    "f4": ("float", "float32"),
    "f8": ("double", "float64"),
}
"""The format's two names for each of NumPy's types."""
TYPES = {name: code for code, names in TYPE_NAMES.items() for name in names}
"""The NumPy code of each type, by its name in a PLY header."""


@dataclass(frozen=True)
class Element:
    """One of the tables that a header declares, such as that of the vertices."""

    name: str
    count: int
    properties: dict[str, str]
    """The type of each column, by its name. That of a list is `list`."""

    def row_type(self, byte_order: str) -> np.dtype:
        """Returns the NumPy type of a binary row, which must hold no list."""
        return np.dtype([(name, byte_order + TYPES[t]) for name, t in self.properties.items()])


def read_ply(path: Path) -> Loaded:
    """Reads a PLY file's triangles, and raises `ValueError` if it is cut short or damaged."""
    parts = re.fullmatch(rb"(?s)(.*?^end_header[ \t]*\r?\n)(.*)", path.read_bytes(), re.MULTILINE)
    if not parts:
        raise ValueError("it is cut short in its header, or has none")
    header, body = parts.groups()
    elements = _elements(header)
    up_to_faces = _up_to("face", elements)
    faces = up_to_faces[-1].count if up_to_faces else 0
    if not faces:
        return Loaded(NO_TRIANGLES)
    limit(faces)
    parse = partial(_parse, header, faces)
    up_to_vertices = _up_to("vertex", elements)

    if _is_text(header):
        faces_come_last = not any(element.count for element in elements[len(up_to_faces) :])
        check_rows(body, sum(element.count for element in up_to_faces), faces_come_last)
        return Loaded(read_precisely(parse, body, partial(_shifted_text, up_to_vertices)))
    if _has_doubles_at_fixed_places(up_to_vertices):
        byte_order = ">" if b"binary_big_endian" in header else "<"
        shift = partial(_shifted_binary, up_to_vertices, byte_order)
        return Loaded(read_precisely(parse, body, shift))
    return Loaded(check_not_rounded(parse(body)))


def _elements(header: bytes) -> list[Element]:
    elements = []
    for words in (line.decode(errors="replace").split() for line in header.splitlines()):
        match words:
            case ["element", name, count, *_]:
                elements.append(Element(name, int(count), {}))
            case ["property", kind, *_, name] if elements:
                elements[-1].properties[name] = kind
    return elements


def _up_to(name: str, elements: list[Element]) -> list[Element]:
    """Lists the elements up to and including the named one, or none if it is absent."""
    names = [element.name for element in elements]
    return elements[: names.index(name) + 1] if name in names else []


def _is_text(header: bytes) -> bool:
    return b"format ascii" in header


def _parse(header: bytes, faces: int, body: bytes) -> Floats:
    """Has Assimp parse the file, with its header rewritten to avoid two of Assimp's faults."""
    # Assimp loses its place at an element that it does not know.
    header = re.sub(rb"(?m)^element\s+(?!vertex\s|face\s)\w+", b"element material", header)
    if not _is_text(header):
        # It takes a first byte of 10 or 13 for the header's end, so one of ours goes first.
        first = b"element material 1\nproperty uchar unused\nelement"
        header = re.sub(rb"(?m)^element", first, header, count=1) + b"-"
    return import_counted(header + body, ".ply", faces)


def _shifted_text(up_to_vertices: list[Element], body: bytes, origin: Floats) -> bytes:
    """Subtracts `origin` from each vertex in the body of a text file."""
    *earlier, vertices = up_to_vertices
    start = sum(element.count for element in earlier)
    columns = [list(vertices.properties).index(axis) for axis in "xyz"]
    return shifted_rows(body, range(start, start + vertices.count), columns, origin)


def _has_doubles_at_fixed_places(up_to_vertices: list[Element]) -> bool:
    """Tells whether x, y and z are doubles, with no list in or before the vertices' rows."""
    kinds = [kind for element in up_to_vertices for kind in element.properties.values()]
    if not kinds or not set(kinds) <= TYPES.keys():
        return False
    columns = up_to_vertices[-1].properties
    return all(columns.get(axis) in TYPE_NAMES["f8"] for axis in "xyz")


def _shifted_binary(
    up_to_vertices: list[Element], byte_order: str, body: bytes, origin: Floats
) -> bytes:
    """Subtracts `origin` from each vertex in the body of a binary file."""
    *earlier, vertices = up_to_vertices
    start = sum(element.count * element.row_type(byte_order).itemsize for element in earlier)
    content = bytearray(body)
    rows = np.frombuffer(content, vertices.row_type(byte_order), vertices.count, start)
    for axis, offset in zip("xyz", origin, strict=True):
        rows[axis] -= offset
    return bytes(content)
