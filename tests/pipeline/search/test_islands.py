"""Large sets: islands, reading their parts as one, merging, and the estimate."""

import shutil
import tarfile
from collections import Counter
from concurrent.futures import Future
from contextlib import nullcontext

import h5py
import numpy as np
import pytest
import torch

import hardgrasp
from earl.overlap import overlaps
from earl.overlap_index import OverlapIndex
from earl.voxels import surface
from grasp_data import DataError, Generation, GraspDataset, Selection, export, open_build, verify
from grasp_sim import random_shape
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.evaluate.replays import replay, stored_setup
from hardgrasp.pipeline.runtime.isolation import Failure
from hardgrasp.pipeline.runtime.workers import Pool
from hardgrasp.pipeline.search.builder import build
from hardgrasp.pipeline.search.genomes import shape_space
from hardgrasp.pipeline.search.islands import coordinator, shard_writer
from hardgrasp.pipeline.search.islands.estimate import estimate
from hardgrasp.pipeline.search.islands.recipe import settings_of
from hardgrasp.pipeline.search.preflight import load_settings
from tests.pipeline.search.small import small
from tests.support import at_once, tiny
from tests.user import planners

ISLANDS = {"objects": 10, "generations": 0, "islands_at_once": 3, "max_overlap": 0.6}


def parts_of(folder):
    return [part.files for part in open_build(folder).manifest.parts]


def use_pool(patch, submit, size=1):
    patch.setattr(shard_writer, "OBJECTS_PER_SHARD", 3)
    patch.setattr(coordinator, "open_pool", lambda _: nullcontext(Pool(submit, lambda: size)))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large") / "set"
    with pytest.MonkeyPatch.context() as patch:
        use_pool(patch, at_once)
        build(small(folder, **ISLANDS))
    return folder


def assert_varied(objects, max_overlap):
    shapes = np.array([o.voxels for o in objects])
    assert max(overlaps(shapes[i], shapes[:i]).max() for i in range(1, len(shapes))) <= max_overlap
    assert len({(o.family, o.split) for o in objects}) == len({o.family for o in objects})


def test_the_index_finds_a_turned_variant_among_many(monkeypatch):
    monkeypatch.setattr("earl.overlap_index.NEIGHBOURS", 40)
    rng, index = np.random.default_rng(0), OverlapIndex(10)
    shapes = np.array([random_shape(rng, 10, (60, 220)) for _ in range(300)])
    for shape in shapes:
        index.add(shape)
    for number in range(0, 300, 15):
        flips = surface(shapes[number]) & (rng.random((10,) * 3) < 0.04)
        like = np.rot90(shapes[number] ^ flips, axes=(0, 2))[:, ::-1].copy()
        found, overlap = index.nearest(like)
        assert overlap == overlaps(like, shapes[[found]])[0] >= 0.8


def test_a_large_set_is_varied_and_builds_on_itself(large):
    objects = {o.id: o for o in open_build(large)[-1]}
    assert (len(objects), verify(large)) == (10, [])
    assert sum(len(part.grasps) for part in open_build(large).manifest.parts) == 10
    assert_varied(objects.values(), 0.6)
    assert (
        min(len({o.mass for o in objects.values()}), len({o.voxel_size for o in objects.values()}))
        > 3
    )
    children = [o for o in objects.values() if o.parents[0]]
    assert children
    assert all(o.family == objects[o.parents[0]].family for o in children)
    assert "10 objects" in (large / "report.html").read_text()


def test_a_part_stands_alone_and_the_parts_read_as_one(large, tmp_path):
    whole, files = open_build(large)[0], sorted(large.glob("part_*.h5"))
    alone = [Generation(shutil.copy(file, tmp_path)) for file in files]
    assert len(alone) > 2
    assert whole.ids == [id_ for part in alone for id_ in part.ids]
    assert np.array_equal(whole[whole.ids[-1]].pose, alone[-1][-1].pose)
    assert np.array_equal(whole.read("objects/grasp_offsets"), whole.grasp_offsets)
    assert len(whole.read("grasps/pose")) == whole.grasp_offsets[-1]
    for options in ({}, {"split": "train", "confident_only": True, "difficulty": (0.2, 1)}):
        ours, theirs = GraspDataset(large, **options), GraspDataset(alone, **options)
        assert ours.objects.ids == theirs.objects.ids
        torch.testing.assert_close(ours[range(len(ours))], theirs[range(len(theirs))])
    with tarfile.open(large / "part_0000_meshes.tar.gz") as meshes:
        urdfs = {name for name in meshes.getnames() if name.endswith(".urdf")}
    assert urdfs == {f"meshes/{id_}.urdf" for id_ in alone[0].ids}


def test_a_sample_needs_only_its_own_part_and_damage_is_named(large, tmp_path):
    folder = shutil.copytree(large, tmp_path / "set")
    (folder / "part_0001.h5").unlink()
    assert GraspDataset(folder)[-1]["object"] == 9
    assert verify(folder) == ["missing: part_0001.h5"]
    with pytest.raises(DataError, match="part_0001"):
        Selection(folder, check=True)


def test_the_data_do_not_depend_on_which_island_ends_first(
    large, tmp_path, monkeypatch, no_workers
):
    """Three workers end their islands last first, and the coordinator dies on the way."""
    flying, ran = [], []

    def submit(function, job, _):
        flying.append((future := Future(), function, job))
        return future

    def wait(futures, patience, _):
        if patience and len(ran) == 3:
            ran.append(None)
            raise KeyboardInterrupt
        if not patience:
            return type("Waited", (), {"done": []})
        future, function, job = flying.pop()
        future.set_result(function(job))
        ran.append(job.number)
        return type("Waited", (), {"done": [future]})

    use_pool(monkeypatch, submit, 3)
    monkeypatch.setattr(coordinator, "wait", wait)
    with pytest.raises(KeyboardInterrupt):
        build(small(tmp_path, **ISLANDS))
    assert 3 <= len(open_build(tmp_path)[0]) < 10
    flying.clear()
    build(small(tmp_path, **ISLANDS))
    assert ran[:3] == [2, 1, 0]
    assert len(ran) == len(set(ran))
    assert parts_of(tmp_path) == parts_of(large)


def test_a_set_is_extended_but_not_changed(large, tmp_path, no_workers):
    folder = shutil.copytree(large, tmp_path / "set")
    for changes in ({"generations": 1}, {"objects": None}):
        with pytest.raises(BuildError, match=f"{next(iter(changes))} was"):
            build(small(folder, **ISLANDS | changes))
    build(small(folder, **ISLANDS | {"objects": 12}))
    assert parts_of(folder)[:-1] == parts_of(large)
    objects = list(open_build(folder)[0])
    assert len(objects) == 12
    assert_varied(objects, 0.6)


def test_an_island_that_crashes_is_left_out_and_many_stop_the_build(
    tmp_path, monkeypatch, no_workers
):
    def crash(function, job, _):
        return at_once(
            function if job.number == 1 else lambda _: Failure("its worker crashed"), job, 0
        )

    use_pool(monkeypatch, crash)
    build(small(tmp_path, **ISLANDS | {"objects": 2}))
    assert "island 0: its worker crashed" in (tmp_path / "report.html").read_text()
    with pytest.raises(BuildError, match=r"12 islands in a row .*: its worker crashed"):
        build(small(tmp_path, **ISLANDS))


def test_islands_of_parts_evolve_against_a_planner(tmp_path, no_workers):
    values = {"objects": 2, "population": 2, "generations": 1, "planner_rounds": 1, "method": "ga"}
    values |= {"genome": "parts", "placements": 1, "grasps": 8, "min_stable": 1, "out": tmp_path}
    made = hardgrasp.build(planner=planners.from_above, **values)
    assert [(len(o.picks), o.genome_kind) for o in made[0]] == [(1, "parts")] * 2
    assert len(hardgrasp.build(planner=planners.from_above, **values)[0]) == 2


def test_the_large_preset_mixes_genomes_and_rough_grasps_in_one_shard(tmp_path, no_workers):
    values = {"objects": 6, "population": 2, "generations": 0, "grasps": 40, "min_stable": 1}
    made = hardgrasp.build(preset="large", method="ga", out=tmp_path / "set", **values)
    objects = list(made[0])
    assert {o.genome_kind for o in objects} == {"parts", "voxels"}
    for o in objects:
        space = shape_space(Settings.of(genome=o.genome_kind).shapes)
        assert space.genome_of(o).shape == space.blank.shape
        assert (len(o.pose), set(o.sampler)) == (40, {0, 1, 2})
    np.testing.assert_allclose(
        made[0].stable_shares(), [o.antipodal().stable.mean() for o in objects]
    )
    report = (made.folder / "report.html").read_text()
    assert "near misses" in report
    assert "of 12 hold" in report
    worst = int(np.argmax(objects[0].outcome))  # It collides, or closes on nothing.
    assert replay(objects[0], stored_setup(made[0]), worst).outcome == objects[0].outcome[worst]
    export(Selection(made.folder), "acronym", tmp_path / "acronym")
    with h5py.File(next((tmp_path / "acronym/grasps").iterdir())) as file:
        assert len(file["grasps/transforms"]) == 12


def test_a_mixed_set_has_every_kind_of_island_both_evolved_and_random():
    large = load_settings(preset="large")
    islands = [settings_of(large, number) for number in range(200)]
    kinds = Counter((s.shapes.genome, bool(s.shapes.mass), s.run.generations) for s in islands)
    expected = {("voxels", True): 25, ("parts", False): 25, ("parts", True): 50}
    assert kinds == pytest.approx({(*k, g): n for k, n in expected.items() for g in (0, 1)}, abs=3)


def test_merging_drops_what_is_alike_and_refuses_other_physics(large, tmp_path, no_workers):
    lone = shutil.copy(large / "part_0001.h5", tmp_path)
    merged = hardgrasp.merge([lone, large], tmp_path / "all", max_overlap=0.3)
    objects, left_out = list(merged[0]), {}
    for part in merged.manifest.parts:
        left_out |= part.stats["left_out"]
    assert {o.id for o in objects} | left_out.keys() == set(open_build(large)[0].ids)
    assert 1 < len(objects) < 10
    assert_varied(objects, 0.3)
    assert verify(merged.folder) == []
    build(small(tmp_path / "other", generations=0, friction=0.7))
    with pytest.raises(DataError, match="friction"):
        hardgrasp.merge([large, tmp_path / "other"], tmp_path / "none")
    assert not (tmp_path / "none").exists()
    with pytest.raises(DataError, match="not empty"):
        hardgrasp.merge([large], large)


def test_the_estimate_of_the_disk_is_near_what_a_build_takes(large, tmp_path, no_workers):
    cost = estimate(small(tmp_path / "none", **ISLANDS))
    whole = open_build(large)[0]
    headers = (
        len(whole.shards) * 50_000
    )  # HDF5's own, which count only in shards as small as these.
    taken = sum(path.stat().st_size for path in large.glob("part_*")) - headers
    assert cost.gigabytes * 1e9 == pytest.approx(taken, rel=0.4)
    assert cost.cpu_hours > 0
    assert not list(tmp_path.iterdir())


def test_no_island_is_too_heavy_for_shapes_that_the_build_allows():
    heavy = tiny("unused", grid=6, extent=0.07, objects=100)
    islands = [settings_of(heavy, number).shapes for number in range(50)]
    assert len({shapes.mass for shapes in islands}) > 25
    assert max(s.mass / s.extent**3 for s in islands) < 1.02 * 0.4 / 0.07**3
