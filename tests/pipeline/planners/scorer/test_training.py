"""The scorer learns, learns from simulated picks, and resumes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from grasp_sim import PANDA
from grasp_sim.shapes import random_part
from grasp_sim.simulator import Simulator
from hardgrasp.pipeline.planners import scorer
from hardgrasp.pipeline.planners.scorer import on_policy, training
from hardgrasp.pipeline.planners.scorer.network import Weights, taught
from hardgrasp.pipeline.planners.scorer.teacher import examples
from hardgrasp.pipeline.planners.sensor import Sensor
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
    features, targets = map(np.vstack, zip(*filter(None, visits), strict=True))
    before, after = (
        np.corrcoef(expit(Weights.load(path).odds(features)[0]), targets[:, 0])[0, 1]
        for path in (untrained, out)
    )
    assert abs(before) < 0.3 < after


def test_the_teacher_believes_simulated_picks_and_not_predicted_ones(tmp_path):
    data = training_set([resting(BRICK)], scorer.SHIPPED, tmp_path / "w.npz", steps=1)
    (sample,), rng = data.lessons, np.random.default_rng(0)
    poses = np.vstack([on_policy.any_grasps(sample.world, PANDA, rng) for _ in range(8)])
    facts, _, closes = examples(data.marker(sample), poses)
    beliefs = []
    for simulated in (False, True):
        flags = np.full(len(poses), simulated)
        slippery = replace(
            sample, pose=poses, chance=0.0 * flags, simulated=flags, source=1 * flags
        )
        training.train(replace(data, lessons=[slippery]))
        beliefs.append(expit(taught(Weights.load(data.out).layers, facts[closes])).mean())
    assert beliefs[0] > 0.5 > 0.2 > beliefs[1]


def test_the_teacher_is_told_that_a_pinch_of_a_light_blocks_corner_fails():
    data, rng = training_set([resting(BRICK.weighing(0.02))], steps=100), np.random.default_rng(0)
    shipped = Weights.load(scorer.SHIPPED)
    facts, kept = map(
        np.concatenate, zip(*training._tried_on_blocks(data, shipped, rng), strict=True)
    )
    beliefs = expit(taught(shipped.layers, facts))
    assert beliefs[kept == 0].mean() < 0.3 < 0.7 < beliefs[kept == 1].mean()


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
