import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.collision import hand_boxes, touches
from grasp_sim import PANDA, Scene
from grasp_sim.clearance import approach, backed_off, collides, first_touches
from tests.bodies import box
from tests.grasp_sim.grasps import PAD_HALF, from_above, standing

CUBE = box(0.04, 0.04, 0.04)


def test_the_gripper_stops_where_separating_axes_say():
    rng, scene, hit = np.random.default_rng(0), Scene.of(box(0.05, 0.09, 0.03)), 0
    as_box, swept = np.array([[0, 0, 0, 0.025, 0.045, 0.015]]), hand_boxes(vars(PANDA), 0.04)
    for turn in Rotation.random(100, rng).as_matrix():
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = turn, rng.normal(0, 0.015, 3) - PANDA.pad_depth * turn[:, 2]
        short = approach(scene, PANDA, pose[None]).bodies[0]
        assert collides(scene, PANDA, pose[None])[0] == touches(as_box, swept, pose) == (short > 0)
        if short:
            hit += 1
            assert not touches(as_box, swept, backed_off(pose, short + 1e-5))
            assert touches(as_box, swept, backed_off(pose, short - 1e-5))
    assert 20 < hit < 90


def test_the_table_and_the_margin_stop_it_too():
    scene, pose = standing((CUBE, 0, 0.2)), from_above(z=0)[None]
    assert np.ravel(approach(scene, PANDA, pose, 0.1)) == pytest.approx([0, PAD_HALF, 0])
    assert approach(scene, PANDA, pose, 0.1, 0.002).fixtures == pytest.approx(PAD_HALF + 0.002)
    assert approach(scene, PANDA, pose, 0.005).blocked


def test_first_touches_tell_which_bodies_are_between_the_fingers():
    touched = first_touches(standing((CUBE, 0, 0.1), (CUBE, 0.01, 0)), PANDA, from_above()[None])
    assert touched.ravel() == pytest.approx([np.inf, -np.inf, -0.01, 0.03])
