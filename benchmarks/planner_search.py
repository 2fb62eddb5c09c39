"""One arm of the `finding` study at a small size: what a short build against the scorer stores.

python -m benchmarks.planner_search parts|voxels earl|ga|random [--cpu-minutes 1] [--seed 0]
"""

import argparse
import tempfile
from pathlib import Path

from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.studies.finding import BUILD, Size, run_arm

TESTED = 6
"""How many of the first stored objects are tested."""
PLACEMENTS = 6
"""The fresh placements of each, at which the scorer's pick is replayed in MuJoCo."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", choices=["parts", "voxels"])
    parser.add_argument("method", choices=["earl", "ga", "random"])
    parser.add_argument("--cpu-minutes", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    size = Size(1, args.cpu_minutes, TESTED, PLACEMENTS, checks=(1.0,))
    settings = Settings.of(**BUILD, genome=args.genome, method=args.method, seed=args.seed)
    with tempfile.TemporaryDirectory() as folder:
        print(run_arm((size, settings, False, Path(folder))))
