"""What must hold of the fast engine on any body. test_attempt.py has its closed forms."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from grasp_sim import PANDA, ROBOTIQ_2F85, Body, Outcome, Scene, Setup
from grasp_sim.chance import draws_for, errors_of
from grasp_sim.fast.simulator import FastSimulator
from grasp_sim.protocol import FINGER_MASS, ROBOT, VGN_MOTION
from grasp_sim.sampling import cover
from grasp_sim.simulator import Simulator
from grasp_sim.trajectory import record
from grasp_sim.trial import EngineId, pick_outcomes
from tests.bodies import body_of, box, mesh_of
from tests.grasp_sim.grasps import PHYSICS, at, from_above, standing

ENGINE = FastSimulator(PANDA, PHYSICS)
CUBE = box(0.04, 0.04, 0.04, mass=0.1)
BRACKET = body_of(
    trimesh.boolean.union(
        [
            trimesh.creation.box((0.1, 0.02, 0.03)),
            trimesh.creation.box((0.02, 0.07, 0.03), at(0.04, 0.025)),
        ]
    ),
    0.8,
)


def grasps_of(body, count=100, placement=None, gripper=PANDA):
    return cover(body, Setup(gripper, PHYSICS), count, placement)[0].pose


def shaken(body, poses):
    return ENGINE.run(Scene.of(body), poses)


def assert_alike(ours, theirs, least=0.97):
    """A swing is chaotic, so rounding may change a few verdicts."""
    assert 0.1 < ours.kept.mean() < 0.9
    assert np.mean(ours.kept == theirs.kept) >= least
    assert np.median(np.abs(ours.motion[:, 0, 1] - theirs.motion[:, 0, 1])) < 0.005


def test_a_trial_depends_on_its_own_grasp_alone(solids):
    body = solids[2].body
    poses = grasps_of(body, 40)
    errors = errors_of(PANDA, draws_for(poses, 1)[:, 0])
    together = ENGINE.run(Scene.of(body), poses, errors)
    assert 0 < together.kept.sum() < 40
    for rows in (*np.random.default_rng(0).permutation(40).reshape(5, 8), [3], [39]):
        apart = ENGINE.run(Scene.of(body), poses[rows], errors[rows])
        np.testing.assert_equal(apart.tolist(), together[rows].tolist())


def test_a_mirror_image_ends_alike(solids):
    body, mirror = solids[1].body, np.diag([-1.0, 1, 1, 1])
    inertia = mirror[:3, :3] @ body.inertia @ mirror[:3, :3]
    image = Body(body.vertices * (-1, 1, 1), body.faces[:, ::-1], body.mass, inertia)
    sideways = FastSimulator(PANDA, PHYSICS, replace(ROBOT, shakes=ROBOT.shakes[2:]))
    poses = grasps_of(body)
    assert_alike(
        sideways.run(Scene.of(body), poses), sideways.run(Scene.of(image), mirror @ poses @ mirror)
    )


def test_the_objects_frame_does_not_matter(solids):
    body, turn = solids[1].body, np.eye(4)
    turn[:3, :3] = rotation = Rotation.random(rng=np.random.default_rng(0)).as_matrix()
    turned = Body(
        body.vertices @ rotation.T, body.faces, body.mass, rotation @ body.inertia @ rotation.T
    )
    poses = grasps_of(body)
    assert_alike(shaken(body, poses), shaken(turned, turn @ poses))


@pytest.mark.parametrize("form", ["finer", "soup", "holed"])
def test_nor_does_its_meshing(form):
    fine = mesh_of(BRACKET).subdivide().subdivide().subdivide()
    vertices, faces = np.array(fine.vertices), np.array(fine.faces)
    vertices, faces = {
        "finer": (vertices, faces),
        "soup": (vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)),
        "holed": (vertices, faces[1:]),
    }[form]
    poses, other = grasps_of(BRACKET), replace(BRACKET, vertices=vertices, faces=faces)
    assert_alike(shaken(BRACKET, poses), shaken(other, poses), 0.94)


def test_a_surface_with_no_thickness_is_gripped_from_both_sides():
    corners = 0.02 * np.array([(0.0, -1, -1), (0, 1, -1), (0, 1, 1), (0, -1, 1)])
    sheet = Body(corners, np.array([(0, 1, 2), (0, 2, 3)]), 0.01, np.diag([2e-6, 1e-6, 1e-6]))
    assert shaken(sheet, at(0.003, 0, -PANDA.pad_depth)[None]).kept.all()
    assert not shaken(sheet.weighing(3), at(0.003, 0, -PANDA.pad_depth)[None]).kept.any()


def test_no_trial_gains_more_energy_than_the_load_and_the_fingers_give_it(solids):
    engine, body, gains = (
        FastSimulator(PANDA, PHYSICS, replace(ROBOT, shakes=((0, 1, 0),))),
        solids[1].body,
        [],
    )
    for pose in grasps_of(body, 40):
        engine.frames = frames = []
        engine.run(Scene.of(body), pose[None])
        places = np.array([frame.bodies[0] for frame in frames])
        opening = np.array([frame.opening for frame in frames])
        seconds = np.array([frame.seconds for frame in frames])[1:, None]
        loaded = np.array([frame.phase != "closing" for frame in frames])[1:]
        shifts, turns = np.diff(places[:, :3, 3], axis=0), Rotation.from_matrix(places[:, :3, :3])
        spins = (turns[:-1].inv() * turns[1:]).as_rotvec() / seconds
        kinetic = body.mass * ((shifts / seconds) ** 2).sum(axis=1) + (
            (spins @ body.inertia) * spins
        ).sum(axis=1)
        kinetic = kinetic / 2 + FINGER_MASS * (np.diff(opening) / seconds[:, 0]) ** 2
        work = loaded * body.mass * PHYSICS.acceleration * (shifts @ pose[:3, 1])
        work -= 2 * PANDA.force * np.diff(opening)
        # The first step opens from where the approach ended, which is no motion.
        gains.append((kinetic[1:] - kinetic[1] - work[1:].cumsum()).max())
    assert max(gains) < 0.002  # Joules: what the pads store as they give way by 0.05 mm.


@pytest.mark.parametrize("gripper", [PANDA, ROBOTIQ_2F85])
@pytest.mark.parametrize("motion", [ROBOT, VGN_MOTION])
def test_any_pose_is_run_as_pybullet_runs_it(gripper, motion):
    """The gripper lands on the table, pushes the body aside, or misses it."""
    scene, rng = standing((CUBE, 0, 0)), np.random.default_rng(1)
    poses = np.tile(np.diag([1.0, -1, -1, 1]), (24, 1, 1))
    poses[:, :3, :3] = (
        Rotation.from_rotvec(rng.normal(0, 0.3, (24, 3))).as_matrix() @ poses[0, :3, :3]
    )
    poses[:, :3, 3] = rng.normal((0, 0, 0.02), 0.016, (24, 3)) - gripper.pad_depth * poses[:, :3, 2]
    with Simulator(gripper, PHYSICS, motion) as simulator:
        theirs = simulator.run(scene, poses)
    ours = FastSimulator(gripper, PHYSICS, motion).run(scene, poses)
    assert np.array_equal(ours.collides, theirs.collides)
    assert 5 < theirs.collides.sum() < 22
    assert 5 < theirs.kept.sum() < 22
    assert np.sum(ours.kept == theirs.kept) >= 22
    assert np.sum(pick_outcomes(ours) == pick_outcomes(theirs)) >= 20


def test_a_finger_pushes_a_ball_aside_unless_the_arm_stops_at_contact():
    ball = standing((body_of(trimesh.creation.icosphere(3, 0.03), 0.05), 0, 0))
    pose, slippery = from_above(x=0.013, z=0.03)[None], replace(PHYSICS, friction=0.3)
    (pushing,) = ENGINE.run(ball, pose)
    assert (pushing.collides, pushing.kept) == (True, True)
    assert not FastSimulator(PANDA, slippery, replace(ROBOT, push=0)).run(ball, pose).kept[0]


def test_an_error_of_the_centre_of_mass_swings_a_bar_that_is_held_in_its_middle():
    bar, draws = box(0.02, 0.2, 0.02, mass=0.6), np.zeros((2, 10))
    draws[1, 7] = 8  # Along its length.
    poses = np.array([at(z=-PANDA.pad_depth)] * 2)
    assert ENGINE.run(Scene.of(bar), poses, errors_of(PANDA, draws)).steady.tolist() == [
        True,
        False,
    ]


def test_a_solver_that_does_not_converge_gives_no_success():
    broken = replace(CUBE, inertia=np.diag([1e-5, 1e-5, np.nan]))
    object.__setattr__(broken, "principal", CUBE.principal)
    (trial,) = ENGINE.run(Scene.of(broken), from_above(z=0)[None])
    assert (trial.outcome, trial.kept, trial.steady) == (Outcome.DIVERGED, False, False)


def test_clutter_is_handed_to_pybullet():
    scenes = standing((CUBE, 0, 0)), standing((CUBE, 0, 0.06), (CUBE, 0, 0))
    trials = [ENGINE.run(scene, from_above()[None])[0] for scene in scenes]
    assert [(t.engine, t.body) for t in trials] == [(EngineId.FAST, 0), (EngineId.PYBULLET, 1)]


def test_a_pick_is_recorded_as_it_ran():
    film = record(standing((CUBE, 0, 0)), from_above(x=0.01), PANDA, PHYSICS, engine="fast")
    assert film.outcome == "kept"
    assert film.poses[-1, 0, :3, 3] == pytest.approx((0.01, 0, 0.12), abs=0.002)
    assert film.opening[-1] == pytest.approx(0.02, abs=0.0002)
