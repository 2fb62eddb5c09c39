"""Cubic grids of voxels, varied by swapping slabs and flipping voxels at the surface."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from earl.overlap import SYMMETRIES, overlaps
from earl.space import Floats, Genome, deap_tools


@dataclass
class VoxelSpace:
    """Shapes in a cubic grid.

    The caller supplies what makes a shape random, and what makes it valid.
    """

    draw: Callable[[np.random.Generator], Genome]
    """Returns a random boolean grid."""
    repair: Callable[[Genome], Genome]
    """Returns a valid shape that is near any given grid."""
    volume: tuple[int, int]
    """The fewest and the most voxels of a legal shape."""
    flips: float = 12.0
    """The mean number of voxels that a mutation flips."""
    min_resemblance: float = 0.0
    """The least `resemblance` of a shape to its founder.

    Without it, lines that start as different kinds of shape can all end as the same kind.
    """
    duplicate_distance: float = 0.0

    def sample(self, rng: np.random.Generator) -> Genome:
        return self.draw(rng)

    def cross(self, lead: Genome, mate: Genome, rng: np.random.Generator) -> Genome:
        """Swaps a slab along a random axis, and returns the child that is more like the lead."""
        axis = int(rng.integers(3))
        with deap_tools(rng) as tools:
            pair = tools.cxTwoPoint(*(list(np.moveaxis(g, axis, 0)) for g in (lead, mate)))
        children = [np.stack(slices, axis) for slices in pair]
        return min(children, key=lambda child: np.count_nonzero(child != lead))

    def mutate(self, genome: Genome, rng: np.random.Generator, strength: float = 1.0) -> Genome:
        """Flips random voxels on either side of the surface."""
        child = genome.copy()
        at_surface = surface(genome)
        bits = genome[at_surface].tolist()
        with deap_tools(rng) as tools:
            (child[at_surface],) = tools.mutFlipBit(bits, strength * self.flips / max(len(bits), 1))
        return child

    def legalise(self, genome: Genome, founder: Genome | None = None) -> Genome | None:
        """Repairs the shape, and returns None if its volume or resemblance is out of bounds."""
        genome = self.repair(genome)
        if founder is not None and resemblance(genome, founder) < self.min_resemblance:
            return None
        return genome if self.volume[0] <= np.count_nonzero(genome) <= self.volume[1] else None

    def distances(self, genome: Genome, others: Genome) -> Floats:
        return np.sqrt((others != genome).sum(axis=(1, 2, 3)), dtype=np.float64)

    def similarities(self, genome: Genome, others: Genome) -> Floats:
        return overlaps(genome, others)

    def key(self, genome: Genome) -> int:
        """Returns a hash that stays the same when the shape is moved, rotated or mirrored."""
        filled = np.argwhere(genome)
        box = genome[tuple(map(slice, filled.min(axis=0), filled.max(axis=0) + 1))]
        views = (box.transpose(order)[::x, ::y, ::z] for *order, x, y, z in SYMMETRIES.tolist())
        canonical = min(bytes(view.shape) + view.tobytes() for view in views)
        return int.from_bytes(hashlib.blake2b(canonical, digest_size=8).digest())


def resemblance(a: Genome, b: Genome) -> float:
    """Returns the intersection over union of two shapes, as they lie in the grid."""
    return int(np.count_nonzero(a & b)) / int(np.count_nonzero(a | b))


def surface(voxels: Genome) -> Genome:
    """Returns a mask of the voxels, full or empty, that share a face with one of the other kind."""
    padded = np.zeros([n + 2 for n in voxels.shape], np.bool_)
    padded[1:-1, 1:-1, 1:-1] = voxels
    found = np.zeros_like(voxels)
    for beside in (slice(None, -2), slice(2, None)):
        found |= padded[beside, 1:-1, 1:-1] != voxels
        found |= padded[1:-1, beside, 1:-1] != voxels
        found |= padded[1:-1, 1:-1, beside] != voxels
    return found
