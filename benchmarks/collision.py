"""A slow, general collision test between boxes, as independent truth for the sweep's geometry."""

import numpy as np


def hand_boxes(gripper, half_gap, closing_side=None):
    """(K, 6) the space that the hand passes through on its way in, with its fingers so far apart.

    With `closing_side` (1 or -1), the space that one finger passes through in closing to there.
    """
    finger, palm = np.array(gripper["finger_boxes"]), np.array(gripper["palm_boxes"])
    if closing_side:
        travel = gripper["stroke"] / 2 - half_gap
        swept = finger + np.array([half_gap + travel / 2, 0, 0, travel / 2, 0, 0])
        return swept * (closing_side, 1, 1, 1, 1, 1)
    right = finger + np.array([half_gap, 0, 0, 0, 0, 0])
    boxes = np.vstack([palm, right, right * (-1, 1, 1, 1, 1, 1)])
    return boxes + np.array([0, 0, -0.5, 0, 0, 0.5])


def touches(boxes, hand, pose, depth=0.0):
    """Whether any object-frame box and hand-frame box overlap by over `depth` (separating axes)."""
    turn = pose[:3, :3]
    crossed = np.cross(np.eye(3)[:, None], turn.T[None]).reshape(-1, 3)
    axes = np.vstack([np.eye(3), turn.T, crossed[np.linalg.norm(crossed, axis=1) > 1e-6]])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    apart = (boxes[:, None, :3] - (hand[:, :3] @ turn.T + pose[:3, 3])) @ axes.T
    reach = (boxes[:, 3:] @ np.abs(axes).T)[:, None] + hand[:, 3:] @ np.abs(axes @ turn).T
    return bool((np.abs(apart) < reach - depth).all(axis=-1).any())
