"""Picks as a robot runs them, alone and among other bodies."""

import math
import sys
from dataclasses import replace

import numpy as np
import pybullet as pb
import pytest
import trimesh
from trimesh.transformations import rotation_matrix

from grasp_sim import PANDA, Scene, Setup
from grasp_sim.attempt import Attempt
from grasp_sim.pieces import with_pieces
from grasp_sim.protocol import ROBOT, VGN_MOTION
from grasp_sim.sampling import cover
from grasp_sim.simulator import Simulator
from tests.bodies import body_of, box
from tests.grasp_sim.grasps import PHYSICS, at, from_above, standing

CUBE = box(0.04, 0.04, 0.04, mass=0.1)
ALONE = standing((CUBE, 0, 0))


def pick(scene, pose, motion=ROBOT, physics=PHYSICS):
    with Simulator(PANDA, physics, motion) as simulator:
        return simulator.pick(scene, pose)


@pytest.fixture(scope="module")
def ring():
    return with_pieces(body_of(trimesh.creation.annulus(0.02, 0.028, 0.015), 0.05))


@pytest.mark.parametrize(
    ("pose", "outcome", "collides"),
    [
        (from_above(), "kept", False),
        (from_above(z=-0.03), "kept", True),  # The table stops it, and it closes there.
        (from_above(y=0.1), "misses", False),
        (from_above(y=0.1, z=-0.03), "collides", True),
        (from_above(z=-0.15), "collides", True),  # It would start in the table.
    ],
)
def test_a_collision_is_a_fact_beside_the_outcome(pose, outcome, collides):
    found = pick(ALONE, pose)
    assert (found.outcome, found.collides) == (outcome, collides)
    assert found.body == (0 if found.kept else -1)


def test_the_fingers_centre_what_they_close_on():
    found = pick(ALONE, from_above(x=0.015))
    assert (found.kept, found.steady, found.width) == (True, False, pytest.approx(0.04))
    assert found.scene.poses[0, :3, 3] == pytest.approx((0.015, 0, 0.02), abs=0.001)


def test_a_finger_pushes_a_ball_aside_unless_the_arm_stops_at_contact():
    ball = standing((body_of(trimesh.creation.icosphere(3, 0.03), 0.05), 0, 0))
    pose = from_above(x=0.013, z=0.03)
    assert pick(ball, pose).collides
    assert pick(ball, pose).kept
    assert not pick(ball, pose, replace(ROBOT, push=0), replace(PHYSICS, friction=0.3)).kept


@pytest.mark.parametrize(("table_friction", "slides"), [(0.15, True), (0.6, False)])
def test_the_table_has_a_friction_of_its_own(table_friction, slides):
    """A block that is pushed at height h tips over if mu h is over half its width."""
    block, physics = box(0.03, 0.04, 0.1, mass=0.3), replace(PHYSICS, table_friction=table_friction)
    with Simulator(PANDA, replace(physics, friction=0.05)) as simulator:
        simulator.frames = frames = []
        simulator.pick(standing((block, 0, 0)), from_above(x=0.02, z=0.07))
    tilt = max(math.acos(min(f.bodies[0, 2, 2], 1)) for f in frames if f.phase == "closing")
    assert (tilt < math.radians(3)) == slides


def test_a_pick_lifts_one_body_and_leaves_its_neighbour():
    scene = standing((CUBE, 0, 0.06), (CUBE, 0, 0))
    found = pick(scene, from_above())
    assert (found.outcome, found.body) == ("kept", 1)
    assert found.scene.poses[1, 2, 3] > 0.1
    assert found.scene.poses[0] == pytest.approx(scene.poses[0], abs=0.001)


def test_a_body_that_lies_on_the_one_picked_is_moved():
    plank = box(0.02, 0.1, 0.005, mass=0.02)
    scene = standing((CUBE, 0, 0), (CUBE, 0, 0.1)).adding(plank, at(0, 0.06, 0.043))
    found = pick(scene, from_above(y=-0.005))
    assert (found.outcome, found.body) == ("kept", 0)
    assert np.linalg.norm(found.scene.poses[2] - scene.poses[2]) > 0.05


def test_a_body_that_rides_on_the_one_picked_is_counted():
    alone = standing((CUBE, 0, 0), (CUBE, 0, 0.2))
    topped = alone.adding(box(0.01, 0.01, 0.004, mass=0.005), at(z=0.042))
    with Simulator(PANDA, PHYSICS) as simulator:
        trials = [simulator.run(scene, from_above()[None])[0] for scene in (alone, topped)]
    assert [(trial.body, trial.passengers) for trial in trials] == [(0, 0), (0, 1)]


def test_the_pads_meet_the_true_surface_and_not_the_pieces(ring):
    hull_only = replace(ring, pieces=())
    wide = hull_only.scaled(2.0)  # One finger goes into the bore, which the hull fills.
    found = pick(standing((wide, 0, 0), (CUBE, 0, 0.2)), from_above(x=0.048, z=0.015))
    assert (found.outcome, found.collides) == ("kept", False)
    assert found.width < 0.02


def test_a_wall_stops_the_gripper():
    wall = (0.06, 0, 0.1, 0.005, 0.2, 0.1)
    assert pick(standing((CUBE, 0, 0), walls=(wall,)), from_above()).outcome == "collides"
    turned = rotation_matrix(math.pi / 2, (0, 0, 1)) @ from_above()
    assert pick(standing((CUBE, 0, 0), walls=(wall,)), turned).kept


def test_vgns_motion_backs_out_and_counts_a_thin_grip_as_empty():
    leaning = at(z=0.02) @ rotation_matrix(0.5, (1, 0, 0)) @ from_above(z=0)
    moved = pick(ALONE, leaning, VGN_MOTION).scene.poses[0, :3, 3] - (0, 0, 0.02)
    assert moved == pytest.approx(-0.1 * leaning[:3, 2], abs=0.005)
    card = standing((box(0.006, 0.04, 0.04, mass=0.01), 0, 0))
    assert pick(card, from_above()).kept
    assert not pick(card, from_above(), VGN_MOTION).kept


def test_a_dropped_body_is_left_on_the_table():
    heavy = standing((CUBE.weighing(5), 0, 0))
    found = pick(heavy, from_above())
    assert found.outcome == "slid_out"
    assert found.scene.poses == pytest.approx(heavy.poses, abs=0.001)


@pytest.mark.parametrize("speed", [math.nan, 50.0])
@pytest.mark.parametrize("flung", [0, 1])
def test_a_solver_that_diverges_on_any_body_is_no_success(monkeypatch, speed, flung):
    scene, lift = standing((CUBE, 0, 0), (CUBE, 0, 0.3)), Attempt._lift

    def flinging(attempt):
        pb.resetBaseVelocity(attempt.world.ids[flung], (0, speed, 0), (0, 0, 0), attempt.client_id)
        return lift(attempt)

    monkeypatch.setattr(Attempt, "_lift", flinging)
    found = pick(scene, from_above())
    assert (found.outcome, found.kept, found.scene) == ("diverged", False, scene)


def test_concave_bodies_rest_on_and_in_each_other(ring):
    pebble = box(0.015, 0.015, 0.015, mass=0.02)
    falling = standing((ring, 0, 0)).adding(ring, at(0.002, 0, 0.03)).adding(pebble, at(z=0.06))
    with Simulator(PANDA, PHYSICS) as simulator:
        rested = simulator.settle(falling)
        assert rested.poses[:, 2, 3] == pytest.approx([0.0075, 0.0225, 0.0075], abs=0.001)
        assert simulator.overlap(rested).max() < 0.0005
        sunk = simulator.overlap(standing((CUBE, 0, 0), (CUBE, 0.035, 0), (CUBE, 0.2, 0)))
    assert sunk == pytest.approx([0.005, 0.005, 0], abs=0.0003)


def test_a_trial_depends_on_no_other_and_leaves_no_memory_behind(solids):
    body = solids[2].body
    fits, scene = cover(body, Setup(physics=PHYSICS), 16, None)[0], Scene.of(body)

    def trials(order):
        with Simulator(PANDA, PHYSICS) as simulator:
            found = {}
            for i in order:
                found[i] = simulator.run(
                    scene, fits.pose[[i]], stops=fits.stops[[i]]
                ).motion.tolist()
                if i == order[5]:
                    simulator.settle(ALONE)
                    simulator.pick(standing((CUBE, 0, 0), (body, 0, 0.2)), from_above())
            return found

    first, memory = trials(range(16)), sys.getallocatedblocks()
    assert trials(np.random.default_rng(0).permutation(16)) == first
    assert sys.getallocatedblocks() - memory < 2000
