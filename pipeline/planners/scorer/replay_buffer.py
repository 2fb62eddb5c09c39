"""Visits scenes, and keeps the labelled grasps of the latest visits for a training's batches."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from grasp_data.mesh import Bools, Singles
from grasp_sim import Scene

from ...errors import BuildError
from ..samples import LabelsUsed, TrainingSet
from .features import STARTS, Features
from .network import Weights
from .scenes import SceneMaker
from .targets import COLUMNS
from .visits import STORED_LABELS, Labelled, is_misjudged, visit_own, visit_stored

REMEMBERED_FRACTION = 0.5
"""The buffer has room for at least this share of a training's visits, up to `MOST_GRASPS`."""
MOST_GRASPS = 1_000_000
"""The most grasps that are kept. Each takes about 1.3 kB."""
MOST_CACHED = 2048
"""The most stored scenes that are kept in memory."""
MOST_REVISITS = 3
"""How often in a row a scene is looked at anew, while the network's best grasps fail there."""
HOPELESS_RATE = 0.12
"""How often a scene with no grasp at all is added, so that the network learns to decline."""
PATIENCE = 200
"""After this many visits in a row with nothing to label, the training gives up."""


class ReplayBuffer:
    """A ring of labelled grasps, in which the newest overwrite the oldest."""

    def __init__(self, data: TrainingSet, rng: np.random.Generator) -> None:
        self.data = data
        self.rng = rng
        self.visits = 0
        self._lesson = lru_cache(MOST_CACHED)(data.lessons.__getitem__)
        self._scenes = self.scenes(HOPELESS_RATE)
        """The endless scenes in which the network's own proposals are labelled."""
        room = min(STORED_LABELS * int(REMEMBERED_FRACTION * data.steps + 2), MOST_GRASPS)
        self._features = np.empty((room, STARTS[-1]), np.int8)
        self._targets = np.empty((room, COLUMNS), np.float32)
        self._added = 0
        """How many grasps have been added, those that are overwritten included."""
        self._read: dict[int, Bools] = {}
        """Which stored labels of each lesson have been used."""
        self._own_labels = 0
        self._pending: tuple[Scene, int] | None = None
        """A scene that is to be visited again, and the number of that revisit."""

    @property
    def labels_used(self) -> LabelsUsed:
        return LabelsUsed(sum(int(read.sum()) for read in self._read.values()), self._own_labels)

    def add(self, weights: Weights) -> None:
        """Visits a scene, and keeps the grasps that are labelled there."""
        for _ in range(PATIENCE):
            is_own = self.rng.random() < self.data.own_share
            if new := self._own(weights) if is_own else self._stored(weights):
                places = (self._added + np.arange(len(new.targets))) % len(self._targets)
                self._features[places] = new.features
                self._targets[places] = new.targets
                self._added += len(places)
                self.visits += 1
                return
        raise BuildError("the gripper can reach none of these objects on a table")

    def batch(self, size: int) -> tuple[Features, Singles]:
        """Draws the features and the targets of so many grasps, with replacement."""
        rows = self.rng.integers(min(self._added, len(self._targets)), size=size)
        return self._features[rows], self._targets[rows]

    def scenes(self, hopeless_rate: float = 0) -> Iterator[Scene]:
        """Returns endless new scenes of the set's objects, as `SceneMaker` makes them."""

        def draw() -> Scene:
            return self._lesson(self.data.draw(self.rng)).world

        return iter(SceneMaker(draw, self.data.setup, self.rng, hopeless_rate))

    def _own(self, weights: Weights) -> Labelled | None:
        """Labels the network's proposals in a new scene, or in the last if it did badly there."""
        scene, revisits = self._pending or (next(self._scenes), 0)
        self._pending = None
        new = visit_own(scene, weights, self.data.setup, self.rng)
        if new is None:
            return None
        if revisits < MOST_REVISITS and is_misjudged(new, weights):
            self._pending = scene, revisits + 1
        self._own_labels += len(new.targets)
        return new

    def _stored(self, weights: Weights) -> Labelled | None:
        number = self.data.draw(self.rng)
        sample = self._lesson(number)
        found = visit_stored(sample, weights, self.data.setup, self.rng)
        if found is None:
            return None
        new, rows = found
        self._read.setdefault(number, np.zeros(len(sample.pose), np.bool_))[rows] = True
        return new
