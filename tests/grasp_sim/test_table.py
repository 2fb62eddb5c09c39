"""Resting poses, against geometry and against drops in MuJoCo."""

import numpy as np
import pytest
import trimesh

from benchmarks.table_drops import shares
from grasp_sim import random_placement
from grasp_sim.table import Hull
from tests.bodies import body_of, bolt, box, washer


def test_a_body_rests_over_its_support_in_one_of_several_poses(solids):
    for solid in solids:
        hull, body = Hull(solid.body), solid.body
        dropped = [random_placement(body, seed) for seed in range(6)]
        assert len({tuple(pose[2].round(5)) for pose in dropped}) > 1
        for pose in [*dropped, *hull.resting().poses, *map(hull.settle, np.eye(3))]:
            points = trimesh.transform_points(body.vertices, pose)
            assert points[:, 2].min() == pytest.approx(0, abs=1e-9)
            assert np.linalg.det(pose) == pytest.approx(1)
            angles = np.sort(np.arctan2(*points[points[:, 2] < 1e-9, :2].T))
            assert np.diff(angles, append=angles[0] + 2 * np.pi).max() <= np.pi + 1e-6


def test_poses_that_a_symmetry_makes_alike_are_one():
    assert Hull(box(0.02, 0.02, 0.02)).resting().probability == pytest.approx([1])
    assert Hull(bolt()).resting().probability[0] > 0.95
    assert len(Hull(body_of(trimesh.creation.icosphere(3, 0.02))).resting().poses) == 1
    poses, probability = Hull(box(0.013, 0.02, 0.023)).resting()
    assert poses[:, 2, 3] == pytest.approx([0.0065, 0.01, 0.0115])
    assert probability.sum() == pytest.approx(1)


def test_a_plate_and_its_mirror_image_are_two_poses():
    corners = [(*xy, z) for xy in ((0, 0), (0.06, 0), (0, 0.025)) for z in (0, 0.003)]
    poses, probability = Hull(body_of(trimesh.convex.convex_hull(corners))).resting()
    assert sorted(poses[:2, 2, 2]) == pytest.approx([-1, 1])
    assert probability[:2] == pytest.approx(0.5, abs=0.02)


def test_a_dropped_washer_hardly_ever_stands_on_its_rim_though_it_can_be_stood_there():
    hull, rng = Hull(washer()), np.random.default_rng(0)
    assert np.mean([hull.drop(rng)[2, 3] > 0.005 for _ in range(1000)]) < 0.015
    assert hull.settle(np.array([1, 0.1, 0]))[2, 3] > 0.009


@pytest.mark.parametrize("extents", [(0.008, 0.02, 0.03), (0.004, 0.02, 0.02)])
def test_the_probabilities_are_nearer_to_bouncing_drops_than_toppling_is(extents):
    _, (dropped, ours, toppled) = shares(box(*extents), 100)
    assert np.abs(ours - dropped).sum() < np.abs(toppled - dropped).sum()


def test_a_bracket_comes_to_rest_as_it_does_in_mujoco():
    outline = [(0, 0), (0.05, 0), (0.05, 0.003), (0.003, 0.003), (0.003, 0.04), (0, 0.04)]
    fan = [(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 5)]
    bracket = body_of(trimesh.creation.extrude_triangulation(outline, fan, 0.02))
    _, (dropped, ours, _) = shares(bracket, 150)
    assert ours == pytest.approx(dropped, abs=0.1)


@pytest.mark.parametrize(("degrees", "left"), [(4, 4), (20, 0)])
def test_a_body_that_nearly_rests_as_it_is_given_is_left_so(degrees, left):
    body, angle = box(0.04, 0.04, 0.02), np.radians(degrees)
    pose = Hull(body).set_down(np.array([np.sin(angle), 0, -np.cos(angle)]))
    assert np.degrees(np.arccos(pose[2, 2])) == pytest.approx(left, abs=1e-4)
    assert trimesh.transform_points(body.vertices, pose)[:, 2].min() == pytest.approx(0, abs=1e-9)
