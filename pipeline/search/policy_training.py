"""Trains a genome's policy on the fast engine. This remakes the weights that ship."""

import math
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earl.agent import Agent
from earl.population import Evidence
from earl.pretraining import pretrain
from earl.space import Genome

from ..config.planner import MOST_CHILDREN
from ..config.settings import Settings
from ..evaluate.evaluator import Cost
from ..evaluate.evidence import SURVEY_GRASPS, evidence_of, no_evidence
from ..evaluate.picking import Picker
from ..runtime.arrays import save_arrays
from ..runtime.isolation import Failure
from ..runtime.journal import NoJournal
from ..runtime.progress import progress_bar
from ..runtime.workers import Workers, open_workers
from .agents import make_agent
from .genomes import ShapeSpace, shape_space
from .inheritance import Families
from .objective import make_sweeper
from .planner_search import PlannerSearch
from .preflight import planner_of

LEARNING_RATE = 3e-3
"""Adam's learning rate at the start. It falls linearly to a tenth of this."""
PLANNER_LEARNING_RATE = 1.5e-3
"""The same against a planner, whose few picks make a noisier reward."""
LEAST_STABLE = 3
"""A child needs so many grasps of its small sweep to hold, or it counts as ungraspable."""
RIVALS = {"voxels": 0, "parts": 32, "variants": 0}
"""How many other objects a child must stay unlike. Only a part can stray far from its parent.

Without rivals, the policy for parts learns to turn every one into the same heavy lump.
"""


class Update(NamedTuple):
    """What one update of the policy earned and cost."""

    reward: float
    """The mean over its children."""
    evaluations: int
    """The number of sweeps, or of plans."""
    seconds: float
    """The CPU time, here and in the workers."""


def train_policy(settings: Settings, updates: int, path: Path, start: Path | None = None) -> None:
    """Writes the weights, and what they cost, to `path`. It goes on from any in `start`.

    If the settings name a planner, the policy learns to defeat that planner.
    """
    settings = settings.replace(learn=True, method="earl")
    space = shape_space(settings.shapes)
    planner = planner_of(settings.planning)
    setup = make_sweeper(settings).setup
    agent = make_agent(settings.search, space, setup, start, against_planner=bool(planner))
    rewards = []
    evaluations = 0
    seconds = 0.0
    with open_workers(settings.run) as workers:
        if planner:
            training = _search(agent, space, settings, workers, Picker(planner, setup))
        else:
            training = _climbs(agent, space, settings, workers)
        rate = PLANNER_LEARNING_RATE if planner else LEARNING_RATE
        agent.adam.param_groups[0]["lr"] = rate
        bar = progress_bar(islice(training, updates), desc="training the policy", total=updates)
        for update in bar:
            rewards.append(update.reward)
            evaluations += update.evaluations
            seconds += update.seconds
            agent.adam.param_groups[0]["lr"] = rate * (1 - 0.9 * len(rewards) / updates)
            bar.set_postfix_str(f"mean reward {np.mean(rewards[-25:]):.3f}", refresh=False)
    notes = {"rewards": rewards, "plans" if planner else "sweeps": evaluations}
    save_arrays(path, agent.weights() | notes | {"cpu_seconds": seconds})


def _climbs(
    agent: Agent, space: ShapeSpace, settings: Settings, workers: Workers
) -> Iterator[Update]:
    """Updates the agent without end, and rewards it for children on which fewer grasps hold."""
    small = {"grasps": SURVEY_GRASPS, "chance_trials": 0, "rough_share": 0}
    sweeper = make_sweeper(settings.replace(**small, min_stable=LEAST_STABLE))
    spent = Cost()

    def evaluate(genomes: list[Genome]) -> list[tuple[float, Evidence]]:
        jobs = [(space.solid(genome), math.inf) for genome in genomes]
        results = [(math.inf, no_evidence())] * len(jobs)
        for i, draft in workers(sweeper.draft, jobs):
            if not isinstance(draft, Failure):
                results[i] = draft.fitness, evidence_of(draft.labels)
                spent.sweep_seconds += draft.seconds
        spent.sweeps += len(jobs)
        return results

    rng = np.random.default_rng(settings.search.seed)
    started = time.thread_time()
    for reward in pretrain(agent, space, evaluate, rng, rivals=RIVALS[settings.shapes.genome]):
        yield Update(reward, spent.sweeps, time.thread_time() - started + spent.sweep_seconds)
        spent = Cost()
        started = time.thread_time()


def _search(
    agent: Agent, space: ShapeSpace, settings: Settings, workers: Workers, picker: Picker
) -> Iterator[Update]:
    """Updates the agent without end, once in each round of a search against a planner."""
    settings = settings.replace(population=MOST_CHILDREN)
    search = PlannerSearch(settings, Families(space, ()), picker, workers, NoJournal(), agent=agent)
    search.round()  # The first round only draws a founder.
    plans = 0
    seconds = 0.0
    while True:
        hardness = sum(1 - child.fitness for child in search.round()) / MOST_CHILDREN
        yield Update(hardness, search.cost.picks - plans, search.seconds - seconds)
        plans = search.cost.picks
        seconds = search.seconds
