"""An actor that chooses where to edit a genome, and how. It serves any size of genome."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Independent

from earl.policy import FITNESS_FEATURES, Context, Policy, Stack
from earl.population import Couple
from earl.space import Floats, Genome

HIDDEN_UNITS = 32
"""The number of units in each hidden layer."""


class Editor(Protocol):
    """Describes a fixed number of sites on a genome, and makes edits at them."""

    site_count: int
    """The number of sites on each genome."""
    feature_count: int
    """The number of features that describe each site."""
    draws: int
    """The most edits that go into one child."""

    @property
    def allowed(self) -> Sequence[bool]:
        """Says for each kind of edit whether it may be drawn. The same weights serve any choice."""

    def describe(self, couple: Couple) -> Floats:
        """Returns (feature_count, site_count) features of the order of 1, for the lead."""

    def apply(
        self, couple: Couple, edits: Sequence[tuple[int, int]], rng: np.random.Generator
    ) -> Genome:
        """Returns the lead after these edits. Each is the number of its kind, and of its site."""


class SitePolicy(Policy):
    """A policy whose action is several independent draws, each of an edit at a site or of none.

    One small network looks at each site by itself. Untrained, about half of the draws are of no
    edit, and all the others are equally likely.
    """

    def __init__(self, editor: Editor, layers: int = 5, dropout: float = 0.05) -> None:
        super().__init__(layers, dropout)
        self.editor = editor
        sizes = [editor.feature_count + FITNESS_FEATURES, *[HIDDEN_UNITS] * (layers - 1)]

        def stack(outputs: int) -> Stack:
            # A convolution of width 1 is the same linear layer at every site.
            hidden = [nn.Conv1d(before, after, 1) for before, after in pairwise(sizes)]
            head = nn.Conv1d(HIDDEN_UNITS, outputs, 1)
            for layer in hidden:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            for parameter in head.parameters():
                nn.init.zeros_(parameter)
            return Stack([*hidden, head], dropout)

        self.actor = stack(len(editor.allowed) + 1)
        self.critic = stack(1)

    def observe(self, couples: Sequence[Couple], context: Context) -> Tensor:
        """Returns (B, features, sites) states. The fitness features are the same at every site."""
        sites = np.array([self.editor.describe(couple) for couple in couples])
        fitness = context.fitness_features(couples)[:, :, None].repeat(sites.shape[2], axis=2)
        return torch.tensor(np.concatenate([sites, fitness], axis=1), dtype=torch.float32)

    def distribution(self, states: Tensor, seed: int) -> Independent[Categorical]:
        """Returns the distribution of each draw over no edit, and then over each edit at each site.

        The actor's first output, as a mean over the sites, is the log-odds of making no edit.
        """
        outputs = self.actor(states, seed)
        skip_logit = outputs[:, 0].mean(dim=1, keepdim=True)
        is_barred = ~torch.tensor(self.editor.allowed)[:, None]
        edit_logits = outputs[:, 1:].masked_fill(is_barred, -math.inf).flatten(1)
        logits = torch.cat([skip_logit, edit_logits - math.log(edit_logits.shape[1])], dim=1)
        one_draw = Categorical(logits=logits[:, None, None], validate_args=False)
        return Independent(one_draw.expand((len(states), 1, self.editor.draws)), 1)

    def apply_action(
        self, action: Genome, couple: Couple, context: Context, rng: np.random.Generator
    ) -> Genome:
        edits = [divmod(draw - 1, self.editor.site_count) for draw in action.tolist() if draw]
        return self.editor.apply(couple, edits, rng)
