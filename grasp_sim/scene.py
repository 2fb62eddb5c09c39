"""A scene: posed bodies, which rest on a table or float."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.body import Body
from grasp_sim.gripper import Box


@dataclass(frozen=True, eq=False)
class Scene:
    """Bodies at their poses, with a table and walls if it has them."""

    bodies: tuple[Body, ...]
    poses: Floats
    """(N, 4, 4) each body's object frame to the scene's."""
    table: bool = True
    """Whether there is gravity, and an endless table whose top is z = 0."""
    walls: tuple[Box, ...] = ()

    @classmethod
    def of(cls, body: Body, placement: Floats | None = None) -> Self:
        """Makes a scene of one body, which floats unless it has a `placement` on a table."""
        pose = np.eye(4) if placement is None else placement
        return cls((body,), pose[None], table=placement is not None)

    @property
    def cluttered(self) -> bool:
        """Whether a body could meet another body or a wall."""
        return len(self.bodies) > 1 or bool(self.walls)

    def adding(self, body: Body, pose: Floats) -> Self:
        """Returns a copy with one more body, at this pose."""
        return replace(self, bodies=(*self.bodies, body), poses=np.array([*self.poses, pose]))

    def without(self, indices: Collection[int]) -> Self:
        """Returns a copy from which the bodies with these indices are removed."""
        left = [i for i in range(len(self.bodies)) if i not in indices]
        return replace(self, bodies=tuple(self.bodies[i] for i in left), poses=self.poses[left])
