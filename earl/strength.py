"""Rules that adapt the strength of mutation: the 1/5 success rule, and SARSA."""

from dataclasses import dataclass, field

import numpy as np

from earl.compiling import compiled_with
from earl.space import Floats

FACTOR = 0.85
"""By which a step shrinks, or is divided to grow (Schwefel)."""
SHRINK, KEEP, GROW = range(3)
STATES = 11
"""SARSA's state is the success rate, rounded down to a tenth."""
RATE, DISCOUNT, EXPLORATION = 0.05, 0.9, 0.1


@compiled_with()
def state_of(success: float) -> int:
    return int(success * (STATES - 1) + 1e-9)


@compiled_with()
def one_fifth(success: float) -> int:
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
    """Choose the next action, and update the last one's value, if `last_state` is not -1."""
    action = int(3 * rng.random())
    if rng.random() >= EXPLORATION:
        for other in ((action + 1) % 3, (action + 2) % 3):  # The random start breaks ties.
            if values[state, other] > values[state, action]:
                action = other
    if last_state >= 0:
        target = reward + DISCOUNT * values[state, action]
        values[last_state, last_action] += RATE * (target - values[last_state, last_action])
    return action


@compiled_with()
def factor_of(action: int) -> float:
    return FACTOR if action == SHRINK else 1 / FACTOR if action == GROW else 1.0


@dataclass
class Control:
    """Sets a factor on the space's own mutation strength, once a generation. This one is fixed."""

    limits: tuple[float, float] = (1 / 8, 8)
    strength: float = 1.0

    def update(self, success: float, gain: float, rng: np.random.Generator) -> None:
        """`success` is the share of the operators' proposals that beat their parent, and `gain`
        is their mean improvement, with losses counted as none."""
        self.strength = float(
            np.clip(self.strength * self._factor(success, gain, rng), *self.limits)
        )

    def state(self) -> Floats:
        return np.array([self.strength])

    def restore(self, state: Floats) -> None:
        self.strength = float(state[0])

    def _factor(self, success: float, gain: float, rng: np.random.Generator) -> float:
        return 1.0


@dataclass
class Decay(Control):
    factor: float = 0.95

    def _factor(self, success: float, gain: float, rng: np.random.Generator) -> float:
        return self.factor


class OneFifth(Control):
    def _factor(self, success: float, gain: float, rng: np.random.Generator) -> float:
        return factor_of(one_fifth(success))


@dataclass
class Sarsa(Control):
    """Rewarded by the gain, as under R2 of the step-size experiment."""

    values: Floats = field(default_factory=lambda: np.zeros((STATES, 3)))
    last: tuple[int, int] = (-1, KEEP)

    def state(self) -> Floats:
        return np.r_[self.strength, self.last, self.values.ravel()]

    def restore(self, state: Floats) -> None:
        super().restore(state)
        self.last, self.values = (int(state[1]), int(state[2])), state[3:].reshape(-1, 3).copy()

    def _factor(self, success: float, gain: float, rng: np.random.Generator) -> float:
        state = state_of(success)
        self.last = state, sarsa(self.values, *self.last, gain, state, rng)
        return factor_of(self.last[1])
