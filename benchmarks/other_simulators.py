"""Lets `hardgrasp.plan` clear scenes in the simulators on which other planners are published.

python -m benchmarks.other_simulators vgn|orbitgrasp CHECKOUT packed|pile [--scenes 100]

CHECKOUT is ethz-asl/vgn, on its branch corl2020 and with its data, or BoceHu/orbitgrasp. Their own
code makes the scenes and runs the grasps. The planner gets one noisy view, with the table in it.
"""

import argparse
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
from scipy.spatial.transform import Rotation

import hardgrasp

OBJECTS = 5
"""The objects that are drawn for each scene."""
SIDE = 0.3
"""The side of both simulators' cubic workspace, in metres."""
TABLE_HEIGHT = 0.05
"""The height of their table in that workspace, in metres."""
WIDTH = 640
HEIGHT = 480
NEAR = 0.1
FAR = 2.0
HAND_CENTRE = 0.04
"""How far their hand's centre of mass, which they steer, lies along our gripper's z, in metres."""
RESAMPLES = 2000
"""The resamples of the scenes from which an interval is taken."""


class Vgn:
    """VGN's simulator, with the view of `bench --physics vgn --views 1 --noise 0.001`."""

    focal = 540
    noise = 0.001
    looks = 1
    """A scene ends once so many views have given no grasp."""

    def __init__(self, checkout, scene, seed):
        os.chdir(checkout)
        sys.path.insert(0, "src")
        from vgn.simulation import ClutterRemovalSim
        from vgn.utils.transform import Transform

        self.transform = Transform
        self.simulation = ClutterRemovalSim(scene, f"{scene}/test", gui=False, seed=seed)

    def view(self, rng):
        """Returns the height that the camera looks at, its distance, its tilt and its bearing."""
        return 0.0, 2 * SIDE, np.radians(30), 0.0

    def lifts(self, tcp):
        grasp = SimpleNamespace(pose=self.transform.from_matrix(tcp))
        return bool(self.simulation.execute_grasp(grasp, allow_contact=True)[0])


class OrbitGrasp:
    """OrbitGrasp's simulator, with the views of its script `test_grasp_single.py`."""

    focal = 450
    noise = 0.0005
    looks = 3

    def __init__(self, checkout, scene, seed):
        sys.path.insert(0, str(checkout))
        # Only its own planner needs these.
        for name in ("segment_anything", "sam3d", "utils.utils_3d"):
            sys.modules[name] = MagicMock()
        from simulator.simulation_clutter_bandit_single_camera import ClutterRemovalSim

        self.simulation = ClutterRemovalSim(scene, "test", gui=False, seed=seed, rand=True)

    def view(self, rng):
        tilt = np.radians(rng.uniform(45, 75))
        return SIDE / 2, rng.uniform(1.5, 2) * SIDE, tilt, rng.uniform(0, np.pi)

    def lifts(self, tcp):
        action = tcp[:3, 3], Rotation.from_matrix(tcp[:3, :3]).as_quat()
        return bool(self.simulation.execute_grasp_fast(action)[0])


SIMULATORS = {"vgn": Vgn, "orbitgrasp": OrbitGrasp}
TABLE_ORIGIN = np.array([SIDE / 2, SIDE / 2, TABLE_HEIGHT])


def cloud(simulator, rng):
    """Renders one view, and returns the workspace's points in the table frame."""
    client = simulator.simulation.world.p
    height, distance, tilt, bearing = simulator.view(rng)
    target = np.array([SIDE / 2, SIDE / 2, height])
    eye = target + Rotation.from_euler("yz", [tilt, bearing]).apply([0, 0, distance])
    view = client.computeViewMatrix(eye, target, [0, 0, 1])
    field = 2 * np.degrees(np.arctan(HEIGHT / 2 / simulator.focal))
    lens = client.computeProjectionMatrixFOV(field, WIDTH / HEIGHT, NEAR, FAR)
    buffer = np.reshape(client.getCameraImage(WIDTH, HEIGHT, view, lens)[3], (HEIGHT, WIDTH))
    depth = FAR * NEAR / (FAR - (FAR - NEAR) * buffer)
    depth = depth + rng.normal(0, simulator.noise, depth.shape)

    # The camera looks along -z. PyBullet's renderer samples each pixel at its lower left corner.
    rows, columns = np.indices(depth.shape)
    x = (columns - WIDTH / 2) / simulator.focal
    y = (HEIGHT / 2 - 1 - rows) / simulator.focal
    rays = np.dstack([x, y, -np.ones_like(x)]) @ np.reshape(view, (4, 4))[:3, :3].T
    points = eye + depth[..., None] * rays
    return points[((points > 0) & (points < SIDE)).all(axis=2)] - TABLE_ORIGIN


def tcp_of(pose, gripper):
    """Returns a pose of ours as their simulator takes it. Their fingers close along y."""
    turned = np.eye(4)
    turned[:3, :3] = Rotation.from_euler("z", 90, degrees=True).as_matrix()
    turned[2, 3] = HAND_CENTRE
    tcp = pose @ turned @ gripper.T_body_tcp.as_matrix()
    tcp[:3, 3] += TABLE_ORIGIN
    return tcp


def clear(simulator, weights, rng):
    """Picks until the table is empty or two attempts in a row fail, as both protocols do.

    It returns the numbers of objects, of attempts and of successes.
    """
    simulation = simulator.simulation
    simulation.reset(OBJECTS)
    objects = simulation.num_objects
    lifted = []
    refusals = 0
    while simulation.num_objects and refusals < simulator.looks and lifted[-2:] != [False, False]:
        poses, _ = hardgrasp.plan(cloud(simulator, rng), weights)
        if len(poses):
            lifted.append(simulator.lifts(tcp_of(poses[0], simulation.gripper)))
        else:
            refusals += 1
    return objects, len(lifted), sum(lifted)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", choices=SIMULATORS)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("scene", choices=["packed", "pile"])
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--weights", type=lambda path: Path(path).absolute())
    parser.add_argument("--seed", type=int, default=1, help="their simulators take 0 for none")
    args = parser.parse_args()
    simulator = SIMULATORS[args.simulator](args.checkout, args.scene, args.seed)
    rng = np.random.default_rng(args.seed)
    counts = np.array([clear(simulator, args.weights, rng) for _ in range(args.scenes)])

    objects, attempts, successes = counts.sum(axis=0)
    resampled = rng.choice(counts, (RESAMPLES, len(counts))).sum(axis=1)
    print(f"{objects} objects and {attempts} attempts in {args.scenes} scenes")
    for name, total, column in (("success", attempts, 1), ("cleared", objects, 0)):
        low, high = np.percentile(100 * resampled[:, 2] / resampled[:, column], (2.5, 97.5))
        print(f"{name}: {100 * successes / total:.1f}% ({low:.1f} to {high:.1f})")


if __name__ == "__main__":
    main()
