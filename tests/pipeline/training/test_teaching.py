"""The study of whether evolved objects teach more than random ones."""

import json

import numpy as np
import pytest

from grasp_data import Selection
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.runtime.arrays import save_arrays
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.studies import ranking_tests, teaching
from hardgrasp.pipeline.studies.runs import Runs
from hardgrasp.pipeline.studies.teaching_arms import drawn, equal_sizes, pools_of
from hardgrasp.pipeline.studies.teaching_findings import HARD, NETWORKS, ORDINARY, findings_of
from tests.support import needs_open3d


@needs_open3d
def test_its_quick_size_trains_each_arm_on_its_own_objects(tmp_path, no_workers):
    findings = teaching.study(teaching.SIZES["quick"], Runs(tmp_path, in_this_process))
    assert any(HARD in claim.text for claim in findings.claims)
    train, pools = Selection(tmp_path / "set", split="train"), pools_of(tmp_path / "set")
    assert all(train[k].family == train[k].id for k in pools["random"])
    assert all(train[k].family != train[k].id for k in pools["evolved"])
    assert [k in pools["random"] for k in drawn(pools, "mixed", 2, 0)] == [True, False]
    random, evolved = (
        json.loads((tmp_path / f"runs/{arm}-2-0.json").read_text()) for arm in ("random", "evolved")
    )
    assert random["holding"] != evolved["holding"]
    assert set(random["failures"][HARD]) == set(NETWORKS)


def test_a_set_with_few_random_objects_gives_smaller_arms_and_not_unequal_ones():
    pools = {"random": np.arange(30), "evolved": np.arange(30, 200)}
    assert equal_sizes(pools, (20, 40, 80)) == (20, 30)
    assert {len(drawn(pools, arm, 29, 0)) for arm in ("random", "evolved", "mixed")} == {29}
    with pytest.raises(BuildError, match="0 random and 170 evolved"):
        equal_sizes(pools | {"random": []}, (20,))


def test_a_ranker_fails_as_often_as_its_best_candidates(tmp_path):
    chance = np.zeros((3, ranking_tests.CANDIDATES))
    chance[:, -3:] = (1, 1, 1), (1, 0, 0.5), (1, 1, 1)
    save_arrays(tmp_path / "test.npz", {"object": np.array([4, 4, 7]), "chance": chance})
    rankers = {"last": lambda _: np.arange(chance.size), "first": lambda _: -np.arange(chance.size)}
    found = ranking_tests.failures(tmp_path / "test.npz", rankers)
    assert found == {"last": [0.25, 0], "first": [1, 1]}


def test_the_target_is_met_only_by_a_gain_on_hard_objects_with_no_loss_on_others():
    def run(hard, ordinary):
        shares = {HARD: hard, ORDINARY: ordinary}
        failures = {test: dict.fromkeys(NETWORKS, [share] * 2) for test, share in shares.items()}
        return {"objects": 9, "holding": 0.5, "seconds": 1, "failures": failures}

    ended = {("random", 9, 0): run(0.4, 0.1), ("evolved", 9, 0): run(0.2, 0.15)}
    ended |= {("mixed", 9, 0): run(0.35, 0.1)}
    controls = {test: {"no ranking": [0.5]} for test in (HARD, ORDINARY)}
    claims = findings_of(ended, controls, {HARD: 2, ORDINARY: 2}).claims
    assert [claim.holds for claim in claims] == [True, False, False, True] * 2
