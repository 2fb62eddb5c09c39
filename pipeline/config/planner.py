"""The planner that objects are set against."""

from pydantic import Field

from .group import Group

AGAINST_A_PLANNER = {
    "min_resemblance": 0.0,
    "size_range": 1.5,
    "evolve_mass": True,
    "mutation_strength": 1.5,
    "screen_proposals": 2,
    "screen_rounds": 1,
    "policy_share": 1.0,
    "learning_rate": 0.001,
    "reward_improvement": 0.0,
    "reward_fitness": 1.0,
}
"""The defaults that differ with a planner.

A line may go anywhere, and a child is rewarded for being hard, even if its parent is harder.
"""
MOST_CHILDREN = 32
"""The most children of one round. In a larger round, a find would wait long for its own."""


class PickSettings(Group):
    """What a build against a planner and a benchmark of one share."""

    per_run = frozenset({"planner_timeout"})

    placements: int = Field(20, ge=1, le=10000)
    """How often the planner picks each object, at placements that no search has used."""
    planner_timeout: float = Field(60.0, ge=0.1, le=86400)
    """The seconds after which one call of the planner counts as hung."""


class PlannerSettings(PickSettings):
    """The planner against which a build evolves objects, and how it searches."""

    per_run = PickSettings.per_run | {"planner_weights"}

    planner: str | None = Field(None, min_length=1)
    """The planner that objects should defeat: a built-in one, `file.py:function` or an address."""
    planner_weights: str | None = Field(None, min_length=1)
    """The planner's file of weights. A function of your own gets its path as `scene.weights`."""
    planner_hash: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    """The SHA-256 that the planner's weights must have. A build records it by itself."""
    planner_rounds: int | None = Field(None, ge=1, le=1000)
    """The search's rounds for each stored generation. Unset, there are 8, or as many as
    `cpu_minutes` allows. A round has `population` children, and at most 32."""
    immigrants: float = Field(0.25, ge=0, le=1)
    """The least share of children that start a new family. `improve` uses 0.5 for `scorer`."""
    refusal_weight: float = Field(0.6, ge=0, le=1)
    """What the search earns where the planner offers no grasp. A grasp that fails earns 1."""

    def _problems(self) -> dict[str, object]:
        return super()._problems() | {
            "planner_weights needs a planner": self.planner_weights and not self.planner
        }
