"""Are "no grasp" and "unsolvable" true? A dense sampler that shares no code with ours has a try.

It aims the gripper at random points of the body, mostly from above, with no regard to normals.
Each grasp that straddles the body is run as a robot's pick. It is given the placements for which
we found nothing, or nothing with a high chance, and as a check on its own strength, some others.

python -m benchmarks.table_solvable --parts 200 parts/
"""

import argparse
from collections import Counter
from itertools import islice

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from grasp_sim import PANDA, Physics, Scene, Setup, soft_finger_torsion
from grasp_sim.chance import draws_for, errors_of
from grasp_sim.sampling import cover
from grasp_sim.shapes import random_part
from grasp_sim.simulator import Simulator
from grasp_sim.solving import SOLVED, solution
from grasp_sim.table import Hull
from hardgrasp.pipeline.config.bodies import MeshSettings
from hardgrasp.pipeline.meshes.objects import read_objects

SETUP = Setup(physics=Physics(torsion=soft_finger_torsion(0.5, PANDA.force)))
VERDICTS = "solved", "lifts, at a low chance", "nothing lifts", "no grasp"
"""What our own sampler can conclude of a placement, from the best to the worst."""
AIMS = 3000
"""The number of times that the dense sampler aims the gripper at a placement."""
SURFACE_POINTS = 4000
"""The number of random points that stand in for the body's surface, beside its vertices."""
CONTROL_INTERVAL = 8
"""One solved placement in this many is given to the dense sampler too."""
TABLE_CLEARANCE = 2e-4
"""The gripper is raised until it is at least this far above the table, in metres."""
TRIALS = 24
"""The perturbed trials of a grasp. There are so many, lest one among hundreds pass by luck."""


def dense_grasps(body, placement, rng):
    """Yields poses in the table frame that are centred on the body, and hit none of its points."""
    mesh = trimesh.Trimesh(body.vertices, body.faces, process=False).apply_transform(placement)
    skin = np.vstack(
        [trimesh.sample.sample_surface(mesh, SURFACE_POINTS, seed=0)[0], mesh.vertices]
    )
    boxes = np.array(PANDA.boxes())
    _, _, pad, _, width, length = PANDA.finger_boxes[0]  # The pad's z, and its half extents.
    for aim in skin[rng.integers(SURFACE_POINTS, size=AIMS)]:
        # Point the gripper down at the aim, with a random yaw, tilt and depth.
        angles = rng.uniform(0, np.pi), *rng.normal(size=2) * rng.choice([0, 0.2, 0.8])
        turn = Rotation.from_euler("ZXY", angles).as_matrix() * (1, -1, -1)
        origin = aim - turn[:, 2] * (pad + length * rng.uniform(-1.5, 0.8))
        lowest = origin[2] + (boxes[:, :3] @ turn[2] - boxes[:, 3:] @ np.abs(turn[2])).min()
        origin[2] += max(TABLE_CLEARANCE - lowest, 0)

        # Centre it on the points that lie between its pads, if they fit within the stroke.
        x, y, z = ((skin - origin) @ turn).T
        under = x[(np.abs(y) < width) & (np.abs(z - pad) < length) & (np.abs(x) < PANDA.stroke)]
        if turn[2, 2] < 0 and len(under) > 1 and np.ptp(under) < PANDA.stroke:
            middle = (under.min() + under.max()) / 2
            x -= middle
            # Keep it if no point lies in the path along which one of its boxes comes in.
            across = (np.abs(x[:, None] - boxes[:, 0]) < boxes[:, 3]) & (
                np.abs(y[:, None] - boxes[:, 1]) < boxes[:, 4]
            )
            if not (across & (z[:, None] < boxes[:, 2] + boxes[:, 5])).any():
                yield np.vstack([np.c_[turn, origin + middle * turn[:, 0]], (0, 0, 0, 1)])


def is_likely(simulator, scene, pose):
    """Says whether a grasp has a high chance. It gives up early on one that often fails."""
    failures = 0
    for done, error in enumerate(errors_of(PANDA, draws_for(pose[None], TRIALS)[0])):
        failures += not simulator.pick(scene, pose, error).kept
        if failures > min((1 - SOLVED) * TRIALS, 1 + done / 3):
            return False
    return True


def dense_succeeds(simulator, body, placement, most, rng, likely):
    """Says whether a dense grasp lifts the body. If `likely`, it must have a high chance too."""
    scene = Scene.of(body, placement)
    return any(
        simulator.pick(scene, pose).kept and (not likely or is_likely(simulator, scene, pose))
        for pose in islice(dense_grasps(body, placement, rng), most)
    )


def verdict_on(body, placement):
    """Returns the one of the `VERDICTS` that our own sampler reaches on a placement."""
    for verdict, least in zip(VERDICTS, (SOLVED, 0), strict=False):
        if solution(body, SETUP, placement, least) is not None:
            return verdict
    return VERDICTS[2 if len(cover(body, SETUP, SETUP.grasps, placement)[0]) else 3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="*", help="steel parts in millimetres, in all their poses")
    parser.add_argument("--parts", type=int, default=200, help="random parts, each dropped once")
    parser.add_argument("--picks", type=int, default=200, help="the most for a placement")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    placed = []
    for part in read_objects(args.meshes, MeshSettings(units="mm", density=7850.0)):
        body = part.solid.body
        placed += [(part.path.name, body, pose) for pose in Hull(body).resting().poses]
    for i in range(args.parts):
        rng = np.random.default_rng([args.seed, i])
        body = random_part(rng).solid().body
        placed.append((f"part {i}", body, Hull(body).drop(rng)))

    counts = Counter()
    rng = np.random.default_rng(args.seed)
    with Simulator(SETUP.gripper, SETUP.physics) as simulator:
        for i, (name, body, placement) in enumerate(placed):
            verdict = verdict_on(body, placement)
            counts[verdict] += 1
            if verdict != "solved" or i % CONTROL_INTERVAL == 0:
                likely = verdict in VERDICTS[:2]
                better = dense_succeeds(simulator, body, placement, args.picks, rng, likely)
                counts.update({(verdict, "tried"): 1, (verdict, "won"): better})
                if verdict != "solved":
                    print(f"{name}, {body.mass * 1e3:.0f} g: {verdict}{': WRONG' * better}")
    for verdict in VERDICTS:
        won = counts[verdict, "won"]
        tried = counts[verdict, "tried"]
        print(f"{verdict}: {counts[verdict]}; the dense sampler succeeds on {won} of {tried}")


if __name__ == "__main__":
    main()
