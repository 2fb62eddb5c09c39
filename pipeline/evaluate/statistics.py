"""Sums up a set of objects in figures, for the manifest and the report."""

from typing import Any

import numpy as np

from grasp_data import GraspObject
from grasp_sim import Outcome

from .audit import Audit

Stats = dict[str, Any]
"""The figures of a generation or a shard by their names, as the manifest keeps them."""


def hardness(objects: list[GraspObject]) -> Stats:
    """Sums up some objects. The figures of hardness count their antipodal grasps alone."""
    swept = [o.antipodal() for o in objects]
    outcomes = np.bincount(np.concatenate([o.outcome for o in objects]), minlength=len(Outcome))
    audit = sum(map(Audit.of, objects), Audit())
    return ({"audit": vars(audit)} if audit.grasps else {}) | {
        "best_fitness": float(min(o.fitness for o in objects)),
        "mean_fitness": float(np.mean([o.fitness for o in objects])),
        "stable_share": float(np.mean([o.stable.sum() / max(len(o.stable), 1) for o in swept])),
        "mean_chance": float(np.mean([o.chance.sum() / max(len(o.chance), 1) for o in swept])),
        "fewest_stable": min(int(o.stable.sum()) for o in swept),
        "grasps": int(outcomes.sum()),
        "confident": sum(int(o.confident.sum()) for o in objects),
        "outcomes": {outcome.name.lower(): int(outcomes[outcome]) for outcome in Outcome},
    }
