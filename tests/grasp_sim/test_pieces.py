"""Convex pieces, against exact Booleans and exact distances."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from grasp_sim.pieces import FOR_CLUTTER, convex_pieces


def cut(mesh):
    return convex_pieces(np.array(mesh.vertices), np.array(mesh.faces))


def beyond(pieces, points):
    """How far each point is from being within a piece."""
    planes = [ConvexHull(hull).equations for hull in pieces.hulls]
    return np.min([(points @ p[:, :3].T + p[:, 3]).max(axis=1) for p in planes], axis=0)


def boxes(*bounds):
    parts = [trimesh.creation.box(bounds=1e-3 * np.array(ends)) for ends in bounds]
    return trimesh.boolean.union(parts)


def test_a_convex_body_is_its_own_piece():
    (hull,) = cut(box := trimesh.creation.box((0.04, 0.05, 0.002))).hulls
    assert sorted(hull.round(9).tolist()) == sorted(box.vertices.tolist())


@pytest.mark.parametrize("seed", range(3))
def test_a_bracket_is_cut_at_its_inner_edge_however_it_lies(seed):
    bracket = boxes([(0, 0, 0), (60, 40, 4)], [(0, 0, 0), (4, 40, 50)])
    turn = trimesh.transformations.random_rotation_matrix(np.random.default_rng(seed).random(3))
    pieces = cut(bracket.apply_transform(turn))
    assert len(pieces.hulls) == 2
    volume = sum(ConvexHull(hull).volume for hull in pieces.hulls)
    assert volume == pytest.approx(bracket.volume, rel=0.01)


@pytest.mark.parametrize("height", [0.002, 0.06])
def test_a_bore_stays_open_to_within_the_stated_error(height):
    tube = trimesh.creation.annulus(0.02, 0.023, height, sections=48)
    pieces = cut(tube)
    assert len(pieces.hulls) <= FOR_CLUTTER.most_pieces
    assert pieces.error < 0.0015
    assert beyond(pieces, tube.sample(2000)).max() <= pieces.error
    probes = np.vstack([trimesh.convex.convex_hull(hull).sample(500) for hull in pieces.hulls])
    reach = 0.02 - np.linalg.norm(probes[:, :2], axis=1).min()
    assert reach == pytest.approx(pieces.error, abs=0.0004)


def test_a_scan_with_holes_is_covered_and_repeats():
    scan = trimesh.creation.torus(0.04, 0.01, 24, 12)
    scan.update_faces(np.random.default_rng(0).random(len(scan.faces)) > 0.05)
    pieces, again = cut(scan), cut(scan)
    assert beyond(pieces, scan.triangles_center).max() <= pieces.error < 0.003
    assert beyond(pieces, np.zeros((1, 3))) > 0.025
    np.testing.assert_equal(pieces.hulls, again.hulls)
