"""Draws the objects of each numbered scene, and sets them down."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import trimesh

from grasp_data import GraspObject
from grasp_data.mesh import Ints
from grasp_sim.clutter import VGN_SCALES, Clutter, Layout, NoScene, random_scene

from ..errors import BuildError, warn
from ..evaluate.replays import stored_body
from ..runtime.object_files import all_with_pieces
from ..runtime.workers import Workers
from .objects import BenchObject

if TYPE_CHECKING:
    from grasp_sim.simulator import Simulator

BENCHED = 0
"""The random stream of a benchmark's scenes."""
LABELLED = 1
"""The random stream of scenes for training. It is separate, so that no benchmark repeats one."""
MAX_PREPARED = 2000
"""The most prepared objects that stay in memory from one batch of scenes to the next."""


@dataclass(frozen=True, eq=False)
class Draw:
    """All that a worker needs to make one scene."""

    layout: Layout
    number: int
    seed: int
    rows: Ints
    """The index in the stock of each object that was drawn."""
    objects: tuple[GraspObject, ...]
    """The objects at those rows, with their convex pieces."""

    def make(self, simulator: "Simulator") -> Clutter:
        """Sets the objects down and lets them settle. The seed decides how."""
        bodies = [stored_body(o) for o in self.objects]
        ups = [o.source.up if o.source else None for o in self.objects]
        try:
            return random_scene(
                simulator, bodies, self.layout, np.random.default_rng(self.seed), ups
            )
        except NoScene as error:
            titles = ", ".join(dict.fromkeys(o.title for o in self.objects))
            raise BuildError(f"scene {self.number}, of {titles}: {error}") from None


class Stock:
    """The objects that scenes are drawn from, with replacement. Each is prepared once."""

    def __init__(
        self, objects: Sequence[BenchObject], layout: Layout, seed: int, workers: Workers
    ) -> None:
        self.objects = objects
        self.layout = layout
        self.seed = seed
        self._workers = workers
        self.prepared: dict[int, GraspObject] = {}
        """The objects that have been loaded and given their convex pieces, by their rows."""
        self._splits = np.array([o.split for o in objects])
        self._misfits: dict[int, str] = {}
        """Maps each row that has been drawn to why its object is too big, or to "" if it fits."""

    def draws(self, stream: int, numbers: Iterable[int]) -> list[Draw]:
        """Draws the scenes with these numbers from a stream, and prepares their objects.

        A scene that is to be labelled takes all its objects from one split. A user's part that is
        too big for the floor is refused, and in place of such an evolved object another is drawn.
        """
        if len(self.prepared) > MAX_PREPARED:
            self.prepared.clear()
        drawn = [(number, *self._seed_and_rows(stream, number)) for number in numbers]
        new = sorted({int(row) for *_, rows in drawn for row in rows} - self.prepared.keys())
        loaded = [self.objects[row].load() for row in new]
        self.prepared |= dict(zip(new, all_with_pieces(loaded, self._workers), strict=True))
        return [
            Draw(self.layout, number, seed, rows, tuple(self.prepared[row] for row in rows))
            for number, seed, rows in drawn
        ]

    def as_drawn(self) -> list[BenchObject]:
        """Returns all the objects. Those that are prepared load with their convex pieces."""
        return [
            replace(o, load=partial(replace, self.prepared[row])) if row in self.prepared else o
            for row, o in enumerate(self.objects)
        ]

    def _seed_and_rows(self, stream: int, number: int) -> tuple[int, Ints]:
        """Returns the seed that lays out one scene, and the rows of its objects."""
        rng = np.random.default_rng([self.seed, stream, number])
        rows = np.arange(len(self.objects))
        if stream == LABELLED:
            rows = rows[self._splits == rng.choice(self._splits)]
        seed = int(rng.integers(2**62))
        drawn = rng.choice(rows, self.layout.draws)
        for place in range(len(drawn)):
            while problem := self._misfit(int(drawn[place])):
                rows = rows[rows != drawn[place]]
                if not len(rows):
                    raise BuildError(problem)
                drawn[place] = rng.choice(rows)
        return seed, drawn

    def _misfit(self, row: int) -> str:
        """Says why an evolved object is left out, if it is. A user's part is refused instead."""
        if row not in self._misfits:
            o = self.objects[row].load()
            problem = _size_problem(self.objects[row].name, o, self.layout)
            if problem and o.source:
                raise BuildError(f"{problem}, or leave it out")
            if problem:
                warn(f"{problem}. It is left out")
            self._misfits[row] = problem
        return self._misfits[row]


def _size_problem(name: str, o: GraspObject, layout: Layout) -> str:
    """Returns a sentence if the object is too big to lie flat on the floor, and otherwise ""."""
    vertices = o.vertices * (VGN_SCALES[layout.kind][0] if layout.as_vgn else 1)
    if 2 * np.linalg.norm(vertices, axis=1).max() <= layout.floor.min():
        return ""
    sides = np.sort(trimesh.bounds.oriented_bounds(vertices)[1])[1:]  # The two longest.
    floor = np.sort(layout.floor)
    if (sides <= floor).all():
        return ""
    place, flag = ("bin", "bin-size") if layout.kind == "bin" else ("workspace", "workspace")
    sizes = ["{:.0f} by {:.0f} mm".format(*1e3 * pair[::-1]) for pair in (sides, floor)]
    return f"{name} is {sizes[0]}, too big for a {place} of {sizes[1]}: give a larger --{flag}"
