"""Keeps the parts that a user's table holds out away from an improvement's training."""

import copy
from typing import Self

import numpy as np
from numpy.random import Generator

from earl.space import Genome
from grasp_data.splits import TEST, TRAIN, reconciled, signature_of

from ..config.shapes import ShapeSettings
from ..errors import BuildError
from ..runtime.workers import Workers
from ..search.genomes.variants import VariantSpace


class OwnParts(VariantSpace):
    """Variants of those of a user's parts that may be trained on.

    A part that the table gives no split is there to be learned, whichever split its shape has.
    Copies of a held-out part are held out with it, as they are in `bench --split`.
    """

    def __init__(self, s: ShapeSettings, workers: Workers) -> None:
        super().__init__(s, workers)
        files = [(part, file) for part, own in enumerate(self._files) for file in own]
        numbers = np.array([part for part, _ in files])
        names = [self._ids[part] for part in numbers]
        pinned = np.array([file.facts.split or "train" for _, file in files])
        bodies = (file.solid.body for _, file in files)
        signatures = np.array([signature_of(body.vertices, body.faces) for body in bodies])
        splits = reconciled(names, names, pinned.tolist(), signatures)
        if not (splits == TRAIN).any():
            raise BuildError(
                f"{s.parts_table} holds out every part, or a copy of it: none is left to train on"
            )
        self.train_signatures = signatures[splits == TRAIN]
        self.test_signatures = signatures[splits == TEST]
        self.train_parts = [self.given[number] for number in np.unique(numbers[splits == TRAIN])]
        self._drawn = self._roots(numbers[splits == TRAIN])
        self._validating = self._roots(numbers[(pinned == "validation") & (splits != TEST)])

    def sample(self, rng: Generator) -> Genome:
        while True:
            genome = super().sample(rng)
            if self.root(genome).tobytes() in self._drawn:
                return genome

    def for_validation(self) -> Self:
        """Draw from the parts that are pinned as `validation`, or else from the same parts."""
        other = copy.copy(self)
        other._drawn = self._validating or self._drawn
        return other

    def _roots(self, numbers: np.ndarray) -> set[bytes]:
        """Return the undeformed genomes of these parts, in a form that can be looked up."""
        return {self.given[number].tobytes() for number in numbers}
