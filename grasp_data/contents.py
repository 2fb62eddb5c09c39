"""A file of any format version, as today's. No other module knows how the versions differ."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grasp_data.errors import DataError
from grasp_data.hdf5 import ArrayFile
from grasp_data.manifest import too_new
from grasp_data.mesh import Floats, Ints, surface_mesh
from grasp_data.records import FORMAT, FORMAT_VERSION, NOT_AUDITED, PREDICTOR, PYBULLET
from grasp_data.splits import signature_of
from grasp_data.writer import Arrays, Header, offsets_of

_ESSENTIAL = ("objects/id", "objects/grasp_offsets", "grasps/pose", "grasps/outcome")


class Contents:
    """An array that an older version lacks is worked out when it is first asked for.

    Only `grasps/kept` cannot be: a trial of format 1 ended as soon as its grasp was not steady.
    """

    def __init__(self, file: ArrayFile) -> None:
        self.file = file
        self._derived: Arrays = {}

    @cached_property
    def attributes(self) -> dict[str, Any]:
        path, root = self.file.path, self.file.index.attributes[""]
        if str(root.get("format")) != FORMAT or "format_version" not in root:
            raise DataError(f"{path} is an HDF5 file, but not a hardgrasp generation")
        if root["format_version"] > FORMAT_VERSION:
            raise DataError(f"{path} {too_new(root['format_version'])}")
        if missing := [name for name in _ESSENTIAL if name not in self.file]:
            raise DataError(f"{path} is damaged: it lacks {', '.join(missing)}")
        return root

    @cached_property
    def header(self) -> Header:
        settings, index = json.loads(self.attributes["settings"]), self.file.index
        tables = {name: dict(index.attributes[name]) for name in ("gripper", "physics")}
        for name in (*index.mapped, *index.held):
            group, _, key = name.partition("/")
            if group in tables:
                tables[group][key] = np.array(self.file[name])
        implied = dict.fromkeys(("table_friction", "body_friction"), tables["physics"]["friction"])
        physics = implied | {"criterion": "steady", "torsion": 0.0} | tables["physics"]
        return Header(settings, tables["gripper"], physics, index.enums["grasps/outcome"])

    def __contains__(self, name: str) -> bool:
        if name.startswith("scene_grasps/") and "scene_grasps/pose" not in self.file:
            return False
        return name in self.file or name in _DERIVED

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name in self.file:
            return self.file[name]
        if name not in self._derived:
            if name not in _DERIVED:
                raise KeyError(f"{self.file.path} has no array {name!r}")
            self._derived[name] = _DERIVED[name](self)
        return self._derived[name]

    @cached_property
    def voxel_surfaces(self) -> tuple[list[Floats], list[Ints]]:
        """What format 1 simulated: each object's vertices, and each one's triangles."""
        meshes = [surface_mesh(voxels) for voxels in self["objects/voxels"]]
        grids = zip(meshes, self["objects/origin"], self["objects/voxel_size"], strict=True)
        return [origin + mesh[0] * size for mesh, origin, size in grids], [m[1] for m in meshes]


def _each(like: str, value: Any, *shape: int) -> Callable[[Contents], NDArray[Any]]:
    """One value for each row of the array `like`."""
    return lambda old: np.full((len(old[like]), *shape), value)


def _signatures(old: Contents) -> Floats:
    vertices = np.split(old["objects/vertices"], old["objects/vertex_offsets"][1:-1])
    faces = np.split(old["objects/faces"], old["objects/face_offsets"][1:-1])
    return np.array(list(map(signature_of, vertices, faces)))


_DERIVED: dict[str, Callable[[Contents], NDArray[Any]]] = {
    # Format 2 added these.
    "objects/vertices": lambda old: np.vstack(old.voxel_surfaces[0]),
    "objects/vertex_offsets": lambda old: offsets_of(old.voxel_surfaces[0]),
    "objects/faces": lambda old: np.vstack(old.voxel_surfaces[1]),
    "objects/face_offsets": lambda old: offsets_of(old.voxel_surfaces[1]),
    "grasps/steady": lambda old: old["grasps/stable"].copy(),
    "grasps/shift": _each("grasps/pose", np.nan),
    "grasps/turn": _each("grasps/pose", np.nan),
    "grasps/motion": _each("grasps/pose", np.nan, 2, 2),
    "grasps/contacts": _each("grasps/pose", np.nan, 2, 3),
    "grasps/normals": _each("grasps/pose", np.nan, 2, 3),
    # Format 3 added these.
    "grasps/chance": lambda old: old["grasps/stable"].astype(float),
    "grasps/trials": _each("grasps/pose", np.uint8(0)),
    "grasps/simulated": _each("grasps/pose", True),
    "grasps/resting": lambda old: np.full(
        len(old["grasps/pose"]), 0 if old.header.physics["protocol"] == "table" else -1, np.int8
    ),
    "objects/resting_offsets": lambda old: np.arange(len(old["objects/id"]) + 1),
    "objects/resting_poses": lambda old: old["objects/placement"].copy(),
    "objects/resting_probability": _each("objects/id", 1.0),
    "objects/friction": lambda old: np.full(len(old["objects/id"]), old.header.physics["friction"]),
    "objects/volume": _each("objects/id", np.nan),
    "objects/licence": _each("objects/id", np.array("", object)),
    "objects/genome_kind": lambda old: np.full(
        len(old["objects/id"]), "" if "sources/file" in old else "voxels", object
    ),
    "objects/signature": _signatures,
    "objects/names": lambda old: old["sources/file"] if "sources/file" in old else np.empty(0),
    "objects/name_offsets": lambda old: old["objects/resting_offsets"] * ("sources/file" in old),
    "objects/piece_offsets": lambda old: np.zeros(len(old["objects/id"]) + 1, int),
    "objects/piece_error": _each("objects/id", np.nan),
    "sources/up": lambda old: (
        (up := old["sources/transform"][:, 2, :3]) / np.linalg.norm(up, axis=1, keepdims=True)
    ),
    "scenes/grasp_offsets": lambda _: np.zeros(1, int),
    # Format 4 added these. Every chance of a sweep in format 3 was at least in part predicted.
    "grasps/engine": _each("grasps/pose", PYBULLET),
    "grasps/chance_engine": lambda old: np.full(
        len(old["grasps/pose"]), PREDICTOR if "grasps/chance" in old.file else PYBULLET
    ),
    "grasps/audit": _each("grasps/pose", NOT_AUDITED),
    "scene_grasps/engine": lambda old: np.where(old["scene_grasps/simulated"], PYBULLET, PREDICTOR),
}
