"""EARL for real vectors, ready made: as the paper prints it, and as we would use it."""

from dataclasses import replace
from functools import partial
from typing import Any

from earl.agent import Agent, Learning
from earl.gaussian_policy import GaussianPolicy, PositionPolicy
from earl.guided import Earl
from earl.reward import Reward
from earl.vectors import VectorSpace

LEARNING = Learning(rate=1e-3, epochs=2)
"""The hyperparameters with which `our_earl` learns."""
REWARD = Reward(cut_losses=True, scaling="spread")
"""The reward of `our_earl`: the paper's terms, scaled to each generation, with no losses."""


def printed_earl(
    space: VectorSpace, size: int, seed: int = 0, *, layers: int = 3, **options: Any
) -> Earl:
    """Makes EARL as the paper prints it. The `options` are those of `Earl`."""
    agent = Agent(lambda: PositionPolicy(space, layers), Learning("equation1"), seed)
    return Earl(space, size, seed, agent=agent, **options)


def our_earl(
    space: VectorSpace,
    size: int,
    seed: int = 0,
    *,
    learning: Learning = LEARNING,
    noisy: bool = False,
    first_step: float | None = None,
    cautious: bool = False,
    **options: Any,
) -> Earl:
    """Makes EARL with our policy, loss and reward.

    `first_step` and `cautious` are those of `GaussianPolicy`, and the `options` are those of
    `Earl`. If the fitness is `noisy`, the frame keeps its size, which noise would otherwise shrink
    to nothing.
    """
    learning = replace(learning, noisy=noisy)
    make_policy = partial(
        GaussianPolicy, space, first_step=first_step, adaptive=not noisy, cautious=cautious
    )
    agent = Agent(make_policy, learning, seed)
    options.setdefault("reward", REWARD)
    options.setdefault("children", size // 2)
    options.setdefault("policy_share", 1.0 if noisy else 0.8)
    return Earl(space, size, seed, agent=agent, **options)
