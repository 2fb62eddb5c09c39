"""The edits that a policy can make at a site of a part. Most change the primitive that it is on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from earl.population import Couple
from earl.space import Floats, Genome
from grasp_sim import Setup
from grasp_sim.arrays import Ints
from grasp_sim.shapes import Part
from grasp_sim.shapes.part_edits import MIN_TAPER, Primitives, scaled, without
from grasp_sim.shapes.parts import MATERIALS, MAX_LENGTH, MAX_MASS, MAX_PRIMITIVES
from grasp_sim.shapes.primitives import CIRCLE_SIDES, Kind, Primitive
from grasp_sim.shapes.random_parts import legal_size, triple

from ...evaluate.evidence import Touches
from ..genomes.parts import PartSpace
from . import sites

STRETCHES = (1.15, 1.5)
"""The range of the factor by which an edit changes one length of a primitive."""
GROWTHS = (1.1, 1.35)
"""The range of the factor by which an edit scales the whole part."""
SLOPES = (0.1, 0.4)
"""The range of the tangent of the angle by which an edit tilts a side."""
ON_A_PRIMITIVE = 0.0005
"""A site belongs to the smallest primitive whose box is within this many metres of it."""


@dataclass(frozen=True)
class Site:
    """One site, in the frame of the primitive that it is on."""

    owner: int
    """The number of that primitive."""
    anchor: Floats
    """The site in that primitive's own coordinates, which follow it through edits."""
    normal: Floats

    @property
    def axis(self) -> int:
        """The primitive's axis that the normal is nearest to."""
        return int(abs(self.normal).argmax())


Edit = Callable[[Primitives, Site, Generator], Primitives]


def _changed(primitives: Primitives, site: Site, **fields: Any) -> Primitives:
    """Returns the primitives with new fields for the one that the site is on."""
    return [replace(p, **fields) if i == site.owner else p for i, p in enumerate(primitives)]


def _stretched(primitives: Primitives, site: Site, axis: int, factor: float) -> Primitives:
    size = np.array(primitives[site.owner].size)
    size[axis] *= factor
    return _changed(primitives, site, size=legal_size(size))


def _attached(primitives: Primitives, site: Site, new: Primitive, direction: Floats) -> Primitives:
    """Attaches a primitive at the site, with its z axis in this direction, if there is room."""
    if len(primitives) == MAX_PRIMITIVES:
        return primitives
    turn = Rotation.align_vectors(direction, (0, 0, 1))[0].as_rotvec()
    anchor = triple(site.anchor.clip(-1, 1))
    return [*primitives, replace(new, parent=site.owner, anchor=anchor, turn=triple(turn))]


def _face_width(primitives: Primitives, site: Site) -> float:
    """Returns the geometric mean of the sides of the face that the site is on, in metres."""
    return math.sqrt(np.delete(primitives[site.owner].size, site.axis).prod())


def thicken(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Stretches the primitive along the normal."""
    return _stretched(primitives, site, site.axis, rng.uniform(*STRETCHES))


def thin(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Squeezes the primitive along the normal."""
    return _stretched(primitives, site, site.axis, 1 / rng.uniform(*STRETCHES))


def slope(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Tilts the side that the site is on and the opposite one, or all of them from an end."""
    owner = primitives[site.owner]
    narrowing = 2 * rng.uniform(*SLOPES) * owner.size[2] / np.array(owner.size[:2])
    axes = np.array([(1, 0), (0, 1), (1, 1)])[site.axis]
    taper = np.maximum(owner.taper - axes * narrowing, MIN_TAPER)
    return _changed(primitives, site, taper=tuple(taper.tolist()))


def round_off(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Makes a prism a dome, and anything else a ball."""
    kind = Kind.DOME if primitives[site.owner].kind == Kind.PRISM else Kind.BALL
    return _changed(primitives, site, kind=kind, sides=CIRCLE_SIDES)


def reshape(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Makes the primitive a solid prism with a random outline."""
    sides = int(rng.choice([3, 4, 6, CIRCLE_SIDES]))
    return _changed(primitives, site, kind=Kind.PRISM, sides=sides, wall=0.0)


def bump(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Attaches a low pyramid or cone, on whose slopes a pad cannot rest."""
    width = _face_width(primitives, site) * rng.uniform(0.4, 0.9)
    size = legal_size([width, width, width * rng.uniform(0.3, 0.8)])
    sides = int(rng.choice([3, 4, CIRCLE_SIDES]))
    new = Primitive(size, sides=sides, taper=(MIN_TAPER, MIN_TAPER), joint=(0.0, 0.0, -0.7))
    return _attached(primitives, site, new, site.normal)


def limb(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Attaches a long bar, whose grasps are far from the centre of mass."""
    length = max(primitives[0].size) * rng.uniform(0.5, 1.1)
    size = legal_size(length * np.r_[rng.uniform(0.1, 0.3, 2), 1])
    sides = int(rng.choice([3, 4, CIRCLE_SIDES]))
    top = rng.uniform(0.2, 1)
    new = Primitive(size, sides=sides, taper=(top, top), joint=(0.0, 0.0, -0.85))
    return _attached(primitives, site, new, site.normal)


def lump(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Attaches a large ball, which draws the centre of mass towards it."""
    size = legal_size(max(primitives[0].size) * rng.uniform(0.45, 0.8, 3))
    new = Primitive(size, Kind.BALL, CIRCLE_SIDES, joint=(0.0, 0.0, -0.4))
    return _attached(primitives, site, new, site.normal)


def bevel(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Cuts a slope that runs from the site down to the nearest edge of its face."""
    outwards = site.anchor - site.anchor @ site.normal * site.normal
    tilt = 2 * rng.uniform(*SLOPES) * outwards / (np.linalg.norm(outwards) + 1e-9)
    width = 1.5 * max(primitives[site.owner].size)
    new = Primitive(legal_size([width, width, width / 3]), cut=True, joint=(0.0, 0.0, -1.0))
    return _attached(primitives, site, new, site.normal + tilt)


def grow(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Scales the whole part up."""
    return scaled(primitives, rng.uniform(*GROWTHS))


def shrink(primitives: Primitives, site: Site, rng: Generator) -> Primitives:
    """Scales the whole part down."""
    return scaled(primitives, 1 / rng.uniform(*GROWTHS))


RESHAPING: dict[str, Edit] = {
    edit.__name__: edit
    for edit in (thicken, thin, slope, round_off, reshape, bump, limb, lump, bevel, grow, shrink)
}
"""The edits that leave each primitive its number, by name."""


class PartEditor:
    """Lets a `SitePolicy` work on parts."""

    site_count = sites.SITE_COUNT
    feature_count = sites.FEATURE_COUNT + 13
    draws = 6

    def __init__(self, space: PartSpace, setup: Setup) -> None:
        self._space = space
        self._setup = setup
        self.edits = [*RESHAPING, "drop", "heavier", "lighter"]
        """The names of the edits, in the order of the actor's outputs."""
        is_mass_free = space.settings.mass_is_a_gene
        self.allowed = [is_mass_free or name not in ("heavier", "lighter") for name in self.edits]

    def describe(self, couple: Couple) -> Floats:
        """Adds the size and the form of each site's primitive, and the part's room to grow."""
        part = self._space.part(couple.lead)
        body = self._space.solid(couple.lead).body
        stroke = self._setup.gripper.stroke
        owners, _, normals = self._local_sites(couple.lead)
        every = np.arange(self.site_count)
        axes = abs(normals).argmax(axis=1)

        def of_owners(value: Callable[[Primitive], Any]) -> Floats:
            return np.array([value(primitive) for primitive in part.primitives], float)[owners]

        sizes = of_owners(lambda p: p.size)
        volumes = sizes.prod(axis=1)
        own = [
            np.log(sizes[every, axes] / stroke) + 0.5,
            np.log(sizes[every, axes] / sizes.max(axis=1)) + 0.5,
            np.log(volumes / volumes.max()) / 2 + 0.5,
            2.0 * (axes == 2) - 1,
            2 * of_owners(lambda p: (*p.taper, min(p.taper)))[every, axes] - 1,
            2 * of_owners(lambda p: p.kind == Kind.PRISM) - 1,
            2 * of_owners(lambda p: p.sides == CIRCLE_SIDES) - 1,
            2 * of_owners(lambda p: p.wall > 0 or p.kind == Kind.RING),
            2.0 * (owners == 0) - 1,
            2 * len(part.primitives) / MAX_PRIMITIVES - 1,
            3 * np.ptp(body.vertices, axis=0).max() / MAX_LENGTH - 1.5,
            3 * body.mass / MAX_MASS - 1,
            np.log(body.mass / part.volume / MATERIALS["acetal"]),
        ]
        shared = sites.describe(body, Touches.of(couple.evidence), self._setup)
        return np.vstack([shared, sites.stacked(own)])

    def apply(self, couple: Couple, edits: Sequence[tuple[int, int]], rng: Generator) -> Genome:
        part = self._space.part(couple.lead)
        owners, points, normals = self._local_sites(couple.lead)
        primitives = list(part.primitives)
        density = part.density
        dropped = set()
        for kind, number in edits:
            name = self.edits[kind]
            owner = int(owners[number])
            if name in RESHAPING:
                anchor = part.primitives[owner].coordinates_of(points[number])
                primitives = RESHAPING[name](primitives, Site(owner, anchor, normals[number]), rng)
            elif name == "drop":
                dropped.add(owner)
            else:
                density = self._space.next_density(density, heavier=name == "heavier")
        for owner in sorted(dropped, reverse=True):
            primitives = without(primitives, owner) or primitives
        return self._space.genome(Part(tuple(primitives), density))

    def _local_sites(self, genome: Genome) -> tuple[Ints, Floats, Floats]:
        """Returns each site's primitive, and its point and its normal in that primitive's frame."""
        part = self._space.part(genome)
        points, normals = sites.sites_of(self._space.solid(genome).body)
        points = points + part.centre_of_mass
        poses = np.array(part.poses())
        local_points = (points - poses[:, None, :, 3]) @ poses[:, :, :3]
        sizes = np.array([primitive.size for primitive in part.primitives])
        gaps = (abs(local_points) - sizes[:, None] / 2).max(axis=2)
        gaps[[primitive.cut for primitive in part.primitives]] = np.inf
        is_on = gaps <= np.maximum(gaps.min(axis=0), ON_A_PRIMITIVE)
        owners = np.where(is_on, sizes.prod(axis=1)[:, None], np.inf).argmin(axis=0)
        every = np.arange(self.site_count)
        return owners, local_points[owners, every], (normals @ poses[:, :, :3])[owners, every]
