"""One search for the weights of a control task, with its episodes spread over the workers."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from earl import GeneticAlgorithm, Optimiser
from earl.baselines import CmaEs
from earl.frame import Frame
from earl.population import fitnesses, genomes
from earl.problems.control import TASKS, episode
from earl.space import Floats

from ..errors import BuildError
from ..runtime.arrays import save_arrays
from ..runtime.cached_map import cached_map
from ..runtime.isolation import Failure
from ..runtime.journal import JOURNAL, Entry, Journal
from ..runtime.workers import Workers
from .runs import Run, Runs, stem

METHODS = ("GA", "EARL", "CMA-ES")
POPULATION = 50
"""The size of each method's population, which for CMA-ES is only its first."""
ELITES = 2
"""The number of best members that are evaluated again in each generation."""
UNSEEN = 100
"""Champions are scored on the seeds under this, and trained on the others."""
RACE_SHARE = 0.08
"""The share of the budget for a final race, since the best of a generation was partly lucky."""
RACERS = 5
"""The candidates in that race: the mean of the population's better half, and its best members."""
EPISODES_PER_JOB = 5
"""The number of episodes that are sent to a worker at a time."""
REFINING_STEP = 0.5
"""The factor on EARL's step size once it trains on the unchanged task."""

Trial = tuple[Floats, int]
"""A network's weights, and the seed of the episode to run with them."""


@dataclass(frozen=True)
class Search:
    """One search: its task, its budget of episodes, its method and its seed."""

    task: str
    episodes: int
    method: str
    seed: int
    rollouts: int = 1
    """The number of episodes that are averaged for each fitness."""
    refines_after: int | None = None
    """If it is set, EARL moves cautiously, and trains on the unchanged task after so many episodes.

    A task's shaping finds a first behaviour sooner, but rewards what the task itself does not.
    """


def play(task: str, shaped: bool, trials: list[Trial]) -> Entry:
    """Runs the trials, and returns each episode's return and the CPU seconds of them all."""
    started = time.process_time()
    returns = [episode(task, weights, seed, shaped) for weights, seed in trials]
    return {"returns": np.array(returns), "seconds": time.process_time() - started}


def film(job: tuple[str, Floats, int, Path]) -> None:
    """Saves a GIF of one episode. The job is a task, weights, a seed and the file's path."""
    task, weights, seed, path = job
    frames: list[Any] = []
    episode(task, weights, seed, frames=frames)
    first, *others = (Image.fromarray(frame).quantize(16) for frame in frames)
    first.save(path, save_all=True, append_images=others, duration=60, loop=0)


class Arena:
    """Plays episodes on the workers, and keeps a journal of their results.

    A search that is interrupted starts again from its beginning, and asks for the same episodes. It
    gets their results from the journal until it has caught up.
    """

    def __init__(self, task: str, workers: Workers, journal: Journal) -> None:
        self.task = task
        self.workers = workers
        self.journal = journal
        self.spent = 0
        """The number of episodes that the search has asked for."""
        self.seconds = 0.0
        """The CPU time of those episodes."""
        self.shaped = True
        """Whether episodes have the task's shaping and early stopping."""

    def returns(self, weights: Floats, seeds: list[int]) -> Floats:
        """Returns (networks, seeds) the return of each row of `weights` on each seed."""
        trials = [(row, seed) for row in weights for seed in seeds]
        jobs = {
            str(self.spent + first): trials[first : first + EPISODES_PER_JOB]
            for first in range(0, len(trials), EPISODES_PER_JOB)
        }
        play_job = partial(play, self.task, self.shaped)
        returns = {}
        for key, played in cached_map(play_job, jobs, self.workers, self.journal):
            if isinstance(played, Failure):
                raise BuildError(f"{self.task} keeps failing: {played.reason}")
            returns[key] = played["returns"]
            self.seconds += played["seconds"]
        self.spent += len(trials)
        return np.concatenate([returns[key] for key in jobs]).reshape(len(weights), -1)


def make_optimiser(search: Search) -> Optimiser | CmaEs:
    """Makes the optimiser of the search's method."""
    task = TASKS[search.task]
    if search.method == "CMA-ES":
        return CmaEs(
            task.space.dimensions, 1, search.seed, size=POPULATION, first_step=task.first_step
        )
    options: dict[str, Any] = {
        "survival": task.survival,
        "crossover_rate": task.crossover_rate,
    }
    if search.method == "GA":
        return GeneticAlgorithm(
            task.space, POPULATION, search.seed, children=POPULATION - ELITES, **options
        )
    from earl.recipes import our_earl  # The workers import this module, and need no torch.

    options |= {"first_step": task.first_step, "cautious": search.refines_after is not None}
    return our_earl(task.space, POPULATION, search.seed, noisy=True, **options)


def evolve(runs: Runs, search: Search) -> Run:
    """Runs a search, saves its champion's weights and animation, and returns its figures.

    Every training episode counts against the budget, those of the final race included.
    """
    name = stem((search.task, search.episodes, search.method, search.seed))
    arena = Arena(search.task, runs.workers, Journal(runs.folder / JOURNAL / name))
    optimiser = make_optimiser(search)
    rng = np.random.default_rng(search.seed)
    curve = _train(search, optimiser, arena, rng)
    champion = _race(search, optimiser, arena, rng)
    spent = arena.spent
    seconds = arena.seconds
    arena.shaped = False
    unseen = arena.returns(champion[None], list(range(UNSEEN)))[0]

    path = runs.folder / "champions" / f"{name}.npz"
    network = {key: getattr(TASKS[search.task], key) for key in ("layers", "usual", "spread")}
    save_arrays(path, {"weights": champion} | network)
    median_seed = int(np.argsort(unseen)[UNSEEN // 2])
    filming = (search.task, champion, median_seed, path.with_suffix(".gif"))
    for _, failure in runs.workers(film, [filming]):
        if failure:
            raise BuildError(f"the champion of {name} cannot be filmed: {failure.reason}")
    arena.journal.clear()
    return curve | {"spent": spent, "seconds": seconds, "score": float(unseen.mean())}


def _train(
    search: Search, optimiser: Optimiser | CmaEs, arena: Arena, rng: np.random.Generator
) -> dict[str, list[float]]:
    """Runs generations until only the race's share of the budget is left, and returns curves."""
    curve: dict[str, list[float]] = {"episodes": [], "best": [], "mean": []}
    budget = (1 - RACE_SHARE) * search.episodes
    while not arena.spent or arena.spent + POPULATION * search.rollouts <= budget:
        if search.refines_after and arena.shaped and arena.spent >= search.refines_after:
            _start_refining(optimiser, arena)
        # A generation shares its seeds. Its elites play again, or luck would keep them for ever.
        ranked = sorted(optimiser.members, key=lambda member: member.fitness)
        elites = ranked[:ELITES] if isinstance(optimiser, Optimiser) else []
        children = optimiser.ask()
        if arena.spent + len(elites + children) * search.rollouts > search.episodes:
            break  # CMA-ES has restarted with a population that is larger than what is left.
        seeds = _training_seeds(rng, search.rollouts)
        scores = arena.returns(genomes(children + elites), seeds).mean(1)
        optimiser.tell(dict(zip(children, -scores, strict=False)))
        if isinstance(optimiser, Optimiser):
            optimiser.tell_again(dict(zip(elites, -scores[len(children) :], strict=True)))
        curve["episodes"].append(float(arena.spent))
        curve["best"].append(float(scores.max()))
        curve["mean"].append(float(scores.mean()))
    return curve


def _start_refining(optimiser: Optimiser | CmaEs, arena: Arena) -> None:
    """Turns to the unchanged task and to smaller steps, and stops the policy's learning.

    The policy's reward counts a child's gain over its parent, and no loss. Once gains are mostly
    luck, that teaches it ever wilder steps, which end by undoing the gait.
    """
    from earl.guided import Earl  # The workers import this module, and need no torch.

    assert isinstance(optimiser, Earl)
    agent = optimiser.agent
    agent.learning = replace(agent.learning, epochs=0)
    Frame(agent.policy.memory).scale_steps(REFINING_STEP)
    arena.shaped = False


def _race(
    search: Search, optimiser: Optimiser | CmaEs, arena: Arena, rng: np.random.Generator
) -> Floats:
    """Plays a few candidates on the same fresh seeds, and returns the winner's weights."""
    ranked = genomes(optimiser.members)[np.argsort(fitnesses(optimiser.members), kind="stable")]
    racers = np.vstack([ranked[: len(ranked) // 2].mean(axis=0), ranked[: RACERS - 1]])
    heats = min(search.episodes - arena.spent, round(RACE_SHARE * search.episodes)) // RACERS
    return racers[arena.returns(racers, _training_seeds(rng, heats)).mean(1).argmax()]


def _training_seeds(rng: np.random.Generator, count: int) -> list[int]:
    """Draws seeds for episodes, none of which is among those that score a champion."""
    return rng.integers(UNSEEN, 2**31, count).tolist()
