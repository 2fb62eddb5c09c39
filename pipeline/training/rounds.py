"""Runs the rounds of an improvement.

A round searches for hard objects, labels scenes of them, trains the planner, and validates it. Each
of those steps leaves its files, so that a round goes on from where it stopped.
"""

import math
import time
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from grasp_data import Selection, open_build
from grasp_data.files import sha256, write_whole
from grasp_data.manifest import MANIFEST, Manifest
from grasp_data.mesh import Floats
from grasp_data.picks import RESULTS, Picks
from grasp_data.splits import near_copies
from grasp_sim import Body, Setup

from ..bench.figures import interval
from ..bench.objects import Found, load_objects
from ..config.improve import ImproveSettings
from ..errors import BuildError, PlannerError
from ..evaluate.picking import Picker
from ..evaluate.replays import stored_body
from ..evaluate.simulation import setup_of
from ..pages.readme import write_readme
from ..planners.calling import Planner
from ..planners.samples import TrainingSet
from ..planners.sensor import Cameras
from ..planners.training_record import copy_record
from ..runtime.arrays import load_arrays, save_arrays
from ..runtime.journal import JOURNAL, Journal, NoJournal
from ..runtime.progress import progress_bar
from ..runtime.versions import current_versions
from ..runtime.workers import Workers
from ..scenes.labelling import SceneLabeller
from ..scenes.writer import SceneWriter
from ..search.genomes import ShapeSpace, shape_space
from ..search.planner_search import hard_objects
from .history import Improved, Round, RunHistory
from .labelling import PlannerJob
from .lessons import Lessons
from .own_parts import OwnParts
from .report import write_report
from .scene_sampling import MOST_HARD, HardObjects, SceneSampler
from .trainers import Train, timed
from .validation import validate

SCENES = "scenes"
"""The subfolder that holds the labelled scenes of all rounds."""
SCENES_PER_JOB = 10
"""The number of scenes that a worker makes at a time, of objects that they share."""
JOBS_PER_SHARD = 20
"""The number of jobs whose scenes are written together."""
HARD_OBJECTS = "hard.npz"
"""The file in a round's folder that holds what its search has found."""
TRAINED_MARK = "trained.npz"
"""The file in a round's folder that says that its training has ended, and how long that took."""


@dataclass
class Improver:
    """The `SteppedRun` of `improve`, whose steps are rounds. Get one from `open_improver`."""

    settings: ImproveSettings
    planner: Planner
    train: Train
    sets: Found
    """The user's validation sets. With none, random objects are drawn for validation."""
    history: RunHistory
    workers: Workers

    @property
    def folder(self) -> Path:
        return self.history.folder

    def remaining(self) -> range:
        """Returns the numbers of the rounds that are still to be run. Round 0 trains nothing."""
        training = self.settings.training
        done = len(self.history.rounds)
        counted_from = max(done, 1) if training.add else 1
        return range(done, counted_from + training.rounds)

    def advance(self) -> Round:
        """Runs the next round, and records it."""
        history = self.history
        number = len(history.rounds)
        seconds: dict[str, float] = {}
        weights: Path | None
        if number == 0:
            start = 0
            hard = None
            weights = self._first_weights()
        else:
            self.finish()  # The weights and the report so far can be used while this round runs.
            start = history.start
            planner = self._planner_with(history.weights(start))
            hard, seconds["searching"] = self._search(number, planner)
            seconds["labelling"] = self._label(number, planner, hard)
            weights, seconds["training"] = self._train(number, history.weights(start))
        try:
            picks, seconds["validating"] = self._validate(number, self._planner_with(weights))
        except PlannerError:  # The trainer may be at fault, and so must run again once mended.
            (self._round_folder(number) / TRAINED_MARK).unlink(missing_ok=True)
            raise

        shares = Picks.joined(picks).shares()
        finished = Round(
            weights=str(weights.relative_to(self.folder)) if weights else None,
            hash=sha256(weights) if weights else "",
            shares={name: shares[name] for name in RESULTS},
            interval=list(interval(picks)),
            seconds=seconds,
            start=start,
            failures=hard.failures.tolist() if hard else [],
            picks=sum(len(own.outcome) for own in picks),
        )
        history.rounds.append(finished)
        history.save()
        Journal(self.folder / JOURNAL).clear()
        return finished

    def finish(self) -> Improved:
        """Copies the best weights so far to the top of the folder, and writes the report."""
        return Improved(self.history, self._copy_best_weights(), write_report(self.history))

    def _copy_best_weights(self) -> Path | None:
        best = self.history.weights(self.history.best)
        if not best:
            return None
        result = self.folder / best.name
        write_whole(result, best.read_bytes())
        other_formats = self.planner.trainer.publish(result) if self.planner.trainer else []
        for copy in (result, *other_formats):
            copy_record(best, copy)
        return result

    @property
    def _given_weights(self) -> Path | None:
        """The user's weights, or else those that ship. It is None for a start from nothing."""
        given = Path(self.planner.weights).expanduser() if self.planner.weights else None
        if not (trainer := self.planner.trainer):
            return given
        return None if self.settings.training.from_scratch else given or trainer.shipped

    def _first_weights(self) -> Path | None:
        """Writes the weights of round 0, if the planner has any, and returns their path."""
        given = self._given_weights
        if trainer := self.planner.trainer:
            path = self._round_folder(0) / "weights.npz"
            trainer.start(given, self.settings.search.seed, path)
        elif given:
            path = self._round_folder(0) / f"weights{given.suffix}"
            write_whole(path, given.read_bytes())
        else:
            return None
        copy_record(given, path)
        return path

    def _search(self, number: int, planner: Planner) -> tuple[HardObjects | None, float]:
        """Finds hard objects if this round is to, and returns them and the CPU seconds it took.

        The search starts from those of the round before, or else from the user's parts.
        """
        seconds = self._budget(number)
        if not seconds or self.settings.training.train_on != "evolved":
            return None, 0.0
        path = self._round_folder(number) / HARD_OBJECTS
        if not path.exists():
            before = self._round_folder(number - 1) / HARD_OBJECTS
            earlier = list(load_arrays(before)["genomes"]) if before.exists() else []
            if not earlier and isinstance(self._space, OwnParts):
                earlier = self._space.train_parts
            seeded = self.settings.replace(seed=self._seed(number))
            picker = Picker(planner, replace(self._setup, seed=self._seed(number)))
            journal = self._journal(number, planner)
            found, spent = hard_objects(
                seeded, self._space, picker, self.workers, journal, seconds, MOST_HARD, earlier
            )
            hard = HardObjects.among(found, any_split=bool(len(self._space.given)))
            save_arrays(path, vars(hard) | {"seconds": spent})
        saved = load_arrays(path)
        spent = float(saved.pop("seconds"))
        return HardObjects(**saved), spent

    def _label(self, number: int, planner: Planner, hard: HardObjects | None) -> float:
        """Labels the round's scenes, and returns the CPU seconds that this took.

        A control, which has no hard objects, labels more until it has spent what a search would.
        """
        asked = self.settings.training.scenes
        spare_seconds = 0 if hard else self._budget(number)
        sampler = replace(self._sampler, hard=hard)
        labeller = SceneLabeller(self._setup, any_body=True)
        manifest = self._manifest()
        # A user's planner may change while a run is stopped, so only whole shards are kept.
        writer = SceneWriter(self.folder / SCENES, manifest, labeller, self.workers, NoJournal())
        with progress_bar(desc=f"round {number}, scenes", total=asked) as bar:
            while True:
                shards = [shard for shard in manifest.parts if shard.stats["round"] == number]
                done = sum(shard.scenes for shard in shards)
                seconds = sum(shard.stats["seconds"] for shard in shards)
                bar.update(min(done, asked) - bar.n)
                wanted = asked + (round(spare_seconds * done / seconds) if done >= asked else 0)
                if done >= wanted:
                    write_readme(open_build(writer.folder))
                    return float(seconds)
                self._add_shard(writer, number, planner, sampler, range(done, wanted))

    def _add_shard(
        self,
        writer: SceneWriter,
        number: int,
        planner: Planner,
        sampler: SceneSampler,
        lacking: range,
    ) -> None:
        """Draws and labels as many of a round's `lacking` scenes as one shard holds."""
        started = time.process_time()
        training = self.settings.training
        # Each job needs a number of its own, though an earlier shard may end with a short job.
        first_job = math.ceil(lacking.start / SCENES_PER_JOB) + len(writer.manifest.parts)
        jobs = {}
        for job, first_scene in enumerate(lacking[::SCENES_PER_JOB][:JOBS_PER_SHARD], first_job):
            count = min(SCENES_PER_JOB, lacking.stop - first_scene)
            batch = sampler.batch(self._seed(number), job, count)
            name = f"batch {job} of the scenes of round {number}"
            jobs[name] = PlannerJob(batch, planner, training.labels, training.trials)
        writer.add_shard(jobs, seconds=time.process_time() - started, round=number)

    def _train(self, number: int, start: Path | None) -> tuple[Path, float]:
        """Trains on the scenes of all rounds, and returns the new weights and the CPU seconds."""
        folder = self._round_folder(number)
        out = folder / (start.name if start else "weights.npz")
        mark = folder / TRAINED_MARK
        if not (mark.exists() and out.exists()):
            selection = Selection(self.folder / SCENES)
            shards = self._manifest().parts
            data = TrainingSet(
                Lessons.of(selection, self._setup.gripper),
                start,
                out,
                self.settings.training.steps,
                self._seed(number),
                self._setup,
                sum(shard.scenes for shard in shards if shard.stats["round"] == number),
                self._trained_signatures(selection),
            )
            folder.mkdir(parents=True, exist_ok=True)
            seconds = timed(self.train, data)
            self.planner.note_training(out, data.signatures, start)
            save_arrays(mark, {"seconds": seconds})
        return out, float(load_arrays(mark)["seconds"])

    def _trained_signatures(self, selection: Selection) -> Floats:
        """Returns the signatures of the scenes' objects, and of the parts that they vary."""
        signatures = selection.read("objects/signature")
        if isinstance(self._space, OwnParts):
            return np.vstack([signatures, self._space.train_signatures])
        return signatures

    def _validate(self, number: int, planner: Planner) -> tuple[list[Picks], float]:
        """Returns the planner's picks of each held-out object, and their CPU seconds."""
        journal = self._journal(number, planner)
        placements = self.settings.planning.placements
        return validate(planner, self._setup, self._held_out, placements, self.workers, journal)

    def _journal(self, number: int, planner: Planner) -> Journal:
        """Returns a round's journal. A planner with other weights or code gets another one."""
        name = f"{number}-{planner.hash[:16]}-{planner.code[:16]}"
        return Journal(self.folder / JOURNAL / name)

    @cached_property
    def _held_out(self) -> dict[str, Body]:
        """The objects that choose the best weights. A part that is pinned as `test` is not one."""
        s = self.settings
        space = self._space
        if self.sets:
            objects = load_objects(self.sets, s.shapes.for_meshes(), s.physics, self.workers)
            if isinstance(space, OwnParts):
                for_testing = near_copies([o.signature for o in objects], space.test_signatures)
                objects = list(compress(objects, ~for_testing))
            if not objects:
                raise BuildError("validation has only parts that are pinned as test: give others")
            return {o.id: o.body for o in objects}
        sampler = self._sampler
        rng = np.random.default_rng(self._seed(0))
        if isinstance(space, OwnParts):
            sampler = replace(sampler, space=space.for_validation())
        drawn = (sampler.random(rng, "validation") for _ in range(s.training.validation_objects))
        return {o.id: stored_body(o) for o in drawn}

    @cached_property
    def _space(self) -> ShapeSpace:
        shapes = self.settings.shapes
        return OwnParts(shapes, self.workers) if shapes.meshes else shape_space(shapes)

    @cached_property
    def _sampler(self) -> SceneSampler:
        trainer = self.planner.trainer
        cameras = trainer.cameras if trainer else lambda _: Cameras()
        return SceneSampler(self.settings.training, self._space, cameras)

    @cached_property
    def _setup(self) -> Setup:
        return replace(setup_of(self.settings.physics), on_table=True)

    def _manifest(self) -> Manifest:
        """Reads the manifest of the labelled scenes, or starts one."""
        if (self.folder / SCENES / MANIFEST).exists():
            return Manifest.read(self.folder / SCENES)
        return Manifest(self.settings.handed_on(), current_versions())

    def _budget(self, number: int) -> float:
        """Returns the CPU seconds for this round's search, or for a control's further scenes."""
        if number <= self.settings.training.easy_rounds:
            return 0
        return 60 * (self.settings.search.cpu_minutes or 0)

    def _planner_with(self, weights: Path | None) -> Planner:
        planner = replace(self.planner, weights=str(weights) if weights else None)
        return planner.identified(self.workers)

    def _seed(self, number: int) -> int:
        """Returns a round's seed.

        It depends on any weights that the run started from. Otherwise those of an earlier run with
        the same seed would be trained on the same objects again.
        """
        entropy = [self.settings.search.seed, number]
        if number and self._given_weights and (first := self.history.weights(0)):
            entropy.append(int(sha256(first), 16))
        return int(np.random.default_rng(entropy).integers(2**31))

    def _round_folder(self, number: int) -> Path:
        return self.folder / "rounds" / f"{number:04d}"
