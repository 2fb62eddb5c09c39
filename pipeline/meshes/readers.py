"""Gets the triangles of each kind of mesh file, whole or not at all."""

import re
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
import stl
from trimesh.exchange.binvox import parse_binvox

from grasp_data.mesh import surface_mesh
from grasp_data.records import Floats

from ..errors import BuildError
from .assimp import check_rows, import_counted, import_scene, shifted_rows
from .gltf import gltf_triangles, read_gltf
from .loaded import MOST_BYTES, NO_TRIANGLES, Loaded, TooLarge, limit, text_of
from .obj import read_obj
from .plates import file_and_number
from .ply import read_ply
from .precision import check_not_rounded, read_precisely, shifted_line
from .threemf import read_3mf

MAX_BINVOX_CELLS = 256**3
"""The most cells that a binvox's grid may have."""
STEP_DEFLECTION_MM = 0.05
"""How far the triangles of a STEP file may lie from its true surfaces, in mm."""
STEP_ANGLE_RADIANS = 0.2
"""The angle of a STEP file's curved surface that one triangle may span, in radians."""


def read_triangles(path: Path) -> Loaded:
    """Reads a mesh file by its ending. Whatever goes wrong becomes a `BuildError` that names it."""
    file, _ = file_and_number(path)
    ending = file.suffix.lower()
    if not file.is_file():
        raise BuildError(f"{file} does not exist")
    if ending not in READERS:
        raise BuildError(f"{path} is not a mesh file: the endings are {', '.join(READERS)}")
    try:
        limit(file.stat().st_size // 10**6, MOST_BYTES // 10**6, "MB")
        loaded = READERS[ending](path)
        limit(len(loaded.triangles))
    except TooLarge as error:
        raise BuildError(f"{path} has {error}: simplify it first") from None
    except MemoryError:
        raise BuildError(f"{path} cannot be read: out of memory") from None
    except Exception as error:  # The parsers raise every kind.
        cause = re.sub(r"Assimp error loading '.*?': ", "", str(error))[:200]
        if isinstance(error, LookupError | TypeError | RecursionError) or not cause:
            cause = f"it is damaged ({type(error).__name__}: {cause})"
        raise BuildError(f"{path} cannot be read as {ending[1:].upper()}: {cause}") from None
    if not np.isfinite(loaded.triangles).all():
        raise BuildError(f"{path} is damaged: it has a vertex that is NaN or infinite")
    return loaded


def _read_off(path: Path) -> Loaded:
    """Reads an OFF file, after checking that it has as many rows as its header counts."""
    text = re.sub("#.*", "", text_of(path))
    head = re.match(r"\s*(?:\w*OFF)?\s*(\d+)\s+(\d+).*\n?", text)
    if not head:
        raise ValueError("it does not start with the counts of its vertices and faces")
    vertices, faces = int(head[1]), int(head[2])
    limit(faces)
    body = text[head.end() :].encode()
    if faces:
        check_rows(body, vertices + faces, faces_come_last=True)

    def parse(rows: bytes) -> Floats:
        return import_counted(head[0].encode() + rows, ".off", faces)

    def shift(rows: bytes, origin: Floats) -> bytes:
        return shifted_rows(rows, range(vertices), [0, 1, 2], origin)

    return Loaded(read_precisely(parse, body, shift))


def _read_stl(path: Path) -> Loaded:
    """Reads a text or a binary STL. A binary one may have more whole faces than it counts."""
    content = path.read_bytes()
    start = stl.HEADER_SIZE + stl.COUNT_SIZE
    # A binary file may start with "solid" too, but its count has a zero byte, and text has none.
    if b"\0" not in content[:start]:
        limit(content.lower().count(b"endfacet"))
        del content
        return Loaded(read_precisely(_parse_text_stl, _tidied_stl(path), _shifted_stl))
    faces = int.from_bytes(content[stl.HEADER_SIZE : start], "little")
    face_bytes = stl.Mesh.dtype.itemsize
    if len(content) < start + faces * face_bytes:
        raise ValueError(f"it is cut short: it has fewer than its {faces:,} faces")
    rest = content[start + faces * face_bytes :]
    # Zeros and printable text after the faces are only padding.
    if len(rest) >= face_bytes and not re.fullmatch(rb"[\s -~]*", rest.strip(b"\0")):
        if len(rest) % face_bytes:
            raise ValueError(f"it holds more than the {faces:,} faces that its header counts")
        faces += len(rest) // face_bytes
    limit(faces)
    triangles = np.frombuffer(content, stl.Mesh.dtype, faces, start)["vectors"].astype(float)
    return Loaded(check_not_rounded(triangles))


def _tidied_stl(path: Path) -> bytes:
    """Rewrites a text STL with the single spaces that numpy-stl wants."""
    content = BytesIO()
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for words in filter(None, map(str.split, lines)):
            # We need no normal, and programs write a NaN in many ways.
            line = "facet normal 0 0 0" if words[0].lower() == "facet" else " ".join(words)
            content.write(f"{line}\n".encode())
    return content.getvalue()


def _parse_text_stl(content: bytes) -> Floats:
    try:
        solids = list(stl.Mesh.from_multi_file("", False, BytesIO(content), stl.Mode.ASCII, False))
    except RuntimeError as error:
        raise ValueError(f"it is cut short or damaged ({error.args[-1]})") from None
    return np.vstack([NO_TRIANGLES, *(solid.vectors for solid in solids)]).astype(float)


def _shifted_stl(content: bytes, origin: Floats) -> bytes:
    return re.sub(
        rb"(?im)^vertex .*", lambda found: shifted_line(found[0], (1, 2, 3), origin), content
    )


def _read_dae(path: Path) -> Loaded:
    """Reads a COLLADA file, whose unit and upward axis Assimp puts in the root's transform.

    A unit of 1 m is only the format's default, so it counts as not stated.
    """
    content = re.sub(rb"(?s)<(lines|linestrips)\b.*?</\1>", b"", path.read_bytes())
    counts = re.findall(rb'<(?:triangles|polylist|polygons)\b[^>]*count="(\d+)"', content)
    limit(sum(map(int, counts)))
    triangles, root = import_scene(content, ".dae")
    unit = float(f"{np.linalg.norm(root[:3, 0]):.6g}")
    up = tuple((root[1, :3] / unit).round())
    return Loaded(check_not_rounded(triangles), None if unit == 1 else unit, up=up)


def _read_step(path: Path) -> Loaded:
    """Tessellates a STEP file's surfaces, which gives triangles in metres."""
    try:
        import cascadio
    except ImportError:
        raise ValueError("that needs the extra `step`, as in pip install '.[step]'") from None
    glb = cascadio.load(
        path.read_bytes(), "step", STEP_DEFLECTION_MM, STEP_ANGLE_RADIANS, use_parallel=False
    )
    if not glb:
        raise ValueError("it is cut short or damaged, or has no surface")
    return Loaded(gltf_triangles(glb, path.parent), 1.0)


def _read_binvox(path: Path) -> Loaded:
    """Reads voxels of size scale / dim, as the format says. trimesh's loader divides by dim - 1."""
    with path.open("rb") as file:
        data = parse_binvox(file)
    if np.prod(data.shape, dtype=float) > MAX_BINVOX_CELLS:
        raise ValueError("its grid has over 256 cells a side")
    stored = np.repeat(data.rle_data[::2] > 0, data.rle_data[1::2]).reshape(data.shape)
    if not stored.any():
        raise ValueError("no voxel is set")
    corners, faces = surface_mesh(stored.transpose(0, 2, 1))  # The file runs x, z, y.
    pitch = float(data.scale / max(data.shape))
    return Loaded((data.translate + corners * pitch)[faces], pitch=pitch)


READERS: dict[str, Callable[[Path], Loaded]] = {
    ".obj": read_obj,
    ".stl": _read_stl,
    ".ply": read_ply,
    ".off": _read_off,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".3mf": read_3mf,
    ".dae": _read_dae,
    ".step": _read_step,
    ".stp": _read_step,
    ".binvox": _read_binvox,
}
"""The reader for each ending of a mesh file."""
