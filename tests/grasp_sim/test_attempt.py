"""Grips against closed forms, in both engines."""

import math
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from trimesh.transformations import rotation_matrix

from grasp_sim import PANDA, Outcome, Physics, Scene, soft_finger_torsion
from grasp_sim.engines import open_engine
from grasp_sim.protocol import ROBOT
from grasp_sim.replay import replay_pick
from tests.bodies import body_of, box, washer
from tests.grasp_sim.grasps import PAD_HALF, PHYSICS, SLIP_MASS, at, from_above, standing

SIDEWAYS = replace(ROBOT, shakes=((0, 1, 0),))


@pytest.fixture(params=["pybullet", "fast"])
def run(request):
    """A function that gives the trial of one pose."""

    def run(scene, pose, physics=PHYSICS, motion=ROBOT, gripper=PANDA, stops=None):
        with open_engine(request.param, gripper, physics, motion) as engine:
            return engine.run(scene, pose[None], stops=stops)[0]

    return run


@pytest.fixture
def pinch(run):
    """The gripper's axes are the object's, and the pads close on the `point`."""

    def pinch(body, point=(0, 0, 0), physics=PHYSICS, motion=ROBOT):
        pose = at(*np.subtract(point, (0, 0, PANDA.pad_depth)))
        trial = run(Scene.of(body), pose, physics, motion)
        assert not trial.collides
        return trial

    return pinch


@pytest.mark.parametrize(("size", "mass"), [(0.005, 0.001), (0.03, 0.05)])
@pytest.mark.parametrize("friction", [0.3, 0.5])
@pytest.mark.parametrize(("degrees", "outcome"), [(-2, "HELD"), (3, "SQUEEZED_OUT")])
def test_a_wedge_is_squeezed_out_just_past_the_friction_angle(
    pinch, size, mass, friction, degrees, outcome
):
    wedge = trimesh.creation.box((1, size, size))
    slope = math.tan(math.atan(friction) + math.radians(degrees))
    wedge.vertices[:, 0] = np.sign(wedge.vertices[:, 0]) * (size / 2 + slope * wedge.vertices[:, 2])
    body, physics = body_of(wedge, mass), replace(PHYSICS, friction=friction)
    assert pinch(body, (0, 0, -PAD_HALF - body.centre[2]), physics).outcome == Outcome[outcome]


@pytest.mark.parametrize("where", ["floating", "alone", "in company"])
@pytest.mark.parametrize(
    ("size", "mass", "force", "friction"),
    [(0.005, 0.001, 1, 0.05), (0.015, 0.02, 20, 0.05), (0.03, 1, 20, 0.5), (0.06, 10, 70, 1)],
)
@pytest.mark.parametrize(("load", "kept"), [(0.85, True), (1.2, False)])
def test_a_cube_slips_just_past_two_mu_f(run, where, size, mass, force, friction, load, kept):
    cube, torsion = box(size, size, size, mass=mass), soft_finger_torsion(friction, force)
    physics = Physics(friction, load * 2 * friction * force / mass, torsion=torsion)
    scene, height = {
        "floating": (Scene.of(cube), 0),
        "alone": (standing((cube, 0, 0)), max(size / 2, 0.009)),
        "in company": (standing((cube, 0, 0), (cube, 0, 0.3)), max(size / 2, 0.009)),
    }[where]
    motion = replace(ROBOT, retreat=(physics.acceleration - 9.81) * 0.2**2 / 2)  # For 0.2 s.
    gripper = replace(PANDA, force=force)
    assert run(scene, from_above(z=height), physics, motion, gripper).kept == kept


def test_a_slow_slip_is_kept_and_not_steady(pinch):
    trial = pinch(box(0.03, 0.03, 0.03, mass=1.03 * SLIP_MASS), motion=SIDEWAYS)
    assert (trial.kept, trial.outcome) == (True, Outcome.SHIFTED_UNDER_LOAD)


def test_a_slip_that_outlasts_the_lift_is_not_kept(run):
    """At 2% past what friction bears, the block has slid 4 mm when the lift ends."""
    physics = replace(PHYSICS, acceleration=9.81)
    block = standing((box(0.03, 0.03, 0.03, mass=1.02 * 1.5 * SLIP_MASS), 0, 0))
    for hold, kept in ((0.0, True), (0.5, False)):
        assert run(block, from_above(z=0.02), physics, replace(ROBOT, hold=hold)).kept == kept


def test_a_ring_that_is_too_heavy_for_friction_hangs_on_a_finger_and_a_bar_falls(pinch):
    ring = body_of(trimesh.creation.annulus(0.035, 0.041, 0.012), 1.5 * SLIP_MASS)
    hooked = pinch(ring, (0.038, 0, 0), motion=SIDEWAYS)
    assert (hooked.kept, hooked.steady) == (True, False)
    assert (
        pinch(box(0.006, 0.04, 0.012, mass=ring.mass), motion=SIDEWAYS).outcome == Outcome.SLID_OUT
    )


@pytest.mark.parametrize(
    ("radius", "mass", "acceleration"), [(0.02, 0.2, 14.7), (0.02, 0.8, 14.7), (0.01, 0.03, 100)]
)
@pytest.mark.parametrize(("share", "turns"), [(0.8, False), (1.25, True)])
def test_a_ball_held_off_its_centre_of_mass_turns_past_the_soft_fingers_torque(
    pinch, radius, mass, acceleration, share, turns
):
    weight, physics = mass * acceleration, replace(PHYSICS, acceleration=acceleration)
    left = math.sqrt(1 - (weight / (2 * physics.friction * PANDA.force)) ** 2)  # Of the friction.
    lever = share * 2 * physics.torsion * PANDA.force * left / weight
    ball = trimesh.creation.uv_sphere(radius, count=(16, 16))
    ball.apply_transform(trimesh.transformations.rotation_matrix(math.pi / 2, (0, 1, 0)))
    even = body_of(ball, mass)
    body = replace(even, vertices=even.vertices + np.array([0, 0, lever]))
    assert (pinch(body, (0, 0, lever), physics, motion=SIDEWAYS).turn > math.radians(10)) == turns


def test_a_bar_that_is_held_at_its_end_swings(pinch):
    bar = box(0.02, 0.14, 0.02, mass=0.5)
    assert pinch(bar).steady
    assert pinch(bar, (0, 0.068, 0)).outcome == Outcome.SWUNG_OUT


def test_the_very_tips_of_the_pads_lift_a_washer(run):
    assert run(standing((washer(), 0.002, 0)), from_above(z=PAD_HALF + 0.0014)).kept


@pytest.mark.parametrize("mass", [0.0023, 0.03])
@pytest.mark.parametrize("x", [0, 0.002, 0.005])
def test_pads_do_not_sink_through_a_thin_stem(run, x, mass):
    """The edges of tilted pads pinch its 1 mm. MuJoCo lifts it too."""
    stem = trimesh.creation.cylinder(0.0005, segment=[(0, 0, 0), (0, 0.02, 0)], sections=4)
    tack = body_of(stem + trimesh.creation.box((0.016, 0.012, 0.003), at(y=-0.006)), mass)
    pose = at(x, 0.018 - tack.centre[1], 0.0125) @ rotation_matrix(-1, (1, 0, 0)) @ from_above(z=0)
    assert run(standing((tack, 0, 0)), pose).kept


@pytest.mark.parametrize("x", [0.02, 0.04])
def test_nor_through_one_that_stands_aslant_until_they_turn_it(run, x):
    """The first turns as the fingers close, and the second under its weight."""
    tip = np.array([x, 0.02, 0.09])
    stem = trimesh.creation.cylinder(0.0005, segment=[(0, 0, 0), tip], sections=4)
    tack = body_of(stem + trimesh.creation.box((0.06, 0.06, 0.001), at(-0.02, -0.02)), 0.0025)
    scene = standing((tack, 0, 0))
    pose = at(*0.8 * tip - tack.centre * (1, 1, 0)) @ from_above(z=0.004)
    pick = run(scene, pose)
    assert pick.width > 0.003
    assert pick.kept
    assert replay_pick(scene, pose, PANDA, PHYSICS)


def test_a_bodys_own_friction_is_used(pinch):
    cube = box(0.03, 0.03, 0.03, mass=1.5 * SLIP_MASS)
    assert not pinch(cube).kept
    assert pinch(replace(cube, friction=1.0)).kept


def test_fingers_that_close_on_nothing_keep_nothing(run):
    scene, beside = Scene.of(box(0.01, 0.01, 0.01)), at(0, 0.05, -PANDA.pad_depth)
    weightless = replace(PHYSICS, acceleration=0)
    assert not run(scene, beside, weightless, stops=np.array([(-0.005, 0.005)])).kept


@pytest.mark.parametrize("mass", [0.001, 0.1])
@pytest.mark.parametrize("x", [0, 0.004])
def test_pads_hold_a_sheet_and_do_not_sink_through_it(pinch, x, mass):
    trial = pinch(box(0.001, 0.05, 0.05, mass=mass), (x, 0, -0.01))
    assert (trial.kept, trial.width) == (True, pytest.approx(0.001))
    assert trial.shift == pytest.approx(x, abs=0.001)
