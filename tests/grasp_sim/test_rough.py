"""Near misses and blind grasps, on a cube whose right answers are plain to see."""

from dataclasses import replace

import numpy as np
import pytest

from grasp_sim import PANDA, Outcome, Scene
from grasp_sim.clearance import approach
from grasp_sim.rough import SamplerId, blind_grasps
from grasp_sim.simulator import Simulator
from grasp_sim.sweeping import draft, sweep
from tests.bodies import SETUP, box
from tests.grasp_sim.grasps import standing

BRICK = box(0.03, 0.05, 0.1, mass=0.3)
DENSE = replace(SETUP, on_table=True, grasps=30, rough_grasps=90, engine="fast", chance_trials=2)


@pytest.fixture(scope="module")
def labels():
    return sweep(BRICK, DENSE).labels


def test_rough_grasps_fill_the_sweep_and_leave_its_hardness_alone(labels):
    counts = np.bincount(labels.sampler)
    assert (counts.sum(), counts[SamplerId.ANTIPODAL]) == (120, 30)
    assert counts[SamplerId.BLIND] > counts[SamplerId.NEAR_MISS] > 0
    assert labels.tally == draft(BRICK, DENSE).labels.tally
    assert set(labels.resting) == set(range(len(labels.resting_poses)))
    assert set(labels.trials) == {2}


def test_they_give_the_negatives_that_antipodal_grasps_lack(labels):
    antipodal = labels.sampler == SamplerId.ANTIPODAL
    assert not labels.collides[antipodal].any()
    assert labels.chance[~antipodal].mean() < labels.chance[antipodal].mean() - 0.1
    empty = np.isin(labels.outcome, (Outcome.MISSES, Outcome.COLLIDES))
    assert empty.any()
    assert np.isnan(labels.contacts[labels.outcome == Outcome.MISSES]).all()
    assert not labels.kept[empty].any()
    assert not labels.width[empty].any()


def test_pybullet_bears_their_labels_out(labels):
    rows = np.flatnonzero((labels.sampler != SamplerId.ANTIPODAL) & (labels.resting == 0))
    scene = Scene.of(BRICK, labels.resting_poses[0])
    with Simulator(PANDA, DENSE.physics) as simulator:
        trials = simulator.run(scene, scene.poses[0] @ labels.pose[rows])
    assert np.array_equal(trials.collides, labels.collides[rows])
    assert 0.1 < trials.kept.mean() < 0.9
    assert np.mean(trials.kept == labels.kept[rows]) > 0.85


@pytest.mark.parametrize("sides", [(0.04, 0.04, 0.002), (0.2, 0.2, 0.2)])
def test_a_sheet_and_a_block_too_wide_get_blind_grasps_above_the_table(sides):
    scene = standing((box(*sides, mass=0.1), 0, 0))
    poses = blind_grasps(scene, PANDA, 50, np.random.default_rng(0))
    assert len(poses) == 50
    assert not approach(scene, PANDA, poses).fixtures.any()
