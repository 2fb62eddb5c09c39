"""Small changes to a part's primitives. What results may be ill-formed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from grasp_sim.shapes.parts import MOST_PRIMITIVES
from grasp_sim.shapes.primitives import ROUND, THINNEST, Kind, Primitive
from grasp_sim.shapes.random_parts import metres, random_attachment, triple

Primitives = list[Primitive]
STEP = 0.25
"""The usual change of a length's logarithm, a taper or a place, at a strength of 1."""
SHARPEST = 0.02


def add(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
    new = random_attachment(rng, primitives)
    small = new if new.cut else replace(new, size=metres(np.multiply(new.size, 0.5 * strength)))
    return [*primitives[: MOST_PRIMITIVES - 1], small] if new.parent < MOST_PRIMITIVES - 1 else []


def drop(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
    """What it carried passes to its own parent."""
    gone = int(rng.integers(len(primitives)))
    places = [*range(gone), primitives[gone].parent, *range(gone, len(primitives))]
    return [replace(p, parent=places[p.parent]) for i, p in enumerate(primitives) if i != gone]


def scale(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
    factor = np.exp(rng.normal(0, 0.6 * STEP * strength))
    return [replace(p, size=metres(factor * np.array(p.size))) for p in primitives]


def stretch(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
    """Along an axis of the first, or across it. Each primitive follows as nearly as it can."""
    step = rng.choice([-1, 1]) * rng.uniform(0.6, 1.6) * STEP * strength
    axes = np.eye(3)[rng.integers(3)]
    logs, turns = step * (axes - rng.choice([0, 0.5, 1])), [np.eye(3)]
    for p in primitives[1:]:
        turns.append(turns[p.parent] @ Rotation.from_rotvec(p.turn).as_matrix())
    sizes = (p.size * np.exp(logs @ turn**2) for p, turn in zip(primitives, turns, strict=True))
    return [replace(p, size=metres(size)) for p, size in zip(primitives, sizes, strict=True)]


def graft(primitives: Primitives, mate: Primitives, rng: Generator) -> Primitives:
    """With one of the mate's attachments, at its own first primitive's scale."""
    if len(mate) < 2:
        return primitives
    taken, factor = mate[rng.integers(1, len(mate))], max(primitives[0].size) / max(mate[0].size)
    taken = replace(taken, parent=0, size=metres(factor * np.array(taken.size)))
    return [*primitives[: MOST_PRIMITIVES - 1], taken]


def _of_one(
    change: Callable[[Primitive, Generator, float], dict[str, Any]],
) -> Callable[[Primitives, Generator, float], Primitives]:
    """Makes an edit of a change to one primitive. The first is the likeliest to get it."""

    def edit(primitives: Primitives, rng: Generator, strength: float) -> Primitives:
        i = 0 if rng.random() < 0.3 else int(rng.integers(len(primitives)))
        changed = replace(primitives[i], **change(primitives[i], rng, STEP * strength))
        return [*primitives[:i], changed, *primitives[i + 1 :]]

    return edit


@_of_one
def resize(p: Primitive, rng: Generator, step: float) -> dict[str, Any]:
    axes = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0)])[rng.integers(4)]
    wall = p.wall and max(p.wall * np.exp(rng.normal(0, step)), THINNEST)
    return {"size": metres(p.size * np.exp(axes * rng.normal(0, 1.4 * step))), "wall": wall}


@_of_one
def taper(p: Primitive, rng: Generator, step: float) -> dict[str, Any]:
    axes = np.array([(1, 0), (0, 1), (1, 1)])[rng.integers(3)]
    top = np.clip(p.taper + axes * rng.normal(0, step), SHARPEST, 1)
    lean = np.clip(p.lean + rng.normal(0, 2 * step, 2) * (rng.random() < 0.3), -1, 1)
    return {"taper": tuple(top.tolist()), "lean": tuple(lean.tolist())}


@_of_one
def move(p: Primitive, rng: Generator, step: float) -> dict[str, Any]:
    if rng.random() < 0.5:
        return {"turn": triple(p.turn + rng.normal(0, step, 3))}
    return {"anchor": triple(np.clip(p.anchor + rng.normal(0, step, 3), -1, 1))}


@_of_one
def reshape(p: Primitive, rng: Generator, step: float) -> dict[str, Any]:
    """Another outline or profile, in the same box."""
    options: list[dict[str, Any]] = [
        *({"sides": sides, "kind": Kind.PRISM} for sides in (3, 4, 6, ROUND)),
        *({"sides": ROUND, "kind": kind} for kind in (Kind.BALL, Kind.DOME)),
        {"wall": 0.0 if p.wall else THINNEST * 4 ** rng.random()},
    ]
    return options[rng.integers(len(options))]


EDITS = add, drop, scale, stretch, resize, taper, move, reshape
