"""Real vectors in a box, with the paper's operators: SBX and Gaussian mutation."""

import hashlib
from dataclasses import dataclass

import numpy as np

from earl.space import Floats, Genome, deap_tools


@dataclass
class VectorSpace:
    """Vectors whose every coordinate lies from `low` to `high`."""

    dimensions: int
    low: float
    high: float
    sigma: float = 0.05
    """The standard deviation of a mutation, as a share of the box's side."""
    eta: float = 15.0
    """The distribution index of simulated binary crossover. Higher keeps children nearer."""
    duplicate_distance: float = 1e-12

    def __post_init__(self) -> None:
        if self.dimensions < 1 or not -np.inf < self.low < self.high < np.inf:
            raise ValueError("a vector space needs a dimension or more, and finite low < high")

    def sample(self, rng: np.random.Generator) -> Genome:
        return rng.uniform(self.low, self.high, self.dimensions)

    def cross(self, lead: Genome, mate: Genome, rng: np.random.Generator) -> Genome:
        with deap_tools(rng) as tools:
            child, _ = tools.cxSimulatedBinaryBounded(
                lead.tolist(), mate.tolist(), self.eta, self.low, self.high
            )
        return np.array(child)

    def mutate(self, genome: Genome, rng: np.random.Generator, strength: float = 1.0) -> Genome:
        """Adds Gaussian noise to one coordinate on average."""
        sigma = strength * self.sigma * (self.high - self.low)
        with deap_tools(rng) as tools:
            (child,) = tools.mutGaussian(genome.tolist(), 0.0, sigma, 1 / self.dimensions)
        return self.legalise(np.array(child))  # SBX turns complex on a parent out of bounds.

    def legalise(self, genome: Genome, founder: Genome | None = None) -> Genome:
        """Clips the genome to the box."""
        return np.minimum(np.maximum(genome, self.low), self.high)  # Far quicker than np.clip.

    def distances(self, genome: Genome, others: Genome) -> Floats:
        apart = others - genome
        return np.sqrt(np.einsum("ij,ij->i", apart, apart))

    def similarities(self, genome: Genome, others: Genome) -> Floats:
        """Returns 1 less each distance, as a share of the box's diagonal."""
        diagonal = (self.high - self.low) * np.sqrt(self.dimensions)
        return 1 - self.distances(genome, others) / float(diagonal)

    def key(self, genome: Genome) -> int:
        return int.from_bytes(hashlib.blake2b(genome.tobytes(), digest_size=8).digest())
