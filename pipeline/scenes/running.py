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
from ..evaluate.picking import Entry
from ..evaluate.records import header_of
from ..runtime.folder import check_whole, locked, manifest_at
from ..runtime.isolation import Failure
from ..runtime.journal import JOURNAL, Journal
from ..runtime.progress import progress_bar
from ..runtime.versions import current_versions
from ..runtime.workers import Workers, open_workers
from .labelling import Labeller

SCENES_A_SHARD = 200
MAY_CHANGE = "scenes", "sets", "inputs", "units", "scale", "align", "parts_table"
"""Of what a set records. `inputs`, the hash of its objects, vouches for those after the first."""


@dataclass(frozen=True)
class Request:
    found: Found
    settings: ScenesSettings

    def fingerprint(self, inputs: str = "") -> Fingerprint:
        """It names no folder of this machine's."""
        own, s = Fingerprint.of(self.settings), self.settings.bodies
        sets = [
            Path(path).absolute().name
            for name, held in self.found.items()
            for path in (held if name == LOOSE and isinstance(held, list) else [name])
        ]
        table = s.parts_table and Path(s.parts_table).name
        reading = {"units": s.units, "scale": s.scale, "align": s.align, "parts_table": table}
        values = own.values | reading | {"method": "scenes", "sets": sets, "inputs": inputs}
        return Fingerprint(values, own.implied, ["scenes", "workers", "scheduler", "sweep_timeout"])


def request(sets: Name | Sequence[Name], **values: Any) -> Request:
    """Check what `scenes` is asked to do, before any work. `values` are its settings."""
    own = given(values)
    values = with_protocol(FOR_SCENES | own, AS_VGN)
    found = find_sets(sets)
    settings = validated(ScenesSettings, stored_physics(found, values) | values)
    settings = in_effect("scenes", settings, own, FOR_SCENES, reads_meshes=has_mesh_files(found))
    asked = Request(found, settings)
    manifest_at(settings.run.folder, asked.fingerprint(), MAY_CHANGE)
    return asked


def make_scenes(asked: Request) -> Path:
    """Returns the report's path."""
    with open_writer(asked) as writer:
        for _ in writer.remaining():
            writer.advance()
        return writer.report()


@contextmanager
def open_writer(asked: Request) -> Iterator["SceneWriter"]:
    s, folder = asked.settings, asked.settings.run.folder
    with open_workers(s.run) as workers:
        objects = load_objects(asked.found, s.bodies, s.physics, workers, s.layout.split)
        setup, layout = table_setup(s), layout_of(s.layout)
        assert layout
        objects = [replace(o, load=partial(_unlabelled, o)) for o in objects]
        stock = Stock(objects, layout, s.physics.seed, workers)
        stock.draws(LABELLED, range(min(s.layout.scenes, SCENES_A_SHARD)))  # This may refuse.

        inputs = hashlib.sha256(repr([(o.id, o.split) for o in objects]).encode()).hexdigest()
        with locked(folder):
            fingerprint = asked.fingerprint(inputs)
            manifest = manifest_at(folder, fingerprint, MAY_CHANGE)
            if manifest.parts and manifest.settings["inputs"] != inputs:
                raise BuildError(f"{folder} holds scenes of other objects: choose another --out")
            check_whole(folder, manifest)
            if not manifest.parts:
                manifest = Manifest(fingerprint.values, current_versions())
                manifest.write(folder)
            labeller = Labeller(setup, motion_of(s.layout), trials_of(s.physics))
            writer = SceneWriter(folder, manifest, s.layout.scenes, stock, labeller, workers)
            with writer.bar:
                yield writer


class SceneWriter:
    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        wanted: int,
        stock: Stock,
        labeller: Labeller,
        workers: Workers,
    ) -> None:
        self.folder, self.manifest, self.wanted = folder, manifest, wanted
        self._stock, self._labeller, self._workers = stock, labeller, workers
        decisive = {k: v for k, v in manifest.settings.items() if k not in MAY_CHANGE}
        facts = json.dumps([decisive, manifest.settings["inputs"]], sort_keys=True)
        self._name = hashlib.sha256(facts.encode()).hexdigest()[:12]
        self._journal = Journal(folder / JOURNAL / self._name)
        self.bar = progress_bar(desc="labelling scenes", total=wanted, initial=len(self))

    def __len__(self) -> int:
        return sum(part.scenes for part in self.manifest.parts)

    def remaining(self) -> Iterator[int]:
        """The number of each shard that is to be written."""
        while len(self) < self.wanted:
            yield len(self.manifest.parts)

    def advance(self) -> dict[str, Any]:
        """Write the next shard, and return its figures."""
        numbers = range(len(self), min(len(self) + SCENES_A_SHARD, self.wanted))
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
        id_ = f"{self._name}-{draw.number}"
        return LabelledScene(
            id=id_, kind=draw.layout.kind, objects=objects, seed=draw.seed, **entry
        )


def _unlabelled(o: BenchObject) -> GraspObject:
    return replace(o.load(), split=o.split).unlabelled()
