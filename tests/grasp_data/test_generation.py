import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from grasp_data import DataError, open_build, open_generation
from grasp_data.manifest import Manifest
from grasp_data.records import GRASP_ARRAYS
from grasp_data.scenes import SCENE_GRASP_ARRAYS
from tests.grasp_data.sets import FORMAT_2, LYING, ON_END, block, row_of, stored
from tests.support import run

REFERENCE = Path(__file__).parents[2] / "docs/reference/format.md"


def test_the_reference_names_every_array_of_a_file(built, rows):
    documented, found = set(re.findall(r"`(\w+/\w+)`", REFERENCE.read_text())), set()
    for path in (built / "gen_0002.h5", rows / "part_0000.h5", FORMAT_2 / "against/gen_0000.h5"):
        with h5py.File(path) as file:
            found |= {f"{group}/{name}" for group in file for name in file[group]}
    assert found - documented == set()


def test_h5py_alone_reads_a_file(built):
    with h5py.File(built / "gen_0002.h5") as file:
        facts = [file.attrs[k] for k in ("format", "format_version", "generation")]
        assert facts == ["hardgrasp", 4, 2]
        assert json.loads(file.attrs["settings"])["population"] == len(file["objects/id"]) == 4
        assert {len(array) for array in file["grasps"].values()} == {
            file["objects/grasp_offsets"][-1]
        }
        assert dict(file["grasps/pose"].attrs) == {"units": "m", "frame": "hand to object"}
        assert [file["physics"].attrs[k] for k in ("protocol", "criterion")] == ["shake", "kept"]
        assert np.array_equal(file["grasps/kept"], file["grasps/stable"])
        held = h5py.check_enum_dtype(file["grasps/outcome"].dtype)["held"]
        assert np.array_equal(file["grasps/outcome"][()] == held, file["grasps/stable"])
        palm, pad = file["gripper/palm_boxes"][0], file["gripper/finger_boxes"][0]
        ends = palm[2] + palm[5], pad[2] + pad[5], pad[0] - pad[3]
        assert ends == pytest.approx((0.066, 0.1122, 0))


def test_objects_and_scenes_come_back_as_they_were_written(tmp_path):
    o = block(turns=(LYING, ON_END), names=("Größe.stl", "b.stl"), licence="MIT", friction=0.3)
    scene = row_of([o, block((2, 2, 2)), o], scales=np.array([1, 0.9, 0.8]), walls=np.ones((2, 6)))
    back = open_generation(stored(tmp_path / "a", [block((2, 2, 2)), o]))[1]
    for name in (
        *GRASP_ARRAYS,
        "resting_poses",
        "resting_probability",
        "names",
        "licence",
        "friction",
    ):
        np.testing.assert_array_equal(getattr(back, name), getattr(o, name))
    again = open_generation(stored(tmp_path / "b", [row_of([o], "first")], [scene])).scene(1)
    for name in (*SCENE_GRASP_ARRAYS, "placements", "scales", "masses", "walls", "kind"):
        np.testing.assert_array_equal(getattr(again, name), getattr(scene, name))
    assert [body.id for body in again.objects] == [body.id for body in scene.objects]


def test_objects_are_found_by_position_and_id_and_know_their_parents(built):
    build = open_build(built)
    last = build[-1]
    assert [g.index for g in build] == [0, 1, 2]
    assert np.array_equal(last[-1].pose, last[last.ids[3]].pose)
    assert {o.parents for o in build[0]} == {("", "")}
    born = [o for o in build[1] if o.id not in build[0].ids]
    assert born
    assert all(o.parents[0] in build[0].ids for o in born)
    with pytest.raises(IndexError, match="0 to 2"):
        build[3]


def test_the_curriculum_runs_from_easy_to_hard_with_no_repeats(built):
    build = open_build(built)
    objects = list(build.archive().curriculum())
    assert sorted(o.id for o in objects) == sorted({id_ for g in build for id_ in g.ids})
    shares = [o.stable.mean() for o in objects]
    assert shares == sorted(shares, reverse=True)
    levels = [int((1 - o.stable.mean()) * 7) for o in build.archive().curriculum(per_level=1)]
    assert levels == sorted({int((1 - share) * 7) for share in shares})


def test_an_object_that_no_grasp_fits_is_not_taken_for_the_hardest(tmp_path):
    stored(tmp_path, [block((9, 9, 9)).with_grasps(slice(0)), o := block()])
    assert [entry.id for entry in open_build(tmp_path).archive().curriculum()] == [o.id]


def test_importing_the_reader_loads_nothing_heavy():
    loaded = run("python", "-c", "import sys, grasp_data; print(*sys.modules)").stdout.split()
    assert "numpy" in loaded
    assert not {"torch", "pybullet", "open3d", "trimesh", "numba", "scipy", "fsspec"} & set(loaded)


def test_a_generation_that_the_manifest_does_not_list_is_not_seen(tmp_path):
    copy = shutil.copytree(FORMAT_2 / "build", tmp_path / "moved here")
    (copy / "gen_0002.h5").write_bytes(b"half")
    assert open_generation(copy).index == 1


def test_the_reader_explains_what_it_cannot_open(tmp_path):
    def refused(name, message):
        with pytest.raises(DataError, match=message):
            open_generation(tmp_path / name)

    whole = FORMAT_2 / "build/gen_0000.h5"
    (tmp_path / "short.h5").write_bytes(whole.read_bytes()[:20000])
    refused("short.h5", "is truncated")
    (tmp_path / "report.html").write_text("<html>")
    refused("report.html", "cannot be read as HDF5")
    refused("absent.h5", "does not exist")
    refused(".", "has no manifest.json")
    with h5py.File(tmp_path / "foreign.h5", "w") as file:
        file["grasps"] = [1]
    refused("foreign.h5", "not a hardgrasp generation")
    with h5py.File(shutil.copy(whole, tmp_path / "newer.h5"), "a") as file:
        file.attrs["format_version"] = 5
    refused("newer.h5", "version 5.*upgrade")
    with h5py.File(shutil.copy(whole, tmp_path / "cut.h5"), "a") as file:
        del file["grasps/pose"]
    refused("cut.h5", "lacks grasps/pose")
    Manifest({}, {}).write(tmp_path)
    refused(".", "no finished generation")
    (tmp_path / "manifest.json").write_text('{"format": "hardgrasp", "format_version": 7}')
    refused(".", "version 7.*upgrade")
