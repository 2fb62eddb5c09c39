"""Draws and labels VGN's own grasps of a scene while it trains.

Stored labels soon go stale, since a cell's quality depends on the rotation that it now gives.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from grasp_data.mesh import Ints
from grasp_data.records import Bools, Floats

from ..grasp_labels import GraspLabeller
from ..samples import TrainingSet
from .planner import GRID_CELLS, near_a_surface, observe, poses_at

MOST_SHIFT = 4
"""The most cells by which a scene is shifted along each level axis.

Without that, the network would learn that the centre of mass is over the middle of the grid.
"""
FAVOURITES = 48
"""How many cells are tried in a scene from among those that the network would choose."""
OTHERS = 48
"""How many more are tried, which are drawn far more widely."""
FAVOURITES_STEEPNESS = 1.4
"""A favourite is drawn with a probability that goes as its odds to this power."""
OTHERS_STEEPNESS = 0.4
"""The same power for the other cells."""


@dataclass(frozen=True, eq=False)
class OnPolicyScene:
    """A scene, perhaps mirrored and moved: its cell c is at `mirror @ c + offset` of `grid`."""

    grid: np.ndarray
    """The network's input."""
    near: Bools
    """The cells at which a grasp may be offered."""
    labeller: GraspLabeller
    mirror: Ints
    offset: Ints

    @classmethod
    def of(cls, course: TrainingSet, number: int) -> Self:
        lesson = course.lessons[number]
        grid = observe(lesson.scene)
        unmoved = np.eye(3, dtype=int), np.zeros(3, int)
        return cls(grid.astype(np.float16), near_a_surface(grid), course.marker(lesson), *unmoved)

    def varied(self, rng: np.random.Generator) -> Self:
        """Returns an unmoved scene under a random one of its eight symmetries, and a shift."""
        both = (self.grid, self.near)
        mirror = self.mirror.copy()
        offset = self.offset.copy()
        if rng.random() < 0.5:
            both = (both[0].swapaxes(0, 1), both[1].swapaxes(0, 1))
            mirror = mirror[[1, 0, 2]]
        flipped = np.flatnonzero(rng.random(2) < 0.5).tolist()
        mirror[flipped] = -mirror[flipped]
        offset[flipped] = GRID_CELLS
        shift = rng.integers(-MOST_SHIFT, MOST_SHIFT + 1, 2)
        offset[:2] += shift
        grid, near = (np.roll(np.flip(array, tuple(flipped)), shift, (0, 1)) for array in both)
        return replace(self, grid=grid, near=near, mirror=mirror, offset=offset)

    def draw(self, odds: np.ndarray, rng: np.random.Generator) -> Ints:
        """Draws (FAVOURITES + OTHERS, 3) cells near a surface, by each cell's log-odds."""
        allowed = np.flatnonzero(self.near)
        drawn = []
        for count, steepness in ((FAVOURITES, FAVOURITES_STEEPNESS), (OTHERS, OTHERS_STEEPNESS)):
            ranks = steepness * odds.ravel()[allowed] + rng.gumbel(size=len(allowed))
            drawn.append(allowed[np.argpartition(-ranks, count)[:count]])
        return np.transpose(np.unravel_index(np.concatenate(drawn), odds.shape))

    def marks(self, cells: Ints, turns: Floats) -> tuple[Floats, Floats]:
        """Simulates the grasp at each cell, and returns their chances and widths.

        A gripper is its own mirror image, so each is run in the scene as it was before it varied.
        """
        turns = self.mirror.T @ turns * (1, np.linalg.det(self.mirror), 1)
        cells = (cells - self.offset) @ self.mirror
        labels = self.labeller(poses_at(cells, turns, self.labeller.setup.gripper))
        return labels["chance"], labels["width"]
