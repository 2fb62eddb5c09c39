"""Labels steel parts at their true masses, floating and on the table, and checks the labels.

The control for the table's sampler draws lines as for a floating part, and keeps those that clear
the table. `benchmarks.labels` replays the sets that this writes in MuJoCo.

python -m benchmarks.steel_parts parts/ data/builds/steel
"""

import argparse
from pathlib import Path

import hardgrasp
from benchmarks.table_solvable import SETUP
from grasp_sim import Body
from grasp_sim.antipodal import cone_of, even_lines
from grasp_sim.contacts import contacts_along
from grasp_sim.sampling import MOST_LINES
from grasp_sim.table import clears_table

CLEAR_MARGIN = 1.4


def found_blindly(o):
    body, cone = Body(*o.surface(), o.mass, o.inertia), cone_of(SETUP.physics.friction)
    lines = even_lines(body, SETUP.gripper, cone, 0, MOST_LINES * SETUP.grasps)
    fits, _ = contacts_along(body, SETUP.gripper, *lines, cone, len(lines[0]))
    return min(clears_table(fits.pose, o.placement, SETUP.gripper).sum(), SETUP.grasps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", help="a folder, in millimetres")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    for protocol in ("shake", "table"):
        settings = {"units": "mm", "density": 7850.0, "protocol": protocol, "workers": 1}
        objects = hardgrasp.label(args.meshes, args.out / protocol, **settings)[0]
        print(f"{protocol}: part | g | grasps | kept | chance | poses | blindly")
        for o in objects:
            cells = [Path(o.source.file).stem, f"{o.mass * 1e3:.1f}", len(o.pose)]
            cells += [f"{o.kept.mean():.0%}", f"{o.chance.mean():.2f}"]
            if protocol == "table":
                cells += [", ".join(f"{p:.0%}" for p in o.resting_probability), found_blindly(o)]
            print(*cells, sep=" | ", flush=True)
        clear = objects.read("grasps/kept")[objects.read("grasps/margin") >= CLEAR_MARGIN]
        print(f"{clear.sum()} of {len(clear)} with a margin of {CLEAR_MARGIN} or more are kept")


if __name__ == "__main__":
    main()
