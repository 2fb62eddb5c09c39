"""Rules that adapt the strength of mutation: the 1/5 success rule, and SARSA."""

from dataclasses import dataclass, field

import numpy as np

from earl.compiling import compiled_with
from earl.space import Floats

SHRINK_FACTOR = 0.85
"""A step size is multiplied by this to shrink, and divided by it to grow (Schwefel)."""
SHRINK = 0
"""The action that shrinks the step size."""
KEEP = 1
"""The action that leaves the step size as it is."""
GROW = 2
"""The action that grows the step size."""
STATES = 11
"""The number of SARSA's states. A state is the success rate, rounded down to a tenth."""
LEARNING_RATE = 0.05
"""SARSA's learning rate."""
DISCOUNT = 0.9
"""SARSA's discount on the next action's value."""
EXPLORATION = 0.1
"""The probability with which SARSA takes a random action."""


@compiled_with()
def state_of(success: float) -> int:
    """Returns SARSA's state for a success rate from 0 to 1."""
    return int(success * (STATES - 1) + 1e-9)


@compiled_with()
def one_fifth(success: float) -> int:
    """Returns the 1/5 rule's action: shrink if under a fifth of mutations succeed, or else grow."""
    return SHRINK if success < 0.2 else GROW


@compiled_with()
def sarsa(
    values: Floats,
    last_state: int,
    last_action: int,
    reward: float,
    state: int,
    rng: np.random.Generator,
) -> int:
    """Returns the next action, chosen ε-greedily, and updates the value of the last one.

    `values` is (STATES, 3). In the first step, `last_state` is -1 and nothing is updated.
    """
    action = int(3 * rng.random())
    if rng.random() >= EXPLORATION:
        for other in ((action + 1) % 3, (action + 2) % 3):  # The random start breaks ties.
            if values[state, other] > values[state, action]:
                action = other
    if last_state >= 0:
        target = reward + DISCOUNT * values[state, action]
        values[last_state, last_action] += LEARNING_RATE * (
            target - values[last_state, last_action]
        )
    return action


@compiled_with()
def factor_of(action: int) -> float:
    """Returns the factor by which an action multiplies the step size."""
    return SHRINK_FACTOR if action == SHRINK else 1 / SHRINK_FACTOR if action == GROW else 1.0


@dataclass
class Control:
    """Sets a factor on the space's mutation strength in each generation.

    This base keeps it fixed.
    """

    limits: tuple[float, float] = (1 / 8, 8)
    """The least and the greatest `strength`."""
    strength: float = 1.0

    def update(self, success: float, gain: float, rng: np.random.Generator) -> None:
        """Adapts the strength to how the genetic operators did in this generation.

        `success` is the share of their proposals that beat their parent. `gain` is their mean
        improvement, with losses counted as 0.
        """
        self.strength = float(
            np.clip(self.strength * self._factor(success, gain, rng), *self.limits)
        )

    def state(self) -> Floats:
        return np.array([self.strength])

    def restore(self, state: Floats) -> None:
        self.strength = float(state[0])

    def _factor(self, success: float, gain: float, rng: np.random.Generator) -> float:
        """Returns what to multiply the strength by."""
        return 1.0


@dataclass
class Decay(Control):
    """Multiplies the strength by the same `factor` in every generation."""

    factor: float = 0.95

    def _factor(self, success: float, gain: float, rng: np.random.Generator) -> float:
        return self.factor


class OneFifth(Control):
    """Adapts the strength by the 1/5 success rule."""

    def _factor(self, success: float, gain: float, rng: np.random.Generator) -> float:
        return factor_of(one_fifth(success))


@dataclass
class Sarsa(Control):
    """Learns to adapt the strength, with the gain as its reward: R2 of the step-size experiment."""

    values: Floats = field(default_factory=lambda: np.zeros((STATES, 3)))
    """The value of each action in each state."""
    last: tuple[int, int] = (-1, KEEP)
    """The last state, and the action that was taken in it."""

    def state(self) -> Floats:
        return np.r_[self.strength, self.last, self.values.ravel()]

    def restore(self, state: Floats) -> None:
        super().restore(state)
        self.last = int(state[1]), int(state[2])
        self.values = state[3:].reshape(-1, 3).copy()

    def _factor(self, success: float, gain: float, rng: np.random.Generator) -> float:
        state = state_of(success)
        action = sarsa(self.values, *self.last, gain, state, rng)
        self.last = state, action
        return factor_of(action)
