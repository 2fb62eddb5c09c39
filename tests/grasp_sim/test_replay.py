"""The second engine against closed forms, and the first against the second."""

from dataclasses import replace

import numpy as np
import pytest

from grasp_sim import PANDA, Scene, Setup, random_placement
from grasp_sim.chance import draws_for, errors_of
from grasp_sim.mjcf import teeth
from grasp_sim.protocol import ROBOT, VGN_MOTION
from grasp_sim.replay import replay_pick
from grasp_sim.sampling import cover
from grasp_sim.simulator import Simulator
from tests.bodies import box
from tests.grasp_sim.grasps import PHYSICS, SLIP_MASS, from_above, standing

CUBE = box(0.04, 0.04, 0.04, mass=0.1)


@pytest.mark.parametrize(("load", "kept"), [(0.9, True), (1.2, False)])
def test_a_cube_slips_just_past_two_mu_f(load, kept):
    cube = CUBE.weighing(load * SLIP_MASS)
    assert replay_pick(Scene.of(cube), from_above(z=0), PANDA, PHYSICS) == kept
    for scene in (standing((cube, 0, 0)), standing((CUBE, 0, 0.1), (cube, 0, 0))):
        assert replay_pick(scene, from_above(), PANDA, PHYSICS) == kept


def test_the_arm_stops_at_the_table_at_a_wall_and_at_its_margin():
    alone, wall = standing((CUBE, 0, 0)), (0.06, 0, 0.1, 0.005, 0.2, 0.1)
    assert replay_pick(alone, from_above(z=-0.03), PANDA, PHYSICS)
    assert not replay_pick(replace(alone, walls=(wall,)), from_above(), PANDA, PHYSICS)
    snug = standing((box(0.078, 0.04, 0.04, mass=0.1), 0, 0))
    for motion, kept in ((ROBOT, True), (VGN_MOTION, False)):
        assert replay_pick(snug, from_above(), PANDA, PHYSICS, motion) == kept
        with Simulator(PANDA, PHYSICS, motion) as simulator:
            assert simulator.pick(snug, from_above()).kept == kept


def test_no_tooth_comes_out_of_a_thin_wall():
    sheet = box(0.03, 0.03, 0.001)
    assert np.abs(teeth(sheet.vertices, sheet.faces)[..., 2]).max() == pytest.approx(0.0005)


def test_the_engines_agree_on_picks_that_are_off_their_mark(solids):
    ours, theirs = [], []
    with Simulator(PANDA, PHYSICS) as simulator:
        for solid in solids[:4]:
            body = solid.body.weighing(0.4)
            scene = Scene.of(body, placement := random_placement(body, 0))
            for pose in placement @ cover(body, Setup(physics=PHYSICS), 10, placement)[0].pose:
                off = pose @ errors_of(PANDA, draws_for(pose[None], 1)[0]).pose[0]
                ours.append(simulator.pick(scene, off).kept)
                theirs.append(replay_pick(scene, off, PANDA, PHYSICS, step=0.001))
    assert 0.25 < np.mean(theirs) < 0.75
    assert np.mean(np.equal(ours, theirs)) >= 0.85
