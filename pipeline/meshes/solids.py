"""The solid that a mesh stands for: its outer surface, and how its matter is spread."""

from typing import cast

import numpy as np
from manifold3d import Manifold, OpType
from trimesh import Trimesh, util

from grasp_data.records import Bools, Floats

from .matter import (
    Matter,
    enclosed_matter,
    exact_matter,
    hair_of,
    is_flat,
    manifold_of,
    overlaps_itself,
    winding_numbers,
)
from .repair import Shells, joined, shells_of

SMALLEST_TESTED = 0.01
"""A shell with under this share of the area is not tested for passing through itself."""


def true_solid(vertices: Floats, shells: Shells) -> tuple[Trimesh, Matter]:
    """Find the surface that can be touched, and the matter within it, less any sealed cavities.

    Closed shells are united exactly. That is impossible for a shell that is open or passes through
    itself, so there the inside is found by winding numbers, and only whole triangles are dropped
    as buried.
    """
    hair = hair_of(vertices)
    closed, untidy = _sorted(vertices, shells, hair)
    area = sum(shell.area for shell, _ in closed)
    pieces, cavities = [], []
    for shell, is_cavity in closed:
        if is_cavity:
            cavities.append(shell)
        elif shell.area >= SMALLEST_TESTED * area and overlaps_itself(shell):
            untidy.append(shell)
        else:
            pieces.append(shell)

    if untidy:
        inward = [Trimesh(cavity.vertices, cavity.faces[:, ::-1]) for cavity in cavities]
        matter = enclosed_matter(_together([*pieces, *inward, *untidy]))
    else:
        matter = exact_matter(_mesh(_united(closed)) if len(closed) > 1 else pieces[0])
    outer = _together([_outer(pieces, hair), *untidy] if len(pieces) > 1 else pieces + untidy)
    if untidy or not outer.is_watertight:
        exposed = ~_buried(outer, outer, hair)
        outer = cast(Trimesh, outer.submesh([exposed], append=True, repair=False))
    return outer, matter


def carved(triangles: Floats, negatives: Floats) -> Floats:
    """What is left of one closed mesh when another is cut out of it. All are (T, 3, 3)."""
    solids = []
    for vertices, faces in map(joined, (triangles, negatives)):
        hair = hair_of(vertices)
        closed, patches = _sorted(vertices, shells_of(vertices, faces), hair)
        if patches:
            raise ValueError("a negative volume cannot be cut out, as it or its part is not closed")
        solids.append(_united(closed))
    return np.array(_mesh(solids[0] - solids[1]).triangles)


def _sorted(
    vertices: Floats, shells: Shells, hair: float
) -> tuple[list[tuple[Trimesh, bool]], list[Trimesh]]:
    """List the closed shells, largest first, each with whether it is a cavity; and all the rest."""

    def mesh_of(chosen: np.ndarray) -> Trimesh:
        used, faces = np.unique(shells.faces[chosen], return_inverse=True)
        return Trimesh(vertices[used], faces.reshape(-1, 3), process=False)

    cavities, inverted = shells.inverted.copy(), shells.inverted[shells.shell]
    if inverted.any():  # Those that lie in the open are pieces that were saved inside out.
        buried = _buried(mesh_of(inverted), mesh_of(~inverted), hair)
        cavities[shells.shell[inverted][~buried]] = False
    members = np.split(shells.shell.argsort(kind="stable"), np.bincount(shells.shell).cumsum())
    closed, is_patch = [], ~shells.closed[shells.shell]
    for i in np.flatnonzero(shells.closed):
        shell = mesh_of(members[i])
        if is_flat(shell, hair):
            is_patch[members[i]] = True
        else:
            closed.append((shell, bool(cavities[i])))
    closed.sort(key=lambda pair: (-round(pair[0].volume / hair**3), *pair[0].bounds.flat))
    return closed, [mesh_of(is_patch)] if is_patch.any() else []


def _united(closed: list[tuple[Trimesh, bool]]) -> Manifold:
    """A cavity is cut out of what is larger, so that a piece that lies loose in it is kept."""
    solid = Manifold()
    for shell, cavity in closed:
        solid = solid - manifold_of(shell) if cavity else solid + manifold_of(shell)
    return solid


def _outer(shells: list[Trimesh], hair: float) -> Trimesh:
    """Where rounding has left slits between pieces, they are united a hair larger."""

    def filled(growth: float) -> Manifold:
        union = Manifold.batch_boolean([manifold_of(s, growth) for s in shells], OpType.Add)
        return Manifold.batch_boolean([p for p in union.decompose() if p.volume() > 0], OpType.Add)

    exact, grown = filled(0), filled(hair)
    has_slits = grown.surface_area() < 0.995 * exact.surface_area()
    return _mesh(grown.as_original().simplify(hair) if has_slits else exact)


def _together(meshes: list[Trimesh]) -> Trimesh:
    return cast(Trimesh, util.concatenate(meshes))


def _mesh(solid: Manifold) -> Trimesh:
    mesh = solid.as_original().remove_degenerates().to_mesh64()
    return Trimesh(mesh.vert_properties, np.array(mesh.tri_verts, np.int64), process=False)


def _buried(mesh: Trimesh, within: Trimesh, hair: float) -> Bools:
    """(F,) whether both sides of each triangle are inside, at its middle and near each corner."""
    buried, rows = np.zeros(len(mesh.faces), np.bool_), np.arange(len(mesh.faces))
    for weights in (np.full(3, 1 / 3), *(0.02 + 0.94 * np.eye(3))):
        points, step = weights @ mesh.triangles[rows], hair * mesh.face_normals[rows]
        sides = winding_numbers(within, np.r_[points + step, points - step]).reshape(2, -1)
        if not len(rows := rows[sides.min(axis=0) > 0.4]):  # A lone inner wall takes away 0.5.
            break
    buried[rows] = True
    return buried
