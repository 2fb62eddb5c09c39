"""Trains a built-in planner on stored sets, and tries it on objects that it has not seen."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from grasp_data import Generation, Selection
from grasp_data.files import sha256, write_whole
from grasp_data.picks import Picks
from grasp_data.records import ANTIPODAL
from grasp_data.splits import near_copies
from grasp_sim import Setup

from ..config.effect import refuse_without_effect
from ..config.physics import LIFTED
from ..config.sources import generations_of, given, validated
from ..config.train import StoredTrainingSettings, TrainSettings
from ..errors import BuildError
from ..evaluate.replays import stored_body, stored_setup
from ..planners.calling import Planner
from ..planners.registry import BUILT_IN, Trainer
from ..planners.samples import LabelsUsed, TrainingSet
from ..runtime.journal import NoJournal
from ..runtime.workers import in_this_process
from ..wording import count, percent
from .claiming import claimed, work_folder
from .lessons import Lessons
from .validation import validate

MOST_TESTED = 24
"""The most objects of each test set that the new weights are tried on."""
PLACEMENTS = 2
"""How often each of those objects is picked."""
USUAL_OWN_SHARE = 0.7
"""The default `own_share` with a set that has no rough grasps, whose labels alone would mislead."""

Name = str | os.PathLike[str]


@dataclass(frozen=True)
class Tested:
    """How the weights did on one set of unseen objects, before and after the training."""

    name: str
    objects: int
    left_out: int
    """How many were not tried, for being near-copies of objects that were trained on."""
    before: Picks | None
    after: Picks | None
    """The picks with the first weights and with the new ones, or None if no object is left."""

    def __str__(self) -> str:
        said = f"{self.name}, {count(self.objects, 'object')}"
        if self.before and self.after:
            before, after = ((picks.outcome == "kept").sum() for picks in (self.before, self.after))
            said += f": lifts {after} of {len(self.after.outcome)}, and {before} before training"
        return said + f". Left out as trained on: {self.left_out}" * bool(self.left_out)


@dataclass(frozen=True)
class Trained:
    """The result of `hardgrasp.train`."""

    weights: Path
    labels: LabelsUsed
    """What this run learned from. A run that resumes counts only its own part."""
    tests: list[Tested]


@dataclass(frozen=True)
class Training:
    """A training that has passed the quick checks."""

    planner: str
    trainer: Trainer
    data: TrainingSet
    tests: dict[str, Selection]
    confident_only: bool

    def run(self, say: Callable[[str], object] = lambda _: None) -> Trained:
        """Train, write the weights and test them, and `say` how each stage went.

        Until the last test has ended, the same command goes on from where this one stopped.
        """
        data = self.data
        scenes, objects = count(len(data.lessons), "scene"), count(len(data.signatures), "object")
        say(f"Training on {scenes} of {objects}.")
        with tempfile.TemporaryDirectory() as scratch:
            first = Path(scratch, "first.npz")
            self.trainer.start(data.weights, data.seed, first)
            with claimed(data.out) as folder:
                labels = self._write_weights(first, folder / f"{self._name(first)}.npz")
                if any(labels):
                    say(_in_words(labels))
                tests = []
                for name, held_out in self.tests.items():
                    tests.append(self._test(name, held_out, first))
                    say(str(tests[-1]))
        say(f"Weights: {data.out}")
        return Trained(data.out, labels, tests)

    def _test(self, name: str, objects: Selection, first: Path) -> Tested:
        """Let the first weights and the new ones pick objects unlike any that were trained on."""
        seen = Planner(self.planner, str(self.data.out)).trained_on
        assert seen is not None
        unseen = np.flatnonzero(~near_copies(objects.read("objects/signature"), seen))
        rows = np.random.default_rng(0).permutation(unseen)[:MOST_TESTED].tolist()
        picks = [self._picks(weights, objects, rows) for weights in (first, self.data.out)]
        return Tested(name, len(rows), len(objects) - len(unseen), *picks)

    def _write_weights(self, first: Path, trained: Path) -> LabelsUsed:
        """Trains, unless that is done, and writes the weights to `out`.

        The copy at `trained` shows a later run that the weights at `out` are its own.
        """
        data = self.data
        labels = LabelsUsed(0, 0)
        if not trained.exists() and not data.out.exists():
            labels = self.trainer.train(replace(data, weights=first, out=trained))
        if not data.out.exists():
            write_whole(data.out, trained.read_bytes())
        elif not trained.exists() or sha256(trained) != sha256(data.out):
            raise BuildError(f"{data.out} exists, and is not this training's: choose a new file")
        Planner(self.planner).note_training(data.out, data.signatures, data.weights)
        return labels

    def _name(self, first: Path) -> str:
        """Return a hash of all that decides the new weights."""
        data = self.data
        facts = sha256(first), data.steps, data.seed, data.setup, len(data.lessons), data.own_share
        content = repr((*facts, self.confident_only)).encode() + data.signatures.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def _picks(self, weights: Path, objects: Selection, rows: list[int]) -> Picks | None:
        bodies = {o.id: stored_body(o) for o in map(objects.__getitem__, rows)}
        inputs = Planner(self.planner, str(weights)), self.data.setup, bodies, PLACEMENTS
        return Picks.joined(validate(*inputs, in_this_process, NoJournal())[0]) if rows else None


def request(sets: Name | Sequence[Name], **values: Any) -> Training:
    """Check a training on the sets' train split, with the first set's gripper and physics."""
    for name in ("generations", "test"):  # One of them need not be in a list.
        if isinstance(values.get(name), str | int | os.PathLike):
            values[name] = [values[name]]
    s = validated(TrainSettings, given(values)).training
    if not (trainer := Planner(s.planner).trainer):
        names = " or ".join(name for name, one in BUILT_IN.items() if one.trainer)
        raise BuildError(f"train takes {names}. `hardgrasp improve` trains a planner of your own")
    refuse_without_effect("train", s.model_dump())
    out = Path(s.out).expanduser()
    if out.suffix != ".npz" or (out.exists() and not work_folder(out).exists()):
        raise BuildError(f"{out} exists or does not end in .npz: choose a new file that does")
    first = _first_weights(s, trainer)

    generations = generations_of(s.generations)
    taught = Selection(sets, generations, "train", check=True, mixed=True)
    held_out = {"held out": Selection(sets, generations, ("validation", "test"), mixed=True)}
    held_out |= {name: Selection(name, check=True) for name in s.test}
    if not len(taught.scenes):
        raise BuildError(
            "no object or scene is in the train split: give more objects, or set a part's split "
            "with --parts-table when you label it"
        )
    setup = setup_on_a_table(taught)
    lessons = Lessons.of(taught, setup.gripper, s.confident_only)
    own_share = s.own_share
    if own_share is None:
        own_share = 0.0 if all(map(_has_rough_grasps, taught.sets)) else USUAL_OWN_SHARE
    signatures = taught.read("objects/signature")
    data = TrainingSet(
        lessons, first, out, s.steps, s.seed, setup, len(lessons), signatures, own_share
    )
    held_out = {name: objects for name, objects in held_out.items() if len(objects)}
    return Training(s.planner, trainer, data, held_out, s.confident_only)


def _first_weights(s: StoredTrainingSettings, trainer: Trainer) -> Path | None:
    if s.fine_tune and (s.planner_weights or not trainer.shipped):
        raise BuildError("--fine-tune starts from shipped weights: give it or --planner-weights")
    if not s.planner_weights:
        return trainer.shipped if s.fine_tune else None
    if not (weights := Path(s.planner_weights).expanduser()).is_file():
        raise BuildError(f"the planner's weights {weights} do not exist")
    return weights


def _has_rough_grasps(stored: Generation) -> bool:
    with stored.parts[0] as file:
        return bool((file.array("grasps/sampler") != ANTIPODAL).any())


def _in_words(labels: LabelsUsed) -> str:
    said = f"It learned from {count(labels.stored, 'stored label')}"
    if not labels.own:
        return f"{said}, and no others."
    share = percent(labels.own / sum(labels))
    return f"{said}, and {labels.own:,} that the fast engine gave its own proposals ({share})."


def setup_on_a_table(selection: Selection) -> Setup:
    """Return the first set's gripper and physics, for lifting from a table."""
    setup = replace(stored_setup(selection.sets[0]), on_table=True, steady=False)
    if setup.physics.acceleration < 9.81:
        raise BuildError(f"{selection.sets[0].path} has too light a load: {LIFTED}")
    return setup
