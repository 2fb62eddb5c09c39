"""The EARL paper's four functions, and BBOB's 24. Each is 0 at its optimum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from earl.space import Floats


def sphere(x: Floats) -> Floats:
    return np.square(x).sum(axis=-1)


def rastrigin(x: Floats) -> Floats:
    return (x**2 + 20 * np.sin(np.pi * x) ** 2).sum(axis=-1)  # 10 - 10 cos, without cancellation.


def ackley(x: Floats) -> Floats:
    ripple = -2 * np.mean(np.sin(np.pi * x) ** 2, axis=-1)
    return -20 * np.expm1(-0.2 * np.sqrt(np.mean(x**2, axis=-1))) - np.e * np.expm1(ripple)


def rosenbrock(x: Floats) -> Floats:
    head, tail = x[..., :-1], x[..., 1:]
    return (100 * (tail - head**2) ** 2 + (1 - head) ** 2).sum(axis=-1)


FUNCTIONS: dict[str, tuple[Callable[[Floats], Floats], float, float]] = {
    "Sphere": (sphere, 5.12, 0),
    "Rastrigin": (rastrigin, 5.12, 0),
    "Ackley": (ackley, 32.768, 0),
    "Rosenbrock": (rosenbrock, 5.0, 1),
}
"""Each with its usual bound, and each coordinate of its optimum."""


@dataclass(frozen=True)
class Problem:
    evaluate: Callable[[Floats], Floats]
    """(N,) from (N, D)."""
    dimensions: int
    bound: float
    """The box is from -bound to bound."""
    optimum: Floats


def function(name: str, dimensions: int, moved: bool, seed: int = 0) -> Problem:
    """If `moved`, the optimum is anywhere in the box's middle 60%, and the axes are turned."""
    formula, bound, usual = FUNCTIONS[name]
    if not moved:
        return Problem(formula, dimensions, bound, np.full(dimensions, usual, float))
    rng = np.random.default_rng([seed, dimensions])
    optimum = rng.uniform(-0.6, 0.6, dimensions) * bound
    turn = np.linalg.qr(rng.normal(size=(dimensions, dimensions))).Q
    return Problem(lambda x: formula((x - optimum) @ turn + usual), dimensions, bound, optimum)


def bbob(number: int, dimensions: int, instance: int) -> Problem:
    import ioh

    problem = ioh.get_problem(number, instance, dimensions, ioh.ProblemClass.BBOB)
    least = problem.optimum.y
    optimum: Floats = np.array(problem.optimum.x, float)
    return Problem(lambda x: np.array(problem(x.tolist())) - least, dimensions, 5.0, optimum)
