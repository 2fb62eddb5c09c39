"""Closing lines for a body on a table.

Drawn blindly, nearly all lines of a low body would put the gripper through the table. So the
slope, then the roll, then the depth is each drawn from the range that the table still leaves.
"""

import numpy as np

from grasp_sim.arrays import Floats, Ints
from grasp_sim.body import Body
from grasp_sim.gripper import Gripper
from grasp_sim.table import clearance_for, lowest_point


class TableLines:
    """Draws the closing lines of one body in one placement.

    It works in the table frame, with heights taken from the least that the gripper may have.
    """

    def __init__(self, body: Body, gripper: Gripper, cone: float, placement: Floats) -> None:
        self.gripper = gripper
        self.cone = cone
        self.to_table = placement.copy()
        self.to_table[2, 3] -= clearance_for(body, placement)
        self.triangles = body.triangles @ placement[:3, :3].T + self.to_table[:3, 3]
        normals = body.normals @ placement[:3, :3].T
        self.slopes = np.arcsin(normals[:, 2].clip(-1, 1))
        self.bearings = np.arctan2(normals[:, 1], normals[:, 0])

        boxes = np.array(gripper.boxes())
        self.corners = np.abs(boxes[:, :3] * (1, 1, 0)) + boxes[:, 3:] + boxes[:, :3] * (0, 0, 1)
        """(B, 3) the foremost outer corner of each box."""
        self.reach, _, self.tip = self.corners[self.corners[:, 2].argmax()]
        least, most = self._slope_range(self.slopes, self.triangles[:, :, 2].max(axis=1))
        self.usable = least < most
        """(F,) whether any line can start on each triangle."""

    def lines(
        self, faces: Ints, draws: Floats, shallowest: float, deepest: float
    ) -> tuple[Floats, Floats]:
        """Returns the object-frame poses and the depths of lines that start on these `faces`.

        Each row of six uniform `draws` gives the point (two), the slope, the bearing, the roll and
        the depth. A line that the table rules out has NaNs.
        """
        barycentric = np.abs(draws[:, :2] - (draws[:, :2].sum(axis=1, keepdims=True) > 1))
        a, b, c = self.triangles[faces].swapaxes(0, 1)
        points = a + barycentric[:, :1] * (b - a) + barycentric[:, 1:] * (c - a)
        slope, bearing = self._directions(faces, points[:, 2], draws[:, 2], draws[:, 3])
        roll = self._most_roll(slope, points[:, 2]) * (2 * draws[:, 4] - 1)

        level = np.c_[np.cos(bearing), np.sin(bearing), np.zeros(len(faces))]
        up = np.eye(3)[2]
        across = np.cross(level, np.eye(3)[2])
        x = np.cos(slope)[:, None] * level + np.sin(slope)[:, None] * up
        down = np.sin(slope)[:, None] * level - np.cos(slope)[:, None] * up
        z = np.cos(roll)[:, None] * down + np.sin(roll)[:, None] * across
        poses = np.tile(np.eye(4), (len(faces), 1, 1))
        poses[:, :3] = np.stack([x, np.cross(z, x), z, points - self.tip * z], axis=2)

        # The fingertips are now on the line. They go past it by no more than the table allows.
        room = lowest_point(poses[:, 2], self.gripper) / np.maximum(-z[:, 2], 1e-9)
        most = np.minimum(room, deepest)
        least = np.minimum(most / 2, shallowest)
        behind_tip = np.where(room > 0, least + (most - least) * draws[:, 5], np.nan)
        poses[:, :3, 3] += behind_tip[:, None] * z
        return np.linalg.inv(self.to_table) @ poses, self.tip - behind_tip

    def _slope_range(self, normal_slope: Floats, height: Floats) -> tuple[Floats, Floats]:
        """Returns the range of slopes within the cone that keep both fingertips off the table."""
        steepest = np.arcsin((height / self.reach).clip(0, 1))
        least, most = normal_slope - self.cone, normal_slope + self.cone
        return np.maximum(least, -steepest), np.minimum(most, steepest)

    def _directions(
        self, faces: Ints, height: Floats, slope_draw: Floats, bearing_draw: Floats
    ) -> tuple[Floats, Floats]:
        """Returns the lines' slopes and bearings, from a uniform draw for each."""
        normal = self.slopes[faces]
        least, most = np.sin(self._slope_range(normal, height))
        slope = np.arcsin(np.where(least < most, least + (most - least) * slope_draw, np.nan))
        cosine = (np.cos(self.cone) - np.sin(slope) * np.sin(normal)) / (
            np.cos(slope) * np.cos(normal)
        )
        return slope, self.bearings[faces] + np.arccos(cosine.clip(-1, 1)) * (2 * bearing_draw - 1)

    def _most_roll(self, slope: Floats, height: Floats) -> Floats:
        """Returns how far the gripper can roll from straight down before it touches the table.

        The fingertips are taken to be on the line.
        """
        x, y, z = self.corners.T
        spare = (height[:, None] - x * np.abs(np.sin(slope))[:, None]) / np.cos(slope)[:, None]
        rolls = np.arccos((-spare / np.hypot(y, self.tip - z)).clip(-1, 1))
        return (rolls - np.arctan2(y, self.tip - z)).min(axis=1).clip(0, np.pi / 2)
