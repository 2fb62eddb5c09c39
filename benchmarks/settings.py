"""How well do the labels agree with MuJoCo away from the default settings?

At each point a few random objects are labelled, with a mass at which some grasps fail.

python -m benchmarks.settings data/builds/settings
"""

import argparse
from pathlib import Path

import hardgrasp
from benchmarks.labels import outcomes, report

SLOW = {"mass": 1.0, "force": 5.0, "acceleration": 1.0}
"""A heavy object under a gentle load, which slips out slowly if it slips at all."""
POINTS = {
    "slow": SLOW,
    "slow-weak": SLOW | {"mass": 1.25, "force": 2.0},
    "slippery": {"friction": 0.2, "mass": 0.08},
    "strong": {"force": 70.0, "friction": 1.0, "mass": 1.0, "acceleration": 30.0},
    "robotiq": {"hand": "robotiq_2f85", "mass": 0.5},
}
"""The settings of each point at which the labels are checked, by its name."""
SMALL = {"population": 8, "generations": 0, "method": "ga", "min_stable": 0, "grasps": 25}
"""The settings that make each build a few random objects, with no search."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the builds")
    parser.add_argument("--points", nargs="+", choices=POINTS, default=list(POINTS))
    parser.add_argument("--sample", type=int, default=200, help="grasps at each point")
    args = parser.parse_args()
    for name in args.points:
        build = hardgrasp.build(out=args.out / name, seed=3, **SMALL | POINTS[name])
        print(name)
        report(*outcomes(build[0], args.sample))


if __name__ == "__main__":
    main()
