from itertools import islice

import numpy as np
import pytest
import torch

from earl import IMPROVEMENT_ONLY, Reward, VectorSpace, VoxelSpace
from earl.agent import Agent, Learning, surrogate
from earl.edit_policy import EditPolicy
from earl.gaussian_policy import PositionPolicy
from earl.policy import Context
from earl.population import Couple
from earl.pretraining import pretrain
from earl.space import DESCRIPTION_LENGTH
from earl.voxel_policy import VoxelPolicy
from grasp_sim import random_shape, repair

RNG = np.random.default_rng


def situation(genomes):
    couples = [Couple(genome, 1.0, genomes[0], 2.0, genome) for genome in genomes]
    return couples, Context(np.stack(genomes), np.linspace(1, 2, len(genomes)))


def test_each_reward_term_follows_the_paper():
    child, parent, nearest = np.array([[1.0, 6.0, -2.0], [4.0, 4.0, 0.0], [5.0, 20.0, 0.0]])
    terms = [[0.75, -0.5, 2], [1 / 3 - 0.5, -0.5, 2 / 3 - 0.5], [0.5, 1, 0], [-1, -6, 2]]
    for weights, expected in zip(np.eye(4), terms, strict=True):
        np.testing.assert_allclose(Reward(*weights)(child, parent, nearest), expected, atol=1e-7)
    np.testing.assert_allclose(Reward()(child, parent, nearest), np.sum(terms, 0), atol=1e-7)
    np.testing.assert_allclose(IMPROVEMENT_ONLY(child, parent, nearest), [0.75, 0, 2], atol=1e-7)


def test_log_rewards_are_bounded_and_spread_rewards_ignore_units():
    child, parent, nearest = np.array([[2.0, 1e9, 4.0], [16.0, 4.0, 4.0], [1.0, 2.0, 3.0]])
    found = Reward(1, 0, 0, 0, scaling="log")(child, parent, nearest)
    np.testing.assert_allclose(found, [np.tanh(3 / 4), -1, 0], atol=1e-7)
    spread = Reward(scaling="spread")
    rescaled = spread(1e-6 * child - 7, 1e-6 * parent - 7, 50 * nearest)
    np.testing.assert_allclose(rescaled, spread(child, parent, nearest), atol=1e-6)


def test_a_failed_child_earns_no_more_than_the_worst():
    rewards = Reward()(np.array([1.0, 6.0, np.inf]), np.full(3, 4.0), np.zeros(3))
    assert rewards[2] == rewards[1] < rewards[0]


@pytest.mark.parametrize(
    ("loss", "advantage", "peak"),
    [("spo", 3.0, 1.2), ("spo", -0.1, 0.8), ("equation1", 0.5, 1.5), ("equation1", -0.1, 0.9)],
)
def test_each_loss_peaks_at_its_own_ratio(loss, advantage, peak):
    ratios = torch.linspace(0, 2, 201)
    gains = surrogate(ratios, torch.tensor(advantage), Learning(loss))
    assert ratios[gains.argmax()].item() == pytest.approx(peak, abs=1e-6)


@pytest.mark.parametrize("layers", [3, 7])
def test_dropout_is_live_but_leaves_the_first_ratio_at_one(layers):
    agent = Agent(lambda: PositionPolicy(VectorSpace(4, -1, 1), layers, dropout=0.5))
    torch.nn.init.constant_(agent.policy.actor.layers[-1].weight, 0.1)
    batch = agent.act(*situation(list(RNG(0).normal(size=(6, 4)))), 3, RNG(1))
    same, other = (
        agent.policy.distribution(batch.states, seed).log_prob(batch.actions)
        for seed in (batch.seed, 0)
    )
    assert len(agent.policy.actor.layers) == len(agent.policy.critic.layers) == layers
    assert torch.allclose(same, batch.log_probs, atol=1e-4)
    assert not torch.allclose(other, batch.log_probs, atol=0.05)


@pytest.mark.parametrize("noisy", [False, True])
def test_only_noisy_returns_are_bootstrapped(noisy):
    agent = Agent(lambda: PositionPolicy(VectorSpace(4, -1, 1)), Learning(noisy=noisy))
    torch.nn.init.constant_(agent.policy.critic.layers[-1].bias, 10)
    batch = agent.act(*situation(list(RNG(0).normal(size=(3, 4)))), 2, RNG(1))
    returns = agent.returns(batch, np.ones((3, 2)), np.ones((3, 2)))
    np.testing.assert_allclose(returns, 1 + 0.9 * 10 * noisy)


@pytest.mark.parametrize("loss", ["spo", "equation1"])
def test_the_gaussian_actor_learns_the_best_step(loss):
    agent, rng = Agent(lambda: PositionPolicy(VectorSpace(2, -1, 1)), Learning(loss)), RNG(0)
    for _ in range(100):
        batch = agent.act(*situation(list(rng.normal(size=(64, 2)))), 1, rng)
        agent.learn([(batch, -(batch.actions - torch.tensor([1, -0.5])).square().sum(-1))])
    np.testing.assert_allclose(batch.actions.mean((0, 1)), [1, -0.5], atol=0.2)


def scored_by_sum(genomes):
    return [(float(genome.sum()), np.empty((0, 0), np.float32)) for genome in genomes]


def test_pretraining_teaches_the_voxel_actor_to_remove_voxels():
    space = VoxelSpace(lambda rng: random_shape(rng, 6, (22, 137)), repair, (22, 194))
    agent = Agent(lambda: VoxelPolicy(space, 3, width=8), Learning(rate=5e-3, epochs=2))
    rewards = list(islice(pretrain(agent, space, scored_by_sum, RNG(0), lifetime=1), 40))
    assert np.mean(rewards[-10:]) > 3 * np.mean(rewards[:3])


class Steps(VectorSpace):
    """Only its second edit ever helps."""

    edits = (lambda x, rng, size: x + size, lambda x, rng, size: x - size, lambda x, rng, size: x)

    def describe(self, genome):
        return np.zeros(DESCRIPTION_LENGTH)


def test_the_edit_policy_learns_which_edit_pays():
    space = Steps(1, 10, 50)
    agent = Agent(lambda: EditPolicy(space), Learning(rate=3e-3, epochs=2))
    list(islice(pretrain(agent, space, scored_by_sum, RNG(0), lifetime=1), 70))
    genomes = np.linspace(15, 45, 8)[:, None]  # Each is its own fitness, as in the training.
    couples = [
        Couple(x, x[0], mate, mate[0], x) for x, mate in zip(genomes, genomes[::-1], strict=True)
    ]
    batch = agent.act(couples, Context(genomes, genomes[:, 0]), 25, RNG(1))
    assert np.mean(np.squeeze(batch.children) < genomes) > 0.9
