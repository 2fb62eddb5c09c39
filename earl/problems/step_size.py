"""A (1+1) evolution strategy whose step is set by the 1/5 rule or by SARSA.

After Müller, Schraudolph and Koumoutsakos, "Step size adaptation in evolution strategies using
reinforcement learning" (2002). A generation is one mutation.
"""

import numpy as np

from earl.compiling import compiled_with
from earl.space import Floats
from earl.strength import KEEP, factor_of, one_fifth, sarsa, state_of

TARGET = 1e-10
SMALLEST, LARGEST = 1e-15, 1e15
ONE_FIFTH = 0
"""In place of a reward's number, 1 to 4."""


@compiled_with()
def _fitness(x: Floats, rosenbrock: bool) -> float:
    total = 0.0
    for i in range(len(x) - rosenbrock):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 if rosenbrock else x[i] ** 2
    return total


@compiled_with()
def reward_of(kind: int, rise: float, gain: float, distance: float) -> float:
    """From the change in the success rate, the fall in fitness, and the distance moved."""
    if kind == 1:
        return float(np.sign(rise))
    if kind == 2:
        return gain
    return float(np.sign(gain)) * (distance if kind == 4 else 1.0)


@compiled_with()
def evolve(
    rosenbrock: bool, n: int, kind: int, limit: int, values: Floats, rng: np.random.Generator
) -> int:
    """The generations taken to reach the target, or -1. SARSA updates its (STATES, 3) `values`.

    It starts with a step of 1, at a distance of 1 from the optimum in each coordinate. The step
    changes every n generations, by the success rate over the last 10 n.
    """
    x = np.zeros(n) if rosenbrock else np.ones(n)
    child, before = x.copy(), x.copy()
    fitness = fitness_before = _fitness(x, rosenbrock)
    step = 1.0
    successes = np.zeros(10, np.int64)  # In each of the last ten periods.
    state, action = -1, KEEP
    rate_before, out_of_bounds = 0.0, False
    for period in range(-(-limit // n)):
        successes[period % 10] = 0
        for generation in range(period * n + 1, min((period + 1) * n, limit) + 1):
            for i in range(n):
                child[i] = x[i] + step * rng.standard_normal()
            found = _fitness(child, rosenbrock)
            if found < fitness:
                x, child, fitness = child, x, found
                successes[period % 10] += 1
                if fitness < TARGET:
                    return generation
        rate = successes.sum() / (n * min(period + 1, 10))
        if kind == ONE_FIFTH:
            action = one_fifth(rate)
        else:
            moved = 0.0
            for i in range(n):
                moved, before[i] = moved + (x[i] - before[i]) ** 2, x[i]
            reward = reward_of(kind, rate - rate_before, fitness_before - fitness, np.sqrt(moved))
            action = sarsa(
                values, state, action, -1.0 if out_of_bounds else reward, state_of(rate), rng
            )
            state, rate_before, fitness_before = state_of(rate), rate, fitness
        wanted = step * factor_of(action)
        step = min(max(wanted, SMALLEST), LARGEST)
        out_of_bounds = step != wanted
    return -1
