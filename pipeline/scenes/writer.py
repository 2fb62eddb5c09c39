"""Has the workers label a batch of scenes, and adds them to a set as one shard."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from grasp_data import LabelledScene
from grasp_data.manifest import Manifest
from grasp_data.writer import write_shard

from ..errors import BuildError
from ..evaluate.records import header_of
from ..evaluate.statistics import Stats
from ..runtime.cached_map import cached_map
from ..runtime.isolation import Failure
from ..runtime.journal import Journal
from ..runtime.workers import Workers
from .labelling import Labelled, SceneJob, SceneLabeller


@dataclass(frozen=True)
class SceneWriter:
    """Adds shards of scenes to a set whose lock is held."""

    folder: Path
    manifest: Manifest
    labeller: SceneLabeller
    workers: Workers
    journal: Journal
    """It keeps the scenes of each finished job, until their shard is written."""

    def add_shard(
        self,
        jobs: Mapping[str, SceneJob],
        on_scenes: Callable[[int], object] = lambda _: None,
        seconds: float = 0.0,
        **notes: Any,
    ) -> Stats:
        """Labels the jobs' scenes, writes them in the jobs' order, and returns the shard's figures.

        Args:
            jobs: Each job, under the name by which the journal and any error know it.
            on_scenes: It is called with the number of scenes of each job that ends.
            seconds: The CPU time of drawing the jobs, to which that of running them is added.
            notes: Further figures for the manifest to keep.
        """
        done = {}
        cache = _SceneCache(self.journal, jobs)
        for key, result in cached_map(self.labeller, jobs, self.workers, cache):
            if isinstance(result, Failure):
                raise BuildError(f"{key} cannot be labelled: {result.reason}")
            done[key] = result.scenes
            seconds += result.seconds
            on_scenes(len(result.scenes))

        scenes = [scene for key in jobs for scene in done[key]]
        chance = np.concatenate([scene.chance for scene in scenes])
        stats = notes | {
            "bodies": sum(len(scene.objects) for scene in scenes),
            "grasps": len(chance),
            "mean_chance": float(chance.sum() / max(len(chance), 1)),
            "seconds": seconds,
        }
        header = header_of(self.labeller.setup, self.manifest.settings)
        write_shard(self.folder, self.manifest, header, scenes=scenes, stats=stats)
        self.manifest.write(self.folder)
        self.journal.clear()
        return stats


@dataclass(frozen=True)
class _SceneCache:
    """Keeps each job's scenes in a journal. Of their objects it keeps only the ids."""

    journal: Journal
    jobs: Mapping[str, SceneJob]

    def put(self, key: str, labelled: Labelled) -> None:
        entry: dict[str, Any] = {"seconds": labelled.seconds}
        for number, scene in enumerate(labelled.scenes):
            fields = vars(scene) | {"objects": [o.id for o in scene.objects]}
            entry |= {f"{number}/{name}": value for name, value in fields.items()}
        self.journal.put(key, entry)

    def get(self, key: str) -> Labelled | None:
        entry = self.journal.get(key)
        if entry is None:
            return None
        seconds = entry.pop("seconds")
        fields_by_scene: dict[str, dict[str, Any]] = {}
        for path, value in entry.items():
            number, name = path.split("/")
            fields_by_scene.setdefault(number, {})[name] = value
        objects = {o.id: o for o in self.jobs[key].objects}
        for fields in fields_by_scene.values():
            fields["objects"] = tuple(objects[id_] for id_ in fields["objects"])
        return Labelled([LabelledScene(**fields) for fields in fields_by_scene.values()], seconds)
