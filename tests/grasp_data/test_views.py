import sys

import numpy as np
import pytest
import torch
import trimesh

from grasp_data import (
    Camera,
    Cloud,
    DataError,
    Depth,
    GraspDataset,
    HandCloud,
    SceneDataset,
    Selection,
    Tsdf,
    open_generation,
)
from grasp_data.views import Renderer, look_at
from tests.grasp_data.sets import FORMAT_1
from tests.support import needs_open3d, solid_at

RNG = np.random.default_rng
CUBES = FORMAT_1 / "build"
"""Its surfaces are its voxels' own, so `solid_at` is the truth."""


def renderer_of(o):
    return Renderer([o.vertices[o.faces]], table=False)


def points_of(sample, further=0.0):
    """Of each pixel that has a depth, in the sample's frame."""
    rows, columns = np.nonzero(depth := sample["depth"].numpy())
    rays = np.linalg.solve(sample["intrinsic"], [columns, rows, np.ones(len(rows))])
    seen = (rays * (depth[rows, columns] + further)).T
    return trimesh.transform_points(seen, np.linalg.inv(sample["extrinsic"]))


def bodies_at(scene, points):
    """k + 1 inside body k, which is a block that lies square to the axes, and else 0."""
    lows, highs = (
        np.array([f(t, axis=(0, 1)) for t in scene.triangles()]) for f in (np.min, np.max)
    )
    inside = ((points[:, None] > lows) & (points[:, None] < highs)).all(axis=2)
    return inside @ np.arange(1, len(lows) + 1)


def test_without_open3d_the_error_names_the_packages(monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(DataError, match=r"apt-get install libusb-1\.0-0"):
        GraspDataset(CUBES, view=Cloud(8, Camera(noise=0.001)))[0]


def test_depth_from_straight_above_is_that_of_the_top_voxel():
    o = open_generation(CUBES)[0]
    for i, j in np.argwhere(o.voxels.any(axis=2)):
        top = o.origin + np.array([i + 0.4, j + 0.5, np.flatnonzero(o.voxels[i, j])[-1] + 1]) * 0.01
        extrinsic = look_at(top + np.array([0, 0, 0.5]), top, np.eye(3)[1])
        assert renderer_of(o).view(Camera(), extrinsic, RNG(0)).depth[64, 64] == pytest.approx(0.5)


def test_points_lie_on_one_side_of_the_surface_and_normals_point_out():
    o, sample = open_generation(CUBES)[0], GraspDataset(CUBES, view=Cloud(500), frame="object")[0]
    points, normals = sample["points"].numpy(), sample["normals"].numpy()
    assert solid_at(o, points - 1e-5 * normals).mean() > 0.99
    assert solid_at(o, points + 1e-5 * normals).mean() < 0.01
    assert len(np.unique(normals.round(), axis=0)) <= 3


def test_a_depth_image_projects_back_onto_the_object_when_rotated():
    o, sample = open_generation(CUBES)[0], GraspDataset(CUBES, view=Depth(), rotate=True)[0]
    to_object = o.pose[0] @ np.linalg.inv(sample["pose"].numpy())
    assert not np.allclose(sample["pose"], o.pose[0], atol=0.01)
    assert solid_at(o, trimesh.transform_points(points_of(sample, 1e-5), to_object)).mean() > 0.99


def cells_of(sample):
    indices = np.indices(sample["tsdf"].shape).reshape(3, -1).T
    return sample["origin"].numpy() + (indices + 0.5) * sample["voxel_size"].item()


def test_a_tsdf_is_negative_inside_and_positive_outside():
    o, sample = (
        open_generation(CUBES)[0],
        GraspDataset(CUBES, view=Tsdf(views=12), frame="object")[0],
    )
    inside, negative = solid_at(o, cells_of(sample)), sample["tsdf"].numpy().ravel() < 0
    assert negative[inside].mean() > 0.85
    assert negative[~inside].mean() < 0.1


def test_a_scenes_depth_mask_cloud_and_tsdf_show_its_bodies_where_they_are(rows):
    scene = Selection(rows).scenes[0]
    image, cloud, grid = (
        SceneDataset(rows, view=view)[0] for view in (Depth(), Cloud(), Tsdf(views=8))
    )
    points, mask = points_of(image, 1e-5), image["instances"][image["depth"] > 0].numpy()
    assert set(mask) == {0, 1, 2}
    assert (bodies_at(scene, points) == mask).mean() > 0.999
    np.testing.assert_allclose(points[mask == 0, 2], 0, atol=1e-4)
    within = (cloud["points"] - 1e-5 * cloud["normals"]).numpy()
    assert (bodies_at(scene, within) == cloud["instances"].numpy()).mean() > 0.99
    cells, negative = cells_of(grid), grid["tsdf"].numpy().ravel() < 0
    inside = bodies_at(scene, cells) > 0
    assert negative[inside].mean() > 0.85
    assert negative[~inside & (cells[:, 2] > 0) & (cells[:, 2] < 0.05)].mean() < 0.1


def test_sensor_noise_has_its_stated_size():
    scene = renderer_of(open_generation(CUBES)[0])
    extrinsic = look_at(np.array([0, 0, 0.5]), np.zeros(3), np.eye(3)[1])
    clean, noisy = (
        scene.view(c, extrinsic, RNG(0)) for c in (Camera(), Camera(noise=0.002, dropout=0.2))
    )
    kept = noisy.depth > 0
    assert kept.sum() / clean.mask.sum() == pytest.approx(0.8, abs=0.05)
    assert (noisy.depth - clean.depth)[kept].std() == pytest.approx(0.002, rel=0.15)


@pytest.mark.parametrize(
    ("key", "view"),
    [pytest.param("points", Cloud(64, Camera(noise=0.001)), marks=needs_open3d), ("tsdf", Tsdf(8))],
)
def test_views_follow_from_the_seed_in_forked_workers_too(blocks, key, view):
    def seen(seed, **options):
        loader = GraspDataset(blocks, view=view, seed=seed).loader(4, shuffle=False, **options)
        return torch.cat([batch[key] for batch in loader])

    here = seen(0)
    assert torch.allclose(here, seen(0, num_workers=2, timeout=60), atol=1e-6)
    assert not torch.allclose(here, seen(1))


def test_a_cloud_lies_on_the_smooth_surface_and_not_on_the_voxels(built):
    o, points = (
        open_generation(built)[0],
        GraspDataset(built, view=Cloud(40), frame="object")[0]["points"].numpy(),
    )
    assert trimesh.proximity.closest_point_naive(o.mesh(), points)[1].max() < 1e-5


def test_a_hands_cloud_is_the_whole_one_cropped_round_the_pads(built):
    whole, near = GraspDataset(built, view=Cloud()), GraspDataset(built, view=HandCloud(1024, 0))
    rows = list(range(len(whole)))
    a, b = whole[rows], near[rows]
    local = (a["points"] - a["pose"][:, None, :3, 3]) @ a["pose"][:, :3, :3]
    inside = (
        (local - torch.tensor([0, 0, 0.10345])).abs() < torch.tensor([40, 8.75, 8.75]) / 1e3
    ).all(2)
    assert (inside.sum(1) - b["count"]).abs().max() <= 1
    assert torch.equal(a["seen"], b["count"] > 0)
    assert 0.5 < a["seen"].float().mean() < 1
    assert not b["points"][~a["seen"]].any()
    for i in a["seen"].nonzero()[:5, 0]:
        assert (b["points"][i, :, None] - local[i]).norm(dim=2).min(1).values.max() < 1e-6


def test_one_camera_seldom_sees_both_of_two_opposite_contacts(built):
    scenes = list(SceneDataset(built, view=Cloud()))
    seen = torch.cat([scene["contacts_seen"][scene["valid"]] for scene in scenes]).float()
    assert len(scenes) == 16
    assert 0.25 < seen.mean() < 0.7
    assert seen.prod(1).mean() < seen.mean() ** 2


def test_workers_render_each_view_once_until_the_epoch_changes(blocks, monkeypatch):
    dataset = GraspDataset(blocks, view=Cloud(16))
    loader, folder = (
        torch.utils.data.DataLoader(dataset, 64, num_workers=1),
        dataset._viewer.cache.folder,
    )
    first = torch.cat([batch["points"] for batch in loader])
    monkeypatch.setattr("grasp_data.viewing.Renderer", None)
    assert torch.equal(first, torch.cat([batch["points"] for batch in loader]))
    del dataset, loader
    assert not folder.exists()
