"""What the pictures of grasps show, measured in their triangles and their pixels."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from trimesh.transformations import translation_matrix

from grasp_sim import PANDA, Scene
from hardgrasp.pipeline.evaluate.replays import stored_body
from hardgrasp.pipeline.pages.forks import fork
from hardgrasp.pipeline.pages.portrait import scene_portrait
from hardgrasp.pipeline.pages.scenes import comparison
from tests.grasp_data.sets import block, from_above, row_of
from tests.pipeline.pages.made_up import picked

BIN_WALLS = np.array([(0.155 * side, 0, 0.05, 0.005, 0.15, 0.05) for side in (-1, 1)])


def tan_pixels(image):
    """Mark the pixels of the first object, in any light. The table and the gripper are not tan."""
    red, green, blue = np.moveaxis(np.array(image, int), 2, 0)
    return (red - green > 6) & (green - blue > 12) & (red - green < green - blue)


@pytest.mark.parametrize(
    "boxes",
    [
        [((0.01, 0.01, 0.04), 0.0)],  # A post that reaches far up between the fingers.
        [((0.01, 0.01, 0.01), 0.0), ((0.01, 0.03, 0.012), 0.0102)],  # A neighbour at a prong.
    ],
)
def test_a_fork_cuts_through_nothing(boxes):
    solids = [
        trimesh.creation.box(sides, translation_matrix((x, 0, sides[2] / 2))) for sides, x in boxes
    ]
    surfaces = np.vstack([solid.triangles for solid in solids])
    rods = fork(from_above(tips=0.002), 0.01, PANDA, 0.04, surfaces)
    points = trimesh.Trimesh(**trimesh.triangles.to_kwargs(rods)).subdivide_to_size(0.001).vertices
    for low, high in (solid.bounds for solid in solids):
        assert not ((low + 1e-6 < points) & (points < high - 1e-6)).all(axis=1).any()
    assert np.ptp(points[:, 0]) < 2 * np.abs(surfaces[..., 0]).max() + 0.002


def test_the_failed_and_the_working_grasp_are_seen_from_one_camera():
    o = picked(block((5, 9, 4)), "slid_out")
    shown = comparison("", Scene.of(stored_body(o), o.placement), o.picks, 0, PANDA, 120)
    assert shown.theirs != shown.ours
    bottom = np.s_[-12:]  # Only the table is there, and its squares move with the camera.
    np.testing.assert_equal(np.array(shown.theirs)[bottom], np.array(shown.ours)[bottom])


def test_a_small_part_in_a_bin_is_no_speck():
    scene = row_of([block((2, 2, 2)), block((2, 2, 1)), block((2, 2, 1))], walls=BIN_WALLS)
    scene = replace(
        scene, width=np.full(6, 0.02), pose=translation_matrix((0, 0, -0.008)) @ scene.pose
    )
    assert tan_pixels(scene_portrait(scene, PANDA, 200)).mean() > 0.08
