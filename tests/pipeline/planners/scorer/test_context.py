"""What the scorer infers of hidden space and matter, and that older weights ignore it."""

import numpy as np
import pytest
import trimesh

from grasp_sim import PANDA
from hardgrasp.pipeline.planners.scorer.cloud import cloud_of
from hardgrasp.pipeline.planners.scorer.features import describe
from hardgrasp.pipeline.planners.scorer.network import Weights
from hardgrasp.pipeline.planners.scorer.shadows import depth_unseen
from hardgrasp.pipeline.planners.sensor import Cameras, Sensor
from tests.pipeline.planners.scenes import body_of, resting

CARTON = resting(body_of(trimesh.creation.box((0.12, 0.1, 0.08))))

RELEASED_SHAPES = {
    "finger": (148, 96),
    "top": (160, 64),
    "section": (144, 48),
    "around": (140, 32),
    "side": (96, 32),
    "numbers": (32, 48),
    "contact": (96, 48),
    "join": (320, 224),
    "hidden": (224, 224),
    "last": (224, 96),
    "out": (96, 2),
    "calibration": (1, 1),
}
"""The layers of the weights that version 0.3 wrote."""


def points_of(world, cameras):
    return Sensor(world, 0, cameras).cloud(None)["points"]


@pytest.mark.parametrize("knows_eyes", [True, False])
def test_space_behind_a_surface_is_unseen_and_space_before_it_is_not(knows_eyes):
    cameras = Cameras(1, 0.001)  # It stands towards +x.
    shadows = cloud_of(
        points_of(CARTON, cameras), eyes=cameras.eyes if knows_eyes else None
    ).shadows

    def is_unseen(*place):
        return depth_unseen(shadows.projections, shadows.maps, *place) > 0

    assert is_unseen(0, 0, 0.04)
    assert is_unseen(-0.07, 0, 0.02)
    assert not is_unseen(0.08, 0, 0.04)
    assert not is_unseen(0, 0, 0.1)
    assert not is_unseen(0, 0.08, 0.04)


def test_the_matter_under_one_view_has_the_true_volume_and_centre():
    cameras = Cameras(1)
    points = points_of(CARTON, cameras)
    columns = cloud_of(points, eyes=cameras.eyes).columns
    centre = np.average(columns[:, :3], axis=0, weights=columns[:, 3])
    assert columns[:, 3].sum() == pytest.approx(0.12 * 0.1 * 0.08, rel=0.15)
    assert np.linalg.norm(centre - (0, 0, 0.04)) < 0.006
    assert np.linalg.norm(points.mean(axis=0) - (0, 0, 0.04)) > 0.025


def test_released_weights_give_the_log_odds_that_the_release_gave(tmp_path):
    arrays = {"gripper": "null", "steps": 1, "trained_on": np.empty((0, 20))}
    arrays["teacher0/bias"] = np.zeros(96)
    for name, (inputs, outputs) in RELEASED_SHAPES.items():
        scrambled = np.sin(np.arange(inputs * outputs) ** 2.0).reshape(inputs, outputs)
        arrays[f"{name}/weight"] = scrambled * 2 / np.sqrt(inputs)
        arrays[f"{name}/bias"] = np.zeros(outputs)
    np.savez(tmp_path / "old.npz", **arrays)

    angles, heights = np.meshgrid(np.linspace(0, np.pi, 90), np.linspace(0.002, 0.06, 70))
    points = np.c_[0.02 * np.cos(angles.ravel()), 0.03 * np.sin(angles.ravel()), heights.ravel()]
    poses = np.tile(np.diag([1.0, -1, -1, 1]), (3, 1, 1))
    poses[:, :3, 3] = (0.001, 0.004, 0.15), (0.005, 0.015, 0.14), (-0.003, 0.025, 0.16)
    odds = Weights.load(tmp_path / "old.npz").odds(describe(poses, cloud_of(points), PANDA))[0]
    np.testing.assert_allclose(odds, [-2.60821, -2.20953, -1.91469], atol=0.005)  # From 0.3's code.
