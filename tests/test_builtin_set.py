"""The benchmark that ships: what it promises, and that its name works where a set's does."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import hardgrasp
from grasp_data import DataError, Selection, open_build, open_generation, verify
from grasp_data.builtin import FOLDER
from grasp_data.splits import near_copies
from grasp_sim import Scene
from grasp_sim.engines import open_engine
from grasp_sim.replay import replay_pick
from hardgrasp.flows.cli import run
from hardgrasp.pipeline.bench.drawing import LABELLED, Stock
from hardgrasp.pipeline.bench.objects import find_sets, load_objects
from hardgrasp.pipeline.bench.protocol import layout_of
from hardgrasp.pipeline.bench.request import request
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.evaluate.replays import stored_body, stored_setup
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.scenes import running
from hardgrasp.pipeline.viewer.catalogue import open_catalogue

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


def test_scenes_leave_out_its_objects_that_are_too_big_and_record_its_name(tmp_path, capsys):
    asked = running.request(LEVELS[3], out=tmp_path)
    assert asked.fingerprint().values["sets"] == [LEVELS[3]]
    s = asked.settings
    objects = load_objects(find_sets(NAME), s.bodies, s.physics, in_this_process)
    draws = Stock(objects, layout_of(s.layout), 0, in_this_process).draws(LABELLED, range(200))
    too_big = set(re.findall(r"(\w+) is .* too big for a workspace", capsys.readouterr().err))
    drawn = {o.id for draw in draws for o in draw.objects}
    assert too_big
    assert not drawn & too_big
    assert len(drawn) > 150
    with pytest.raises(BuildError, match="too big for a workspace"):
        Stock(objects, replace(draws[0].layout, workspace=0.01), 0, None).draws(LABELLED, [0])


def test_the_viewer_opens_it_and_a_level():
    whole, level = (open_catalogue(Path(name)).listing(0).ids for name in (NAME, LEVELS[3]))
    assert set(level) < set(whole)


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
