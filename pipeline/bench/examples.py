"""Chooses the failed picks that a benchmark's page shows of a planner, and draws them."""

from dataclasses import replace

from grasp_data.picks import Picks
from grasp_data.records import Bools

from ..pages.scenes import Example, comparison, failed_pick, view_command
from ..pages.shape_words import description
from ..wording import weight
from .figures import bodies_left, on_unliftable
from .result import Bench

MAX_PER_PLANNER = 6
"""The most failures that are shown of one planner."""
PICTURE_BUDGET = 24
"""Many planners share this number of pictures between them, though each gets at least one."""


def examples(bench: Bench, planner: str, folder: str) -> list[Example]:
    """Draws one failure on each of the objects or scenes with the most avoidable failures.

    `folder` is the benchmark's, as seen from the page.
    """
    groups = bench.picks[planner]
    failure_shares = [
        (_avoidable(bench, planner, i).mean(), _failed(picks).mean())
        for i, picks in enumerate(groups)
    ]
    failed = (i for i, (_, share) in enumerate(failure_shares) if share)
    most = min(MAX_PER_PLANNER, max(PICTURE_BUDGET // len(bench.picks), 1))
    draw = _in_clutter if bench.rounds else _alone
    worst = sorted(failed, key=failure_shares.__getitem__, reverse=True)[:most]
    return [draw(bench, planner, index, folder) for index in worst]


def _failed(picks: Picks) -> Bools:
    return picks.outcome != "kept"


def _avoidable(bench: Bench, planner: str, index: int) -> Bools:
    """Marks the failed picks of one object or scene that are the planner's own doing."""
    picks = bench.picks[planner][index]
    possible = ~on_unliftable(bench, planner, index) if bench.rounds else picks.solvable
    return _failed(picks) & possible


def _alone(bench: Bench, planner: str, index: int, folder: str) -> Example:
    """Draws a failed pick of an object that lay alone on the table."""
    o = bench.objects[index]
    picks = bench.picks[planner][index]
    number = failed_pick(picks)
    drawn = comparison(
        o.name, bench.scene(planner, index, number), picks, number, bench.setup.gripper
    )
    command = view_command(folder, planner=planner, object=o.id, placement=number)
    bare = replace(o.load(), names=(), genome_kind="")  # As a stored benchmark has it.
    return Example(drawn, command, description(bare))


def _in_clutter(bench: Bench, planner: str, index: int, folder: str) -> Example:
    """Draws a failed attempt in a scene, and prefers one that the planner could have avoided."""
    picks = bench.picks[planner][index]
    avoidable = _avoidable(bench, planner, index)
    number = failed_pick(picks, among=avoidable if avoidable.any() else None)
    round_ = bench.rounds[planner][index]
    recorded = round_.liftable is not None  # An older result names only the objects that it lifted.
    about = "The attempt was on no object." if recorded else ""
    if target := bench.target_of(planner, index, number):
        about = f"The attempt was on {target.name}, of {weight(target.mass)}."
    if not avoidable[number]:
        about += " No grasp was found that lifts it even alone, so the planner is not at fault."
    drawn = comparison(
        f"scene {index}",
        bench.scene(planner, index, number),
        picks,
        number,
        bench.setup.gripper,
        target=bodies_left(round_, number).index(round_.target[number]) if target else -1,
    )
    return Example(drawn, view_command(folder, planner=planner, scene=index, attempt=number), about)
