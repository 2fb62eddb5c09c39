"""Makes the symbol of a grasp: a fork of thin rods, whose prongs are the two fingers."""

import numpy as np
from trimesh.intersections import slice_faces_plane

from grasp_data.mesh import Floats, transformed
from grasp_sim import Gripper

from .stage import triangles_of

PRONG_LENGTH = 0.04
"""The least length of a prong, in metres, on an object of the full size."""
STEM_LENGTH = 0.012
"""The length of the rod behind the crossbar, in metres, on an object of the full size."""
FULL_SIZE = 0.08
"""On an object smaller than this, in metres, the fork shrinks with the object."""
ROD_SHARE = 1 / 150
"""Half of a rod's thickness, as a share of the object's size."""


def fork(pose: Floats, width: float, gripper: Gripper, size: float, surfaces: Floats) -> Floats:
    """Makes the triangles of a fork at `pose`, closed to `width` on an object of this `size`.

    `surfaces` are the (F, 3, 3) triangles of all the objects, in the same frame as the pose. The
    fork grows round whatever lies between the open fingers, so that it cuts through nothing.
    """
    shrink = min(size / FULL_SIZE, 1)
    rod = size * ROD_SHARE
    tip = gripper.pad_depth + gripper.finger_boxes[0][5]
    palm = min(z - half_length for _, _, z, _, _, half_length in gripper.finger_boxes)
    jaws = np.array([(-gripper.stroke / 2, -rod, palm), (gripper.stroke / 2, rod, tip)])
    enclosed = _corners_within((surfaces - pose[:3, 3]) @ pose[:3, :3], jaws)

    half_width = np.fmax(width / 2, np.abs(enclosed[:, 0]).max(initial=0)) + rod
    crossbar = min(tip - shrink * PRONG_LENGTH, enclosed[:, 2].min(initial=tip) - 2 * rod)
    half_prong = (tip - crossbar) / 2
    half_stem = shrink * STEM_LENGTH / 2
    boxes = [
        (-half_width, 0, crossbar + half_prong, rod, rod, half_prong),
        (half_width, 0, crossbar + half_prong, rod, rod, half_prong),
        (0, 0, crossbar, half_width + rod, rod, rod),
        (0, 0, crossbar - half_stem, rod, rod, half_stem),
    ]
    return transformed(triangles_of(boxes), pose)


def _corners_within(triangles: Floats, bounds: Floats) -> Floats:
    """Clips triangles to the box between two corners, and returns the corners of what is left."""
    low, high = bounds
    near = ((triangles.max(axis=1) >= low) & (triangles.min(axis=1) <= high)).all(axis=1)
    vertices = triangles[near].reshape(-1, 3)
    faces = np.arange(len(vertices)).reshape(-1, 3)
    for axis in np.eye(3):
        for inwards, corner in ((axis, low), (-axis, high)):
            vertices, faces, _ = slice_faces_plane(vertices, faces, inwards, corner)
    return vertices[faces].reshape(-1, 3)
