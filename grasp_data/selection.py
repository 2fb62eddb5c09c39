"""Chooses distinct objects from one or more builds."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from grasp_data.build import Build, is_set
from grasp_data.errors import DataError
from grasp_data.generation import Generation
from grasp_data.mesh import Ints
from grasp_data.records import GraspObject
from grasp_data.scenes import LabelledScene
from grasp_data.shards import Shards
from grasp_data.splits import SPLITS, reconciled

Place = str | os.PathLike[str] | Generation
"""A source of objects: a set's folder or address, a generation's file, or an open generation."""
Generations = int | Iterable[int] | Literal["all"]
"""Which generations to take from each set. Negative numbers count from the last."""


class Selection:
    """A sequence of `GraspObject`, read on demand. An object that recurs counts once.

    Splits are reconciled over all the sources, so no test object has a near-copy in train.
    """

    def __init__(
        self,
        sources: Place | Iterable[Place],
        generations: Generations = -1,
        split: str | Iterable[str] | None = None,
        difficulty: tuple[float, float] | None = None,
        *,
        check: bool = False,
        mixed: bool = False,
    ) -> None:
        """Opens the sources. Each is a set to take `generations` from, or one generation's file.

        `difficulty` bounds the share of an object's grasps that fail, both ends included. With
        `check`, damage is found now, and not when a file is first read. With `mixed`, the sources'
        physics may differ.
        """
        splits = set(SPLITS if split is None else [split] if isinstance(split, str) else split)
        if not splits <= set(SPLITS):
            raise ValueError(f"split must be among {', '.join(SPLITS)}, not {split!r}")
        if difficulty and not 0 <= difficulty[0] <= difficulty[1] <= 1:
            raise ValueError(f"difficulty must be (least, most) within 0 to 1, not {difficulty}")
        places = [sources] if isinstance(sources, str | os.PathLike | Generation) else sources
        if not isinstance(generations, int | str):
            generations = list(generations)
        self.sets = [opened for place in places for opened in _open(place, generations)]
        """The generations that were opened. A sharded set counts as one."""
        if not self.sets:
            raise ValueError("there is no source, or no generation, to take objects from")
        self.files = [file for one in self.sets for file in one.parts]
        """The files of those generations, with each shard on its own."""
        self.gripper = self.sets[0].gripper
        self.physics = self.sets[0].physics
        for other in self.sets[1:]:
            _check_alike(self.sets[0], other, mixed)
        if check:
            self.check()

        # Choose the objects by split and by difficulty, and then drop repeats.
        self._split_wanted = np.array([name in splits for name in SPLITS])
        self._file_starts = np.cumsum([0, *map(len, self.files)])
        """Each file's first row, when the objects of all the files are numbered together."""
        chosen = (
            np.ones(self._file_starts[-1], np.bool_)
            if split is None
            else self._split_wanted[self._split_numbers]
        )
        if difficulty:
            failing = 1 - _stable_shares(self.files)
            chosen &= (difficulty[0] - 1e-9 <= failing) & (failing <= difficulty[1] + 1e-9)
        self._rows = np.flatnonzero(chosen)
        """The chosen objects' rows, in that numbering."""
        # One sharded set of objects has no repeats, so its files need not be opened to find any.
        if not self._sole_sharded_set or self._sole_sharded_set.scene_count:
            self._rows = self._distinct(self._rows)
        file_numbers = np.searchsorted(self._file_starts, self._rows, side="right") - 1
        self.places = np.c_[file_numbers, self._rows - self._file_starts[file_numbers]]
        """(K, 2) each object's position in `files`, and in that file."""

    @cached_property
    def ids(self) -> list[str]:
        """The id of each chosen object, in order."""
        return self.read("objects/id").tolist()

    @cached_property
    def splits(self) -> list[str]:
        """The name of each object's split, as reconciled over all the sources."""
        return [SPLITS[number] for number in self._split_numbers[self._rows].tolist()]

    @cached_property
    def scene_places(self) -> Ints:
        """(S, 2) the position in `files` of each stored scene's file, and its row in that file."""
        return self._stored_scenes[:, :2]

    @property
    def scene_splits(self) -> list[str]:
        """The split of each stored scene, which is that of its most held-out object."""
        return [SPLITS[number] for number in self._stored_scenes[:, 2]]

    @cached_property
    def scenes(self) -> "Scenes":
        """Each labelled object in each of its resting poses, and then the stored scenes."""
        return Scenes(self)

    @property
    def body_count(self) -> int:
        """The number of bodies in all the scenes that the files store, whether chosen or not."""
        return sum(map(_body_count, self.files))

    @property
    def on_table(self) -> bool:
        """Whether the first source's objects were labelled on a table, and not floating."""
        return bool(self.physics["protocol"] == "table")

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[GraspObject]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: int) -> GraspObject:
        file_number, i = self.places[index]
        with self.files[file_number] as file:
            return replace(file[int(i)], split=self.splits[index])

    def read(self, name: str) -> NDArray[Any]:
        """Returns the chosen objects' rows of an array such as "objects/mass"."""
        return self._column(name)[self._rows]

    def stable_shares(self) -> NDArray[np.float64]:
        """Returns (K,) the share of each chosen object's antipodal grasps that are stable."""
        return _stable_shares(self.files)[self._rows]

    def stored_scene(self, index: int) -> LabelledScene:
        """Reads one of the stored scenes, and gives its objects their reconciled splits."""
        file_number, i = self.scene_places[index]
        with self.files[file_number] as file:
            scene = file.scene(int(i))
        split_numbers = (
            self._split_numbers[self._file_starts[file_number] + file.ids.index(o.id)]
            for o in scene.objects
        )
        objects = (
            replace(o, split=SPLITS[s]) for o, s in zip(scene.objects, split_numbers, strict=True)
        )
        return replace(scene, objects=tuple(objects))

    def resting_counts(self) -> Ints:
        """Returns (K,) the number of resting poses in which each object was labelled.

        It is 1 for an object that floated, and 0 for one that appears only in scenes.
        """
        counts = []
        for file in self.files:
            if file.scene_count or file.physics["protocol"] != "table":
                counts.append(np.full(len(file), int(not file.scene_count)))
            else:
                with file:
                    counts.append(np.diff(file.array("objects/resting_offsets")))
        return np.concatenate(counts)[self._rows]

    def check(self) -> None:
        """Raises `DataError` if a file is damaged. This reads every byte."""
        self._column("objects/grasp_offsets")

    @cached_property
    def _sole_sharded_set(self) -> Shards | None:
        """The source, if it is the only one and is sharded.

        Its manifest can spare opening files.
        """
        first, *others = self.sets
        return first if isinstance(first, Shards) and not others else None

    @cached_property
    def _split_numbers(self) -> Ints:
        """The position in `SPLITS` of each object's split, for all the files in turn."""
        sharded = self._sole_sharded_set
        if sharded and sharded.splits_are_final:
            digits = "".join(shard.entry.splits for shard in sharded.shards)
            if len(digits) != self._file_starts[-1] or set(digits) - set("012"):
                raise DataError(f"the manifest of {sharded.path} is damaged")
            return np.array(list(digits), int)
        names = "id", "family", "split", "signature"
        columns: list[Any] = [self._column(f"objects/{name}") for name in names]
        return reconciled(*columns)

    @cached_property
    def _stored_scenes(self) -> Ints:
        """(S, 3) the file, the row and the split of each distinct scene in the wanted splits.

        Two scenes are the same if they have the same id, and their first bodies lie alike.
        """
        found: dict[tuple[str, bytes], tuple[int, int, int]] = {}
        for file_number, file in enumerate(self.files):
            if not file.scene_count:
                continue
            with file:
                starts = file.array("scenes/body_offsets")[:-1]
                body_splits = self._split_numbers[
                    self._file_starts[file_number] + file.array("bodies/object")
                ]
                split_numbers = np.maximum.reduceat(body_splits, starts)
                ids = file.array("scenes/id")
                first_placements = file.array("bodies/placements")[starts]
            for i in np.flatnonzero(self._split_wanted[split_numbers]).tolist():
                found.setdefault(
                    (ids[i], first_placements[i].tobytes()), (file_number, i, split_numbers[i])
                )
        return np.array(list(found.values()), int).reshape(-1, 3)

    def _distinct(self, rows: Ints) -> Ints:
        """Returns these rows without repeats of an object in the same resting poses.

        An object that only appears in a scene is dropped if another row has it with labels.
        """
        ids = self._column("objects/id")
        keys = [key for file in self.files for key in _labelling_keys(file)]
        first: dict[tuple[str, object], int] = {}
        for row in rows.tolist():
            first.setdefault((ids[row], keys[row]), row)
        labelled = {id_ for id_, key in first if key}
        chosen = [row for (id_, key), row in first.items() if key or id_ not in labelled]
        return np.array(chosen, int)

    def _column(self, name: str) -> NDArray[Any]:
        """Returns an array of all the files, concatenated."""
        pieces = []
        for file in self.files:
            with file:
                pieces.append(file.read(name))
        return np.concatenate(pieces)


class Scenes:
    """A sequence of `LabelledScene`, read on demand."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._singles = [(k, r) for k, n in enumerate(selection.resting_counts()) for r in range(n)]

    def __len__(self) -> int:
        return len(self._singles) + len(self._selection.scene_places)

    def __iter__(self) -> Iterator[LabelledScene]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: int) -> LabelledScene:
        index = range(len(self))[index]
        selection = self._selection
        if index >= len(self._singles):
            return selection.stored_scene(index - len(self._singles))
        k, resting = self._singles[index]
        return LabelledScene.of_object(selection[k], resting, selection.gripper)


def _open(place: Place, generations: Generations) -> list[Generation]:
    """Opens the wanted generations of one source."""
    if isinstance(place, Generation):
        return [place]
    if not is_set(place):
        return [Generation(place)]
    build = Build(place)
    if isinstance(generations, str):
        if generations != "all":
            raise ValueError(f"generations must be numbers or 'all', not {generations!r}")
        generations = range(max(len(build), 1))
    try:
        return [build[i] for i in ([generations] if isinstance(generations, int) else generations)]
    except IndexError as error:
        raise DataError(str(error)) from None


def _body_count(file: Generation) -> int:
    with file:
        return len(file.array("bodies/object")) if file.scene_count else 0


def _labelling_keys(file: Generation) -> list[object]:
    """Returns a key for each object that tells apart different labellings of the same object.

    The key is the upward directions of its resting poses, or "floating". In a scene it is None.
    """
    with file:
        if file.scene_count or file.physics["protocol"] != "table":
            return [None if file.scene_count else "floating"] * len(file)
        ups = file.array("objects/resting_poses")[:, 2, :3].round(2) + 0.0  # Not -0.0.
        return [run.tobytes() for run in np.split(ups, file.read("objects/resting_offsets")[1:-1])]


def _stable_shares(files: Iterable[Generation]) -> NDArray[np.float64]:
    """Returns the stable share of every object of the files, in their order."""
    shares = []
    for file in files:
        with file:
            shares.append(file.stable_shares())
    return np.concatenate(shares)


def _check_alike(first: Generation, other: Generation, mixed: bool) -> None:
    """Raises `DataError` if two sources differ in their gripper or, unless `mixed`, in physics."""
    ours, theirs = (one.gripper | ({} if mixed else one.physics) for one in (first, other))
    unlike = [key for key in ours if key in theirs and not np.array_equal(ours[key], theirs[key])]
    if unlike:
        raise DataError(
            f"the labels of {first.path} and {other.path} do not mean the same: they differ in "
            f"{', '.join(unlike)}"
        )
