"""Describes an object in words, so that a reader need not tell objects apart by their ids."""

import numpy as np
import trimesh

from grasp_data import GraspObject
from grasp_sim.shapes import Part
from grasp_sim.shapes.primitives import Kind, Primitive

from ..wording import count, dimensions, weight

SLENDER_RATIO = 0.35
"""A side under this share of another makes a shape flat or long."""
ROUND_SIDES = 12
"""A prism with at least this many sides looks round."""
TAPERED_RATIO = 0.75
"""A prism whose top is under this share of its base looks like a wedge or a cone."""


def shape_name(o: GraspObject) -> str:
    """Names an object by its file, or else by its main form, such as `cylinder` or `flat shape`."""
    if o.names:
        return o.title
    if part := _part(o):
        return _form(part.core.primitives[0])
    longest, middle, shortest = _sides(o)
    if middle < SLENDER_RATIO * longest:
        return "long shape"
    return "flat shape" if shortest < SLENDER_RATIO * middle else "compact shape"


def description(o: GraspObject) -> str:
    """Describes an object, as in `cylinder with 1 cut, 80 x 30 x 30 mm, 120 g`."""
    features = []
    if part := _part(o):
        cuts = sum(primitive.cut for primitive in part.primitives)
        numbers = {"attached piece": len(part.primitives) - cuts - 1, "cut": cuts}
        features = [count(number, noun) for noun, number in numbers.items() if number]
    shape = f"{shape_name(o)} with {' and '.join(features)}" if features else shape_name(o)
    return f"{shape}, {dimensions(_sides(o))}, {weight(o.mass)}"


def _part(o: GraspObject) -> Part | None:
    """Rebuilds an object's primitives, or returns None if it is not of the `parts` genome."""
    if o.genome_kind != "parts" or o.genome is None:
        return None
    return Part.from_genes(o.genome[o.genome.any(axis=1)])


def _sides(o: GraspObject) -> list[float]:
    """Measures the smallest box round the object, from its longest side to its shortest."""
    return sorted(trimesh.bounds.oriented_bounds(o.vertices)[1], reverse=True)


def _form(primitive: Primitive) -> str:
    """Returns the everyday word for a primitive's shape."""
    if primitive.kind == Kind.DOME and primitive.wall:
        return "bowl"
    if primitive.kind != Kind.PRISM:
        return primitive.kind.name.lower()
    if primitive.wall:
        return "tube" if primitive.through else "cup"
    is_round = primitive.sides >= ROUND_SIDES
    if min(primitive.taper) < TAPERED_RATIO:
        return "cone" if is_round else "wedge"
    if primitive.size[2] < SLENDER_RATIO * min(primitive.size[:2]) and is_round:
        return "disc"
    if is_round:
        return "cylinder"
    shortest, middle, _ = np.sort(primitive.size)
    if shortest < SLENDER_RATIO * middle:
        return "plate"
    return "box" if primitive.sides == 4 else "prism"
