"""The two kinds of visit. In a visit the scorer takes a new look at a scene, and gets labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from grasp_data.mesh import Floats, Ints, Singles
from grasp_sim import Scene, Setup
from grasp_sim.protocol import VGN_MOTION

from ..samples import TrainingSample
from . import random_cameras
from .candidates import Sampler
from .features import Features, describe
from .looking import look
from .network import Weights
from .planner import DISTINCT, Effort, Scorer, distinct_best
from .targets import BUMP, CAREFUL, CHANCE, COLUMNS, targets_of

EFFORT = Effort(proposals=220, parents=7, children=7, retries=0)
"""A visit searches as a plan does, so that it meets the grasps which the network most overrates."""
OWN_LABELS = 64
"""How many of the network's own proposals a visit labels."""
BEST_LABELS = 12
"""How many of those are its best distinct ones. The rest are drawn."""
LEADERS = 5
"""How many of the very best show whether the network has ranked a scene's grasps well."""
LEAST_LEADERS_LIFTING = 0.7
"""It has not, if a smaller share of them lift."""
MOST_OVERRATING = 0.35
"""It has overrated them if their mean chance is so much above the share that lift."""
MOST_CONSIDERED = 600
"""The most stored grasps that a visit compares with its cloud."""
STORED_LABELS = 192
"""The most of them that it keeps."""
FAVOUR = 0.7
"""How strongly a visit prefers the grasps that the network rates highly. With 0 it has no bias."""
STEEPEST_OVER_WALLS = 30
"""The greatest tilt of a camera that looks into a bin, in degrees."""


class Labelled(NamedTuple):
    """The K grasps of one visit."""

    features: Features
    targets: Singles
    """(K, COLUMNS) as `targets` defines them."""


def visit_own(
    world: Scene, weights: Weights, setup: Setup, rng: np.random.Generator
) -> Labelled | None:
    """Labels grasps that the scorer itself proposes. The result is None if it proposes none."""
    sampler = random_look(world, setup, rng)
    if sampler is None:
        return None
    poses, features, merits = Scorer(weights).explore(sampler, EFFORT)
    if not len(poses):
        return None
    best = distinct_best(poses, merits, setup.gripper, BEST_LABELS, DISTINCT)
    others = np.delete(np.arange(len(poses)), best)
    rows = np.r_[best, others[_favourites(merits[others], OWN_LABELS - len(best), rng)]]
    return Labelled(features[rows], targets_of(world, setup, poses[rows], rng))


def is_misjudged(own: Labelled, weights: Weights) -> bool:
    """Says whether the best grasps of a `visit_own` often fail, and the network should have known.

    It should if several others lift, or if it gave them far higher chances than they have.
    """
    lifts = own.targets[:, CHANCE] > 0
    leaders_lifting = lifts[:LEADERS].mean()
    expected = expit(weights.odds(own.features[:LEADERS])[0]).mean()
    is_misranked = leaders_lifting < LEAST_LEADERS_LIFTING and lifts.sum() >= LEADERS
    return bool(is_misranked or expected > leaders_lifting + MOST_OVERRATING)


def visit_stored(
    sample: TrainingSample, weights: Weights, setup: Setup, rng: np.random.Generator
) -> tuple[Labelled, Ints] | None:
    """Returns the stored grasps that a plan could propose, and their rows, or None with none.

    A plan never meets a grasp that runs into what the camera sees, or that closes on nothing seen.
    """
    sampler = random_look(sample.world, setup, rng)
    if sampler is None:
        return None
    rows = rng.permutation(len(sample.pose))[:MOST_CONSIDERED]
    rows = rows[sampler.could_propose(sample.pose[rows])]
    if not len(rows):
        return None

    features = describe(sample.pose[rows], sampler.cloud, setup.gripper)
    drawn = _favourites(weights.odds(features)[1], STORED_LABELS, rng)
    rows = rows[drawn]
    targets = np.full((len(rows), COLUMNS), np.nan, np.float32)
    targets[:, CHANCE] = sample.chance[rows] * np.where(sample.collides[rows], BUMP, 1)
    # No set stores a careful arm's trials, so a free way in and a wide enough grip stand for them.
    targets[:, CAREFUL] = ~sample.collides[rows] & (sample.width[rows] > VGN_MOTION.least_width)
    return Labelled(features[drawn], targets), rows


def random_look(world: Scene, setup: Setup, rng: np.random.Generator) -> Sampler | None:
    """Looks at a scene with random cameras, which see over any walls."""
    cameras = random_cameras(rng)
    if world.walls:
        cameras = replace(cameras, tilt=rng.uniform(0, STEEPEST_OVER_WALLS))
    return look(world, cameras, setup.gripper, rng)


def _favourites(merits: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Draws so many different grasps, each the likelier the higher its merit."""
    return np.argsort(-FAVOUR * merits.clip(-3, 3) - rng.gumbel(size=len(merits)))[:count]
