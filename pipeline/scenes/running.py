"""Writes a set of labelled scenes, shard by shard, from nothing or from where it stopped."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from grasp_data import GraspObject, LabelledScene
from grasp_data.manifest import Manifest
from grasp_data.writer import write_shard

from ..bench.drawing import LABELLED, Draw, Stock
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
from ..evaluate.records import header_of
from ..runtime.folder import check_whole, locked, manifest_at
from ..runtime.isolation import Failure
from ..runtime.journal import JOURNAL, Entry, Journal
from ..runtime.progress import progress_bar
from ..runtime.versions import current_versions
from ..runtime.workers import Workers, open_workers
from .labelling import Labeller

SCENES_PER_SHARD = 200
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
            Path(path).absolute().name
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
    with open_writer(asked) as writer:
        for _ in writer.remaining():
            writer.advance()
        return writer.report()


@contextmanager
def open_writer(asked: Request) -> Iterator["SceneWriter"]:
    """Loads the objects, locks the set's folder, and yields a writer that starts or resumes it."""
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
        # Drawing the first shard refuses an object that is too big, before anything is written.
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
            labeller = Labeller(setup, motion_of(settings.layout), trials_of(settings.physics))
            writer = SceneWriter(folder, manifest, settings.layout.scenes, stock, labeller, workers)
            with writer.bar:
                yield writer


class SceneWriter:
    """Adds shards to a set until it has the `wanted` number of scenes."""

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        wanted: int,
        stock: Stock,
        labeller: Labeller,
        workers: Workers,
    ) -> None:
        self.folder = folder
        self.manifest = manifest
        self.wanted = wanted
        self._stock = stock
        self._labeller = labeller
        self._workers = workers
        decisive = {k: v for k, v in manifest.settings.items() if k not in UNCOMPARED_SETTINGS}
        facts = json.dumps([decisive, manifest.settings["inputs"]], sort_keys=True)
        self._run_hash = hashlib.sha256(facts.encode()).hexdigest()[:12]
        """A hash of the settings and objects. It names the journal and starts each scene's id."""
        self._journal = Journal(folder / JOURNAL / self._run_hash)
        self.bar = progress_bar(desc="labelling scenes", total=wanted, initial=len(self))

    def __len__(self) -> int:
        """Returns the number of scenes that are stored."""
        return sum(part.scenes for part in self.manifest.parts)

    def remaining(self) -> Iterator[int]:
        """Yields the next shard's number while scenes are lacking. Call `advance` after each."""
        while len(self) < self.wanted:
            yield len(self.manifest.parts)

    def advance(self) -> dict[str, Any]:
        """Writes the next shard, and returns its figures."""
        numbers = range(len(self), min(len(self) + SCENES_PER_SHARD, self.wanted))
        draws = self._stock.draws(LABELLED, numbers)
        scenes = list(map(self._scene, draws, self._labelled(draws)))
        chance = np.concatenate([scene.chance for scene in scenes])
        stats = {
            "bodies": sum(len(scene.objects) for scene in scenes),
            "grasps": len(chance),
            "mean_chance": float(chance.sum() / max(len(chance), 1)),
        }
        self.manifest.settings["scenes"] = numbers.stop
        header = header_of(self._labeller.setup, self.manifest.settings)
        write_shard(self.folder, self.manifest, header, scenes=scenes, stats=stats)
        self.manifest.write(self.folder)
        Journal(self.folder / JOURNAL).clear()
        return stats

    def report(self) -> Path:
        from ..pages import write_report  # Workers need no Matplotlib.

        return write_report(self.folder)

    def _labelled(self, draws: list[Draw]) -> list[Entry]:
        """Returns each scene's labels, from the journal or else from the workers."""
        done = {d.number: entry for d in draws if (entry := self._journal.get(str(d.number)))}
        todo = [draw for draw in draws if draw.number not in done]
        self.bar.update(len(done))
        for i, result in self._workers(self._labeller, todo):
            if isinstance(result, Failure):
                raise BuildError(f"scene {todo[i].number} cannot be labelled: {result.reason}")
            self._journal.put(str(todo[i].number), result)
            done[todo[i].number] = result
            self.bar.update()
        return [done[draw.number] for draw in draws]

    def _scene(self, draw: Draw, entry: Entry) -> LabelledScene:
        objects = tuple(self._stock.prepared[row] for row in entry.pop("rows"))
        id_ = f"{self._run_hash}-{draw.number}"
        return LabelledScene(
            id=id_, kind=draw.layout.kind, objects=objects, seed=draw.seed, **entry
        )


def _unlabelled(o: BenchObject) -> GraspObject:
    """Loads an object without its grasps, and gives it its reconciled split."""
    return replace(o.load(), split=o.split).unlabelled()
