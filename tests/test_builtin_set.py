"""The benchmark that ships: what it promises, and that its name works where a set's does."""

from collections import Counter

import pytest

import hardgrasp
from grasp_data import DataError, Selection, open_build, open_generation, verify
from grasp_data.builtin import FOLDER
from grasp_data.splits import near_copies
from grasp_sim import Scene
from grasp_sim.engines import open_engine
from grasp_sim.replay import replay_pick
from hardgrasp.flows.cli import run
from hardgrasp.pipeline.bench.request import request
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.evaluate.replays import stored_body, stored_setup
from hardgrasp.pipeline.planners.calling import Planner

NAME = "builtin:hard-v1"
LEVELS = [f"{NAME}/level-{number}" for number in (1, 2, 3, 4)]


def test_it_is_whole_small_varied_and_unseen():
    assert verify(NAME) == []
    assert sum(path.stat().st_size for path in FOLDER.glob("hard-v1/*")) < 5e6
    objects = Selection(NAME)
    assert 180 <= len(objects) == sum(len(open_generation(level)) for level in LEVELS)
    assert set(objects.splits) == {"test"}
    assert max(Counter(objects.read("objects/family")).values()) <= 12
    assert not near_copies(objects.read("objects/signature"), Planner("scorer").trained_on).any()


@pytest.mark.parametrize("level", LEVELS)
def test_an_objects_first_grasp_lifts_it_in_pybullet_and_in_mujoco(level):
    with open_generation(level) as objects:
        assert objects.read("grasps/kept")[objects.grasp_offsets[:-1]].all()
        o, setup = objects[-1], stored_setup(objects)
    scene, pose = Scene.of(stored_body(o), o.placement_of(0)), o.placement_of(0) @ o.pose[0]
    assert replay_pick(scene, pose, setup.gripper, setup.physics)
    with open_engine("pybullet", setup.gripper, setup.physics) as engine:
        assert engine.run(scene, pose[None], stops=o.width[:1, None] * (-0.5, 0.5)).kept[0]


def test_a_benchmark_has_a_set_for_each_level():
    assert list(request(NAME, "antipodal").found) == LEVELS
    assert list(request(LEVELS[2], "antipodal").found) == [LEVELS[2]]


def test_a_copy_is_an_ordinary_set_whose_card_says_how_to_remake_it(tmp_path):
    run(["export", NAME, "--format", "hardgrasp", "--out", str(tmp_path / "copy")])
    assert open_build(tmp_path / "copy")[0].ids == hardgrasp.open_build(NAME)[0].ids
    assert "scripts.make_benchmark" in (tmp_path / "copy/README.md").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"train {NAME} --out w.npz", "no object or scene is in the train split"),
        (f"improve --planner scorer --validation {NAME}", "a builtin set is for testing"),
        (f"report {NAME}", "is part of the installation"),
        ("bench builtin:hard-v9 --planner scorer", f"no set builtin:hard-v9: choose from {NAME}"),
        (f"verify {NAME}/../..", "there is no set"),
    ],
)
def test_training_on_it_writing_into_it_and_a_wrong_name_are_refused(
    line, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((BuildError, DataError), match=message):
        run(line.split())
