"""Grippers from URDFs: PyBullet's own, and small ones whose measures are known."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pybullet_data
import pytest
import trimesh

from grasp_data import open_generation
from grasp_sim import PANDA, judge
from grasp_sim.gripper_fitting import GripperError, read_gripper
from grasp_sim.sampling import cover
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.config.label import LabelSettings
from hardgrasp.pipeline.config.sources import validated
from hardgrasp.pipeline.evaluate.simulation import setup_of
from tests.bodies import SETUP, box

DATA = Path(pybullet_data.getDataPath())
FINGER = '<box size="0.04 0.012 0.008"/>'

XACRO = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'


def link(name, shape, at="0 0 0"):
    collision = f'<collision><origin xyz="{at}"/><geometry>{shape}</geometry></collision>'
    return f'<link name="{name}">{collision * bool(shape)}</link>'


def finger(name, side, shape=FINGER, kind="prismatic", lower=0, upper=0.025):
    """It points along x, and opens along z."""
    return f"""{link(name, shape, f"0.02 0 {0.004 * side}")}
      <joint name="to_{name}" type="{kind}"><parent link="palm"/><child link="{name}"/>
        <origin xyz="0.05 0.01 0"/><axis xyz="0 0 {side}"/>
        <limit lower="{lower}" upper="{upper}"/></joint>"""


PALM = link("palm", '<box size="0.05 0.03 0.08"/>', "0.025 0.01 0")
TWO = finger("a", 1) + finger("b", -1)


def joint(parent, child, kind="fixed", at="0 0 0", axis="0 0 1"):
    limit = '<limit lower="0" upper="1"/>' * (kind in ("prismatic", "revolute"))
    return f"""<joint name="to_{child}" type="{kind}"><origin xyz="{at}"/><axis xyz="{axis}"/>
      <parent link="{parent}"/><child link="{child}"/>{limit}</joint>"""


def renamed(text, prefix):
    return re.sub(r'(name|link|joint)="', rf"\g<0>{prefix}", text)


def saved(folder, text):
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / "gripper.urdf").write_text(f'<robot name="mine">{text}</robot>')
    return path


def test_a_gripper_that_points_along_x_is_turned_into_our_frame(tmp_path):
    camera = link("camera", '<box size="0.02 0.02 0.02"/>', "0.07 0.05 0")
    mount = joint("palm", "camera")
    fitted = read_gripper(saved(tmp_path, PALM + TWO + camera + mount))
    gripper = fitted.gripper
    assert gripper.stroke == pytest.approx(0.05)
    assert gripper.finger_boxes == (pytest.approx((0.004, 0, 0.07, 0.004, 0.006, 0.02)),)
    assert gripper.palm_boxes[0] == pytest.approx((0, 0, 0.025, 0.04, 0.015, 0.025))
    assert np.abs(gripper.palm_boxes[1]) == pytest.approx((0, 0.04, 0.07, 0.01, 0.01, 0.01))
    assert fitted.link_pose @ (0.07, 0.01, 0, 1) == pytest.approx((0, 0, 0.07, 1))
    assert np.linalg.det(fitted.link_pose) == pytest.approx(1)


def test_a_slide_that_reaches_past_the_middle_is_part_of_the_palm(tmp_path):
    slide = '<collision><geometry><box size="0.006 0.004 0.07"/></geometry></collision></link>'
    gripper = read_gripper(saved(tmp_path, PALM + TWO.replace("</link>", slide))).gripper
    assert gripper.stroke == pytest.approx(0.05)
    assert gripper.finger_boxes == (
        pytest.approx((0.004, 0, 0.0715, 0.004, 0.006, 0.0185), abs=3e-4),
    )
    assert gripper.palm_boxes[0][3] == pytest.approx(0.06)


@pytest.mark.parametrize(("ending", "package"), [("stl", "kit"), ("dae", "before_renaming")])
def test_meshes_are_found_in_their_package_and_scaled(tmp_path, ending, package):
    for name in ("meshes", "urdf"):
        (tmp_path / "kit" / name).mkdir(parents=True)
    trimesh.creation.box((40, 12, 8)).export(tmp_path / f"kit/meshes/f.{ending}")
    mesh = f'<mesh filename="package://{package}/meshes/f.{ending}" scale=".001 .001 .001"/>'
    text = PALM + finger("a", 1, mesh) + finger("b", -1, mesh)
    found = read_gripper(saved(tmp_path / "kit/urdf", text)).gripper
    assert found == read_gripper(saved(tmp_path, PALM + TWO)).gripper


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return read_gripper(saved(tmp_path_factory.mktemp("plain"), PALM + TWO)).gripper


ABSENT = '<mesh filename="absent.stl"/>'
ARM = link("body", ABSENT) + link("wrist", ABSENT) + joint("body", "wrist", "revolute")
WHEELS = "".join(link(name, ABSENT) + joint("body", name, "continuous") for name in ("l", "r"))
SECOND_ARM = link("other", ABSENT) + joint("body", "other", "revolute") + joint("other", "2palm")
CHAINED = finger("a", 1).replace("<limit", '<mimic joint="to_b" multiplier="0.5"/><limit')
CHAINED += finger("b", -1, upper=0.05).replace('"palm"', '"a"').replace("0.05 0.01 0", "0 0 0")
HORN = link("horn", '<box size="0.01 0.01 0.01"/>', "0.02 0.01 0")
MARGIN = link("palm_sc", '<sphere radius="0.09"/>') + joint("palm", "palm_sc")
STAND = link("stand", '<box size="1 1 1"/>') + joint("stand", "palm", at="0.5 0 0")
ROBOTS = {
    "on wheels": PALM + TWO + ARM + WHEELS + joint("wrist", "palm"),
    "two arms": PALM + TWO + ARM + joint("wrist", "palm") + renamed(PALM + TWO, "2") + SECOND_ARM,
    "one jaw rides on the other": PALM + CHAINED,
    "a motor's horn": PALM + TWO + HORN + joint("palm", "horn", "continuous"),
    "self-collision capsules": PALM + TWO + MARGIN,
    "on a stand": PALM + TWO + STAND,
    "an undeclared prefix": PALM + TWO + "<gazebo><sensor:camera/></gazebo>",
    "a namespace": (PALM + TWO).replace("<link ", '<link xmlns="http://www.ros.org" '),
}


@pytest.mark.parametrize("robot", ROBOTS)
def test_the_gripper_is_found_among_whatever_else_the_file_holds(tmp_path, plain, robot):
    assert read_gripper(saved(tmp_path, ROBOTS[robot])).gripper == plain


def test_two_different_grippers_are_refused(tmp_path):
    wider = renamed(PALM + TWO.replace("0.025", "0.03"), "2")
    with pytest.raises(GripperError, match="different grippers on palm and 2palm"):
        read_gripper(
            saved(tmp_path, ARM + joint("wrist", "palm") + PALM + TWO + SECOND_ARM + wider)
        )


@pytest.mark.parametrize("rail", ["", '<box size="0.008 0.02 0.07"/>'])
@pytest.mark.parametrize("housing_is_the_wrist", [False, True])
def test_the_palm_covers_the_housing_behind_a_rail(tmp_path, plain, rail, housing_is_the_wrist):
    housing = PALM.replace('"palm"', '"housing"') + joint("housing", "palm")
    housing += joint("wrist", "housing", "revolute" if housing_is_the_wrist else "fixed")
    text = ARM + housing + link("palm", rail, "0.046 0.01 0") + TWO
    assert read_gripper(saved(tmp_path, text)).gripper == plain


def test_jaws_that_stop_a_little_apart_get_pads_that_meet(tmp_path, plain, capsys):
    urdf = saved(tmp_path, PALM + TWO.replace('lower="0"', 'lower="0.005"'))
    gripper = setup_of(validated(LabelSettings, {"hand": str(urdf)}).physics).gripper
    assert "a pad of 5.0 mm on each" in capsys.readouterr().err
    assert gripper.stroke == pytest.approx(0.04)
    x, _, _, half_x, _, _ = gripper.boxes()[1]
    assert (x - half_x, x + half_x) == pytest.approx((0.02, 0.033))


@pytest.mark.parametrize("place", ["src/kit", "src/maker/kit-main", "opt/share/kit"])
def test_a_mesh_comes_from_the_package_that_is_named(tmp_path, monkeypatch, plain, place):
    def package(folder, name, thickness):
        (folder / "meshes").mkdir(parents=True)
        (folder / "package.xml").write_text(f"<package><name>{name}</name></package>")
        trimesh.creation.box((0.04, 0.012, thickness)).export(folder / "meshes/f.obj")

    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "opt"))
    package(tmp_path / "src/cell", "cell", thickness=0.004)
    mesh = '<mesh filename="package://kit/meshes/f.obj"/>'
    urdf = saved(tmp_path / "src/cell/urdf", PALM + TWO.replace(FINGER, mesh))
    with pytest.raises(GripperError, match=r"package://kit/meshes/f\.obj is not found"):
        read_gripper(urdf)
    package(tmp_path / place, "kit", thickness=0.008)
    assert read_gripper(urdf).gripper == plain


def test_xacro_is_expanded_with_its_gripper_switched_on(tmp_path, plain):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit/hand.xacro").write_text(
        f"""<robot {XACRO}><xacro:macro name="hand" params="stroke">
        {PALM}{TWO.replace("0.025", "${stroke / 2}")}</xacro:macro></robot>"""
    )
    (arm := tmp_path / "arm.urdf.xacro").write_text(
        f"""<robot name="mine" {XACRO}><xacro:arg name="hand" default="false"/>
        <xacro:include filename="$(find kit)/hand.xacro"/><link name="world"/>
        <gazebo><parameters>$(find not_installed)/control.yaml</parameters></gazebo>
        <xacro:if value="$(arg hand)"><xacro:hand stroke="0.05"/></xacro:if></robot>"""
    )
    assert read_gripper(arm).gripper == plain


def test_pybullets_panda_is_our_preset_and_labels_as_it_does():
    fitted = read_gripper(DATA / "franka_panda/panda.urdf")
    quarter_turn = [[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert fitted.link == "panda_hand"
    np.testing.assert_allclose(fitted.link_pose, quarter_turn, atol=1e-4)
    assert fitted.gripper.stroke == pytest.approx(PANDA.stroke, abs=5e-4)
    assert fitted.gripper.finger_boxes[0] == pytest.approx(PANDA.finger_boxes[0], abs=0.0015)
    bar = box(0.02, 0.03, 0.15, mass=0.3)
    poses = cover(bar, SETUP, 30, None)[0].pose
    ours, theirs = (judge(bar, poses, g, SETUP.physics, trials=0) for g in (PANDA, fitted.gripper))
    assert 0.2 < ours.kept.mean() < 0.9
    assert (ours.kept == theirs.kept).mean() >= 0.8


def test_the_boxes_of_a_linkage_cover_it():
    fitted = read_gripper(DATA / "xarm/xarm6_with_gripper.urdf")
    boxes, points = np.array(fitted.gripper.boxes()), fitted.triangles.reshape(-1, 1, 3)
    assert 0.084 < fitted.gripper.stroke < 0.09
    assert (np.abs(points - boxes[:, :3]) - boxes[:, 3:]).max(axis=2).min(axis=1).max() < 0.001


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PALM + TWO + finger("c", 1), "3 fingers.*to_a, to_b, to_c"),
        (PALM + TWO + finger("c", 1).replace("<limit", '<mimic joint="to_a"/><limit'), "3 fingers"),
        (PALM + TWO.replace("prismatic", "revolute").replace("0.025", "0.5"), r"\(a, b\) swing"),
        (PALM + finger("a", 1), "no link carries two moving fingers"),
        (PALM + finger("a", 1) + finger("b", -1, upper=0.01), "one finger travels further"),
        (PALM + TWO.replace('lower="0"', 'lower="0.007"'), "stop 14.0 mm apart"),
        (PALM + TWO.replace("0.025", "0.25"), "stroke would be 0.5 m"),
        (PALM.replace("0.05 0.03 0.08", "50 30 80") + TWO, "80 m across"),
        (PALM + TWO.replace("0.025", "0"), "to_a, to_b has no <limit>"),
        (link("palm", "") + TWO, "palm, has no <collision>"),
        (PALM + TWO.replace(FINGER, '<mesh filename="f.stl"/>'), "f.stl is not found"),
        (PALM + TWO.replace("0.012 0.008", ""), "cannot be read"),
        (PALM + TWO.replace(' type="prismatic"', ""), "'type' is missing"),
        (f'<xacro:include {XACRO} filename="$(find gone)/a.xacro"/>', "package gone is not found"),
        (f"<xacro:no_such_macro {XACRO}/>", "unknown macro name"),
        (f'<xacro:macro {XACRO} name="hand">{PALM}</xacro:macro>', "a file that calls it"),
        (PALM + TWO.replace("prismatic", "revolute").replace("0.025", "6.2832"), "swing"),
        ("<link>", "cannot be read: mismatched tag"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(tmp_path, text, cause):
    with pytest.raises(GripperError, match=cause):
        read_gripper(saved(tmp_path, text))


def test_a_set_holds_the_gripper_itself_with_a_picture(tmp_path, no_workers, capsys):
    urdf, out = saved(tmp_path, PALM + TWO), tmp_path / "set"
    trimesh.creation.box((0.02, 0.06, 0.07)).export(part := tmp_path / "part.stl")
    command = ["label", str(part), "--hand", str(urdf), "--grasps", "8", "--out", str(out)]
    assert main(command) == 0
    assert "mine: stroke 50.0 mm" in capsys.readouterr().out
    assert (out / "gripper.png").read_bytes().startswith(b"\x89PNG")
    assert open_generation(out)[0].width.max() < 0.05
    hand = json.loads(text := (out / "manifest.json").read_text())["settings"]["hand"]
    assert "gripper.urdf" not in text
    again = setup_of(validated(LabelSettings, {"hand": hand, "force": 30.0}).physics).gripper
    assert again == replace(read_gripper(urdf).gripper, force=30)

    saved(tmp_path, PALM + TWO.replace("0.025", "0.03"))
    assert main(command) == 2
    assert main(["gripper", str(DATA / "pr2_gripper.urdf")]) == 2
    assert "pr2_gripper.urdf cannot be used as a gripper" in capsys.readouterr().err
    assert main(["gripper", "robotiq_2f85", "--out", str(tmp_path / "r.png")]) == 0
    assert (tmp_path / "r.png").is_file()
