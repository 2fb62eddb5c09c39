"""Finds the solid that a mesh stands for: its outer surface, and how its matter is spread."""

from typing import cast

import numpy as np
from manifold3d import Manifold, OpType
from trimesh import Trimesh, util

from grasp_data.records import Bools, Floats

from .matter import (
    Matter,
    enclosed_matter,
    exact_matter,
    is_flat,
    manifold_of,
    overlaps_itself,
    touching_distance,
    winding_numbers,
)
from .repair import Shells, joined, shells_of

MIN_TESTED_SHARE = 0.01
"""A shell with under this share of the area is not tested for passing through itself."""


def true_solid(vertices: Floats, shells: Shells) -> tuple[Trimesh, Matter]:
    """Finds the surface that can be touched, and the matter within it, less any sealed cavities.

    Closed shells are united exactly. That is impossible for a shell that is open or passes through
    itself, so there the inside is found by winding numbers, and only whole triangles are dropped as
    buried.
    """
    touching = touching_distance(vertices)
    closed, untidy = _closed_and_patches(vertices, shells, touching)
    area = sum(shell.area for shell, _ in closed)
    pieces = []
    cavities = []
    for shell, is_cavity in closed:
        if is_cavity:
            cavities.append(shell)
        elif shell.area >= MIN_TESTED_SHARE * area and overlaps_itself(shell):
            untidy.append(shell)
        else:
            pieces.append(shell)

    if untidy:
        inward = [Trimesh(cavity.vertices, cavity.faces[:, ::-1]) for cavity in cavities]
        matter = enclosed_matter(_concatenated([*pieces, *inward, *untidy]))
    else:
        matter = exact_matter(_trimesh_of(_united(closed)) if len(closed) > 1 else pieces[0])
    if len(pieces) > 1:
        pieces = [_outer_surface(pieces, touching)]
    outer = _concatenated(pieces + untidy)
    if untidy or not outer.is_watertight:
        exposed = ~_buried(outer, outer, touching)
        outer = cast(Trimesh, outer.submesh([exposed], append=True, repair=False))
    return outer, matter


def carved(triangles: Floats, negatives: Floats) -> Floats:
    """Returns what is left of one closed mesh when another is cut out of it. All are (T, 3, 3)."""
    solids = []
    for vertices, faces in map(joined, (triangles, negatives)):
        touching = touching_distance(vertices)
        closed, patches = _closed_and_patches(vertices, shells_of(vertices, faces), touching)
        if patches:
            raise ValueError("a negative volume cannot be cut out, as it or its part is not closed")
        solids.append(_united(closed))
    return np.array(_trimesh_of(solids[0] - solids[1]).triangles)


def _closed_and_patches(
    vertices: Floats, shells: Shells, touching: float
) -> tuple[list[tuple[Trimesh, bool]], list[Trimesh]]:
    """Separates the closed shells from the patches, which are open or flat.

    The closed ones come largest first, each with whether it is a cavity. The patches, if there are
    any, make one mesh.
    """

    def mesh_of(chosen: np.ndarray) -> Trimesh:
        used, faces = np.unique(shells.faces[chosen], return_inverse=True)
        return Trimesh(vertices[used], faces.reshape(-1, 3), process=False)

    cavities = shells.inverted.copy()
    inverted = shells.inverted[shells.shell]
    if inverted.any():  # Those that lie in the open are pieces that were saved inside out.
        buried = _buried(mesh_of(inverted), mesh_of(~inverted), touching)
        cavities[shells.shell[inverted][~buried]] = False
    members = np.split(shells.shell.argsort(kind="stable"), np.bincount(shells.shell).cumsum())
    is_patch = ~shells.closed[shells.shell]
    closed = []
    for i in np.flatnonzero(shells.closed):
        shell = mesh_of(members[i])
        if is_flat(shell, touching):
            is_patch[members[i]] = True
        else:
            closed.append((shell, bool(cavities[i])))
    closed.sort(key=lambda pair: (-round(pair[0].volume / touching**3), *pair[0].bounds.flat))
    return closed, [mesh_of(is_patch)] if is_patch.any() else []


def _united(closed: list[tuple[Trimesh, bool]]) -> Manifold:
    """Adds each shell to a solid, or cuts it out if it is a cavity.

    The largest come first, so a piece that lies loose in a cavity is kept.
    """
    solid = Manifold()
    for shell, cavity in closed:
        solid = solid - manifold_of(shell) if cavity else solid + manifold_of(shell)
    return solid


def _outer_surface(shells: list[Trimesh], touching: float) -> Trimesh:
    """Unites closed shells, and returns the surface of the union with its cavities filled.

    If rounding has left slits between the shells, they are first grown by the `touching` distance.
    """

    def filled(growth: float) -> Manifold:
        union = Manifold.batch_boolean([manifold_of(s, growth) for s in shells], OpType.Add)
        return Manifold.batch_boolean([p for p in union.decompose() if p.volume() > 0], OpType.Add)

    exact = filled(0)
    grown = filled(touching)
    has_slits = grown.surface_area() < 0.995 * exact.surface_area()
    return _trimesh_of(grown.as_original().simplify(touching) if has_slits else exact)


def _concatenated(meshes: list[Trimesh]) -> Trimesh:
    return cast(Trimesh, util.concatenate(meshes))


def _trimesh_of(solid: Manifold) -> Trimesh:
    mesh = solid.as_original().remove_degenerates().to_mesh64()
    return Trimesh(mesh.vert_properties, np.array(mesh.tri_verts, np.int64), process=False)


def _buried(mesh: Trimesh, within: Trimesh, touching: float) -> Bools:
    """Returns (F,) whether both sides of each triangle of `mesh` are inside `within`.

    Each is tested at its middle and near each of its corners.
    """
    buried = np.zeros(len(mesh.faces), np.bool_)
    rows = np.arange(len(mesh.faces))
    for weights in (np.full(3, 1 / 3), *(0.02 + 0.94 * np.eye(3))):
        points = weights @ mesh.triangles[rows]
        step = touching * mesh.face_normals[rows]
        sides = winding_numbers(within, np.r_[points + step, points - step]).reshape(2, -1)
        rows = rows[sides.min(axis=0) > 0.4]  # A lone inner wall takes away 0.5.
        if not len(rows):
            break
    buried[rows] = True
    return buried
