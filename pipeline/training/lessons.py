"""Reads any set's scenes as a trainer's samples."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self, overload

import numpy as np

from grasp_data import Selection
from grasp_data.scenes import is_sure
from grasp_sim import Gripper

from ..evaluate.replays import stored_scene
from ..planners.samples import TrainingSample
from ..planners.sensor import Cameras
from ..runtime.arrays import save_arrays

ARRAYS = "pose", "chance", "simulated", "sure", "collides", "width", "source"
"""The fields of a `TrainingSample` that have a row for each grasp."""


@dataclass(frozen=True, eq=False)
class Lessons(Sequence[TrainingSample]):
    """The scenes of a `Selection`, each read when it is asked for."""

    selection: Selection
    gripper: Gripper
    numbers: Sequence[int]
    """The numbers of its scenes in the selection."""
    confident_only: bool = False
    """Whether to leave out the grasps whose chances are far from both 0 and 1."""

    @classmethod
    def of(cls, selection: Selection, gripper: Gripper, confident_only: bool = False) -> Self:
        """Takes every scene of the selection."""
        return cls(selection, gripper, range(len(selection.scenes)), confident_only)

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, index: int) -> TrainingSample: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> TrainingSample | Self:
        if isinstance(index, slice):
            return replace(self, numbers=self.numbers[index])
        scene = self.selection.scenes[self.numbers[index]]
        if self.confident_only:
            scene = scene.with_grasps(is_sure(scene.chance))
        views = json.loads(scene.views or "{}")
        cameras = Cameras(**views["cameras"]) if views else None
        labels = {name: getattr(scene, name) for name in ARRAYS if name != "sure"}
        labels["sure"] = scene.simulated | (scene.target < 0)
        world = stored_scene(scene)
        asked = views.get("asked", ())
        return TrainingSample(world, self.gripper, cameras, asked, int(scene.seed), **labels)


def views_text(cameras: Cameras, asked: Iterable[str]) -> str:
    """Returns the JSON in which a scene stores its cameras, and the views that were asked for."""
    return json.dumps({"cameras": asdict(cameras), "asked": list(asked)})


def export(lessons: Sequence[TrainingSample], folder: Path) -> None:
    """Writes each new sample as an `.npz` file, with the views that its planner asked for."""
    for number in range(len(lessons)):
        if (path := folder / f"{number:07d}.npz").exists():
            continue
        lesson = lessons[number]
        sensor = lesson.sensor()
        arrays = {name: getattr(lesson, name) for name in (*ARRAYS, "mass")}
        for i, question in enumerate(lesson.asked):
            arrays |= {f"views/{i}/{name}": a for name, a in sensor.answer(question).items()}
        arrays |= sensor.facts(lesson.gripper, None) | sensor.mesh()
        save_arrays(path, arrays | {"questions": np.array(lesson.asked, str)})
