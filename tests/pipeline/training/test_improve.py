"""Labelled scenes, and the loop of `improve`."""

import json
import shutil
import sys
from itertools import compress
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh

import hardgrasp
from grasp_data import GraspDataset, Selection
from grasp_data.records import PYBULLET
from grasp_data.splits import near_copies
from grasp_sim import PANDA
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.bench.objects import load_objects
from hardgrasp.pipeline.bench.request import request as bench_request
from hardgrasp.pipeline.errors import BuildError, PlannerError
from hardgrasp.pipeline.planners import scorer
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.planners.samples import OFFERED
from hardgrasp.pipeline.planners.scorer.network import Weights
from hardgrasp.pipeline.planners.sensor import Sensor
from hardgrasp.pipeline.planners.vgn.network import Network, load_network
from hardgrasp.pipeline.runtime.arrays import load_arrays
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.search.planner_search import PlannerSearch
from hardgrasp.pipeline.training.history import RunHistory
from hardgrasp.pipeline.training.scene_sampling import HardObjects
from tests.pipeline.planners.scenes import BRICK, lifts, resting
from tests.pipeline.planners.test_calling import PLANNERS, served
from tests.support import flags_of
from tests.user import planners

QUICK = {"rounds": 1, "scenes": 2, "labels": 64, "trials": 1, "steps": 2, "cpu_minutes": 0.001}
QUICK |= {"easy_rounds": 9, "validation_objects": 4, "placements": 1, "population": 2}
QUICK |= {"method": "ga", "grid": 8, "extent": 0.07, "min_fill": 0.1, "mass": 0.05}


def one_round(out, planner=planners.from_above, **values):
    """What its trainer is given."""
    courses = []
    searches = values.get("train_on", "evolved") == "evolved"
    unused = [] if searches else ["population", "method", "easy_share"]
    unused += ["extent", "min_fill"] * ("meshes" in values)
    values = {name: value for name, value in (QUICK | values).items() if name not in unused}
    hardgrasp.improve(planner, scripted([0], courses), out=out, **values)
    return courses[0]


def test_a_lesson_has_simulated_labels_and_says_which_engine_gave_each(tmp_path, no_workers):
    course = one_round(tmp_path, trials=3, scenes=1)
    (lesson,) = course.lessons
    assert lesson.pose.shape == (64, 4, 4)
    tried = Selection(tmp_path / "scenes").scenes[0].engine == PYBULLET
    assert (tried.sum(), tried[0], lesson.source[0]) == (3, True, OFFERED)
    poses, scores = planners.from_above(lesson.scene)
    np.testing.assert_allclose(poses[scores.argmax()], lesson.pose[0], atol=1e-6)
    again = course.marker(lesson)(lesson.pose)
    kept = [lifts(lesson.world, pose, physics=course.setup.physics) for pose in lesson.pose[tried]]
    assert kept == lesson.chance[tried].tolist()
    np.testing.assert_allclose(again["chance"][~tried], lesson.chance[~tried], atol=1e-3)
    assert GraspDataset(tmp_path / "scenes")[list(range(64))]["simulated"].all()


def test_the_scorer_goes_on_from_its_shipped_weights_in_clutter_too(tmp_path, no_workers):
    values = {"scenes": 1, "steps": 2, "trials": 2, "easy_rounds": 9, "validation_objects": 2}
    done = hardgrasp.improve("scorer", out=tmp_path, rounds=1, scene_kinds=["pile"], **values)
    shipped, last = Weights.load(scorer.SHIPPED), Weights.load(done.ledger.weights(1))
    (scene,) = Selection(tmp_path / "scenes").scenes
    assert (scene.kind, scene.simulated.tolist()) == ("pile", [True, True])
    assert {o.split for o in scene.objects} == {"train"}
    assert last.steps == shipped.steps + 2
    assert len(last.trained_on) > len(shipped.trained_on)
    assert str(tmp_path) not in (tmp_path / "scenes/manifest.json").read_text()


def test_scenes_go_to_objects_that_fail_sometimes_and_have_few_relatives():
    founders, failures = np.array([0, 0, 0, 0, 1, 2]), np.array([0.5] * 5 + [0.9])
    shares = HardObjects(np.arange(6), founders, failures).shares
    assert shares.sum() == pytest.approx(1)
    assert shares / shares[4] == pytest.approx([0.5] * 4 + [1, 0.36])


def test_it_trains_on_the_users_exact_part(tmp_path, no_workers):
    (washer := trimesh.creation.annulus(0.01, 0.02, 0.004)).export(path := tmp_path / "a.stl")
    for lesson in one_round(tmp_path / "out", meshes=[path], train_on="given").lessons:
        assert lesson.scene.mesh.volume == pytest.approx(washer.volume, rel=1e-4)
        assert lesson.scene.mesh.euler_number == 0


@pytest.mark.parametrize("train_on", ["given", "evolved"])
def test_parts_pinned_as_test_are_never_met_and_bench_knows_which_were(
    train_on, tmp_path, no_workers
):
    (parts := tmp_path / "parts").mkdir()
    sides = {"learned": (30, 30, 30), "chooses": (40, 50, 60), "secret": (10, 30, 30)}
    sides["copy"] = (7, 21, 21)
    for name, own in sides.items():
        trimesh.creation.box(own).export(parts / f"{name}.stl")
    (table := tmp_path / "parts.csv").write_text("file,split\nsecret,test\nchooses,validation\n")
    met = {}

    def watching(scene):
        """It notes which part it sees a variant of, before the training and after it."""
        cubic_mm = 1e9 * scene.mesh.volume
        part = min(sides, key=lambda name: abs(np.log(np.prod(sides[name]) / cubic_mm)))
        met.setdefault("after" if scene.weights else "before", set()).add(part)
        return planners.silent(scene) if scene.seed % 2 else planners.from_above(scene)

    reading = {"parts_table": table, "units": "mm", "grid": 6}
    values = {
        "meshes": [parts],
        "max_deformation": 0.0005,
        "easy_rounds": 0,
        "validation_objects": 2,
    }
    one_round(tmp_path / "out", watching, train_on=train_on, **reading | values)
    assert met == {"before": {"learned", "chooses"}, "after": {"chooses"}}
    assert {o.names[0].split()[-1] for o in Selection(tmp_path / "out/scenes")} == {"learned.stl"}

    flags = {"planner_weights": tmp_path / "out/rounds/0001/weights.npz", "placements": 1}
    asked = bench_request(parts, planners.silent, **reading | flags)
    objects = load_objects(
        asked.found, asked.settings.bodies, asked.settings.physics, in_this_process
    )
    (planner,) = asked.planners.values()
    seen = near_copies([o.signature for o in objects], planner.trained_on)
    assert [o.name for o in compress(objects, seen)] == ["learned.stl"]


def test_a_killed_search_goes_on_from_its_last_batch(tmp_path, no_workers, monkeypatch):
    """Each batch of children counts as one CPU second, so the budget is three of them."""
    tried, step = [], PlannerSearch.round

    def batch(search):
        tried.append(len(search.hardest()))
        if len(tried) == 3:
            raise KeyboardInterrupt
        search.batches = getattr(search, "batches", 0) + 1
        return step(search)

    monkeypatch.setattr(PlannerSearch, "round", batch)
    monkeypatch.setattr(PlannerSearch, "seconds", property(lambda search: search.batches))
    values = {"easy_rounds": 0, "cpu_minutes": 0.05, "validation_objects": 2}
    with pytest.raises(KeyboardInterrupt):
        one_round(tmp_path, **values)
    one_round(tmp_path, **values)
    assert tried == [0, 1, 3, 3]
    assert RunHistory.load(tmp_path).rounds[1].seconds["searching"] == 3


def test_evolved_scenes_show_what_the_planner_fails_and_the_control_gets_more(tmp_path, no_workers):
    def shy(scene):
        """It offers nothing for most placements."""
        return planners.silent(scene) if scene.seed % 4 else planners.from_above(scene)

    values = {"easy_rounds": 0, "easy_share": 0, "cpu_minutes": 0.01, "scenes": 4, "population": 6}
    evolved = one_round(tmp_path / "evolved", shy, **values)
    control = one_round(tmp_path / "random", shy, train_on="random", **values)
    assert len(control.lessons) > len(evolved.lessons) == 4
    ours, theirs = (RunHistory.load(tmp_path / name).rounds[1] for name in ("evolved", "random"))
    assert min(ours.failures) > 0 == len(theirs.failures) == theirs.seconds["searching"]
    assert min(ours.seconds["searching"], theirs.seconds["labelling"]) > 60 * 0.01
    families = {o.family for o in Selection(tmp_path / "evolved/scenes")}
    assert len(families) <= len(ours.failures)


def test_vgn_is_saved_for_its_authors_code_too(tmp_path, no_workers):
    unset = {name: value for name, value in QUICK.items() if name != "labels"}
    flags = flags_of(unset | {"out": tmp_path})
    assert main(["improve", "--planner", "vgn", *flags]) == 0
    assert f"adds {QUICK['scenes']} scenes," in (tmp_path / "report.html").read_text()
    (tmp_path / "report.html").unlink()
    assert main(["report", str(tmp_path)]) == 0
    assert (tmp_path / "report.html").exists()
    theirs = torch.load(tmp_path / "vgn_conv_improved.pth", weights_only=True)
    assert theirs.keys() == Network().state_dict().keys()
    torch.testing.assert_close(theirs, load_network(tmp_path / "weights.npz").state_dict())
    first, second = (load_arrays(tmp_path / f"rounds/000{i}/weights.npz") for i in (0, 1))
    assert all((first[name] != second[name]).any() for name in first)


def scripted(heights, courses):
    """A trainer whose rounds are as good as their heights: 0 is right, and 1 is far too high."""

    def train(course):
        if (height := heights[len(courses)]) is None:
            heights[len(courses)] = 0
            raise MemoryError("out of CUDA memory")
        courses.append(course)
        np.savez(course.out, height=height)

    return train


def test_a_bad_round_does_no_harm_and_a_broken_one_resumes(tmp_path, no_workers):
    courses, heights = [], [None, 1, 1]
    values = QUICK | {"out": tmp_path, "rounds": 2, "train": scripted(heights, courses)}
    with pytest.raises(PlannerError, match=r"(?s)in train.*out of CUDA memory"):
        hardgrasp.improve(planners.pupil, **values)
    taught = {path: path.stat().st_mtime_ns for path in tmp_path.glob("scenes/*.h5")}
    hardgrasp.improve(planners.pupil, **values)
    done = hardgrasp.improve(planners.pupil, **values | {"rounds": 1, "add": True})

    assert len(taught) == 1
    assert all(path.stat().st_mtime_ns == when for path, when in taught.items())
    assert [row.success > 0 for row in done.ledger.rounds] == [False, True, False, False]
    assert [len(course.lessons) for course in courses] == [n * QUICK["scenes"] for n in (1, 2, 3)]
    assert {course.fresh for course in courses} == {QUICK["scenes"]}
    assert [c.weights and c.weights.parent.name for c in courses] == [None, "0001", "0001"]
    assert (done.weights, np.load(done.weights)["height"]) == (tmp_path / "weights.npz", 0)
    assert "weights of round 1" in done.report.read_text()
    trained_on = {lesson.scene.vertices.tobytes() for lesson in courses[-1].lessons}
    assert len(trained_on) == 3 * QUICK["scenes"]

    with pytest.raises(BuildError, match=r"friction was 0\.5, now 0\.6"):
        hardgrasp.improve(planners.pupil, **values | {"friction": 0.6})
    (tmp_path / "rounds/0001/weights.npz").write_text("lost")
    with pytest.raises(BuildError, match="missing or changed"):
        hardgrasp.improve(planners.pupil, **values)


def test_a_served_planner_is_trained_by_a_command(tmp_path, no_workers):
    (script := tmp_path / "my train.py").write_text(
        "import glob, sys, numpy as np\n"
        "files = glob.glob(glob.escape(sys.argv[1]) + '/*.npz')\n"
        "np.savez(sys.argv[2], height=0, seen=sum(len(np.load(f)['pose']) for f in files))"
    )
    out, command = tmp_path / "a b; $c", f"{sys.executable} '{script}' {{lessons}} {{out}}"
    with served(tmp_path, "pupil", "--weights-folder", out) as address:
        done = hardgrasp.improve(address, planner_train=command, out=out, **QUICK)
        shutil.copy(done.weights, outside := tmp_path / "outside.npz")
        with pytest.raises(PlannerError, match="only from inside its --weights-folder"):
            Planner(address, str(outside))(Sensor(resting(BRICK), 0), PANDA)
    assert np.load(done.weights)["seen"] == QUICK["scenes"] * QUICK["labels"]
    assert RunHistory.load(out).best == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "needs a planner"),
        (["--planner", "antipodal"], "has no way to learn"),
        (["--planner", f"{PLANNERS}:silent"], "has no attribute 'train'"),
        (["--planner", "antipodal", "--planner-train", "python train.py"], "nor has {out}"),
        (["--planner", "antipodal", "--planner-train", "absent {out}"], "no program absent"),
        (["--planner", "vgn", "--planner-weights", "absent.pth"], "do not exist"),
        (["--planner", "vgn", "--validation", "absent"], "absent does not exist"),
        (["--planner", "scorer", "--train-on", "given"], "needs meshes"),
        (["--planner", "vgn", "--out", "."], "is not a result of `hardgrasp improve`"),
    ],
)
def test_what_cannot_be_improved_is_refused_at_once(flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.json").write_text(json.dumps({}))
    assert main(["improve", *flags]) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.json"]
