"""`hardgrasp label`, and the set that it keeps up to date."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

import hardgrasp
from grasp_data import open_generation, verify
from grasp_data.records import NOT_AUDITED
from grasp_data.splits import split_of
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.config.bodies import BodySettings
from hardgrasp.pipeline.config.sources import validated_group
from hardgrasp.pipeline.errors import BuildError
from tests.support import assert_reachable, solid_at

FORMAT_2 = Path(__file__).parents[2] / "format_2" / "labelled"
LABEL = ["label", "--grasps", "8", "--grid", "6", "--out", "set"]


@pytest.fixture(autouse=True)
def in_a_new_folder(no_workers, tmp_path, monkeypatch):
    (folder := tmp_path / "secret").mkdir()
    monkeypatch.chdir(folder)


def save(name, *extents, at=(0, 0, 0)):
    Path(name).parent.mkdir(exist_ok=True)
    trimesh.creation.box(extents).apply_translation(at).export(name, Path(name).suffix[1:].lower())


def label(*words):
    assert main([*LABEL, *map(str, words)]) == 0
    assert verify("set") == []
    return list(open_generation("set"))


def test_every_format_gives_the_same_object_and_a_bad_file_loses_nothing(capsys):
    names = "<script>.glb", "a b.OBJ", "b.stl", "c.Ply"
    for i, name in enumerate(names):
        save(f"my parts/{name}", 0.06, 0.04, 0.02, at=(i / 10, 0, 0))
    Path("my parts/broken.stl").write_text("not a mesh")
    Path("my parts/card.obj").write_text("v 0 0 0\nv .05 0 0\nv 0 .08 0\nf 1 2 3")
    assert main([*LABEL, "my parts"]) == 2
    said = capsys.readouterr()
    assert "broken.stl cannot be read" in said.err
    assert "card.obj encloses no volume" in said.err
    assert said.out.count("grasps hold; 48 g at 1,000 kg/m3") == 4
    assert verify("set") == []
    assert "&lt;script&gt;.glb" in Path("set/report.html").read_text()
    (o,) = open_generation("set")
    assert o.names == tuple(f"my parts/{name}" for name in names)
    assert (o.volume, *o.source.up) == pytest.approx((48e-6, 0, 1, 0))

    save("my parts/<script>.glb", 0.06, 0.04, 0.03)
    o, _ = label("my parts/<script>.glb", "--replace")
    assert (o.source.file, *o.source.transform[:3, 3]) == pytest.approx(
        ("my parts/a b.OBJ", 0.1, 0, 0)
    )


def test_the_mesh_itself_is_labelled_and_exported_under_its_own_name(capsys):
    ring = trimesh.creation.annulus(15, 30, 20).apply_translation((100, 0, 7))
    ring.export("My ring_2.stl")
    trimesh.Trimesh(ring.vertices, ring.faces[::-1, ::-1]).export("inside out.obj")
    save("cube.ply", 90, 90, 90)
    o, _ = label(".", "--units", "mm")
    assert "cube.ply: no grasp: it is 90 mm across" in capsys.readouterr().out
    back = o.mesh().apply_transform(o.source.transform)
    np.testing.assert_allclose(back.bounds, ring.bounds, atol=1e-3)
    np.testing.assert_allclose(o.inertia, ring.moment_inertia * 1e-12, atol=1e-9)
    poses = o.poses_in_source()
    np.testing.assert_allclose(np.linalg.det(poses), 1)
    poses[:, :3, 3] /= 1000
    gripper = open_generation("set").gripper
    assert_reachable(ring.copy().apply_scale(0.001), gripper, poses, o.width + 1e-6)

    assert main(["export", "set", "--format", "graspgen", "--out", "to"]) == 0
    assert "cube.ply is left out" in capsys.readouterr().err
    assert [path.name for path in Path().glob("to/objects/*")] == ["My_ring_2.obj"]


def test_binvox_is_read_by_its_specification():
    voxels = np.zeros((4, 4, 4), bool)
    voxels[:, 0, 0] = voxels[0, :3, 0] = voxels[0, 0, :2] = True
    runs = bytes(b for value in voxels.transpose(0, 2, 1).ravel() for b in (int(value), 1))
    head = b"#binvox 1\ndim 4 4 4\ntranslate 1 2 3\nscale 0.04\ndata\n"
    Path("part.binvox").write_bytes(head + runs)
    (o,) = label("part.binvox")
    centres = (1, 2, 3) + (np.argwhere(voxels) + 0.5) * 0.01
    assert o.voxels.sum() == len(centres)
    assert solid_at(o, trimesh.transform_points(centres, np.linalg.inv(o.source.transform))).all()


def test_the_smallest_part_is_held_and_may_have_a_latin_name():
    save(name := os.fsdecode("Würfel.stl".encode("latin-1")), 5, 5, 5, at=(100, 200, 300))
    (o,) = label(name, "--units", "mm", "--mass", "0.001")
    assert (o.source.file, o.stable.sum()) == (r"W\xfcrfel.stl", 8)


def test_a_parts_table_reaches_the_labels_and_mending_it_mends_the_set(capsys):
    save("parts/a.stl", 30, 30, 30)
    save("parts/b.stl", 3, 3, 6)
    head = "file,mass,density,friction,units,split,licence\n"
    Path("t.csv").write_text(f"{head}a,0.2,,0.05,mm,test,MIT\nb,,2700,,cm,validation")
    a, b = label("parts", "--parts-table", "t.csv")
    assert (a.mass, a.friction, a.split, a.licence, a.kept.sum()) == (0.2, 0.05, "test", "MIT", 0)
    assert (b.mass, b.friction, b.split) == (pytest.approx(0.1458), 0.5, "validation")

    Path("t.csv").write_text(f"{head}a,0.2,,1,mm,test,MIT\nb,,2700,,cm,train,CC0")
    same, gripped = label("parts", "--parts-table", "t.csv", "--replace")
    assert (same.id, same.split, same.licence) == (b.id, "train", "CC0")
    assert (gripped.friction, gripped.family) == (1, a.family)
    assert gripped.kept.sum() >= 6


def test_correcting_the_units_replaces_the_object_and_another_scale_joins_it(capsys):
    save("a.stl", 1, 2, 3)
    (wrong,) = label("a.stl", "--units", "in")
    (right,) = label("a.stl", "--units", "cm", "--replace")
    assert (
        f"replacing a.stl (object {wrong.id}): its unit was in, and is now cm"
        in capsys.readouterr().err
    )
    assert right.mass == 0.006
    assert not list(Path("set/meshes").glob(f"{wrong.id}*"))
    first, larger = label("a.stl", "--units", "cm", "--scale", "2")
    assert (first.id, larger.mass) == (right.id, 0.048)
    assert (larger.family, larger.split) == (wrong.family, wrong.split)


@pytest.mark.parametrize("moved", ["the set", "everything"])
def test_a_set_tells_no_path_and_still_knows_an_edited_file(moved, monkeypatch):
    for name, length in (("a/part.stl", 0.04), ("b/part.stl", 0.09)):
        save(name, 0.03, 0.03, length)
    a, b = label(Path("a").absolute(), "b")
    assert not [p for p in Path("set").rglob("*.*") if b"secret" in p.read_bytes()]
    if moved == "the set":
        Path("deeper").mkdir()
        shutil.move("set", "deeper")
        monkeypatch.chdir("deeper")
    else:
        monkeypatch.chdir(shutil.copytree(".", "../copy"))
    save(edited := "../b/part.stl" if moved == "the set" else "b/part.stl", 0.03, 0.05, 0.15)
    same, new = label(edited, "--replace")
    assert (same.id, new.family, new.split, new.mass) == (a.id, b.family, b.split, 0.225)


def stored_bytes():
    return {path: path.read_bytes() for path in Path("set").rglob("*") if path.is_file()}


def test_stored_labels_are_replaced_only_when_that_is_asked(capsys):
    save("parts/block.stl", 30, 40, 50)
    Path("t.csv").write_text("file,density,friction,licence\nblock,7850,0.2,Proprietary")
    Path("unlicensed.csv").write_text("file,density,friction\nblock,7850,0.2")
    same = "--units mm --parts-table t.csv"
    (steel,) = label("parts", *same.split())
    before = stored_bytes()
    save("parts/new.stl", 30, 30, 30)

    def refusal(flags):
        assert main([*LABEL, "parts", *flags.split()]) == 2
        assert stored_bytes() == before
        return capsys.readouterr().err.partition(f"block.stl (object {steel.id}): ")[2]

    assert refusal("--units mm").startswith(
        "its mass was 471 g, and is now 60 g; its friction was 0.2, and is now not given; "
        "its licence was Proprietary, and is now not given\nNothing was changed"
    )
    assert refusal("--units mm --parts-table unlicensed.csv").startswith("its licence was")
    save("parts/block.stl", 30, 40, 51)
    assert refusal(same).startswith("its shape or its centre of mass has changed")
    save("parts/block.stl", 30, 40, 50)
    kept, _ = label("parts", *same.split())
    assert (kept.id, kept.licence) == (steel.id, "Proprietary")


def test_no_stored_file_tells_where_a_part_outside_the_working_folder_lay(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    save(path := tmp_path / "elsewhere" / "a.stl", 30, 30, 40)
    (o,) = label(path, "--units", "mm")
    assert (o.source.file, o.names) == ("a.stl", ("a.stl",))
    assert not [path for path, content in stored_bytes().items() if b"elsewhere" in content]


def test_a_parts_table_that_does_not_exist_is_refused_though_no_mesh_is_read():
    with pytest.raises(BuildError, match=r"parts table absent\.csv does not exist"):
        validated_group(BodySettings, {"parts_table": "absent.csv"})


def test_a_shape_has_one_split_in_every_set_whatever_its_place_size_or_revision():
    rng, splits = np.random.default_rng(0), []
    for i, extents in enumerate(sizes := rng.uniform(0.09, 0.15, (3, 3))):
        save(f"first/{i}.stl", *extents)
        save(f"second/{9 - i}.ply", *extents[::-1] * 1.1 + (1e-4, 0, 0))
    for folder in ("first", "second"):
        splits.append(
            [o.split for o in hardgrasp.label(folder, f"{folder} set", grasps=8, grid=4)[0]]
        )
    assert splits[0] == splits[1][::-1] == [split_of(*_surface(extents)) for extents in sizes]


def _surface(extents):
    return (box := trimesh.creation.box(extents)).vertices, box.faces


def test_a_part_on_a_table_is_stored_in_each_resting_pose(capsys):
    save("brick.stl", 20, 26, 32)
    (o,) = label("brick.stl", "--units", "mm", "--protocol", "table", "--grasps", "12")
    assert o.resting_poses[:, 2, 3] == pytest.approx([0.01, 0.013, 0.016])
    assert o.resting_probability.sum() == pytest.approx(1)
    assert set(o.resting) == {0, 1, 2}
    assert o.trials.tolist() == [8] * 12
    assert len(o.pieces) == 1
    assert "in 3 resting poses" in capsys.readouterr().out


def test_a_parts_line_states_the_audit_of_the_fast_engine(capsys):
    save("brick.stl", 20, 26, 32)
    (o,) = label("brick.stl", "--units", "mm", "--engine", "fast")
    audited = np.count_nonzero(o.audit != NOT_AUDITED)
    assert f"PyBullet agrees on {audited} of {audited} audited grasps" in capsys.readouterr().out


def test_nothing_is_added_to_a_set_of_an_older_format(capsys):
    shutil.copytree(FORMAT_2, "set")
    save("a.stl", 0.03, 0.03, 0.04)
    assert main([*LABEL, "a.stl", "--protocol", "table"]) == 2
    assert "another --out, and label its files again" in capsys.readouterr().err
    assert Path("set/manifest.json").read_bytes() == (FORMAT_2 / "manifest.json").read_bytes()
    assert verify("set") == []
