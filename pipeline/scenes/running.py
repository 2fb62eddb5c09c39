"""Writes a set of labelled scenes, shard by shard, from nothing or from where it stopped."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from grasp_data import GraspObject
from grasp_data.builtin import is_builtin
from grasp_data.manifest import Manifest

from ..bench.drawing import LABELLED, Stock
from ..bench.objects import (
    LOOSE,
    BenchObject,
    Found,
    Name,
    find_sets,
    has_mesh_files,
    load_objects,
    stored_physics,
)
from ..bench.protocol import layout_of, motion_of, table_setup, trials_of
from ..config.effect import in_effect
from ..config.fingerprint import Fingerprint
from ..config.scenes import AS_VGN, FOR_SCENES, ScenesSettings, with_protocol
from ..config.sources import given, validated
from ..errors import BuildError
from ..evaluate.statistics import Stats
from ..runtime.folder import check_whole, locked, manifest_at
from ..runtime.journal import JOURNAL, Journal
from ..runtime.progress import progress_bar
from ..runtime.steps import run_to_end
from ..runtime.versions import current_versions
from ..runtime.workers import Workers, open_workers
from .antipodal import AntipodalJob
from .labelling import SceneLabeller
from .writer import SceneWriter

SCENES_PER_SHARD = 200
"""The number of scenes in each file of the set but the last."""
UNCOMPARED_SETTINGS = "scenes", "sets", "inputs", "units", "scale", "align", "parts_table"
"""The recorded settings that may differ when a run resumes.

More `scenes` may be asked for. The others say how the objects were found and read, and the objects
themselves are checked later, by their hash in `inputs`.
"""


@dataclass(frozen=True)
class Request:
    """The sets and the settings of a run of `scenes`, once they have been checked."""

    found: Found
    settings: ScenesSettings

    def fingerprint(self, inputs: str = "") -> Fingerprint:
        """Returns the settings that the set records, with no path of this machine's in them.

        `inputs` is the hash of the objects, once they have been loaded.
        """
        own = Fingerprint.of(self.settings)
        bodies = self.settings.bodies
        sets = [
            str(path) if is_builtin(path) else Path(path).absolute().name
            for name, held in self.found.items()
            for path in (held if name == LOOSE and isinstance(held, list) else [name])
        ]
        table = bodies.parts_table and Path(bodies.parts_table).name
        reading = {
            "units": bodies.units,
            "scale": bodies.scale,
            "align": bodies.align,
            "parts_table": table,
        }
        values = own.values | reading | {"method": "scenes", "sets": sets, "inputs": inputs}
        return Fingerprint(values, own.implied, ["scenes", "workers", "scheduler", "sweep_timeout"])


def request(sets: Name | Sequence[Name], **values: Any) -> Request:
    """Checks what `scenes` is asked to do, before any work. `values` are its settings."""
    own = given(values)
    values = with_protocol(FOR_SCENES | own, AS_VGN)
    found = find_sets(sets)
    settings = validated(ScenesSettings, stored_physics(found, values) | values)
    settings = in_effect("scenes", settings, own, FOR_SCENES, reads_meshes=has_mesh_files(found))
    asked = Request(found, settings)
    manifest_at(settings.run.folder, asked.fingerprint(), UNCOMPARED_SETTINGS)
    return asked


def make_scenes(asked: Request) -> Path:
    """Writes every scene that the set still lacks, and returns the path of its report."""
    with open_scenes(asked) as run:
        return run_to_end(run)


@contextmanager
def open_scenes(asked: Request) -> Iterator["SceneRun"]:
    """Loads the objects, locks the set's folder, and yields a run that starts or resumes it."""
    settings = asked.settings
    folder = settings.run.folder
    with open_workers(settings.run) as workers:
        objects = load_objects(
            asked.found, settings.bodies, settings.physics, workers, settings.layout.split
        )
        setup = table_setup(settings)
        layout = layout_of(settings.layout)
        assert layout
        objects = [replace(o, load=partial(_unlabelled, o)) for o in objects]
        stock = Stock(objects, layout, settings.physics.seed, workers)
        # Drawing the first shard refuses a part that is too big, before anything is written.
        stock.draws(LABELLED, range(min(settings.layout.scenes, SCENES_PER_SHARD)))

        inputs = hashlib.sha256(repr([(o.id, o.split) for o in objects]).encode()).hexdigest()
        with locked(folder):
            fingerprint = asked.fingerprint(inputs)
            manifest = manifest_at(folder, fingerprint, UNCOMPARED_SETTINGS)
            if manifest.parts and manifest.settings["inputs"] != inputs:
                raise BuildError(f"{folder} holds scenes of other objects: choose another --out")
            check_whole(folder, manifest)
            if not manifest.parts:
                manifest = Manifest(fingerprint.values, current_versions())
                manifest.write(folder)
            labeller = SceneLabeller(setup, motion_of(settings.layout), trials_of(settings.physics))
            run = SceneRun(folder, manifest, settings.layout.scenes, stock, labeller, workers)
            with run.bar:
                yield run


class SceneRun:
    """The `SteppedRun` that adds shards to a set until it has the `wanted` number of scenes."""

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        wanted: int,
        stock: Stock,
        labeller: SceneLabeller,
        workers: Workers,
    ) -> None:
        self.folder = folder
        self.manifest = manifest
        self.wanted = wanted
        self._stock = stock
        decisive = {k: v for k, v in manifest.settings.items() if k not in UNCOMPARED_SETTINGS}
        facts = json.dumps([decisive, manifest.settings["inputs"]], sort_keys=True)
        self._run_hash = hashlib.sha256(facts.encode()).hexdigest()[:12]
        """A hash of the settings and objects. It names the journal and starts each scene's id."""
        journal = Journal(folder / JOURNAL / self._run_hash)
        self._writer = SceneWriter(folder, manifest, labeller, workers, journal)
        self.bar = progress_bar(desc="labelling scenes", total=wanted, initial=len(self))

    def __len__(self) -> int:
        """Returns the number of scenes that are stored."""
        return sum(part.scenes for part in self.manifest.parts)

    def remaining(self) -> Iterator[int]:
        """Yields the next shard's number while scenes are lacking. Call `advance` after each."""
        while len(self) < self.wanted:
            yield len(self.manifest.parts)

    def advance(self) -> Stats:
        """Writes the next shard, and returns its figures."""
        numbers = range(len(self), min(len(self) + SCENES_PER_SHARD, self.wanted))
        jobs = {
            f"scene-{draw.number}": AntipodalJob(f"{self._run_hash}-{draw.number}", draw)
            for draw in self._stock.draws(LABELLED, numbers)
        }
        self.manifest.settings["scenes"] = numbers.stop
        stats = self._writer.add_shard(jobs, self.bar.update)
        Journal(self.folder / JOURNAL).clear()  # Runs of other settings may have left some.
        return stats

    def finish(self) -> Path:
        """Writes the set's report, and returns its path."""
        from ..pages import write_report  # Workers need no Matplotlib.

        return write_report(self.folder)


def _unlabelled(o: BenchObject) -> GraspObject:
    """Loads an object without its grasps, and gives it its reconciled split."""
    return replace(o.load(), split=o.split).unlabelled()
