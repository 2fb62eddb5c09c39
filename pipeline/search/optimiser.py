"""Sets up the optimiser that the settings describe."""

from dataclasses import replace
from typing import Any

from earl import Crowding, Elitist, GeneticAlgorithm, Optimiser, RandomSearch, Reward, Screen
from earl.strength import Control, OneFifth, Sarsa
from grasp_sim import Setup

from ..config.search import SearchSettings
from ..errors import BuildError
from .editors import editor_of
from .genomes import ShapeSpace
from .inheritance import policy_file

CONTROLS = {"fixed": Control, "one-fifth": OneFifth, "sarsa": Sarsa}
"""What adapts the strength of mutation, for each value of `mutation_control`."""


def make_optimiser(
    s: SearchSettings,
    space: ShapeSpace,
    setup: Setup,
    screen: Screen | None = None,
    *,
    against_planner: bool = False,
    resuming: bool = False,
    **options: Any,
) -> Optimiser:
    """Returns the optimiser. The `options` are those of `Optimiser`, and override the settings.

    The settings say whether the `screen` is used, and give it its numbers of proposals and rounds.
    When `resuming`, the weights are to come from a checkpoint, so their source may be gone.
    """
    if s.screen and not screen:
        raise BuildError("screen is on, but the fitness has no predict method: leave screen unset")
    if screen and s.screened:
        examine = screen.examine if s.method == "earl" and editor_of(space, setup) else None
        options["screen"] = replace(
            screen, proposals=s.screen_proposals, rounds=s.screen_rounds, examine=examine
        )
    options = {
        "size": s.population,
        "survival": Crowding(s.max_overlap) if s.survival == "crowding" else Elitist(s.elites),
        "crossover_rate": s.crossover_rate,
        "control": CONTROLS[s.mutation_control](strength=s.mutation_strength),
    } | options
    if s.method != "earl":
        method = GeneticAlgorithm if s.method == "ga" else RandomSearch
        return method(space, seed=s.seed, **options)

    from earl.guided import Earl  # The other methods need no torch.

    from .agents import make_agent

    if "agent" not in options:
        weights = None if resuming else policy_file(s)
        options["agent"] = make_agent(s, space, setup, weights, against_planner=against_planner)
    terms = (s.reward_improvement, s.reward_rank, s.reward_diversity, s.reward_fitness)
    reward = Reward(*terms, distance_scale=space.settings.grid / 2, cut_losses=s.cut_losses)
    options |= {"reward": reward, "policy_share": s.policy_share}
    return Earl(space, seed=s.seed, **options)
