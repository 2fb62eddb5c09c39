"""The search of one round of an improvement. If it is killed, it goes on from its last step."""

from collections.abc import Sequence

import numpy as np

from earl import Individual
from earl.space import Genome

from ..config.improve import ImproveSettings
from ..evaluate.picking import Picker
from ..runtime.journal import Journal, NoJournal
from ..runtime.workers import Workers
from ..search.genomes import ShapeSpace
from ..search.inheritance import Ancestor, Families
from ..search.planner_search import PlannerSearch
from .scene_sampling import HardObjects

MOST_HARD = 64
"""The most objects that one round's search hands on to its scenes."""
CHECKPOINT = "search"
"""The key of the search's state in the journal."""


def find_hard_objects(
    settings: ImproveSettings,
    space: ShapeSpace,
    picker: Picker,
    workers: Workers,
    journal: Journal,
    cpu_seconds: float,
    earlier: Sequence[Genome],
) -> tuple[HardObjects, float]:
    """Return the objects to train on that the planner fails most, and the CPU seconds spent.

    The `earlier` genomes are tried first. The journal keeps the state after each batch of children.
    """
    families = Families(space, [Ancestor(g, space.name(g), space.split(g)) for g in earlier])
    saved = journal.get(CHECKPOINT)
    search = PlannerSearch(
        settings.search, settings.planning, families, picker, workers, NoJournal(), bool(saved)
    )
    spent = spent_before = float(saved.pop("seconds")) if saved else 0.0
    if saved:
        search.restore({name: np.asarray(value) for name, value in saved.items()})
    else:
        search.enter([Individual(genome, genome, "given") for genome in earlier])
    while spent < cpu_seconds:
        search.round()
        spent = spent_before + search.seconds
        journal.put(CHECKPOINT, search.state() | {"seconds": spent})

    failing = [one for one in search.best(MOST_HARD) if one.failure]
    found = [one for one in failing if len(space.given) or one.split == "train"]
    genomes = np.array([one.genome for one in found])
    founders = np.array([one.founder for one in found])
    return HardObjects(genomes, founders, np.array([one.failure for one in found])), spent
