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
    "learning_rate": 0.003,
}
"""Defaults that differ with a planner. A line may go anywhere, and its policy starts untrained."""
MOST_CHILDREN = 32
"""The most children of one round. In a larger round, a find would wait long for its own."""


class PickSettings(Group):
    """What a build against a planner and a benchmark of one share."""

    per_run = frozenset({"planner_timeout"})

    placements: int = Field(20, ge=1, le=10000)
    """Picks of each object by the planner, at placements that no search has used."""
    planner_timeout: float = Field(60.0, ge=0.1, le=86400)
    """Seconds after which one call of the planner counts as hung."""


class PlannerSettings(PickSettings):
    per_run = PickSettings.per_run | {"planner_weights"}

    planner: str | None = Field(None, min_length=1)
    """Evolve objects on which it fails: a built-in one, `file.py:function` or an address."""
    planner_weights: str | None = Field(None, min_length=1)
    """The planner's file of weights. A function of your own gets its path as `scene.weights`."""
    planner_hash: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    """The SHA-256 that the planner's weights must have. A build records it by itself."""
    planner_rounds: int | None = Field(None, ge=1, le=1000)
    """Rounds of the search to a stored generation. Unset, 8, or all `cpu_minutes`. A round has
    `population` children, and at most 32."""
    immigrants: float = Field(0.25, ge=0, le=1)
    """The least share of a round's children that are random shapes. To improve `scorer`, 0.5."""
    refusal_weight: float = Field(0.6, ge=0, le=1)
    """What the search earns where the planner offers no grasp. A grasp that fails earns 1."""

    def _problems(self) -> dict[str, object]:
        return super()._problems() | {
            "planner_weights needs a planner": self.planner_weights and not self.planner
        }
