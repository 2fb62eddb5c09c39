"""Groups what a search against a planner found, by family and by how the planner fails."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from grasp_data import Generation, GraspObject
from grasp_data.picks import Picks
from grasp_sim import Gripper, Scene

from ..evaluate.replays import stored_body, stored_setup
from ..wording import count, failure_causes, outcome_words
from .gallery import never_evolved
from .scenes import Example, comparison, failed_pick, view_command
from .shape_words import description, shape_name

MAX_OBJECTS = 24
"""The page shows this many of the objects that the planner lifts least often."""
CAUSES = {
    "none": "The planner offers no grasp",
    "collides": "The open gripper hits the object or the table",
    "misses": "The fingers close on nothing",
    "squeezed_out": "The closing fingers squeeze the object out",
    "slid_out": "The object slides out as it is lifted",
    "swung_out": "The object swings out as it is lifted",
    "diverged": "The simulation diverges",
}
"""A heading for each cause of a failed pick."""


@dataclass(frozen=True)
class Family:
    """The part of a page that shows the objects which descend from one founder."""

    heading: str
    examples: dict[str, list[Example]]
    """A failed pick of each object, under the commonest cause of that object's failures."""
    always_lifted: list[str]
    """A line for each of its objects on which the planner never failed."""


@dataclass(frozen=True)
class Findings:
    """What a page shows of the objects on which a planner does worst."""

    causes: list[dict[str, str]]
    """A table of how the failed picks of these objects came about."""
    families: list[Family]
    """The families, starting with the one that is lifted least often."""
    shown: int
    """How many objects the families hold."""


def planner_findings(generation: Generation) -> Findings | None:
    """Groups the hardest objects of a search against a planner. Other sets have no findings."""
    for file in generation.parts:
        with file:
            if not file.has("picks/outcome"):
                return None
    starts = generation.read("objects/pick_offsets")[:-1]
    lifts = np.add.reduceat(generation.read("picks/outcome") == "kept", starts)
    objects = [generation[int(row)] for row in np.argsort(lifts, kind="stable")[:MAX_OBJECTS]]

    members = defaultdict(list)
    for o in objects:
        members[o.family].append(o)
    ranked = sorted(members.values(), key=lambda own: np.mean(_picks_of(own).outcome == "kept"))
    gripper = stored_setup(generation).gripper
    families = [_family(number, own, gripper) for number, own in enumerate(ranked, 1)]
    return Findings(_causes_table(objects), families, len(objects))


def _family(number: int, objects: list[GraspObject], gripper: Gripper) -> Family:
    """Draws a failed pick of each of a family's objects, under its commonest cause of failure."""
    examples = defaultdict(list)
    always_lifted = []
    for place, o in enumerate(objects, 1):
        picks = _picks_of([o])
        name = f"Object {number}.{place}"
        about = description(o) + ("; never evolved" if never_evolved(o) else "")
        causes = failure_causes(picks)
        failures = Counter(causes[causes != "kept"].tolist())
        if not failures:
            always_lifted.append(f"{name}: {about}. {_lifted_words(picks).capitalize()}.")
            continue
        ((cause, _),) = failures.most_common(1)
        pick = failed_pick(picks, among=causes == cause)
        scene = Scene.of(stored_body(o), picks.placement[pick])
        command = view_command(".", object=o.id, placement=pick)
        example = Example(comparison(name, scene, picks, pick, gripper), command, about)
        examples[_cause_words(cause)].append(example)
    shapes = ", ".join(dict.fromkeys(map(shape_name, objects)))
    size = count(len(objects), "object")
    lifted = _lifted_words(_picks_of(objects))
    return Family(f"Family {number} ({shapes}): {size}, {lifted}", examples, always_lifted)


def _causes_table(objects: list[GraspObject]) -> list[dict[str, str]]:
    picks = _picks_of(objects)
    causes = failure_causes(picks)
    return [
        {
            "what goes wrong": _cause_words(cause),
            "picks": f"{times:,} of {len(picks):,}",
            "another grasp works": f"in {np.sum(picks.solvable[causes == cause]):,}",
        }
        for cause, times in Counter(causes[causes != "kept"].tolist()).most_common()
    ]


def _cause_words(cause: str) -> str:
    return CAUSES.get(cause) or outcome_words(cause).capitalize()


def _lifted_words(picks: Picks) -> str:
    return f"lifted in {np.sum(picks.outcome == 'kept'):,} of {count(len(picks), 'pick')}"


def _picks_of(objects: list[GraspObject]) -> Picks:
    return Picks.joined([o.picks for o in objects if o.picks])
