"""Sets the probabilities of resting poses against bouncing drops in MuJoCo.

The control sets the body down gently in a random orientation, and lets it topple.

python -m benchmarks.table_drops parts/ --units mm
"""

import argparse

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from grasp_sim.table import Hull
from hardgrasp.pipeline.config.bodies import MeshSettings
from hardgrasp.pipeline.meshes.objects import read_objects

HEIGHT = 0.1
"""The height from which the centre of mass is dropped, in metres; or two radii, if that is more."""
SPIN = 10.0
"""The standard deviation of the spin about each axis at the start, in radians a second."""
WORLD = """<mujoco><option timestep="0.0004"/>
<default><geom solref="-1000000 -450" solimp="0.99 0.99 0.001" friction="0.5"/></default>
<asset><mesh name="hull" vertex="{corners}"/></asset>
<worldbody><geom type="plane" size="1 1 1"/>
<body><freejoint/><inertial pos="0 0 0" mass="{mass}" diaginertia="{moments}"/>
<geom type="mesh" mesh="hull"/></body></worldbody></mujoco>"""
"""The MuJoCo model of a body above a floor. A bounce gives back about half of the speed."""
SAME_HEIGHT = 0.03
"""Two resting poses count as one if their centres' heights differ by less than this share."""


def dropped_heights(body, count, seed=0):
    """Returns the height of the centre of mass after each drop."""
    moments, axes = body.principal
    rng = np.random.default_rng(seed)
    corners, moments = (" ".join(map(str, a.ravel())) for a in (body.vertices @ axes, moments))
    world = WORLD.format(corners=corners, mass=body.mass, moments=moments)
    model = mujoco.MjModel.from_xml_string(world)
    data = mujoco.MjData(model)
    hull = Hull(body)
    heights = []
    for turn in Rotation.random(count, rng).as_quat():
        data.qpos = 0, 0, max(HEIGHT, 2 * body.radius), *turn
        data.qvel = 0, 0, 0, *SPIN * rng.normal(size=3)
        # It falls and bounces for half a second to two seconds, until it hardly turns any more.
        for look in range(20):
            mujoco.mj_step(model, data, 250)
            if look > 3 and np.linalg.norm(data.qvel[3:]) < 0.5:
                break
        assert 0 < data.qpos[2] < 1.1 * body.radius
        turn = Rotation.from_quat(data.qpos[3:], scalar_first=True)
        heights.append(hull.settle(-axes @ turn.as_matrix()[2])[2, 3])
    return np.array(heights)


def shares(body, count):
    """Returns the poses' heights, and their shares in MuJoCo, in our labels and in the control.

    Poses are told apart by the height of the centre of mass.
    """
    hull = Hull(body)
    rng = np.random.default_rng(0)
    poses, probability = hull.resting()
    toppled = np.array([hull.settle(down)[2, 3] for down in rng.normal(size=(count, 3))])
    heights = dropped_heights(body, count), poses[:, 2, 3], toppled
    evenly = np.full(count, 1 / count)
    levels = np.sort(np.concatenate(heights))
    levels = levels[np.diff(np.log(levels), prepend=-np.inf) > SAME_HEIGHT]
    rows = [
        np.bincount(np.digitize(each, levels) - 1, weights, minlength=len(levels))
        for each, weights in zip(heights, (evenly, probability, evenly), strict=True)
    ]
    return levels, np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="+")
    parser.add_argument("--units", default="m")
    parser.add_argument("--drops", type=int, default=200)
    args = parser.parse_args()
    print("| part | centre's height, mm | dropped | ours | toppled |\n|---|---|---|---|---|")
    errors = []
    for part in read_objects(args.meshes, MeshSettings(units=args.units, density=7850.0)):
        levels, rows = shares(part.solid.body, args.drops)
        errors.append(np.abs(rows[1:] - rows[0]).sum(axis=1) / 2)
        for level, row in zip(levels, rows.T, strict=True):
            print(f"| {part.path.stem} | {level * 1e3:.1f} |", *(f"{p:.1%} |" for p in row))
    print("mean total variation: ours {:.3f}, toppled {:.3f}".format(*np.mean(errors, axis=0)))


if __name__ == "__main__":
    main()
