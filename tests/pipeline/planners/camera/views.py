"""Small depth images of boxes on a table."""

import numpy as np

from grasp_data.mesh import box_mesh
from grasp_data.views import Camera, Renderer, look_at
from grasp_sim import PANDA

BLOCK = 0, 0, 0.02, 0.015, 0.025, 0.02
BIN = [
    *[(x, 0, 0.06, 0.005, 0.16, 0.06) for x in (-0.205, 0.205)],
    *[(0, y, 0.06, 0.21, 0.005, 0.06) for y in (-0.155, 0.155)],
]


def view_of(boxes, eye=(0, -0.35, 0.5), noise=0.0005, focal=300.0):
    """Each box is a centre and half extents. Box k is the view's instance k + 1."""
    bodies = [corners[faces] for corners, faces in (box_mesh(np.array([box])) for box in boxes)]
    extrinsic = look_at(np.array(eye, float), np.zeros(3), np.eye(3)[2])
    camera = Camera(320, 240, focal, noise)
    return Renderer(bodies).view(camera, extrinsic, np.random.default_rng(0))


def gaps(poses, box):
    """Return how far the middle of each grasp's pads is from a box."""
    pads = poses[:, :3] @ (0, 0, PANDA.pad_depth, 1)
    return np.linalg.norm((abs(pads - box[:3]) - box[3:]).clip(0), axis=1)
