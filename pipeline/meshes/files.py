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

from ..config.bodies import BodySettings
from ..errors import BuildError
from .loaded import NO_TRIANGLES
from .readers import READERS, read_triangles
from .repair import Shells, joined, shells_of, without_specks
from .threemf import parts_in
from .units import MISLABELLED_LENGTH, factor_to_metres

ENDINGS = tuple(READERS)
"""The endings of the mesh files that can be read."""
UNSUPPORTED_ENDINGS = re.compile(
    r"\.(3dm|3ds|amf|blend|brep|catpart|dxf|f3d|fbx|fcstd|ige?s|ipt|jt|lwo|msh|prt|sat|scad|skp"
    r"|sldasm|sldprt|usd[acz]?|vrml|vt[kp]|wrl|x3d|x_t)"
)
"""Formats of shapes that cannot be read. The user is told when a folder has such a file."""


def mesh_files(
    paths: Sequence[str | Path], warn: Callable[[str], None] = lambda _: None
) -> list[Path]:
    """Lists the files named, and those with a mesh's ending anywhere in the folders named.

    A 3MF with several objects gives a path for each, such as `plate.3mf#2`. `warn` is told of each
    shape in those folders that is skipped.
    """
    files = []
    for path in (Path(name).expanduser() for name in paths):
        found = _in_folder(path, warn) if path.is_dir() else [path]
        if not found:
            raise BuildError(f"{path} holds no {', '.join(ENDINGS)} file")
        for file in found:
            files += parts_in(file) if file.suffix.lower() == ".3mf" else [file]
    return list(dict.fromkeys(files))


def _in_folder(folder: Path, warn: Callable[[str], None]) -> list[Path]:
    """Lists the mesh files in a folder and its subfolders, and warns of any that it skips."""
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
        elif UNSUPPORTED_ENDINGS.fullmatch(endings[-1]) or (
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
    """(4, 4) the transform from the file's coordinates to those of `vertices`."""
    up: Floats
    """(3,) the file's upward direction, in the frame of `vertices`."""
    pitch: float | None
    """The edge of its voxels in metres, if the file was voxels already."""
    note: str
    """What the user should know of how it was read."""

    @cached_property
    def mesh(self) -> trimesh.Trimesh:
        """All of its triangles, including those that are buried inside it."""
        return trimesh.Trimesh(self.vertices, self.shells.faces, process=False)

    @property
    def length(self) -> float:
        """The longest side of its box, in metres."""
        return float(self.mesh.extents.max())

    def voxels(self, size: float, side: int) -> Voxels:
        """Voxelises the part in the middle of a grid of `side` voxels, each `size` metres wide."""
        return voxelise((self.mesh.triangles + self.shift(size, side)) / size, side)

    def source(self, name: str, solid: Solid, mean_error: float, max_error: float) -> Source:
        """Records how the frame of the part's `solid` lies in its file, which has this `name`."""
        shift = self.shift(solid.voxel_size, len(solid.voxels))
        to_part = trimesh.transformations.translation_matrix(-solid.origin - shift)
        transform = np.linalg.inv(self.from_source) @ to_part
        return Source(name, transform, mean_error, max_error, self.up)

    def shift(self, size: float, side: int) -> Floats:
        """Returns the translation that centres the part in a grid, as `voxels` uses it.

        It centres the part on whole voxels, so that a binvox keeps its own.
        """
        spans = np.clip(np.round(self.mesh.extents / size), 1, side)
        return ((side - spans) // 2 + spans / 2) * size - self.mesh.extents / 2


def read_part(path: Path, settings: BodySettings) -> Part:
    """Reads a mesh file into tidy shells, in metres. A file that is unfit raises `BuildError`."""
    loaded = read_triangles(path)
    if not len(loaded.triangles) or not np.ptp(loaded.triangles, axis=1).any():
        raise BuildError(f"{path} has no triangles: it is empty, damaged, or only points")
    vertices, all_faces = joined(loaded.triangles)
    loaded = replace(loaded, triangles=NO_TRIANGLES)  # This frees their memory.
    if not trimesh.triangles.area(vertices[all_faces]).any():
        raise BuildError(f"{path} has no triangles with any area")

    # Leave out distant specks, and the vertices that only they used.
    notes = []
    kept = without_specks(vertices, all_faces)
    if specks := len(all_faces) - len(kept):
        notes.append(f"{path}: {specks:,} triangles of distant specks are left out")
    used, faces = np.unique(kept, return_inverse=True)
    vertices = vertices[used]

    # Turn the mesh if it is to be aligned, and decide in which unit it was drawn.
    transform = np.eye(4)
    if settings.align and loaded.pitch is None:
        transform = trimesh.bounds.oriented_bounds(vertices)[0]
    up = transform[:3, :3] @ loaded.up
    points = trimesh.transform_points(vertices, transform)
    extents = np.ptp(points, axis=0)
    unit = loaded.unit
    if unit == 1 and extents.max() * settings.scale >= MISLABELLED_LENGTH:
        notes.append(
            f"{path} would be {extents.max():.3g} m long, so it is read in {settings.units}"
        )
        unit = None
    factor = factor_to_metres(path, extents, unit, settings)

    # Scale it to metres, with its lowest corner at the origin.
    corner = points.min(axis=0)
    transform[:3, 3] -= corner
    transform[:3] *= factor
    return Part(
        path=path,
        vertices=(points - corner) * factor,
        shells=shells_of(vertices, faces.reshape(-1, 3)),
        from_source=transform,
        up=up,
        pitch=loaded.pitch and loaded.pitch * factor,
        note="; ".join(notes),
    )
