"""Writes a generation's file, and each object's mesh and URDF."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull

from grasp_data import Generation, GraspObject
from grasp_data.files import sha256, write_whole
from grasp_data.manifest import generation_file
from grasp_data.mesh import Ints, triangles_text
from grasp_data.records import Floats
from grasp_data.writer import Header, write_generation
from grasp_sim import urdf
from grasp_sim.pieces import convex_pieces

from ..errors import BuildError
from .isolation import Failure
from .workers import Workers, in_this_process

WRITER_THREADS = 8
"""The number of files that are written at once, since each mostly waits for the disk."""


def write_objects(
    folder: Path,
    index: int,
    objects: Sequence[GraspObject],
    header: Header,
    written: Mapping[str, str],
    workers: Workers = in_this_process,
) -> dict[str, str]:
    """Writes generation `index` and its objects' mesh files, and returns each file's hash.

    `written` has the hashes of the files of the last stored generation. An object that is in that
    generation keeps its convex pieces, and its mesh files are not written again.
    """
    hashes: dict[str, dict[str, str]] = {o.id: {} for o in objects}
    for name, digest in written.items():
        hashes.get(owner_of(name), {})[name] = digest
    stored = _stored_objects(folder, written)
    objects = [_with_pieces_from(stored.get(o.id, o), o) for o in objects]
    objects = all_with_pieces(objects, workers)
    with ThreadPoolExecutor(WRITER_THREADS) as writers:
        for o in (o for o in objects if not hashes[o.id]):
            texts = {f"meshes/{name}": text for name, text in mesh_texts(o).items()}
            digests = writers.map(_write_text, (folder / name for name in texts), texts.values())
            hashes[o.id] = dict(zip(texts, digests, strict=True))

    data_file = generation_file(index)
    write_generation(folder / data_file, index, objects, header)
    meshes = {name: digest for own in hashes.values() for name, digest in own.items()}
    return {data_file: sha256(folder / data_file)} | meshes


def remove_meshes(folder: Path, names: Iterable[str]) -> None:
    """Deletes these files of a set, and any folder of convex pieces that this leaves empty.

    The names come from a manifest, so one that leads out of the set's `meshes` is passed over.
    """
    meshes = folder.resolve() / "meshes"
    for name in names:
        path = (folder / name).resolve()
        if meshes not in path.parents:
            continue
        path.unlink()
        if path.parent != meshes and not any(path.parent.iterdir()):
            path.parent.rmdir()


def owner_of(name: str) -> str:
    """Returns the id of the object whose mesh file has this path in the set's folder."""
    return name.removeprefix("meshes/").replace(".", "/").split("/")[0]


def with_pieces(o: GraspObject) -> GraspObject:
    """Gives an object its convex pieces, if it has none yet."""
    if o.pieces:
        return o
    cut = convex_pieces(o.vertices, o.faces)
    return replace(o, pieces=cut.hulls, piece_error=cut.error)


def all_with_pieces(objects: Sequence[GraspObject], workers: Workers) -> list[GraspObject]:
    """Gives convex pieces to each object that has none yet. The workers cut them."""
    done = list(objects)
    lacking = [i for i, o in enumerate(objects) if not o.pieces]
    for job, cut in workers(with_pieces, [objects[i].unlabelled() for i in lacking]):
        o = objects[lacking[job]]
        if isinstance(cut, Failure):
            raise BuildError(f"cannot cut object {o.id} into convex pieces: {cut.reason}")
        done[lacking[job]] = _with_pieces_from(cut, o)
    return done


def mesh_texts(o: GraspObject) -> dict[str, str]:
    """Returns the text of an object's mesh, its URDF and its convex pieces, by their file names.

    The URDF shows the mesh, and collides as the pieces.
    """
    pieces = {
        f"{o.id}/piece_{i}.obj": triangles_text(*_hull_of(corners))
        for i, corners in enumerate(with_pieces(o).pieces)
    }
    mesh = f"{o.id}.obj"
    friction = None if np.isnan(o.friction) else o.friction
    link = urdf.link("object", o.mass, o.inertia, meshes=pieces, visual=mesh, friction=friction)
    return {mesh: triangles_text(*o.surface()), f"{o.id}.urdf": urdf.robot(o.id, link)} | pieces


def _write_text(path: Path, text: str) -> str:
    """Writes a file so that it survives a crash, and returns its hash."""
    write_whole(path, text.encode())
    return sha256(path)


def _hull_of(corners: Floats) -> tuple[Floats, Ints]:
    """Returns the vertices of a convex hull, and its faces wound outwards.

    trimesh gives the same, but repairs and checks it, which takes four times as long.
    """
    hull = ConvexHull(corners, qhull_options="QbB Pp Qt")
    a, b, c = corners[hull.simplices.T]
    inward = (np.cross(b - a, c - a) * (a - corners.mean(axis=0))).sum(axis=1) < 0
    faces = np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)
    used, numbers = np.unique(faces, return_inverse=True)
    return corners[used], numbers.reshape(-1, 3)


def _stored_objects(folder: Path, written: Mapping[str, str]) -> dict[str, GraspObject]:
    """Reads the objects, with their pieces, of the generation whose files are `written`."""
    files = [Generation(folder / name) for name in written if name.endswith(".h5")]
    return {o.id: o for file in files for o in file}


def _with_pieces_from(donor: GraspObject, o: GraspObject) -> GraspObject:
    return replace(o, pieces=donor.pieces, piece_error=donor.piece_error)
