"""`plan` on tables as real cameras show them: raised, tilted, wavy, cropped, and with holes."""

import numpy as np
import pytest

import hardgrasp
from grasp_sim import PANDA
from grasp_sim.table import lowest_point
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.planners.scorer.camera_cloud import tabletop_of
from tests.pipeline.planners.camera.views import BIN, BLOCK, gaps, view_of

BAR = 0, 0.1, 0.005, 0.015, 0.04, 0.005
TABLES = {
    "raised": lambda x, y: 0.008 + 0 * x,
    "tilted": lambda x, y: 0.035 * y,
    "dipped": lambda x, y: -0.004 * np.exp(-(x**2 + (y - 0.1) ** 2) / 0.016),
    "wavy": lambda x, y: 0.003 * np.sin(26 * x + 1) * np.sin(26 * y),
}


def seen_on(table, boxes, **options):
    points = view_of(boxes, **options).points(table=True)
    points[:, 2] += table(*points[:, :2].T)
    return points


@pytest.mark.parametrize("name", TABLES)
def test_grasps_take_a_low_bar_and_stay_out_of_an_uneven_table(name):
    poses, chances = hardgrasp.plan(seen_on(TABLES[name], [BAR]))
    assert chances[0] > 0.8
    assert gaps(poses, BAR).max() < 0.03
    tips = np.array([(x, y, 0.1122, 1) for x in (-0.04, 0.04) for y in (-0.00875, 0.00875)])
    x, y, z = (poses[:, :3] @ tips.T).transpose(1, 0, 2)
    assert (z - TABLES[name](x, y)).min() > -0.0003


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("noise", [0, 0.001])
def test_an_uneven_table_is_no_object(name, noise):
    assert not len(hardgrasp.plan(seen_on(TABLES[name], [], noise=noise))[0])


def test_a_plate_as_low_as_the_waves_keeps_its_height():
    plate = 0, 0, 0.0015, 0.02, 0.03, 0.0015
    objects = tabletop_of(seen_on(TABLES["wavy"], [plate], noise=0.0002)).objects
    assert len(objects) > 0.8 * view_of([plate]).mask.sum()
    assert np.median(objects[:, 2]) == pytest.approx(0.003, abs=0.001)


@pytest.mark.parametrize("share", [0.001, 0.7])
def test_pixels_of_zero_depth_are_no_object_at_the_camera(share):
    view = view_of([BLOCK])
    view.depth[np.random.default_rng(0).random(view.depth.shape) < share] = 0
    poses, _ = hardgrasp.plan(view.points_at(np.ones(view.depth.shape, bool)))
    assert gaps(poses, BLOCK).max() < 0.03


@pytest.mark.parametrize("height", [0.1, 0.16])
def test_a_close_view_in_the_cameras_frame_is_refused(height):
    view = view_of([BLOCK], eye=(0, -0.04, height))
    points = view.points(table=True) @ view.extrinsic[:3, :3].T + view.extrinsic[:3, 3]
    with pytest.raises(BuildError, match="use plan_depth"):
        hardgrasp.plan(points)


@pytest.mark.parametrize("half_side", [0.12, 0.135, 0.14, 0.145, 0.15])
def test_a_noisy_table_cropped_to_a_workspace_is_found(half_side):
    points = view_of([BLOCK], noise=0.003).points(table=True)
    objects = tabletop_of(points[abs(points).max(axis=1) < half_side]).objects
    assert np.mean(abs(objects[:, :2]).max(axis=1) < 0.04) > 0.95


def test_the_points_of_given_walls_take_no_proposals():
    block = 0.05, 0.02, 0.02, 0.015, 0.015, 0.02
    points = view_of([block, *BIN], eye=(0.02, -0.1, 0.6)).points(table=True)
    poses = hardgrasp.sample_grasps(points, 300, walls=BIN)
    assert len(poses) > 150
    assert gaps(poses, block).max() < 0.03
    assert lowest_point(poses[:, 2], PANDA).min() > 0
