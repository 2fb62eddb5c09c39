"""`hardgrasp train`."""

import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import hardgrasp
from grasp_data import Selection
from grasp_data.splits import near_copies
from grasp_sim.fast.simulator import FastSimulator
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.planners import scorer
from hardgrasp.pipeline.planners.samples import LabelsUsed
from hardgrasp.pipeline.training import stored


def test_it_trains_on_the_train_split_and_tests_on_nothing_like_it(
    built, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(stored, "MOST_TESTED", 1)
    out, every = tmp_path / "new" / "w.npz", Selection(built, "all")
    assert main(["train", str(built), "--test", str(built), "--steps", "3", "--out", str(out)]) == 0
    seen = near_copies(every.read("objects/signature"), scorer.trained_on(out))
    assert seen[np.array(every.splits) == "train"].all()
    assert not seen[np.array(every.splits) == "test"].any()
    last = near_copies(Selection(built).read("objects/signature"), scorer.trained_on(out))
    said = capsys.readouterr().out
    assert f"Left out as trained on: {last.sum()}" in said
    assert "that the fast engine gave its own proposals" in said


def test_a_set_with_rough_grasps_trains_by_its_stored_labels_alone(
    tmp_path, monkeypatch, no_workers
):
    small = {"population": 2, "generations": 0, "grasps": 60, "min_stable": 1, "method": "ga"}
    made = hardgrasp.build(preset="large", objects=2, out=tmp_path / "set", **small)
    monkeypatch.setattr(stored, "MOST_TESTED", 0)
    monkeypatch.setattr(FastSimulator, "run", None)
    trained = hardgrasp.train(made.folder, out=tmp_path / "w.npz", steps=4, generations=0)
    assert trained.labels.own == 0 < trained.labels.stored <= 120
    assert scorer.load(trained.weights).weights.steps == 4


def test_fine_tuning_remembers_what_the_shipped_weights_saw(built, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "MOST_TESTED", 0)
    out = tmp_path / "w.npz"
    assert main(["train", str(built), "--fine-tune", "--steps", "1", "--out", str(out)]) == 0
    assert near_copies(scorer.trained_on(None), scorer.trained_on(out)).all()
    assert scorer.load(out).weights.steps == scorer.load(None).weights.steps + 1


@pytest.fixture
def scripted(built, tmp_path, monkeypatch):
    """The command, and a list of what happens in turn as a training runs in place of the real."""
    during = []

    def train(_, data):
        during.pop(0)()
        shutil.copy(data.weights, data.out)
        return LabelsUsed(1, 0)

    monkeypatch.setattr(scorer.Trainer, "train", train)
    monkeypatch.setattr(stored.Training, "_picks", lambda *_: None)
    return ["train", str(built), "--test", str(built), "--out", str(tmp_path / "w.npz")], during


def test_a_second_training_cannot_take_the_file_of_one_that_runs(scripted, tmp_path, capsys):
    command, during = scripted
    codes = []
    during.append(lambda: codes.append(main([*command, "--seed", "1"])))
    assert (main(command), codes) == (0, [2])
    assert "another training is making" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["w.npz"]


def test_after_ctrl_c_in_its_test_the_same_command_tests_the_same_weights(
    scripted, tmp_path, monkeypatch, capsys
):
    command, during = scripted
    during.append(lambda: None)  # A second training would find the list empty, and fail.
    with monkeypatch.context() as patch:
        patch.setattr(stored.Training, "_picks", Mock(side_effect=KeyboardInterrupt))
        assert main(command) == 130
    written = (tmp_path / "w.npz").read_bytes()
    assert main([*command, "--seed", "1"]) == 2
    assert "is not this training's" in capsys.readouterr().err
    assert main(command) == 0
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [written]
    assert main(command) == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--out", "mine.npz"], "mine.npz exists"),
        (["--out", "weights.pt"], "does not end in .npz"),
        (["--planner", "antipodal"], "takes scorer or vgn"),
        (["--planner-weights", "absent.npz"], "do not exist"),
        (["--planner-weights", "mine.npz"], "cannot read"),
        (["--steps", "0"], "steps = 0"),
        (["--test", "absent"], "absent"),
    ],
)
def test_what_cannot_be_trained_is_refused(flags, cause, built, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.npz").write_text("mine")
    assert main(["train", str(built), *flags]) == 2
    assert cause in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
