"""EARL: a genetic algorithm in which a learned policy proposes a share of the children."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earl.agent import Agent, Batch
from earl.optimiser import Brood, Optimiser, Proposal, State
from earl.policy import Context
from earl.population import Evidence, Individual, fitnesses
from earl.reward import Reward
from earl.space import Space

POLICY_TRIES = 3
"""How often the policy may fail to give a usable child before crossover makes it (section 3.5)."""


class Earl(Optimiser):
    """An optimiser whose `agent` proposes `policy_share` of the children, and learns from them."""

    def __init__(
        self,
        space: Space,
        size: int,
        seed: int = 0,
        *,
        agent: Agent,
        reward: Reward | None = None,
        policy_share: float = 0.75,
        **options: Any,
    ) -> None:
        """Takes the agent and its reward. The other `options` are those of `Optimiser`."""
        if not 0 <= policy_share <= 1:
            raise ValueError(f"policy_share must be from 0 to 1, not {policy_share}")
        super().__init__(space, size, seed, **options)
        self.agent = agent
        self.reward = reward or Reward()
        self.policy_share = policy_share
        agent.policy.memory = {}
        self._experience: list[tuple[Batch, list[list[Proposal]]]] = []
        """Each batch of this generation's actions, with the proposal that each action became."""

    def tell(
        self,
        results: Mapping[Individual, float],
        evidence: Mapping[Individual, Evidence] | None = None,
    ) -> list[Individual]:
        founding = not self.started
        survivors = super().tell(results, evidence)
        newest = self.members if founding else [c for c in results if c.fitness < np.inf]
        if self.started and newest:
            self.agent.policy.follow(newest)
        return survivors

    def state(self) -> State:
        return super().state() | self.agent.state()

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        super().restore(state)
        self.agent.restore(state)
        self._experience = []

    def _propose(self, broods: list[Brood], count: int) -> list[list[Proposal]]:
        """Gives the first broods to the policy, and the rest to the genetic operators."""
        context = Context(self._member_genomes, fitnesses(self.members))
        waiting = [b for b in broods if b.place < round(self.policy_share * len(broods))]
        proposals = {
            brood: [self._vary(brood.couple, self.crossover_rate) for _ in range(count)]
            for brood in broods[len(waiting) :]
        }
        for _ in range(POLICY_TRIES):
            if not waiting:
                break
            batch = self.agent.act([brood.couple for brood in waiting], context, count, self.rng)
            rows = [
                [Proposal(self._usable(child, couple.founder), "policy") for child in children]
                for couple, children in zip(batch.couples, batch.children, strict=True)
            ]
            self._experience.append((batch, rows))
            proposals.update(zip(waiting, rows, strict=True))
            waiting = [b for b in waiting if all(p.genome is None for p in proposals[b])]
        for brood in waiting:
            proposals[brood] = [self._vary(brood.couple, 1.0, "fallback") for _ in range(count)]
        return [proposals[brood] for brood in broods]

    def _learn(self) -> None:
        """Trains the agent on all its proposals, by their real or else their predicted fitness."""
        experience = self._experience
        self._experience = []
        if not experience or not self.agent.learning.epochs:
            return
        if self.screen and not self.screen.teaches:
            experience = [_evaluated_only(batch, rows) for batch, rows in experience]
        rows = [row for _, batch_rows in experience for row in batch_rows]
        fitness = np.array([[proposal.fitness for proposal in row] for row in rows])
        parents = np.array([[c.lead_fitness] for batch, _ in experience for c in batch.couples])
        nearest = np.zeros_like(fitness)
        if self.reward.diversity:
            for i, j in np.ndindex(nearest.shape):
                genome = rows[i][j].genome
                if genome is not None:
                    nearest[i, j] = self.space.distances(genome, self._member_genomes).min()
        rewards = self.reward(fitness, np.broadcast_to(parents, fitness.shape), nearest)

        # Rewards compare the whole generation, but returns are worked out batch by batch.
        ends = np.cumsum([len(batch.couples) for batch, _ in experience])[:-1]
        parts = zip(experience, np.split(rewards, ends), np.split(fitness, ends), strict=True)
        self.agent.learn([(batch, self.agent.returns(batch, r, f)) for (batch, _), r, f in parts])


def _evaluated_only(batch: Batch, rows: list[list[Proposal]]) -> tuple[Batch, list[list[Proposal]]]:
    """Keeps each couple's evaluated proposal. If it has none, its first counts as a failure."""
    columns = [int(np.argmax([proposal.is_evaluated for proposal in row])) for row in rows]
    kept = [row[column] for row, column in zip(rows, columns, strict=True)]
    judged = [[p if p.is_evaluated else replace(p, fitness=np.inf)] for p in kept]
    return batch.only(columns), judged
