"""One round of an improvement: objects are found and labelled, and the planner is trained and
benchmarked. Each step's files are kept, so that a round goes on from where it stopped.
"""

import time
from collections.abc import Sequence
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
from grasp_data.writer import write_shard
from grasp_sim import Body, Setup

from ..bench.figures import interval
from ..bench.objects import Found, load_objects
from ..config.improve import ImproveSettings
from ..errors import BuildError, PlannerError
from ..evaluate.picking import Picker
from ..evaluate.records import header_of
from ..evaluate.replays import stored_body
from ..evaluate.simulation import setup_of
from ..pages.readme import write_readme
from ..planners.calling import Planner
from ..planners.samples import TrainingSet
from ..planners.sensor import Cameras
from ..planners.training_record import copy_record
from ..runtime.arrays import load_arrays, save_arrays
from ..runtime.isolation import Failure
from ..runtime.journal import JOURNAL, Journal
from ..runtime.progress import progress_bar
from ..runtime.versions import current_versions
from ..runtime.workers import Workers
from ..search.genomes import ShapeSpace, shape_space
from ..search.planner_search import hard_objects
from .history import Round, RunHistory
from .labelling import SceneLabeller
from .lessons import Lessons
from .own_parts import OwnParts
from .scene_sampling import MOST_HARD, HardObjects, SceneSampler
from .trainers import Train, timed
from .validation import validate

SCENES = "scenes"
"""The subfolder that holds the labelled scenes of all rounds."""
SCENES_A_JOB = 10
"""A worker makes so many scenes at a time, of objects that they share."""
JOBS_A_SHARD = 20
"""The scenes of so many jobs are written together."""


@dataclass
class Improver:
    """An improvement that holds its folder's lock. Get one from `open_improver`."""

    settings: ImproveSettings
    planner: Planner
    train: Train
    sets: Found
    history: RunHistory
    workers: Workers

    def remaining(self) -> range:
        done, s = len(self.history.rounds), self.settings.training
        return range(done, s.rounds + max(done * s.add, 1))

    def advance(self) -> Round:
        """Make the next round, and record it."""
        history, number = self.history, len(self.history.rounds)
        start, seconds, hard = history.start if number else 0, dict[str, float](), None
        weights: Path | None
        if number:
            planner = self._with(history.weights(start))
            hard, seconds["searching"] = self._search(number, planner)
            seconds["labelling"] = self._label(number, planner, hard)
            weights, seconds["training"] = self._train(number, history.weights(start))
        else:
            weights = self._first_weights()
        try:
            picks, seconds["validating"] = self._validate(number, self._with(weights))
        except PlannerError:  # The trainer may be at fault, and so must run again once mended.
            (self._folder(number) / "trained.npz").unlink(missing_ok=True)
            raise
        shares = Picks.joined(picks).shares()
        history.rounds.append(
            Round(
                str(weights.relative_to(history.folder)) if weights else None,
                sha256(weights) if weights else "",
                {name: shares[name] for name in RESULTS},
                list(interval(picks)),
                seconds,
                start,
                hard.failures.tolist() if hard else [],
                sum(len(own.outcome) for own in picks),
            )
        )
        history.save()
        Journal(history.folder / JOURNAL).clear()
        return history.rounds[-1]

    def publish(self) -> Path | None:
        """Copy the best weights to the top of the folder."""
        if not (best := self.history.weights(self.history.best)):
            return None
        write_whole(result := self.history.folder / best.name, best.read_bytes())
        others = self.planner.trainer.publish(result) if self.planner.trainer else []
        for copy in (result, *others):
            copy_record(best, copy)
        return result

    @property
    def _given_weights(self) -> Path | None:
        given = Path(self.planner.weights).expanduser() if self.planner.weights else None
        if not (trainer := self.planner.trainer):
            return given
        return None if self.settings.training.from_scratch else given or trainer.shipped

    def _first_weights(self) -> Path | None:
        given = self._given_weights
        if trainer := self.planner.trainer:
            trainer.start(given, self.settings.search.seed, path := self._folder(0) / "weights.npz")
        elif given:
            write_whole(path := self._folder(0) / f"weights{given.suffix}", given.read_bytes())
        else:
            return None
        copy_record(given, path)
        return path

    def _search(self, number: int, planner: Planner) -> tuple[HardObjects | None, float]:
        """Find hard objects. The last round's, or the user's parts, are tried first."""
        if not (seconds := self._budget(number)) or self.settings.training.train_on != "evolved":
            return None, 0.0
        if not (path := self._folder(number) / "hard.npz").exists():
            before = self._folder(number - 1) / path.name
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
        """A control goes on past its scenes, until it has spent what a search would have."""
        s, manifest = self.settings.training, self._manifest()
        labeller = SceneLabeller(planner, self._setup, s.labels, s.trials)
        sampler, spare = replace(self._sampler, hard=hard), 0 if hard else self._budget(number)
        with progress_bar(desc=f"round {number}, scenes", total=s.scenes) as bar:
            while True:
                shards = [part for part in manifest.parts if part.stats["round"] == number]
                done = sum(part.scenes for part in shards)
                seconds = sum(part.stats["seconds"] for part in shards)
                bar.update(min(done, s.scenes) - bar.n)
                wanted = s.scenes + (round(spare * done / seconds) if done >= s.scenes else 0)
                if done >= wanted:
                    write_readme(open_build(self.history.folder / SCENES))
                    return float(seconds)
                counts = np.diff(np.r_[range(done, wanted, SCENES_A_JOB), wanted])[:JOBS_A_SHARD]
                self._add_shard(manifest, number, labeller, sampler, done, counts.tolist())

    def _add_shard(
        self,
        manifest: Manifest,
        number: int,
        labeller: SceneLabeller,
        sampler: SceneSampler,
        done: int,
        counts: Sequence[int],
    ) -> None:
        started, first = time.process_time(), -(-done // SCENES_A_JOB) + len(manifest.parts)
        jobs = [sampler.job(self._seed(number), first + i, n) for i, n in enumerate(counts)]
        seconds, scenes = time.process_time() - started, []
        for _, result in sorted(self.workers(labeller, jobs), key=lambda pair: pair[0]):
            if isinstance(result, Failure):
                raise PlannerError(f"round {number}'s scenes cannot be labelled: {result.reason}")
            scenes += result[0]
            seconds += result[1]
        folder, header = self.history.folder / SCENES, header_of(self._setup, manifest.settings)
        write_shard(folder, manifest, header, (), scenes, {"round": number, "seconds": seconds})
        manifest.write(folder)

    def _train(self, number: int, start: Path | None) -> tuple[Path, float]:
        out = self._folder(number) / (start.name if start else "weights.npz")
        if not ((mark := self._folder(number) / "trained.npz").exists() and out.exists()):
            selection, setup = Selection(self.history.folder / SCENES), self._setup
            parts = self._manifest().parts
            data = TrainingSet(
                Lessons.of(selection, setup.gripper),
                start,
                out,
                self.settings.training.steps,
                self._seed(number),
                setup,
                sum(part.scenes for part in parts if part.stats["round"] == number),
                self._trained_signatures(selection),
            )
            out.parent.mkdir(parents=True, exist_ok=True)
            seconds = timed(self.train, data)
            self.planner.note_training(out, data.signatures, start)
            save_arrays(mark, {"seconds": seconds})
        return out, float(load_arrays(mark)["seconds"])

    def _trained_signatures(self, selection: Selection) -> Floats:
        """Return those of the scenes' objects, and of the parts whose variants they are."""
        signatures = selection.read("objects/signature")
        if isinstance(self._space, OwnParts):
            return np.vstack([signatures, self._space.train_signatures])
        return signatures

    def _validate(self, number: int, planner: Planner) -> tuple[list[Picks], float]:
        journal, placements = self._journal(number, planner), self.settings.planning.placements
        return validate(planner, self._setup, self._held_out, placements, self.workers, journal)

    def _journal(self, number: int, planner: Planner) -> Journal:
        """Its name keeps out the work that was done with other weights or other code."""
        name = f"{number}-{planner.hash[:16]}-{planner.code[:16]}"
        return Journal(self.history.folder / JOURNAL / name)

    @cached_property
    def _held_out(self) -> dict[str, Body]:
        """The objects that choose the best weights. A part that is pinned as `test` is not one."""
        s, space = self.settings, self._space
        if self.sets:
            objects = load_objects(self.sets, s.shapes.for_meshes(), s.physics, self.workers)
            if isinstance(space, OwnParts):
                for_testing = near_copies([o.signature for o in objects], space.test_signatures)
                objects = list(compress(objects, ~for_testing))
            if not objects:
                raise BuildError("validation has only parts that are pinned as test: give others")
            return {o.id: o.body for o in objects}
        sampler, rng = self._sampler, np.random.default_rng(self._seed(0))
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
        if (self.history.folder / SCENES / MANIFEST).exists():
            return Manifest.read(self.history.folder / SCENES)
        return Manifest(self.settings.handed_on(), current_versions())

    def _budget(self, number: int) -> float:
        """The CPU seconds of this round's search, or of a control's further scenes."""
        s = self.settings
        return 60 * (s.search.cpu_minutes or 0) * (number > s.training.easy_rounds)

    def _with(self, weights: Path | None) -> Planner:
        planner = replace(self.planner, weights=str(weights) if weights else None)
        return planner.identified(self.workers)

    def _seed(self, number: int) -> int:
        """It follows from the first weights too, or they would meet their own old objects again."""
        entropy = [self.settings.search.seed, number]
        if number and self._given_weights and (first := self.history.weights(0)):
            entropy.append(int(sha256(first), 16))
        return int(np.random.default_rng(entropy).integers(2**31))

    def _folder(self, number: int) -> Path:
        return self.history.folder / "rounds" / f"{number:04d}"
