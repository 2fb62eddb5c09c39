"""The scorer learns, learns from stored labels too, and resumes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from grasp_sim import PANDA
from grasp_sim.shapes import random_part
from grasp_sim.simulator import Simulator
from hardgrasp.pipeline.planners import scorer
from hardgrasp.pipeline.planners.scorer import on_policy, training
from hardgrasp.pipeline.planners.scorer.cloud import cloud_of
from hardgrasp.pipeline.planners.scorer.features import describe
from hardgrasp.pipeline.planners.scorer.network import Weights
from hardgrasp.pipeline.planners.scorer.targets import are_roomy, chances_of
from hardgrasp.pipeline.planners.sensor import Sensor
from hardgrasp.pipeline.runtime.arrays import load_arrays, save_arrays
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
    training.train(training_set(worlds[:30], untrained, out := tmp_path / "w.npz", steps=90))
    shipped, unseen = Weights.load(scorer.SHIPPED), training_set(worlds[30:]).lessons
    visits = [on_policy.visit(lambda s=s: s, shipped, SETUP, rng) for s in unseen]
    features, targets = map(np.vstack, zip(*(one[:2] for one in visits if one), strict=True))
    before, after = (
        np.corrcoef(expit(Weights.load(path).odds(features)[0]), targets[:, 0])[0, 1]
        for path in (untrained, out)
    )
    assert abs(before) < 0.3 < after


@pytest.mark.parametrize("own_share", [0, 1])
def test_a_stored_label_changes_the_trained_weights(own_share, tmp_path, monkeypatch):
    monkeypatch.setattr(on_policy, "AS_STORED", 1)
    data = training_set([resting(BRICK)], scorer.SHIPPED, tmp_path / "w.npz", steps=12)
    (sample,), beliefs = data.lessons, []
    points = Sensor(sample.world, 0).cloud(None)["points"]
    poses = scorer.load(scorer.SHIPPED).plan(points, PANDA)[0][:16]
    features, every = describe(poses, cloud_of(points), PANDA), np.ones(len(poses), bool)
    sample = replace(sample, pose=poses, simulated=every, source=1 * every)
    for chance in (1.0, 0.0):
        told = replace(sample, chance=chance * every, collides=~every, width=0.04 * every)
        used = training.train(replace(data, lessons=[told], own_share=own_share))
        beliefs.append(Weights.load(data.out).odds(features)[0].mean())
        assert used == (16, own_share * 12 * on_policy.LABELS)
    assert beliefs[0] > beliefs[1]


def test_a_grasps_target_is_its_simulated_chance_and_whether_it_has_room():
    poses = np.array([from_above(), from_above(y=0.2), from_above(x=0.019)])
    cube, rng = box(0.04, 0.04, 0.04, mass=0.1), np.random.default_rng(0)
    for body, chance in ((cube, 1), (cube.weighing(5), 0)):
        scene = standing((body, 0, 0))
        assert chances_of(scene, SETUP, poses[:2], rng).tolist() == [chance, 0]
        assert are_roomy(scene, PANDA, poses).tolist() == [True, False, False]


def test_weights_that_were_stored_with_a_teacher_load(tmp_path):
    save_arrays(tmp_path / "old.npz", load_arrays(scorer.SHIPPED) | {"teacher0/bias": np.zeros(96)})
    assert Weights.load(tmp_path / "old.npz").steps == Weights.load(scorer.SHIPPED).steps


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


def test_scenes_that_are_pushed_together_do_not_overlap():
    rng = np.random.default_rng(0)
    with Simulator(PANDA, SETUP.physics) as simulator:
        for _ in range(10):
            world = resting(BRICK)
            for body in (BALL, BRICK, BRICK):
                world = on_policy._joined(world, on_policy._varied(resting(body), SETUP, rng), rng)
            assert simulator.overlap(world).max() <= 0
            assert Sensor(world, 0).mesh()["vertices"][:, 2].min() == pytest.approx(0, abs=1e-9)


def test_half_of_the_draws_are_of_the_newest_round():
    data, rng = replace(training_set([None] * 100), fresh=10), np.random.default_rng(0)
    drawn = np.array([data.draw(rng) for _ in range(4000)])
    assert set(drawn) == set(range(100))
    assert np.mean(drawn >= 90) == pytest.approx(0.5 + 0.5 * 0.1, abs=0.02)
