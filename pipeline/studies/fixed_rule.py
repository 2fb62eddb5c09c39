"""A control for the learned policy: add matter where the parent's successful grasps touch.

It is shown the same evidence as the policy, and learns nothing.
"""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter

from earl.optimiser import Mutation
from earl.population import Couple
from earl.space import Genome
from earl.voxels import surface
from grasp_sim import Setup

from ..evaluate.evidence import Touches
from ..search.editors import sites
from ..search.editors.parts import PartEditor
from ..search.genomes import GridSpace, ShapeSpace
from ..search.genomes.parts import PartSpace

VOXELS_ADDED = 12
"""The voxels that the rule adds at a strength of 1."""
BLUR = 0.7
"""The deviation of the Gaussian that spreads a contact over the grid, in voxels."""
LEAST_ODDS = 1e-9
"""The odds of a place where grasps hold no more often than they do elsewhere."""


def fixed_rule(space: ShapeSpace, setup: Setup) -> Mutation:
    """Returns the rule for voxels or for parts.

    A place's heat is the sum, over the grasps that touch there, of the chance less its mean over
    the object. Places are drawn by the square of their heat.
    """
    if isinstance(space, GridSpace):
        return lambda couple, rng, strength: _add_voxels(space, couple, rng, strength)
    assert isinstance(space, PartSpace)
    editor = PartEditor(space, setup)

    def add_bumps(couple: Couple, rng: Generator, strength: float) -> Genome:
        """Adds a bump for each unit of strength. A full part has its sides sloped instead."""
        touches = Touches.of(couple.evidence)
        places = sites.sites_of(space.solid(couple.lead).body)
        near = sites.nearness(places, touches.contacts, sites.NEAR * setup.gripper.stroke)
        odds = (near @ (touches.chance - touches.chance.mean())).clip(0) ** 2 + LEAST_ODDS
        chosen = rng.choice(len(odds), max(round(strength), 1), p=odds / odds.sum())
        is_full = couple.lead[-1].any()
        kind = editor.edits.index("slope" if is_full else "bump")
        return editor.apply(couple, [(kind, site) for site in chosen], rng)

    return add_bumps


def _add_voxels(space: GridSpace, couple: Couple, rng: Generator, strength: float) -> Genome:
    """Fills empty voxels at the surface."""
    touches = Touches.of(couple.evidence)
    solid = space.solid(couple.lead)
    voxels = couple.lead["voxels"].copy()
    in_grid = (touches.contacts.reshape(-1, 3) - solid.origin) / solid.voxel_size
    cells = in_grid.astype(int).clip(0, len(voxels) - 1)
    heat = np.zeros(voxels.shape)
    np.add.at(heat, tuple(cells.T), (touches.chance - touches.chance.mean()).repeat(2))
    odds = (gaussian_filter(heat, BLUR).clip(0) ** 2 + LEAST_ODDS) * (surface(voxels) & ~voxels)
    count = min(round(strength * VOXELS_ADDED), int(np.count_nonzero(odds)))
    voxels.flat[rng.choice(voxels.size, count, replace=False, p=odds.ravel() / odds.sum())] = True
    return space.with_voxels(couple.lead, voxels)
