"""What a search needs of a genome: an `earl` space whose members are solids."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from earl.space import Edit, Floats, Genome
from grasp_data import GraspObject, split_of
from grasp_sim import Body, Solid
from grasp_sim.body import enclosed_volume

from ...config.shapes import ShapeSettings
from ...errors import BuildError

MAX_RANDOM_DRAWS = 1000
"""If this many random genomes in a row are illegal, the settings are taken to allow none."""
MAX_WANDER_STEPS = 50
"""The most edits that `wander` tries."""


def mass_spreads(body: Body) -> Floats:
    """Returns the standard deviation of a body's mass along each principal axis, in metres."""
    moments = body.principal[0] / body.mass
    return np.sqrt(np.maximum(moments.sum() / 2 - moments, 1e-8))


class ShapeSpace(ABC):
    """A search space of solids. All its genomes have the shape and the dtype of its `blank`."""

    duplicate_distance = 0.0
    edits: Sequence[Edit]
    """The kinds of mutation, among which `mutate` and a policy choose."""
    given: Sequence[Genome] = ()
    """The genomes of the user's own parts, with which a search starts."""

    def __init__(self, settings: ShapeSettings, blank: Genome) -> None:
        self.settings = settings
        self.blank = blank
        self._solids = lru_cache(512)(lambda content: self._make(self._from_bytes(content)))
        """Returns the solid of a genome's bytes, or None if it is illegal. It caches the latest."""

    @abstractmethod
    def sample(self, rng: Generator) -> Genome:
        """Returns a random genome, which may be illegal."""

    @abstractmethod
    def cross(self, lead: Genome, mate: Genome, rng: Generator) -> Genome:
        """Returns one child of two parents, which may be illegal."""

    @abstractmethod
    def similarities(self, genome: Genome, others: Genome) -> Floats:
        """Returns (N,) the similarity to each of the others, from 0 to 1.

        It is on the scale of an intersection over union, so that one `max_overlap` serves every
        genome.
        """

    @abstractmethod
    def genome_of(self, o: GraspObject) -> Genome:
        """Returns a stored object's genome, which may be illegal under these settings."""

    @abstractmethod
    def _make(self, genome: Genome) -> Solid | None:
        """Returns the genome's solid, or None if it has none that the settings allow."""

    def legalise(self, genome: Genome, founder: Genome | None = None) -> Genome | None:
        """Returns the genome if it has a solid, or else None."""
        return genome if self._solids(genome.tobytes()) else None

    def solid(self, genome: Genome) -> Solid:
        """Returns the solid of a legal genome."""
        solid = self._solids(genome.tobytes())
        if not solid:
            raise ValueError("an illegal genome has no solid")
        return solid

    def mutate(self, genome: Genome, rng: Generator, strength: float = 1.0) -> Genome:
        """Applies one of the `edits`, chosen at random."""
        return self.edits[int(rng.integers(len(self.edits)))](genome, rng, strength)

    def distances(self, genome: Genome, others: Genome) -> Floats:
        return np.linalg.norm((others - genome).reshape(len(others), -1), axis=1)

    def pair_similarities(self, genomes: Genome) -> Floats:
        """Returns the similarity of each pair among these genomes, or one 0 if there is no pair."""
        rows = [self.similarities(genomes[i], genomes[:i]) for i in range(1, len(genomes))]
        return np.concatenate(rows or [np.zeros(1)])

    def key(self, genome: Genome) -> int:
        return int.from_bytes(hashlib.blake2b(genome.tobytes(), digest_size=8).digest())

    def describe(self, genome: Genome) -> Floats:
        """Returns what an `EditPolicy` sees, each as the log of a ratio to a typical value.

        They are the spread of the mass along each principal axis, the mass, the volume over the
        area, and the number of triangles.
        """
        body = self.solid(genome).body
        spreads = mass_spreads(body)
        thickness = abs(enclosed_volume(body.vertices, body.faces)) / body.areas.sum() + 1e-4
        return np.log(
            [*spreads / 0.012, body.mass / 0.08, thickness / 0.004, len(body.faces) / 200]
        )

    def random(self, rng: Generator) -> Genome:
        """Returns a random legal genome."""
        for _ in range(MAX_RANDOM_DRAWS):
            genome = self.legalise(self.sample(rng))
            if genome is not None:
                return genome
        raise BuildError(f"no random shape is legal: loosen {self.settings.limits}")

    def wander(self, genome: Genome, rng: Generator, likeness: float = 0.85) -> Genome:
        """Mutates a legal genome until its similarity to the start falls to `likeness`."""
        start = np.stack([genome])
        for _ in range(MAX_WANDER_STEPS):
            edited = self.legalise(self.mutate(genome, rng))
            if edited is not None:
                genome = edited
                if self.similarities(genome, start)[0] <= likeness:
                    break
        return genome

    def root(self, founder: Genome) -> Genome:
        """Returns the genome that gives a founder's line its family and its split."""
        return founder

    def split(self, founder: Genome) -> str:
        """Returns the split of every object in a founder's line."""
        body = self.solid(self.root(founder)).body
        return split_of(body.vertices, body.faces)

    def fields(self, genome: Genome) -> dict[str, Any]:
        """Returns the fields of a `GraspObject` that come from the genome, and not its solid."""
        return {"genome_kind": self.settings.genome, "genome": genome}

    def object(self, genome: Genome, founder: Genome | None = None) -> GraspObject:
        """Returns the genome as an unlabelled object for a scene.

        Its id is not the one that a build would give it, since that needs voxels, which are slow to
        make.
        """
        body = self.solid(genome).body
        founder = genome if founder is None else founder
        return GraspObject(
            id=self.name(genome),
            family=self.name(self.root(founder)),
            split=self.split(founder),
            vertices=body.vertices,
            faces=body.faces,
            mass=body.mass,
            inertia=body.inertia,
            friction=body.friction or np.nan,
            **self.fields(genome),
        ).unlabelled()

    def name(self, genome: Genome) -> str:
        """Returns an id that is quick to make: a hash of the genome and of its solid's vertices."""
        content = self.solid(genome).body.vertices.round(7).tobytes() + genome.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def _from_bytes(self, content: bytes) -> Genome:
        """Undoes `genome.tobytes()`, the form in which genomes are the keys of caches."""
        return np.frombuffer(content, self.blank.dtype).reshape(self.blank.shape).copy()
