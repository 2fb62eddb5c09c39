"""The EARL paper's four functions, and BBOB's 24. Each is 0 at its optimum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from earl.space import Floats


def sphere(x: Floats) -> Floats:
    """Returns the sum of squares along the last axis."""
    return np.square(x).sum(axis=-1)


def rastrigin(x: Floats) -> Floats:
    """Returns Rastrigin's function along the last axis."""
    return (x**2 + 20 * np.sin(np.pi * x) ** 2).sum(axis=-1)  # 10 - 10 cos, without cancellation.


def ackley(x: Floats) -> Floats:
    """Returns Ackley's function along the last axis, in a form that stays accurate near 0."""
    ripple = -2 * np.mean(np.sin(np.pi * x) ** 2, axis=-1)
    return -20 * np.expm1(-0.2 * np.sqrt(np.mean(x**2, axis=-1))) - np.e * np.expm1(ripple)


def rosenbrock(x: Floats) -> Floats:
    """Returns Rosenbrock's function along the last axis."""
    head, tail = x[..., :-1], x[..., 1:]
    return (100 * (tail - head**2) ** 2 + (1 - head) ** 2).sum(axis=-1)


FUNCTIONS: dict[str, tuple[Callable[[Floats], Floats], float, float]] = {
    "Sphere": (sphere, 5.12, 0),
    "Rastrigin": (rastrigin, 5.12, 0),
    "Ackley": (ackley, 32.768, 0),
    "Rosenbrock": (rosenbrock, 5.0, 1),
}
"""Each function's formula, its usual bound, and the value of every coordinate at its optimum."""


@dataclass(frozen=True)
class Problem:
    """A function to minimise in a box."""

    evaluate: Callable[[Floats], Floats]
    """Returns the (N,) values of (N, D) points."""
    dimensions: int
    bound: float
    """The box is from -bound to bound."""
    optimum: Floats


def function(name: str, dimensions: int, moved: bool, seed: int = 0) -> Problem:
    """Returns one of the `FUNCTIONS` as a problem.

    If it is `moved`, its optimum lies anywhere in the middle 60% of the box, and its axes are
    rotated at random.
    """
    formula, bound, unmoved = FUNCTIONS[name]
    if not moved:
        return Problem(formula, dimensions, bound, np.full(dimensions, unmoved, float))
    rng = np.random.default_rng([seed, dimensions])
    optimum = rng.uniform(-0.6, 0.6, dimensions) * bound
    rotation = np.linalg.qr(rng.normal(size=(dimensions, dimensions))).Q
    return Problem(
        lambda x: formula((x - optimum) @ rotation + unmoved), dimensions, bound, optimum
    )


def bbob(number: int, dimensions: int, instance: int) -> Problem:
    """Returns an instance of a BBOB function, less its least value."""
    import ioh

    problem = ioh.get_problem(number, instance, dimensions, ioh.ProblemClass.BBOB)
    least = problem.optimum.y
    optimum: Floats = np.array(problem.optimum.x, float)
    return Problem(lambda x: np.array(problem(x.tolist())) - least, dimensions, 5.0, optimum)
