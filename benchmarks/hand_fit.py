"""How far does the real Panda hand stick out of its boxes?

Give franka_gripper_collision_mesh.stl from github.com/NVlabs/acronym:

python -m benchmarks.hand_fit franka_gripper_collision_mesh.stl
"""

import argparse
from dataclasses import asdict

import numpy as np
import trimesh

from benchmarks.collision import hand_boxes
from grasp_sim import PANDA


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh")
    mesh = trimesh.load(parser.parse_args().mesh)
    points = np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 500_000, seed=0)[0]])
    boxes = hand_boxes(asdict(PANDA), PANDA.stroke / 2)
    outside = np.maximum(np.abs(points[:, None] - boxes[:, :3]) - boxes[:, 3:], 0)
    distance = np.linalg.norm(outside, axis=2).min(axis=1)
    print(
        f"at most {distance.max() * 1e3:.2f} mm outside the space that the sweep checks, "
        f"at {points[distance.argmax()].round(4)}"
    )


if __name__ == "__main__":
    main()
