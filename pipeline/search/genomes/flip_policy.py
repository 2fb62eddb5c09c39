"""Runs stored weights of the convolutional policy, on genomes that have more than voxels."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator
from torch import Tensor

from earl.policy import Context
from earl.population import Couple
from earl.space import Genome
from earl.voxel_policy import VoxelPolicy

from .voxels import GridSpace


class FlipPolicy(VoxelPolicy):
    """A `VoxelPolicy` that sees and flips only a genome's voxels, and keeps its other genes."""

    def __init__(self, space: GridSpace, layers: int, dropout: float) -> None:
        super().__init__(space.grids, layers, dropout)
        self._with_voxels = space.with_voxels

    def observe(self, couples: Sequence[Couple], context: Context) -> Tensor:
        return super().observe(list(map(_voxels_only, couples)), context)

    def apply_action(
        self, action: Genome, couple: Couple, context: Context, rng: Generator
    ) -> Genome:
        flipped = super().apply_action(action, _voxels_only(couple), context, rng)
        return self._with_voxels(couple.lead, flipped)


def _voxels_only(c: Couple) -> Couple:
    """Returns the couple with each genome reduced to its voxels."""
    return replace(c, lead=c.lead["voxels"], mate=c.mate["voxels"], founder=c.founder["voxels"])
