"""Is the hardness real? Tries grasps that the search never saw, in MuJoCo.

An antipodal sampler picks a surface point and a closing line near its normal, off the
lattice, and any roll about that line. The line tilts by at most half of `max_turn`: much more,
and closing alone would turn any object past the limit. It shares no code with the sweep.

python -m benchmarks.hardness data/builds/demo
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import trimesh

from benchmarks.collision import hand_boxes, touches
from benchmarks.labels import replay_of
from benchmarks.replay import rows_as_boxes
from grasp_data import open_generation


def antipodal_grasps(o, gripper, physics, rng, tries=4000):
    """Yields reachable (pose, width), centred between the first contacts."""
    mesh, boxes = o.mesh(), rows_as_boxes(o.voxels, o.voxel_size, o.origin)
    points, faces = trimesh.sample.sample_surface(mesh, tries, seed=int(rng.integers(2**31)))
    cone, stroke = np.arctan(physics["friction"]), gripper["stroke"]

    def perpendicular(axis):
        vector = np.cross(axis, rng.normal(size=3))
        return vector / np.linalg.norm(vector)

    def solid_at(places):
        cells = np.floor((places - o.origin) / o.voxel_size).astype(int)
        inside = ((cells >= 0) & (cells < o.voxels.shape)).all(axis=1)
        return inside & o.voxels[tuple(np.where(inside[:, None], cells, 0).T)], cells

    def first_contact(pose, side):
        free, hit = stroke / 2, -stroke / 2
        for _ in range(16):
            middle = (free + hit) / 2
            swept = hand_boxes(gripper, middle, closing_side=side)
            free, hit = (free, middle) if touches(boxes, swept, pose) else (middle, hit)
        return free

    steps = np.arange(1e-5, stroke, 1e-4)
    for point, normal in zip(points, mesh.face_normals[faces], strict=True):
        tilt = np.arccos(rng.uniform(np.cos(physics["max_turn"] / 2), 1))
        x = np.cos(tilt) * -normal + np.sin(tilt) * perpendicular(normal)
        solid, cells = solid_at(point + steps[:, None] * x)
        exits = np.flatnonzero(solid[:-1] & ~solid[1:])
        if not len(exits) or (cells[exits[-1] + 1] - cells[exits[-1]]) @ x < np.cos(cone):
            continue
        z = perpendicular(x)
        pose = np.eye(4)
        pose[:3, :3] = np.stack([x, np.cross(z, x), z], axis=1)
        pose[:3, 3] = point + steps[exits[-1]] / 2 * x - gripper["finger_boxes"][0, 2] * z
        coming_in = hand_boxes(gripper, stroke / 2)
        if touches(boxes, coming_in, pose):
            continue
        right, left = first_contact(pose, 1), first_contact(pose, -1)
        pose[:3, 3] += (right - left) / 2 * x
        if not touches(boxes, coming_in, pose):
            yield pose, right + left


def success(path, i, count):
    """How many sampled grasps of object `i` hold, and how many were tried."""
    with open_generation(path) as generation, h5py.File(path) as file:
        o, replay = generation[i], replay_of(file, i)
    rng = np.random.default_rng(i)
    grasps = antipodal_grasps(o, generation.gripper, generation.physics, rng)
    held = [replay.holds(*grasp) for _, grasp in zip(range(count), grasps, strict=False)]
    return sum(held), len(held)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path)
    parser.add_argument("--grasps", type=int, default=40, help="for each object")
    args = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for build in args.builds:
            rates, tried = [], []
            for path in (min(build.glob("gen_*.h5")), max(build.glob("gen_*.h5"))):
                objects = range(len(open_generation(path)))
                jobs = [pool.submit(success, path, i, args.grasps) for i in objects]
                counts = np.array([job.result() for job in jobs])
                rates.append(np.mean([held / total for held, total in counts if total]))
                tried.append(counts[:, 1].sum())
            print(
                f"{build}: success {rates[0]:.1%} on generation 0 ({tried[0]} grasps), "
                f"{rates[1]:.1%} on the last ({tried[1]}): ratio {rates[1] / rates[0]:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
