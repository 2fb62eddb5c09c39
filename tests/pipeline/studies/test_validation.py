"""Each study end to end at a tiny size; resuming; and regressions."""

import json
from importlib import import_module
from itertools import product

import numpy as np
import pytest
from PIL import Image

from earl.agent import Agent
from earl.problems.control import episode
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.runtime.arrays import load_arrays
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.studies import (
    adversarial,
    finding,
    functions,
    neuroevolution,
    rollouts,
    step_size,
)
from hardgrasp.pipeline.studies.findings import Measure
from hardgrasp.pipeline.studies.part_folders import read_parts
from hardgrasp.pipeline.studies.runs import Runs
from hardgrasp.pipeline.studies.study import RECORDED, read_results, regressions, validate
from tests.pipeline.search.small import SMALL
from tests.user import planners

CART = neuroevolution.CART


def test_functions_has_every_row_and_computes_its_verdicts(tmp_path):
    findings = functions.study(functions.Size(1, (2,), 280, 1, 1), Runs(tmp_path, in_this_process))
    runs = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("runs/*")}
    assert len(runs) >= len(functions.ROWS)
    assert all(run["spent"] <= 280 and max(np.diff(run["best"])) <= 0 for run in runs.values())
    text = "\n".join(findings.sections)
    assert all(f"| {row} |" in text for row in (*functions.ROWS, *functions.one.OUR_ABLATIONS))
    # One seed can show no difference, whatever the values.
    assert {bool(claim.holds) for claim in findings.claims if "beat" in claim.text} == {False}


def test_a_difference_needs_more_than_a_lower_median():
    assert functions._lower(np.arange(10), np.arange(10) + 6)
    assert not functions._lower(np.arange(10), np.arange(10) + 1)


def test_step_size_fills_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(step_size, "TABLE", {k: v for k, v in step_size.TABLE.items() if k[1] == 1})
    size = step_size.Size(50, 1, SMALL)
    findings = step_size.study(size, Runs(tmp_path, in_this_process))
    assert "| Sphere 1-D | 10,000 | 1.00; " in findings.sections[0]
    assert findings.measures["R2: the share of runs that fail"].values[0] < 0.3
    assert all(f"| {control} | 0." in findings.sections[-1] for control in step_size.CONTROLS)


def test_adversarial_starts_every_method_alike_and_finds_the_policy_ahead_of_chance(tmp_path):
    settings = {"population": 3, "generations": 3, "grasps": 24, "min_stable": 1}
    size = adversarial.Size(1, settings, fresh_grasps=1, strengths=(1.0,), genomes=("voxels",))
    findings = adversarial.study(size, Runs(tmp_path, in_this_process))
    runs = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("runs/*")}
    assert len(runs) == len(adversarial.METHODS)
    assert len({run["mean"][0] for run in runs.values()}) == 1
    assert len({run["mean"][-1] for run in runs.values()}) >= 4
    assert runs["voxels-earl-0"]["mean"][-1] < runs["voxels-ga-0"]["mean"][-1]
    (against_ga,) = (claim for claim in findings.claims if "figure 8" in claim.text)
    assert against_ga.holds


def test_finding_tests_each_arms_objects_and_writes_them_as_parts(tmp_path):
    settings = {"genome": "parts", "planner": f"{planners.__name__}:silent", "grasps": 8}
    settings["min_stable"] = 1
    size = finding.Size(
        1, 1e-6, 1, 1, 2, (1.0,), (1.0,), arms=tuple(finding.ARMS)[:3], settings=settings
    )
    findings = finding.study(size, Runs(tmp_path, in_this_process))
    ours = json.loads((tmp_path / "runs/earl-0.json").read_text())
    assert (ours["mujoco"], ours["confirmed"]) == ([1], 2)  # No grasp is a failure.
    assert [claim.holds for claim in findings.claims[:3]] == [True, False, False]
    assert len(read_parts(tmp_path / "objects/earl-0")) == 1


def test_earl_is_sooner_by_the_first_check_that_has_the_gas_final_figure():
    def seeds(*shares):
        return [{"mujoco": own, "checks": [0.25, 0.5, 1]} for own in shares]

    ga = seeds([0.1, 0.2, 0.25], [0.1, 0.2, 0.75])
    assert finding.saving(seeds([0.6, 0.5, 0.2], [0.2, 0.5, 0.9]), ga) == 2
    assert finding.saving(seeds([0.1, 0.1, 0.8], [0.1, 0.1, 0.1]), ga) == 0


def test_a_saving_charges_the_baseline_only_up_to_its_last_improvement():
    ga = {"mean": [0.9, 0.7, 0.5, 0.5], "sweeps": [10, 20, 30, 40]}
    assert adversarial.saving({"mean": [0.9, 0.4], "sweeps": [10, 12]}, ga, "sweeps") == 2.5
    assert adversarial.saving({"mean": [0.9, 0.6], "sweeps": [10, 12]}, ga, "sweeps") == 0


@pytest.mark.parametrize(("method", "count"), [("GA", 2), ("EARL", 1), ("CMA-ES", 1)])
def test_every_training_episode_is_counted_and_on_other_seeds(method, count, tmp_path, monkeypatch):
    played = []

    def spy(name, weights, seed, training=False, frames=None):
        played.append((seed, training))
        return episode(name, weights, seed, training, frames)

    monkeypatch.setattr(rollouts, "episode", spy)
    search = rollouts.Search(CART, 250, method, 0, count)
    result = rollouts.evolve(Runs(tmp_path, in_this_process), search)
    training = {seed for seed, is_training in played if is_training}
    assert 150 < sum(is_training for _, is_training in played) == result["spent"] <= 250
    assert min(training) >= 100
    (champion,) = tmp_path.glob("champions/*.npz")
    weights = load_arrays(champion)["weights"]
    assert np.mean([episode(CART, weights, seed) for seed in range(100)]) == result["score"]
    assert Image.open(champion.with_suffix(".gif")).n_frames > 1


@pytest.fixture
def played(monkeypatch):
    """Records each episode's seed and whether it is shaped. Only a filmed one is really played."""
    played = []

    def spy(name, weights, seed, training=False, frames=None):
        played.append((seed, training))
        return episode(name, weights, seed, training, frames) if frames is not None else weights[0]

    monkeypatch.setattr(rollouts, "episode", spy)
    return played


def test_a_search_refines_on_the_unchanged_task_and_never_on_unseen_seeds(tmp_path, played):
    search = rollouts.Search(CART, 250, "EARL", 0, refines_after=100)
    spent = rollouts.evolve(Runs(tmp_path, in_this_process), search)["spent"]
    seeds, shaped = zip(*played[:spent], strict=True)
    first_unshaped = shaped.index(False)
    assert 100 <= first_unshaped < 100 + rollouts.POPULATION
    assert not any(shaped[first_unshaped:])
    assert min(seeds) >= rollouts.UNSEEN


def test_the_policy_learns_until_a_search_refines_and_not_after(tmp_path, monkeypatch, played):
    learned_when_shaped = []
    monkeypatch.setattr(Agent, "learn", lambda *_: learned_when_shaped.append(played[-1][1]))
    search = rollouts.Search(CART, 300, "EARL", 0, refines_after=100)
    rollouts.evolve(Runs(tmp_path, in_this_process), search)
    assert set(learned_when_shaped) == {True}


def test_a_broken_search_resumes_from_its_journal(tmp_path):
    search, calls = rollouts.Search(CART, 250, "GA", 0), []

    def failing_once(function, jobs):
        calls.append(len(jobs))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return in_this_process(function, jobs)

    with pytest.raises(KeyboardInterrupt):
        rollouts.evolve(Runs(tmp_path / "broken", failing_once), search)
    resumed = rollouts.evolve(Runs(tmp_path / "broken", failing_once), search)
    broken_calls, calls[:] = calls[:], [0, 0, 0]
    whole = rollouts.evolve(Runs(tmp_path / "whole", failing_once), search)
    assert broken_calls[3:] == [0, 0, *calls[3 + 2 :]]
    assert resumed | {"seconds": 0} == whole | {"seconds": 0}


def test_a_study_resumes_and_notices_a_regression(tmp_path, monkeypatch):
    monkeypatch.setitem(neuroevolution.SIZES, "tiny", neuroevolution.Size(1, {CART: 120}))
    out = tmp_path / "out"
    first = validate("neuroevolution", "tiny", str(out), 2)
    assert first.regressions == []
    assert "CartPole-v1: EARL's champion after 120 episodes | 475 |" in first.summary.read_text()
    assert min(Image.open(plot).width for plot in first.plots) > 300
    times = {path: path.stat().st_mtime_ns for path in out.glob("runs/*")}
    assert len(times) == len(rollouts.METHODS)

    results = json.loads((out / "results.json").read_text())
    for measure in results["measures"].values():
        measure["values"][0] -= measure["slack"] + 1
    (better := tmp_path / "better.json").write_text(json.dumps(results))
    again = validate("neuroevolution", "tiny", str(out), 2, str(better))
    assert len(again.regressions) == 1
    assert "**Regressed:** CartPole" in again.summary.read_text()
    assert times == {path: path.stat().st_mtime_ns for path in out.glob("runs/*")}
    assert len(times) == len(rollouts.METHODS)


def test_what_counts_as_a_regression():
    before = {"loss": Measure([1, 2, 3], 0.5)}
    assert not regressions({"loss": Measure([0, 3.5, 9], 0.5)}, before)
    for now in ({"loss": Measure([0, 3.6, 9], 0.5)}, {"loss": Measure([np.nan], 0.5)}, {}):
        assert regressions(now, before)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *product(["functions", "neuroevolution", "step-size", "adversarial"], ["quick", "full"]),
        ("neuroevolution", "long"),
        ("finding", "full"),
        ("finding", "voxels"),
    ],
)
def test_results_ship_for_a_scheduled_run_to_compare_with(name, size):
    assert size in import_module(f"hardgrasp.pipeline.studies.{name.replace('-', '_')}").SIZES
    assert read_results(RECORDED / f"{name}-{size}.json", name, size).measures


def test_bad_input_is_refused_before_any_run(tmp_path, capsys):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(BuildError, match="is not a result"):
        validate("functions", "quick", str(tmp_path))
    with pytest.raises(BuildError, match=r"not the results\.json"):
        validate("functions", "quick", str(tmp_path / "new"), against=str(notes))
    with pytest.raises(BuildError, match="is of step-size"):
        validate("functions", "quick", against=str(RECORDED / "step-size-quick.json"))
    assert main(["validate", "functions", "--rollouts", "2"]) == 2
    assert "unless the study is neuroevolution" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [notes]
