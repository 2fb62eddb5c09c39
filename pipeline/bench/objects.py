"""Finds and loads the objects of a benchmark or of scenes, from sets and from mesh files."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from grasp_data import Generation, GraspObject, open_generation
from grasp_data.builtin import is_builtin
from grasp_data.errors import without_passwords
from grasp_data.manifest import MANIFEST
from grasp_data.records import Floats
from grasp_data.remote import is_address
from grasp_data.splits import shared_splits, split_of
from grasp_sim import Body, predict_tally
from grasp_sim.body import enclosed_volume

from ..config.bodies import BodySettings, MeshSettings
from ..config.physics import PhysicsSettings
from ..errors import BuildError, warn
from ..evaluate.replays import stored_body
from ..evaluate.simulation import id_of, setup_of
from ..meshes import mesh_files
from ..meshes.names import stored_names
from ..meshes.objects import MeshObject, read_objects
from ..runtime.isolation import Failure
from ..runtime.workers import Workers

PHYSICS = (
    "hand",
    "force",
    "friction",
    "table_friction",
    "body_friction",
    "acceleration",
    "torsion",
)
"""The settings that are taken from builds, unless they are given."""

LOOSE = "files"
"""The name of the set of those mesh files that were named one by one."""

Name = str | PathLike[str]
"""A path or an address, as a user gives it."""
Found = dict[str, Generation | list[Path]]
"""Each set's stored generation or its list of mesh files, by the set's name."""


@dataclass(frozen=True, eq=False)
class BenchObject:
    """An object that can be picked or put in a scene. Its surface is loaded on demand."""

    id: str
    name: str
    """The name of its mesh file, or its id if it was evolved."""
    set: str
    load: Callable[[], GraspObject]
    """Returns the whole object, whose friction is NaN unless it has one of its own.

    A stored object is read at each call, so that a large set can stay on the disk.
    """
    difficulty: float
    """The share of its grasps that fail, predicted for a mesh file. NaN if it has no grasp."""
    family: str = ""
    split: str = ""
    signature: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def body(self) -> Body:
        return stored_body(self.load())


def listed(values: Any) -> list[Any]:
    """Returns a list or a tuple as a list, and wraps any other value in one."""
    return list(values) if isinstance(values, list | tuple) else [values]


def find_sets(names: Name | Sequence[Name]) -> Found:
    """Opens each set. Mesh files that are named one by one make one set together.

    A set's name is stored with the results, so it has no absolute path and no password in it.
    """
    found: Found = {}
    local: dict[Path, Generation | list[Path]] = {}
    loose = []
    for name in map(fspath, listed(names)):
        path = Path(name).expanduser()
        if is_address(name) or is_builtin(name):
            found[without_passwords(name)] = open_generation(name)
        elif not path.exists():
            raise BuildError(f"{name} does not exist")
        elif (path / MANIFEST).is_file() or h5py.is_hdf5(path):
            local[path] = open_generation(path)
        elif path.is_dir():
            local[path] = mesh_files([name], warn)
        else:
            loose.append(name)
    found |= zip(stored_names(list(local), []), local.values(), strict=True)
    if LOOSE in found:
        found[f"./{LOOSE}"] = found.pop(LOOSE)
    if loose:
        found[LOOSE] = mesh_files(loose)
    if not found:
        raise BuildError("give at least one set of objects")
    return found


def has_mesh_files(found: Found) -> bool:
    return any(isinstance(held, list) for held in found.values())


def stored_physics(found: Found, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the gripper and the physics that the builds were labelled with, unless `given`."""
    values: dict[str, Any] = {}
    for name, generation in found.items():
        for key in PHYSICS if isinstance(generation, Generation) else ():
            value = getattr(generation, "settings", {}).get(key)
            if key in given or value is None:
                continue
            if values.setdefault(key, value) != value:
                flag = key.replace("_", "-")
                raise BuildError(
                    f"{name} has {key} = {value}, and an earlier set {values[key]}: give --{flag}"
                )
    if "hand" in given:
        values.pop("force", None)
    return values


def load_objects(
    found: Found,
    settings: MeshSettings,
    physics: PhysicsSettings,
    workers: Workers,
    split: str | None = None,
) -> list[BenchObject]:
    """Returns the objects of one split, or all. Splits are first reconciled over all the sets."""
    files = [path for held in found.values() if isinstance(held, list) for path in held]
    parts = read_objects(files, settings, workers) if files else []
    read: dict[Path, BenchObject] = {}
    for i, result in workers(partial(_object_from_part, physics), parts):
        if isinstance(result, Failure):
            raise BuildError(f"{parts[i].path} cannot be made into a body: {result.reason}")
        read[parts[i].path] = result

    objects = []
    for name, held in found.items():
        if isinstance(held, Generation):
            objects += _objects_in_set(name, held, settings)
        else:
            objects += [replace(read[path], set=name) for path in held]

    # A name loses its folders, unless they are needed to tell it from another.
    uses = Counter(Path(name).name for name in {o.name for o in objects})
    objects = [
        replace(o, split=side, name=Path(o.name).name if uses[Path(o.name).name] == 1 else o.name)
        for o, side in zip(objects, shared_splits(objects), strict=True)
    ]
    chosen = [o for o in objects if split in (None, o.split)]
    if not chosen:
        sizes = ", ".join(f"{n} in {side}" for side, n in Counter(o.split for o in objects).items())
        raise BuildError(f"no object is in the {split} split: there are {sizes}")
    return chosen


def _objects_in_set(name: str, generation: Generation, settings: BodySettings) -> list[BenchObject]:
    """Lists a stored set's distinct objects, without reading their surfaces."""
    objects: dict[str, BenchObject] = {}
    for file in generation.parts:
        with file:
            names = np.split(file.read("objects/names"), file.read("objects/name_offsets")[1:-1])
            difficulties = np.where(np.diff(file.grasp_offsets), 1 - file.stable_shares(), np.nan)
            columns = [file.read(f"objects/{key}") for key in ("family", "split", "signature")]
            for i, (id_, *facts) in enumerate(zip(file.ids, difficulties, *columns, strict=True)):
                load = partial(_load_stored, file, i, settings)
                # Sets of format 2 may hold absolute paths.
                own = (Path(n).name if Path(n).is_absolute() else n for n in names[i])
                objects[id_] = BenchObject(id_, ", ".join(own) or id_, name, load, *facts)
    return list(objects.values())


def _load_stored(file: Generation, row: int, settings: BodySettings) -> GraspObject:
    """Reads a stored object. If the settings give it another mass, it loses its labels."""
    with file:
        o = file[row]
    if o.friction == file.physics["friction"]:
        o = replace(o, friction=np.nan)
    if not (settings.mass or settings.density):
        return o
    volume = abs(enclosed_volume(o.vertices, o.faces)) if np.isnan(o.volume) else o.volume
    mass = settings.mass_of(volume)
    return replace(o.unlabelled(), mass=mass, inertia=o.inertia * mass / o.mass)


def _object_from_part(physics: PhysicsSettings, part: MeshObject) -> BenchObject:
    """Makes an unlabelled object of a user's part, and predicts its difficulty."""
    body = part.solid.body
    id_ = id_of(part.solid)
    facts = part.facts
    o = GraspObject(
        id=id_,
        family=id_,
        split=facts.split or split_of(body.vertices, body.faces),
        vertices=body.vertices,
        faces=body.faces,
        mass=body.mass,
        inertia=body.inertia,
        volume=part.volume,
        friction=facts.friction or np.nan,
        source=part.source,
        names=(Path(part.source.file).name,),
        licence=facts.licence or "",
    )
    tally = predict_tally(part.solid, setup_of(physics))
    difficulty = 1 - tally.holding / tally.reachable if tally.reachable else np.nan
    load = partial(replace, o)
    return BenchObject(id_, part.source.file, "", load, difficulty, id_, o.split, o.signature)
