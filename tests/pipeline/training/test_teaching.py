"""The study of whether evolved objects teach more than random ones."""

import json

from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.studies import teaching
from hardgrasp.pipeline.studies.runs import Runs
from hardgrasp.pipeline.training.history import RunHistory


def test_its_quick_size_trains_each_arm_and_tests_each_kind_of_object(tmp_path):
    findings = teaching.study(teaching.SIZES["quick"], Runs(tmp_path, in_this_process))
    assert len(findings.claims) == 4
    for genome in teaching.CONTROLS:
        ours, theirs = (
            RunHistory.load(tmp_path / f"{genome}-0-{a}") for a in ("evolved", "control")
        )
        assert ours.rounds[0].hash == theirs.rounds[0].hash
        assert ours.rounds[0].hash not in (ours.rounds[1].hash, theirs.rounds[1].hash)
        # So short a search may find nothing, and both then train on the same random objects.
        assert ours.rounds[1].hash != theirs.rounds[1].hash or not ours.rounds[1].failures
        assert ours.rounds[1].seconds["searching"] > 0 == theirs.rounds[1].seconds["searching"]
        run = json.loads((tmp_path / f"runs/{genome}-0.json").read_text())
        assert run["minutes"][1] >= run["minutes"][0]
        rows = [row for rows in run["tests"].values() for row in rows]
        assert all(picks >= max(failed) for picks, *failed in rows)
        assert sum(picks for picks, *_ in rows) > 0
