"""Sets up the search that the settings describe, against a planner or not."""

from collections.abc import Sequence

from ..config.settings import EvolutionSettings
from ..evaluate.evaluator import Evaluator
from ..planners.calling import Planner
from .evolution import Evolution, SweepEvolution
from .genomes import ShapeSpace
from .inheritance import Ancestor, Families
from .planner_evolution import PlannerEvolution
from .rounds import Fruitless


def make_evolution(
    settings: EvolutionSettings,
    evaluator: Evaluator,
    space: ShapeSpace,
    planner: Planner | None = None,
    ancestors: Sequence[Ancestor] = (),
    *,
    resuming: bool = False,
) -> Evolution:
    """Returns the search against the `planner`, or else the one that judges by sweeps."""
    families = Families(space, ancestors)
    if planner:
        return PlannerEvolution(settings, evaluator, families, planner, resuming)
    return SweepEvolution(settings.search, evaluator, families, resuming)


def remedied(error: Fruitless, s: EvolutionSettings) -> str:
    """Returns a message that says why no first population was found, and what to change."""
    if error.unfit:
        return (
            f"{error}: {error.unfit} more had under min_stable = {s.search.min_stable} "
            "confident stable grasps; lower that, the mass or the extent"
        )
    return (
        f"{error}: no new shape is legal and stays under max_overlap = {s.search.max_overlap}; "
        f"loosen that, {s.shapes.limits}, or lower population"
    )
