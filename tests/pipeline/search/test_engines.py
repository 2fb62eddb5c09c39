"""Which engine gives which label in a build, and the audit of the fast one."""

import math
from dataclasses import replace

import numpy as np
import pytest

from grasp_data import open_build
from grasp_data.records import ENGINES, NOT_AUDITED
from grasp_sim import Outcome
from grasp_sim.simulator import Simulator
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.evaluate.audit import Audit
from hardgrasp.pipeline.evaluate.replays import replay, stored_setup
from hardgrasp.pipeline.evaluate.sweeper import Sweeper
from hardgrasp.pipeline.search.builder import build
from tests.pipeline.search.small import history, small


@pytest.fixture
def in_pybullet(monkeypatch):
    """A list that gets the number of trials in each of PyBullet's batches."""
    counts, run = [], Simulator.run
    monkeypatch.setattr(Simulator, "run", lambda *a, **k: counts.append(len(a[2])) or run(*a, **k))
    return counts


def names(numbers):
    return {ENGINES[number] for number in numbers}


def test_pybullet_sweeps_only_the_objects_that_are_stored(tmp_path, no_workers, in_pybullet):
    build(small(tmp_path, generations=3, chance_trials=2, mass=0.4, min_stable=0))
    stored = {o.id: o for generation in open_build(tmp_path) for o in generation}
    assert sum(stats["sweeps"] for stats in history(tmp_path)) > len(stored)
    assert sum(in_pybullet) == sum(len(o.pose) for o in stored.values())
    for o in stored.values():
        assert (names(o.engine), names(o.chance_engine)) == ({"pybullet"}, {"fast"})
        assert (set(o.trials), set(o.audit)) == ({2}, {NOT_AUDITED})
    assert "audit" not in history(tmp_path)[-1]


def test_it_is_spared_an_islands_earlier_generations(tmp_path, no_workers, in_pybullet):
    build(small(tmp_path, objects=2, generations=3, islands_at_once=1))
    stored = open_build(tmp_path)[-1]
    assert sum(in_pybullet) == len(stored.read("grasps/engine"))
    assert names(stored.read("grasps/engine")) == {"pybullet"}


def test_an_object_that_pybullet_does_not_bear_out_is_not_stored(tmp_path, no_workers, monkeypatch):
    confirm, refused = Sweeper.confirm, []

    def refusing_the_first(self, job):
        done = confirm(self, job)
        refused.append(job[0].voxels)
        return replace(done, fitness=math.inf) if len(refused) == 1 else done

    monkeypatch.setattr(Sweeper, "confirm", refusing_the_first)
    build(small(tmp_path, generations=0))
    (stored,) = open_build(tmp_path)
    assert (len(stored), len(refused)) == (2, 3)
    assert not any(np.array_equal(o.voxels, refused[0]) for o in stored)


def test_a_set_from_the_fast_engine_holds_its_audit(tmp_path, no_workers, in_pybullet):
    build(small(tmp_path, generations=0, engine="fast", grasps=16, mass=0.5))
    (stored,) = open_build(tmp_path)
    audit, kept = stored.read("grasps/audit"), stored.read("grasps/kept")
    assert names(stored.read("grasps/engine")) == {"fast"}
    assert sum(in_pybullet) == (audit != NOT_AUDITED).sum() == 8
    assert history(tmp_path)[0]["audit"] == {"grasps": 8, "agreed": (audit == kept).sum()}
    o, setup = stored[0], stored_setup(stored)
    assert [replay(o, setup, i).outcome for i in range(16)] == list(map(Outcome, o.outcome))
    assert sum(in_pybullet) == 8


def test_a_poor_audit_stops_the_run(tmp_path, no_workers, monkeypatch):
    run = Simulator.run

    def contrary(*arguments, **options):
        trials = run(*arguments, **options)
        trials.kept = ~trials.kept
        return trials

    monkeypatch.setattr(Simulator, "run", contrary)
    with pytest.raises(BuildError, match=r"on only \d of 8 audited grasps.*--engine pybullet"):
        build(small(tmp_path, engine="fast"))
    assert not list(tmp_path.glob("*.h5"))


def test_bad_luck_does_not():
    for audit in (Audit(), Audit(4, 1), Audit(64, 45), Audit(10_000, 8_000)):
        audit.check()
    with pytest.raises(BuildError):
        Audit(10_000, 7_800).check()
