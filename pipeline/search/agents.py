"""Makes the agent that proposes shapes, with the weights that ship or with a user's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from earl.agent import Agent, Learning
from earl.edit_policy import EditPolicy
from earl.policy import Policy
from earl.site_policy import SitePolicy
from grasp_sim import Setup

from ..config.search import SearchSettings
from ..errors import BuildError
from ..runtime.arrays import load_arrays
from .editors import editor_of
from .genomes import GridSpace, ShapeSpace
from .genomes.flip_policy import FlipPolicy

SHIPPED = Path(__file__).with_name("policies")
"""The folder of the pretrained weights."""
EPOCHS = 2
"""The gradient steps that a policy takes on each generation of a build."""
ENTROPY_WEIGHT = 0.05
"""The weight of the entropy bonus, which keeps a policy's children varied."""


def shipped_weights(genome: str, against_planner: bool = False) -> Path:
    """Returns the file of pretrained weights for `voxels` or for `parts`, and for the objective."""
    return SHIPPED / f"{genome}{'-against-planner' * against_planner}.npz"


def make_agent(
    s: SearchSettings,
    space: ShapeSpace,
    setup: Setup,
    weights: Path | None = None,
    *,
    against_planner: bool = False,
) -> Agent:
    """Returns an agent with these `weights`, or else with the pretrained ones or none, by `s`.

    Its policy edits at sites if the genome has any, and otherwise only chooses a kind of edit.
    Weights that were stored for another kind of policy are run by that kind.
    """
    editor = editor_of(space, setup)
    kinds: list[Callable[[int, float], Policy]] = [partial(SitePolicy, editor)] if editor else []
    kinds.append(partial(EditPolicy, space))
    if isinstance(space, GridSpace):
        kinds.append(partial(FlipPolicy, space))
    first, *others = (partial(kind, s.policy_layers, s.dropout) for kind in kinds)
    learning = Learning(
        s.loss,
        s.learning_rate,
        epochs=EPOCHS if s.learn else 0,
        entropy=ENTROPY_WEIGHT,
        noisy=setup.on_table and not against_planner,
    )
    agent = Agent(first, learning, s.seed, others)

    if not weights and editor and s.policy == "pretrained":
        weights = shipped_weights(space.settings.genome, against_planner)
    try:
        if weights:
            agent.load_weights(load_arrays(weights))
    except ValueError as error:
        raise BuildError(f"policy {weights or s.policy}: {error}") from None
    return agent
