"""A view is as a robot has it: in the table's or the camera's frame, and new in each epoch."""

import numpy as np
import pytest
import torch
import trimesh

import hardgrasp
from grasp_data import Cloud, Depth, GraspDataset, SceneDataset, Tsdf, open_generation, score
from grasp_data.generator_metrics import matches
from tests.grasp_data.sets import FORMAT_1, from_above


@pytest.mark.parametrize("frame", [None, "camera", "object"])
@pytest.mark.parametrize("rotate", [False, True])
def test_points_poses_and_the_table_agree_in_every_frame(blocks, frame, rotate):
    o = open_generation(blocks)[0]
    dataset = GraspDataset(blocks, view=Cloud(200), frame=frame, rotate=rotate)
    for i, sample in enumerate(dataset[k] for k in range(4)):
        to_object = np.linalg.inv(sample["placement"].numpy())
        np.testing.assert_allclose(to_object @ sample["pose"].numpy(), o.pose[i], atol=1e-5)
        points = trimesh.transform_points(sample["points"], to_object)
        on_body = sample["instances"].numpy() == 1
        assert on_body.sum() == 150
        assert trimesh.proximity.closest_point_naive(o.mesh(), points[on_body])[1].max() < 1e-5
        heights = trimesh.transform_points(points[~on_body], o.placement_of(i))[:, 2]
        np.testing.assert_allclose(heights, 0, atol=1e-5)
        torch.testing.assert_close(sample["normals"][~on_body][0], sample["up"])


def test_by_default_the_origin_does_not_tell_where_the_centre_of_mass_is(blocks):
    views = next(iter(SceneDataset(blocks, view=Cloud(64), viewpoints=8).loader(32)))
    assert views["placement"][:, :2, 3].std() > 0.04
    np.testing.assert_allclose(views["points"][views["instances"] == 0][:, 2], 0, atol=1e-5)
    floating = GraspDataset(FORMAT_1 / "build", view=Depth())[range(8)]
    assert floating["placement"][:, :3, 3].std() > 0.03


def test_in_the_cameras_frame_the_points_lie_ahead_of_the_origin(blocks):
    sample = GraspDataset(blocks, view=Cloud(64), frame="camera")[0]
    assert torch.equal(sample["extrinsic"], torch.eye(4))
    assert (sample["points"][:, :2].abs() / sample["points"][:, 2:]).max() <= 64 / 320
    assert ((sample["points"] * sample["normals"]).sum(1) < 0).all()
    for options in ({"view": Tsdf(), "frame": "camera"}, {"frame": "table"}):
        with pytest.raises(ValueError, match="frame"):
            GraspDataset(blocks, **options)


@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "persistent_workers": True}])
@pytest.mark.parametrize("kind", [GraspDataset, SceneDataset])
def test_each_shuffled_epoch_has_new_views(blocks, kind, options):
    def heights(loader):
        return torch.cat([batch["points"][..., 2].flatten() for batch in loader]).sort().values

    dataset = kind(blocks, view=Cloud(16), viewpoints=1)
    shuffled, ordered = dataset.loader(**options), dataset.loader(shuffle=False)
    first, second = heights(shuffled), heights(shuffled)
    assert not torch.equal(first, second)
    assert torch.equal(heights(ordered), second)
    dataset.set_epoch(1)
    assert torch.equal(heights(ordered), first)


def test_a_generator_gets_a_view_with_its_positives_alone(blocks):
    views = next(iter(SceneDataset(blocks, view=Cloud(16), positives_only=True).loader(99)))
    assert views["stable"][views["valid"]].all()
    assert views["valid"].any(1).all()
    assert views["valid"].sum() == 4 * GraspDataset(blocks).stable.sum()


def test_two_grasps_match_within_two_centimetres_and_thirty_degrees_or_a_half_turn():
    others = [
        from_above(0.019),
        from_above(yaw=np.pi + 0.5),
        from_above(0.021),
        from_above(yaw=0.55),
    ]
    assert matches(from_above()[None], np.array(others), 0.1).tolist() == [
        [True, True, False, False]
    ]


def test_a_generators_coverage_precision_and_success(blocks):
    dataset = SceneDataset(blocks, split="test", view=Cloud(16), frame="camera", viewpoints=2)

    def half_astray(batch):
        """Returns the first of a block's two good grasps, and the same 30 cm further back."""
        poses = batch["pose"][:, [0, 0]]
        poses[:, 1, :3, 3] -= 0.3 * poses[:, 1, :3, 2]
        return poses

    found = hardgrasp.score(half_astray, dataset)
    assert (found.views, found.coverage, found.precision, found.success) == (2, 0.5, 0.5, 0.5)
    assert np.isnan(score(half_astray, dataset).success)
    for wrong, cause in (
        (lambda b: b["pose"][:, 0], "K, 4, 4"),
        (lambda b: 2 * b["pose"], "rotat"),
    ):
        with pytest.raises(ValueError, match=cause):
            score(wrong, dataset)
