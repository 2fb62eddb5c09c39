"""What a planner is shown of a scene."""

import numpy as np
import pytest
import trimesh
from trimesh.transformations import translation_matrix

from grasp_sim import PANDA, Body, Scene
from grasp_sim.clutter import walls_around
from hardgrasp.pipeline.planners import serve
from hardgrasp.pipeline.planners.sensor import MESH, Cameras, Sensor, eyes_asked
from tests.pipeline.planners.scenes import BRICK, resting

SMALL = {"width": 160, "height": 120, "focal": 200}


def shown(**cameras):
    """Two 4 cm cubes in a bin, at x = -0.05 and 0.05."""
    box = trimesh.creation.box((0.04,) * 3)
    cube = Body.uniform(np.array(box.vertices), np.array(box.faces), 0.1)
    poses = np.array([translation_matrix((x, 0, 0.02)) for x in (-0.05, 0.05)])
    scene = Scene((cube, cube), poses, walls=walls_around(0.2, 0.2, 0.02))
    sensor = Sensor(scene, 0, Cameras(**cameras))
    return sensor, serve.Scene(sensor.facts(PANDA, None), sensor.answer)


def test_masks_tell_bodies_walls_and_table_apart():
    view = shown()[1].depth((0, 0, 0.5), **SMALL)
    assert view.instances[60, [58, 80, 102, 122]].tolist() == [1, 0, 2, -1]
    np.testing.assert_allclose(view.depth[60, [58, 80, 102, 122]], (0.46, 0.5, 0.46, 0.48), 1e-5)
    np.testing.assert_equal(view.mask, view.instances > 0)


def test_views_and_noise_set_the_default_cameras():
    def off_the_cubes(scene):
        x, y, z = scene.cloud(**SMALL).T
        return np.abs(np.abs([np.abs(x) - 0.05, y, z - 0.02]).max(axis=0) - 0.02)

    sensor, scene = shown()
    assert off_the_cubes(scene).max() < 1e-5
    assert eyes_asked("\n".join(sensor.asked), sensor.cameras) == 4
    sensor, scene = shown(views=1, noise=0.001)
    assert np.sqrt(np.mean(off_the_cubes(scene) ** 2)) == pytest.approx(0.001, rel=0.3)
    scene.depth(**SMALL)
    assert eyes_asked("\n".join(sensor.asked), sensor.cameras) == 1


def test_reading_the_true_mesh_is_noted():
    sensor, scene = shown()
    scene.cloud(**SMALL)
    assert MESH not in sensor.asked
    assert scene.mesh.volume == pytest.approx(2 * 0.04**3)
    assert MESH in sensor.asked


def test_a_margin_adds_only_the_table_that_is_seen_round_the_objects():
    sensor = Sensor(resting(BRICK), 0, Cameras(1))
    alone, near = (sensor.cloud(None, margin=margin)["points"] for margin in (None, 0.03))
    on_table = abs(near[:, 2]) < 1e-6
    np.testing.assert_allclose(near[~on_table], alone[alone[:, 2] >= 1e-6], atol=1e-9)
    assert 0.05 < abs(near[on_table]).max() < 0.2
