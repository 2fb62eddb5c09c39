"""Gymnasium's control tasks, with the networks and the operators of the neuroevolution post."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from earl.compiling import compiled_with
from earl.space import Floats, Genome
from earl.survival import Elitist, Truncation
from earl.vectors import VectorSpace


@dataclass
class WeightSpace(VectorSpace):
    """A network's weights, which start in the box and may leave it. Crossover is uniform."""

    clip: float = np.inf
    """The most that a mutation changes a weight."""
    rate: float = 1.0
    """The share of the weights that a mutation changes."""

    def cross(self, lead: Genome, mate: Genome, rng: np.random.Generator) -> Genome:
        return np.where(rng.random(self.dimensions) < 0.5, lead, mate)

    def mutate(self, genome: Genome, rng: np.random.Generator, strength: float = 1.0) -> Genome:
        noise = rng.normal(0, strength * self.sigma * (self.high - self.low), self.dimensions)
        return genome + noise.clip(-self.clip, self.clip) * (rng.random(len(noise)) < self.rate)

    def legalise(self, genome: Genome, founder: Genome | None = None) -> Genome:
        return genome


@dataclass(frozen=True)
class Task:
    """A control task's network, and the settings with which that network is evolved."""

    layers: tuple[int, ...]
    """The number of units in each layer, from the observation to the outputs."""
    action: Callable[[Floats], Any]
    """Turns the last layer's raw outputs into the environment's action."""
    deviation: float
    """The standard deviation of a mutation."""
    first_step: float
    """The step size with which EARL and CMA-ES start."""
    clip: float = np.inf
    """The most that a mutation changes a weight."""
    rate: float = 1.0
    """The share of the weights that a mutation changes."""
    crossover_rate: float = 1.0
    survival: Elitist = Truncation()  # noqa: RUF009 (frozen)
    training_steps: int | None = None
    """The most steps of a training episode, if that is not the environment's own limit."""
    patience: int | None = None
    """A training episode also ends once its return has not gained a point for this many steps."""
    shaping: Callable[[float, Any], float] | None = None
    """Gives a step's reward in training, from the environment's reward and the action."""
    usual: tuple[float, ...] = (0.0,)
    """The typical value of each observation, which is subtracted from it."""
    spread: tuple[float, ...] = (1.0,)
    """The typical spread of each observation. The network sees (observation - usual) / spread."""

    @property
    def space(self) -> WeightSpace:
        """The space of the network's weights and biases."""
        count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.layers))
        return WeightSpace(count, -1, 1, self.deviation / 2, clip=self.clip, rate=self.rate)


def _walker_reward(reward: float, action: Floats) -> float:
    """Returns the walker's shaped reward, in which torque is free and a fall costs 5, not 100.

    Under the environment's own reward, every first shuffle loses to standing still.
    """
    return -5.0 if reward == -100 else reward + 0.028 * float(np.abs(action).sum())


_USUAL_LIDAR = (0.33, 0.33, 0.35, 0.37, 0.4, 0.45, 0.53, 0.66, 0.88, 1)
"""The walker's ten usual lidar readings.

Unless they are subtracted, they drown its other senses.
"""

TASKS = {
    "CartPole-v1": Task(
        layers=(4, 8, 1), action=lambda y: int(y[0] > 0), deviation=0.0085, first_step=0.5
    ),
    "LunarLander-v3": Task(
        layers=(8, 10, 10, 4),
        action=lambda y: int(y.argmax()),
        deviation=0.05,
        first_step=0.5,
        clip=0.1,
        training_steps=400,
    ),
    "BipedalWalker-v3": Task(
        layers=(24, 32, 32, 4),
        action=np.tanh,
        deviation=0.2,
        first_step=0.1,
        rate=0.05,
        crossover_rate=0.75,
        survival=Elitist(2, tournament=5),
        training_steps=400,
        patience=60,
        shaping=_walker_reward,
        # An observation has four numbers for the hull, five for each leg, and then the lidar.
        usual=(0, 0, 0.1, 0, *(0, 0, 0, 0, 0.5) * 2, *_USUAL_LIDAR),
        spread=(0.3, 0.03, 0.15, 0.06, *(0.6, 0.7, 0.6, 0.7, 0.5) * 2, *(1,) * 10),
    ),
}
"""Each task, by the name of its Gymnasium environment."""


@compiled_with()
def forward(weights: Floats, layers: tuple[int, ...], observation: Floats) -> Floats:
    """Runs a fully connected network with tanh hidden units, and returns its raw outputs.

    `weights` lists the units in order, each as its weights and then its bias.
    """
    x = observation.astype(np.float64)
    start = 0
    for layer in range(1, len(layers)):
        y = np.empty(layers[layer])
        for unit in range(len(y)):
            total = weights[start + len(x)]
            for i in range(len(x)):
                total += weights[start + i] * x[i]
            y[unit] = total if layer == len(layers) - 1 else np.tanh(total)
            start += len(x) + 1
        x = y
    return x


@cache
def environment(name: str, render_mode: str | None = None) -> Any:
    """Returns this process's one instance of a Gymnasium environment."""
    import gymnasium

    return gymnasium.make(name, render_mode=render_mode, disable_env_checker=True)


def episode(
    name: str, weights: Floats, seed: int, training: bool = False, frames: list[Any] | None = None
) -> float:
    """Runs one episode with these weights, and returns its total reward.

    In `training`, the task's shaping and early stopping apply. If a list of `frames` is given, a
    half-size picture of every third step is added to it.
    """
    task = TASKS[name]
    env = environment(name, None if frames is None else "rgb_array")
    limit = (training and task.training_steps) or env.spec.max_episode_steps
    env = env.unwrapped
    patience = task.patience if training else None
    shaping = task.shaping if training else None
    usual = np.array(task.usual)
    spread = np.array(task.spread)

    observation, _ = env.reset(seed=seed)
    total = 0.0
    milestone = 0.0  # The return when it last gained a whole point.
    milestone_step = 0
    for step in range(limit):
        action = task.action(forward(weights, task.layers, (observation - usual) / spread))
        observation, reward, ended, _, _ = env.step(action)
        total += shaping(reward, action) if shaping else float(reward)
        if frames is not None and step % 3 == 0:
            frames.append(env.render()[::2, ::2].copy())
        if total >= milestone + 1:
            milestone = total
            milestone_step = step
        if ended or (patience and step - milestone_step >= patience):
            break
    return total
