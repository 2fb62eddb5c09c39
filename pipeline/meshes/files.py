"""Reads a user's mesh files, and makes voxels of them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import trimesh

from grasp_data.manifest import MANIFEST
from grasp_data.records import Floats, Source
from grasp_sim import Solid
from grasp_sim.shapes.topology import Voxels
from grasp_sim.shapes.voxelising import voxelise

from ..config.bodies import METRES, BodySettings
from ..errors import BuildError
from .loaded import NO_TRIANGLES
from .readers import READERS, read_triangles
from .repair import Shells, joined, shells_of, without_specks

ENDINGS = tuple(READERS)
UNREAD = re.compile(
    r"\.(3dm|3ds|amf|blend|brep|catpart|dxf|f3d|fbx|fcstd|ige?s|ipt|jt|lwo|msh|prt|sat|scad|skp"
    r"|sldasm|sldprt|usd[acz]?|vrml|vt[kp]|wrl|x3d|x_t)"
)
"""Endings of the shapes in a folder that are named as skipped."""
SHORTEST, LONGEST = 0.005, 0.5  # Metres, of an object's longest side.
ROUNDING = 1e-4
"""The share by which a length may pass those limits, since files hold single precision."""
MISLABELLED = 10 * LONGEST
"""A file that claims metres at this length was saved by a program that takes no heed of units."""


def mesh_files(
    paths: Sequence[str | Path], warn: Callable[[str], None] = lambda _: None
) -> list[Path]:
    """The files named, and those with a mesh's ending anywhere in the folders named.

    `warn` is told of each shape in those folders that is skipped.
    """
    files = []
    for path in (Path(name).expanduser() for name in paths):
        found = _in_folder(path, warn) if path.is_dir() else [path]
        if not found:
            raise BuildError(f"{path} holds no {', '.join(ENDINGS)} file")
        files += found
    return list(dict.fromkeys(files))


def _in_folder(folder: Path, warn: Callable[[str], None]) -> list[Path]:
    files = []
    for path in sorted(folder.iterdir()):
        endings = [ending.lower() for ending in path.suffixes[-2:]] or [""]
        if path.is_dir() and (path.is_symlink() or (path / MANIFEST).is_file()):
            warn(f"{path} is skipped: it is a link or a finished set; name it to read its meshes")
        elif path.is_dir():
            files += _in_folder(path, warn)
        elif path.name.startswith("."):
            if endings[-1] in ENDINGS and not path.name.startswith("._"):  # macOS leaves those.
                warn(f"{path} is skipped: it is hidden")
        elif endings[-1] in ENDINGS:
            files.append(path)
        elif UNREAD.fullmatch(endings[-1]) or (
            endings[0] in ENDINGS and endings[-1] in (".gz", ".zip")
        ):
            warn(f"{path} is skipped: save it as one of {', '.join(ENDINGS)}")
    return files


@dataclass(frozen=True, eq=False)
class Part:
    """A mesh in metres, with the lowest corner of its box at the origin."""

    path: Path
    vertices: Floats
    shells: Shells
    from_source: Floats
    """(4, 4) from the file's coordinates."""
    up: Floats
    """(3,) the file's."""
    pitch: float | None
    """The edge of its voxels, if the file was voxels already."""
    note: str
    """What the user should know of how it was read."""

    @cached_property
    def mesh(self) -> trimesh.Trimesh:
        """All of its triangles, buried or not."""
        return trimesh.Trimesh(self.vertices, self.shells.faces, process=False)

    @property
    def length(self) -> float:
        return float(self.mesh.extents.max())

    def voxels(self, size: float, side: int) -> Voxels:
        """In the middle of a grid, which must be large enough."""
        return voxelise((self.mesh.triangles + self.shift(size, side)) / size, side)

    def source(self, name: str, solid: Solid, mean_error: float, max_error: float) -> Source:
        """Record how the frame of the part's `solid` lies in its file, which has this `name`."""
        shift = self.shift(solid.voxel_size, len(solid.voxels))
        to_part = trimesh.transformations.translation_matrix(-solid.origin - shift)
        transform = np.linalg.inv(self.from_source) @ to_part
        return Source(name, transform, mean_error, max_error, self.up)

    def shift(self, size: float, side: int) -> Floats:
        """Centres the mesh on whole voxels, so that one that is made of voxels keeps them."""
        spans = np.clip(np.round(self.mesh.extents / size), 1, side)
        return ((side - spans) // 2 + spans / 2) * size - self.mesh.extents / 2


def read_part(path: Path, settings: BodySettings) -> Part:
    loaded = read_triangles(path)
    if not len(loaded.triangles) or not np.ptp(loaded.triangles, axis=1).any():
        raise BuildError(f"{path} has no triangles: it is empty, damaged, or only points")
    vertices, every = joined(loaded.triangles)
    loaded = replace(loaded, triangles=NO_TRIANGLES)  # Frees them.
    if not trimesh.triangles.area(vertices[every]).any():
        raise BuildError(f"{path} has no triangles with any area")
    kept, notes = without_specks(vertices, every), []
    if specks := len(every) - len(kept):
        notes.append(f"{path}: {specks:,} triangles of distant specks are left out")
    used, faces = np.unique(kept, return_inverse=True)
    vertices = vertices[used]

    transform = np.eye(4)
    if settings.align and loaded.pitch is None:
        transform = trimesh.bounds.oriented_bounds(vertices)[0]
    up, points = transform[:3, :3] @ loaded.up, trimesh.transform_points(vertices, transform)
    length, unit = np.ptp(points, axis=0).max(), loaded.unit
    if unit == 1 and length * settings.scale >= MISLABELLED:
        notes.append(f"{path} would be {length:.3g} m long, so it is read in {settings.units}")
        unit = None
    factor = (unit or METRES[settings.units]) * settings.scale
    _check_length(path, length * factor, settings, has_unit=bool(unit))
    transform[:3, 3] -= points.min(axis=0)
    transform[:3] *= factor
    shells, pitch = (
        shells_of(vertices, faces.reshape(-1, 3)),
        loaded.pitch and loaded.pitch * factor,
    )
    return Part(
        path, (points - points.min(axis=0)) * factor, shells, transform, up, pitch, "; ".join(notes)
    )


def _check_length(path: Path, length: float, settings: BodySettings, has_unit: bool) -> None:
    if _is_plausible(length):
        return
    fixes = [
        f"--units {name} makes it {other:.3g} m"
        for name, metres in METRES.items()
        if not has_unit and _is_plausible(other := length * metres / METRES[settings.units])
    ]
    fixes.append(f"--scale {0.12 * settings.scale / length:.3g} makes it 0.12 m")
    raise BuildError(
        f"{path} is {length:.3g} m long, outside {SHORTEST} to {LONGEST} m: {'; '.join(fixes)}"
    )


def _is_plausible(length: float) -> bool:
    return SHORTEST * (1 - ROUNDING) <= length <= LONGEST * (1 + ROUNDING)
