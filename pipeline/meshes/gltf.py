"""Reads the triangles of glTF 2.0.

trimesh drops fans and sparse accessors, and Assimp misreads quantised positions, all in silence.
"""

import base64
import json
import struct
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import DracoPy
import numpy as np
from scipy.spatial.transform import Rotation

from grasp_data.records import Floats

from .loaded import MOST_BYTES, MOST_FACES, Loaded, Node, limit
from .precision import check_not_rounded

Json = dict[str, Any]

TRIANGLES = 4
"""The mode of a primitive whose corners come in threes."""
STRIP = 5
"""The mode in which each corner makes a triangle with the two before it."""
FAN = 6
"""The mode in which each corner makes a triangle with the one before it and the first."""
COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
"""NumPy's type for each of the format's component types."""
DRACO = "KHR_draco_mesh_compression"
"""The name of the extension for Draco compression."""
SUPPORTED_EXTENSIONS = (DRACO, "KHR_mesh_quantization")
"""The extensions that bear on the shape, and that this module reads."""
APPEARANCE_WORDS = ("material", "texture", "light")
"""An extension with one of these in its name has no bearing on the shape."""


def read_gltf(path: Path) -> Loaded:
    """Reads a .gltf or .glb file. The format says that it is in metres, with y up."""
    triangles = gltf_triangles(path.read_bytes(), path.parent)
    return Loaded(check_not_rounded(triangles), unit=1.0, up=(0, 1, 0))


def gltf_triangles(content: bytes, folder: Path) -> Floats:
    """Reads the triangles of the default scene. Any separate buffer files are in `folder`."""
    return _Document(content, folder).scene().triangles()


class _Document:
    """A parsed glTF file. Each of its nodes, meshes and buffers is read at most once."""

    def __init__(self, content: bytes, folder: Path) -> None:
        self.folder = folder
        text, self.binary = _chunks(content) if content.startswith(b"glTF") else (content, b"")
        self.json: Json = json.loads(text)
        if not self.json["asset"]["version"].startswith("2."):
            raise ValueError("it is not glTF version 2")
        for name in self.json.get("extensionsRequired", ()):
            is_appearance = any(word in name for word in APPEARANCE_WORDS)
            if name not in SUPPORTED_EXTENSIONS and not is_appearance:
                raise ValueError(f"it needs the extension {name}: export it without that")
        self.node = cache(self._node)
        self.mesh = cache(self._mesh)
        self.buffer = cache(self._buffer)

    def scene(self) -> Node:
        """Returns the graph of the default scene, or of every mesh if the file has no scene."""
        if not self.json.get("scenes"):
            meshes = range(len(self.json.get("meshes", ())))
            return Node([(np.eye(4), self.mesh(i, None)) for i in meshes])
        roots = self.json["scenes"][self.json.get("scene", 0)].get("nodes", ())
        return Node([self.node(i) for i in roots])

    def _node(self, index: int) -> tuple[Floats, Node]:
        """Returns a node's transform to its parent's frame, and the graph below it."""
        node = self.json["nodes"][index]
        if "skin" in node or "EXT_mesh_gpu_instancing" in node.get("extensions", ()):
            raise ValueError("a mesh has a skin or GPU instances: export it as plain meshes")
        children = [self.node(i) for i in node.get("children", ())]
        if "mesh" in node:
            weights = tuple(node["weights"]) if "weights" in node else None
            children.append((np.eye(4), self.mesh(node["mesh"], weights)))
        return _transform(node), Node(children)

    def _mesh(self, index: int, weights: tuple[float, ...] | None) -> Node:
        """Counts a mesh's faces without reading them. `weights` replace its own morph weights."""
        mesh = self.json["meshes"][index]
        parts = []
        for primitive in mesh["primitives"]:
            mode = primitive.get("mode", TRIANGLES)
            positions = primitive["attributes"].get("POSITION")
            # A primitive with no positions is skipped, as are points and lines.
            if positions is not None and mode in (TRIANGLES, STRIP, FAN):
                corners = self.json["accessors"][primitive.get("indices", positions)]["count"]
                faces = max(corners // 3 if mode == TRIANGLES else corners - 2, 0)
                read = partial(self._triangles, primitive, weights or mesh.get("weights", ()))
                parts.append((np.eye(4), Node(own_faces=faces, read=read)))
        return Node(parts)

    def _triangles(self, primitive: Json, weights: tuple[float, ...]) -> Floats:
        """Reads a primitive's triangles, and applies its morph targets with these weights."""
        positions = primitive["attributes"]["POSITION"]
        if draco := primitive.get("extensions", {}).get(DRACO):
            decoded = DracoPy.decode(bytes(self._view(draco["bufferView"])))
            stored = decoded.get_attribute_by_unique_id(draco["attributes"]["POSITION"])["data"]
            points = _as_floats(stored, self.json["accessors"][positions])
            faces = decoded.faces
        else:
            points = self._floats(positions)
            indexed = "indices" in primitive
            corners = self._array(primitive["indices"], 1) if indexed else np.arange(len(points))
            faces = _faces(corners.ravel(), primitive.get("mode", TRIANGLES))
        for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
            if weight and "POSITION" in target:
                points = points + weight * self._floats(target["POSITION"])
        return points[faces]

    def _floats(self, index: int) -> Floats:
        return _as_floats(self._array(index, 3), self.json["accessors"][index])

    def _array(self, index: int, width: int) -> np.ndarray:
        """Reads an accessor. One with no buffer view holds zeros, but for any sparse values."""
        accessor = self.json["accessors"][index]
        count = accessor["count"]
        limit(count, 3 * MOST_FACES, "vertices")
        kind = accessor["componentType"]
        values = np.zeros((count, width), COMPONENT_TYPES[kind])
        if "bufferView" in accessor:
            values[:] = self._rows(accessor, kind, count, width)
        if sparse := accessor.get("sparse"):
            indices = sparse["indices"]
            count = sparse["count"]
            rows = self._rows(indices, indices["componentType"], count, 1).ravel()
            values[rows] = self._rows(sparse["values"], kind, count, width)
        return values

    def _rows(self, place: Json, kind: int, count: int, width: int) -> np.ndarray:
        """Reads (count, width) numbers of component type `kind` from a place in a buffer view."""
        view = place["bufferView"]
        dtype = np.dtype(COMPONENT_TYPES[kind])
        stride = self.json["bufferViews"][view].get("byteStride") or width * dtype.itemsize
        start = place.get("byteOffset", 0)
        strides = (stride, dtype.itemsize)
        return np.ndarray((count, width), dtype, self._view(view), start, strides)

    def _view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        content = memoryview(self.buffer(view["buffer"]))[view.get("byteOffset", 0) :]
        if len(content) < view["byteLength"]:
            raise ValueError("it is cut short")
        return content[: view["byteLength"]]

    def _buffer(self, index: int) -> bytes:
        """Reads a buffer from the GLB itself, from a data URI, or from a file in the folder."""
        uri = self.json["buffers"][index].get("uri")
        if uri is None:
            return self.binary
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        path = self.folder / unquote(uri)
        if not path.is_file() or Path(uri).is_absolute() or ".." in Path(unquote(uri)).parts:
            raise ValueError(f"its buffer {uri} is not in its folder")
        limit(path.stat().st_size // 10**6, MOST_BYTES // 10**6, "MB")
        return path.read_bytes()


def _chunks(content: bytes) -> tuple[bytes, bytes]:
    """Splits a GLB into its JSON and its binary buffer."""
    version, length, text_length = struct.unpack("<3I", content[4:16].ljust(12, b"\xff"))
    if length > len(content):
        raise ValueError("it is cut short")
    if version != 2:
        raise ValueError("it is not glTF version 2")
    return content[20 : 20 + text_length], content[28 + text_length :]


def _transform(node: Json) -> Floats:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T.astype(float)
    turn = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1)))
    transform = np.eye(4)
    transform[:3, :3] = turn.as_matrix() * node.get("scale", 1)
    transform[:3, 3] = node.get("translation", 0)
    return transform


def _as_floats(values: np.ndarray, accessor: Json) -> Floats:
    """Converts an accessor's values to floats. Normalised integers come to lie from -1 to 1."""
    if accessor.get("normalized"):
        return np.maximum(values / np.iinfo(COMPONENT_TYPES[accessor["componentType"]]).max, -1)
    return values.astype(float)


def _faces(corners: np.ndarray, mode: int) -> np.ndarray:
    """Returns the (F, 3) faces that a list of corners makes as triangles, a strip or a fan."""
    if mode == TRIANGLES:
        return corners.reshape(-1, 3)
    i = np.arange(len(corners) - 2)
    places = (0 * i, i + 1, i + 2) if mode == FAN else (i, i + 1 + i % 2, i + 2 - i % 2)
    return corners[np.transpose(places)]
