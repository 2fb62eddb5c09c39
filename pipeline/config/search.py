"""What proposes children, what they are judged by, and which of them live."""

from typing import Literal

from pydantic import Field

from .group import Seeded

SHIPPED_LAYERS = 5
"""The number of layers of the pretrained policies."""


class SearchSettings(Seeded):
    """How children are proposed, judged and kept."""

    per_run = frozenset({"cpu_minutes"})

    population: int = Field(16, ge=2, le=1000)
    """The number of objects in each generation. Times grid³, it may be at most 4,200,000."""
    method: Literal["earl", "ga", "random"] = "earl"
    """What proposes children: EARL's policy, a genetic algorithm, or random draws."""
    cpu_minutes: float | None = Field(None, gt=0, le=1e6)
    """Stop once the search has spent this CPU time, over all workers and all runs in its folder."""
    objective: Literal["reachable", "paper"] = "reachable"
    """Minimise the share of reachable grasps that hold, or, as in the paper, of attempted ones."""
    min_stable: int = Field(8, ge=0, le=100000)
    """How many confident stable grasps every object must have. The paper's objective needs none."""
    survival: Literal["crowding", "elitist"] = "crowding"
    """A child replaces the member most like it, or, as in the paper, any member but the elites."""
    max_overlap: float = Field(0.75, ge=0.1, le=1)
    """Under crowding, the greatest similarity of two members, as an intersection over union."""
    elites: int = Field(1, ge=0)
    """Under elitist survival, how many of the best objects always stay."""
    crossover_rate: float = Field(0.1, ge=0, le=1)
    """How often the genetic operators cross two parents before they mutate."""
    mutation_strength: float = Field(1.0, ge=0.125, le=8)
    """A factor on the size of the genetic operators' mutations."""
    mutation_control: Literal["fixed", "one-fifth", "sarsa"] = "fixed"
    """What adapts `mutation_strength` during the search, within its limits."""
    screen: bool | None = None
    """Simulate only children that are predicted to be harder. Unset, it is on for `earl`."""
    screen_proposals: int = Field(12, ge=1, le=256)
    """The number of proposals for each child in each round of screening."""
    screen_rounds: int = Field(5, ge=1, le=32)
    """The number of rounds of screening. Each varies the best proposal so far."""
    early_stop: bool = True
    """End a child's sweep once it is sure not to survive. Its fitness then counts as the worst."""

    policy: str = Field("pretrained", min_length=1)
    """The policy's first weights: `pretrained`, `untrained`, a file, or a build's folder."""
    policy_share: float = Field(0.75, ge=0, le=1)
    """The share of children that the policy makes. The genetic operators make the rest."""
    policy_layers: int = Field(SHIPPED_LAYERS, ge=3, le=7)
    """The number of layers of the actor, and of the critic. The pretrained policy has 5."""
    dropout: float = Field(0.05, ge=0, le=0.9)
    """The rate of dropout in the actor and the critic."""
    learn: bool = True
    """Whether the policy goes on learning during the build."""
    learning_rate: float = Field(3e-4, gt=0, le=0.1)
    """Adam's learning rate."""
    loss: Literal["spo", "equation1"] = "spo"
    """The original SPO loss, or the EARL paper's equation 1."""
    reward_improvement: float = Field(1.0, ge=0, le=100)
    """The weight in the policy's reward of a child's improvement on its parent."""
    reward_rank: float = Field(0.0, ge=0, le=100)
    """The weight in the reward of a child's rank among the children."""
    reward_diversity: float = Field(0.0, ge=0, le=100)
    """The weight in the reward of a child's distance from the population."""
    reward_fitness: float = Field(0.0, ge=0, le=100)
    """The weight in the reward of a child's fitness."""
    cut_losses: bool = True
    """Count a worse child as no improvement, where the paper counts a negative one."""

    @property
    def screened(self) -> bool:
        """Whether proposals are screened."""
        return self.method == "earl" if self.screen is None else self.screen

    def _problems(self) -> dict[str, object]:
        return super()._problems() | {
            f"elites ({self.elites}) must be fewer than population ({self.population})": (
                self.survival == "elitist" and self.elites >= self.population
            ),
            f'the pretrained policy has {SHIPPED_LAYERS} layers: for others, use "untrained"': (
                self.policy == "pretrained" and self.policy_layers != SHIPPED_LAYERS
            ),
        }
