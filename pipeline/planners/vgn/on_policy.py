"""VGN practises on a scene: it names cells and rotations, and each is labelled there and then.

Stored labels soon go stale, since a cell's quality depends on the rotation that it now gives.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from grasp_data.mesh import Ints
from grasp_data.records import Bools, Floats

from ..grasp_labels import GraspLabeller
from ..samples import TrainingSet
from .planner import CELLS, near_a_surface, observe, poses_at

SHIFT = 4
"""Cells by which a scene is moved about, or the network would learn that the centre of mass is
over the middle of the grid."""
FAVOURITES, OTHERS = 48, 48
"""Cells that are tried in a scene: some that it would choose, and some from far more widely."""
FAVOUR = 1.4, 0.4
"""How steeply each kind is drawn by its log-odds."""


@dataclass(frozen=True, eq=False)
class OnPolicyScene:
    """A scene, perhaps mirrored and moved: its cell c is at `mirror @ c + offset` of `grid`."""

    grid: np.ndarray
    near: Bools
    marker: GraspLabeller
    mirror: Ints
    offset: Ints

    @classmethod
    def of(cls, course: TrainingSet, number: int) -> Self:
        grid = observe((lesson := course.lessons[number]).scene)
        unmoved = np.eye(3, dtype=int), np.zeros(3, int)
        return cls(grid.astype(np.float16), near_a_surface(grid), course.marker(lesson), *unmoved)

    def varied(self, rng: np.random.Generator) -> Self:
        """Of an unmoved scene, any of its eight symmetries on the table, and a shift."""
        both, mirror, offset = (self.grid, self.near), self.mirror.copy(), self.offset.copy()
        if rng.random() < 0.5:
            both, mirror = (both[0].swapaxes(0, 1), both[1].swapaxes(0, 1)), mirror[[1, 0, 2]]
        flipped = np.flatnonzero(rng.random(2) < 0.5).tolist()
        mirror[flipped], offset[flipped] = -mirror[flipped], CELLS
        shift = rng.integers(-SHIFT, SHIFT + 1, 2)
        offset[:2] += shift
        grid, near = (np.roll(np.flip(array, tuple(flipped)), shift, (0, 1)) for array in both)
        return replace(self, grid=grid, near=near, mirror=mirror, offset=offset)

    def draw(self, odds: np.ndarray, rng: np.random.Generator) -> Ints:
        """(FAVOURITES + OTHERS, 3) cells, given each one's log-odds."""
        allowed, drawn = np.flatnonzero(self.near), []
        for count, favour in zip((FAVOURITES, OTHERS), FAVOUR, strict=True):
            ranks = favour * odds.ravel()[allowed] + rng.gumbel(size=len(allowed))
            drawn.append(allowed[np.argpartition(-ranks, count)[:count]])
        return np.transpose(np.unravel_index(np.concatenate(drawn), odds.shape))

    def marks(self, cells: Ints, turns: Floats) -> tuple[Floats, Floats]:
        """The chance and the width of the grasp at each cell. A hand is its own mirror image."""
        turns = self.mirror.T @ turns * (1, np.linalg.det(self.mirror), 1)
        cells = (cells - self.offset) @ self.mirror
        labels = self.marker(poses_at(cells, turns, self.marker.setup.gripper))
        return labels["chance"], labels["width"]
