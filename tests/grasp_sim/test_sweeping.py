"""A sweep's labels and chances, and the search for a grasp that solves a placement."""

from dataclasses import replace

import numpy as np
import pytest

from grasp_sim import PANDA, Outcome, Scene, predict_tally
from grasp_sim.chance import chances
from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.labels import NOT_AUDITED
from grasp_sim.replay import replay_pick
from grasp_sim.simulator import Simulator
from grasp_sim.solving import PATIENCE, SOLVED, is_likely, solution
from grasp_sim.sweeping import LEAST_AUDITED, draft, sweep
from grasp_sim.table import Hull
from grasp_sim.trial import EngineId
from tests.bodies import SETUP, bolt, box, cone, washer

BAR = box(0.02, 0.03, 0.15, mass=0.8)
"""It is heavy enough that a grasp far from its middle always fails."""
ON_TABLE = replace(SETUP, on_table=True, grasps=32)


@pytest.fixture(scope="module")
def swept():
    return sweep(BAR, ON_TABLE)


def test_pybullet_gives_every_kept_and_the_fast_engine_every_chance(swept):
    labels = swept.labels
    assert set(labels.engine) == {EngineId.PYBULLET}
    assert set(labels.chance_engine) == {EngineId.FAST}
    assert set(labels.audit) == {NOT_AUDITED}
    assert set(labels.trials) == {4, 8}
    assert set(labels.chance[labels.trials == 4]) == {0}
    assert swept.trials == 2 * 32 + labels.trials.sum()
    assert labels.tally.holding == pytest.approx(labels.chance.sum())


def test_on_the_fast_engine_pybullet_audits_a_sample(swept):
    fast, reference = sweep(BAR, replace(ON_TABLE, engine="fast")).labels, swept.labels
    audited = fast.audit != NOT_AUDITED
    assert (set(fast.engine), audited.sum()) == ({EngineId.FAST}, LEAST_AUDITED)
    assert np.array_equal(fast.audit[audited], reference.kept[audited])
    assert np.array_equal(fast.chance, reference.chance)


def test_with_no_perturbed_trials_a_chance_is_the_exact_trials():
    labels = sweep(BAR, replace(ON_TABLE, grasps=12, chance_trials=0)).labels
    assert 0 < labels.kept.mean() < 1
    assert np.array_equal(labels.chance, labels.kept)
    assert (set(labels.trials), set(labels.chance_engine)) == ({0}, {EngineId.PYBULLET})


def test_a_grasp_on_which_a_solver_diverges_is_left_out(monkeypatch):
    run = FastSimulator.run

    def diverging_on_the_first(*arguments, **options):
        trials = run(*arguments, **options)
        trials.outcome[0], trials.kept[0] = Outcome.DIVERGED, False
        return trials

    setup = replace(SETUP, grasps=8, chance_trials=0)
    whole = draft(BAR, setup).labels
    monkeypatch.setattr(FastSimulator, "run", diverging_on_the_first)
    assert np.array_equal(draft(BAR, setup).labels.pose, whole.pose[1:])


def fresh_chances(body, labels):
    """Each grasp's chance in PyBullet, under other errors than the stored chance's."""
    with Simulator(PANDA, SETUP.physics) as simulator:
        for pose, placement in zip(labels.pose, labels.resting_poses[labels.resting], strict=True):
            moved = placement @ pose
            moved[0, 3] += 3e-5  # So that it draws other errors.
            yield chances(simulator, Scene.of(body, placement), moved[None], 4).chance[0]


def test_a_chance_foretells_fresh_trials_better_than_the_label_does(solids):
    rows = []
    for body in (solid.body for solid in solids):
        labels = sweep(body, replace(ON_TABLE, grasps=12)).labels
        rows += zip(labels.kept, labels.chance, fresh_chances(body, labels), strict=True)
    kept, chance, fresh = np.transpose(rows)
    assert 0.2 < fresh.mean() < 0.9
    assert np.mean((chance - fresh) ** 2) < np.mean((kept - fresh) ** 2)


def test_a_heavy_bars_chances_are_too_high_by_no_more_than_the_manual_says(swept):
    fresh = list(fresh_chances(BAR, swept.labels))
    assert np.corrcoef(swept.labels.chance, fresh)[0, 1] > 0.7
    assert swept.labels.chance.mean() - np.mean(fresh) < 0.25


@pytest.mark.parametrize("engine", ["pybullet", "fast"])
def test_labels_on_a_table_agree_with_mujoco(solids, engine):
    ours, theirs = [], []
    for body in (solid.body for solid in solids):
        labels = sweep(body, replace(ON_TABLE, grasps=12, chance_trials=0, engine=engine)).labels
        for pose, placement in zip(labels.pose, labels.resting_poses[labels.resting], strict=True):
            scene = Scene.of(body, placement)
            theirs.append(replay_pick(scene, placement @ pose, PANDA, SETUP.physics, step=0.001))
        ours += labels.kept.tolist()
    assert 0.2 < np.mean(theirs) < 0.9
    assert np.mean(np.equal(ours, theirs)) >= 0.85


def test_a_bodys_own_friction_reaches_its_margins_and_its_trials():
    setup = replace(SETUP, grasps=8, chance_trials=0)
    labels = sweep(replace(box(0.03, 0.03, 0.03), friction=0.05), setup).labels
    assert not labels.kept.any()
    assert labels.margin.max() < 1
    assert labels.chance.max() < 0.3


@pytest.mark.parametrize(
    ("body", "down", "least", "solved"),
    [
        (bolt(), (1, 0, 0), 0.75, True),
        (washer(), (0, 0, -1), 0, True),
        (box(0.03, 0.03, 0.03, mass=3), (0, 0, -1), 0, False),  # Too heavy.
        (cone(0.03, 0.025), (0, 0, -1), 0, False),  # Too flat.
        (box(0.09, 0.09, 0.01), (0, 0, -1), 0, False),  # Too wide.
    ],
)
def test_a_placement_is_solved_if_a_grasp_lifts_the_body(body, down, least, solved):
    placement = Hull(body).settle(np.array(down, float))
    pose = solution(body, SETUP, placement, least)
    assert (pose is not None) == solved
    with Simulator(PANDA, SETUP.physics) as simulator:
        assert not solved or simulator.pick(Scene.of(body, placement), placement @ pose).kept


def test_only_a_thorough_search_goes_on_at_a_hopeless_placement(monkeypatch):
    body, spent, run = box(0.03, 0.03, 0.03, mass=3), [], FastSimulator.run
    placement = Hull(body).settle(np.array([0.0, 0, -1]))
    monkeypatch.setattr(FastSimulator, "run", lambda *a: spent.append(len(a[2])) or run(*a))
    assert solution(body, SETUP, placement, thorough=False) is None
    assert 32 <= sum(spent) <= 64
    assert solution(body, SETUP, placement) is None
    assert sum(spent) > 400


@pytest.mark.parametrize(("chance", "least", "most"), [(0.5, 0, 0.01), (0.95, 0.99, 1)])
def test_the_best_of_many_grasps_does_not_pass_by_luck(chance, least, most):
    placements = np.random.default_rng(0).random((400, 27, PATIENCE)) < chance
    solved = [any(is_likely(trials, SOLVED) for trials in grasps) for grasps in placements]
    assert least <= np.mean(solved) <= most


@pytest.mark.parametrize("on_table", [False, True])
def test_the_screen_estimates_the_mean_chance(solids, on_table):
    setup, errors = replace(SETUP, on_table=on_table, grasps=100), []
    for solid in solids[:3]:
        true, predicted = draft(solid.body, setup).labels.tally, predict_tally(solid, setup)
        assert predicted.reachable == pytest.approx(true.reachable)
        errors.append((predicted.holding - true.holding) / true.reachable)
    assert np.abs(errors).mean() < 0.12


def test_a_sweep_gives_up_on_a_clear_loser_only():
    cube, setup = box(0.03, 0.03, 0.03, mass=0.1), replace(ON_TABLE, grasps=40, chance_trials=0)
    assert sweep(cube, setup, lambda best: best.holding > 20).trials == 32
    assert sweep(cube, setup, lambda best: best.holding > 39.9).labels
