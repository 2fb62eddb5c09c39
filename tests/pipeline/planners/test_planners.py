"""What a planner sees, the geometric planner, and predicted labels."""

import numpy as np
import pytest
import trimesh

from grasp_sim import PANDA, Scene
from grasp_sim.clearance import collides
from grasp_sim.clutter import walls_around
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.planners.geometry import random_turns, turned
from hardgrasp.pipeline.planners.grasp_labels import GraspLabeller
from hardgrasp.pipeline.planners.sensor import Sensor
from tests.pipeline.planners.scenes import (
    BRICK,
    SETUP,
    SMALL_PARTS,
    body_of,
    lifts,
    resting,
    scene_of,
)


def test_a_cloud_lies_on_the_true_surface_and_on_the_table():
    scene, centre = scene_of(), (0, 0, 0.03)
    assert np.linalg.norm(scene.cloud() - centre, axis=1) == pytest.approx(0.03, abs=5e-5)
    points = scene.cloud(table=True, count=5000)
    assert points.shape == (5000, 3)
    assert points[np.linalg.norm(points - centre, axis=1) > 0.031, 2] == pytest.approx(0, abs=1e-5)
    assert scene.mesh.bounds[:, 2] == pytest.approx((0, 0.06), abs=1e-4)


def test_a_depth_image_has_the_closed_form_of_a_ball_and_the_noise_asked_for():
    clean = scene_of().depth((0, 0, 0.53))
    assert clean.depth[240, 320] == pytest.approx(0.47, abs=5e-5)
    disc = np.pi * (540 * np.tan(np.arcsin(0.03 / 0.5))) ** 2
    assert clean.mask.sum() == pytest.approx(disc, rel=0.02)
    noisy, again, other = (scene_of(seed=s).depth((0, 0, 0.53), noise=0.002) for s in (0, 0, 1))
    assert (noisy.depth - clean.depth).std() == pytest.approx(0.002 * (0.53 / 0.5) ** 2, rel=0.1)
    assert (noisy.depth == again.depth).all()
    assert (noisy.depth != other.depth).any()


def test_a_tsdf_changes_sign_at_the_surface():
    tsdf = scene_of().tsdf(origin=(-0.05, -0.05, 0.03), side=0.1, resolution=25)
    centres = (np.indices(tsdf.shape).transpose(1, 2, 3, 0) + 0.5) * 0.004 - (0.05, 0.05, 0)
    distance = np.linalg.norm(centres, axis=-1) - 0.03
    assert (tsdf[distance > 0.008] > 0).all()
    assert (tsdf[(distance < -0.002) & (distance > -0.006)] < 0).all()
    assert np.isnan(tsdf[distance < -0.02]).all()


@pytest.mark.parametrize("planner", ["antipodal", "scorer"])
@pytest.mark.parametrize("name", SMALL_PARTS)
def test_a_small_part_is_lifted(planner, name):
    world = resting(SMALL_PARTS[name], 0.03, -0.02)
    assert lifts(world, Planner(planner)(Sensor(world, 0), PANDA)[0][0])


@pytest.mark.parametrize("planner", ["antipodal", "scorer"])
def test_no_grasp_meets_the_wall_of_a_bin(planner):
    free = resting(BRICK, 0.07)
    binned = Scene(free.bodies, free.poses, walls=walls_around(0.24, 0.3, 0.1))
    unaware, aware = (Planner(planner)(Sensor(world, 0), PANDA)[0] for world in (free, binned))
    walls = binned.without([0])
    assert collides(walls, PANDA, unaware).any()
    assert not collides(walls, PANDA, aware).any()
    assert lifts(binned, aware[0])


def test_grasp_labels_of_a_cluttered_scene_agree_with_the_simulator():
    other, rng = body_of(trimesh.creation.box((0.03, 0.03, 0.05))), np.random.default_rng(0)
    world = resting(BRICK).adding(other, resting(other, 0.055).poses[0])
    above = np.diag([1.0, -1, -1, 1])
    poses = above @ turned(random_turns(60, 8, 60, rng), PANDA)
    poses[:, :3, 3] += rng.uniform((-0.01, -0.01, 0.135), (0.06, 0.01, 0.17), (60, 3))
    labels = GraspLabeller(world, SETUP)(poses)
    kept = np.array([lifts(world, pose) for pose in poses])
    assert (labels["collides"] == collides(world, PANDA, poses)).all()
    assert set(labels["target"]) == {-1, 0, 1}
    assert 0.2 < kept.mean() < 0.8
    assert np.mean((labels["chance"] > 0.5) == kept) > 0.8
