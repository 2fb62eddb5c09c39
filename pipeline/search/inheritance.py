"""What a build may take over from elsewhere: its first objects, their families and its policy."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grasp_data import GraspObject, open_build, open_generation
from grasp_data.manifest import check_file

from ..config.search import SearchSettings
from ..config.shapes import ShapeSettings
from ..errors import BuildError

if TYPE_CHECKING:
    from .genomes import ShapeSpace


class Ancestor(NamedTuple):
    """An object of an earlier set, from which a line descends."""

    genome: NDArray[Any]
    family: str
    split: str


class Families:
    """Gives each line of descent its family and its split.

    A line that an `Ancestor` founded keeps the ancestor's. Any other's follow from its founder.
    """

    def __init__(self, space: "ShapeSpace", ancestors: Sequence[Ancestor]) -> None:
        legal = [(g, a) for a in ancestors if (g := space.legalise(a.genome)) is not None]
        self.space = space
        self.given = [genome for genome, _ in legal] or list(space.given)
        """The genomes that generation 0 starts with."""
        self._names = {space.key(genome): a.family for genome, a in legal}
        self._splits = {space.key(genome): a.split for genome, a in legal}

    def name(self, founder: NDArray[Any]) -> str:
        """Returns the name of the family of a founder's line."""
        from ..evaluate.simulation import id_of

        inherited = self._names.get(self.space.key(founder))
        return inherited or id_of(self.space.solid(self.space.root(founder)))

    def split(self, founder: NDArray[Any]) -> str:
        """Returns the split of a founder's line."""
        key = self.space.key(founder)
        if key not in self._splits:
            self._splits[key] = self.space.split(founder)
        return self._splits[key]

    def state(self) -> dict[str, NDArray[Any]]:
        """Returns what the ancestors passed on, so that a resumed build need not read them."""
        rows = [(str(key), name, self._splits[key]) for key, name in self._names.items()]
        return {"ancestors": np.array(rows, str)}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Loads a `state`."""
        for key, name, split in state["ancestors"].tolist():
            self._names[int(key)] = name
            self._splits[int(key)] = split


def policy_file(settings: SearchSettings) -> Path | None:
    """Returns the user's file that holds the starting weights, if the settings name one."""
    if settings.method != "earl" or settings.policy in ("pretrained", "untrained"):
        return None
    path = Path(settings.policy).expanduser()
    if path.is_dir():
        manifest = open_build(path).manifest
        if manifest.settings.get("method") != "earl" or not manifest.checkpoint:
            raise BuildError(f"policy {path}: that build has no generation made with EARL")
        checkpoint = path / next(iter(manifest.checkpoint))
        check_file(checkpoint, path)
        path = checkpoint
    if not path.is_file():
        raise BuildError(f"policy must be pretrained, untrained, a file or a build: no {path}")
    return path


def defaults_from(start_from: str) -> dict[str, Any]:
    """Returns the settings under which a set's objects stay as they are.

    They are the kind of genome that all share, and for voxel objects of one size their `extent` and
    a `max_fill` that all are within. A set of several kinds gives none, and is evolved as voxels,
    which every object has.
    """
    path = Path(start_from).expanduser()
    if not path.exists():  # A new build refuses this later, and a resumed one needs no source.
        return {}
    with open_generation(path) as generation:
        kinds = set(generation.read("objects/genome_kind"))
        sizes = set(generation.read("objects/voxel_size"))
        if kinds == {"voxels"} and len(sizes) == 1:
            grids = generation.read("objects/voxels")
            fullest = math.ceil(100 * grids.mean(axis=(1, 2, 3)).max()) / 100
            return {
                "extent": round(float(sizes.pop()) * grids.shape[1], 6),
                "max_fill": max(fullest, ShapeSettings().max_fill),
            }
    return {"genome": str(kinds.pop() or "voxels")} if len(kinds) == 1 else {}


def starting_objects(s: ShapeSettings) -> list[GraspObject]:
    """Returns the objects of `start_from`, with the hardest first."""
    if not s.start_from:
        return []
    with open_generation(Path(s.start_from).expanduser()) as generation:
        objects = sorted(generation, key=lambda o: o.fitness)
    if s.genome != "voxels" and any(o.genome_kind != s.genome for o in objects):
        raise BuildError(f"start_from {s.start_from} is not of {s.genome}: leave genome unset")
    if s.genome == "voxels" and (sides := {len(o.voxels) for o in objects} - {s.grid}):
        raise BuildError(f"start_from {s.start_from} has a grid of {min(sides)}, not {s.grid}")
    return objects
