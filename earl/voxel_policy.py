"""A convolutional actor that picks voxels to flip. It serves any grid size."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Independent

from earl.policy import Context, Policy, Stack
from earl.population import Couple
from earl.space import Genome
from earl.voxels import VoxelSpace, resemblance, surface

DRAWS_PER_ACTION = 24
"""An action is this many independent draws, each of a surface voxel to flip or of none.

Untrained, half are of none, which makes an action the same size as a default mutation.
"""
CHANNELS = 19
"""The number of grids in a state, which `observe` lists."""
_SURFACE_CHANNEL = 0
"""The channel that marks the surface voxels, which are those that may be flipped."""
LENGTH_SCALE = 6
"""Lengths in a state are divided by this many voxels, so that they are of the order of 1."""


class VoxelPolicy(Policy):
    """A policy whose action is a set of voxels to flip at the lead parent's surface."""

    def __init__(
        self, space: VoxelSpace, layers: int = 5, dropout: float = 0.05, width: int = 16
    ) -> None:
        super().__init__(layers, dropout)
        self.space = space

        def stack(outputs: int, stride: int) -> Stack:
            head = nn.Conv3d(width, outputs, 1, bias=False)
            nn.init.zeros_(head.weight)
            first = nn.Conv3d(CHANNELS, width, 3, stride, padding=1)
            rest = [nn.Conv3d(width, width, 3, padding=1) for _ in range(layers - 2)]
            for layer in (first, *rest):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            return Stack([first, *rest, head], dropout)

        self.actor = stack(2, stride=1)
        self.critic = stack(1, stride=2)

    def observe(self, couples: Sequence[Couple], context: Context) -> Tensor:
        """Returns (B, CHANNELS, X, Y, Z) states. A single number fills its whole channel."""
        low, high = self.space.volume
        states = np.empty((len(couples), CHANNELS, *couples[0].lead.shape), np.float32)
        features = context.fitness_features(couples)
        for state, couple, fitness in zip(states, couples, features, strict=True):
            lead = couple.lead
            centre = np.argwhere(lead).mean(axis=0)
            offsets = (np.indices(lead.shape) - centre[:, None, None, None]) / LENGTH_SCALE
            channels = [
                surface(lead),
                2.0 * lead - 1,
                0.25 * couple.mate,
                lead != couple.founder,
                *offsets,
                np.linalg.norm(offsets, axis=0),
                # How thick the shape is along each axis, which a few small kernels cannot see.
                *(lead.sum(axis=axis, keepdims=True) / LENGTH_SCALE for axis in range(3)),
                # How near the shape is to the limits of its volume and of its drift.
                2 * (lead.sum() - low) / (high - low + 1) - 1,
                np.exp(-10 * (resemblance(lead, couple.founder) - self.space.min_resemblance)),
                *fitness,
            ]
            for channel, values in zip(state, channels, strict=True):
                channel[...] = values
        return torch.from_numpy(states)

    def distribution(self, states: Tensor, seed: int) -> Independent[Categorical]:
        """Returns the distribution of each draw over all the voxels and, last, over no flip.

        The actor gives two logits at each voxel. The first is for flipping that voxel, and the mean
        of the second over the surface is for flipping none.
        """
        flip, skip = self.actor(states, seed).flatten(2).unbind(1)
        allowed = states[:, _SURFACE_CHANNEL].flatten(1)
        flip_logits = flip.masked_fill(allowed == 0, -1e9).log_softmax(1)
        skip_logit = (skip * allowed).sum(1, keepdim=True) / allowed.sum(1, keepdim=True)
        logits = torch.cat([flip_logits, skip_logit], 1)[:, None, None]
        return Independent(Categorical(logits=logits).expand((len(states), 1, DRAWS_PER_ACTION)), 1)

    def apply_action(
        self, action: Genome, couple: Couple, context: Context, rng: np.random.Generator
    ) -> Genome:
        """Flips each voxel that was drawn, once however often it was drawn."""
        flips = np.zeros(couple.lead.size + 1, np.bool_)
        flips[action] = True
        return couple.lead ^ flips[:-1].reshape(couple.lead.shape)
