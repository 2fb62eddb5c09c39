"""Surfaces and masses against closed forms, and against counts of cells."""

import numpy as np
import pytest
import trimesh
from trimesh.transformations import random_rotation_matrix

from hardgrasp.pipeline.meshes.matter import NoVolume
from hardgrasp.pipeline.meshes.repair import joined, shells_of
from hardgrasp.pipeline.meshes.solids import true_solid


def box(low, high):
    return trimesh.creation.box(bounds=np.array([low, high], float)).triangles


def solid(*pieces):
    vertices, faces = joined(np.vstack(pieces))
    return true_solid(vertices, shells_of(vertices, faces))


def outer_area(cells):
    return sum(np.diff(np.pad(cells, 1), axis=axis).sum() for axis in range(3))


@pytest.mark.parametrize("seed", range(12))
def test_boxes_that_touch_and_overlap_are_the_cells_that_they_fill(seed):
    """Some are saved inside out. Half of the files are turned askew, and rounded as text is."""
    rng, cells, pieces = np.random.default_rng(seed), np.zeros((5, 5, 5), bool), []
    for i in range(5):
        low = rng.integers(0, 3, 3)
        high = low + rng.integers(1, 4, 3)
        if not (inside := cells[tuple(map(slice, low, high))]).all():
            pieces.append(box(low, high)[:, ::-1] if i == 1 else box(low, high))
        inside[:] = True
    turn = random_rotation_matrix(rng.random(3))[:3, :3] if seed % 2 else np.eye(3)
    outer, matter = solid((np.vstack(pieces) @ turn.T).round(5))
    centres = np.argwhere(cells) + 0.5
    spread = np.cov(centres.T, bias=True) + np.eye(3) / 12
    assert matter.volume == pytest.approx(cells.sum(), rel=1e-4)
    np.testing.assert_allclose(matter.centre @ turn, centres.mean(axis=0), atol=1e-4)
    inertia = np.trace(spread) * np.eye(3) - spread
    np.testing.assert_allclose(turn.T @ matter.inertia @ turn, inertia, atol=1e-3)
    assert outer.area == pytest.approx(outer_area(cells), rel=0.005)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_block_of_touching_pieces_has_no_inner_faces(shuffled):
    triangles = np.vstack([box(at, np.add(at, 1)) for at in np.ndindex(3, 2, 2)])
    outer, matter = solid(
        np.random.default_rng(0).permutation(triangles) if shuffled else triangles
    )
    assert (outer.area, matter.volume) == pytest.approx((32, 12), rel=1e-3)


CASE, CAVITY = box((0, 0, 0), (4, 6, 10)), box((1, 1, 5), (3, 5, 9))[:, ::-1]


@pytest.mark.parametrize(
    ("pieces", "volume", "height"),
    [
        ((CASE, CAVITY), 208, (240 * 5 - 32 * 7) / 208),
        ((CAVITY[:, ::-1], CASE[:, ::-1]), 208, (240 * 5 - 32 * 7) / 208),
        ((CASE, CAVITY, box((1.5, 2, 6), (2.5, 4, 8))), 212, (240 * 5 - 28 * 7) / 212),
        ((CASE, CAVITY[:, ::-1]), 240, 5),
        ((CASE, CASE[:, ::-1]), 240, 5),
    ],
    ids=["cavity", "inside out", "a piece loose in it", "a buried piece", "two-sided"],
)
def test_what_is_sealed_inside_counts_for_the_mass_and_not_the_surface(pieces, volume, height):
    outer, matter = solid(*pieces)
    assert (matter.volume, *matter.centre) == pytest.approx((volume, 2, 3, height))
    assert outer.area == pytest.approx(248)


def test_an_open_scan_keeps_its_cavity_and_loses_its_buried_faces():
    outer, matter = solid(CASE[1:], CAVITY, box((1, 1, 1), (2, 2, 2)))
    assert (matter.volume, *matter.centre) == pytest.approx((208, 2, 3, 976 / 208), rel=0.01)
    assert len(outer.faces) == 11


@pytest.mark.parametrize("missing", [0, 1])
def test_a_thin_wall_with_a_tab_has_its_volume_even_askew_and_with_a_hole(missing):
    tube = trimesh.creation.annulus(39.4, 40, 130, sections=12)
    turn = random_rotation_matrix(np.array([0.2, 0.5, 0.7]))[:3, :3]
    _, matter = solid(np.vstack([tube.triangles[missing:], box((41, 0, 0), (51, 10, 2))]) @ turn)
    assert matter.volume == pytest.approx(tube.volume + 200, rel=1e-6)


def test_a_thin_tin_weighs_the_same_whichever_triangle_is_missing():
    outline = [(0, 0), (40, 0), (40, 110), (39.7, 110), (39.7, 0.3), (0, 0.3)]
    tin = trimesh.creation.revolve(outline, sections=6)
    for missing in range(12):
        outer, matter = solid(np.delete(tin.triangles, missing, axis=0))
        normals = np.delete(tin.face_normals, missing, axis=0)
        np.testing.assert_allclose(outer.face_normals.sum(axis=0), normals.sum(axis=0), atol=1e-6)
        assert matter.volume == pytest.approx(tin.volume)
        np.testing.assert_allclose(matter.centre, tin.center_mass, atol=1e-6)
        np.testing.assert_allclose(matter.inertia, tin.moment_inertia / tin.mass, atol=1e-5)


def test_a_box_that_is_cracked_along_every_edge_has_its_volume():
    sides = box((0, 0, 0), (4, 6, 10))
    normals = trimesh.triangles.normals(sides)[0]
    _, matter = solid(sides + 0.002 * normals[:, None])
    assert (matter.volume, *matter.centre) == pytest.approx((240, 2, 3, 5), rel=0.01)


def coil(turns):
    """A square wire, wound flat onto itself. It rises a little, so that no two corners coincide."""
    angles = np.linspace(0, 2 * np.pi * turns, round(24 * turns) + 1)[:, None]
    radii, heights = np.array([20, 30, 30, 20]), np.array([0, 0, 10, 10])
    rings = np.dstack([radii * np.cos(angles), radii * np.sin(angles), heights + angles / 500])
    ahead = np.roll(rings, -1, axis=1)
    walls = np.stack([rings[:-1], rings[1:], ahead[1:], ahead[:-1]], axis=2).reshape(-1, 4, 3)
    quads = np.vstack([walls, [rings[0], rings[-1, ::-1]]])
    return np.vstack([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])


@pytest.mark.parametrize("missing", [0, 1])
def test_a_shell_that_passes_through_itself_counts_the_overlap_once(missing):
    ring = trimesh.creation.annulus(20, 30, 10, sections=24)
    _, matter = solid(coil(1.5)[missing:])
    assert matter.volume == pytest.approx(ring.volume, rel=0.01)
    np.testing.assert_allclose(matter.centre, (0, 0, 5), atol=0.1)
    np.testing.assert_allclose(matter.inertia, ring.moment_inertia / ring.mass, atol=4)


def test_a_lone_inner_wall_is_not_surface():
    halves = np.vstack([box((0, 0, 0), (1, 1, 1)), box((1, 0, 0), (2, 1, 1))])
    in_wall = np.flatnonzero((halves[:, :, 0] == 1).all(axis=1))
    outer, matter = solid(np.delete(halves, in_wall[2:], axis=0))
    assert (outer.area, matter.volume) == pytest.approx((10, 2), rel=0.01)


@pytest.mark.parametrize("sides", [1, 2])
def test_a_flat_sheet_is_no_solid(sides):
    sheet = np.array([[(0, 0, 0), (5, 0, 1), (5, 8, 2)], [(0, 0, 0), (5, 8, 2), (0, 8, 1)]], float)
    with pytest.raises(NoVolume):
        solid(sheet, *[np.roll(sheet[:, ::-1], 1, axis=1)] * (sides - 1))
