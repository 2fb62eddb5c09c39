"""The paper's fully connected Gaussian actor, for real vectors."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Independent, Normal

from earl.policy import Context, Policy, Stack
from earl.population import Family
from earl.space import Floats, Genome


class GaussianPolicy(Policy):
    """An action is a step from the lead parent, in units of the population's spread.

    In those units the task looks alike from the first generation to the last, which it does not
    if the action is the child's position.
    """

    def __init__(
        self, dimensions: int, layers: int = 3, dropout: float = 0.1, width: int = 64
    ) -> None:
        super().__init__(layers, dropout)
        sizes = [2 * dimensions + 6] + [width] * (layers - 1)

        def stack(outputs: int) -> Stack:
            head = nn.Linear(width, outputs)
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)
            return Stack([*(nn.Linear(*pair) for pair in pairwise(sizes)), head], dropout)

        self.actor, self.critic = stack(2 * dimensions), stack(1)

    def observe(self, families: Sequence[Family], context: Context) -> Tensor:
        parents = np.array([(family.lead, family.mate) for family in families])
        scaled = (parents - context.genomes.mean(axis=0)) / _spread(context)
        rows = [scaled.reshape(len(families), -1), context.fitness_features(families)]
        return torch.tensor(np.hstack(rows), dtype=torch.float32)

    def distribution(self, states: Tensor, seed: int) -> Independent[Normal]:
        mean, log_deviation = self.actor(states, seed)[:, None].chunk(2, dim=-1)
        return Independent(Normal(mean, 0.5 * log_deviation.clamp(-5, 2).exp()), 1)

    def draw(self, states: Tensor, seed: int, count: int, rng: np.random.Generator) -> Tensor:
        normal = self.distribution(states, seed).base_dist
        noise = rng.standard_normal((len(states), count, normal.loc.shape[-1]), np.float32)
        return normal.loc + normal.scale * torch.from_numpy(noise)

    def apply_action(self, action: Genome, family: Family, context: Context) -> Genome:
        return family.lead + action * _spread(context)


def _spread(context: Context) -> Floats:
    return context.genomes.std(axis=0) + 1e-12
