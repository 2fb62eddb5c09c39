"""Defines each of our own words for a page's reader. A page ends with those that it uses."""

import re
from typing import NamedTuple


class Term(NamedTuple):
    """A word that a page explains if it uses it."""

    pattern: str
    """A regular expression for the word's forms, as they appear in a page."""
    meaning: str
    """The term's definition, in which backticks mark code."""


GLOSSARY = {
    "antipodal": Term(
        "antipodal",
        "A grasp whose two fingers press on surfaces that face away from each other. It is also "
        "the name of a built-in planner that looks for such grasps.",
    ),
    "baseline": Term("baseline", "An earlier benchmark, with which `--against` compares this one."),
    "chance": Term(
        "chances?",
        "The share of trials in which a grasp succeeds when the gripper's pose, the friction and "
        "the centre of mass are each a little wrong, as they are on a robot.",
    ),
    "child": Term(
        "child|children|wasted",
        "A new shape that the search made, mostly by changing an older one. It is kept if it "
        "earns a place in the next generation, and otherwise it is wasted.",
    ),
    "cleared": Term(
        "cleared|clears",
        "The objects that a planner lifted out, as a share of those in the scenes at the start.",
    ),
    "collides": Term(
        "collides?|too wide",
        "The pick failed after the open gripper touched something on its way in. If the object "
        "did not fit between the fingers, it is also called too wide.",
    ),
    "complexity": Term(
        "complex|complexity", "How varied the curvature of an object's surface is, from 0 to 1."
    ),
    "confident": Term(
        "confident", "A label that agrees with the grasp's chance to within 20 points."
    ),
    "difficulty": Term(
        "difficulty",
        "The share of an object's sampled grasps that fail. It describes the object, and does not "
        "depend on any planner.",
    ),
    "diverged": Term("diverged", "The simulator found no solution. This counts as a failure."),
    "dropped": Term(
        "dropped|misses",
        "The gripper came in freely, but its fingers closed on nothing (it misses), or the object "
        "was squeezed out, slid out or swung out.",
    ),
    "family": Term("family|families", "All the objects that descend from one starting shape."),
    "fitness": Term(
        "fitness",
        "The number that the search makes as low as it can. By default it is the mean chance of "
        "an object's grasps. Against a planner it is 1 less the share of picks that the planner "
        "fails although another grasp works.",
    ),
    "generation": Term(
        "generations?",
        "The whole population of objects at one step of the search. Generation 0 is the starting "
        "shapes, and the last generation is the one that is loaded by default.",
    ),
    "genome": Term(
        "genomes?",
        "The description of a shape that the search changes: `voxels` is a smoothed grid of "
        "cubes, `parts` is a few solids joined together, and `variants` deforms a given mesh.",
    ),
    "grasp": Term(
        "grasps?",
        "A pose of a two-finger gripper, at which it closes. A set's grasps are sampled all over "
        "each object, good and bad alike, wherever the open gripper fits.",
    ),
    "hold": Term(
        "holds?|held|stable",
        "A labelled grasp holds if the object stays in the gripper through a simulated trial. The "
        "files call this `stable`.",
    ),
    "id": Term("id|[0-9a-f]{16}", "A hash of an object's shape and mass, by which files name it."),
    "interval": Term(
        "intervals?",
        "The range in which a true share probably lies, given how few objects were tried.",
    ),
    "island": Term("islands?", "One of the small, separate searches that make up a large set."),
    "method": Term(
        "method|earl|ga",
        "How the search proposes children: `earl` by a network that learns which changes pay, "
        "`ga` by a genetic algorithm's random changes, and `random` by drawing new shapes.",
    ),
    "near-copy": Term(
        "near-cop(y|ies)|near-duplicates?", "An object of almost the same shape as another."
    ),
    "never evolved": Term(
        "never evolved",
        "A starting shape that is in the set as it was. The search did not make it.",
    ),
    "no grasp offered": Term(
        "no grasp offered", "The planner returned none. This is `none` in `picks.csv`."
    ),
    "pick": Term(
        "picks?|attempts?|lifts?|lifted|success",
        "One try by a planner, also called an attempt: the simulated gripper runs one grasp on a "
        "table. The pick is a success, or lifts, if the object is then raised and stays in.",
    ),
    "placement": Term(
        "placements?", "One way in which an object was set down: its resting pose, turn and place."
    ),
    "planner": Term(
        "planners?", "A program that looks at depth images and proposes scored grasps."
    ),
    "regret": Term(
        "regret", "The placement is solvable, but the planner's grasp has a chance under a half."
    ),
    "resting pose": Term(
        "resting poses?", "A way in which an object can lie still after it falls on a table."
    ),
    "round": Term(
        "rounds?",
        "One cycle of finding objects that the planner fails on, labelling grasps on them, and "
        "training it. Round 0 is the planner as it came.",
    ),
    "scene": Term(
        "scenes?",
        "Objects on a table: one alone (`single`), upright side by side (`packed`), in a heap "
        "(`pile`) or in a box (`bin`).",
    ),
    "set aside": Term("set aside", "A shape that was left out because its simulation crashed."),
    "shard": Term("shards?", "One of the HDF5 files over which a large set is spread."),
    "shifted, turned": Term(
        "(shifted|turned) (on closing|under load)",
        "The object moved further in the gripper than the set's limits allow.",
    ),
    "similarity": Term(
        "similarity", "How alike two shapes are, from 0 for unrelated ones to 1 for the same."
    ),
    "slid out": Term(
        "slid out|lost contact", "The object slipped from the fingers without turning much."
    ),
    "solvable": Term(
        "solvable",
        "A placement from which some grasp, the planner's or one found with the true shape, has a "
        "high chance of lifting the object.",
    ),
    "split": Term(
        "splits?",
        "The train, validation or test part of a set. Train on the first, tune on the second, and "
        "report results on the third.",
    ),
    "squeezed out": Term("squeezed out", "The closing fingers pushed the object out."),
    "sweep": Term("sweeps?|swept", "Sampling the grasps of one object, and simulating each."),
    "swung out": Term("swung out", "The object turned between the fingers until it fell."),
    "view": Term(
        "depth views?|views used",
        "One simulated depth image. Its noise is the standard deviation of a depth at 0.5 m.",
    ),
}


def terms_used(page: str) -> list[str]:
    """Lists the terms in a page's text, and those that their own meanings use, alphabetically."""
    text = re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)
    found: set[str] = set()
    while new := {name for name in GLOSSARY.keys() - found if _uses(text, GLOSSARY[name])}:
        found |= new
        text = " ".join(GLOSSARY[name].meaning for name in new)
    return sorted(found)


def _uses(text: str, term: Term) -> bool:
    return bool(re.search(rf"\b({term.pattern})\b", text, re.IGNORECASE))
