"""The scorer learns, learns from stored labels too, and resumes."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.special import expit

import hardgrasp
from grasp_sim import PANDA, Body
from grasp_sim.shapes import random_part
from grasp_sim.simulator import Simulator
from grasp_sim.solving import solution
from hardgrasp.pipeline.planners import scorer
from hardgrasp.pipeline.planners.scorer import calibration, replay_buffer, training, visits
from hardgrasp.pipeline.planners.scorer.blocks import random_block
from hardgrasp.pipeline.planners.scorer.cloud import cloud_of
from hardgrasp.pipeline.planners.scorer.features import STARTS, describe
from hardgrasp.pipeline.planners.scorer.network import Weights, calibrated
from hardgrasp.pipeline.planners.scorer.scenes import SceneMaker
from hardgrasp.pipeline.planners.scorer.targets import CAREFUL, CHANCE, targets_of
from hardgrasp.pipeline.planners.sensor import Sensor
from tests.bodies import box
from tests.grasp_sim.grasps import from_above, standing
from tests.pipeline.planners.scenes import BALL, BRICK, SETUP, resting, training_set


@pytest.fixture
def untrained(tmp_path):
    Weights.untrained(0).save(path := tmp_path / "first.npz")
    return path


def test_it_learns_from_nothing_to_rank_the_grasps_of_unseen_parts(
    untrained, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "BATCH", 256)
    rng = np.random.default_rng(0)
    worlds = [resting(random_part(rng).solid().body) for _ in range(40)]
    data = training_set(worlds[:30], untrained, out := tmp_path / "w.npz", steps=130)
    training.train(replace(data, own_share=1))
    shipped = Weights.load(scorer.SHIPPED)
    labelled = [visits.visit_own(world, shipped, SETUP, rng) for world in worlds[30:]]
    features, targets = map(np.vstack, zip(*filter(None, labelled), strict=True))
    before, after = (
        np.corrcoef(expit(Weights.load(path).odds(features)[0]), targets[:, 0])[0, 1]
        for path in (untrained, out)
    )
    assert abs(before) < 0.3 < after


@pytest.mark.parametrize("own_share", [0, 0.5])
def test_a_stored_label_changes_the_trained_weights(own_share, tmp_path):
    data = training_set([resting(BRICK)], scorer.SHIPPED, tmp_path / "w.npz", steps=12)
    (sample,), beliefs = data.lessons, []
    points = Sensor(sample.world, 0).cloud(None)["points"]
    poses = hardgrasp.plan(points)[0][:16]
    features, every = describe(poses, cloud_of(points), PANDA), np.ones(len(poses), bool)
    sample = replace(sample, pose=poses, simulated=every, source=1 * every)
    for chance in (1.0, 0.0):
        told = replace(sample, chance=chance * every, collides=~every, width=0.04 * every)
        used = training.train(replace(data, lessons=[told], own_share=own_share))
        beliefs.append(Weights.load(data.out).odds(features)[0].mean())
        assert (used.stored, used.own > 0) == (16, own_share > 0)
    assert beliefs[0] > beliefs[1]


def test_a_careful_arm_holds_a_slippery_load_and_misses_a_thin_plate():
    poses, rng = np.array([from_above(), from_above(y=0.2)]), np.random.default_rng(0)
    cube = box(0.04, 0.04, 0.04, mass=0.1)
    for body, lifts in ((cube, [1, 1]), (cube.weighing(2.2), [0, 1]), (cube.weighing(9), [0, 0])):
        targets = targets_of(standing((body, 0, 0)), SETUP, poses, rng)
        assert targets[:, [CHANCE, CAREFUL]].tolist() == [lifts, [0, 0]]

    plate = standing((box(0.04, 0.04, 0.0015, mass=0.01), 0, 0))
    on_the_table = from_above()
    on_the_table[2, 3] = PANDA.fingertip_depth - 0.005
    targets = targets_of(plate, SETUP, on_the_table[None].repeat(20, axis=0), rng)
    assert targets[:, CHANCE].mean() > 0.2 > targets[:, CAREFUL].max()


def test_a_scene_is_visited_again_while_the_best_grasps_fail_there(monkeypatch):
    weights, scenes = Weights.load(scorer.SHIPPED), []
    monkeypatch.setattr(replay_buffer, "SceneMaker", lambda *_: ["easy", "hard", "last"])

    def visit(scene, *_):
        scenes.append(scene)
        targets = np.ones((20, 5), np.float32)
        targets[:10] = scene != "hard"
        return visits.Labelled(np.zeros((20, STARTS[-1]), np.int8), targets)

    monkeypatch.setattr(replay_buffer, "visit_own", visit)
    data = replace(training_set([None], steps=9), own_share=1)
    buffer = replay_buffer.ReplayBuffer(data, np.random.default_rng(0))
    for _ in range(6):
        buffer.add(weights)
    assert scenes == ["easy", *["hard"] * 4, "last"]


def test_calibration_recovers_the_true_chances_of_overrated_picks():
    rng = np.random.default_rng(0)
    odds = rng.uniform(-2, 8, 5000)
    true = expit(0.6 * odds - 1)
    weights = calibration.fitted(Weights.untrained(0), odds, rng.random(len(odds)) < true)
    np.testing.assert_allclose(expit(calibrated(weights.layers, odds)), true, atol=0.03)


def test_a_training_ends_by_lowering_scores_that_its_picks_do_not_earn():
    shipped = Weights.load(scorer.SHIPPED)
    too_heavy = iter([resting(BRICK.weighing(9))] * 4)
    fitted = calibration.calibrate(shipped, too_heavy, 4, SETUP, np.random.default_rng(0))
    before, after = (calibrated(w.layers, np.array([4.0])) for w in (shipped, fitted))
    assert after < before - 2


def test_a_training_that_was_cut_off_resumes(untrained, tmp_path, monkeypatch):
    steps, loss = [], training._loss

    def counted(*given):
        steps.append(1)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return loss(*given)

    monkeypatch.setattr(training, "SAVE_SECONDS", 0)
    monkeypatch.setattr(training, "_loss", counted)
    data = training_set([resting(BRICK)], untrained, tmp_path / "w.npz", steps=5)
    with pytest.raises(KeyboardInterrupt):
        training.train(data)
    assert not data.out.exists()
    training.train(data)
    assert (len(steps), Weights.load(data.out).steps) == (6, 5)
    assert not list(tmp_path.glob("*.partial"))


def test_packed_bodies_rest_on_the_table_apart_and_have_the_inertia_of_their_shapes():
    rng = np.random.default_rng(0)
    maker = SceneMaker(lambda: resting(BRICK if rng.random() < 0.8 else BALL), SETUP, rng)
    with Simulator(PANDA, SETUP.physics) as simulator:
        for _ in range(8):
            world = maker.packed(4)
            assert simulator.overlap(world).max() <= 0
            for body, pose in zip(world.bodies, world.poses, strict=True):
                assert (body.vertices @ pose[2, :3]).min() == pytest.approx(-pose[2, 3], abs=1e-9)
                solid = Body.uniform(body.vertices, body.faces, body.mass)
                np.testing.assert_allclose(body.inertia, solid.inertia, atol=1e-9)


def test_a_hopeless_box_has_no_grasp():
    maker = SceneMaker(None, SETUP, np.random.default_rng(0), hopeless_rate=1)
    worlds = [next(iter(maker)) for _ in range(8)]
    boxes = [world for world in worlds if len(world.bodies[0].vertices) == 8]
    solved = [solution(world.bodies[0], SETUP, world.poses[0], thorough=False) for world in boxes]
    assert len(boxes) >= 4
    assert all(grasp is None for grasp in solved)


def test_a_scene_is_visited_again_only_if_the_network_could_have_done_better():
    shipped = Weights.load(scorer.SHIPPED)
    rng = np.random.default_rng(0)
    easy = visits.visit_own(resting(BRICK), shipped, SETUP, rng)
    assert not visits.is_misjudged(easy, shipped)

    hopeless = easy._replace(targets=0 * easy.targets)
    assert visits.is_misjudged(hopeless, shipped)
    doubtful = replace(shipped, layers=shipped.layers | {"out/bias": np.full(2, -30, np.float32)})
    assert not visits.is_misjudged(hopeless, doubtful)
    hopeless.targets[visits.LEADERS :] = 1
    assert visits.is_misjudged(hopeless, doubtful)


def test_a_block_is_closed_and_convex():
    rng = np.random.default_rng(0)
    for _ in range(30):
        block = random_block(rng.uniform(0.02, 0.2, 3), rng)
        mesh = trimesh.Trimesh(block.vertices, block.faces)
        assert mesh.is_volume
        assert mesh.volume == pytest.approx(mesh.convex_hull.volume)


def test_half_of_the_draws_are_of_the_newest_round():
    data, rng = replace(training_set([None] * 100), fresh=10), np.random.default_rng(0)
    drawn = np.array([data.draw(rng) for _ in range(4000)])
    assert set(drawn) == set(range(100))
    assert np.mean(drawn >= 90) == pytest.approx(0.5 + 0.5 * 0.1, abs=0.02)
