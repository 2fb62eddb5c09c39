"""Trains an agent beforehand against a cheap fitness."""

from collections.abc import Callable, Iterator

import numpy as np

from earl.agent import Agent
from earl.policy import Context
from earl.population import Couple
from earl.reward import IMPROVEMENT_ONLY
from earl.space import Floats, Genome, Space

MAX_FOUNDER_DRAWS = 1000
"""How many random genomes are tried for a founder before the search for one is given up."""


def pretrain(
    agent: Agent,
    space: Space,
    predict: Callable[[list[Genome]], Floats],
    rng: np.random.Generator,
    *,
    lines: int = 24,
    siblings: int = 8,
    lifetime: float = 35,
) -> Iterator[float]:
    """Updates the agent without end, and yields each update's mean reward.

    It runs several `lines` of hill climbing on `predict`. In each step a line gets `siblings`
    children, and moves to the best if that is an improvement. A line starts afresh after `lifetime`
    steps on average, so that every update sees early and late stages of a search.
    """

    def draw_founder() -> tuple[Genome, float]:
        for _ in range(MAX_FOUNDER_DRAWS):
            genome = space.legalise(space.sample(rng))
            if genome is None:
                continue
            value = predict([genome])[0]
            if np.isfinite(value):
                return genome, value
        raise ValueError(f"none of {MAX_FOUNDER_DRAWS} random genomes is legal and feasible")

    founders = [draw_founder() for _ in range(lines)]
    heads = list(founders)  # Each line's present genome, and its fitness.
    while True:
        context = Context(np.stack([g for g, _ in heads]), np.array([f for _, f in heads]))
        couples = [
            Couple(*head, *heads[rng.integers(lines)], founder_genome)
            for head, (founder_genome, _) in zip(heads, founders, strict=True)
        ]
        batch = agent.act(couples, context, siblings, rng)

        legal = {}
        for i, j in np.ndindex(lines, siblings):
            child = space.legalise(batch.children[i][j], couples[i].founder)
            if child is not None:
                legal[i, j] = child
        fitness = np.full((lines, siblings), np.inf)
        for place, value in zip(legal, predict(list(legal.values())), strict=True):
            fitness[place] = value

        parents = np.broadcast_to(context.fitness[:, None], fitness.shape)
        rewards = IMPROVEMENT_ONLY(fitness, parents, np.zeros_like(fitness))
        agent.learn([(batch, agent.returns(batch, rewards, fitness))])

        for i, j in enumerate(fitness.argmin(axis=1).tolist()):
            if rng.random() < 1 / lifetime:
                heads[i] = founders[i] = draw_founder()
            elif fitness[i, j] < heads[i][1]:
                heads[i] = legal[i, j], fitness[i, j]
        yield float(rewards.mean())
