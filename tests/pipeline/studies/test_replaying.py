"""Fresh picks, replayed in MuJoCo."""

from contextlib import nullcontext
from itertools import product

import numpy as np
import trimesh

from hardgrasp.pipeline.evaluate.picking import Picker
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.studies.replaying import Replays
from tests.pipeline.planners.scenes import BRICK, SETUP, body_of
from tests.user.planners import silent

PICKERS = Picker(Planner("silent", function=silent), SETUP), Picker(Planner("antipodal"), SETUP)


def test_planners_fail_only_where_a_grasp_exists():
    solvable, mujoco, pybullet = Replays(PICKERS, "brick", BRICK).counts(2)
    assert (solvable, *mujoco, *pybullet) == (2, 2, 0, 2, 0)
    ball = body_of(trimesh.creation.icosphere(2, 0.08))
    solvable, mujoco, _ = Replays(PICKERS, "ball", ball).counts(1)
    assert (solvable, *mujoco) == (0, 0, 0)


def test_the_grasp_that_a_planner_missed_is_tried_anew():
    replays = Replays(PICKERS[:1], "brick", BRICK)
    assert replays.other_chances() == []
    replays.counts(1)
    assert replays.other_chances() == [1]


def test_stopping_early_changes_no_verdict_and_runs_no_needless_pick(monkeypatch):
    outcomes = {"hopeless": (0, 0), "lifts": (1, 0), "fails": (1, 1)}
    for script in product(outcomes, repeat=6):
        replays, run = Replays(PICKERS[:1], "brick", BRICK), []

        def scripted(_, number, script=script, run=run):
            run.append(script[number])
            return np.array([*outcomes[script[number]], 0])[:, None]

        monkeypatch.setattr(replays, "_run", scripted)
        monkeypatch.setattr(Picker, "simulator", lambda _: nullcontext())
        fails, lifts = script.count("fails"), script.count("lifts")
        assert replays.verdict(6) == (fails >= lifts and fails + lifts >= 2, fails >= 3)
        assert run[:-1].count("fails") < 3
        assert run[:-1].count("lifts") < 4
