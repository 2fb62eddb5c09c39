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
    """Weights start in the box and may leave it. Crossover is uniform."""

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
    layers: tuple[int, ...]
    action: Callable[[Floats], Any]
    """From the last layer's raw outputs."""
    deviation: float
    """Of a mutation."""
    first_step: float
    """The deviation with which EARL and CMA-ES start."""
    clip: float = np.inf
    rate: float = 1.0
    crossover_rate: float = 1.0
    survival: Elitist = Truncation()  # noqa: RUF009 (frozen)
    training_steps: int | None = None
    """A training episode is cut short here."""
    patience: int | None = None
    """A training episode also ends after this many steps with no point gained."""
    shaping: Callable[[float, Any], float] | None = None
    """A step's reward in training, from the task's own and the action."""
    usual: tuple[float, ...] = (0.0,)
    spread: tuple[float, ...] = (1.0,)
    """The network sees (observation - usual) / spread."""

    @property
    def space(self) -> WeightSpace:
        count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.layers))
        return WeightSpace(count, -1, 1, self.deviation / 2, clip=self.clip, rate=self.rate)


def _walking(reward: float, action: Floats) -> float:
    """Torque is free, and a fall costs 5 in place of 100. At the task's own prices, every first
    shuffle loses to standing still."""
    return -5.0 if reward == -100 else reward + 0.028 * float(np.abs(action).sum())


TASKS = {
    "CartPole-v1": Task((4, 8, 1), lambda y: int(y[0] > 0), 0.0085, 0.5),
    "LunarLander-v3": Task(
        (8, 10, 10, 4), lambda y: int(y.argmax()), 0.05, 0.5, clip=0.1, training_steps=400
    ),
    "BipedalWalker-v3": Task(
        (24, 32, 32, 4),
        np.tanh,
        0.2,
        0.1,
        rate=0.05,
        crossover_rate=0.75,
        survival=Elitist(2, tournament=5),
        training_steps=400,
        patience=60,
        shaping=_walking,
        # The hull, two legs and the lidar. Raw, the lidar's steady readings drown the rest.
        usual=(
            0,
            0,
            0.1,
            0,
            *(0, 0, 0, 0, 0.5) * 2,
            0.33,
            0.33,
            0.35,
            0.37,
            0.4,
            0.45,
            0.53,
            0.66,
            0.88,
            1,
        ),
        spread=(0.3, 0.03, 0.15, 0.06, *(0.6, 0.7, 0.6, 0.7, 0.5) * 2, *(1,) * 10),
    ),
}


@compiled_with()
def forward(weights: Floats, layers: tuple[int, ...], observation: Floats) -> Floats:
    """Each unit has its weights in a row, and then its bias. Hidden units are tanh."""
    x, at = observation.astype(np.float64), 0
    for layer in range(1, len(layers)):
        y = np.empty(layers[layer])
        for unit in range(len(y)):
            total = weights[at + len(x)]
            for i in range(len(x)):
                total += weights[at + i] * x[i]
            y[unit] = total if layer == len(layers) - 1 else np.tanh(total)
            at += len(x) + 1
        x = y
    return x


@cache
def environment(name: str, render_mode: str | None = None) -> Any:
    import gymnasium

    return gymnasium.make(name, render_mode=render_mode, disable_env_checker=True)


def episode(
    name: str, weights: Floats, seed: int, training: bool = False, frames: list[Any] | None = None
) -> float:
    """The return. Every third picture is added to `frames`, if that is given."""
    task, env = TASKS[name], environment(name, None if frames is None else "rgb_array")
    limit, env = (training and task.training_steps) or env.spec.max_episode_steps, env.unwrapped
    patience, shaping = (task.patience, task.shaping) if training else (None, None)
    usual, spread = np.array(task.usual), np.array(task.spread)
    observation, _ = env.reset(seed=seed)
    total, mark, marked_at = 0.0, 0.0, 0
    for step in range(limit):
        action = task.action(forward(weights, task.layers, (observation - usual) / spread))
        observation, reward, ended, _, _ = env.step(action)
        total += shaping(reward, action) if shaping else float(reward)
        if frames is not None and step % 3 == 0:
            frames.append(env.render()[::2, ::2].copy())
        if total >= mark + 1:
            mark, marked_at = total, step
        if ended or (patience and step - marked_at >= patience):
            break
    return total
