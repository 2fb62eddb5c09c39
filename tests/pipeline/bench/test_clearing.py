"""`hardgrasp bench --scene`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh

import hardgrasp
from grasp_sim import PANDA
from grasp_sim.client import SimulationError
from grasp_sim.replay import replay_pick
from grasp_sim.simulator import Simulator
from hardgrasp.pipeline.bench.figures import changes
from hardgrasp.pipeline.bench.result import Bench
from hardgrasp.pipeline.bench.targets import aimed_at
from tests.pipeline.bench.test_bench import PLANNERS, made_up, results, rows
from tests.pipeline.bench.test_bench import quick as quick
from tests.pipeline.planners.scenes import BRICK, resting
from tests.user.planners import above, in_the_air, silent, topmost


@pytest.fixture(autouse=True)
def bricks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    trimesh.creation.box((0.03, 0.04, 0.05)).export("parts/brick.stl")
    trimesh.creation.box((0.025, 0.025, 0.06)).export("parts/post.stl")


def cleared(planner, scene="packed", **flags):
    flags = {"scenes": 1, "per_scene": 3, "out": "out"} | flags
    return hardgrasp.bench("parts", planner, scene=scene, **flags)


def test_a_bin_is_cleared_on_a_real_worker_and_mujoco_agrees():
    cleared(f"{PLANNERS}:topmost", "bin", scenes=2, workers=1, bin_size=(0.3, 0.3, 0.03))
    (own,), table, stored = results(), rows(), Bench.load(Path("out"))
    kept = [row for row in table if row["result"] == "kept"]
    assert own["present"] == 6
    assert own["cleared"] == len(kept) / 6 >= 5 / 6
    assert own["success"] == len(kept) / len(table)
    assert [(row["scene"], row["attempt"], row["present"]) for row in table[:2]] == [
        ("0", "0", "3"),
        ("0", "1", "2"),
    ]
    assert {row["object"] for row in kept} == {"brick.stl", "post.stl"}

    ((name, (picks, _)),), setup = stored.picks.items(), stored.setup
    for k, pose in enumerate(picks.pose):
        scene = stored.scene(name, 0, k)
        assert len(scene.walls) == 4
        lifts = replay_pick(scene, pose, setup.gripper, setup.physics)
        assert lifts == (picks.outcome[k] == "kept")


def test_a_failed_attempt_names_its_object_and_whether_any_grasp_lifts_that(quick, monkeypatch):
    monkeypatch.setattr("hardgrasp.pipeline.bench.targets.RESTING_POSES", 1)
    Path("table.csv").write_text("file,mass (kg)\nbrick.stl,0.1\npost.stl,0.9\n")
    flags = {"parts_table": "table.csv", "force": 5, "per_scene": 2, "failures": 1}
    cleared([topmost, in_the_air], **flags)
    columns = "result", "object", "mass", "liftable"
    found = [tuple(map(row.get, columns)) for row in rows()]
    assert found == [("dropped", "post.stl", "0.9", "0"), ("dropped", "", "", "")]

    stored = Bench.load(Path("out"))
    (name, (done,)), _ = stored.rounds.items()
    assert stored.target_of(name, 0, 0) == ("post.stl", 0.9, False)
    names = [stored.objects[row].name for row in done.objects]
    assert dict(zip(names, done.liftable, strict=True)) == {"brick.stl": True, "post.stl": False}


def test_a_grasp_that_closes_on_nothing_was_aimed_at_the_body_nearest_to_it():
    scene = resting(BRICK, x=-0.1).adding(BRICK, resting(BRICK, x=0.1).poses[0])
    for x, height, body in ((0.1, 0.05, 1), (0.1, 0.1, 1), (-0.1, 0.1, 0), (0, 0.1, -1)):
        (pose,) = above(np.array([[x, 0, height]]), PANDA.pad_depth, turns=[0])
        assert aimed_at(scene, PANDA, pose) == body


def test_walls_stop_the_palm(quick):
    cleared(topmost, "bin", per_scene=1, bin_size=(0.12, 0.12, 0.12))
    assert [row["result"] for row in rows()] == ["collides"] * 2


@pytest.mark.parametrize(("physics", "success"), [("hardgrasp", 0.5), ("vgn", 1)])
def test_offering_no_grasp_ends_a_round_and_is_counted_both_ways(quick, physics, success):
    def once(scene):
        seen = scene.depth((0, 0, 0.6), width=80, height=80, focal=150).instances
        return topmost(scene) if seen.max() == 2 else silent(scene)

    done = cleared(once, per_scene=2, physics=physics).bench
    assert [row["result"] for row in rows()] == ["kept", "none"]
    names = "success", "success_over_plans", "success_over_attempts", "cleared"
    assert [results()[0][name] for name in names] == [success, 0.5, 1, 0.5]
    assert done.setup.physics.friction == (1 if physics == "vgn" else 0.5)
    assert json.loads(Path("out/bench.json").read_text())["settings"]["physics"] == physics


def test_failures_in_a_row_end_a_round_and_planners_meet_the_same_scenes(quick):
    done = cleared([in_the_air, silent], "pile").bench
    assert [row["outcome"] for row in rows()] == ["misses", "misses", "none"]
    (first,), (second,) = done.rounds.values()
    np.testing.assert_equal(first.poses[0], second.poses[0])
    cleared(in_the_air, failures=3, out="patient")
    assert len(rows("patient")) == 3


def test_a_body_thrown_out_is_lost_and_not_cleared(quick, monkeypatch):
    def throwing(self, scene, pose, pick=Simulator.pick):
        done = pick(self, scene, pose)
        done.scene.poses[np.arange(len(scene.bodies)) != done.body, 0, 3] += 0.5
        return done

    monkeypatch.setattr(Simulator, "pick", throwing)
    cleared(topmost, per_scene=2)
    assert [(row["result"], row["lost"]) for row in rows()] == [("kept", "1")]
    assert (results()[0]["cleared"], results()[0]["lost"]) == (0.5, 1)


def test_a_diverged_solver_is_never_a_success(quick, monkeypatch):
    def diverging(self, scene, seconds, settle=Simulator.settle):
        if len(scene.bodies) == 1:
            raise SimulationError
        return settle(self, scene, seconds)

    monkeypatch.setattr(Simulator, "settle", diverging)
    cleared(topmost, per_scene=2)
    assert [row["outcome"] for row in rows()] == ["diverged"] * 2
    assert [results()[0][name] for name in ("success", "cleared", "diverged")] == [0, 0, 2]


def test_a_regression_is_judged_over_scenes(quick):
    one, rng = cleared(silent).bench, np.random.default_rng(0)
    ((done,),) = one.rounds.values()

    def result(mean):
        """A scene goes well or badly as a whole, so its picks are not independent."""
        picks = [made_up(rng.random(3) < p) for p in rng.beta(mean, 1 - mean, 60)]
        return replace(one, picks={"mine": picks}, rounds={"mine": [done] * 60})

    def alarms(mean):
        return sum(any(c.regressed for c in changes(result(mean), result(0.8))) for _ in range(60))

    assert alarms(0.8) <= 2
    assert alarms(0.45) >= 55
