"""Stores a benchmark: `bench.json` says what was run, and `picks.npz` what came of it."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from grasp_data import GraspObject
from grasp_data.files import write_csv
from grasp_data.picks import Picks
from grasp_data.writer import offsets_of
from grasp_sim import Scene, Setup
from grasp_sim.protocol import Motion

from ..config.bench import BenchSettings
from ..config.sources import validated
from ..errors import BuildError
from ..planners.sensor import MESH, Cameras, Sensor, eyes_asked
from ..runtime.arrays import StoredArrays, stream_arrays
from ..runtime.records import RunRecord
from .clearing import Round
from .objects import BenchObject
from .protocol import cameras_of, motion_of, table_setup

RECORD = RunRecord("bench", 2)
"""Reads and writes `bench.json`, whose format is now at version 2."""
ARRAYS = "picks.npz"
"""The file of all the picks and bodies. It is written last, so it marks a finished benchmark."""
TABLE = "picks.csv"
"""The file with a row for each pick, for a spreadsheet."""
_OBJECT_COLUMNS = "id", "name", "set", "difficulty", "split"
"""The fields of a `BenchObject` that are stored as columns."""
_BODY_FIELDS = "vertices", "faces", "mass", "inertia", "friction"
"""The fields of a `GraspObject` that are stored, so that its picks can be run again."""

Arrays = dict[str, Any]


class Target(NamedTuple):
    """The object that an attempt in clutter lifted or was aimed at."""

    name: str
    mass: float
    liftable: bool | None
    """Whether some grasp lifts it when it lies alone on the table. Older results do not say."""


@dataclass(frozen=True, eq=False)
class Bench:
    """A finished benchmark."""

    folder: Path
    settings: dict[str, Any]
    objects: list[BenchObject]
    picks: dict[str, list[Picks]]
    """Each planner's picks, in a group for each of the `objects`, or in clutter for each scene."""
    rounds: dict[str, list[Round]] = field(default_factory=dict)
    """Each planner's record of each scene of clutter. It is empty if the objects lay alone.

    In clutter, a pick's pose is in the table frame.
    """
    trained_on: dict[str, int | None] = field(default_factory=dict)
    """How many of the `used` objects each planner's weights were trained on, if that is known."""
    trained_objects: dict[str, list[str]] = field(default_factory=dict)
    """The names of those objects. Older results have only their number."""

    @cached_property
    def options(self) -> BenchSettings:
        """The settings, with a default for each that an older benchmark did not have."""
        known = BenchSettings.flat_fields()
        return validated(BenchSettings, {k: v for k, v in self.settings.items() if k in known})

    @property
    def setup(self) -> Setup:
        return table_setup(self.options)

    @property
    def cameras(self) -> Cameras:
        return cameras_of(self.options)

    @property
    def motion(self) -> Motion:
        return motion_of(self.options.layout)

    @property
    def sets(self) -> list[str]:
        return list(dict.fromkeys(o.set for o in self.objects))

    @cached_property
    def used(self) -> list[BenchObject]:
        """The objects that took part. In clutter, those that are in no scene are left out."""
        if not self.rounds:
            return self.objects
        rows = {
            int(i) for rounds in self.rounds.values() for round_ in rounds for i in round_.objects
        }
        return [self.objects[row] for row in sorted(rows)]

    def target_of(self, planner: str, index: int, number: int) -> Target | None:
        """Returns the object of attempt `number` in scene `index`, or None if it had no target."""
        round_ = self.rounds[planner][index]
        body = round_.target[number]
        if body < 0:
            return None
        o = self.objects[round_.objects[body]]
        liftable = None if round_.liftable is None else bool(round_.liftable[body])
        return Target(o.name, float(o.load().mass), liftable)

    def of(self, planner: str, set_name: str | None = None) -> list[Picks]:
        """Returns a planner's picks of each object, in one set or in all.

        In clutter `set_name` must be None, since a scene belongs to no one set.
        """
        if set_name is None:
            return self.picks[planner]
        pairs = zip(self.objects, self.picks[planner], strict=True)
        return [picks for o, picks in pairs if o.set == set_name]

    def scene(self, planner: str, index: int, number: int) -> Scene:
        """Returns the scene of object or round `index`, as it was before pick `number`."""
        if not self.rounds:
            placement = self.picks[planner][index].placement[number]
            return Scene.of(self.objects[index].body, placement)
        round_ = self.rounds[planner][index]
        left = np.flatnonzero(np.isfinite(round_.poses[number, :, 0, 0]))
        bodies = tuple(self.objects[round_.objects[i]].body.scaled(round_.scales[i]) for i in left)
        return Scene(
            bodies, round_.poses[number, left], walls=tuple(map(tuple, round_.walls.tolist()))
        )

    def sensor(self, planner: str, index: int, number: int) -> Sensor:
        """Returns a sensor that answers that pick's `views` as they were answered then."""
        seed = int(self.picks[planner][index].seed[number])
        return Sensor(self.scene(planner, index, number), seed, self.cameras)

    def read_mesh(self, planner: str) -> bool:
        """Says whether a planner ever read the true surface, which no camera gives."""
        return any(MESH in questions for questions in self._questions(planner))

    def most_views(self, planner: str) -> int:
        """Returns the most camera positions from which a planner looked for one pick."""
        return max(eyes_asked(questions, self.cameras) for questions in self._questions(planner))

    def save(self) -> None:
        """Writes `picks.csv` and then `picks.npz`."""
        arrays: Arrays = {"planners": list(self.picks)}
        arrays |= {
            f"objects/{key}": [getattr(o, key) for o in self.objects] for key in _OBJECT_COLUMNS
        }
        arrays |= _concatenated("picks", [vars(p) for row in self.picks.values() for p in row])
        # Few picks differ in their views, so each distinct text is stored once.
        texts, numbers = np.unique(arrays["picks/views"], return_inverse=True)
        arrays |= {"views": texts.astype(str), "picks/views": numbers}
        rounds = [
            vars(round_) | {"poses": round_.poses.reshape(-1, 4, 4)}
            for row in self.rounds.values()
            for round_ in row
        ]
        arrays |= _concatenated("rounds", rounds) if rounds else {}
        rows = list(self._attempt_rows() if self.rounds else self._placement_rows())
        write_csv(self.folder / TABLE, rows[0], (row.values() for row in rows))
        bodies = (_body_arrays(i, o.load()).items() for i, o in enumerate(self.objects))
        stream_arrays(self.folder / ARRAYS, chain(arrays.items(), chain.from_iterable(bodies)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads a finished benchmark. Its objects' surfaces stay on the disk until needed."""
        record = RECORD.read(folder)
        if not (folder / ARRAYS).is_file():
            raise BuildError(f"the benchmark in {folder} is not finished: run its command again")
        stored = StoredArrays(folder / ARRAYS)
        arrays = {name: stored[name] for name in stored.names if not name.startswith("bodies/")}
        arrays["picks/views"] = arrays["views"].astype(object)[arrays["picks/views"]]
        if record["format_version"] == 1:
            arrays = _upgraded(arrays)
        columns = zip(*(arrays[f"objects/{key}"].tolist() for key in _OBJECT_COLUMNS), strict=True)
        read = lru_cache(256)(partial(_read_body, stored, frozenset(stored.names)))
        objects = [
            BenchObject(id_, name, set_, partial(read, i, id_), difficulty, split=split)
            for i, (id_, name, set_, difficulty, split) in enumerate(columns)
        ]
        planners = arrays["planners"].tolist()
        picks = [Picks.from_arrays(own) for own in _split_records("picks", arrays)]
        rounds = list(map(_round_from, _split_records("rounds", arrays)))
        trained_on = {name: own["trained_on"] for name, own in record.get("results", {}).items()}
        return cls(
            folder=folder,
            settings=stored_settings(record),
            objects=objects,
            picks=_by_planner(picks, planners),
            rounds=_by_planner(rounds, planners),
            trained_on=trained_on,
            trained_objects=record.get("trained_objects", {}),
        )

    def _questions(self, planner: str) -> set[str]:
        """Returns each distinct record of what a planner asked its sensor in a pick."""
        return {questions for picks in self.picks[planner] for questions in picks.views}

    def _placement_rows(self) -> Iterator[dict[str, Any]]:
        """Yields the rows of `picks.csv` for objects that were picked alone."""
        masses = [o.load().mass for o in self.objects]
        for planner, row in self.picks.items():
            for o, mass, picks in zip(self.objects, masses, row, strict=True):
                for i, result in enumerate(picks.result):
                    yield {
                        "object": o.name,
                        "placement": i,
                        "result": result,
                        "solvable": int(picks.solvable[i]),
                        "visible": int(picks.visible[i]),
                        **_common_cells(picks, i),
                        "planner": planner,
                        "set": o.set,
                        "id": o.id,
                        "chance": round(picks.chance[i], 3),
                        "collides": int(picks.collides[i]),
                        "split": o.split,
                        "mass": mass,
                    }

    def _attempt_rows(self) -> Iterator[dict[str, Any]]:
        """Yields the rows of `picks.csv` for scenes of clutter."""
        for planner, row in self.picks.items():
            for number, (picks, round_) in enumerate(zip(row, self.rounds[planner], strict=True)):
                for i, result in enumerate(picks.result):
                    target = self.target_of(planner, number, i)
                    yield {
                        "scene": number,
                        "attempt": i,
                        "result": result,
                        **_common_cells(picks, i),
                        "collides": int(picks.collides[i]),
                        "present": np.isfinite(round_.poses[i, :, 0, 0]).sum(),
                        "object": target.name if target else "",
                        "mass": target.mass if target else "",
                        "lost": round_.lost[i],
                        "planner": planner,
                        "liftable": int(bool(target.liftable)) if target else "",
                    }


def stored_settings(record: dict[str, Any]) -> dict[str, Any]:
    """Returns a record's settings, with the protocol and the choice that older ones left unsaid."""
    settings = record["settings"] | {"protocol": "table"}
    if settings.get("choice") or settings.get("physics") == "vgn":
        return settings
    alone = settings.get("scene", "single") == "single"
    return settings | {"choice": "free" if alone else "best"}


def _round_from(arrays: Arrays) -> Round:
    """Rebuilds a stored round. An older one knows an attempt's target only if it was lifted."""
    poses = arrays["poses"].reshape(-1, len(arrays["objects"]), 4, 4)
    return Round(**{"target": arrays["taken"]} | arrays | {"poses": poses})


def compact(picks: Picks) -> Picks:
    """Makes picks with equal `views` share one string, since that text is most of their memory."""
    return replace(picks, views=np.array(list(map(sys.intern, picks.views.tolist())), object))


def _common_cells(picks: Picks, i: int) -> dict[str, Any]:
    """Returns the cells of pick `i` that `picks.csv` has both for lone objects and for clutter."""
    score = float(f"{picks.score[i]:.6g}") if picks.offered[i] else ""
    return {"outcome": picks.outcome[i], "score": score, "offered": picks.offered[i]}


def _concatenated(group: str, records: Sequence[Arrays]) -> Arrays:
    """Joins each field's rows end to end, with offsets that say where each record starts."""
    arrays: Arrays = {}
    for name in records[0]:
        runs = [record[name] for record in records]
        arrays |= {
            f"{group}/{name}": np.concatenate(runs),
            f"offsets/{group}/{name}": offsets_of(runs),
        }
    return arrays


def _split_records(group: str, arrays: Arrays) -> list[Arrays]:
    """Undoes `_concatenated`, and returns the records of one group."""
    runs = {
        path.removeprefix(f"{group}/"): np.split(values, arrays[f"offsets/{path}"][1:-1])
        for path, values in arrays.items()
        if path.startswith(f"{group}/")
    }
    return [dict(zip(runs, record, strict=True)) for record in zip(*runs.values(), strict=True)]


def _by_planner(records: list[Any], planners: list[str]) -> dict[str, list[Any]]:
    """Divides the records, which are stored planner after planner, equally among the planners."""
    count = len(records) // len(planners)
    return {name: records[i * count : (i + 1) * count] for i, name in enumerate(planners) if count}


def _upgraded(old: Arrays) -> Arrays:
    """Converts the arrays of a result in version 1.

    That had no splits, and its picks had the shape (planners, objects, placements).
    """
    picks = {path.removeprefix("picks/"): a for path, a in old.items() if path.startswith("picks/")}
    places = np.ndindex(picks["outcome"].shape[:2])
    joined = _concatenated(
        "picks", [{name: a[place] for name, a in picks.items()} for place in places]
    )
    return old | joined | {"objects/split": np.full(len(old["objects/id"]), "")}


def _body_arrays(number: int, o: GraspObject) -> Arrays:
    """Returns the arrays that store one object's body, by their paths in `picks.npz`."""
    arrays = {name: getattr(o, name) for name in _BODY_FIELDS}
    arrays["pieces"] = np.vstack([np.empty((0, 3)), *o.pieces])
    arrays["piece_offsets"] = offsets_of(o.pieces)
    return {f"bodies/{number}/{name}": values for name, values in arrays.items()}


def _read_body(stored: StoredArrays, names: frozenset[str], number: int, id_: str) -> GraspObject:
    """Undoes `_body_arrays`. A field that an older result lacks is NaN, or has no pieces."""

    def read(name: str, missing: Any = None) -> NDArray[Any]:
        path = f"bodies/{number}/{name}"
        return stored[path][()] if path in names else missing

    offsets = read("piece_offsets", [0])
    corners = read("pieces")
    pieces = tuple(corners[start:stop] for start, stop in pairwise(offsets))
    own: Arrays = {name: read(name, np.nan) for name in _BODY_FIELDS}
    return GraspObject(id=id_, family=id_, split="", pieces=pieces, **own)
