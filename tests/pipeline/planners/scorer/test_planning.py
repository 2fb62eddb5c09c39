"""The scorer on clouds as cameras give them, its candidates, and a user's own network."""

import json

import numpy as np
import pytest
import torch
import trimesh
from trimesh.transformations import rotation_matrix

import hardgrasp
from grasp_data import Camera, Cloud, Depth, HandCloud
from grasp_data.pads import between_pads
from grasp_sim import PANDA, ROBOTIQ_2F85, parallel_jaw
from grasp_sim.clearance import collides
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.planners import scorer, serve
from hardgrasp.pipeline.planners.scorer.camera_cloud import tabletop_of
from hardgrasp.pipeline.planners.scorer.cloud import cloud_of
from hardgrasp.pipeline.planners.scorer.features import describe
from hardgrasp.pipeline.planners.sensor import Cameras, Sensor, eyes_asked
from tests.pipeline.planners.scenes import BRICK, SMALL_PARTS, body_of, lifts, resting, scene_of
from tests.support import needs_open3d

WORLD = resting(BRICK, 0.05, -0.03)


def seen(world=WORLD, views=1, noise=0.0, **options):
    return Sensor(world, 0, Cameras(views, noise)).cloud(None, **options)["points"]


def spoiled(points, rng):
    """With NaNs, zeros, a hole and strays."""
    points = points[np.linalg.norm(points - (0.06, -0.03, 0.06), axis=1) > 0.008]
    points[rng.random(len(points)) < 0.1] = np.nan
    points[rng.random(len(points)) < 0.05] = 0
    strays = rng.uniform((-0.3, -0.3, -0.05), (0.3, 0.3, 0.3), (len(points) // 200, 3))
    return np.vstack([points, strays, [[np.inf, 0, 0], [1e30, 0, 0]]])


CLOUDS = {
    "a million points": lambda rng: spoiled(seen(views=4, noise=0.001, table=True), rng),
    "two hundred": lambda _: seen(count=200),
    "no table": lambda rng: spoiled(seen(noise=0.001), rng),
    "an image": lambda _: seen(table=True).reshape(480, 640, 3).astype(np.float32),
    "a cropped table": lambda _: (p := seen(noise=0.001, table=True))[abs(p).max(axis=1) < 0.1],
    "a table askew": lambda _: seen(table=True) @ rotation_matrix(0.01, (1, 1, 0))[:3, :3] + 0.002,
    "a list": lambda _: seen().tolist(),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_a_cameras_cloud_gives_rigid_grasps_that_lift(name):
    poses, chances = hardgrasp.plan(CLOUDS[name](np.random.default_rng(0)))
    assert lifts(WORLD, poses[0])
    assert 1 >= chances[0] > 0.7
    assert (np.diff(chances) <= 0).all()
    np.testing.assert_allclose(np.linalg.det(poses), 1)
    pads = poses[:, :3] @ (0, 0, PANDA.pad_depth, 1)
    assert np.linalg.norm(pads - WORLD.poses[0, :3, 3], axis=1).max() < 0.06


@pytest.mark.parametrize("noise", [0, 0.001, 0.002])
def test_an_empty_scene_gives_no_grasps(noise):
    table = seen(resting(BRICK, 9), noise=noise, table=True)
    for points in (table, spoiled(table, np.random.default_rng(0)), table[::1500]):
        poses, chances = hardgrasp.plan(points)
        assert (poses.shape, chances.shape) == ((0, 4, 4), (0,))


@pytest.mark.parametrize("points", [[], np.empty((0, 3)), np.full((9, 3), np.nan), [[0, 0, 0.1]]])
def test_no_readings_give_no_grasps(points):
    assert not len(hardgrasp.plan(points)[0])


def test_taking_out_the_table_leaves_a_washer_and_what_has_no_table():
    washer = resting(SMALL_PARTS["washer"])
    whole = seen(washer, table=True)
    turns = [rotation_matrix(angle, (0, 0, 1)) for angle in range(6)]
    best = [turn.T @ hardgrasp.plan(whole @ turn[:3, :3].T)[0][0] for turn in turns]
    assert sum(lifts(washer, pose) for pose in best) >= 5
    for points in (seen(washer), seen(views=4), seen(resting(SMALL_PARTS["tile"]), noise=0.001)):
        assert len(tabletop_of(points).objects) > 0.98 * len(points)


def test_other_units_and_frames_are_refused():
    view = Sensor(WORLD, 0).depth((0.3, 0, 0.5))
    to_camera, whole, part = view["extrinsic"], seen(table=True), seen()
    for points, cause in (
        (1000 * whole, "in mm"),
        (1000 * seen(resting(SMALL_PARTS["washer"])), "in mm"),
        (whole @ to_camera[:3, :3].T + to_camera[:3, 3], "table frame"),
        (part @ to_camera[:3, :3].T + to_camera[:3, 3], "m above the table"),
        (whole + np.array([0, 0, 0.05]), "not at z = 0"),
        (whole[:, [0, 2, 1]], "table frame"),
        (part * (1, 1, -1), "under the table"),
        (part.T, r"shape \(N, 3\)"),
        ("cloud.ply", "not an array of numbers"),
    ):
        with pytest.raises(BuildError, match=cause):
            hardgrasp.plan(points)
    with pytest.raises(BuildError, match="in metres"):
        hardgrasp.plan(part, walls=[(150, 0, 50, 2, 150, 50)])


@pytest.mark.parametrize("sides", [(0.15, 0.15, 0.1), (0.12, 0.2, 0.05)])
@pytest.mark.parametrize(("views", "noise"), [(4, 0), (1, 0.001)])
def test_what_is_too_wide_gets_no_likely_grasp(sides, views, noise):
    crate = resting(body_of(trimesh.creation.box(sides)))
    assert hardgrasp.plan(seen(crate, views, noise))[1].max(initial=0) < 0.3


def test_the_same_cloud_gives_the_same_grasps():
    np.testing.assert_equal(hardgrasp.plan(seen()), hardgrasp.plan(seen()))


def test_a_like_gripper_works_and_an_unlike_one_is_told_how_to_retrain(tmp_path):
    assert lifts(WORLD, hardgrasp.plan(seen(), hand="robotiq_2f85")[0][0], ROBOTIQ_2F85)
    wide = parallel_jaw("wide", 0.14, 20, 0.02, 0.03, 0.07, 0.01, (0.2, 0.05, 0.06))
    with pytest.raises(BuildError, match="hardgrasp improve --planner scorer --hand"):
        scorer.load(None).plan(tabletop_of(seen()), wide)
    scorer.Trainer().start(scorer.SHIPPED, 0, first := tmp_path / "first.npz")
    assert lifts(WORLD, scorer.load(first).plan(tabletop_of(seen()), wide)[0][0], wide)


def test_bad_weights_are_refused(tmp_path):
    arrays = dict(np.load(scorer.SHIPPED))
    np.savez(tmp_path / "other.npz", height=0)
    np.savez(tmp_path / "nan.npz", **arrays | {"out/bias": np.full(2, np.nan)})
    for name, cause in {"other": "does not hold", "nan": "not finite", "no": "cannot read"}.items():
        with pytest.raises(BuildError, match=cause):
            hardgrasp.plan(seen(), tmp_path / f"{name}.npz")
    assert scorer.SHIPPED.stat().st_size < 2e6


def test_candidates_clear_the_true_surface_and_close_on_it():
    world = WORLD.adding(BRICK, resting(BRICK, -0.02, -0.02).poses[0])
    poses = hardgrasp.sample_grasps(points := seen(world, views=4), 300)
    assert len(poses) == 300
    assert not collides(world.without([0, 1]), PANDA, poses).any()
    assert collides(world, PANDA, poses).mean() < 0.1
    pads = {"stroke": PANDA.stroke, "finger_boxes": np.array(PANDA.finger_boxes)}
    assert between_pads(points.astype(np.float32), poses, pads).mean() > 0.8


def test_noise_is_measured_and_flattened():
    clean, noisy = (cloud_of(seen(noise=noise)) for noise in (0, 0.001))
    assert clean.noise < 1e-4 < 6e-4 < noisy.noise < 2e-3

    def scatter(points):
        return points[abs(points[:, :2] - (0.05, -0.03)).max(axis=1) < 0.012, 2].std()

    assert scatter(noisy.points) < scatter(seen(noise=0.001)) / 2


def test_a_half_turn_of_the_gripper_changes_no_feature():
    cloud, poses = cloud_of(seen(noise=0.001)), hardgrasp.sample_grasps(seen(), 50)
    one, other = (describe(poses * (sign, sign, 1, 1), cloud, PANDA) for sign in (1, -1))
    assert len(np.unique(one, axis=0)) == 50
    np.testing.assert_allclose(one, other, atol=1)


@needs_open3d
def test_a_users_function_sees_what_the_loader_gives_and_ranks_the_candidates(built):
    view, batches = HandCloud(64, cloud=Cloud(table_share=0)), []

    def squareness(batch):
        batches.append(batch)
        return batch["normals"][..., 0].abs().mean(dim=1)

    poses, scores = hardgrasp.planner_from(squareness, view, 200)(scene_of(BRICK))
    assert lifts(resting(BRICK), poses[scores.argmax()])
    (ours,), theirs = batches, hardgrasp.GraspDataset(built, view=view)[list(range(8))]
    for name, values in ours.items():
        assert (values.dtype, values.shape[1:]) == (theirs[name].dtype, theirs[name].shape[1:])
    in_table = ours["points"][0].double() @ torch.tensor(poses[0, :3, :3]).T + torch.tensor(
        poses[0, :3, 3]
    )
    beyond = abs(in_table.numpy() - (0, 0, 0.03)) - (0.02, 0.025, 0.03)
    np.testing.assert_allclose(beyond.max(axis=1), 0, atol=1e-4)


@needs_open3d
@pytest.mark.parametrize(("benchmarks", "own"), [(0.002, 0), (0, 0.002)])
def test_a_users_function_gets_the_benchmarks_noise_or_else_that_of_its_training(benchmarks, own):
    sensor = Sensor(resting(BRICK), 0, Cameras(views=1, noise=benchmarks))
    sensor.images = []
    view = HandCloud(16, cloud=Cloud(camera=Camera(noise=own)))
    planner = hardgrasp.planner_from(lambda batch: batch["count"], view, 8)
    planner(serve.Scene(sensor.facts(PANDA, None), sensor.answer))

    clean = Sensor(sensor.scene, 0)
    options = json.loads(sensor.asked[-1])[1] | {"noise": 0}
    true = clean.depth(options.pop("eye"), **options)
    error = (sensor.images[-1].depth - true["depth"])[true["mask"]].std()
    distance = 0.55 if benchmarks else 0.26  # From the benchmark's camera, or from the loader's.
    assert error == pytest.approx(0.002 * (distance / 0.5) ** 2, rel=0.15)
    assert eyes_asked("\n".join(sensor.asked), sensor.cameras) == 1


@needs_open3d
def test_a_function_of_a_whole_cloud_gets_it_in_the_table_frame(built):
    def centred(batch):
        theirs = hardgrasp.GraspDataset(built, view=view)[[0]]
        assert all(batch[name].shape[1:] == theirs[name].shape[1:] for name in batch)
        assert batch["points"][batch["instances"] == 0][:, 2].abs().max() < 1e-4
        pads = batch["pose"][:, :3, 3] + PANDA.pad_depth * batch["pose"][:, :3, 2]
        return batch["pose"][:, :2, 0].abs().amax(1) - 10 * pads[:, :2].norm(dim=1)

    view = Cloud(128)
    poses, scores = hardgrasp.planner_from(centred, view, 200)(scene_of(BRICK))
    assert lifts(resting(BRICK), poses[scores.argmax()])


@pytest.mark.parametrize("view", [Depth(), None])
def test_a_view_that_cannot_be_made_for_a_grasp_is_refused_at_once(view):
    with pytest.raises(BuildError, match="needs a Cloud or a HandCloud"):
        hardgrasp.planner_from(len, view)
