"""What a body at rest on a table offers a planner, in a few numbers and with no simulation."""

import numpy as np
from scipy.spatial import ConvexHull

from grasp_sim.arrays import Floats
from grasp_sim.body import Body, enclosed_volume
from grasp_sim.labels import Setup, physics_on
from grasp_sim.sampling import sample
from grasp_sim.statics import margins
from grasp_sim.table import Hull

SLOPE_BINS = np.array([-1.01, -0.9, -0.45, -0.12, 0.12, 0.35, 0.6, 0.9, 1.01])
"""The edges of the bins for a normal's upward part. From 0.35, friction barely holds a face."""
NAMES = (
    *("triangles", "length", "flatness", "mass", "thickness", "solidity"),
    *("height", "height of the centre", "narrowest", "widest", "overhang"),
    *(f"surface at slope {i}" for i in range(len(SLOPE_BINS) - 1)),
    *("grasps", "mean promise", "best promise", "likely grasps", "steep grasps", "best steep"),
    *("width", "lever", "height of the pads", "squareness"),
)
"""The name of each feature: those of the body, then of its placement, then of its grasps."""
LINES_A_POSE = 240
"""The closing lines that are drawn on a body in each pose."""
DROPS = 16
"""The random drops from which a body's likeliest poses are told."""
POSES = 3
"""The resting poses that describe a body."""
MARGIN_RANGE = 0.03, 5.0
"""A grasp's static margin is worked out within this range."""
EVEN_MARGIN = 0.3
"""A grasp with this margin has a promise of a half. It is under 1, as most objects settle."""
_BEARINGS = np.exp(1j * np.linspace(0, np.pi, 12, endpoint=False))
"""The level directions along which a body's width is measured, as complex numbers."""


def likely_poses(body: Body) -> tuple[Floats, Floats]:
    """Returns the `POSES` likeliest resting poses of a few drops, and each one's share.

    If there are fewer they repeat, with a share of 0.
    """
    hull = Hull(body, 2 * DROPS)
    rng = np.random.default_rng(0)
    poses = np.array([hull.drop(rng) for _ in range(DROPS)])
    _, first, counts = np.unique(_pose_keys(poses), return_index=True, return_counts=True)
    rows = np.resize(np.argsort(-counts, kind="stable")[:POSES], POSES)
    shares = counts[rows] * (np.arange(POSES) < len(counts))
    return poses[first[rows]], shares / shares.sum()


def pose_features(body: Body, setup: Setup, placements: Floats) -> Floats:
    """Returns the (P, len(NAMES)) features of a body in each of P placements."""
    _, first, rows = np.unique(_pose_keys(placements), return_index=True, return_inverse=True)
    of_body = _body_features(body)
    distinct = [
        [*of_body, *_placement_features(body, p), *_grasp_features(body, setup, p)]
        for p in placements[first]
    ]
    return np.array(distinct)[rows]


def _pose_keys(poses: Floats) -> Floats:
    """Returns a key for each pose, which those with the centre of mass about as high share."""
    return (50 * np.log(poses[:, 2, 3])).round()


def _body_features(body: Body) -> list[float]:
    spans = np.sort(np.ptp(body.vertices @ body.principal[1], axis=0))
    volume = abs(enclosed_volume(body.vertices, body.faces)) + 1e-12
    sizes = [len(body.faces), spans[2], spans[2] / spans[0], body.mass, volume / body.areas.sum()]
    return [*np.log(sizes), volume / ConvexHull(body.vertices).volume]


def _placement_features(body: Body, placement: Floats) -> list[float]:
    points = body.vertices @ placement[:3, :3].T
    up = body.normals @ placement[2, :3]
    across = points[:, :2] @ [_BEARINGS.real, _BEARINGS.imag]
    widths = np.ptp(across, axis=0)
    height = np.ptp(points[:, 2])
    foot = np.ptp(across[points[:, 2] < 0.002 - placement[2, 3]], axis=0)
    sizes = np.log([height, placement[2, 3], widths.min(), widths.max()])
    shares = np.histogram(up, SLOPE_BINS, weights=body.areas / body.areas.sum())[0]
    return [*sizes, float((foot / widths).mean()), *shares]


def _grasp_features(body: Body, setup: Setup, placement: Floats) -> list[float]:
    """Describes a sample of the body's grasps by their promise, which grows with their margin."""
    grasps, _ = sample(body, setup, LINES_A_POSE / body.areas.sum(), 0, placement)
    physics = physics_on(body, setup.physics)
    margin = margins(grasps, body.mass, setup.gripper, physics, MARGIN_RANGE, placement)
    promise = margin / (margin + EVEN_MARGIN)
    poses = placement @ grasps.pose
    pad = setup.gripper.pad_depth
    steep = poses[:, 2, 2] < -0.7
    weights = promise**2 / ((promise**2).sum() + 1e-9)
    return [
        np.log1p(len(grasps)),
        promise.sum() / (len(grasps) + 1),
        promise.max(initial=0),
        np.log1p((promise > 0.7).sum()),
        np.log1p(promise[steep].sum()),
        promise[steep].max(initial=0),
        weights @ grasps.width,
        weights @ np.hypot(grasps.mass_centres[:, 1], grasps.mass_centres[:, 2] - pad),
        weights @ (poses[:, 2, 3] + pad * poses[:, 2, 2]),
        weights @ np.linalg.norm(grasps.slopes[..., 1:], axis=2).max(axis=1),
    ]
