"""`plan_depth` and `hardgrasp plan`, judged against the scenes that their images show."""

import numpy as np
import pytest
import trimesh
from PIL import Image

import hardgrasp
from grasp_data.views import open3d
from grasp_sim import PANDA, Scene
from grasp_sim.clearance import collides
from hardgrasp.flows.cli import run
from hardgrasp.pipeline.errors import BuildError
from tests.pipeline.planners.camera.views import BIN, BLOCK, gaps, view_of
from tests.pipeline.planners.scenes import body_of, lifts, resting
from tests.support import needs_open3d

pytestmark = needs_open3d

NEIGHBOUR = 0.045, 0, 0.03, 0.015, 0.025, 0.03


@pytest.fixture(scope="module")
def pair():
    return view_of([BLOCK, NEIGHBOUR])


def planned(view, **options):
    """Return the grasps, and their poses in the table frame."""
    grasps = hardgrasp.plan_depth(view.depth, view.camera.intrinsic, **options)
    return grasps, np.linalg.inv(view.extrinsic) @ grasps.poses


def hits(boxes, poses):
    return collides(Scene((), poses[:0], True, tuple(boxes)), PANDA, poses)


@pytest.mark.parametrize("eye", [(0, -0.35, 0.5), (0.01, 0, 0.2), (0.4, 0.3, 0.25)])
def test_the_best_grasp_lifts_wherever_the_camera_is(eye):
    grasps, poses = planned(view_of([BLOCK], eye))
    assert lifts(resting(body_of(trimesh.creation.box(2 * np.array(BLOCK[3:])))), poses[0])
    assert (np.diff(grasps.chances) <= 0).all()
    assert not hits([], poses).any()
    np.testing.assert_allclose(np.linalg.det(grasps.poses), 1)


def test_a_width_clears_the_object_and_is_less_than_the_stroke_where_both_sides_are_seen():
    grasps, poses = planned(view_of([BLOCK], eye=(0, -0.1, 0.4)), approach="down", max_angle=0)
    assert 0.03 < grasps.widths.min() < 0.06
    assert grasps.widths.max() <= PANDA.stroke
    for side in (-0.5, 0.5):
        fingers = poses.copy()
        fingers[:, :3, 3] += side * grasps.widths[:, None] * poses[:, :3, 0]
        assert gaps(fingers, BLOCK).min() > 0.001


def test_a_mask_chooses_the_target_and_its_neighbour_is_avoided(pair):
    _, poses = planned(pair, mask=pair.instances == 1)
    assert gaps(poses, BLOCK).max() < 0.02
    assert not hits([NEIGHBOUR], poses).any()
    for side in np.linspace(-0.04, 0.04, 9):  # Nor does it come between the fingers.
        between = poses.copy()
        between[:, :3, 3] += side * poses[:, :3, 0]
        assert gaps(between, NEIGHBOUR).min() > 0


@pytest.mark.parametrize(("way", "angle"), [((0, 0, 1), 10), ((0.6, 0, 0.8), None), ("down", 0)])
def test_every_approach_is_within_the_cone(pair, way, angle):
    grasps, _ = planned(pair, approach=way, max_angle=angle)
    axis = -pair.extrinsic[:3, 2] if way == "down" else way
    widest = np.degrees(np.arccos((grasps.poses[:, :3, 2] @ axis).clip(max=1))).max()
    assert widest < (30 if angle is None else angle) + 0.1


@pytest.mark.parametrize(
    ("fixtures", "eye"),
    [
        (BIN, (0.02, -0.1, 0.6)),
        (BIN, (0, -0.3, 0.55)),
        ([(0, 0.12, 0.14, 1, 0.005, 0.14)], (0, -0.7, 0.2)),
    ],
    ids=["a bin from above", "a bin from the side", "a wall behind the table"],
)
def test_walls_are_avoided_and_never_grasped(fixtures, eye):
    grasps, poses = planned(view_of([BLOCK, *fixtures], eye))
    assert grasps.chances[0] > 0.8
    assert gaps(poses, BLOCK).max() < 0.03
    assert not hits(fixtures, poses).any()


def test_the_table_is_chosen_over_a_larger_floor():
    stool, block = (0, 0, 0.15, 0.11, 0.11, 0.15), (0, 0, 0.32, 0.015, 0.025, 0.02)
    _, poses = planned(view_of([stool, block], eye=(0, -0.1, 0.8)))
    assert gaps(poses, block).max() < 0.03
    assert not hits([stool], poses).any()


def test_a_bare_table_with_specks_and_an_image_of_holes_give_no_grasps():
    view = view_of([])
    view.depth[100:105, 150:155] -= 0.1
    for depth in (view.depth, 0 * view.depth, np.nan * view.depth):
        grasps = hardgrasp.plan_depth(depth, view.camera.intrinsic)
        assert (grasps.poses.shape, grasps.widths.shape) == ((0, 4, 4), (0,))


def test_wrong_arguments_are_refused_by_name(pair):
    depth, matrix = pair.depth, pair.camera.intrinsic
    for cause, options in (
        ("floats is in metres", {"depth": 1000 * depth}),
        ("8 bits", {"depth": (200 * depth).astype(np.uint8)}),
        (r"shape \(H, W\)", {"depth": np.dstack([depth] * 3)}),
        ("not an array of numbers", {"depth": "depth.png"}),
        ("no supporting surface", {"depth": depth * (pair.instances == 2)}),
        ("fx, 0, cx", {"intrinsics": matrix.T}),
        ("own resolution", {"intrinsics": matrix * [[3], [3], [1]]}),
        ("mask has the shape", {"mask": pair.mask.T}),
        ("mask is empty", {"mask": 0 * depth}),
        ("approach must be", {"approach": (0, 0, 0)}),
        ("approach must be", {"approach": "up"}),
        ("comes up from", {"approach": (0, 0, -1)}),
        ("no effect", {"max_angle": 10}),
        ("0 to 180", {"approach": "down", "max_angle": -1}),
    ):
        with pytest.raises(BuildError, match=cause):
            hardgrasp.plan_depth(**{"depth": depth, "intrinsics": matrix} | options)


@pytest.fixture
def desk(pair, tmp_path, monkeypatch):
    """Make a working folder that holds one view in each of its forms."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray((1000 * pair.depth).round().astype(np.uint16)).save("depth.png")
    Image.fromarray(pair.instances == 1).convert("RGBA").save("mask.png")
    (tmp_path / "K.txt").write_text(f"# K\r\n{pair.camera.intrinsic.tolist()}", "utf-8-sig")
    points = pair.points(table=True) @ pair.extrinsic[:3, :3].T + pair.extrinsic[:3, 3]
    o3d = open3d()
    for name, values in (
        ("cloud.pcd", points),
        ("cloud.ply", points),
        ("table.ply", pair.points(True)),
    ):
        o3d.io.write_point_cloud(name, o3d.geometry.PointCloud(o3d.utility.Vector3dVector(values)))
    return tmp_path


@pytest.mark.parametrize("view", ["depth.png --intrinsics K.txt", "cloud.pcd", "cloud.ply"])
def test_the_command_writes_grasps_and_their_picture(desk, pair, view):
    assert run(f"plan {view} --mask mask.png --approach 0 0 1 --out new/g.npz".split()) == 0
    stored = np.load("new/g.npz")
    assert set(stored) == {"poses", "chances", "widths"}
    assert gaps(np.linalg.inv(pair.extrinsic) @ stored["poses"], BLOCK).max() < 0.02
    assert stored["poses"][:, 2, 2].min() > 0.86
    assert (np.asarray(Image.open("new/g.png").convert("RGB")) == (0, 200, 83)).all(
        axis=2
    ).sum() > 500


def test_the_command_refuses_wrong_files_and_overwrites_no_input(desk):
    for name in ("cloud.ply", "cloud.pcd", "depth.png"):
        (desk / f"cut-{name}").write_bytes((desk / name).read_bytes()[:30_000])
    for words, cause in (
        ("depth.png", "needs --intrinsics"),
        ("cloud.ply --intrinsics K.txt", "no effect"),
        ("depth.png --intrinsics mask.png", "nine numbers"),
        ("depth.png --intrinsics K.txt --out depth.npz", "an input"),
        ("depth.png --intrinsics K.txt --out grasps.png", "must be a .npz"),
        ("absent.ply", "not a file"),
        ("table.ply", "not in a camera's frame"),
        ("cut-depth.png --intrinsics K.txt", "cannot read"),
        ("cut-cloud.ply", "cannot read"),
        ("cut-cloud.pcd", "cannot read"),
    ):
        with pytest.raises(BuildError, match=cause):
            run(["plan", *words.split()])
