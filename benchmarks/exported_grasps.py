"""Tries a set's likely grasps in plain MuJoCo, on nothing but the files of an MJCF export.

hardgrasp export data/builds/demo --format mjcf --out demo-mjcf
python -m benchmarks.exported_grasps demo-mjcf
"""

import argparse
import json
import time
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from grasp_sim.protocol import (
    GRAVITY,
    GRIPPING_SPEED,
    LOAD_DIRECTIONS,
    LOAD_SECONDS,
    ROBOT,
    TOUCHING_SPEED,
    Physics,
)

CLOSING_SECONDS = 0.6
"""This is long enough for the fingers to cross a stroke of 0.1 m, and to settle."""

TOUCH_SECONDS = 0.01
"""A finger that touches the object within this time is on it, since stiff contacts chatter."""


class Rig:
    """An exported object in the exported gripper, which stays still while gravity loads it."""

    def __init__(self, folder, name):
        self.grasps = dict(np.load(folder / "grasps" / f"{name}.npz"))
        self.on_table = "placement" in self.grasps
        spec = mujoco.MjSpec.from_file(str(folder / "gripper.xml"))
        spec.body("hand").mocap = True
        thing = mujoco.MjSpec.from_file(str(folder / f"{name}.xml"))
        spec.attach(thing, frame=spec.worldbody.add_frame(), prefix="object/")
        if self.on_table:
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(1, 1, 1))
        self.model = spec.compile()
        self.name = f"object/{name}"
        self.data = mujoco.MjData(self.model)

    def holds(self, index, acceleration=Physics.acceleration):
        """Says whether both fingers are still on the object after the set's protocol of loads."""
        model = self.model
        data = self.data
        mujoco.mj_resetData(model, data)
        placement = self.grasps["placement"][index] if self.on_table else np.eye(4)
        hand = placement @ self.grasps["pose"][index]
        data.joint(self.name).qpos = np.r_[placement[:3, 3], quaternion_of(placement)]
        data.mocap_pos[0] = hand[:3, 3]
        data.mocap_quat[0] = quaternion_of(hand)

        data.actuator("close").ctrl = TOUCHING_SPEED
        self.wait(CLOSING_SECONDS, (0, 0, -GRAVITY * self.on_table))
        data.actuator("close").ctrl = GRIPPING_SPEED

        if self.on_table:  # Both are moved a metre up, so that the object hangs free.
            data.mocap_pos[0, 2] += 1
            data.joint(self.name).qpos[2] += 1
            self.wait(LOAD_SECONDS, (0, 0, -acceleration))
            self.wait(ROBOT.hold, (0, 0, -GRAVITY))
        else:
            for direction in LOAD_DIRECTIONS:
                self.wait(LOAD_SECONDS, acceleration * hand[:3, :3] @ direction)

        touching = set()
        for _ in range(round(TOUCH_SECONDS / model.opt.timestep)):
            mujoco.mj_step(model, data)
            touching |= set(model.geom_bodyid[data.contact.geom].flat)
        return {model.body("left_finger").id, model.body("right_finger").id} <= touching

    def wait(self, seconds, gravity):
        """Simulates so many seconds under this vector of gravity."""
        self.model.opt.gravity = gravity
        mujoco.mj_step(self.model, self.data, round(seconds / self.model.opt.timestep))


def quaternion_of(pose):
    """Returns a pose's rotation in MuJoCo's order, which is w, x, y, z."""
    return Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("--likely", type=int, help="the most to try on an object (default: all)")
    parser.add_argument("--unlikely", type=int, default=5, help="the same, for the control")
    args = parser.parse_args()
    index = json.loads((args.export / "objects.json").read_text())
    rng = np.random.default_rng(0)
    started = time.process_time()
    likely = []
    unlikely = []
    for name in index:
        rig = Rig(args.export, name)
        chance = rig.grasps["chance"]
        likely += map(rig.holds, rng.permutation(np.flatnonzero(chance >= 0.9))[: args.likely])
        unlikely += map(rig.holds, rng.permutation(np.flatnonzero(chance <= 0.1))[: args.unlikely])
    pieces = [entry["pieces"] for entry in index.values()]
    errors = [1000 * entry["piece_error"] for entry in index.values()]
    print(
        f"{len(index)} objects: {np.median(pieces):.0f} pieces in the median, {max(pieces)} at most"
    )
    print(f"their error: {np.median(errors):.1f} mm in the median, {max(errors):.1f} mm at most")
    print(f"chance of 0.9 or more: {sum(likely)} of {len(likely)} hold")
    print(f"chance of 0.1 or less: {sum(unlikely)} of {len(unlikely)} hold")
    print(f"{(time.process_time() - started) / len(likely + unlikely):.2f} CPU s a grasp")


if __name__ == "__main__":
    main()
