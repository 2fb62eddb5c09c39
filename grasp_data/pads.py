"""Finds the points of a cloud that lie between a grasp's pads, near them, or at its contacts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grasp_data.mesh import Bools, Floats, Singles

CONTACT_SEEN_RADIUS = 0.004
"""A contact counts as seen if a point within this many metres faces the same way."""
_GRASPS_AT_ONCE = 256
"""The most grasps that are compared with a cloud in one step, which bounds the memory used."""


def between_pads(points: Singles, poses: Floats, gripper: Mapping[str, Any]) -> Bools:
    """Returns (M,) whether any point lies in the space that each grasp's pads sweep."""
    chunks = np.array_split(poses, 1 + len(poses) // _GRASPS_AT_ONCE)
    return np.concatenate(
        [
            _in_closing_region(_in_hand_frames(points, chunk), gripper, 0).any(axis=1)
            for chunk in chunks
        ]
    )


def contacts_seen(points: Singles, normals: Singles, contacts: Floats, facings: Floats) -> Bools:
    """Returns (M, 2) whether the cloud shows each of (M, 2, 3) contacts, which face these ways."""
    seen = []
    for rows in np.array_split(np.arange(len(contacts)), 1 + len(contacts) // _GRASPS_AT_ONCE):
        places = contacts[rows].astype(np.float32)
        same_facing = facings[rows].astype(np.float32) @ normals.T > 0
        squared_distances = (
            (places**2).sum(2, keepdims=True) - 2 * places @ points.T + (points**2).sum(1)
        )
        seen.append(((squared_distances < CONTACT_SEEN_RADIUS**2) & same_facing).any(axis=2))
    return np.concatenate(seen)


def cropped(
    points: Singles,
    normals: Singles,
    poses: NDArray[Any],
    gripper: Mapping[str, Any],
    margin: float,
    count: int,
) -> dict[str, NDArray[Any]]:
    """Crops (B, P, 3) clouds to `count` points near each one's pads, in that grasp's hand frame.

    The first such points are taken, so each cloud should be in a random order. They repeat if there
    are too few, and are all 0 if there are none. The key `count` says how many are not repeats.
    """
    local = _in_hand_frames(points, poses)
    inside = _in_closing_region(local, gripper, margin)
    found = inside.sum(axis=1)
    rows = np.arange(len(poses))[:, None]
    inside_first = np.argsort(~inside, axis=1, kind="stable")
    chosen = inside_first[rows, np.arange(count) % np.maximum(found, 1)[:, None]]
    has_points = (found > 0)[:, None, None]
    rotations = poses[:, :3, :3].astype(np.float32)
    return {
        "points": local.swapaxes(1, 2)[rows, chosen] * has_points,
        "normals": normals[rows, chosen] @ rotations * has_points,
        "count": np.minimum(found, count),
    }


def _in_hand_frames(points: Singles, poses: NDArray[Any]) -> Singles:
    """Returns (B, 3, P) the points in the hand frame of each pose."""
    to_hand = poses[:, :3, :3].swapaxes(1, 2).astype(np.float32)
    return to_hand @ points.swapaxes(-1, -2) - to_hand @ poses[:, :3, 3:].astype(np.float32)


def _in_closing_region(local: Singles, gripper: Mapping[str, Any], margin: float) -> Bools:
    """Returns (B, P) whether each point is in the space that the pads sweep, grown by `margin`."""
    _, _, depth, _, half_y, half_z = gripper["finger_boxes"][0].tolist()
    x, y, z = local.swapaxes(0, 1)
    across = (abs(x) <= float(gripper["stroke"]) / 2 + margin) & (abs(y) <= half_y + margin)
    return across & (abs(z - depth) <= half_z + margin)
