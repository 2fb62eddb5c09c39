"""Trains a genome's policy on the fast engine. This remakes the weights that ship."""

import math
import time
from itertools import islice
from pathlib import Path

import numpy as np

from earl.population import Evidence
from earl.pretraining import pretrain
from earl.space import Genome

from ..config.settings import Settings
from ..evaluate.evaluator import Cost
from ..evaluate.evidence import SURVEY_GRASPS, evidence_of, no_evidence
from ..runtime.arrays import save_arrays
from ..runtime.isolation import Failure
from ..runtime.progress import progress_bar
from ..runtime.workers import open_workers
from .agents import make_agent
from .genomes import shape_space
from .objective import make_sweeper

LEARNING_RATE = 3e-3
"""Adam's learning rate at the start. It falls linearly to a tenth of this."""
LEAST_STABLE = 3
"""A child needs so many grasps of its small sweep to hold, or it counts as ungraspable."""
RIVALS = {"voxels": 0, "parts": 32, "variants": 0}
"""How many other objects a child must stay unlike. Only a part can stray far from its parent.

Without rivals, the policy for parts learns to turn every one into the same heavy lump.
"""


def train_policy(settings: Settings, updates: int, path: Path, start: Path | None = None) -> None:
    """Writes the weights, and what they cost, to `path`. It goes on from any in `start`."""
    settings = settings.replace(
        learn=True, grasps=SURVEY_GRASPS, chance_trials=0, rough_share=0, min_stable=LEAST_STABLE
    )
    space = shape_space(settings.shapes)
    sweeper = make_sweeper(settings)
    agent = make_agent(settings.search, space, sweeper.setup, start)
    spent = Cost()
    started = time.thread_time()
    with open_workers(settings.run) as workers:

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
        training = pretrain(agent, space, evaluate, rng, rivals=RIVALS[settings.shapes.genome])
        rewards = []
        agent.adam.param_groups[0]["lr"] = LEARNING_RATE
        bar = progress_bar(islice(training, updates), desc="training the policy", total=updates)
        for reward in bar:
            rewards.append(reward)
            agent.adam.param_groups[0]["lr"] = LEARNING_RATE * (1 - 0.9 * len(rewards) / updates)
            bar.set_postfix_str(f"mean reward {np.mean(rewards[-50:]):.3f}", refresh=False)
    seconds = time.thread_time() - started + spent.sweep_seconds
    notes = {"rewards": rewards, "sweeps": spent.sweeps, "cpu_seconds": seconds}
    save_arrays(path, agent.weights() | notes)
