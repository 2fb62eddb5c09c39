"""A (1+1) evolution strategy whose step is set by the 1/5 rule or by SARSA.

After Müller, Schraudolph and Koumoutsakos, "Step size adaptation in evolution strategies using
reinforcement learning" (2002). A generation is one mutation.
"""

import numpy as np

from earl.compiling import compiled_with
from earl.space import Floats
from earl.strength import KEEP, factor_of, one_fifth, sarsa, state_of

TARGET = 1e-10
"""A run has converged once its fitness is under this."""
MIN_STEP = 1e-15
"""The least step size. SARSA is punished for trying to go under it."""
MAX_STEP = 1e15
"""The greatest step size. SARSA is punished for trying to go over it."""
WINDOW_PERIODS = 10
"""The number of periods, of n generations each, over which the success rate is measured."""
ONE_FIFTH = 0
"""The `kind` that selects the 1/5 rule. The kinds 1 to 4 select SARSA with that reward."""


@compiled_with()
def _fitness(x: Floats, rosenbrock: bool) -> float:
    """Returns Rosenbrock's function of `x`, or else the sphere function."""
    total = 0.0
    for i in range(len(x) - rosenbrock):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 if rosenbrock else x[i] ** 2
    return total


@compiled_with()
def reward_of(kind: int, rise: float, gain: float, distance: float) -> float:
    """Returns the reward R1, R2, R3 or R4, as `kind` says.

    R1 is the sign of the `rise` in the success rate. R2 is the `gain`, which is the fall in
    fitness. R3 is the sign of the gain, and R4 is that sign times the `distance` moved.
    """
    if kind == 1:
        return float(np.sign(rise))
    if kind == 2:
        return gain
    return float(np.sign(gain)) * (distance if kind == 4 else 1.0)


@compiled_with()
def evolve(
    rosenbrock: bool, n: int, kind: int, limit: int, values: Floats, rng: np.random.Generator
) -> int:
    """Runs the strategy in n dimensions, and returns the generations that it took, or -1.

    It starts with a step of 1, at a distance of 1 from the optimum in each coordinate, and gives up
    after `limit` generations. The step changes after each period of n generations. SARSA updates
    its (STATES, 3) action `values` in place.
    """
    x = np.zeros(n) if rosenbrock else np.ones(n)
    child = x.copy()
    x_before = x.copy()
    fitness = fitness_before = _fitness(x, rosenbrock)
    step = 1.0
    successes = np.zeros(WINDOW_PERIODS, np.int64)
    state = -1
    action = KEEP
    rate_before = 0.0
    out_of_bounds = False
    for period in range((limit + n - 1) // n):
        # Mutate n times with the present step.
        successes[period % WINDOW_PERIODS] = 0
        for generation in range(period * n + 1, min((period + 1) * n, limit) + 1):
            for i in range(n):
                child[i] = x[i] + step * rng.standard_normal()
            child_fitness = _fitness(child, rosenbrock)
            if child_fitness < fitness:
                x, child = child, x
                fitness = child_fitness
                successes[period % WINDOW_PERIODS] += 1
                if fitness < TARGET:
                    return generation

        # Choose whether to shrink, keep or grow the step.
        rate = successes.sum() / (n * min(period + 1, WINDOW_PERIODS))
        if kind == ONE_FIFTH:
            action = one_fifth(rate)
        else:
            moved = 0.0
            for i in range(n):
                moved += (x[i] - x_before[i]) ** 2
                x_before[i] = x[i]
            reward = reward_of(kind, rate - rate_before, fitness_before - fitness, np.sqrt(moved))
            if out_of_bounds:
                reward = -1.0
            action = sarsa(values, state, action, reward, state_of(rate), rng)
            state = state_of(rate)
            rate_before = rate
            fitness_before = fitness
        wanted = step * factor_of(action)
        step = min(max(wanted, MIN_STEP), MAX_STEP)
        out_of_bounds = step != wanted
    return -1
