"""The `variants` genome, which deforms a user's parts.

A genome's first row starts with the part's number, and its other rows are a displacement field.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from earl.space import Floats, Genome
from grasp_data import GraspObject
from grasp_sim import Solid
from grasp_sim.shapes.deformation import POWERS, Deformation

from ...config.shapes import ShapeSettings
from ...errors import BuildError
from ...evaluate.simulation import id_of
from ...meshes.objects import read_objects
from ...runtime.workers import Workers
from .space import ShapeSpace

STEP = 0.4
"""How far an edit of strength 1 moves a surface, as a share of the part's reach."""


class VariantSpace(ShapeSpace):
    """The space of small deformations of the user's meshes."""

    def __init__(self, s: ShapeSettings, workers: Workers) -> None:
        super().__init__(s, np.zeros((1 + len(POWERS), 3)))
        reading = s.for_meshes(grid=s.grid)
        read = [(id_of(part.solid), part) for part in read_objects(s.meshes, reading, workers)]
        self._ids = list(dict(read))
        """The id of each distinct part. A part's number is its position here."""
        self._files = [[part for other, part in read if other == id_] for id_ in self._ids]
        """For each part, what was read from each of the files that have its shape."""
        self._parts = [Deformation(f[0].solid, f[0].volume, s.max_deformation) for f in self._files]
        self.given = [self._packed(i, self.blank[1:]) for i in range(len(self._parts))]
        self.edits = [self._stretch, self._bend, self._deepen]

    def sample(self, rng: Generator) -> Genome:
        number = int(rng.integers(len(self._parts)))
        return self._packed(number, self._parts[number].random(rng))

    def cross(self, lead: Genome, mate: Genome, rng: Generator) -> Genome:
        """Returns the mean of two variants of one part, or the lead if their parts differ."""
        return (lead + mate) / 2 if _part_number(lead) == _part_number(mate) else lead

    def similarities(self, genome: Genome, others: Genome) -> Floats:
        """Returns 1 less the greatest distance between two variants, as a share of the reach.

        Variants of different parts have a similarity of 0.
        """
        part = self._parts[_part_number(genome)]
        similarity = np.zeros(len(others))
        for i in np.flatnonzero(others[:, 0, 0] == genome[0, 0]):
            similarity[i] = max(1 - part.moved((others[i] - genome)[1:]) / part.reach, 0)
        return similarity

    def root(self, founder: Genome) -> Genome:
        """Returns the undeformed part."""
        return self.given[_part_number(founder)]

    def split(self, founder: Genome) -> str:
        """Returns the split that the user gave the part, or else the one that its shape implies."""
        return self._files[_part_number(founder)][0].facts.split or super().split(founder)

    def fields(self, genome: Genome) -> dict[str, Any]:
        files = self._files[_part_number(genome)]
        prefix = "a variant of " if genome[1:].any() else ""
        return super().fields(genome) | {
            "names": tuple(prefix + Path(part.source.file).name for part in files),
            "licence": files[0].facts.licence or "",
            "volume": files[0].volume * self.solid(genome).mass / files[0].solid.mass,
        }

    def genome_of(self, o: GraspObject) -> Genome:
        if o.family not in self._ids or o.genome is None:
            raise BuildError(f"start_from has {o.title}, whose part is not among these meshes")
        return self._packed(self._ids.index(o.family), o.genome[1:])

    def _make(self, genome: Genome) -> Solid:
        return self._parts[_part_number(genome)](genome[1:])

    def _packed(self, number: int, field: Floats) -> Genome:
        """Returns the genome of a part and a field, which is scaled down to the part's limits."""
        return np.vstack([(number, 0, 0), self._parts[number].bounded(field)])

    def _stretch(self, genome: Genome, rng: Generator, strength: float) -> Genome:
        """Stretches or shears the part, by a change of the field's linear terms."""
        return self._add_random_step(genome, rng, strength, POWERS.sum(axis=1) == 1)

    def _bend(self, genome: Genome, rng: Generator, strength: float) -> Genome:
        """Bends, tapers or twists the part, by a change of the field's higher terms."""
        return self._add_random_step(genome, rng, strength, POWERS.sum(axis=1) > 1)

    def _deepen(self, genome: Genome, rng: Generator, strength: float) -> Genome:
        """Makes the present deformation stronger or weaker."""
        return self._packed(
            _part_number(genome), genome[1:] * np.exp(rng.normal(0, STEP * strength))
        )

    def _add_random_step(
        self, genome: Genome, rng: Generator, strength: float, terms: Any
    ) -> Genome:
        """Adds a random field that has only the terms that the mask `terms` selects."""
        part = self._parts[_part_number(genome)]
        step = part.random(rng) * terms[:, None]
        step *= STEP * strength * part.reach / (part.moved(step) or 1)
        return self._packed(_part_number(genome), genome[1:] + step)


def _part_number(genome: Genome) -> int:
    return int(genome[0, 0])
