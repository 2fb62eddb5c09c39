"""Checks the gripper's poses that come from a user's file or planner."""

import numpy as np
from numpy.typing import ArrayLike

from grasp_data.records import Floats

from ..errors import BuildError

MOST_GRASPS = 1_000_000
"""The most poses that are taken at once."""
RIGID_TOLERANCE = 2e-3
"""How far a pose's numbers may be from a rigid one's. It allows for rounding to three decimals."""


def checked_poses(values: ArrayLike, name: str) -> Floats:
    """Returns a (K, 4, 4) copy of the poses, each corrected to be an exactly rigid transform.

    One (4, 4) pose is accepted too, and so is an empty list. Any frame and any unit of length will
    do, since neither is checked. Values that are not nearly rigid transforms raise a `BuildError`.
    Its message starts with `name`, which says where they came from, such as a file or a planner.
    """
    try:
        given = np.asarray(values)
        if given.size > 16 * MOST_GRASPS:
            raise BuildError(f"{name}: there are over {MOST_GRASPS:,} poses")
        poses = given.astype(float)
    except (TypeError, ValueError) as error:
        raise BuildError(f"{name}: the poses are not an array of numbers: {error}") from None
    if poses.shape in ((4, 4), (0,)):
        poses = poses.reshape(-1, 4, 4)
    if poses.shape[1:] != (4, 4):
        raise BuildError(f"{name}: the poses must have the shape (K, 4, 4), not {poses.shape}")

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            raise BuildError(f"{name}: pose {wrong.argmax()} {problem}")

    refuse(~np.isfinite(poses).all(axis=(1, 2)), "has a NaN or an infinity")
    turns = poses[:, :3, :3]  # The rotation matrices.
    last_row_error = np.abs(poses[:, 3] - (0, 0, 0, 1)).max(axis=1, initial=0)
    refuse(
        last_row_error > RIGID_TOLERANCE,
        "is not rigid: its last row is not 0 0 0 1; is it transposed?",
    )
    # A rotation times its transpose is the identity. `skew` is the greatest departure from that.
    skew = np.abs(turns @ turns.swapaxes(1, 2) - np.eye(3)).max(axis=(1, 2), initial=0)
    refuse(skew > RIGID_TOLERANCE, "is not rigid: its rotation is scaled or sheared")
    refuse(np.linalg.det(turns) < 0, "is not rigid: it is a mirror image")
    # The singular value decomposition gives the nearest exact rotation.
    left, _, right = np.linalg.svd(turns)
    poses[:, :3, :3] = left @ right
    poses[:, 3] = (0, 0, 0, 1)
    return poses
