"""Trains an agent beforehand, on short hill climbs from random genomes."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from earl.agent import Agent
from earl.policy import Context
from earl.population import Couple, Evidence
from earl.space import Floats, Genome, Space

Evaluate = Callable[[list[Genome]], list[tuple[float, Evidence]]]
"""Returns the fitness of each genome, with the evidence that its evaluation gave."""

MAX_FOUNDER_DRAWS = 1000
"""How many random genomes are tried for a founder before the search for one is given up."""
MAX_LOSS = 0.3
"""The most that a child loses, as a share of its parent's fitness. An illegal one loses this much.

Survival drops a worse child however much worse it is, and a policy that is punished in full learns
to change little. With no loss at all, it would learn nothing from most children.
"""


def pretrain(
    agent: Agent,
    space: Space,
    evaluate: Evaluate,
    rng: np.random.Generator,
    *,
    lines: int = 12,
    siblings: int = 4,
    lifetime: float = 6,
    rivals: int = 0,
) -> Iterator[float]:
    """Updates the agent without end, and yields each update's mean reward.

    It runs several `lines` of hill climbing. In each step a line gets `siblings` children, and
    moves to the best if that is an improvement. A child's reward is its relative improvement. A
    line starts afresh after `lifetime` steps on average, so that every update sees early and late
    stages of a search.

    Under crowding, a child that is more like another member than its parent cannot replace that
    parent. So a child fails if it is more like the last head of one of the latest `rivals` lines
    that have ended.
    """
    heads = [_founder(space, evaluate, rng) for _ in range(lines)]
    ended: deque[Genome] = deque(maxlen=rivals)
    while True:
        context = Context(
            np.stack([head.lead for head in heads]), np.array([head.lead_fitness for head in heads])
        )
        mates = [heads[i] for i in rng.integers(lines, size=lines)]
        couples = [
            replace(head, mate=mate.lead, mate_fitness=mate.lead_fitness)
            for head, mate in zip(heads, mates, strict=True)
        ]
        batch = agent.act(couples, context, siblings, rng)

        children = {}
        for i, j in np.ndindex(lines, siblings):
            child = space.legalise(batch.children[i][j], heads[i].founder)
            if child is not None and _may_replace(space, child, heads[i].lead, ended):
                children[i, j] = child
        results = dict(zip(children, evaluate(list(children.values())), strict=True))
        fitness = np.full((lines, siblings), np.inf)
        for place, (value, _) in results.items():
            fitness[place] = value

        rewards = _rewards(fitness, context.fitness[:, None])
        agent.learn([(batch, agent.returns(batch, rewards, fitness))])

        for i, j in enumerate(fitness.argmin(axis=1).tolist()):
            if rng.random() < 1 / lifetime:
                ended.append(heads[i].lead)
                heads[i] = _founder(space, evaluate, rng)
            elif fitness[i, j] < heads[i].lead_fitness:
                value, evidence = results[i, j]
                heads[i] = replace(
                    heads[i], lead=children[i, j], lead_fitness=value, evidence=evidence
                )
        yield float(rewards.mean())


def _founder(space: Space, evaluate: Evaluate, rng: np.random.Generator) -> Couple:
    """Starts a line at a random genome that is legal and feasible. It is its own mate."""
    for _ in range(MAX_FOUNDER_DRAWS):
        genome = space.legalise(space.sample(rng))
        if genome is None:
            continue
        ((fitness, evidence),) = evaluate([genome])
        if np.isfinite(fitness):
            return Couple(genome, fitness, genome, fitness, genome, evidence)
    raise ValueError(f"none of {MAX_FOUNDER_DRAWS} random genomes is legal and feasible")


def _may_replace(space: Space, child: Genome, parent: Genome, rivals: Sequence[Genome]) -> bool:
    """Says whether a child differs from its parent, and yet is more like it than like any rival."""
    if space.key(child) == space.key(parent):
        return False
    return not rivals or space.similarities(child, np.stack([parent, *rivals])).argmax() == 0


def _rewards(children: Floats, parents: Floats) -> Floats:
    """Returns each child's improvement as a share of its parent's fitness, with losses limited."""
    return np.maximum((parents - children) / (abs(parents) + 1e-8), -MAX_LOSS)
