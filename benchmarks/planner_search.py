"""One arm of the `finding` study on one seed: what a build against the scorer stores.

python -m benchmarks.planner_search parts|voxels earl|no-policy|ga|random [--cpu-minutes 1]
"""

import argparse
import math
import tempfile
from pathlib import Path

from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.studies import finding

ARMS = {
    "earl": finding.EARL,
    "no-policy": finding.NO_POLICY,
    "ga": finding.GA,
    "random": finding.RANDOM,
}
STORED_A_MINUTE = 8
"""How many objects are stored and tested for each CPU minute of the search."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", choices=["parts", "voxels"])
    parser.add_argument("arm", choices=ARMS)
    parser.add_argument("--cpu-minutes", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="a folder for the meshes of the hardest objects")
    args = parser.parse_args()
    size = finding.Size(1, args.cpu_minutes, checks=(1.0,))
    own = {
        "genome": args.genome,
        "seed": args.seed,
        "population": max(math.ceil(STORED_A_MINUTE * args.cpu_minutes), size.best),
    }
    settings = Settings.of(**finding.BUILD | finding.ARMS[ARMS[args.arm]] | own)
    with tempfile.TemporaryDirectory() as folder:
        print(finding.run_arm((size, settings, True, args.out or Path(folder))))
