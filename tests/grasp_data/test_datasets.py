import shutil
from copy import copy as shallow_copy
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler

from grasp_data import (
    Cloud,
    DataError,
    GraspDataset,
    SceneDataset,
    Selection,
    open_build,
    open_generation,
    score,
)
from grasp_data.metrics import average_precision
from tests.grasp_data.sets import FORMAT_1, FORMAT_2, LYING, ON_END, block, stored


def voxels_in_the_hand_frame(sample):
    cells = sample["origin"] + (sample["voxels"].nonzero() + 0.5) * sample["voxel_size"]
    return ((cells - sample["pose"][:3, 3]) @ sample["pose"][:3, :3]).numpy()


def test_an_object_that_survives_or_recurs_counts_once(built, tmp_path):
    every = [id_ for generation in open_build(built) for id_ in generation.ids]
    dataset = GraspDataset([built, shutil.copytree(built, tmp_path / "twin")], "all")
    assert len(every) > len(dataset.objects) == len(set(every))
    assert len(dataset) == sum(len(o.width) for o in dataset.objects)
    assert Selection(built, 0).ids == open_build(built)[0].ids


def test_every_resting_pose_is_kept_with_its_own_grasps_and_views(blocks):
    o, dataset = open_generation(blocks)[0], GraspDataset(blocks, split="train")
    samples, scenes = (
        dataset[range(4)],
        SceneDataset(blocks, split="train", view=Cloud(), frame="object", viewpoints=1),
    )
    assert samples["resting"].tolist() == [0, 0, 1, 1]
    np.testing.assert_allclose(samples["up"], [(0, 0, 1)] * 2 + [(0, 1, 0)] * 2, atol=1e-6)
    assert len(scenes) == len(dataset.objects.scenes) == 2
    for resting, (sample, scene) in enumerate(zip(scenes, dataset.objects.scenes, strict=True)):
        np.testing.assert_allclose(
            sample["pose"][sample["valid"]], o.pose[o.resting == resting], atol=1e-6
        )
        assert (sample["normals"] @ sample["up"]).max() == pytest.approx(1)  # Its top is seen.
        np.testing.assert_allclose(scene.pose[:, :3, 2], [(0, 0, -1)] * 2, atol=1e-9)


def test_a_part_that_two_sets_labelled_in_other_poses_counts_twice(tmp_path):
    turns = {"a": LYING, "b": ON_END, "as a": LYING}
    sets = [stored(tmp_path / name, [block(turns=[turn])]) for name, turn in turns.items()]
    dataset = GraspDataset(sets)
    np.testing.assert_allclose(dataset[range(len(dataset))]["up"][:, 2], [1, 1, 0, 0], atol=1e-6)


def test_one_loader_serves_objects_and_scenes_together(blocks, rows):
    batch = next(iter(GraspDataset([rows, blocks], view=Cloud(16)).loader(shuffle=False)))
    assert batch["scene"].tolist() == [-1] * 8 + [0] * 4 + [1] * 2
    assert batch["simulated"].tolist() == [True] * 8 + [True, False] * 3
    np.testing.assert_allclose(batch["chance"][6:], [1, 1, *[1, 0.2] * 3])
    np.testing.assert_allclose(batch["mass"][8:12], [0.1, 0.1, 0.2, 0.2])
    assert batch["object"][8] == batch["object"][0]
    scenes = SceneDataset([rows, blocks], view=Cloud(16), viewpoints=1)
    whole = next(iter(DataLoader(scenes, len(scenes))))
    assert whole["valid"].sum(1).tolist() == [2, 2, 2, 2, 4, 2]
    assert whole["target"][4].tolist() == [0, 0, 1, 1]


def test_with_voxels_a_scenes_grasp_is_in_the_frame_of_the_body_that_it_takes(rows):
    whole, shrunk = (voxels_in_the_hand_frame(GraspDataset(rows)[i]) for i in (0, 2))
    np.testing.assert_allclose(np.ptp(shrunk, axis=0), 0.8 * np.ptp(whole, axis=0), rtol=1e-5)
    np.testing.assert_allclose([whole.mean(0)[:2], shrunk.mean(0)[:2]], 0, atol=1e-6)


def test_a_floating_objects_scene_has_only_grasps_that_clear_the_table_and_none_as_simulated():
    selection = Selection(FORMAT_1 / "build")
    scene = selection.scenes[0]
    assert 0 < len(scene.pose) < len(selection[0].pose)
    assert (scene.pose[:, 2, 2] < 1e-6).all()
    assert not scene.simulated.any()


def test_difficulty_and_confidence_choose_what_they_say(built):
    objects = list(Selection(built, "all"))
    middle = np.median([1 - o.stable.mean() for o in objects])
    hard = [o for o in objects if 1 - o.stable.mean() >= middle - 1e-9]
    dataset = GraspDataset(built, "all", difficulty=(middle, 1), confident_only=True)
    assert len(objects) > len(hard)
    assert dataset.objects.ids == [o.id for o in hard]
    expected = np.concatenate([o.margin[o.confident] for o in hard])
    np.testing.assert_allclose(dataset[list(range(len(dataset)))]["margin"], expected, rtol=1e-6)


def test_balanced_batches_are_half_stable(blocks):
    dataset = GraspDataset(blocks)
    assert dataset.stable.mean() == 0.75
    assert next(iter(dataset.loader(8, balanced=True)))["stable"].sum() == 4


@pytest.mark.parametrize(
    "options",
    [
        lambda _: {"drop_last": True, "shuffle": False},
        lambda _: {"generator": torch.Generator().manual_seed(3), "shuffle": True},
        lambda dataset: {"sampler": DistributedSampler(dataset, 2, 1), "drop_last": True},
        lambda _: {"batch_sampler": [[4, 0], [2]], "batch_size": 1},
        lambda _: {"collate_fn": lambda rows: rows[-1]["pose"], "shuffle": False},
    ],
)
def test_the_loader_does_with_an_option_what_a_plain_one_does(blocks, options):
    dataset, size = GraspDataset(blocks), {"batch_size": 3}
    ours, plain = (
        dataset.loader(**size | options(dataset)),
        DataLoader(dataset, **size | options(dataset)),
    )
    assert len(ours) == len(plain)
    torch.testing.assert_close(list(ours), list(plain))


def test_a_generator_sets_the_order_of_balanced_batches(blocks):
    def order(seed):
        generator = torch.Generator().manual_seed(seed)
        batch = next(iter(GraspDataset(blocks).loader(balanced=True, generator=generator)))
        return batch["object"].tolist(), batch["pose"].tolist()

    assert order(1) == order(1) != order(2)
    with pytest.raises(ValueError, match="not both"):
        GraspDataset(blocks).loader(balanced=True, sampler=[0])


@pytest.mark.parametrize("make", [GraspDataset.loader, DataLoader])
def test_a_subclass_makes_each_sample(blocks, make):
    class Numbered(GraspDataset):
        def __getitem__(self, index):
            return super().__getitem__(index)["pose"][2, 3].item(), index

    heights, numbers = next(iter(make(Numbered(blocks), 3, shuffle=False)))
    assert numbers.tolist() == [0, 1, 2]
    assert heights.tolist() == GraspDataset(blocks)[range(3)]["pose"][:, 2, 3].tolist()


def test_a_rotation_turns_object_and_grasp_together():
    torch.manual_seed(0)
    plain, turned, changed = (
        GraspDataset(FORMAT_1 / "build"),
        GraspDataset(FORMAT_1 / "build", rotate=True),
        0,
    )
    for i in range(0, len(plain), 3):
        a, b = plain[i], turned[i]
        changed += not torch.equal(a["voxels"], b["voxels"])
        first, second = voxels_in_the_hand_frame(a), voxels_in_the_hand_frame(b)
        assert len(first) == len(second)
        assert np.linalg.norm(first[:, None] - second, axis=2).min(axis=1).max() < 1e-6
        assert b["pose"].det() == pytest.approx(1, abs=1e-5)
    assert changed > 10


def test_sets_whose_labels_mean_other_things_are_mixed_only_on_request(blocks, tmp_path):
    slippery = stored(tmp_path / "a", [block((2, 2, 9))], friction=0.2)
    for pair, cause in (
        ([blocks, slippery], "friction"),
        ([FORMAT_1 / "build", FORMAT_2 / "build"], "criterion"),
    ):
        with pytest.raises(DataError, match=f"differ in .*{cause}"):
            Selection(pair)
    assert len(Selection([blocks, slippery], mixed=True)) == 4
    with pytest.raises(DataError, match="differ in force"):
        Selection([blocks, stored(tmp_path / "b", [block()], force=30.0)], mixed=True)


def test_average_precision_of_known_rankings():
    stable = np.array([True, False, True, False])
    assert average_precision(np.array([4.0, 3, 2, 1]), stable) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision(np.zeros(4), stable) == 0.5


def test_any_model_or_its_scores_can_be_scored(built):
    class Cheat(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.noise = torch.nn.Dropout(0.9)

        def forward(self, batch):
            return self.noise(batch["stable"].float())[:, None]

    dataset, model = GraspDataset(built), Cheat()
    perfect = score(dataset.stable, dataset)
    assert (perfect.average_precision, perfect.top_success) == (1, 1)
    assert score(model, dataset) == score(lambda b: b["kept"].numpy(), dataset) == perfect
    assert model.noise.training
    assert score(np.zeros(len(dataset)), dataset).average_precision == perfect.chance < 1
    with pytest.raises(ValueError, match=r"one score each, not the shape \(\d+, 4, 4\)"):
        score(lambda batch: batch["pose"], dataset)


def test_a_scene_has_all_its_objects_grasps(built):
    scenes = SceneDataset(built, confident_only=True, rotate=True)
    batch = next(iter(DataLoader(scenes, len(scenes))))
    assert not batch["valid"].all()
    for i, o in enumerate(o.with_grasps(o.confident) for o in scenes.objects):
        stable, pose, contacts = (
            batch[k][i, batch["valid"][i]] for k in ("stable", "pose", "contacts")
        )
        assert np.array_equal(stable, o.stable)
        in_hand = (o.contacts - o.pose[:, None, :3, 3]) @ o.pose[:, :3, :3]
        turned = (contacts - pose[:, None, :3, 3]) @ pose[:, :3, :3]
        np.testing.assert_allclose(turned, in_hand, atol=1e-6)


def test_a_users_own_collate_function_gets_samples_that_it_can_change(built):
    dataset, collate = GraspDataset(built), torch.utils.data.default_collate

    def first_batch(function):
        return next(iter(DataLoader(dataset, 5, collate_fn=function)))

    def marked(rows):
        rows[0]["width"] = torch.tensor(-1.0)
        return collate(rows)

    def backwards(rows):
        assert isinstance(rows, list)
        assert type(rows[1:]) is type(rows + rows) is list
        rows.reverse()
        return collate(rows)

    torch.testing.assert_close(first_batch(None), expected := dataset[range(5)])
    torch.testing.assert_close(first_batch(backwards), dataset[[4, 3, 2, 1, 0]])
    torch.testing.assert_close(first_batch(lambda rows: collate(rows[:2])), dataset[[0, 1]])
    torch.testing.assert_close(first_batch(lambda rows: rows[3].copy()), dataset[3])
    torch.testing.assert_close(first_batch(lambda rows: collate([rows[1] | {}])), dataset[[1]])
    torch.testing.assert_close(first_batch(shallow_copy), [dataset[i] for i in range(5)])
    torch.testing.assert_close(first_batch(deepcopy), [dataset[i] for i in range(5)])
    assert first_batch(marked)["width"].tolist() == [-1, *expected["width"][1:].tolist()]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loader_with_workers_gives_every_grasp(built, start):
    dataset = GraspDataset(built)
    assert dataset[0]["voxels"].shape == (8, 8, 8)  # And the file is now open in the parent.
    loader = DataLoader(dataset, 32, num_workers=1, multiprocessing_context=start)
    batches, objects = list(loader), list(open_generation(built))
    got = {key: torch.cat([batch[key] for batch in batches]).numpy() for key in batches[0]}
    np.testing.assert_allclose(got["pose"], np.concatenate([o.pose for o in objects]), atol=1e-7)
    assert np.array_equal(got["stable"], np.concatenate([o.stable for o in objects]))
    assert np.array_equal(got["voxels"], [o.voxels for o in objects for _ in o.width])
