"""Points on a body's surface at which a policy may edit it, and the features that describe them.

Lengths are measured in strokes of the gripper, and the weight against what its friction can bear.
So one policy serves any grid and any gripper.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from grasp_sim import Body, Setup
from grasp_sim.arrays import Floats
from grasp_sim.body import enclosed_volume

from ...evaluate.evidence import Touches
from ..genomes.space import mass_spreads

SITE_COUNT = 128
"""The number of sites on each body."""
FEATURE_COUNT = 24
"""The number of features that `describe` gives for each site."""
NEAR = 0.1
"""The deviation of the Gaussian by which a contact counts as near to a site, in strokes."""
AROUND = 0.25
"""The deviation of a wider Gaussian, which shows a site's surroundings, in strokes."""
FEATURE_LIMIT = 3.0
"""Every feature is clipped to this size, so that an odd shape cannot swamp the network."""
_BARYCENTRIC = np.random.default_rng(0).dirichlet((1, 1, 1), SITE_COUNT)
"""Where within its triangle each site lies."""


class Sites(NamedTuple):
    """Points that are spread evenly over a surface, with their outward normals."""

    points: Floats
    normals: Floats


def sites_of(body: Body) -> Sites:
    """Returns a body's sites in the object frame. A body always has the same ones."""
    areas = body.areas.cumsum()
    faces = np.searchsorted(areas, (np.arange(SITE_COUNT) + 0.5) / SITE_COUNT * areas[-1])
    points = (_BARYCENTRIC[..., None] * body.triangles[faces]).sum(axis=1)
    return Sites(points, body.normals[faces])


def describe(body: Body, touches: Touches, setup: Setup) -> Floats:
    """Returns (FEATURE_COUNT, SITE_COUNT) features of the grasps and the shape at each site."""
    sites = sites_of(body)
    stroke = setup.gripper.stroke
    rows = [
        *_swept_grasps(sites, touches, stroke),
        *_planned_grasps(sites, touches, stroke),
        *_local_shape(sites, body, stroke),
        *_whole_body(body, setup),
    ]
    return stacked(rows)


def stacked(features: list[Floats | float]) -> Floats:
    """Makes a row of each feature. A single number is the same at every site."""
    rows = np.empty((len(features), SITE_COUNT))
    for row, feature in zip(rows, features, strict=True):
        row[:] = feature
    return rows.clip(-FEATURE_LIMIT, FEATURE_LIMIT)


def nearness(sites: Sites, contacts: Floats, deviation: float) -> Floats:
    """Returns (SITE_COUNT, K) how near each of K grasps touches to each site, from 0 to 2."""
    squared = cdist(sites.points, contacts.reshape(-1, 3), "sqeuclidean")
    return np.exp(squared / (-2 * deviation**2)).reshape(SITE_COUNT, -1, 2).sum(axis=2)


def _swept_grasps(sites: Sites, touches: Touches, stroke: float) -> list[Floats | float]:
    """Returns 8 features of the sweep's grasps.

    At two scales, they are the density of those that hold, of those that fail, and of the excess
    of holding over the object's mean. The last two are the grasps' width and that mean.
    """
    contacts = touches.contacts[~touches.chosen]
    chance = touches.chance[~touches.chosen]
    if not len(chance):
        return [0.0] * 8
    features: list[Floats | float] = []
    for deviation in (NEAR, AROUND):
        near = nearness(sites, contacts, deviation * stroke)
        near /= near.sum(axis=1).mean() + 1e-9
        excess = near @ (chance - chance.mean()) / (chance.std() + 0.1)
        features += [2 * np.sqrt(near @ chance) - 1, 2 * np.sqrt(near @ (1 - chance)) - 1, excess]
    widths = np.linalg.norm(contacts[:, 0] - contacts[:, 1], axis=1) / stroke
    local_width = near @ (widths - 0.5) / (near.sum(axis=1) + 0.05)
    return [*features, 4 * local_width, 4 * (chance.mean() - 0.5)]


def _planned_grasps(sites: Sites, touches: Touches, stroke: float) -> list[Floats | float]:
    """Returns 3 features: how near the planner's grasps held and failed, and how often it fails."""
    contacts = touches.contacts[touches.chosen]
    chance = touches.chance[touches.chosen]
    if not len(chance):
        return [0.0] * 3
    near = 2 * nearness(sites, contacts, AROUND * stroke) / len(chance)
    return [near @ chance, near @ (1 - chance), 2 * (1 - chance.mean())]


def _local_shape(sites: Sites, body: Body, stroke: float) -> list[Floats | float]:
    """Returns 7 features of where each site lies on the body, and of how the surface runs there."""
    points, normals = sites
    distance = np.linalg.norm(points, axis=1)
    heights = normals @ points.T  # Along each site's normal, the height of every site.
    own_height = heights.diagonal()
    lever = np.sqrt(np.maximum(distance**2 - own_height**2, 0))  # Of a pinch along the normal.
    recess = heights.max(axis=1) - own_height
    breadth = np.ptp(heights, axis=1)
    around = np.exp(cdist(points, points, "sqeuclidean") / (-2 * (AROUND * stroke) ** 2))
    convexity = own_height - (around * heights).sum(axis=1) / around.sum(axis=1)
    long_axis = body.principal[1][:, 0]
    return [
        (distance - distance.mean()) / (distance.std() + 0.01 * stroke),
        4 * lever / stroke - 1.5,
        own_height / (distance + 1e-9),
        4 * recess / stroke,
        2 * (breadth / stroke - 1),
        10 * convexity / stroke - 1,
        2 * abs(normals @ long_axis) - 1,
    ]


def _whole_body(body: Body, setup: Setup) -> list[Floats | float]:
    """Returns 6 features: the load, the mass's three spreads, the thickness and the reach."""
    stroke = setup.gripper.stroke
    spreads = mass_spreads(body) / stroke
    thickness = enclosed_volume(body.vertices, body.faces) / body.areas.sum() / stroke
    load = max(setup.load_share(body), 1e-3)
    return [
        np.log(load / 0.15) / 2,
        *np.log(spreads / 0.2),
        np.log(abs(thickness) / 0.06 + 1e-3),
        2 * np.log(body.radius / stroke / 0.75),
    ]
