"""Evolving objects against a planner."""

import numpy as np
import pytest

from grasp_data import open_build, verify
from grasp_data.picks import Picks
from hardgrasp.pipeline.errors import BuildError, PlannerError
from hardgrasp.pipeline.evaluate.evidence import no_evidence
from hardgrasp.pipeline.evaluate.picking import Picker
from hardgrasp.pipeline.evaluate.regret import MOST_PLACEMENTS, RegretJob, RegretTest
from hardgrasp.pipeline.evaluate.scarcity import promise
from hardgrasp.pipeline.evaluate.simulation import setup_of
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.runtime.journal import NoJournal
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.search.builder import build, open_builder
from hardgrasp.pipeline.search.genomes import shape_space
from hardgrasp.pipeline.search.objective import Objective
from hardgrasp.pipeline.search.planner_evolution import failures
from hardgrasp.pipeline.search.planner_search import HARD, hard_objects
from tests.bodies import box
from tests.grasp_sim.grasps import from_above, standing
from tests.pipeline.search.small import history, small
from tests.support import data_of
from tests.user import planners

PLANNER = f"{planners.__file__}:fragile"
PARTS = small("unused", planner="antipodal", genome="parts", mass=None, population=8)
SETUP = setup_of(PARTS.physics)
BRICK = box(0.04, 0.05, 0.09, mass=0.1)


def picker_of(plan):
    return Picker(Planner("made up", function=plan), SETUP)


def regret_of(plan, body=BRICK, down=None):
    return RegretTest(picker_of(plan), refusal_weight=0.5)(RegretJob("name", body, down))


def test_an_easy_object_costs_one_plan_and_a_hard_one_gets_more():
    easy, hard = regret_of(planners.from_above), regret_of(planners.in_the_air)
    assert (easy["plans"], easy["hardness"]) == (1, 0)
    assert (hard["plans"], hard["hardness"]) == (4, pytest.approx(4 / 6))
    undecided = regret_of(planners.silent)
    assert (undecided["plans"], undecided["hardness"]) == (MOST_PLACEMENTS, pytest.approx(0.4))


def test_failing_runners_up_raise_the_hardness_but_never_to_that_of_a_find():
    def with_runners_up(scene):
        poses, scores = planners.from_above(scene)
        poses[scores.argsort()[:-1], 2, 3] += 1
        return poses, scores + (scores == scores.max())

    assert 0.15 < regret_of(with_runners_up)["hardness"] < HARD


@pytest.mark.parametrize("body", [BRICK.weighing(5.0), BRICK.scaled(3)], ids=["heavy", "wide"])
def test_an_object_that_no_grasp_lifts_is_not_hard(body):
    found = regret_of(planners.in_the_air, body)
    assert (found["hardness"], found["solvable"]) == (0, False)


def test_a_test_starts_in_the_given_resting_pose_and_hands_on_the_worst():
    def fails_if_upright(scene):
        is_upright = scene.vertices[:, 2].max() > 0.08
        return planners.in_the_air(scene) if is_upright else planners.from_above(scene)

    assert regret_of(fails_if_upright, down=np.array([1.0, 0, 0]))["hardness"] == 0
    found = regret_of(fails_if_upright, down=np.array([0.1, 0, -1.0]))
    assert found["hardness"] > 0.15
    assert found["down"] == pytest.approx([0, 0, -1])


def test_the_screen_prefers_few_grasps_to_many_and_to_none():
    few, none = box(0.07, 0.075, 0.078).weighing(0.4), box(0.1, 0.1, 0.1).weighing(0.4)
    assert promise(few, SETUP) > promise(none, SETUP)
    assert promise(few, SETUP) > promise(BRICK.weighing(0.4), SETUP)


def test_evolution_finds_more_unlike_objects_than_random_search(monkeypatch):
    """The made-up planner fails on tiny objects, and each test counts as ten CPU seconds."""
    inherited = []

    def made_up(_, job):
        inherited.append(job.down is not None)
        hardness = 0.6 * (job.body.radius < 0.025)
        cost = {"plans": 1, "planner_seconds": 10.0, "pick_seconds": 0.0}
        seen = {"down": np.eye(3)[2], "solvable": True, "evidence": no_evidence()}
        return {"hardness": hardness} | seen | cost

    def finds(method):
        search = PARTS.replace(method=method), space, picker_of(planners.silent), in_this_process
        found, seconds = hard_objects(*search, NoJournal(), 700, 100)
        assert 700 <= seconds < 800
        return [one.genome for one in found if one.hardness >= HARD]

    monkeypatch.setattr(RegretTest, "__call__", made_up)
    space = shape_space(PARTS.shapes)
    random = finds("random")
    assert not any(inherited)
    evolved = finds("ga")
    assert any(inherited)
    assert len(evolved) > 2 * len(random) > 0
    for i in range(1, len(evolved)):
        assert space.similarities(evolved[i], np.stack(evolved[:i])).max() <= 0.75


def test_a_failure_needs_a_lost_object_a_low_chance_and_a_grasp_that_works():
    rows = [
        ("slid_out", 0.1, True),
        ("kept", 0.1, True),
        ("slid_out", 0.8, True),
        ("none", 0, False),
    ]
    own = dict(
        zip(("outcome", "chance", "solvable"), map(np.array, zip(*rows, strict=True)), strict=True)
    )
    picks = Picks.from_arrays(dict.fromkeys(Picks.__match_args__, np.zeros(4)) | own)
    assert list(failures(picks)) == [True, False, False, False]


def test_min_stable_bars_no_object_that_has_a_proven_grasp_on_a_table(
    tmp_path, no_workers, monkeypatch
):
    """After generation 0, no sweep meets the floor."""
    values = {"planner": "antipodal", "genome": "parts", "mass": None, "planner_rounds": 1}
    with open_builder(small(tmp_path, placements=1, **values)) as builder:
        builder.advance()
        monkeypatch.setattr(Objective, "score", lambda *_: np.inf)
        founders = list(builder.evolution.members)
        builder.advance()
    new = [one for one in builder.evolution.members if one not in founders]
    assert new
    assert all(builder.evolution.search.is_solvable(one.genome) for one in new)


def test_the_planners_own_best_grasp_is_run_even_if_it_is_in_the_table():
    poses = np.array([from_above(z=-0.15), from_above()])
    picker = Picker(lambda *_: (poses, [1.0, 0.5]), SETUP)
    assert picker.choose(standing((box(0.04, 0.04, 0.04), 0, 0)), 0).score == 1


def test_a_build_stores_held_out_picks_resumes_exactly_and_refuses_other_weights(
    tmp_path, no_workers
):
    (weights := tmp_path / "weights").write_text("1")
    (calls := tmp_path / "calls").touch()
    (fault := tmp_path / "break").write_text("never")
    values = {"planner": PLANNER, "planner_weights": weights, "planner_rounds": 1, "placements": 2}
    values |= {"method": "earl", "genome": "parts", "mass": None, "generations": 2}

    def run(name, **changes):
        return build(small(tmp_path / name, **values | changes)).parent

    whole = open_build(run("whole"))
    total = len(calls.read_text())
    assert total == sum(stats["picks"] for stats in history(whole.folder))
    assert whole[-1].settings["planner"] == "planners.py:fragile"
    for o in whole[-1]:
        assert o.fitness == 1 - failures(o.picks).mean()
        assert (o.stable & o.confident).any() or o.picks.solvable.any()
        assert o.parents[0] in ("", *whole[0].ids, *whole[1].ids)

    calls.write_text("")
    fault.write_text(str(total - 1))
    with pytest.raises(PlannerError, match="diverged"):
        run("broken")
    assert len(open_build(tmp_path / "broken")) == 2
    assert data_of(run("broken")) == data_of(whole.folder)
    assert len(calls.read_text()) <= total + 8  # The replayed, and the broken job's.

    run("whole", generations=None, cpu_minutes=sum(s["spent"] for s in history(whole.folder)) / 59)
    assert len(history(whole.folder)) == 4
    weights.write_text("2")
    with pytest.raises(BuildError, match="the hash of the planner's weights was"):
        run("whole")
    assert verify(whole.folder) == []
