"""Shows the scorer a training scene as a depth camera would, with the table, walls and faults."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from grasp_data.mesh import Floats, Singles
from grasp_sim import Gripper, Scene

from ..sensor import CAMERA, Cameras, Sensor, points_in, window_of
from .camera_cloud import LEVEL, tabletop_on
from .candidates import Sampler
from .cloud import cells_of, cloud_of
from .planner import MARGIN

FOCAL_LENGTHS = (380.0, 600.0)
"""The range of a lone camera's focal length, in pixels. Several share about as many pixels."""
WITHOUT_TABLE_SHARE = 0.2
"""The share of clouds that come with the table already taken out, as some users give them."""
KNOWN_EYES_SHARE = 0.3
"""The share of clouds whose cameras the scorer is told, as it is with a depth image."""
SPARSE_SHARE = 0.08
"""The share of clouds that are thinned at random, to as little as a hundredth of their points."""
GRIDDED_SHARE = 0.06
"""The share of clouds that are thinned to one point in each cell of a grid."""
GRID_CELLS = (0.002, 0.006)
"""The range of the side of those cells, in metres."""
FAULT_SHARE = 0.2
"""The share of noisy images that have each of the faults of `spoil`."""
MOST_WAVE = 0.0015
"""The greatest standard deviation of a stereo camera's waves, in metres."""
EDGE = 0.01
"""Neighbouring depths that differ by this much, in metres, are on two sides of an outline."""


def look(
    world: Scene, cameras: Cameras, gripper: Gripper, rng: np.random.Generator
) -> Sampler | None:
    """Returns a sampler of grasps on a new view, or None if the view shows no object.

    The points take the same way as a user's. The table that is fitted to them lies within its noise
    of the true one, so the sampler's poses are taken to be in the table frame.
    """
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix()
    eyes = cameras.eyes @ turn.T
    has_table = rng.random() > WITHOUT_TABLE_SHARE
    points = _thinned(_readings(world, cameras, eyes, has_table, rng), rng)
    seen = tabletop_on(LEVEL if has_table else None, points, np.reshape(world.walls, (-1, 6)))
    cloud = cloud_of(seen.objects, eyes=eyes if rng.random() < KNOWN_EYES_SHARE else None)
    return None if cloud is None else Sampler(cloud, gripper, seen.walls, rng)


def spoil(depth: Singles, rng: np.random.Generator) -> None:
    """Gives a depth image some of a real sensor's faults, in place."""
    is_blurred, is_wavy, is_ragged, has_holes, is_rounded = rng.random(5) < FAULT_SHARE
    read = depth > 0
    if is_blurred and read.all():  # This leaves points in mid-air along each outline.
        depth[:] = ndimage.gaussian_filter(depth, rng.uniform(0.3, 0.9))
    if is_wavy:
        depth += rng.uniform(0, MOST_WAVE) * _smooth_noise(depth.shape, rng)
    if is_ragged:
        read &= ndimage.morphological_gradient(depth, int(rng.integers(2, 5))) < EDGE
    if has_holes:
        read &= _smooth_noise(depth.shape, rng) < rng.uniform(1, 2.5)
    if is_rounded:
        depth[:] = depth.round(3)
    depth *= read


def _smooth_noise(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Draws an image of noise with a deviation of about 1, which varies over 4 to 32 pixels."""
    period = int(4 * 8 ** rng.random())
    coarse = rng.normal(0, 1.5, np.array(shape) // period + 1)
    blocks = coarse.repeat(period, axis=0).repeat(period, axis=1)[: shape[0], : shape[1]]
    return ndimage.uniform_filter(blocks, period)


def _readings(
    world: Scene, cameras: Cameras, eyes: Floats, has_table: bool, rng: np.random.Generator
) -> Floats:
    """Renders the (N, 3) points in and round the bodies, in images no larger than needed."""
    centres = world.poses[:, :3, 3]
    middle = centres.mean(axis=0)
    radii = [body.radius for body in world.bodies]
    reach = (np.linalg.norm(centres - middle, axis=1) + radii).max() + MARGIN * has_table
    focal = rng.uniform(*FOCAL_LENGTHS) / len(eyes) ** 0.25
    side = min(int(2.3 * focal * reach / cameras.distance) + 8, CAMERA.height)
    sensor = Sensor(world, int(rng.integers(2**31)), cameras)
    clouds = []
    for eye in eyes:
        view = sensor.view(eye, middle, width=side, height=side, focal=focal)
        window = window_of(view, MARGIN * has_table)
        if cameras.noise and view.depth[window].size:
            spoil(view.depth[window], rng)
        if not has_table:
            view.depth[~view.mask] = 0
        clouds.append(points_in(view, window))
    return np.vstack(clouds)


def _thinned(points: Floats, rng: np.random.Generator) -> Floats:
    """Now and then thins a cloud, in one of the two ways in which users do."""
    draw = rng.random()
    if draw < SPARSE_SHARE:
        return points[rng.random(len(points)) < 0.01 ** rng.random()]
    if draw < SPARSE_SHARE + GRIDDED_SHARE:
        return points[np.unique(cells_of(points, rng.uniform(*GRID_CELLS)), return_index=True)[1]]
    return points
