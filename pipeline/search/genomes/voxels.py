"""The `voxels` genome: a grid of voxels, and a few facets, which are planes that cut flat faces.

A facet is an outward normal and a distance in voxels. A row of zeros stands for no facet.
The settings may make the size of a voxel and the object's mass genes too.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from earl import VoxelSpace
from earl.space import Edit, Floats, Genome
from earl.voxels import surface
from grasp_data import GraspObject
from grasp_sim import Solid, random_shape, repair
from grasp_sim.body import enclosed_volume
from grasp_sim.shapes import VoxelShape
from grasp_sim.shapes.exact import is_one_piece
from grasp_sim.shapes.parts import MAX_MASS
from grasp_sim.shapes.topology import Voxels

from ...config.bodies import HEAVIEST, LARGEST_VOXEL, LIGHTEST, SMALLEST_VOXEL, STEEL
from ...config.shapes import MOST_FACETS, ShapeSettings
from ...evaluate.simulation import rounded
from .space import ShapeSpace

FACETED_SHARE = 0.4
"""The share of random shapes that have facets."""
OVERHANG = 0.9
"""Voxels are kept up to this many voxels beyond a facet, or smoothing would round its edges."""
FACETED_GROWTH = 1.8
"""A random shape starts with this many times the usual volume if facets are to cut it down."""
MIN_MASS = 0.05
"""The least mass that a gene may give, in kg. The greatest is a part's, or that of solid steel."""
SIZE_STEP = 0.04
"""The typical change of the size's logarithm with each edit, at a strength of 1."""
MASS_STEP = 0.08
"""The typical change of the mass's logarithm with each edit, at a strength of 1."""


class GridSpace(ShapeSpace):
    """The space of smoothed voxel shapes.

    A genome is a record of `voxels`, `facets`, `voxel_size` and `mass`. Each of the last two is 0
    unless it is a gene, and the settings then give its value.
    """

    def __init__(self, s: ShapeSettings) -> None:
        fields = [("voxels", bool, (s.grid,) * 3), ("facets", float, (MOST_FACETS, 4))]
        super().__init__(s, np.zeros((), [*fields, ("voxel_size", float), ("mass", float)]))
        self.grids = VoxelSpace(self._draw, repair, s.volume, min_resemblance=s.min_resemblance)
        """The space of the voxels alone."""
        reshaping = [self._flip, self._bump, *([self._cut, self._tilt] if s.facets else [])]
        self.edits = [partial(self._edit, edit) for edit in reshaping]
        self._gene_limits = _gene_limits(s)
        self.centres = np.moveaxis(np.indices((s.grid,) * 3), 0, -1) + 0.5
        """(X, Y, Z, 3) the centre of each voxel, in voxels from the grid's lowest corner."""

    def packed(self, voxels: Voxels, facets: Floats | float | None = None) -> Genome:
        """Returns a new genome with these voxels and facets."""
        genome = self.blank.copy()
        genome["voxels"] = voxels
        genome["facets"] = 0 if facets is None else facets
        return genome

    def copy_of(self, genome: Genome) -> Genome:
        """Returns a copy that can be changed, even of one row of a stack of genomes."""
        return self._from_bytes(genome.tobytes())

    def with_voxels(self, genome: Genome, voxels: Voxels) -> Genome:
        """Returns a copy of the genome that has these voxels."""
        child = self.copy_of(genome)
        child["voxels"] = voxels
        return child

    def with_genes_in_limits(self, genome: Genome) -> Genome:
        """Returns a copy whose size and mass, where they are genes, are within their limits."""
        child = self.copy_of(genome)
        for gene, limits in self._gene_limits.items():
            child[gene] = np.clip(child[gene], *limits)
        return child

    def within(self, facets: Floats) -> Voxels:
        """Marks the voxels that these facets leave."""
        is_under = self.centres @ facets[:, :3].T <= facets[:, 3] + OVERHANG
        return np.asarray(is_under.all(axis=-1))

    def sample(self, rng: Generator) -> Genome:
        if not self.settings.facets or rng.random() >= FACETED_SHARE:
            genome = self.packed(self._draw(rng))
        else:
            genome = self.packed(self._draw(rng, FACETED_GROWTH))
            for row in range(rng.integers(self.settings.facets) + 1):
                genome["facets"][row] = self._facet(genome["voxels"], rng, rng.uniform(0.1, 0.3))
        for gene, limits in self._gene_limits.items():
            genome[gene] = rng.uniform(*limits)
        return genome

    def cross(self, lead: Genome, mate: Genome, rng: Generator) -> Genome:
        return self.with_voxels(lead, self.grids.cross(lead["voxels"], mate["voxels"], rng))

    def legalise(self, genome: Genome, founder: Genome | None = None) -> Genome | None:
        """Drops the voxels beyond the facets and repairs the rest. If that fails, it gives None."""
        within = self.within(genome["facets"])
        founder_voxels = None if founder is None else founder["voxels"]
        voxels = self.grids.legalise(genome["voxels"] & within, founder_voxels)
        return None if voxels is None else super().legalise(self.with_voxels(genome, voxels))

    def distances(self, genome: Genome, others: Genome) -> Floats:
        facets = super().distances(genome["facets"], others["facets"])
        return np.hypot(self.grids.distances(genome["voxels"], others["voxels"]), facets)

    def similarities(self, genome: Genome, others: Genome) -> Floats:
        return self.grids.similarities(genome["voxels"], others["voxels"])

    def key(self, genome: Genome) -> int:
        is_only_voxels = not (genome["facets"].any() or self._gene_limits)
        return self.grids.key(genome["voxels"]) if is_only_voxels else super().key(genome)

    def fields(self, genome: Genome) -> dict[str, Any]:
        """Gives the facets as the stored genome, since an object stores the rest anyway."""
        return super().fields(np.array(genome["facets"]))

    def genome_of(self, o: GraspObject) -> Genome:
        genome = self.packed(o.voxels, o.genome if o.genome_kind == "voxels" else None)
        for gene in self._gene_limits:
            genome[gene] = getattr(o, gene)
        return self.with_genes_in_limits(genome)

    def _make(self, genome: Genome) -> Solid | None:
        s = self.settings
        facets = genome["facets"][genome["facets"].any(axis=1)]
        shape = VoxelShape(genome["voxels"], float(genome["voxel_size"]) or s.voxel_size, facets)
        if len(facets) and not is_one_piece(*shape.mesh()):
            return None
        volume = enclosed_volume(*shape.mesh())
        mass = min(float(genome["mass"]), STEEL * volume) or s.mass_of(volume)
        if not s.density and mass > STEEL * volume:
            return None
        if genome["voxel_size"] and not LIGHTEST <= mass <= HEAVIEST:
            return None
        return Solid.uniform(shape, lambda _: rounded(mass))

    def _edit(self, reshape: Edit, genome: Genome, rng: Generator, strength: float) -> Genome:
        """Reshapes a genome, and also changes its size and its mass a little if those are genes."""
        child = reshape(genome, rng, strength)
        steps = {"voxel_size": SIZE_STEP, "mass": MASS_STEP}
        for gene in self._gene_limits:
            child[gene] = genome[gene] * np.exp(rng.normal(0, steps[gene] * strength))
        return self.with_genes_in_limits(child)

    def _draw(self, rng: Generator, growth: float = 1) -> Voxels:
        """Returns random voxels of one of the families, with `growth` times the usual volume."""
        s = self.settings
        low, high = s.volume
        starting = np.array([low, high - (high - low) // 3])  # Room to grow.
        fewest, most = np.minimum(growth * starting, s.grid**3).astype(int).tolist()
        return random_shape(rng, s.grid, (fewest, most), str(rng.choice(s.families)))

    def _facet(self, voxels: Voxels, rng: Generator, share: float) -> Floats:
        """Returns a plane in a random direction that cuts off this share of the voxels."""
        normal = rng.normal(size=3)
        normal /= np.linalg.norm(normal)
        return np.r_[normal, np.quantile(self.centres[voxels] @ normal, 1 - share)]

    def _flip(self, genome: Genome, rng: Generator, strength: float) -> Genome:
        """Flips random voxels at the surface."""
        return self.with_voxels(genome, self.grids.mutate(genome["voxels"], rng, strength))

    def _bump(self, genome: Genome, rng: Generator, strength: float) -> Genome:
        """Adds a ball at the surface, or takes one away."""
        voxels = genome["voxels"]
        radius = rng.uniform(1, 1 + self.settings.grid / 8)
        centre = rng.choice(self.centres[surface(voxels) | (voxels.all() or not voxels.any())])
        ball = np.linalg.norm(self.centres - centre, axis=-1) <= radius * strength ** (1 / 3)
        return self.with_voxels(genome, np.where(ball, rng.random() < 0.5, voxels))

    def _cut(self, genome: Genome, rng: Generator, strength: float) -> Genome:
        """Cuts a new facet, which may take an old one's place."""
        child = self.copy_of(genome)
        share = min(0.08 * strength, 0.5)
        if child["voxels"].any():
            row = rng.integers(self.settings.facets)
            child["facets"][row] = self._facet(child["voxels"], rng, share)
        return child

    def _tilt(self, genome: Genome, rng: Generator, strength: float) -> Genome:
        """Rotates a random facet about the grid's middle and shifts it, if there is any facet."""
        child = self.copy_of(genome)
        for row in rng.permutation(np.flatnonzero(child["facets"].any(axis=1)))[:1]:
            facet = child["facets"][row]
            middle = self.settings.grid / 2
            away = facet[3] - middle * facet[:3].sum() + rng.normal(0, 0.5 * strength)
            normal = facet[:3] + rng.normal(0, 0.15 * strength, 3)
            normal /= np.linalg.norm(normal)
            facet[:] = *normal, away + middle * normal.sum()
        return child


def _gene_limits(s: ShapeSettings) -> dict[str, tuple[float, float]]:
    """Returns the least and the greatest `voxel_size` and `mass`, for each that is a gene."""
    limits = {}
    if s.size_range > 1:
        smallest = max(s.voxel_size / s.size_range, SMALLEST_VOXEL)
        limits["voxel_size"] = smallest, min(s.voxel_size * s.size_range, LARGEST_VOXEL)
    if s.mass_is_a_gene:
        limits["mass"] = MIN_MASS, MAX_MASS
    return limits
