"""What both kinds of visit share. In a visit the scorer looks at a scene, and gets labels."""

from typing import NamedTuple

import numpy as np

from grasp_data.mesh import Floats, Ints, Singles
from grasp_sim import Scene

from ..samples import TrainingSample
from ..sensor import CAMERA, Cameras, Sensor
from .features import Features

FAVOUR = 0.7
"""How strongly a visit prefers the grasps that the network rates highly. With 0 it has no bias."""
SPARSE_SHARE = 0.12
"""The share of clouds that are thinned, to between all and a hundredth of their points."""


class Labelled(NamedTuple):
    """The K grasps of one visit."""

    features: Features
    targets: Singles
    """(K, 3) the chance, whether it is roomy, and the result of a planner's own pick or NaN."""
    sample: TrainingSample
    stored: Ints
    """The rows of that sample's grasps that are among them."""


def favourites(merits: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Draw so many different grasps, each the likelier the higher its merit."""
    return np.argsort(-FAVOUR * merits.clip(-3, 3) - rng.gumbel(size=len(merits)))[:count]


def seen_points(world: Scene, cameras: Cameras, rng: np.random.Generator) -> Floats:
    """Return what the cameras see of the bodies, by the usual lens and cropped to them."""
    centres = world.poses[:, :3, 3]
    middle = centres.mean(axis=0)
    radii = [body.radius for body in world.bodies]
    reach = (np.linalg.norm(centres - middle, axis=1) + radii).max()
    side = min(int(2.3 * CAMERA.focal * reach / cameras.distance) + 8, CAMERA.height)
    sensor = Sensor(world, int(rng.integers(2**31)), cameras)
    points: Floats = sensor.cloud(None, width=side, height=side, target=middle)["points"]
    kept_share = 0.01 ** rng.random() if rng.random() < SPARSE_SHARE else 1
    return points[rng.random(len(points)) < kept_share]
