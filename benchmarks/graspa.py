"""Sets `judge` against the grasps that a real Franka Panda tried for the GRASPA benchmark.

The trials are at github.com/hsp-iit/GRASPA-test, and the meshes at hsp-iit/GRASPA-benchmark. The
folder has, for each placement, a mesh as it lay on the table and the commanded poses in our gripper
frame (`L0_banana.ply`, `L0_banana.npy`), and `trials.csv`, with the columns `placement`, `pose`,
`planner`, `mass_kg` and `lifted`.

python -m benchmarks.graspa FOLDER
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

import hardgrasp
from grasp_sim import Verdicts

RESAMPLES = 2000
"""The number of bootstrap samples behind a confidence interval."""


def area_under_roc(scores, truth):
    """Returns the chance that a random success has a higher score than a random failure."""
    pairs = truth.sum() * (~truth).sum()
    return mannwhitneyu(scores[truth], scores[~truth], method="asymptotic").statistic / pairs


def with_interval(measure, objects):
    """Formats a `measure` of all the trials, with a 95% interval from resampling whole objects.

    `measure` takes the indices of some trials, and `objects` names each trial's object.
    """
    groups = [np.flatnonzero(objects == name) for name in np.unique(objects)]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    values = [measure(np.concatenate([groups[i] for i in draw])) for draw in draws]
    low, high = np.percentile(values, [2.5, 97.5])
    return f"{measure(np.arange(len(objects))):.3f} ({low:.3f} to {high:.3f})"


def judged(folder, engine):
    """Returns the rows of `trials.csv`, and our verdict on each."""
    with (folder / "trials.csv").open(newline="") as file:
        trials = sorted(csv.DictReader(file), key=lambda trial: trial["placement"])
    parts = []
    for name, mass in {trial["placement"]: float(trial["mass_kg"]) for trial in trials}.items():
        rows = [int(trial["pose"]) for trial in trials if trial["placement"] == name]
        mesh = folder / f"{name}.ply"
        poses = np.load(folder / f"{name}.npy")[rows]
        parts.append(hardgrasp.judge(mesh, poses, mass=mass, protocol="table", engine=engine))
    return trials, Verdicts.joined(parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engine", default="pybullet")
    args = parser.parse_args()
    trials, ours = judged(args.folder, args.engine)
    lifted = np.array([trial["lifted"] == "1" for trial in trials])
    objects = np.array([trial["placement"].split("_", 1)[1] for trial in trials])
    agrees = ours.kept == lifted
    agrees_if_collisions_fail = (ours.kept & ~ours.collides) == lifted
    measures = {
        "always 'lifts' agrees": lambda rows: lifted[rows].mean(),
        "kept agrees": lambda rows: agrees[rows].mean(),
        "  its gain": lambda rows: agrees[rows].mean() - lifted[rows].mean(),
        "  if any collision failed": lambda rows: agrees_if_collisions_fail[rows].mean(),
        "area under the ROC curve, kept": lambda rows: area_under_roc(
            ours.kept[rows] * 1.0, lifted[rows]
        ),
        "area under the ROC curve, chance": lambda rows: area_under_roc(
            ours.chance[rows], lifted[rows]
        ),
    }
    print(f"{len(trials)} grasps of {len(set(objects))} objects; {ours.collides.sum()} collide")
    for name, measure in measures.items():
        print(f"{name}: {with_interval(measure, objects)}")
    bands = np.digitize(ours.chance, [0.1, 0.5, 0.9])
    for band, name in enumerate(("under 0.1", "0.1 to 0.5", "0.5 to 0.9", "over 0.9")):
        print(
            f"chance {name}: the robot lifted {lifted[bands == band].sum()} of", sum(bands == band)
        )
    for name in np.unique(ours.outcome):
        rows = ours.outcome == name
        print(f"{name}: the robot lifted {lifted[rows].sum()} of {rows.sum()}")


if __name__ == "__main__":
    main()
