import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

from grasp_data import Selection, open_build, open_generation, split_of, verify
from grasp_sim import Tally, is_valid
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.pages import write_report
from hardgrasp.pipeline.runtime.arrays import load_arrays
from hardgrasp.pipeline.search import progress
from hardgrasp.pipeline.search.agents import shipped_weights
from hardgrasp.pipeline.search.builder import build
from hardgrasp.pipeline.search.objective import Objective
from hardgrasp.pipeline.search.preflight import load_settings
from tests.pipeline.search.small import SMALL, history, save_box, small
from tests.support import TINY, data_of, tiny


def test_objects_get_harder_and_stay_graspable_and_varied(built, tmp_path, no_workers):
    """Two generations are too few: what they gain differs between processors."""
    build(tiny(folder := shutil.copytree(built, tmp_path / "build"), generations=6))
    stats = history(folder)
    assert stats[-1]["mean_fitness"] < 0.9 * stats[0]["mean_fitness"]
    assert max(s["max_overlap"] for s in stats) <= 0.75
    for o in open_generation(folder):
        assert is_valid(o.voxels)
        assert o.mass / o.mesh().volume <= 7850
        assert (o.stable & o.confident).sum() >= TINY["min_stable"]
        assert o.fitness == pytest.approx(o.chance.mean())


def test_a_family_has_its_founders_split_and_mates_share_one(built):
    objects = {o.id: o for generation in open_build(built) for o in generation}
    for o in objects.values():
        assert o.split == split_of(*objects[o.family].surface())
        assert all(objects[parent].split == o.split for parent in o.parents if parent)


def test_an_object_with_too_few_sound_grasps_is_not_hard():
    assert Objective(False, 2)(Tally(99, 10, 5, 1)) == math.inf
    assert Objective(False, 0)(Tally(99, 0, 0, 0)) == math.inf
    assert Objective(True, 8)(Tally(100, 10, 2, 0)) == 0.02


def test_a_moved_build_extends_to_the_same_data_on_other_workers(built, tmp_path, no_workers):
    build(tiny(tmp_path / "short", generations=1))
    moved = shutil.move(tmp_path / "short", tmp_path / "moved")
    build(tiny(moved))
    assert data_of(moved) == data_of(built)
    build(tiny(moved, generations=0))  # Asking for less loses nothing.
    assert (verify(moved), len(open_build(moved))) == ([], 3)


def test_the_papers_settings_run_with_a_density(tmp_path, no_workers):
    values = SMALL | {"mass": None, "density": 3000.0, "method": "earl"}
    build(load_settings("data/as-in-the-paper.toml", out=tmp_path, **values))
    for o in open_generation(tmp_path):
        assert o.mass == pytest.approx(3000 * o.mesh().volume, rel=1e-5)
        assert o.fitness == pytest.approx(o.chance.sum() / o.attempts)


def test_parts_evolve_and_seed_the_next_build(tmp_path, no_workers):
    build(small(tmp_path / "a", genome="parts", method="earl", mass=None))
    build(small(tmp_path / "b", start_from=tmp_path / "a", generations=0, mass=None))
    first, second = (list(open_generation(tmp_path / name)) for name in "ab")
    assert {(o.id, o.family, o.split) for o in first} == {(o.id, o.family, o.split) for o in second}
    assert {o.genome_kind for o in second} == {"parts"}
    assert str(tmp_path) not in (tmp_path / "b/manifest.json").read_text()


@pytest.mark.parametrize("stored", ["format_1", "format_2", "format_3"])
def test_an_older_set_seeds_a_build(stored, tmp_path, no_workers):
    older = list(open_generation(path := Path(__file__).parents[2] / stored / "build"))
    values = {"grid": 6, "extent": 0.07, "generations": 0, "min_stable": 0, "max_overlap": 1.0}
    build(small(tmp_path, start_from=path, population=len(older), **values))
    facts = [
        {(o.voxels.tobytes(), o.family, o.split) for o in objects}
        for objects in (older, open_generation(tmp_path))
    ]
    assert facts[0] == facts[1]
    with pytest.raises(BuildError, match="has a grid of 6, not 8"):
        build(small(tmp_path / "other", start_from=path))


def test_variants_start_from_the_parts_and_name_those_left_out(tmp_path, no_workers, capsys):
    sizes = {"a": (30, 30, 90), "b": (30, 30, 90), "c": (100, 100, 100), "d": (20, 60, 60)}
    for name, extents in (sizes | {"e": (50, 50, 50)}).items():
        save_box(tmp_path / f"parts/{name}.stl", *extents)
    values = {"meshes": [tmp_path / "parts"], "units": "mm", "mass": None, "density": 2000.0}
    build(small(tmp_path / "set", **values, generations=0))
    parts = {o.names: o for o in open_generation(tmp_path / "set")}
    assert parts.keys() == {("a.stl", "b.stl"), ("d.stl",)}
    assert parts["d.stl",].mass == pytest.approx(2000 * 72e-6)
    assert history(tmp_path / "set")[0]["left_out"] == {
        "c.stl": "it has under min_stable confident stable grasps",
        "e.stl": "the population was full",
    }
    assert "e.stl is left out" in capsys.readouterr().err


def test_a_lone_parts_variants_fill_the_population(tmp_path, no_workers):
    save_box(tmp_path / "a.stl", 30, 30, 90)
    build(small(tmp_path / "set", meshes=[tmp_path / "a.stl"], units="mm", generations=2))
    (part,), last = open_build(tmp_path / "set")[0], open_generation(tmp_path / "set")
    assert [(o.family, o.split) for o in last] == [(part.id, part.split)] * 2
    for o in last:
        away = trimesh.proximity.closest_point_naive(part.mesh(), o.vertices)[1]
        assert away.max() < 0.003  # Its centre of mass has moved a little too.


def test_a_budget_stops_a_build_and_a_greater_one_extends_it(tmp_path, no_workers):
    build(small(tmp_path, generations=None, cpu_minutes=1e-6))
    (first,) = history(tmp_path)
    budget = first["spent"] + 0.3
    build(small(tmp_path, generations=None, cpu_minutes=budget / 60))
    spent = np.cumsum([stats["spent"] for stats in history(tmp_path)])
    assert spent[-2] < budget <= spent[-1]
    assert verify(tmp_path) == []


def test_objects_keep_their_size_in_a_build_that_starts_from_them(built, tmp_path, no_workers):
    before = open_generation(built)
    grid = len(before[0].voxels)
    assert before[0].voxel_size * grid != pytest.approx(load_settings().shapes.extent)
    build(small(tmp_path, start_from=built, grid=grid, extent=None, generations=0))
    assert {o.voxel_size for o in open_generation(tmp_path)} == {before[0].voxel_size}


def test_a_policy_is_carried_on(built, tmp_path, no_workers):
    build(small(tmp_path, method="earl", policy=built, generations=0))
    a, b = (load_arrays(next(folder.glob("checkpoint/*"))) for folder in (built, tmp_path))
    key = "weights/actor.layers.0.weight"
    assert np.array_equal(a[key], b[key])
    assert not np.array_equal(a[key], load_arrays(shipped_weights("voxels"))[key])


def test_objects_with_no_grasp_are_stored_and_reported(tmp_path, no_workers):
    lumps = {"families": ["lump"], "min_fill": 0.9, "max_fill": 1.0, "max_overlap": 1.0}
    values = {"objective": "paper", "extent": 0.4, "facets": 0, "generations": 0}
    build(small(tmp_path, **lumps | values))
    assert min(len(o.pose) for o in open_generation(tmp_path)) == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"mass": 1.2, "extent": 0.12, "min_stable": 8}, "min_stable = 8"),
        ({"max_overlap": 0.1, "population": 4}, "max_overlap = 0.1"),
    ],
)
def test_constraints_that_no_object_meets_end_with_a_message(
    changes, cause, tmp_path, no_workers, monkeypatch
):
    monkeypatch.setattr("hardgrasp.pipeline.search.rounds.FRUITLESS_DRAWS", 2)
    monkeypatch.setattr("hardgrasp.pipeline.search.rounds.FRUITLESS_ROUNDS", 1)
    with pytest.raises(BuildError, match=cause):
        build(small(tmp_path, **changes))
    build(small(tmp_path, generations=0))  # The folder is still of use.
    assert len(open_generation(tmp_path)) == 2


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"mass": 2.0, "extent": 0.06, "force": 70.0}, "denser than steel"),
        ({"genome": "variants"}, "needs meshes"),
        ({"genome": "voxels", "meshes": ["a.stl"]}, "leave genome unset"),
        ({"objects": 5, "cpu_minutes": 1.0}, "not both"),
    ],
)
def test_impossible_settings_are_refused(values, cause):
    with pytest.raises(BuildError, match=cause):
        load_settings(**values)


def test_the_time_left_is_not_judged_from_generation_0(monkeypatch):
    clock = iter([500, 530])
    shown = progress.BuildProgress(0)
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    shown.begin(0, 3, 0.25)
    shown.end(0.25, 0.5)
    shown.begin(1, 3, 0.25)
    shown.show(0.1)
    assert "left" not in shown.bar.postfix
    shown.show(0.5)
    monkeypatch.undo()
    assert shown.bar.postfix.startswith("about 02:30 left")
    shown.bar.close()


def test_the_report_stands_alone_and_keeps_text_as_text(built, tmp_path):
    page = write_report(shutil.copytree(built, tmp_path / "<script>{{ 6 * 7 }}")).read_text()
    assert "<script" not in page
    assert "&lt;script&gt;{{ 6 * 7 }}" in page
    sources = re.findall(r'src="([^"]*)"', page)
    assert len(sources) > 5
    assert all(source.startswith("data:") for source in sources)
    assert all(id_ in page for id_ in open_generation(built).ids)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_set_of_eight_has_an_object_in_each_split(seed, tmp_path, no_workers):
    build(small(tmp_path, population=8, generations=0, seed=seed, engine="fast"))
    assert sorted(Selection(tmp_path).splits) == ["test", *["train"] * 6, "validation"]
