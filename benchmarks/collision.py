"""A slow, general collision test between boxes, as independent truth for the sweep's geometry."""

import numpy as np


def hand_boxes(gripper, half_gap, closing_side=None):
    """Returns the boxes that the hand passes through on its way in, each finger at `half_gap`.

    Each of the (K, 6) rows is a centre and half extents in the hand frame. With `closing_side` (1
    or -1), they are the space that this one finger passes through as it closes to `half_gap`.
    """
    finger = np.array(gripper["finger_boxes"])
    palm = np.array(gripper["palm_boxes"])
    if closing_side:
        travel = gripper["stroke"] / 2 - half_gap
        swept = finger + np.array([half_gap + travel / 2, 0, 0, travel / 2, 0, 0])
        return swept * (closing_side, 1, 1, 1, 1, 1)
    right = finger + np.array([half_gap, 0, 0, 0, 0, 0])
    boxes = np.vstack([palm, right, right * (-1, 1, 1, 1, 1, 1)])
    # Each box is stretched a metre backwards along the approach.
    return boxes + np.array([0, 0, -0.5, 0, 0, 0.5])


def touches(boxes, hand, pose, depth=0.0):
    """Says whether any of the object's `boxes` overlaps any of the `hand`'s by more than `depth`.

    `pose` takes the hand frame to the object frame. The test is that of separating axes.
    """
    turn = pose[:3, :3]
    crossed = np.cross(np.eye(3)[:, None], turn.T[None]).reshape(-1, 3)
    axes = np.vstack([np.eye(3), turn.T, crossed[np.linalg.norm(crossed, axis=1) > 1e-6]])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    apart = (boxes[:, None, :3] - (hand[:, :3] @ turn.T + pose[:3, 3])) @ axes.T
    reach = (boxes[:, 3:] @ np.abs(axes).T)[:, None] + hand[:, 3:] @ np.abs(axes @ turn).T
    return bool((np.abs(apart) < reach - depth).all(axis=-1).any())
