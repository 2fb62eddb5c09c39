"""Does the Panda of pybullet_data's URDF label as our preset does? And does its xArm work?

Both Pandas run the preset's grasps of random parts. The control is the preset itself with each
grasp 0.1 mm deeper, since trials are chaotic. Each URDF then sweeps the parts for itself.

python -m benchmarks.grippers
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pybullet_data

from benchmarks.table_solvable import SETUP
from grasp_sim import PANDA, judge
from grasp_sim.gripper_fitting import read_gripper
from grasp_sim.shapes import random_part
from grasp_sim.sweeping import sweep

DATA = Path(pybullet_data.getDataPath())
URDFS = "franka_panda/panda.urdf", "xarm/xarm6_with_gripper.urdf"
CONTROL_SHIFT = 1e-4
"""How much deeper the control's grasps are, in metres."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=15)
    parser.add_argument("--grasps", type=int, default=10)
    args = parser.parse_args()
    bodies = [random_part(np.random.default_rng([7, i])).solid().body for i in range(args.parts)]
    setup = replace(SETUP, grasps=args.grasps, chance_trials=0)
    grippers = [read_gripper(DATA / name).gripper for name in URDFS]
    deeper = np.eye(4)
    deeper[2, 3] = CONTROL_SHIFT

    rows = []
    for body in bodies:
        labels = sweep(body, setup).labels
        by_urdf = judge(body, labels.pose, grippers[0], setup.physics, trials=0)
        by_control = judge(body, labels.pose @ deeper, PANDA, setup.physics, trials=0)
        rows.append([labels.kept, by_urdf.kept, by_control.kept])
    preset, urdf, moved = np.hstack(rows)
    print(
        f"of {len(preset)} grasps the preset keeps {preset.mean():.1%}, and the URDF "
        f"{urdf.mean():.1%}. They agree on {np.mean(preset == urdf):.1%}, and the control on "
        f"{np.mean(preset == moved):.1%}"
    )
    for gripper in grippers:
        kept = np.hstack([sweep(b, replace(setup, gripper=gripper)).labels.kept for b in bodies])
        print(f"{gripper.name} keeps {kept.mean():.1%} of its own {len(kept)} grasps")


if __name__ == "__main__":
    main()
