"""Fully connected Gaussian actors for real vectors: the paper's, and ours."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Independent, Normal

from earl.frame import Frame
from earl.policy import FITNESS_FEATURES, Context, Policy, Stack
from earl.population import Couple, Individual, fitnesses, genomes
from earl.space import Floats, Genome
from earl.vectors import VectorSpace

HIDDEN_WIDTHS = (256, 256, 128, 128, 64, 64)
"""The widths of the hidden layers of SPO's 7-layer network. A shallower one has the last few."""
MIN_CHILDREN_TO_ADAPT = 4
"""The frame changes only in a generation in which the policy has this many viable children."""


class _Gaussian(Policy):
    """A policy whose actor gives the mean and the log deviation of each number in an action."""

    def __init__(self, inputs: int, outputs: int, layers: int, dropout: float) -> None:
        super().__init__(layers, dropout)
        sizes = [inputs, *HIDDEN_WIDTHS[1 - layers :]]

        def stack(outputs: int) -> Stack:
            head = nn.Linear(sizes[-1], outputs)
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)
            return Stack([*(nn.Linear(*pair) for pair in pairwise(sizes)), head], dropout)

        self.actor = stack(2 * outputs)
        self.critic = stack(1)

    def distribution(self, states: Tensor, seed: int) -> Independent[Normal]:
        mean, log_deviation = self.actor(states, seed)[:, None].chunk(2, dim=-1)
        normal = Normal(mean, 0.5 * log_deviation.clamp(-10, 2).exp(), validate_args=False)
        return Independent(normal, 1, validate_args=False)

    def draw(self, states: Tensor, seed: int, count: int, rng: np.random.Generator) -> Tensor:
        normal = self.distribution(states, seed).base_dist
        noise = rng.standard_normal((len(states), count, normal.loc.shape[-1]), np.float32)
        return normal.loc + normal.scale * torch.from_numpy(noise)


class PositionPolicy(_Gaussian):
    """The paper's policy.

    It sees both parents, and its action is the child's position in the box.
    """

    def __init__(self, space: VectorSpace, layers: int = 3, dropout: float = 0.1) -> None:
        inputs = 2 * space.dimensions + FITNESS_FEATURES
        super().__init__(inputs, space.dimensions, layers, dropout)
        self.middle = (space.high + space.low) / 2
        self.radius = (space.high - space.low) / 2

    def observe(self, couples: Sequence[Couple], context: Context) -> Tensor:
        parents = (np.array([(c.lead, c.mate) for c in couples]) - self.middle) / self.radius
        rows = [parents.reshape(len(couples), -1), context.fitness_features(couples)]
        return torch.tensor(np.hstack(rows), dtype=torch.float32)

    def apply_action(
        self, action: Genome, couple: Couple, context: Context, rng: np.random.Generator
    ) -> Genome:
        return self.middle + self.radius * action.astype(float)


class GaussianPolicy(_Gaussian):
    """Our policy, which measures its states and actions in the population's `Frame`.

    So its task looks alike in every generation and in any number of dimensions. A child starts at
    the frame's centre, and an action is four numbers that move it: towards the lead, along the line
    from the lead to its mate, along the centre's last shift, and by a random step of a chosen size.
    """

    def __init__(
        self,
        space: VectorSpace,
        layers: int = 3,
        dropout: float = 0.1,
        first_step: float | None = None,
        adaptive: bool = True,
        cautious: bool = False,
    ) -> None:
        """Takes the frame's `first_step`, which defaults to the first population's spread.

        Unless it is `adaptive`, the frame moves but keeps its size and shape. If it is `cautious`,
        it moves as in `Frame.move_cautiously`.
        """
        super().__init__(inputs=7, outputs=4, layers=layers, dropout=dropout)
        self.space = space
        self.first_step = first_step
        self.adaptive = adaptive
        self.cautious = cautious
        self._draws: dict[bytes, Floats] = {}
        """The random draw behind each of this generation's children, by the child's bytes."""

    def follow(self, newest: list[Individual]) -> None:
        """Makes the frame around the first population, and later adapts it to the children.

        Only the policy's own children count. The operators' children stay near good members, and so
        win when the steps are too long, which would hide that they are.
        """
        draws = self._draws
        self._draws = {}
        if not self.memory:
            frame = Frame.around(genomes(newest), self.first_step)
            frame.move(genomes(newest), fitnesses(newest))
            self.memory = frame.arrays
            return
        own = [child for child in newest if child.genome.tobytes() in draws]
        if len(own) >= MIN_CHILDREN_TO_ADAPT:
            frame = Frame(self.memory)
            if self.adaptive:
                frame.adapt(np.array([draws[c.genome.tobytes()] for c in own]), fitnesses(own))
            move = frame.move_cautiously if self.cautious else frame.move
            move(genomes(own), fitnesses(own))

    def observe(self, couples: Sequence[Couple], context: Context) -> Tensor:
        """Returns (B, 7) states.

        They hold both parents' ranks, their distances from the centre and their progress along the
        frame's path, and then how much longer that path is than a random one.
        """
        frame = Frame(self.memory)
        path = self.memory["path"]
        parents = np.array([(c.lead, c.mate) for c in couples])
        positions = frame.measure(parents.reshape(-1, len(path))).reshape(parents.shape)
        fitness = [(c.lead_fitness, c.mate_fitness) for c in couples]
        ranks = np.searchsorted(np.sort(context.fitness), fitness) / len(context.fitness)
        radii = np.sqrt(np.square(positions).mean(axis=2))
        length = np.linalg.norm(path)
        ahead = positions @ path / (length + 1e-12)
        pace = np.full((len(couples), 1), length / np.sqrt(len(path)) - 1)
        state = np.hstack([4 * ranks - 1, np.arcsinh(radii) - 1, np.tanh(ahead), np.tanh(pace)])
        return torch.tensor(state, dtype=torch.float32)

    def apply_action(
        self, action: Genome, couple: Couple, context: Context, rng: np.random.Generator
    ) -> Genome:
        pull, cross, push, scale = np.tanh(action).tolist()
        lead = couple.lead
        centre = self.memory["centre"]
        if len(self._draws) % 2:  # Mirrored pairs cancel much of the noise in the centre's move.
            draw = -next(reversed(self._draws.values()))
        else:
            draw = rng.standard_normal(len(lead))
        step = Frame(self.memory).steps(draw)
        child = self.space.legalise(
            centre
            + 0.5 * pull * (lead - centre)
            + 0.3 * cross * (couple.mate - lead)
            + 2 * push * self.memory["shift"]
            + 1.5**scale * step
        )
        self._draws[child.tobytes()] = draw
        return child
