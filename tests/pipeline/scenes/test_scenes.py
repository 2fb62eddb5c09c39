"""`hardgrasp scenes`."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import trimesh

import hardgrasp
from grasp_data import LabelledScene, Selection, open_generation, verify
from grasp_sim import PANDA
from grasp_sim.clearance import collides, first_touches
from grasp_sim.replay import replay_pick
from grasp_sim.simulator import Simulator
from grasp_sim.trial import EngineId
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.evaluate.replays import stored_scene, stored_setup
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.scenes import running
from hardgrasp.pipeline.scenes.labelling import Proposal, SceneLabeller
from tests.bodies import SETUP, box
from tests.grasp_sim.grasps import at, from_above, standing

TINY = {"per_scene": 2, "grasps": 8}


@pytest.fixture(autouse=True)
def parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    trimesh.creation.box((0.03, 0.04, 0.05)).export("parts/brick.stl")
    trimesh.creation.cone(0.025, 0.04, sections=8).export("parts/cone.stl")
    Path("table.csv").write_text("file,split\nbrick.stl,train\ncone.stl,test\n")


@pytest.fixture
def quick(monkeypatch):
    """Jobs run in order in this process, and no page is drawn."""
    monkeypatch.setattr(running, "open_workers", lambda _: nullcontext(in_this_process))
    monkeypatch.setattr(running.SceneRun, "finish", lambda self: self.folder / "report.html")


def made(sets="parts", out="out", **flags):
    running.make_scenes(running.request(sets, out=out, **TINY | flags))
    stored = open_generation(out)
    return [stored.scene(i) for i in range(stored.scene_count)]


def test_the_command_writes_free_grasps_whose_chances_mujoco_confirms(no_workers, capsys):
    flags = "--scene bin --scenes 4 --per-scene 2 --grasps 8 --parts-table table.csv --out out"
    assert main(["scenes", str(Path("parts").absolute()), *flags.split()]) == 0
    assert "Scenes: 4." in capsys.readouterr().out
    assert not verify("out")
    assert str(Path.cwd()) not in Path("out/manifest.json").read_text()
    setup, agreed, scenes = stored_setup(open_generation("out")), [], Selection("out").scenes
    assert {(s.split, *(o.title for o in s.objects)) for s in scenes} == {
        ("train", "brick.stl", "brick.stl"),
        ("test", "cone.stl", "cone.stl"),
    }
    for labelled in scenes:
        scene, pads = stored_scene(labelled), labelled.pose @ (0, 0, setup.gripper.pad_depth, 1)
        assert 4 <= len(pads) <= 8
        assert not collides(scene, setup.gripper, labelled.pose).any()
        assert np.linalg.norm(pads - scene.poses[labelled.target, :, 3], axis=1).max() < 0.04
        agreed += [
            replay_pick(scene, pose, setup.gripper, setup.physics) == (chance > 0.5)
            for pose, chance in zip(labelled.pose, labelled.chance, strict=True)
            if chance in (0, 1)
        ]
    assert len(agreed) >= 5
    assert np.mean(agreed) >= 0.8


def test_a_broken_run_resumes_and_grows_to_the_same_scenes(quick, monkeypatch):
    monkeypatch.setitem(TINY, "chance_trials", 0)
    whole, calls, label = made(out="whole", scenes=4), [], SceneLabeller.__call__

    def breaking(self, job):
        calls.append(job.draw.number)
        if calls == [0, 1]:
            raise KeyboardInterrupt
        return label(self, job)

    monkeypatch.setattr(SceneLabeller, "__call__", breaking)
    monkeypatch.setattr(running, "SCENES_PER_SHARD", 2)
    with pytest.raises(KeyboardInterrupt):
        made(scenes=3)
    made(scenes=3)
    for ours, theirs in zip(made(scenes=4), whole, strict=True):
        for name in ("id", "placements", "pose", "chance", "target"):
            np.testing.assert_equal(getattr(ours, name), getattr(theirs, name))
    assert calls == [0, 1, 1, 2, 3]

    with pytest.raises(hardgrasp.BuildError, match="scene was 'pile', now 'packed'"):
        made(scenes=5, scene="packed")
    trimesh.creation.box((0.03, 0.04, 0.06)).export("parts/brick.stl")
    with pytest.raises(hardgrasp.BuildError, match="holds scenes of other objects"):
        made(scenes=5)


def test_every_label_is_simulated_in_its_scene_and_is_of_its_target_alone(no_workers, quick):
    hardgrasp.label("parts/brick.stl", out="set", grasps=8)
    (crowded,) = made("set", scene="bin", scenes=1, bin_size=[0.16, 0.09, 0.02], per_scene=3)
    assert len(crowded.pose) >= 4
    assert crowded.simulated.all()
    assert set(crowded.engine) == {EngineId.PYBULLET}
    for pose, target, width in zip(crowded.pose, crowded.target, crowded.width, strict=True):
        (stops,) = first_touches(stored_scene(crowded), PANDA, pose[None])
        assert np.flatnonzero(np.isfinite(stops[:, 0])).tolist() == [target]
        assert stops[target] == pytest.approx([-width / 2, width / 2], abs=1e-6)


@pytest.mark.parametrize(
    ("any_body", "chances", "targets"), [(False, [1, 0, 0], [0, 1, 0]), (True, [1, 1, 1], [0] * 3)]
)
def test_lifting_two_bodies_or_the_wrong_one_is_a_success_only_for_a_planner(
    any_body, chances, targets
):
    cube, labeller = box(0.04, 0.04, 0.04, mass=0.1), SceneLabeller(SETUP, any_body=any_body)
    apart = standing((cube, 0, 0), (cube, 0, 0.2))
    topped = apart.adding(box(0.01, 0.01, 0.004, mass=0.005), at(z=0.042))
    found = []
    with Simulator(PANDA, SETUP.physics) as simulator:
        for world, target in ((apart, 0), (apart, 1), (topped, 0)):
            grasp = {"pose": from_above(), "width": 0.04, "chance": 0.5, "simulated": True}
            arrays = {k: np.array([v]) for k, v in (grasp | {"target": target}).items()}
            scene = LabelledScene(id="", kind="packed", objects=(), placements=[], **arrays)
            found.append(labeller.label(simulator, Proposal(world, scene, np.arange(1))))
    assert [scene.chance[0] for scene in found] == chances
    assert [scene.target[0] for scene in found] == targets


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--scene single", "give --scene packed, pile or bin"),
        ("--per-scene 500", "less than or equal to 50"),
        ("--scene bin --bin-size 0.1 0.03 0.1", "too big for a bin"),
        ("--out parts", "exists and is not a build"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(quick, capsys, arguments, cause):
    assert main(["scenes", "parts", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["parts", "table.csv"]
