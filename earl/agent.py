"""The actor-critic agent, trained with Simple Policy Optimization (Xie et al., 2025)."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earl.optimiser import State
from earl.policy import Context, Policy
from earl.population import Couple
from earl.space import Floats, Genome

_SEEDING_LOCK = threading.Lock()
"""Guards torch's global generator, from which new layers draw their first weights."""
MAX_GRADIENT_NORM = 0.5
"""The actor's gradient and the critic's are each clipped to this norm."""


@dataclass(frozen=True)
class Learning:
    """The hyperparameters of the agent's updates."""

    loss: Literal["spo", "equation1"] = "spo"
    """Which objective to maximise: SPO's own, or equation 1 of the EARL paper."""
    rate: float = 3e-4
    """Adam's learning rate."""
    epochs: int = 4
    """The number of gradient steps on each generation's experience. 0 freezes the policy."""
    epsilon: float = 0.2
    """How far from 1 SPO's objective lets the probability ratio move."""
    alpha: float = 0.5
    """The weight of equation 1's penalty on the probability ratio."""
    entropy: float = 0.01
    """The weight of the entropy bonus."""
    noisy: bool = False
    """Whether the fitness is noisy. If it is, returns are bootstrapped from the critic."""
    discount: float = 0.9
    """The discount on the critic's value in a bootstrapped return."""


@dataclass(frozen=True, eq=False)
class Batch:
    """S actions for each of B couples, from one pass of the actor."""

    couples: Sequence[Couple]
    context: Context
    states: Tensor
    seed: int
    """The seed of that pass's dropout masks, which an update must use again."""
    actions: Tensor
    log_probs: Tensor
    """(B, S) the actions' log probabilities when they were drawn."""
    children: list[list[Genome]]
    """The genome that each action made, which may be illegal."""

    def only(self, columns: list[int]) -> "Batch":
        """Returns the batch with one action for each couple: the one at its given position."""
        rows = list(range(len(columns)))
        return replace(
            self,
            actions=self.actions[rows, columns][:, None],
            log_probs=self.log_probs[rows, columns][:, None],
            children=[[row[column]] for row, column in zip(self.children, columns, strict=True)],
        )


def surrogate(ratio: Tensor, advantage: Tensor, learning: Learning) -> Tensor:
    """Returns each action's surrogate objective, r·A - penalty·(r - 1)², which is maximised.

    r is the probability ratio and A the advantage. The penalty is |A| / 2ε in SPO, and the constant
    `alpha` in equation 1.
    """
    spo = learning.loss == "spo"
    penalty = advantage.abs() / (2 * learning.epsilon) if spo else learning.alpha
    return ratio * advantage - penalty * (ratio - 1) ** 2


@contextmanager
def _one_thread() -> Iterator[None]:
    """Runs torch on one thread, since the rounding of sums depends on the number of threads."""
    previous = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous)


def _shapes(arrays: State) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in arrays.items()}


class Agent:
    """Proposes children with a policy, and trains that policy on their rewards."""

    def __init__(
        self,
        make_policy: Callable[[], Policy],
        learning: Learning | None = None,
        seed: int = 0,
        other_kinds: Sequence[Callable[[], Policy]] = (),
    ) -> None:
        """Makes an untrained policy. It becomes one of the `other_kinds` if given its weights."""
        self.learning = learning or Learning()
        self._seed = seed
        self._other_kinds = other_kinds
        self._start(make_policy)

    def _start(self, make_policy: Callable[[], Policy]) -> None:
        """Makes an untrained policy, and its Adam."""
        with _SEEDING_LOCK, torch.random.fork_rng(devices=[]):
            torch.manual_seed(self._seed)
            self.policy = make_policy()
        self.adam = torch.optim.Adam(self.policy.parameters(), self.learning.rate)

    @_one_thread()
    @torch.no_grad()
    def act(
        self, couples: Sequence[Couple], context: Context, count: int, rng: np.random.Generator
    ) -> Batch:
        """Proposes `count` children for each couple."""
        policy = self.policy
        seed = int(rng.integers(2**63))
        states = policy.observe(couples, context)
        actions = policy.draw(states, seed, count, rng)
        log_probs = policy.distribution(states, seed).log_prob(actions)
        children = [
            [policy.apply_action(action, couple, context, rng) for action in row]
            for couple, row in zip(couples, actions.numpy(), strict=True)
        ]
        return Batch(couples, context, states, seed, actions, log_probs, children)

    @_one_thread()
    @torch.no_grad()
    def returns(self, batch: Batch, rewards: Floats, fitness: Floats) -> Tensor:
        """Returns (B, S) the return of each action.

        That is its reward. If the fitness is noisy, the discounted value of the next state is
        added. In that state the child is the lead parent, unless its fitness is infinite.
        """
        returns = torch.tensor(rewards, dtype=torch.float32)
        if self.learning.noisy:
            for b, couple in enumerate(batch.couples):
                next_couples = [
                    replace(couple, lead=child, lead_fitness=value) if value < np.inf else couple
                    for child, value in zip(batch.children[b], fitness[b], strict=True)
                ]
                states = self.policy.observe(next_couples, batch.context)
                returns[b] += self.learning.discount * self.policy.value(states, batch.seed)
        return returns

    @_one_thread()
    def learn(self, experience: Sequence[tuple[Batch, Tensor]]) -> None:
        """Updates the actor and the critic from batches and their returns."""
        advantages = self._advantages(experience)
        action_count = sum(advantage.numel() for advantage in advantages)
        for _ in range(self.learning.epochs):
            self.adam.zero_grad()
            for (batch, returns), advantage in zip(experience, advantages, strict=True):
                losses = self._losses(batch, returns, advantage)
                torch.autograd.backward(losses.sum() / action_count)
            for network in (self.policy.actor, self.policy.critic):
                torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
            self.adam.step()

    @torch.no_grad()
    def _advantages(self, experience: Sequence[tuple[Batch, Tensor]]) -> list[Tensor]:
        """Returns each batch's (B, S) advantages, normalised over all the batches together."""
        advantages = []
        for batch, returns in experience:
            advantage = returns - self.policy.value(batch.states, batch.seed)[:, None]
            # Siblings share a state, so their mean advantage is only the critic's error.
            if advantage.shape[1] > 1:
                advantage = advantage - advantage.mean(1, keepdim=True)
            advantages.append(advantage)
        pooled = torch.cat([advantage.flatten() for advantage in advantages])
        mean = pooled.mean()
        deviation = pooled.std(correction=0) + 1e-8
        return [(advantage - mean) / deviation for advantage in advantages]

    def _losses(self, batch: Batch, returns: Tensor, advantage: Tensor) -> Tensor:
        """Returns (B, S) the critic's loss less the actor's objective, for each action."""
        distribution = self.policy.distribution(batch.states, batch.seed)
        ratio = (distribution.log_prob(batch.actions) - batch.log_probs).exp()
        objective = surrogate(ratio, advantage, self.learning)
        entropy_bonus = self.learning.entropy * distribution.entropy() / batch.actions.shape[2]
        objective = objective + entropy_bonus
        value_error = self.policy.value(batch.states, batch.seed)[:, None] - returns
        return value_error.square() / 2 - objective

    def weights(self) -> State:
        """Returns a copy of the policy's weights, under keys that start with "weights/"."""
        return {f"weights/{k}": v.numpy().copy() for k, v in self.policy.state_dict().items()}

    def load_weights(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Loads the arrays from `weights` or from `state`, and refuses any that do not fit."""
        found = {k: arrays[k] for k in arrays if k.startswith("weights/")}
        other_kinds = iter(self._other_kinds)
        while _shapes(found) != _shapes(self.weights()):
            make_policy = next(other_kinds, None)
            if not make_policy:
                raise ValueError("the weights are missing, or are for another genome or size")
            self._start(make_policy)
        if not all(np.isfinite(value).all() for value in found.values()):
            raise ValueError("the weights are not all finite")
        self.policy.load_state_dict(
            {k.removeprefix("weights/"): torch.tensor(v) for k, v in found.items()}
        )

    def state(self) -> State:
        """Returns the weights, the policy's memory and Adam's moments, as plain arrays."""
        memory = {f"memory/{name}": array.copy() for name, array in self.policy.memory.items()}
        moments = {
            f"adam/{index}/{name}": value.numpy().copy()
            for index, values in self.adam.state_dict()["state"].items()
            for name, value in values.items()
        }
        return self.weights() | memory | moments

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Loads all that `state` returned."""
        self.load_weights(state)
        self.policy.memory = {
            key.removeprefix("memory/"): state[key] for key in state if key.startswith("memory/")
        }
        moments: dict[int, dict[str, Tensor]] = {}
        for key in state:
            if key.startswith("adam/"):
                _, index, name = key.split("/")
                moments.setdefault(int(index), {})[name] = torch.tensor(state[key])
        self.adam.load_state_dict(self.adam.state_dict() | {"state": moments})
