"""Parts, as a row of genes for each primitive. Rows of zeros fill the genome."""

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
from grasp_sim.shapes.part_edits import EDITS, Primitives, graft
from grasp_sim.shapes.parts import GENES, MOST_PRIMITIVES

from ...config.bodies import HEAVIEST, LIGHTEST
from ...config.shapes import ShapeSettings
from .space import ShapeSpace

HALF_ALIKE = 0.6
"""The distance between signatures at which a similarity is 0.5. Stretching a typical part by a
third then gives 0.75, as it does by intersection over union. Size counts for nothing."""
USUAL = 2.0
"""Beyond this length of a signature, distances are relative. A long antenna doubles it, and any
small change of that antenna would make a new object."""


class PartSpace(ShapeSpace):
    def __init__(self, settings: ShapeSettings) -> None:
        super().__init__(settings, np.zeros((MOST_PRIMITIVES, GENES)))
        self.edits = [partial(self._edit, edit) for edit in EDITS]
        self._signatures, self._keys = lru_cache(8192)(self._signature), lru_cache(8192)(self._key)

    def sample(self, rng: Generator) -> Genome:
        return self._genome(random_part(rng))

    def cross(self, lead: Genome, mate: Genome, rng: Generator) -> Genome:
        theirs = list(self._part(mate).primitives)
        return self._edit(lambda own, rng, _: graft(own, theirs, rng), lead, rng, 1)

    def similarities(self, genome: Genome, others: Genome) -> Floats:
        """Of the wholes, or else of their largest primitives, as far as those are the wholes.

        A thin spike moves a signature far, and would else make a new object of an old one.
        """
        rows = np.array([self._signatures(each.tobytes()) for each in (genome, *others)])
        apart = np.linalg.norm(rows[1:, :, 1:] - rows[0, :, 1:], axis=2)
        lengths = np.linalg.norm(rows[:, :, 1:], axis=2)
        apart /= np.maximum((lengths[0] + lengths[1:]) / 2 / USUAL, 1)
        return (rows[0, :, 0] * rows[1:, :, 0] / (1 + apart / HALF_ALIKE)).max(axis=1)

    def key(self, genome: Genome) -> int:
        """Of the solid. Many edits leave it as it was, and a policy would learn to make those."""
        return self._keys(genome.tobytes())

    def genome_of(self, o: GraspObject) -> Genome:
        return np.array(o.genome, float)

    def _make(self, genome: Genome) -> Solid | None:
        """It keeps its material if it can, and else takes the nearest that gives a fit mass."""
        s = self.settings
        if not genome.any() or not (part := self._part(genome)).well_formed:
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
        part = self._part(genome)
        primitives = edit(list(part.primitives), rng, strength)
        return self._genome(Part(tuple(primitives), part.density)) if primitives else genome

    def _part(self, genome: Genome) -> Part:
        return Part.from_genes(genome[genome.any(axis=1)], self.settings.grid)

    def _genome(self, part: Part) -> Genome:
        return np.vstack([part.genes, self.blank[len(part.primitives) :]])

    def _key(self, content: bytes) -> int:
        if not (solid := self._solids(content)):
            return super().key(self._from(content))
        body = solid.body
        return super().key(np.array([body.mass, body.areas.sum(), *body.principal[0]], np.float32))

    def _signature(self, content: bytes) -> Floats:
        """A row for the whole and one for its core: its share of the volume, and its signature."""
        body = self.solid(genome := self._from(content)).body
        core = self._part(genome).core.solid().body
        volumes = sorted(enclosed_volume(each.vertices, each.faces) for each in (body, core))
        shares = 1, volumes[0] / volumes[1]
        return np.c_[shares, [signature_of(each.vertices, each.faces) for each in (body, core)]]
