"""Lists the objects or the scenes of a set or a benchmark, and loads one when it is looked at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grasp_data import Build, Generation
from grasp_data.builtin import resolved
from grasp_data.files import MANIFEST
from grasp_sim import Body, Scene
from grasp_sim.protocol import ROBOT, VGN_MOTION

from ..bench.figures import bodies_left, measures, on_unliftable
from ..bench.result import ARRAYS, RECORD, Bench
from ..errors import BuildError
from ..evaluate.replays import stored_body, stored_setup
from ..pages.gallery import difficulties
from ..planners.sensor import Cameras
from ..wording import count, difficulty_words, dimensions, outcome_words, percent, weight
from .grasps import Grasps, Rig, Tag, in_clutter, labelled_grasps, scene_grasps
from .listing import Contents, Failures, Listing

Place = tuple[int, int]
"""A generation, and a row of it."""


class Wanted(NamedTuple):
    """What the command line asks to be shown first."""

    name: str | None = None
    """All or part of the name or the id of an object or a scene."""
    planner: str | None = None
    number: int | None = None
    """The number of a grasp, a placement or an attempt."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One object or scene, loaded to be shown."""

    facts: list[str]
    """The lines that describe it."""
    sources: dict[str, Grasps]
    """The grasps in groups: one for each planner, and one for the labels of each resting pose."""


class Catalogue:
    """What the viewer can show of a folder. Each kind of set or benchmark has a subclass."""

    noun = "Object"
    """What its entries are called."""
    generations = 1
    """How many generations it has."""

    def listing(self, generation: int) -> Listing:
        """Returns the names and difficulties of a generation's entries, without loading them."""
        raise NotImplementedError

    def load(self, place: Place) -> Entry:
        """Reads one entry whole, with all its grasps."""
        raise NotImplementedError

    def relative(self, place: Place, older: bool) -> Place | None:
        """Finds an object's lead parent if `older`, and else its first child, if there is one."""
        return None


def open_catalogue(path: Path) -> Catalogue:
    """Opens a set or a benchmark. It returns the same catalogue until the files change."""
    path = Path(resolved(path))
    stats = [file.stat() for file in (path, path / MANIFEST, path / ARRAYS) if file.is_file()]
    return _opened(path, tuple((stat.st_ino, stat.st_ctime_ns) for stat in stats))


@lru_cache(maxsize=1)
def _opened(path: Path, _stamp: object) -> Catalogue:
    """Opens the right kind of catalogue. `_stamp` serves only as a key of the cache."""
    if RECORD.path(path).is_file():
        bench = Bench.load(path)
        return (_ClutterBenchmark if bench.rounds else _Benchmark)(bench)
    files = [Generation(path)] if path.is_file() else Build(path)
    with files[-1] as last:
        return _Scenes(last) if last.scene_count else _Set(files)


def locate(catalogue: Catalogue, wanted: Wanted) -> tuple[Place, str]:
    """Finds the wanted entry's place and the source of its grasps, or raises `BuildError`.

    With no name, it is the hardest entry of the last generation.
    """
    place = _find(catalogue, wanted.name or "", wanted.planner)
    sources = catalogue.load(place).sources
    first = max(sources, key=lambda name: wanted.number in sources[name].each)
    source = wanted.planner or first
    if source not in sources:
        raise BuildError(f"there are no picks of {source} here. Choose from: {', '.join(sources)}")
    grasps = sources[source]
    if wanted.number is not None and wanted.number not in grasps.each:
        there = f"there are {len(grasps.each)}, numbered from 0"
        raise BuildError(f"{source} has no {grasps.noun.lower()} {wanted.number}: {there}")
    return place, source


def _find(catalogue: Catalogue, name: str, planner: str | None) -> Place:
    """Finds a name in the latest generation that has it. A whole name or id beats a part of one."""
    for generation in reversed(range(catalogue.generations)):
        listing = catalogue.listing(generation).seen_by(planner)
        if rows := listing.matching(name, (0, 1)):
            whole = [i for i in rows if name in (listing.ids[i], *listing.titles[i].split(", "))]
            return generation, (whole or rows)[0]
    raise BuildError(f"no {catalogue.noun.lower()} here has the name or the id {name}")


class _Set(Catalogue):
    """A set of labelled objects. Each generation is opened when it is first needed."""

    def __init__(self, files: Build | list[Generation]) -> None:
        self.generations = len(files)
        self._source = files
        self._files: dict[int, Generation] = {}
        self._listings: dict[int, Listing] = {}

    def listing(self, generation: int) -> Listing:
        if generation not in self._listings:
            with self._file(generation) as file:
                self._listings[generation] = _listing_of(file)
        return self._listings[generation]

    def load(self, place: Place) -> Entry:
        """Reads one object, with its labelled grasps, any planner's picks, and facts to show."""
        generation, row = place
        with self._file(generation) as file:
            o = file[row]
            setup = stored_setup(file)
            has_chances = file.format_version >= 3
        body = stored_body(o)
        sources = {}
        if o.picks:
            scenes = [Scene.of(body, placement) for placement in o.picks.placement]
            planner = file.settings["planner"]
            rig = Rig(setup, Cameras(), ROBOT, has_chances)
            sources[planner] = rig.grasps(planner, o.picks, scenes, alone=True)
        facts = [
            *o.names,
            f"id {o.id}, {o.split}" + f", family {o.family}" * (not o.source),
            _size(body) + f", genome {o.genome_kind}" * bool(o.genome_kind),
            difficulty_words(self.listing(generation).difficulty[row]),
        ]
        chances = o.antipodal().chance  # The difficulty counts these grasps alone.
        if has_chances and len(chances):
            facts[-1] += f"; their mean chance is {percent(chances.mean())}"
        return Entry(facts, sources | labelled_grasps(o, setup, has_chances))

    def relative(self, place: Place, older: bool) -> Place | None:
        generation, row = place
        wanted = (self._parents(generation) if older else self.listing(generation).ids)[row]
        if not wanted:
            return None
        others = range(generation)[::-1] if older else range(generation + 1, self.generations)
        for other in others:
            column = self.listing(other).ids if older else self._parents(other)
            if wanted in column:
                return other, column.index(wanted)
        return None

    def _parents(self, generation: int) -> list[str]:
        """Returns the id of each object's lead parent, which is empty for a founder."""
        with self._file(generation) as file:
            return file.read("objects/parents")[:, 0].tolist()

    def _file(self, generation: int) -> Generation:
        if generation not in self._files:
            self._files[generation] = self._source[generation]
        return self._files[generation]


def _titles(file: Generation) -> list[str]:
    """Returns each object's file names, or its id if it has none."""
    names = np.split(file.read("objects/names"), file.read("objects/name_offsets")[1:-1])
    return [", ".join(own) or id_ for own, id_ in zip(names, file.ids, strict=True)]


def _listing_of(file: Generation) -> Listing:
    failures = {}
    if file.has("picks/outcome"):
        outcomes = np.split(file.read("picks/outcome"), file.read("objects/pick_offsets")[1:-1])
        failures[file.settings["planner"]] = _failures(outcomes)
    families = file.read("objects/family").tolist()
    return Listing(file.ids, _titles(file), families, difficulties(file), failures)


class _Scenes(Catalogue):
    """A set of labelled scenes. A scene's difficulty is its share of grasps likely to fail."""

    noun = "Scene"

    def __init__(self, file: Generation) -> None:
        self._file = file
        offsets = file.read("scenes/grasp_offsets")
        failing = np.diff(np.r_[0, np.cumsum(file.read("scene_grasps/chance") < 0.5)][offsets])
        difficulty = failing / np.where(np.diff(offsets), np.diff(offsets), np.nan)
        ids = file.read("scenes/id").tolist()
        kinds = file.read("scenes/kind").tolist()
        self._listing = Listing(ids, ids, kinds, difficulty, contents=_contents_of(file))

    def listing(self, generation: int) -> Listing:
        return self._listing

    def load(self, place: Place) -> Entry:
        with self._file as file:
            scene = file.scene(place[1])
            setup = stored_setup(file)
        facts = [
            f"{scene.id}: {scene.kind}, {scene.split}",
            _bodies([o.title for o in scene.objects], scene.masses.tolist()),
            difficulty_words(self._listing.difficulty[place[1]]),
        ]
        motion = VGN_MOTION if file.settings.get("physics") == "vgn" else ROBOT
        grasps = scene_grasps(scene, setup, motion)
        return Entry(facts, {grasps.title: grasps})


def _contents_of(file: Generation) -> Contents:
    """Lists which objects each scene holds, and numbers the objects of all the shards together."""
    names: list[str] = []
    bodies = []
    for shard in file.parts:
        with shard:
            bodies.append(len(names) + shard.read("bodies/object"))
            names += map("{} {}".format, _titles(shard), shard.ids)
    sizes = np.diff(file.read("scenes/body_offsets"))
    return Contents(names, np.concatenate(bodies), np.repeat(np.arange(len(sizes)), sizes))


class _Benchmark(Catalogue):
    """A benchmark of single objects, whose families are their sets."""

    def __init__(self, bench: Bench) -> None:
        has_chances = bench.settings.get("scene") == "single"  # An older one names no scene.
        self._bench = bench
        self._rig = Rig(bench.setup, bench.cameras, bench.motion, has_chances)
        failures = {name: _failures([p.outcome for p in row]) for name, row in bench.picks.items()}
        self._listing = replace(self._listed(), failures=failures)

    def listing(self, generation: int) -> Listing:
        return self._listing

    def load(self, place: Place) -> Entry:
        _, row = place
        sources = {}
        for planner, picks in self._bench.picks.items():
            scenes = [self._bench.scene(planner, row, i) for i in range(len(picks[row]))]
            sources[planner] = self._picks(planner, row, scenes)
        return Entry(self._facts(row, scenes[0]), sources)

    def _picks(self, planner: str, row: int, scenes: list[Scene]) -> Grasps:
        return self._rig.grasps(planner, self._bench.picks[planner][row], scenes, alone=True)

    def _listed(self) -> Listing:
        columns = zip(*((o.id, o.name, o.set) for o in self._bench.objects), strict=True)
        ids, names, sets = map(list, columns)
        return Listing(ids, names, sets, np.array([o.difficulty for o in self._bench.objects]))

    def _facts(self, row: int, scene: Scene) -> list[str]:
        o = self._bench.objects[row]
        size = _size(scene.bodies[0])
        return [o.name, f"id {o.id}, from {o.set}", size, difficulty_words(o.difficulty)]


class _ClutterBenchmark(_Benchmark):
    """A benchmark in clutter. A scene's difficulty is the share that the chosen planner leaves."""

    noun = "Scene"

    def _listed(self) -> Listing:
        bench = self._bench
        first = next(iter(bench.rounds))
        uncleared = {
            planner: np.array([np.mean(~own) for own in measures(bench, planner)["cleared"]])
            for planner in bench.picks
        }
        bodies = [round_.objects for round_ in bench.rounds[first]]
        contents = Contents(
            [f"{o.name} {o.id}" for o in bench.objects],
            np.concatenate(bodies),
            np.repeat(np.arange(len(bodies)), list(map(len, bodies))),
        )
        ids = list(map(str, range(len(bodies))))
        titles = [f"scene {id_}" for id_ in ids]
        kinds = [bench.settings["scene"]] * len(ids)
        return Listing(ids, titles, kinds, uncleared[first], {}, contents, uncleared, first)

    def _picks(self, planner: str, row: int, scenes: list[Scene]) -> Grasps:
        attempts = self._rig.grasps(planner, self._bench.picks[planner][row], scenes, alone=False)
        round_ = self._bench.rounds[planner][row]
        hopeless = on_unliftable(self._bench, planner, row)
        names = self._names(row)
        each = {}
        for i, grasp in attempts.each.items():
            present = bodies_left(round_, i)
            tags = [Tag(number, names[number]) for number in present]
            target = present.index(round_.target[i]) if round_.target[i] >= 0 else -1
            each[i] = in_clutter(grasp, tags, target, not hopeless[i])
        return replace(attempts, each=each)

    def _facts(self, row: int, scene: Scene) -> list[str]:
        left = [
            f"{planner} leaves {percent(shares[row])}"
            for planner, shares in self._listing.uncleared.items()
        ]
        masses = [body.mass for body in scene.bodies]
        return [self._listing.titles[row], _bodies(self._names(row), masses), *left]

    def _names(self, row: int) -> list[str]:
        round_ = next(iter(self._bench.rounds.values()))[row]
        return [self._bench.objects[i].name for i in round_.objects]


def _failures(outcomes: Sequence[NDArray[np.str_]]) -> Failures:
    return [
        (row, number, outcome_words(outcome))
        for row, own in enumerate(outcomes)
        for number, outcome in enumerate(own.tolist())
        if outcome != "kept"
    ]


def _size(body: Body) -> str:
    return f"{dimensions(np.ptp(body.vertices, axis=0))}, {weight(body.mass)}"


def _bodies(names: Sequence[str], masses: Sequence[float]) -> str:
    """Lists a scene's bodies by the numbers that they carry in the picture."""
    numbered = enumerate(zip(names, masses, strict=True))
    listed = "; ".join(f"{Tag(i, name)}, {weight(mass)}" for i, (name, mass) in numbered)
    return f"{count(len(names), 'object')}. {listed}"
