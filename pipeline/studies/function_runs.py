"""One run of one method on a benchmark function."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from earl import GeneticAlgorithm, Optimiser, RandomSearch, Reward, VectorSpace
from earl.baselines import CmaEs
from earl.guided import Earl
from earl.population import genomes
from earl.problems.functions import Problem, bbob, function
from earl.recipes import LEARNING, REWARD, our_earl, printed_earl
from earl.strength import Decay

from ..runtime.arrays import load_arrays, save_arrays
from .runs import Run

POPULATION = 100
"""The size of the population, for every method but CMA-ES."""
ELITES = 2
"""The members that always survive. The paper's methods make a child for each other place."""
POINTS = 70
"""The number of points on a run's curves, at equal steps of evaluations."""
FLOOR = 1e-14
"""Values under this are rounding error, and all count as equal to it."""

# The methods, by their names in the tables.
GA = "GA"
RANDOM = "random search"
CMA = "CMA-ES"
OURS = "our EARL"
PRINTED = "EARL as printed"

OUR_ABLATIONS: dict[str, dict[str, Any]] = {
    **{
        f"no {term} reward": {"reward": replace(REWARD, **{term: 0})}  # type: ignore[arg-type]
        for term in ("improvement", "rank", "diversity", "fitness")
    },
    "equation 1 for SPO's loss": {"learning": replace(LEARNING, loss="equation1")},
    "no learning": {"learning": replace(LEARNING, epochs=0)},
}
"""The arguments with which each ablation changes our EARL."""

# The variants of EARL as printed that the paper tries.
HALF_CHILDREN = "half the children"
SEVEN_LAYERS = "7 layers"
WITH_FITNESS = "fitness reward"
RAW_REWARDS = "raw rewards"

MUTATION = {"Sphere": (0.2, 0.92), "Ackley": (0.2, 0.92)}
"""A mutation's first deviation, as a share of the box, and its decay in each generation.

For each function, this was the GA's best of three pairs in 10 dimensions, on other seeds.
"""
OTHER_MUTATION = 0.1, 0.95
"""The same pair for the other functions, and for our EARL on all of them."""


@dataclass(frozen=True)
class Job:
    """What to run: a method, a function, a seed and a budget of evaluations."""

    method: str
    function: str | int
    """The name of one of the paper's functions, or the number of one of BBOB's."""
    dimensions: int
    moved: bool
    """Whether the function is shifted and rotated."""
    seed: int
    evaluations: int
    load: Path | None = None
    """A file of weights with which the policy starts."""
    save: Path | None = None
    """A file in which to save the policy's weights after each search."""
    episodes: int = 1
    """How many searches to run, each with its own seed. With `save`, they share one policy."""


def make_optimiser(job: Job, problem: Problem) -> Optimiser | CmaEs:
    """Makes the optimiser of the job's method."""
    if job.method == CMA:
        return CmaEs(problem.dimensions, problem.bound, job.seed)
    ours = job.method == OURS or job.method in OUR_ABLATIONS
    sigma, factor = OTHER_MUTATION if ours else MUTATION.get(str(job.function), OTHER_MUTATION)
    space = VectorSpace(
        problem.dimensions, -problem.bound, problem.bound, sigma, duplicate_distance=0
    )
    control = Decay((0, 1), factor=factor)
    if ours:
        return our_earl(
            space, POPULATION, job.seed, control=control, **OUR_ABLATIONS.get(job.method, {})
        )
    options: dict[str, Any] = {"control": control, "children": POPULATION - ELITES}
    if job.method in (GA, RANDOM):
        return (GeneticAlgorithm if job.method == GA else RandomSearch)(
            space, POPULATION, job.seed, **options
        )
    if job.method == HALF_CHILDREN:
        options["children"] //= 2
    options["reward"] = Reward(
        fitness=float(job.function != "Rastrigin" or job.method == WITH_FITNESS),
        distance_scale=10 * problem.bound / 32.768,  # The paper gives 10, for Ackley's box.
        scaling="log" if job.function == "Rosenbrock" and job.method != RAW_REWARDS else "raw",
    )
    return printed_earl(
        space, POPULATION, job.seed, layers=7 if job.method == SEVEN_LAYERS else 3, **options
    )


def run(job: Job) -> Run:
    """Runs the job, and returns the figures of its last search.

    They are the evaluations `spent`, and curves of the `best` value so far, of the population's
    `diversity`, and of the children `wasted` so far.
    """
    weights = load_arrays(job.load) if job.load else None
    for seed in range(job.seed, job.seed + job.episodes):
        if isinstance(job.function, int):
            problem = bbob(job.function, job.dimensions, seed + 1)
        else:
            problem = function(job.function, job.dimensions, job.moved, seed)
        optimiser = make_optimiser(replace(job, seed=seed), problem)
        if weights and isinstance(optimiser, Earl):
            optimiser.agent.load_weights(weights)
        result = _search(optimiser, problem, job.evaluations)
        if job.save and isinstance(optimiser, Earl):
            weights = optimiser.agent.weights()
            save_arrays(job.save, weights)
    return result


def _search(optimiser: Optimiser | CmaEs, problem: Problem, budget: int) -> Run:
    """Runs one search until its budget is spent or it reaches the optimum.

    A child is wasted if it is no better than the median of the population that it is born into. The
    paper counts those that do not survive, but under its own rule every child does.
    """
    values: list[float] = []
    spent = [0]
    wasted = [0]
    diversity = [np.nan]
    while len(values) < budget:
        children = optimiser.ask()
        if not children:
            break
        median_fitness = np.median([member.fitness for member in optimiser.members] or np.inf)
        fitness = problem.evaluate(genomes(children))
        optimiser.tell(dict(zip(children, fitness, strict=True)))
        values += fitness.tolist()
        spent.append(len(values))
        wasted.append(wasted[-1] + int((fitness >= median_fitness).sum()))
        diversity.append(np.sqrt(genomes(optimiser.members).var(axis=0).mean()) / problem.bound)
        if fitness.min() <= FLOOR:
            break
    marks = np.arange(1, POINTS + 1) * budget // POINTS
    best = np.maximum(np.minimum.accumulate(values), FLOOR)
    return {
        "best": best[np.minimum(marks, len(best)) - 1].tolist(),
        "diversity": np.interp(marks, spent[1:], diversity[1:]).tolist(),
        "wasted": np.interp(marks, spent, wasted).tolist(),
        "spent": min(len(values), budget),
    }
