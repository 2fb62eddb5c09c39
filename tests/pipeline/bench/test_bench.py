"""`hardgrasp bench`."""

import csv
import json
import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh

import hardgrasp
from grasp_data import open_generation
from grasp_data.picks import Picks
from grasp_data.splits import signature_of
from grasp_sim.replay import replay_pick
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.bench.figures import changes, interval
from hardgrasp.pipeline.bench.objects import BenchObject
from hardgrasp.pipeline.bench.result import Bench
from hardgrasp.pipeline.planners.registry import BUILT_IN
from hardgrasp.pipeline.runtime.workers import in_this_process
from tests.user import planners
from tests.user.planners import from_above

PLANNERS = Path(planners.__file__)
STORED = Path(__file__).parents[2]
SMALL = ("--units", "mm", "--grid", "6")


@pytest.fixture
def parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    trimesh.creation.box((40, 50, 60)).export("parts/=Größe, 1.stl")
    trimesh.creation.box((100, 100, 100)).export("parts/crate.obj")


@pytest.fixture
def quick(monkeypatch):
    """Jobs run in order in this process, and no page is drawn."""
    running = "hardgrasp.pipeline.bench.running"
    monkeypatch.setattr(f"{running}.local_workers", lambda _: nullcontext(in_this_process))
    monkeypatch.setattr("hardgrasp.pipeline.bench.report.write_report", lambda *_: Path())


def bench(*names, out="out", placements=8, flags=()):
    named = [f"--planner={PLANNERS}:{name}" for name in names]
    return main(
        ["bench", "parts", *named, *SMALL, f"--out={out}", f"--placements={placements}", *flags]
    )


def rows(out="out"):
    with Path(out, "picks.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def results(out="out"):
    return list(json.loads(Path(out, "bench.json").read_text())["results"].values())


def made_up(kept):
    poses, yes = np.zeros((len(kept), 4, 4)), np.ones(len(kept), bool)
    arrays = dict.fromkeys(("score", "offered", "solvable", "visible", "seed", "views"), yes)
    arrays |= dict.fromkeys(("placement", "pose", "solution"), poses)
    return Picks.from_arrays(arrays | {"outcome": np.where(kept, "kept", "slid_out")})


def test_planners_stand_side_by_side_on_the_same_placements(parts, no_workers, capsys):
    assert bench("from_above", "silent", placements=3) == 0
    columns = "object", "result", "solvable", "chance"
    assert [tuple(map(row.get, columns)) for row in rows()[::3]] == [
        ("'=Größe, 1.stl", "kept", "1", "1.0"),
        ("crate.obj", "collides", "0", "0.0"),
        ("'=Größe, 1.stl", "none", "1", "0.0"),
        ("crate.obj", "none", "0", "0.0"),
    ]
    assert [row["placement"] for row in rows()] == list("012") * 4
    stored = Bench.load(Path("out"))
    (first, _), (second, _) = stored.picks.values()
    np.testing.assert_equal(first.placement, second.placement)
    assert np.linalg.norm(first.placement[:, :2, 3], axis=1).mean() > 0.01
    assert np.isnan(stored.objects[1].difficulty)
    names = "success", "regret", "read_mesh", "views", "trained_on"
    found = [tuple(map(own.get, names)) for own in results()]
    assert found == [(0.5, 0, False, 1, None), (0, 0.5, False, 0, None)]
    assert "2 objects of 120 g to 1,000 g" in capsys.readouterr().out
    assert [row["mass"] for row in rows()[:6:3]] == ["0.12", "1.0"]


def test_the_planners_best_grasp_is_run_even_if_it_touches_on_its_way_in(parts, quick):
    def too_deep_or_free(scene):
        poses, scores = from_above(scene)
        poses = poses[[scores.argmax()] * 2]
        poses[0, 2, 3] -= 0.05
        return poses, [1, 0.5]

    for choice, wanted in ((None, ("kept", "1", "1.0")), ("free", ("kept", "0", "0.5"))):
        flags = {"units": "mm", "placements": 1, "choice": choice, "out": str(choice)}
        hardgrasp.bench("parts/=Größe, 1.stl", too_deep_or_free, **flags)
        assert tuple(map(rows(str(choice))[0].get, ("result", "collides", "score"))) == wanted


def test_a_planner_whose_best_grasp_is_in_the_table_lifts_nothing(parts, quick):
    def blind(scene):
        poses, scores = from_above(scene)
        poses[0, :3, 3], scores[0] = (0.2, 0, 0), 2
        return poses, scores

    hardgrasp.bench("parts/=Größe, 1.stl", blind, units="mm", placements=2, out="out")
    assert results()[0]["success"] == 0
    assert Bench.load(Path("out")).settings["choice"] == "best"


def test_without_an_out_each_benchmark_has_its_own_folder_and_returns_to_it(parts, quick):
    def folder_of(placements, **flags):
        flags |= {"units": "mm", "grid": 6, "placements": placements}
        return hardgrasp.bench("parts/crate.obj", planners.silent, **flags).bench.folder.name

    assert [folder_of(count) for count in (1, 2, 1)] == ["default", "default-2", "default"]
    assert folder_of(1, against="data/bench/default") == "default-3"
    assert [len(rows(f"data/bench/{name}")) for name in ("default", "default-2")] == [1, 2]


def test_a_plate_under_15_mm_counts_towards_regret(parts, quick):
    trimesh.creation.box((40, 50, 10)).export("plate.stl")
    hardgrasp.bench("plate.stl", planners.silent, units="mm", placements=2, out="out")
    assert results()[0]["regret"] == 1


@pytest.mark.parametrize(("checkpoint", "calls", "result"), [("good", 4, "kept"), ("", 10, "none")])
def test_a_broken_run_resumes_unless_the_planner_has_changed(
    parts, quick, capsys, checkpoint, calls, result
):
    Path("checkpoint").write_text("good")
    Path("break").write_text("5")
    assert bench("by_its_checkpoint", placements=3) == 2
    assert "ArithmeticError: diverged" in capsys.readouterr().err
    assert not Path("out/picks.csv").exists()
    for name, text in {"calls": "", "break": "", "checkpoint": checkpoint}.items():
        Path(name).write_text(text)
    assert bench("by_its_checkpoint", placements=3) == 0
    # There are 6 picks. One call checks a stored pick, and three more follow if it differs.
    assert len(Path("calls").read_text()) == calls
    assert [row["result"] for row in rows()[:3]] == [result] * 3


def test_a_finished_benchmark_of_a_users_planner_is_neither_reused_nor_lost(parts, quick, capsys):
    Path("checkpoint").write_text("good")
    Path("break").write_text("")
    Path("parts/crate.obj").unlink()
    assert bench("by_its_checkpoint", out="good") == 0
    shutil.copytree("good", "out")
    Path("checkpoint").write_text("bad")
    assert bench("by_its_checkpoint", flags=("--against", "good/picks.csv")) == 1
    said = capsys.readouterr().err
    assert "lifts in 0% of 8 picks" in said
    assert "out/earlier/1" in said
    assert (results()[0]["success"], results("out/earlier/1")[0]["success"]) == (0, 1)
    assert Bench.load(Path("out/earlier/1")).objects[0].body.mass == pytest.approx(0.12)

    assert bench("silent", out="good") == bench("by_its_checkpoint", out="good", placements=2) == 2
    assert "placements was 8, now 2" in capsys.readouterr().err
    assert rows("good") == rows("out/earlier/1")
    for flags in (("--mass", "1"), ("--views", "1"), ("--scene", "pile")):
        assert bench("silent", out="other", placements=20, flags=("--against", "good", *flags)) == 2
        assert f"it has another {flags[0][2:]}" in capsys.readouterr().err


def test_a_built_in_planner_is_reused_and_says_what_it_was_trained_on(parts, quick, monkeypatch):
    larger = trimesh.creation.box((8, 10, 12)).subdivide()
    seen = signature_of(larger.vertices, larger.faces)[None]
    ours = replace(BUILT_IN["antipodal"], load=lambda _: planners.silent, trained_on=lambda _: seen)
    monkeypatch.setitem(BUILT_IN, "ours", ours)
    flags = {"units": "mm", "placements": 1, "out": "out"}
    assert hardgrasp.bench("parts", "ours", **flags).bench.trained_on == {"ours": 1}
    written = Path("out/picks.csv").stat().st_mtime_ns
    again = hardgrasp.bench("parts", "ours", **flags).bench
    assert (again.trained_on, again.trained_objects) == ({"ours": 1}, {"ours": ["=Größe, 1.stl"]})
    assert Path("out/picks.csv").stat().st_mtime_ns == written

    trimesh.creation.box((20, 25, 30)).export("parts/half.stl")
    Path("parts/crate.obj").unlink()
    packed = hardgrasp.bench("parts", "ours", units="mm", scene="packed", scenes=1, per_scene=1)
    ((row,),) = (done.objects for done in packed.bench.rounds["ours"])
    assert packed.bench.trained_objects == {"ours": [packed.bench.objects[row].name]}
    assert packed.bench.trained_on == {"ours": 1}  # Both are near-copies, and one is in no scene.


def test_a_split_is_chosen_and_copies_share_it(parts, quick, capsys):
    trimesh.creation.box((20, 25, 30)).export("parts/half.stl")
    Path("table.csv").write_text("file,split\nhalf.stl,test\ncrate.obj,train\n")
    flags = ("--parts-table", "table.csv", "--split")
    assert bench("silent", placements=1, flags=(*flags, "test")) == 0
    assert [row["object"] for row in rows()] == ["'=Größe, 1.stl", "half.stl"]
    assert bench("silent", out="other", flags=(*flags, "validation")) == 2
    assert "there are 2 in test, 1 in train" in capsys.readouterr().err


def test_no_absolute_path_of_a_set_is_stored(parts, quick, tmp_path, monkeypatch):
    for name in ("a", "b"):
        shutil.copytree("parts", tmp_path / name / "parts")
    monkeypatch.chdir("parts")
    sets = [tmp_path / name / "parts" for name in ("a", "b")]
    hardgrasp.bench(sets, planners.silent, units="mm", grid=6, placements=1, out="out")
    assert {row["set"] for row in rows()} == {"a/parts", "b/parts"}
    assert len({row["object"] for row in rows()}) == 4
    assert (
        str(tmp_path) not in Path("out/picks.csv").read_text() + Path("out/bench.json").read_text()
    )


def test_reading_the_mesh_and_a_wrong_frame_are_named(parts, no_workers, capsys):
    assert bench("wrong_frame", placements=3) == 0
    assert "The likely cause is the" in capsys.readouterr().err
    assert results()[0]["read_mesh"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("parts --planner vgn", "needs --planner-weights"),
        ("parts --planner best", "module:function, file.py:function"),
        ("parts --planner absent.py:plan", "absent.py does not exist"),
        ("parts --planner json:absent", "has no attribute 'absent'"),
        ("absent --planner antipodal", "absent does not exist"),
        ("parts --planner antipodal", "--units mm makes it"),
        ("parts --planner antipodal --out parts", "is not a result"),
        ("parts --planner antipodal --against parts", "is not a result"),
        ("parts --planner antipodal --noise 1", "noise = 1.0"),
        ("parts --planner antipodal --scenes 5", "unless scene is packed, pile or bin"),
        ("parts --planner antipodal --scene pile --per-scene 51", "less than or equal to 50"),
        ("parts --planner antipodal --scene bin --bin-size 300 200 100", "is in metres"),
        ("parts --planner antipodal --physics vgn --friction 0.5", "has its own friction"),
        (
            "parts --planner antipodal --units mm --scene bin --bin-size 0.3 0.08 0.1",
            "crate.obj is 100 by 100 mm, too big for a bin of 300 by 80 mm",
        ),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(parts, quick, capsys, arguments, cause):
    assert main(["bench", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["parts"]


def test_builds_of_old_formats_keep_their_mass_and_mujoco_agrees(tmp_path, quick):
    sets = [STORED / "format_1/build/gen_0000.h5", STORED / "format_2/build"]
    done = hardgrasp.bench(sets, from_above, out=tmp_path, placements=3).bench
    masses = [o.mass for place in sets for o in open_generation(place)]
    assert [o.body.mass for o in done.objects] == masses
    ((name, row),), setup = done.picks.items(), done.setup
    agreed = [
        replay_pick(done.scene(name, i, k), pose, setup.gripper, setup.physics)
        == (outcome == "kept")
        for i, picks in enumerate(row)
        for k, (pose, outcome) in enumerate(
            zip(picks.placement @ picks.pose, picks.outcome, strict=True)
        )
    ]
    assert np.mean(agreed) > 0.8


def test_a_benchmark_of_the_first_version_opens():
    old = Bench.load(STORED / "format_2/bench")
    ((name, row),), table = old.picks.items(), rows(old.folder)
    assert Picks.joined(row).result.tolist() == [line["result"] for line in table]
    assert old.sensor(name, 0, 0).answer(row[0].views[0].splitlines()[0])["points"].size
    assert old.options.attempts.choice == "free"  # The default when it was made.


def test_a_damaged_build_is_refused(tmp_path):
    file = shutil.copytree(STORED / "format_2/build", tmp_path / "build") / "gen_0001.h5"
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    with pytest.raises(hardgrasp.DataError, match="damaged"):
        hardgrasp.bench(file.parent, "antipodal", out=tmp_path / "out")


def test_the_interval_is_over_objects_and_covers_the_truth():
    rng = np.random.default_rng(0)
    sets = [[made_up(rng.random(20) < p) for p in rng.beta(0.6, 0.6, 12)] for _ in range(200)]
    assert np.mean([low <= 0.5 <= high for low, high in map(interval, sets)]) > 0.92
    assert interval([made_up(np.ones(10, bool))] * 2)[0] == pytest.approx(0.839, abs=1e-3)


@pytest.mark.parametrize("seed", [0, 1])
def test_noise_is_seldom_a_regression_and_a_loss_of_twenty_points_is(seed):
    rng, objects = (
        np.random.default_rng(0),
        [BenchObject(str(i), "", "", None, 0) for i in range(20)],
    )

    def result(success):
        picks = [made_up(rng.random(20) < success) for _ in objects]
        return Bench(Path(), {"seed": 0}, objects, {"mine": picks})

    def alarms(success):
        later = (replace(result(success), settings={"seed": seed}) for _ in range(100))
        return sum(changes(now, result(0.7))[0].regressed for now in later)

    assert alarms(0.7) <= 3
    assert alarms(0.5) >= 97
