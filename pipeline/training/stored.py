"""Trains a built-in planner on stored sets, and tries it on objects that it has not seen."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from grasp_data import Selection
from grasp_data.files import sha256, write_whole
from grasp_data.picks import Picks
from grasp_data.selection import Generations
from grasp_data.splits import near_copies
from grasp_sim import Setup

from ..config.effect import refuse_without_effect
from ..config.physics import LIFTED
from ..errors import BuildError
from ..evaluate.replays import stored_body, stored_setup
from ..planners.calling import Planner
from ..planners.registry import BUILT_IN, Trainer
from ..planners.samples import TrainingSet
from ..runtime.journal import NoJournal
from ..runtime.workers import in_this_process
from .claiming import claimed, work_folder
from .lessons import Lessons
from .validation import validate

MOST_TESTED = 24
"""The most objects of each test set that the new weights are tried on."""
PLACEMENTS = 2
"""Picks of each of those objects."""


@dataclass(frozen=True)
class Tested:
    name: str
    objects: int
    left_out: int
    """How many were not tried, for being near-copies of objects that were trained on."""
    before: Picks | None
    after: Picks | None
    """With the first weights and with the new ones. None if no object is left."""


@dataclass(frozen=True)
class Training:
    """A training that has passed the quick checks."""

    planner: str
    trainer: Trainer
    data: TrainingSet
    tests: dict[str, Selection]
    confident_only: bool

    def run(self) -> Iterator[Tested]:
        """Train, write the weights, and then give the result of each test.

        Until the last test has ended, the same command goes on from where this one stopped.
        """
        out = self.data.out
        with tempfile.TemporaryDirectory() as scratch:
            first = Path(scratch, "first.npz")
            self.trainer.start(self.data.weights, self.data.seed, first)
            with claimed(out) as folder:
                self._write_weights(first, folder / f"{self._name(first)}.npz")
                seen = Planner(self.planner, str(out)).trained_on
                assert seen is not None
                for name, objects in self.tests.items():
                    unseen = np.flatnonzero(~near_copies(objects.read("objects/signature"), seen))
                    rows = np.random.default_rng(0).permutation(unseen)[:MOST_TESTED].tolist()
                    picks = [self._picks(weights, objects, rows) for weights in (first, out)]
                    yield Tested(name, len(rows), len(objects) - len(unseen), *picks)

    def _write_weights(self, first: Path, trained: Path) -> None:
        """The copy at `trained` shows a later run that the weights at `out` are its own."""
        data = self.data
        if not trained.exists() and not data.out.exists():
            self.trainer.train(replace(data, weights=first, out=trained))
        if not data.out.exists():
            write_whole(data.out, trained.read_bytes())
        elif not trained.exists() or sha256(trained) != sha256(data.out):
            raise BuildError(f"{data.out} exists, and is not this training's: choose a new file")
        Planner(self.planner).note_training(data.out, data.signatures, data.weights)

    def _name(self, first: Path) -> str:
        """Return a hash of all that decides the new weights."""
        data = self.data
        facts = sha256(first), data.steps, data.seed, data.setup, len(data.lessons)
        content = repr((*facts, self.confident_only)).encode() + data.signatures.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def _picks(self, weights: Path, objects: Selection, rows: list[int]) -> Picks | None:
        bodies = {o.id: stored_body(o) for o in map(objects.__getitem__, rows)}
        given = Planner(self.planner, str(weights)), self.data.setup, bodies, PLACEMENTS
        return Picks.joined(validate(*given, in_this_process, NoJournal())[0]) if rows else None


def request(
    sets: Sequence[str],
    out: Path,
    *,
    planner: str = "scorer",
    weights: Path | None = None,
    fine_tune: bool = False,
    generations: Generations = "all",
    tests: Sequence[str] = (),
    confident_only: bool = False,
    steps: int,
    seed: int = 0,
) -> Training:
    """It trains on the train split, with the first set's gripper and physics."""
    if not (trainer := Planner(planner).trainer):
        names = " or ".join(name for name, one in BUILT_IN.items() if one.trainer)
        raise BuildError(f"train takes {names}. `hardgrasp improve` trains a planner of your own")
    refuse_without_effect("train", {"planner": planner, "confident_only": confident_only})
    if fine_tune and (weights or not trainer.shipped):
        raise BuildError("--fine-tune starts from shipped weights: give it or --planner-weights")
    if steps < 1 or not 0 <= seed < 2**63:
        raise BuildError("--steps must be 1 or more, and --seed 0 or more")
    if out.suffix != ".npz" or (out.exists() and not work_folder(out).exists()):
        raise BuildError(f"{out} exists or does not end in .npz: choose a new file that does")
    if weights and not weights.is_file():
        raise BuildError(f"the planner's weights {weights} do not exist")

    taught = Selection(sets, generations, "train", check=True, mixed=True)
    held_out = {"held out": Selection(sets, generations, ("validation", "test"), mixed=True)}
    held_out |= {name: Selection(name, check=True) for name in tests}
    if not len(taught.scenes):
        raise BuildError(
            "no object or scene is in the train split: give more objects, or set a part's split "
            "with --parts-table when you label it"
        )
    setup = _on_a_table(taught)
    lessons = Lessons.of(taught, setup.gripper, confident_only)
    first, signatures = trainer.shipped if fine_tune else weights, taught.read("objects/signature")
    data = TrainingSet(lessons, first, out, steps, seed, setup, len(lessons), signatures)
    held_out = {name: objects for name, objects in held_out.items() if len(objects)}
    return Training(planner, trainer, data, held_out, confident_only)


def _on_a_table(selection: Selection) -> Setup:
    setup = replace(stored_setup(selection.sets[0]), on_table=True, steady=False)
    if setup.physics.acceleration < 9.81:
        raise BuildError(f"{selection.sets[0].path} has too light a load: {LIFTED}")
    return setup
