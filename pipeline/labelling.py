"""Labels a user's own meshes, into a folder like a build's with one generation."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tqdm import tqdm

from grasp_data import GraspObject, open_generation
from grasp_data.manifest import Entry, Manifest
from grasp_data.records import Source, object_id, split_at
from grasp_sim import Labels, Solid
from pipeline import folder as folders
from pipeline.describing import hardness
from pipeline.errors import BuildError
from pipeline.isolation import Failure
from pipeline.jobs import evaluate, setup_of
from pipeline.journal import Journal
from pipeline.meshes import mesh_files, read_part
from pipeline.settings import HEAVIEST, LIGHTEST, SMALLEST_VOXEL, LabelSettings
from pipeline.storage import record, write_objects
from pipeline.workers import Workers, local_workers


@dataclass(frozen=True)
class Labelled:
    objects: dict[str, GraspObject]
    """By the name of each file that was labelled. Files with equal voxels share an object."""
    refused: list[str]
    """What is wrong with each of the other files."""


def label_meshes(
    paths: Sequence[str], settings: LabelSettings, warn: Callable[[str], None] = lambda _: None
) -> Labelled:
    """Objects that the folder has already are kept, and are not swept again.

    `warn` is told of each bad file as soon as it is found.
    """
    files, folder = mesh_files(paths), folders.folder_of(settings)
    refused: list[str] = []

    def refuse(reason: str) -> None:
        refused.append(reason)
        warn(reason)

    _manifest(settings)
    with local_workers(settings.workers, settings.sweep_timeout) as workers:
        read = {}
        for i, result in workers(partial(_voxelised, settings), files):
            if isinstance(result, Failure):
                refuse(f"{files[i]} cannot be made into voxels: {result.reason}")
            elif isinstance(result, str):
                refuse(result)
            else:
                read[i] = result
        if not read:
            return Labelled({}, refused)
        parts = [read[i] for i in sorted(read)]
        with folders.locked(folder):
            objects = _add(parts, settings, workers, refuse)
    ids = {source.file: _id(solid) for solid, source in parts}
    return Labelled({name: objects[id_] for name, id_ in ids.items() if id_ in objects}, refused)


def _add(
    parts: list[tuple[Solid, Source]],
    settings: LabelSettings,
    workers: Workers,
    refuse: Callable[[str], None],
) -> dict[str, GraspObject]:
    """Sweep the new parts, and write the whole set."""
    folder, manifest = folders.folder_of(settings), _manifest(settings)
    objects = {}
    if manifest.generations:
        with open_generation(folder) as earlier:
            objects = {o.id: o for o in earlier}
    else:
        manifest = folders.start(settings, manifest)
    journal = Journal(folder / folders.JOURNAL)
    new = {id_: part for part in parts if (id_ := _id(part[0])) not in objects}
    todo = [id_ for id_ in new if not journal.get(id_)]
    sweeps = workers(partial(evaluate, setup=setup_of(settings)), [new[id_][0] for id_ in todo])
    for i, result in tqdm(sweeps, "sweeping", len(todo), disable=not todo):
        if isinstance(result, Failure):
            refuse(f"{new[todo[i]][1].file} cannot be swept: {result.reason}")
        else:
            journal.put(todo[i], result)

    for id_, (solid, source) in new.items():
        if (swept := journal.get(id_)) and swept.labels:
            kin = {"family": id_, "split": split_at(len(objects)), "source": source}
            objects[id_] = record(solid, swept.labels, _fitness(swept.labels), settings, **kin)
    if whole := list(objects.values()):
        written = manifest.generations[0].files if manifest.generations else {}
        files = write_objects(folder, 0, whole, settings, written)
        manifest.generations = [Entry(files, hardness(whole))]
        manifest.write(folder)
    shutil.rmtree(journal.folder, ignore_errors=True)
    return objects


def _manifest(settings: LabelSettings) -> Manifest:
    manifest = folders.manifest_at(settings)
    if manifest.generations:
        folders.check_same(manifest, settings)
    return manifest


def _voxelised(settings: LabelSettings, path: Path) -> tuple[Solid, Source] | str:
    """Runs in a worker, where a parser that crashes or hangs costs one file. Text is a refusal."""
    try:
        part = read_part(path, settings)
    except BuildError as error:
        return str(error)
    size = max(part.length / settings.grid, part.pitch or 0, SMALLEST_VOXEL)
    size = float(f"{size:.4g}")  # So that the same mesh in another format is the same object.
    voxels = part.voxels(size, settings.grid)
    mass = settings.mass_of(voxels.sum() * size**3)
    if not LIGHTEST <= mass <= HEAVIEST:
        return f"{path} weighs {mass:.3g} kg at that density, outside {LIGHTEST} to {HEAVIEST} kg"
    solid = Solid(voxels, size, mass)
    return solid, part.source_of(solid)


def _id(solid: Solid) -> str:
    return object_id(solid.voxels, solid.voxel_size, solid.mass)


def _fitness(labels: Labels) -> float:
    """A build's objective without its floor."""
    return labels.tally.holding / max(labels.tally.reachable, 1)
