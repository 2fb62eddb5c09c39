"""Mutations of a part's primitives. The part that results may be ill-formed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from grasp_sim.shapes.parts import MAX_PRIMITIVES
from grasp_sim.shapes.primitives import CIRCLE_SIDES, MIN_THICKNESS, Kind, Primitive
from grasp_sim.shapes.random_parts import legal_size, random_attachment, triple

Primitives = list[Primitive]
STEP = 0.25
"""The typical change of a length's logarithm, a taper or an anchor, at a strength of 1."""
MIN_TAPER = 0.02
"""The least width of a primitive's top, as a share of its base's."""


def add(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
    """Attaches a random primitive, which replaces the last one if the part is full.

    It returns no primitives if the new one would be attached to the one that it replaces.
    """
    new = random_attachment(rng, primitives)
    small = new if new.cut else replace(new, size=legal_size(np.multiply(new.size, 0.5 * strength)))
    return [*primitives[: MAX_PRIMITIVES - 1], small] if new.parent < MAX_PRIMITIVES - 1 else []


def drop(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
    """Removes a random primitive."""
    return without(primitives, int(rng.integers(len(primitives))))


def without(primitives: Primitives, gone: int) -> Primitives:
    """Removes the primitive of this number. Those that were attached to it pass to its parent."""
    new_numbers = [*range(gone), primitives[gone].parent, *range(gone, len(primitives))]
    return [replace(p, parent=new_numbers[p.parent]) for i, p in enumerate(primitives) if i != gone]


def scale(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
    """Scales every primitive by the same random factor."""
    factor = np.exp(rng.normal(0, 0.6 * STEP * strength))
    return [replace(p, size=legal_size(factor * np.array(p.size))) for p in primitives]


def scaled(primitives: Primitives, factor: float) -> Primitives:
    """Scales every primitive by this factor. Walls grow with it, but never get thinner."""
    return [
        replace(p, size=legal_size(factor * np.array(p.size)), wall=p.wall * max(factor, 1))
        for p in primitives
    ]


def stretch(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
    """Stretches or squeezes the part along one axis of its first primitive, or across it.

    A primitive that lies at an angle follows as nearly as a change of its own size allows.
    """
    step = rng.choice([-1, 1]) * rng.uniform(0.6, 1.6) * STEP * strength
    axis = np.eye(3)[rng.integers(3)]
    log_factors = step * (axis - rng.choice([0, 0.5, 1]))
    rotations = [np.eye(3)]
    for p in primitives[1:]:
        rotations.append(rotations[p.parent] @ Rotation.from_rotvec(p.turn).as_matrix())
    return [
        replace(p, size=legal_size(p.size * np.exp(log_factors @ rotation**2)))
        for p, rotation in zip(primitives, rotations, strict=True)
    ]


def graft(primitives: Primitives, mate: Primitives, rng: Generator) -> Primitives:
    """Attaches one of the mate's attachments to the first primitive, scaled to suit it."""
    if len(mate) < 2:
        return primitives
    taken = mate[rng.integers(1, len(mate))]
    factor = max(primitives[0].size) / max(mate[0].size)
    taken = replace(taken, parent=0, size=legal_size(factor * np.array(taken.size)))
    return [*primitives[: MAX_PRIMITIVES - 1], taken]


def _on_one_primitive(
    change: Callable[[Primitive, Generator, float], dict[str, Any]],
) -> Callable[[Primitives, Generator, float], Primitives]:
    """Turns a function that gives new fields for one primitive into an edit of a whole part.

    The edit changes a random primitive, and the first is the likeliest.
    """

    def edit(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
        i = 0 if rng.random() < 0.3 else int(rng.integers(len(primitives)))
        changed = replace(primitives[i], **change(primitives[i], rng, STEP * strength))
        return [*primitives[:i], changed, *primitives[i + 1 :]]

    return edit


@_on_one_primitive
def resize(p: Primitive, rng: Generator, step: float) -> dict[str, Any]:
    """Changes a primitive's size along one axis or along both x and y, and any wall's thickness."""
    axes = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0)])[rng.integers(4)]
    wall = p.wall and max(p.wall * np.exp(rng.normal(0, step)), MIN_THICKNESS)
    return {"size": legal_size(p.size * np.exp(axes * rng.normal(0, 1.4 * step))), "wall": wall}


@_on_one_primitive
def taper(p: Primitive, rng: Generator, step: float) -> dict[str, Any]:
    """Changes the width of a primitive's top, and sometimes where that top stands over the base."""
    axes = np.array([(1, 0), (0, 1), (1, 1)])[rng.integers(3)]
    top = np.clip(p.taper + axes * rng.normal(0, step), MIN_TAPER, 1)
    lean = np.clip(p.lean + rng.normal(0, 2 * step, 2) * (rng.random() < 0.3), -1, 1)
    return {"taper": tuple(top.tolist()), "lean": tuple(lean.tolist())}


@_on_one_primitive
def move(p: Primitive, rng: Generator, step: float) -> dict[str, Any]:
    """Rotates a primitive, or moves the point of its parent at which it is attached."""
    if rng.random() < 0.5:
        return {"turn": triple(p.turn + rng.normal(0, step, 3))}
    return {"anchor": triple(np.clip(p.anchor + rng.normal(0, step, 3), -1, 1))}


@_on_one_primitive
def reshape(p: Primitive, rng: Generator, step: float) -> dict[str, Any]:
    """Gives a primitive another outline or profile in the same box, or hollows or fills it."""
    options: list[dict[str, Any]] = [
        *({"sides": sides, "kind": Kind.PRISM} for sides in (3, 4, 6, CIRCLE_SIDES)),
        *({"sides": CIRCLE_SIDES, "kind": kind} for kind in (Kind.BALL, Kind.DOME)),
        {"wall": 0.0 if p.wall else MIN_THICKNESS * 4 ** rng.random()},
    ]
    return options[rng.integers(len(options))]


EDITS = add, drop, scale, stretch, resize, taper, move, reshape
"""The mutations of a part. Trained policies choose among them by position."""
