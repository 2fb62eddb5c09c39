"""Sets that users stored: `format_1/`, `format_2/` and `format_3/` are of versions 0.1 to 0.3."""

import shutil
from dataclasses import fields

import h5py
import numpy as np
import pytest

from grasp_data import Cloud, GraspDataset, SceneDataset, Selection, open_build, verify
from grasp_data.exports import FORMATS
from grasp_data.records import ENGINES, NOT_AUDITED
from hardgrasp.flows.cli import main
from tests.grasp_data.sets import FORMAT_1, FORMAT_2, FORMAT_3, OLD_SETS

RAGGED = "vertices", "faces", "names", "resting_poses", "resting_probability"
each_set = pytest.mark.parametrize("old", OLD_SETS, ids=lambda p: f"{p.parent.name}-{p.name}")


@each_set
def test_it_opens_whole(old):
    assert verify(old) == []
    for part in (part for generation in open_build(old) for part in generation.parts):
        objects = list(part)
        with h5py.File(part.path) as file:
            for name, stored in file["grasps"].items():
                ours = np.concatenate([getattr(o, name) for o in objects])
                np.testing.assert_array_equal(ours, stored)
            for name in {field.name for field in fields(objects[0])} & set(file["objects"]):
                ours, stored = [getattr(o, name) for o in objects], file["objects"][name]
                np.testing.assert_array_equal(
                    np.concatenate(ours) if name in RAGGED else ours,
                    stored.asstr()[()] if stored.dtype == object else stored,
                )
            assert all(bool(o.picks) == ("picks" in file) for o in objects)
            assert all(bool(o.source) == ("sources" in file) for o in objects)


@pytest.mark.parametrize("old", [old for old in OLD_SETS if old.parent != FORMAT_3])
def test_the_loader_gives_its_one_trial_as_the_chance(old):
    dataset = GraspDataset(old, "all")
    samples = dataset[range(len(dataset))]
    assert samples["simulated"].all()
    assert samples["chance"].tolist() == samples["stable"].tolist()
    assert ("kept" in samples) == (old.parent == FORMAT_2)
    assert SceneDataset(old, view=Cloud(8))[0]["points"].shape == (8, 3)
    assert len(list(Selection(old).scenes)) == len(Selection(old))


@each_set
def test_it_says_what_gave_its_labels(old):
    o = open_build(old)[-1][0]
    assert {ENGINES[engine] for engine in o.engine} == {"pybullet"}
    chances = {ENGINES[engine] for engine in o.chance_engine}
    assert chances == {"predictor" if old.parent == FORMAT_3 else "pybullet"}
    assert set(o.audit) == {NOT_AUDITED}


def test_scenes_of_format_3_open_and_say_which_labels_were_not_simulated():
    assert verify(FORMAT_3 / "scenes") == []
    scenes = list(Selection(FORMAT_3 / "scenes").scenes)
    simulated = np.concatenate([scene.simulated for scene in scenes])
    engines = np.concatenate([scene.engine for scene in scenes])
    assert 0 < simulated.mean() < 1
    assert np.array_equal(engines == ENGINES.index("pybullet"), simulated)


def test_format_1_is_its_voxels_and_knows_only_steady():
    o = open_build(FORMAT_1 / "build")[0][0]
    assert (o.kept, o.steady.tolist()) == (None, o.stable.tolist())
    assert o.mesh().volume == pytest.approx(o.voxels.sum() * o.voxel_size**3)


@pytest.mark.parametrize(
    "old", [FORMAT_1 / "labelled", FORMAT_2 / "labelled", FORMAT_2 / "large", FORMAT_3 / "labelled"]
)
def test_it_exports_in_every_format(old, tmp_path, no_workers, monkeypatch):
    monkeypatch.setattr("grasp_data.exports.vgn.PLACES", 2)
    for format in (*FORMATS, "hardgrasp"):
        out = tmp_path / format
        assert main(["export", str(old), "--format", format, "--out", str(out)]) == 0
        assert verify(out) == []
        assert "No robot tried them" in (out / "README.md").read_text()
    assert open_build(out).manifest.hashes() == open_build(old).manifest.hashes()


def test_an_export_judges_afresh_whether_a_grasp_of_format_1_is_kept(tmp_path, no_workers):
    """Many a grasp that lets its object tilt is kept, and one that is steady nearly always is."""
    old, out = FORMAT_1 / "build", tmp_path / "out"
    assert main(["export", str(old), "--format", "acronym", "--out", str(out)]) == 0
    steady, kept = [], []
    for o in open_build(old)[-1]:
        with h5py.File(out / f"grasps/Hardgrasp_{o.id}_1.0.h5") as file:
            kept += list(file["grasps/qualities/flex/object_in_gripper"][()])
        steady += list(o.steady)
    steady, kept = np.array(steady), np.array(kept)
    assert kept[steady].mean() > 0.9
    assert 0.1 < kept[~steady].mean() < 0.95


@pytest.mark.parametrize("old", [FORMAT_1 / "labelled", FORMAT_2 / "against", FORMAT_3 / "build"])
def test_merging_stores_it_in_todays_format(old, tmp_path, no_workers):
    copy, out = shutil.copytree(old, tmp_path / "old"), tmp_path / "new"
    assert main(["report", str(copy)]) == 0
    assert main(["merge", str(copy), "--out", str(out), "--max-overlap", "1"]) == 0
    before, after = open_build(old)[-1], open_build(out)[-1]
    assert (after.format_version, after.ids) == (4, before.ids)
    assert np.array_equal(after.read("grasps/chance_engine"), before.read("grasps/chance_engine"))
    assert np.array_equal(after.read("grasps/stable"), before.read("grasps/stable"))
    assert after.has("grasps/kept") == before.has("grasps/kept")
