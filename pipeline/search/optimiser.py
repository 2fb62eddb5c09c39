"""Sets up the optimiser that the settings describe."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earl import Crowding, Elitist, GeneticAlgorithm, Optimiser, RandomSearch, Reward, Screen
from earl.space import Floats, Genome
from earl.strength import Control, OneFifth, Sarsa

from ..config.search import SearchSettings
from ..errors import BuildError
from ..runtime.arrays import load_arrays
from .genomes import ShapeSpace
from .inheritance import policy_file

if TYPE_CHECKING:
    from earl.agent import Agent


def make_agent(
    s: SearchSettings, space: ShapeSpace, weights: Path | None, *, noisy: bool, edits: bool = False
) -> "Agent":
    """With `edits` the policy chooses among the space's edits, even if it has one of its own."""
    from earl.agent import Agent, Learning  # The other methods need no torch.
    from earl.edit_policy import EditPolicy

    learning = Learning(s.loss, s.learning_rate, 2 if s.learn else 0, entropy=0.05, noisy=noisy)
    kind = EditPolicy if edits else type(space).policy
    agent = Agent(lambda: kind(space, s.policy_layers, s.dropout), learning, s.seed)
    if s.policy == "pretrained" and not edits:
        weights = weights or space.pretrained
    try:
        if weights:
            agent.load_weights(load_arrays(weights))
    except ValueError as error:
        raise BuildError(f"policy {s.policy}: {error}") from None
    return agent


def make_optimiser(
    s: SearchSettings,
    space: ShapeSpace,
    predict: Callable[[list[Genome]], Floats] | None,
    *,
    resample: Callable[[], None] | None = None,
    noisy: bool = False,
    edits: bool = False,
    resuming: bool = False,
    **options: Any,
) -> Optimiser:
    """With no `predict` there is no screen. `options` are those of `Optimiser`.

    When `resuming`, the weights are to come from a checkpoint, so their source may be gone.
    """
    if s.screen and not predict:
        raise BuildError("screen is on, but the fitness has no predict method: leave screen unset")
    control = {"fixed": Control, "one-fifth": OneFifth, "sarsa": Sarsa}[s.mutation_control]
    screen = Screen(predict, s.screen_proposals, s.screen_rounds, resample) if predict else None
    options = {
        "size": s.population,
        "survival": Crowding(s.max_overlap) if s.survival == "crowding" else Elitist(s.elites),
        "crossover_rate": s.crossover_rate,
        "control": control(strength=s.mutation_strength),
        "screen": screen if s.screened else None,
    } | options
    if s.method != "earl":
        method = GeneticAlgorithm if s.method == "ga" else RandomSearch
        return method(space, seed=s.seed, **options)

    from earl.guided import Earl

    agent = make_agent(s, space, None if resuming else policy_file(s), noisy=noisy, edits=edits)
    weights = (s.reward_improvement, s.reward_rank, s.reward_diversity, s.reward_fitness)
    reward = Reward(*weights, distance_scale=space.settings.grid / 2, cut_losses=s.cut_losses)
    options |= {"agent": agent, "reward": reward, "policy_share": s.policy_share}
    return Earl(space, seed=s.seed, **options)
