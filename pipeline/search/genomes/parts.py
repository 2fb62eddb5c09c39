"""The `parts` genome, which has a row of genes for each primitive, and then rows of zeros."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.random import Generator

from earl.space import Floats, Genome
from grasp_data import GraspObject
from grasp_data.splits import signature_of
from grasp_sim import Solid
from grasp_sim.body import enclosed_volume
from grasp_sim.shapes import Part, random_part
from grasp_sim.shapes.part_edits import EDITS, Primitives, graft, scaled
from grasp_sim.shapes.parts import GENES_PER_PRIMITIVE, MATERIALS, MAX_PRIMITIVES

from ...config.bodies import HEAVIEST, LIGHTEST
from ...config.shapes import ShapeSettings
from .space import ShapeSpace

HALF_SIMILAR_DISTANCE = 0.6
"""The distance between signatures at which the similarity is 0.5.

Stretching a typical part by a third then gives 0.75, as it does by intersection over union.
"""
USUAL_SIGNATURE_NORM = 2.0
"""Distances between signatures that are longer than this are scaled down in proportion.

A long antenna doubles a signature's norm, and any small change of that antenna would otherwise make
a new object.
"""
NEW_MATERIAL_PROBABILITY = 0.3
"""If mass is a gene, an edit also gives the part a lighter or a heavier material so often."""
MATERIAL_STEP = 2.0
"""The factor by which the density then changes, before the nearest material is taken."""
ENLARGED_SHARE = 0.5
"""If mass is a gene, this share of the random parts get a new length and the heaviest material.

Few parts are long and heavy by nature, and it is those that a slightly misplaced grasp drops.
"""
ENLARGED_LENGTHS = (0.12, 0.24)
"""The range of that length, in metres."""


class PartSpace(ShapeSpace):
    """The space of parts that are built from primitives."""

    def __init__(self, settings: ShapeSettings) -> None:
        super().__init__(settings, np.zeros((MAX_PRIMITIVES, GENES_PER_PRIMITIVE)))
        self.edits = [partial(self._edit, edit) for edit in EDITS]
        self._signatures = lru_cache(8192)(self._compute_signatures)
        self._parts = lru_cache(512)(self._compute_part)
        self._keys = lru_cache(8192)(self._compute_key)

    def sample(self, rng: Generator) -> Genome:
        """Draws a random part. If mass is a gene, it is often made long and heavy."""
        part = random_part(rng)
        if self.settings.mass_is_a_gene and rng.random() < ENLARGED_SHARE:
            length = np.ptp(part.solid().body.vertices, axis=0).max()
            primitives = scaled(list(part.primitives), rng.uniform(*ENLARGED_LENGTHS) / length)
            part = Part(tuple(primitives), max(MATERIALS.values()))
        return self.genome(part)

    def cross(self, lead: Genome, mate: Genome, rng: Generator) -> Genome:
        """Grafts one of the mate's attachments onto the lead."""
        theirs = list(self.part(mate).primitives)
        return self._edit(lambda own, rng, _: graft(own, theirs, rng), lead, rng, 1)

    def similarities(self, genome: Genome, others: Genome) -> Floats:
        """Compares the whole parts and also their cores, and returns the greater similarity.

        A core is the largest primitive, and counts by its share of the part's volume. Cores are
        compared since a thin spike moves a signature far, and would make a new object of an old
        one.
        """
        rows = np.array([self._signatures(each.tobytes()) for each in (genome, *others)])
        shares = rows[:, :, 0]
        signatures = rows[:, :, 1:]
        apart = np.linalg.norm(signatures[1:] - signatures[0], axis=2)
        norms = np.linalg.norm(signatures, axis=2)
        apart /= np.maximum((norms[0] + norms[1:]) / 2 / USUAL_SIGNATURE_NORM, 1)
        return (shares[0] * shares[1:] / (1 + apart / HALF_SIMILAR_DISTANCE)).max(axis=1)

    def key(self, genome: Genome) -> int:
        """Hashes the solid, and not the genes.

        Many edits leave the solid as it was, and a policy would otherwise learn to make those.
        """
        return self._keys(genome.tobytes())

    def genome_of(self, o: GraspObject) -> Genome:
        return np.array(o.genome, float)

    def part(self, genome: Genome) -> Part:
        """Returns the part that a genome describes, which may be ill-formed."""
        return self._parts(genome.tobytes())

    def genome(self, part: Part) -> Genome:
        """Undoes `part`."""
        return np.vstack([part.genes, self.blank[len(part.primitives) :]])

    def next_density(self, density: float, heavier: bool) -> float:
        """Returns the density of a heavier or a lighter material."""
        density *= MATERIAL_STEP if heavier else 1 / MATERIAL_STEP
        return float(np.clip(density, min(MATERIALS.values()), max(MATERIALS.values())))

    def _make(self, genome: Genome) -> Solid | None:
        """Makes the solid, with any mass or density that the settings give.

        Otherwise the part keeps its material, or takes the nearest one that gives an allowed mass.
        """
        s = self.settings
        if not genome.any():
            return None
        part = self.part(genome)
        if not part.well_formed:
            return None
        if s.mass or s.density:
            mass = s.mass_of(part.volume)
            fits = LIGHTEST <= mass <= HEAVIEST and not s.too_dense(part.volume)
            return part.made_of(mass / part.volume).solid() if fits else None
        nearest = min(part.densities, key=lambda each: abs(each - part.density), default=None)
        return part.made_of(nearest).solid() if nearest else None

    def _edit(
        self,
        edit: Callable[[Primitives, Generator, float], Primitives],
        genome: Genome,
        rng: Generator,
        strength: float,
    ) -> Genome:
        """Applies an edit to the genome's primitives. One that leaves none changes nothing."""
        part = self.part(genome)
        primitives = edit(list(part.primitives), rng, strength)
        density = part.density
        if self.settings.mass_is_a_gene and rng.random() < NEW_MATERIAL_PROBABILITY:
            density = self.next_density(density, heavier=rng.random() < 0.5)
        return self.genome(Part(tuple(primitives), density)) if primitives else genome

    def _compute_part(self, content: bytes) -> Part:
        genome = self._from_bytes(content)
        return Part.from_genes(genome[genome.any(axis=1)], self.settings.grid)

    def _compute_key(self, content: bytes) -> int:
        """Hashes the solid's mass, area and principal moments, or the genes if it has no solid."""
        solid = self._solids(content)
        if not solid:
            return super().key(self._from_bytes(content))
        body = solid.body
        return super().key(np.array([body.mass, body.areas.sum(), *body.principal[0]], np.float32))

    def _compute_signatures(self, content: bytes) -> Floats:
        """Returns rows for the whole and for its core: a share of the volume, and a signature."""
        genome = self._from_bytes(content)
        body = self.solid(genome).body
        core = self.part(genome).core.solid().body
        volumes = sorted(enclosed_volume(each.vertices, each.faces) for each in (body, core))
        shares = 1, volumes[0] / volumes[1]
        return np.c_[shares, [signature_of(each.vertices, each.faces) for each in (body, core)]]
