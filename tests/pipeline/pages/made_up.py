"""Sets and picks whose outcomes a test chooses, so that a page needs no simulation."""

from dataclasses import replace

import numpy as np

from grasp_data.manifest import Manifest
from grasp_data.picks import Picks
from tests.grasp_data.sets import stored


def sharded(folder, *shards):
    """A stored set, whose manifest has the figures that its page asks for."""
    manifest = Manifest.read(stored(folder, *shards))
    for entry in manifest.parts:
        entry.stats |= {"stable_share": 0.5, "fewest_stable": 1}
    manifest.write(folder)
    return folder


def picked(o, *outcomes, solvable=True):
    """A `block` on which a planner ran its second grasp. Its first is the one that works."""
    outcome, each = np.array(outcomes), np.ones(len(outcomes))
    offered, stacked = outcome != "none", each[:, None, None]
    picks = Picks(
        placement=stacked * o.placement,
        outcome=outcome,
        pose=np.where(offered[:, None, None], o.pose[1], np.nan),
        score=np.where(offered, 0.5, np.nan),
        offered=offered.astype(np.int64),
        solvable=(each > 0) & solvable,
        solution=stacked * (o.pose[0] if solvable else np.full((4, 4), np.nan)),
        visible=each > 0,
        seed=each.astype(np.int64),
        views=np.full(len(each), ""),
        chance=1.0 * (outcome == "kept"),
        collides=each < 0,
    )
    return replace(o, picks=picks)
