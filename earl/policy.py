"""What the agent needs of an actor and its critic, and the layers that they are built from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from earl.population import Couple, Individual
from earl.space import Floats, Genome

FITNESS_FEATURES = 6
"""The number of features that `Context.fitness_features` gives for each couple."""


@dataclass(frozen=True)
class Context:
    """The population, which the policy sees beside the parents (the paper's section 3.1)."""

    genomes: Genome
    fitness: Floats

    def fitness_features(self, couples: Sequence[Couple]) -> Floats:
        """Returns (B, 6) features of fitness.

        They are both parents' fitness, and then the population's best, worst, mean and deviation.
        """
        f = self.fitness
        shared = (f.min(), f.max(), f.mean(), f.std())
        rows = np.array([(c.lead_fitness, c.mate_fitness, *shared) for c in couples])
        return np.arcsinh(rows)  # Linear near 0, and tame for a fitness in the millions.


class Stack(nn.Module):
    """Layers with ReLU and dropout between them.

    Dropout's masks come from a seed. An update replays the seed of the pass that drew the
    actions, or else the probability ratio would be off 1 before any learning.
    """

    def __init__(self, layers: Sequence[nn.Module], dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.dropout = dropout

    def forward(self, x: Tensor, seed: int) -> Tensor:
        masks = torch.Generator().manual_seed(seed)
        *hidden, head = self.layers
        for layer in hidden:
            x = torch.relu(layer(x))
            # Whole channels are dropped, since neighbouring voxels would stand in for each other.
            kept = torch.rand(x.shape[:2] + (1,) * (x.ndim - 2), generator=masks) >= self.dropout
            x = x * (kept / (1 - self.dropout))
        return head(x)


class Policy(nn.Module):
    """An actor and a critic for one kind of space.

    In the shapes of its arrays, B is the number of couples, and S the number of actions for each.
    """

    actor: Stack
    critic: Stack

    def __init__(self, layers: int, dropout: float) -> None:
        if not (3 <= layers <= 7 and 0 <= dropout < 1):
            raise ValueError("a policy has 3 to 7 layers, and a dropout from 0 to under 1")
        super().__init__()
        self.memory: dict[str, Floats] = {}
        """What it remembers of this run's populations. Unlike weights, this serves no other run."""

    def follow(self, newest: list[Individual]) -> None:
        """Updates the memory with the first population, and later with the viable children."""

    def observe(self, couples: Sequence[Couple], context: Context) -> Tensor:
        """Returns (B, ...) the state that the networks see for each couple."""
        raise NotImplementedError

    def distribution(self, states: Tensor, seed: int) -> torch.distributions.Distribution:
        """Returns the actor's distribution of actions, with the dropout masks of this `seed`.

        Its batch shape is (B, 1), so that it can score (B, S, ...) actions.
        """
        raise NotImplementedError

    def draw(self, states: Tensor, seed: int, count: int, rng: np.random.Generator) -> Tensor:
        """Draws (B, S, ...) actions with `rng`.

        This default serves actions that are independent draws from one categorical distribution.
        """
        choices: Any = self.distribution(states, seed)
        probabilities = choices.base_dist.probs[:, 0, 0].double().numpy()
        shape = choices.event_shape
        actions = [
            rng.choice(len(row), (count, *shape), p=row / row.sum()) for row in probabilities
        ]
        return torch.from_numpy(np.stack(actions))

    def apply_action(
        self, action: Genome, couple: Couple, context: Context, rng: np.random.Generator
    ) -> Genome:
        """Returns the child that an action makes, which may be illegal."""
        raise NotImplementedError

    def value(self, states: Tensor, seed: int) -> Tensor:
        """Returns (B,) the critic's estimate of each state's return."""
        return self.critic(states, seed).flatten(1).mean(1)
