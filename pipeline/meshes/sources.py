"""Tracks which file gave each object of a set, so that labelling a file again loses nothing."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from grasp_data import GraspObject
from grasp_data.splits import SPLITS, shared_splits, split_of

from ..config.bodies import MeshSettings
from ..errors import BuildError, warn
from ..evaluate.simulation import id_of
from ..wording import count
from .objects import MeshObject

MAX_LISTED_FILES = 10
"""A refusal describes this many of the files that would lose their labels, and counts the rest."""
SAME_SURFACE_METRES = 1e-6
"""Two surfaces are the same if their vertices agree to within this many metres."""


@dataclass(frozen=True)
class SourceFile:
    """A manifest's record of one file. Sets are handed on, so it tells nothing of the machine."""

    name: str
    id: str
    """The id of the object that the file gave."""
    transform: list[list[float]]
    """The transform from that object's frame to the file's coordinates."""
    up: list[float]
    places: list[str]
    """Hashes of its absolute path, and of its path from the set.

    Either one identifies the file, so the set may be moved alone or along with its files.
    """
    flags: dict[str, Any]
    """The values of `units`, `scale` and `align` that the user gave for the file, if any."""
    row: dict[str, Any]
    """What a parts table must say of it, to make the same object again."""


class LabelledSet:
    """The objects of a set and the files that gave them, as a run of `label` adds to them."""

    def __init__(
        self,
        folder: Path,
        objects: Iterable[GraspObject],
        recorded: Iterable[Mapping[str, Any]],
        settings: MeshSettings,
    ) -> None:
        self.folder = folder
        self.objects = {o.id: o for o in objects}
        self.files = [SourceFile(**entry) for entry in recorded]
        self.flags = settings.model_dump(include={"scale", "align"}, exclude_defaults=True)
        if settings.has_units:
            self.flags["units"] = settings.units

    def recorded(self) -> list[dict[str, Any]]:
        """Returns the files' records, as the manifest stores them."""
        return [asdict(file) for file in self.files]

    def lacking(self, parts: Sequence[MeshObject]) -> list[MeshObject]:
        """Finds the first part of each object that the set does not have."""
        firsts: dict[str, MeshObject] = {}
        for part in parts:
            firsts.setdefault(id_of(part.solid), part)
        return [part for id_, part in firsts.items() if id_ not in self.objects]

    def check_nothing_is_lost(self, parts: Sequence[MeshObject]) -> None:
        """Refuses the parts if adding them would take labels or a licence from the set."""
        losses = [loss for part in parts if (loss := self._loss_to(part))]
        if not losses:
            return
        lines = [f"{self.folder} has other labels of {count(len(losses), 'file')}:"]
        lines += [f"  {loss}" for loss in losses[:MAX_LISTED_FILES]]
        if len(losses) > MAX_LISTED_FILES:
            lines.append(f"  and {len(losses) - MAX_LISTED_FILES:,} more")
        lines.append(
            "Nothing was changed. To keep those labels, give the same files, --parts-table and "
            "flags as before, or another --out. To replace them, add --replace"
        )
        raise BuildError("\n".join(lines))

    def add(
        self, parts: Sequence[MeshObject], swept: Iterable[GraspObject]
    ) -> dict[Path, GraspObject]:
        """Enters the parts in place of their earlier selves, and returns their objects.

        A part whose object is neither in the set nor among the `swept` is passed over.
        """
        available = self.objects | {o.id: o for o in swept}
        entered = {}
        for part in parts:
            file = self._record_of(part)
            if file.id not in available:
                continue
            if loss := self._loss_to(part):
                warn(f"replacing {loss}")
            self._enter(file, available[file.id])
            entered[part.path] = file.id
        self._follow_files()
        return {path: self.objects[id_] for path, id_ in entered.items()}

    def _record_of(self, part: MeshObject) -> SourceFile:
        return SourceFile(
            name=part.source.file,
            id=id_of(part.solid),
            transform=part.source.transform.tolist(),
            up=part.source.up.tolist(),
            places=_places(part.path, self.folder),
            flags=self.flags,
            row={key: value for key, value in asdict(part.facts).items() if value},
        )

    def _earlier(self, file: SourceFile) -> list[SourceFile]:
        """Finds the set's records of the same file, of which there is one for each `--scale`."""
        places = set(file.places)
        return [old for old in self.files if not places.isdisjoint(old.places)]

    def _superseded(self, file: SourceFile) -> SourceFile | None:
        """Finds the record whose place this one would take."""
        earlier = self._earlier(file)
        same_object = [old for old in earlier if old.id == file.id]
        same_scale = [old for old in earlier if old.flags.get("scale") == file.flags.get("scale")]
        return next(iter(same_object + same_scale), None)

    def _loss_to(self, part: MeshObject) -> str | None:
        """Says how the part differs from its earlier self, if entering it would lose anything."""
        new = self._record_of(part)
        old = self._superseded(new)
        if old is None:
            return None
        loses_licence = "licence" in old.row and "licence" not in new.row
        if old.id == new.id and not loses_licence:
            return None
        differences = _differences(old, new, self.objects[old.id], part)
        return f"{new.name} (object {old.id}): {'; '.join(differences)}"

    def _enter(self, file: SourceFile, o: GraspObject) -> None:
        """Records a file and its object. One that was labelled before keeps family and split."""
        o = self.objects.setdefault(file.id, o)
        if earlier := self._earlier(file):
            relative = self.objects[earlier[0].id]
            split = _own_split(earlier, relative)
            if split != split_of(*o.surface()):
                file = replace(file, row={"split": split} | file.row)
            if all(other.id != o.id for other in self.files):
                self.objects[o.id] = replace(o, family=relative.family)
        if old := self._superseded(file):
            self.files[self.files.index(old)] = file
        else:
            self.files.append(file)

    def _follow_files(self) -> None:
        """Gives each object the names and facts of its files, and drops those with no file."""
        files = defaultdict(list)
        for file in self.files:
            files[file.id].append(file)
        objects = [_with_facts_of(files[o.id], o) for o in self.objects.values() if files[o.id]]
        self.objects = {}
        for o, split in zip(objects, shared_splits(objects), strict=True):
            self.objects[o.id] = replace(o, split=split)
            for file in files[o.id]:
                if file.row.get("split", split) != split:
                    warn(f"{file.name} is put in {split}, since a near-copy of it is there")


def _differences(
    old: SourceFile, new: SourceFile, stored: GraspObject, part: MeshObject
) -> list[str]:
    """Describes what has changed between a file's stored object and the part that it gives now."""
    before = _described(old, stored.vertices, stored.mass)
    now = _described(new, part.solid.body.vertices, part.solid.mass)
    differences = [
        f"its {fact} was {before[fact]}, and is now {now[fact]}"
        for fact in before
        if before[fact] != now[fact]
    ]
    vertices = part.solid.body.vertices
    same_surface = vertices.shape == stored.vertices.shape and np.allclose(
        vertices, stored.vertices, rtol=0, atol=SAME_SURFACE_METRES
    )
    read_alike = all(before[fact] == now[fact] for fact in ("unit", "alignment"))
    if read_alike and not same_surface:
        differences.insert(0, "its shape or its centre of mass has changed")
    return differences or ["its mass or its inertia has changed slightly"]


def _described(file: SourceFile, vertices: np.ndarray, mass: float) -> dict[str, str]:
    """Puts in words the facts in which two labellings of one file can differ."""
    return {
        "unit": file.row.get("units", file.flags.get("units", "m")),
        "alignment": "on" if file.flags.get("align") else "off",
        "length": f"{np.ptp(vertices, axis=0).max() * 1e3:.4g} mm",
        "mass": f"{mass * 1e3:.4g} g",
        "friction": str(file.row.get("friction", "not given")),
        "licence": file.row.get("licence", "not given"),
    }


def _with_facts_of(files: list[SourceFile], o: GraspObject) -> GraspObject:
    """Gives an object the names, licences and split of its files, and the frame of the first."""
    assert o.source
    first = files[0]
    source = replace(
        o.source, file=first.name, transform=np.array(first.transform), up=np.array(first.up)
    )
    names = tuple(dict.fromkeys(file.name for file in files))
    licences = dict.fromkeys(file.row["licence"] for file in files if "licence" in file.row)
    licence = " AND ".join(licences)
    return replace(o, source=source, names=names, licence=licence, split=_own_split(files, o))


def _own_split(files: list[SourceFile], o: GraspObject) -> str:
    """Returns the most held-out split that the files' rows give, or else the shape's own."""
    given = [file.row["split"] for file in files if "split" in file.row]
    return max(given, key=SPLITS.index) if given else split_of(*o.surface())


def _places(path: Path, folder: Path) -> list[str]:
    places = path.resolve(), os.path.relpath(path.resolve(), folder.resolve())
    return [hashlib.sha256(os.fsencode(place)).hexdigest()[:16] for place in places]
