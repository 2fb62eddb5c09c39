"""Presents a file of any format version as if it had the current one."""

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
from grasp_data.records import ANTIPODAL, FORMAT, FORMAT_VERSION, NOT_AUDITED, PREDICTOR, PYBULLET
from grasp_data.splits import signature_of
from grasp_data.writer import Arrays, Header, offsets_of

_REQUIRED_ARRAYS = ("objects/id", "objects/grasp_offsets", "grasps/pose", "grasps/outcome")
"""The arrays that every version has. A file that lacks one is damaged."""


class Contents:
    """A file's arrays by name. Those that its version lacks are derived on their first use.

    Only `grasps/kept` cannot be derived, since a trial of format 1 ended as soon as its grasp was
    not steady.
    """

    def __init__(self, file: ArrayFile) -> None:
        self.file = file
        self._derived: Arrays = {}

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """The file's root attributes. Reading them refuses a foreign, too new or damaged file."""
        path = self.file.path
        root = self.file.index.attributes[""]
        if str(root.get("format")) != FORMAT or "format_version" not in root:
            raise DataError(f"{path} is an HDF5 file, but not a hardgrasp generation")
        if root["format_version"] > FORMAT_VERSION:
            raise DataError(f"{path} {too_new(root['format_version'])}")
        missing = [name for name in _REQUIRED_ARRAYS if name not in self.file]
        if missing:
            raise DataError(f"{path} is damaged: it lacks {', '.join(missing)}")
        return root

    @cached_property
    def header(self) -> Header:
        """The settings, the gripper and the physics with which the labels were made."""
        settings = json.loads(self.attributes["settings"])
        index = self.file.index
        groups = {name: dict(index.attributes[name]) for name in ("gripper", "physics")}
        for name in (*index.mapped, *index.held):
            group, _, key = name.partition("/")
            if group in groups:
                groups[group][key] = np.array(self.file[name])
        # Older files lack these entries, and were simulated with these values.
        implied = dict.fromkeys(("table_friction", "body_friction"), groups["physics"]["friction"])
        physics = implied | {"criterion": "steady", "torsion": 0.0} | groups["physics"]
        return Header(settings, groups["gripper"], physics, index.enums["grasps/outcome"])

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
        """The vertices and the triangles of each object's voxels, which format 1 simulated."""
        meshes = [surface_mesh(voxels) for voxels in self["objects/voxels"]]
        grids = zip(meshes, self["objects/origin"], self["objects/voxel_size"], strict=True)
        vertices = [origin + corners * size for (corners, _), origin, size in grids]
        return vertices, [faces for _, faces in meshes]


def _filled_like(like: str, value: Any, *shape: int) -> Callable[[Contents], NDArray[Any]]:
    """Returns a function that derives an array full of `value`, with a row for each of `like`'s."""
    return lambda old: np.full((len(old[like]), *shape), value)


def _signatures(old: Contents) -> Floats:
    """Computes each object's signature from its stored surface."""
    vertices = np.split(old["objects/vertices"], old["objects/vertex_offsets"][1:-1])
    faces = np.split(old["objects/faces"], old["objects/face_offsets"][1:-1])
    return np.array(list(map(signature_of, vertices, faces)))


def _up_directions(old: Contents) -> Floats:
    """Returns each source file's +z in the object frame, as a unit vector."""
    up = old["sources/transform"][:, 2, :3]
    return up / np.linalg.norm(up, axis=1, keepdims=True)


_DERIVED: dict[str, Callable[[Contents], NDArray[Any]]] = {
    # Format 2 added these.
    "objects/vertices": lambda old: np.vstack(old.voxel_surfaces[0]),
    "objects/vertex_offsets": lambda old: offsets_of(old.voxel_surfaces[0]),
    "objects/faces": lambda old: np.vstack(old.voxel_surfaces[1]),
    "objects/face_offsets": lambda old: offsets_of(old.voxel_surfaces[1]),
    "grasps/steady": lambda old: old["grasps/stable"].copy(),
    "grasps/shift": _filled_like("grasps/pose", np.nan),
    "grasps/turn": _filled_like("grasps/pose", np.nan),
    "grasps/motion": _filled_like("grasps/pose", np.nan, 2, 2),
    "grasps/contacts": _filled_like("grasps/pose", np.nan, 2, 3),
    "grasps/normals": _filled_like("grasps/pose", np.nan, 2, 3),
    # Format 3 added these.
    "grasps/chance": lambda old: old["grasps/stable"].astype(float),
    "grasps/trials": _filled_like("grasps/pose", np.uint8(0)),
    "grasps/simulated": _filled_like("grasps/pose", True),
    "grasps/resting": lambda old: np.full(
        len(old["grasps/pose"]), 0 if old.header.physics["protocol"] == "table" else -1, np.int8
    ),
    "objects/resting_offsets": lambda old: np.arange(len(old["objects/id"]) + 1),
    "objects/resting_poses": lambda old: old["objects/placement"].copy(),
    "objects/resting_probability": _filled_like("objects/id", 1.0),
    "objects/friction": lambda old: np.full(len(old["objects/id"]), old.header.physics["friction"]),
    "objects/volume": _filled_like("objects/id", np.nan),
    "objects/licence": _filled_like("objects/id", np.array("", object)),
    "objects/genome_kind": lambda old: np.full(
        len(old["objects/id"]), "" if "sources/file" in old else "voxels", object
    ),
    "objects/signature": _signatures,
    "objects/names": lambda old: old["sources/file"] if "sources/file" in old else np.empty(0),
    "objects/name_offsets": lambda old: old["objects/resting_offsets"] * ("sources/file" in old),
    "objects/piece_offsets": lambda old: np.zeros(len(old["objects/id"]) + 1, int),
    "objects/piece_error": _filled_like("objects/id", np.nan),
    "sources/up": _up_directions,
    "scenes/grasp_offsets": lambda _: np.zeros(1, int),
    # Format 4 added these. Every chance of a sweep in format 3 was at least in part predicted.
    "grasps/engine": _filled_like("grasps/pose", PYBULLET),
    "grasps/chance_engine": lambda old: np.full(
        len(old["grasps/pose"]), PREDICTOR if "grasps/chance" in old.file else PYBULLET
    ),
    "grasps/sampler": _filled_like("grasps/pose", ANTIPODAL),
    "grasps/collides": _filled_like("grasps/pose", False),
    "grasps/audit": _filled_like("grasps/pose", NOT_AUDITED),
    "scene_grasps/engine": lambda old: np.where(old["scene_grasps/simulated"], PYBULLET, PREDICTOR),
}
"""Maps each array that an older version lacks to the function that derives it from such a file."""
