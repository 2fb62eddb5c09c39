"""What the exporters share."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Protocol

from grasp_data.errors import DataError
from grasp_data.mesh import Bools, Floats, triangles_text
from grasp_data.records import GraspObject
from grasp_data.scenes import LabelledScene, is_sure
from grasp_data.selection import Selection


class Judge(Protocol):
    """A simulator with the set's gripper and physics."""

    def kept(self, o: GraspObject) -> Bools:
        """Says whether each of the object's own M grasps keeps it."""

    def lifts(self, scene: LabelledScene, poses: Floats, friction: float | None = None) -> Floats:
        """Returns (K,) the width at which each grasp lifts a body, or NaN if it collides or fails.

        A `friction` replaces that of the pads.
        """


Cutter = Callable[[Sequence[GraspObject]], Sequence[GraspObject]]
"""Returns the objects with convex `pieces` that are fine enough to grasp, and their error."""


@dataclass(frozen=True)
class Export:
    """What an exporter is given."""

    selection: Selection
    confident_only: bool
    warn: Callable[[str], None]
    simulator: Judge | None
    cutter: Cutter | None

    @property
    def judge(self) -> Judge:
        """The function that simulates grasps. Reading it raises if none was given."""
        if not self.simulator:
            raise DataError("this export has to simulate grasps: run `hardgrasp export`")
        return self.simulator

    @property
    def cut(self) -> Cutter:
        """The function that cuts convex pieces. Reading it raises if none was given."""
        if not self.cutter:
            raise DataError("this export has to cut convex pieces: run `hardgrasp export`")
        return self.cutter

    def refuse_scenes(self) -> None:
        """Raises `DataError` if the selection has stored scenes."""
        if len(self.selection.scene_places):
            raise DataError("this format has no scenes: export those as vgn or graspnet")

    def named(self) -> Iterator[tuple[str, GraspObject]]:
        """Yields each object with its antipodal grasps, which others' formats expect, and a name.

        A labelled mesh goes by its file's name, made safe and unique, and any other by its id.
        """
        taken = Counter[str]()
        for o in map(GraspObject.antipodal, self.selection):
            name = re.sub(r"[^\w-]+", "_", source_stem(o))[:60].strip("_-") or o.id
            if taken[_folded(name)]:
                name = f"{name}-{o.id}"
            key = _folded(name)
            taken[key] += 1
            yield f"{name}-{taken[key]}" if taken[key] > 1 else name, o

    def graspable(self, *, or_scenes: bool = False) -> Iterator[tuple[str, GraspObject]]:
        """Yields the named objects that have grasps, since others' loaders crash on the rest.

        Stored scenes are refused, unless `or_scenes` says that the format takes them too.
        """
        if not or_scenes:
            self.refuse_scenes()
        found = bool(len(self.selection.scene_places))
        for (name, whole), pose_count in zip(
            self.named(), self.selection.resting_counts(), strict=True
        ):
            o = whole.with_grasps(whole.confident) if self.confident_only else whole
            if len(o.pose):
                found = True
                yield name, o
            elif pose_count:
                kind = "confident grasp" if len(whole.pose) else "grasp"
                self.warn(f"{o.title} is left out: it has no {kind}")
        if not found:
            raise DataError("no object is left to export: none has a grasp")

    def stored_scenes(self) -> Iterator[LabelledScene]:
        """Yields each stored scene, without its doubtful grasps if `confident_only` is set."""
        for scene in map(self.selection.stored_scene, range(len(self.selection.scene_places))):
            yield scene.with_grasps(is_sure(scene.chance)) if self.confident_only else scene

    def kept(self, o: GraspObject) -> Bools:
        """Says whether each grasp is kept, by simulating it again if the set does not store that.

        `steady` cannot stand in for it, since many a grasp that is not steady is kept.
        """
        return self.judge.kept(o) if o.kept is None else o.kept


def source_stem(o: GraspObject) -> str:
    """Returns the name of a labelled mesh's file, or nothing. Its path may have either slash."""
    return PureWindowsPath(o.source.file).stem if o.source else ""


def _folded(name: str) -> str:
    """Returns a key that two names share if a disk or ACRONYM's naming would confuse them.

    Some disks ignore case, and ACRONYM's names have no underscore.
    """
    return name.casefold().replace("_", "-")


def with_parents(path: Path) -> Path:
    """Makes the folders above a path, and returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_json(path: Path, data: object) -> None:
    """Writes data as JSON, and makes the file's folder if need be."""
    with_parents(path).write_text(json.dumps(data), "utf-8")


def write_obj(path: Path, o: GraspObject) -> None:
    """Writes an object's simulated surface as an OBJ file, in metres and in its own frame."""
    with_parents(path).write_text(triangles_text(*o.surface()), "utf-8")
