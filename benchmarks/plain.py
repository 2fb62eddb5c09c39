"""The plain method, as the baseline for the sweep's cost.

One box a voxel, a PyBullet collision check of each candidate, and a full-length trial of each
free one. Contact settings and each grasp's choice of solver are the sweep's own.
"""

import numpy as np
import pybullet as pb

from benchmarks.collision import hand_boxes
from grasp_sim.bullet import Rig
from grasp_sim.sweeping import try_grasp


def candidate_poses(solid, gripper, approaches):
    """The pad on each voxel, for each closing axis and each approach about it."""
    for centre in solid.origin + (np.argwhere(solid.voxels) + 0.5) * solid.voxel_size:
        for x in np.eye(3):
            for angle in np.linspace(0, 2 * np.pi, approaches, endpoint=False):
                z = np.cos(angle) * np.roll(x, 1) + np.sin(angle) * np.roll(x, 2)
                pose = np.eye(4)
                pose[:3] = np.stack([x, np.cross(z, x), z, centre - gripper.pad_depth * z], axis=1)
                yield pose


def key(pose):
    return tuple(np.round(pose[:3].ravel() + 1e-7, 4))


def plain_sweep(solid, setup, margin_of):
    """Yields the pose and the outcome of each free candidate. `margin_of` is by `key`."""
    gripper, half = setup.gripper, setup.gripper.stroke / 2
    centres = solid.origin + (np.argwhere(solid.voxels) + 0.5) * solid.voxel_size
    boxes = np.hstack([centres, np.full_like(centres, solid.voxel_size / 2)])
    with Rig(solid, gripper, setup.physics, boxes) as rig:
        here = {"physicsClientId": rig.client}
        path = hand_boxes(vars(gripper), half)
        shape = pb.createCollisionShapeArray(
            [pb.GEOM_BOX] * len(path),
            halfExtents=path[:, 3:].tolist(),
            collisionFramePositions=path[:, :3].tolist(),
            **here,
        )
        probe = pb.createMultiBody(0, shape, basePosition=(0, 0, -9), **here)

        def is_free(pose):
            position, quaternion = rig.in_hand_frame(pose)
            pb.resetBasePositionAndOrientation(
                rig.body, np.add(position, (0, 0, -9)), quaternion, **here
            )
            return not pb.getClosestPoints(probe, rig.body, 1e-6, **here)

        for pose in candidate_poses(solid, gripper, setup.approaches):
            if not is_free(pose):
                continue
            # The grasp is defined as centred on its first contacts.
            across = (centres - pose[:3, 3]) @ pose[:3, :3]
            right, left = (
                _first_contact(across, solid.voxel_size, pose, gripper, s) for s in (1, -1)
            )
            pose[:3, 3] += (right - left) / 2 * pose[:3, 0]
            if is_free(pose):
                margin = margin_of.get(key(pose), 1.0)
                yield pose, try_grasp(rig, pose, right + left, margin, stop_at_rest=False)


def _first_contact(centres, size, pose, gripper, side):
    """How far from the middle a finger stops. `centres` are the voxels', in the hand frame."""
    grid_axes = np.delete(pose[:3, 1:3], np.abs(pose[:3, 0]).argmax(), axis=0)
    axes, stop = np.vstack([np.eye(2), grid_axes]), -np.inf
    for box in np.array(gripper.finger_boxes):
        reach = np.abs(axes) @ box[4:] + np.abs(axes @ grid_axes.T).sum(axis=1) * size / 2
        under = (np.abs((centres[:, 1:] - box[1:3]) @ axes.T) < reach - 1e-6).all(axis=1)
        faces = side * centres[under, 0] + size / 2 - (box[0] - box[3])
        stop = faces[faces < gripper.stroke / 2].max(initial=stop)
    return stop
