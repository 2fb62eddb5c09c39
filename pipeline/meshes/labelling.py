"""Labels a user's own meshes, into a folder like a build's with one generation."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from grasp_data import GraspObject
from grasp_data.splits import split_of
from grasp_sim import Gripper, Labels, Setup, Solid

from ..config.effect import in_effect
from ..config.fingerprint import Fingerprint
from ..config.label import LabelSettings
from ..config.sources import given, validated
from ..errors import BuildError, warn
from ..evaluate.audit import Audit
from ..evaluate.evaluator import Evaluator
from ..evaluate.records import header_of, record
from ..evaluate.simulation import id_of, setup_of
from ..evaluate.statistics import hardness
from ..evaluate.sweeper import Sweeper
from ..runtime.folder import manifest_at
from ..runtime.journal import Journal
from ..runtime.progress import progress_bar
from ..runtime.store import open_store
from ..runtime.workers import Workers, local_workers
from ..wording import count, percent
from .objects import MeshObject, read_each, weight_of
from .sources import LabelledSet


@dataclass(frozen=True)
class Labelled:
    """What came of a run of `label`: the objects of the good files, and the refusals."""

    objects: dict[Path, GraspObject]
    """The object of each file that was labelled. Files with equal bodies share one."""
    refused: list[str]
    """What is wrong with each of the other files."""


class ShareHolding:
    """Scores an object by the share of its reachable grasps that are stable, however few."""

    def score(self, solid: Solid, setup: Setup, labels: Labels) -> float:
        """Returns the mean chance of the object's antipodal grasps, or 0 if it has none."""
        return labels.tally.holding / max(labels.tally.reachable, 1)


def label_meshes(paths: Sequence[str], settings: LabelSettings) -> Labelled:
    """Labels mesh files, and adds them to the set in the settings' folder.

    Objects that the set has already are kept, and are not swept again. If a file now gives another
    object than the set has of it, the whole run is refused unless the settings say `replace`.
    """
    fingerprint = Fingerprint.of(settings)
    folder = settings.run.folder
    setup = setup_of(settings.physics)
    header = header_of(setup, fingerprint.values)
    refused: list[str] = []

    def refuse(reason: str) -> None:
        refused.append(reason)
        warn(reason)

    if settings.physics.caveat:
        warn(settings.physics.caveat)
    manifest_at(folder, fingerprint)  # Refuses the wrong folder before any file is read.
    with local_workers(settings.run) as workers:
        parts = read_each(paths, settings.bodies, workers, refuse)
        if not parts:
            return Labelled({}, refused)
        with open_store(folder, fingerprint, header, workers) as store:
            earlier = store.manifest.generations[0].stats if store.manifest.generations else {}
            recorded = earlier.get("files", [])
            known = LabelledSet(folder, store.last_objects(), recorded, settings.bodies)
            if not settings.update.replace:
                known.check_nothing_is_lost(parts)
            swept = _swept(known.lacking(parts), setup, workers, store.journal, refuse)
            labelled = known.add(parts, swept)
            if whole := list(known.objects.values()):
                store.commit(0, whole, hardness(whole) | {"files": known.recorded()})
            else:
                store.journal.clear()  # So that the next run tries the failed file again.
    return Labelled(labelled, refused)


def label(paths: str | PathLike[str] | Iterable[str | PathLike[str]], **values: Any) -> Path:
    """Labels mesh files, writes the set's report, and returns the report's path.

    If a file is refused, the others are still stored and reported before the error is raised.
    """
    from ..pages import write_report  # Workers import this module, and need no Matplotlib.

    settings = in_effect("label", validated(LabelSettings, given(values)), given(values))
    names = [paths] if isinstance(paths, str | PathLike) else paths
    done = label_meshes([fspath(name) for name in names], settings)
    report = write_report(settings.run.folder) if done.objects else None
    if done.refused or not report:
        raise BuildError("; ".join(done.refused) or "no mesh was given")
    return report


def describe(o: GraspObject, gripper: Gripper) -> str:
    """Says in one line what came of a labelled file."""
    assert o.source
    facts = f"{weight_of(o.mass, o.volume)}; {o.split}"
    if max_error := o.source.max_error:
        facts += f"; decimated to {len(o.faces):,} triangles"
        facts += f", which stray {max_error * 1e3:.2f} mm at most"
    if len(o.stable):
        facts += f"; mean chance {o.chance.mean():.2f}{_resting_words(o)}"
        if (audit := Audit.of(o)).grasps:
            facts += f"; PyBullet agrees on {audit.agreed} of {audit.grasps} audited grasps"
        return f"{o.stable.sum()} of {len(o.stable)} grasps hold; {facts}"
    thinnest = trimesh.bounds.oriented_bounds(o.mesh())[1].min()
    if thinnest >= gripper.stroke:
        cause = f"it is {thinnest * 1e3:.0f} mm across, and has no part that fits"
    else:
        cause = "no two opposite faces can be reached, clear of any table, within"
    return f"no grasp: {cause} the gripper's stroke of {gripper.stroke * 1e3:.0f} mm; {facts}"


def _resting_words(o: GraspObject) -> str:
    """Says how many resting poses an object has, and how often it lands in one with no grasp."""
    if o.resting[0] < 0:
        return ""
    text = f" in {count(len(o.resting_poses), 'resting pose')}"
    if without_grasp := np.delete(o.resting_probability, o.resting).sum():
        text += f"; no grasp after {percent(without_grasp)} of drops"
    return text


def _swept(
    parts: list[MeshObject],
    setup: Setup,
    workers: Workers,
    journal: Journal,
    refuse: Callable[[str], None],
) -> list[GraspObject]:
    """Labels the parts. Each is its own family, in the split that its shape gives."""
    evaluator = Evaluator(Sweeper(setup, ShareHolding()), workers, journal)
    with progress_bar(desc="sweeping", total=len(parts), disable=not parts) as bar:
        evaluator.on_progress = lambda share: bar.update(round(share * len(parts)) - bar.n)
        evaluations = evaluator.sweep([(part.solid, math.inf) for part in parts])
    objects = []
    for part, done in zip(parts, evaluations, strict=True):
        if not done.labels:
            refuse(f"{part.path} cannot be labelled: {done.failure}")
            continue
        solid = part.solid
        origin = {"source": part.source, "volume": part.volume}
        lineage = {"family": id_of(solid), "split": split_of(solid.body.vertices, solid.body.faces)}
        objects.append(record(solid, done.labels, done.fitness, setup, **origin, **lineage))
    return objects
