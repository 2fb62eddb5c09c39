"""An actor that chooses which edit to make, and how strongly. It serves any `Editable` space."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Independent

from earl.policy import FITNESS_FEATURES, Context, Policy, Stack
from earl.population import Couple
from earl.space import DESCRIPTION_LENGTH, Editable, Genome

STRENGTHS = (0.5, 1.0, 2.0)
"""The factors on an edit's size among which the actor chooses."""
HIDDEN_UNITS = 32
"""The number of units in each hidden layer."""


class EditPolicy(Policy):
    """Its action is one pair of an edit and a strength. Untrained, all are equally likely."""

    def __init__(self, space: Editable, layers: int = 3, dropout: float = 0.05) -> None:
        super().__init__(layers, dropout)
        self.space = space
        sizes = [DESCRIPTION_LENGTH + FITNESS_FEATURES, *[HIDDEN_UNITS] * (layers - 1)]

        def stack(outputs: int) -> Stack:
            hidden = [nn.Linear(*pair) for pair in pairwise(sizes)]
            head = nn.Linear(HIDDEN_UNITS, outputs)
            for layer in hidden:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)
            return Stack([*hidden, head], dropout)

        self.actor = stack(len(space.edits) * len(STRENGTHS))
        self.critic = stack(1)

    def observe(self, couples: Sequence[Couple], context: Context) -> Tensor:
        """Returns the space's description of each lead parent, and the fitness features."""
        leads = [self.space.describe(couple.lead) for couple in couples]
        return torch.tensor(np.c_[leads, context.fitness_features(couples)], dtype=torch.float32)

    def distribution(self, states: Tensor, seed: int) -> Independent[Categorical]:
        return Independent(Categorical(logits=self.actor(states, seed)[:, None, None]), 1)

    def apply_action(
        self, action: Genome, couple: Couple, context: Context, rng: np.random.Generator
    ) -> Genome:
        edit, strength = divmod(int(action[0]), len(STRENGTHS))
        return self.space.edits[edit](couple.lead, rng, STRENGTHS[strength])
