import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import norm

from grasp_sim import PANDA, Scene, judge
from grasp_sim.chance import FRICTION, SHIFT, TURN, chances, draws_for, errors_of
from grasp_sim.engines import open_engine
from tests.bodies import box
from tests.grasp_sim.grasps import PAD_HALF, PHYSICS, SLIP_MASS, at, from_above, standing

CUBE = box(0.04, 0.04, 0.04, mass=0.1)


@pytest.fixture(scope="module", params=["pybullet", "fast"])
def simulator(request):
    with open_engine(request.param, PANDA, PHYSICS) as simulator:
        yield simulator


def test_the_errors_are_as_stated():
    drawn = errors_of(PANDA, draws_for(from_above()[None], 2000)[0])
    poses, pads = drawn.pose, np.array([0, 0, PANDA.pad_depth, 1])
    turns = Rotation.from_matrix(poses[:, :3, :3]).magnitude()
    assert math.sqrt(3 * (poses @ pads - pads)[:, :3].var()) == pytest.approx(SHIFT, rel=0.05)
    assert math.sqrt(np.mean(turns**2)) == pytest.approx(TURN, rel=0.05)
    assert np.log(drawn.friction).std() == pytest.approx(FRICTION, rel=0.05)


@pytest.mark.parametrize("load", [0.75, 1.3])
def test_near_the_slip_limit_a_chance_is_that_of_enough_friction(simulator, load):
    scene = standing((CUBE.weighing(load * SLIP_MASS), 0, 0))
    poses = np.array([from_above(z=0.02 + 1e-4 * i) for i in range(12)])
    found = chances(simulator, scene, poses).chance.mean()
    assert found == pytest.approx(norm.sf(math.log(load) / FRICTION), abs=0.17)


def test_trials_go_where_the_answer_is_in_doubt(simulator):
    poses = np.array([from_above(), from_above(y=0.1), from_above(y=0.02 + PAD_HALF - 0.0005)])
    chance, trials = chances(simulator, standing((CUBE, 0, 0)), poses, most=12)
    assert chance.tolist() == [1, 0, pytest.approx(0.5, abs=0.3)]
    assert trials.tolist() == [12, 7, 12]
    assert chances(simulator, standing((CUBE, 0, 0)), poses[:1], 12, hasty=True).trials == [7]


def test_a_chance_depends_on_its_own_pose_alone(simulator):
    poses = np.array([from_above(y=y, z=0) for y in (0.027, 0.028, 0.029)])
    together = chances(simulator, Scene.of(CUBE), poses).chance
    assert chances(simulator, Scene.of(CUBE), poses[::-1]).chance.tolist() == list(together[::-1])


def test_judge_keeps_a_grasp_that_collides_and_gives_its_chance():
    wide = box(0.04, 0.1, 0.04, mass=0.1)
    across = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    poses = np.array([from_above(z=-0.03), across @ from_above(z=0), from_above(y=0.2, z=0)])
    verdicts = judge(wide, poses, PANDA, PHYSICS, at(z=0.02))
    assert verdicts.outcome.tolist() == ["kept", "too_wide", "misses"]
    assert verdicts.collides.tolist() == [True, True, False]
    assert verdicts.chance.tolist() == [1, 0, 0]
    assert judge(wide, poses, PANDA, PHYSICS, at(z=0.02), trials=0).chance.tolist() == [1, 0, 0]
