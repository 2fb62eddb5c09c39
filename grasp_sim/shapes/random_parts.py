"""Random parts: one primitive, and a few more that are attached as on things that people make."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from grasp_sim.shapes.parts import MAX_LENGTH, MAX_SIZE, MIN_LENGTH, Part
from grasp_sim.shapes.primitives import CIRCLE_SIDES, MIN_THICKNESS, Kind, Primitive, Triple

FORM_PROBABILITIES = {
    "box": 0.15,
    "plate": 0.15,
    "cylinder": 0.2,
    "cone": 0.1,
    "wedge": 0.1,
    "ball": 0.1,
    "ring": 0.06,
    "cup": 0.14,
}
"""The probability with which each form of primitive is drawn."""
ATTACHMENT_COUNT_PROBABILITIES = (0.25, 0.3, 0.22, 0.14, 0.09)
"""The probability that a random part has no attached primitive, one, two and so on."""
MAX_GRASP_WIDTH = 0.075
"""The most that a random primitive's least size may be, in metres, so that a gripper fits it."""
QUARTER_TURN = np.pi / 2
"""A right angle, in radians."""


def random_part(rng: Generator, side: int = 16) -> Part:
    """Returns a random well-formed part of a real material, with a grid of `side` voxels a side."""
    length = MIN_LENGTH * (MAX_LENGTH / MIN_LENGTH) ** rng.beta(2.4, 1.8)
    form = random_form(rng)
    count = rng.choice(len(ATTACHMENT_COUNT_PROBABILITIES), p=ATTACHMENT_COUNT_PROBABILITIES)
    while True:
        first = random_primitive(rng, length * (0.8 if count else 1), form)
        primitives = [replace(first, turn=(np.pi, 0.0, 0.0)) if first.wall else first]
        for _ in range(count):
            primitives.append(random_attachment(rng, primitives))
        part = Part(tuple(primitives), 1.0, side)
        if part.well_formed and part.densities:
            return part.made_of(float(rng.choice(part.densities)))
        # Some lengths allow no part of this form, so each failure moves towards a middling one.
        length += 0.1 * (0.08 - length)


def random_form(rng: Generator) -> str:
    """Draws the name of a form of primitive."""
    return str(rng.choice(list(FORM_PROBABILITIES), p=list(FORM_PROBABILITIES.values())))


def random_primitive(rng: Generator, length: float, form: str) -> Primitive:
    """Returns an unattached primitive of this form, up to about `length` metres long."""
    size = length * 0.15 ** rng.random(3)
    sides = int(rng.choice([3, 4, 6, CIRCLE_SIDES], p=[0.08, 0.14, 0.13, 0.65]))
    if form in ("cylinder", "cone", "cup", "ring") or rng.random() < 0.3:
        size[1] = size[0]
    size *= length / size.max()
    if form == "cup":
        size = np.maximum(size, 0.3 * length)
        wall = MIN_THICKNESS * max(size[0] / 0.012, 1.5) ** rng.random()
        shrink = float(rng.choice([1.0, rng.uniform(0.55, 1)]))
        if rng.random() < 0.2:
            return Primitive(legal_size(size), Kind.DOME, CIRCLE_SIDES, wall=wall)
        taper = (shrink, shrink)
        through = rng.random() < 0.35
        return Primitive(
            legal_size(size), sides=max(sides, 4), taper=taper, wall=wall, through=through
        )
    size *= min(1, MAX_GRASP_WIDTH / size.min())
    if form == "plate":
        size = np.r_[size[:2] * length / size[:2].max(), MIN_THICKNESS * 8 ** rng.random()]
        return Primitive(legal_size(size), sides=int(rng.choice([4, sides])))
    if form == "ring":
        return Primitive(
            legal_size(length * np.r_[1, rng.uniform(0.6, 1), rng.uniform(0.06, 0.3)]), Kind.RING
        )
    if form == "ball":
        return Primitive(
            legal_size(size), Kind.BALL if rng.random() < 0.7 else Kind.DOME, CIRCLE_SIDES
        )
    shrink = rng.uniform(0.02, 0.8)
    if form == "cone":
        return Primitive(legal_size(size), sides=sides, taper=(shrink, shrink))
    if form == "wedge":
        taper = (shrink / 2, float(rng.choice([1.0, rng.uniform(0.02, 1)])))
        lean = (float(rng.choice([0.0, 1.0, rng.uniform(-1, 1)])), 0.0)
        return Primitive(legal_size(size), taper=taper, lean=lean)
    return Primitive(legal_size(size), sides=4 if form == "box" else sides)


def random_attachment(rng: Generator, primitives: list[Primitive]) -> Primitive:
    """Returns a primitive that is attached to one of these. It may make the part ill-formed."""
    carriers = [i for i, primitive in enumerate(primitives) if not primitive.cut]
    parent = int(rng.choice([0, rng.choice(carriers)]))
    attach = list(ATTACHMENTS)[rng.choice(len(ATTACHMENTS), p=list(ATTACHMENTS.values()))]
    return replace(attach(rng, primitives[parent]), parent=parent)


def legal_size(size: ArrayLike) -> Triple:
    """Returns a size as a tuple, with each length kept between `MIN_THICKNESS` and `MAX_SIZE`."""
    return triple(np.clip(size, MIN_THICKNESS, MAX_SIZE))


def triple(values: ArrayLike) -> Triple:
    """Returns three numbers as a tuple of plain floats."""
    x, y, z = np.asarray(values, float).tolist()
    return x, y, z


def _stacked(rng: Generator, parent: Primitive) -> Primitive:
    """Draws a primitive on the end of the parent's axis, like a bolt's head or a bottle's neck."""
    end = 1.0 if parent.wall else float(rng.choice([-1, 1]))
    form = str(rng.choice(["cylinder", "cylinder", "cone", "box", "ball", "cup"]))
    width = np.array(parent.size[:2]) * 2.0 ** rng.uniform(-1.8, 0.9)
    height = max(parent.size) * 0.1 ** rng.random()
    child = random_primitive(rng, max(*width, height), form)
    is_round = parent.kind != Kind.PRISM or child.kind != Kind.PRISM
    joint = (1.0 if child.wall else -1.0) * (0.7 if is_round and not child.wall else 1.0)
    turn = (np.pi if joint * end > 0 else 0.0, 0.0, 0.0)
    size = legal_size([*width, height])
    return replace(child, size=size, anchor=(0.0, 0.0, end), joint=(0.0, 0.0, joint), turn=turn)


def _limb(rng: Generator, parent: Primitive) -> Primitive:
    """Draws a primitive that sticks out from one side, like the handle of a pan or a hammer."""
    length = max(parent.size) * rng.uniform(0.3, 1.3)
    width = min(parent.size[1:]) * rng.uniform(0.25, 1, 2)
    child = random_primitive(rng, length, str(rng.choice(["cylinder", "box", "cone", "wedge"])))
    end = float(rng.choice([-1, 1]))
    anchor = (end * 0.8, 0.0, float(rng.choice([0.0, rng.uniform(-0.7, 0.7)])))
    turn = (0.0, end * QUARTER_TURN + float(rng.choice([0.0, rng.normal(0, 0.4)])), 0.0)
    size = legal_size([*width, length])
    return replace(child, size=size, anchor=anchor, joint=(0.0, 0.0, -1.0), turn=turn)


def _loop(rng: Generator, parent: Primitive) -> Primitive:
    """Draws a ring on one side, like a mug's handle."""
    size = parent.size[2] * rng.uniform([0.5, 0.5, 0.08], [0.9, 0.9, 0.16])
    return Primitive(
        legal_size(size), Kind.RING, anchor=(1.0, 0.0, 0.0), turn=(QUARTER_TURN, 0.0, 0.0)
    )


def _flange(rng: Generator, parent: Primitive) -> Primitive:
    """Draws a thin plate that stands on an edge or on the middle of the top, as on a bracket."""
    thickness = min(*parent.size, MIN_THICKNESS * 10 ** rng.random())
    size = [thickness, parent.size[1], max(parent.size) * rng.uniform(0.2, 0.9)]
    across = float(rng.choice([-1, 0, 1]))
    return Primitive(legal_size(size), anchor=(across, 0.0, 1.0), joint=(across, 0.0, -1.0))


def _bore(rng: Generator, parent: Primitive) -> Primitive:
    """Draws a round hole right through the parent, along its axis or parallel to it."""
    offset = float(rng.choice([0.0, 0.0, rng.uniform(-0.7, 0.7)]))
    width = min(parent.size[:2]) * rng.uniform(0.2, 0.75) * (1 - abs(offset))
    size = legal_size([width, width, 3 * parent.size[2]])
    return Primitive(size, sides=16, cut=True, anchor=(offset, 0.0, 0.0))


def _notch(rng: Generator, parent: Primitive) -> Primitive:
    """Draws a box that cuts a slot or a step, or, if it is tilted, a bevel."""
    shares = rng.permutation([1.5, *rng.uniform(0.3, 1.2, 2)])
    anchor = np.where(shares < 1.5, rng.choice([-1.0, 0.0, 1.0, 1.0], 3), 0)
    turn = rng.normal(0, 0.5, 3) * (rng.random() < 0.4)
    return Primitive(
        legal_size(shares * parent.size), cut=True, anchor=triple(anchor), turn=triple(turn)
    )


def _lump(rng: Generator, parent: Primitive) -> Primitive:
    """Draws a primitive of any form, at any point of the parent and at any angle."""
    child = random_primitive(rng, max(parent.size) * rng.uniform(0.4, 0.9), random_form(rng))
    turn = rng.normal(0, 1, 3) if rng.random() < 0.6 else QUARTER_TURN * np.eye(3)[rng.integers(3)]
    return replace(child, anchor=triple(rng.uniform(-0.9, 0.9, 3)), turn=triple(turn))


ATTACHMENTS: dict[Callable[[Generator, Primitive], Primitive], float] = {
    _stacked: 0.27,
    _limb: 0.17,
    _loop: 0.05,
    _flange: 0.1,
    _bore: 0.15,
    _notch: 0.11,
    _lump: 0.15,
}
"""The probability with which each kind of attachment is drawn."""
