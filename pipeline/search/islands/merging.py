"""Joins builds into one sharded set. As with islands, near-duplicates are left out."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from grasp_data import Selection
from grasp_data.exports import new_folder
from grasp_data.manifest import Manifest
from grasp_data.remote import is_address

from ...config.run import RunSettings
from ...errors import BuildError
from ...pages import write_report
from ...runtime.object_files import all_with_pieces, mesh_texts
from ...runtime.progress import progress_bar
from ...runtime.versions import current_versions
from ...runtime.workers import local_workers
from .bundles import bundle
from .shard_writer import ShardWriter

Name = str | os.PathLike[str]
"""A path, as a user gives it."""


@dataclass(frozen=True)
class Merged:
    """What a merge has written."""

    objects: int
    """The number of objects in the new set."""
    left_out: dict[str, str]
    """Maps the id of each near-duplicate to that of the object that was kept in its place."""
    report: Path


def merge(sources: Iterable[Name], out: Name, max_overlap: float = 0.75) -> Merged:
    """Joins the builds' last generations. Of two objects that are alike, the earlier stays."""
    if not 0.1 <= max_overlap <= 1:
        raise BuildError(f"max_overlap must be from 0.1 to 1, not {max_overlap}")
    if not (paths := [Path(source).expanduser() for source in sources]):
        raise BuildError("give at least one build to merge")
    if is_address(out):
        raise BuildError(f"merge writes to a folder, not to {out}: then export that set there")
    selection = Selection(paths, check=True)
    files = selection.files
    if any(file.scene_count for file in files):
        raise BuildError("sets of scenes are not merged: give them all to the loader, or to train")
    # Shapes are compared on the finest grid of any evolved ones.
    side = max((f.side for f in files if f.settings.get("method") != "label"), default=1)
    names = [path.name if path.is_absolute() else str(path) for path in paths]
    settings = {"method": "merge", "sources": names, "max_overlap": max_overlap}
    splits = dict(zip(selection.ids, selection.splits, strict=True))
    # Format 1 has no `kept`, and a set has it either for all of its objects or for none.
    omitted = {} if all(file.has("grasps/kept") for file in files) else {"kept": None}
    left_out: dict[str, str] = {}
    with new_folder(out) as folder, local_workers(RunSettings()) as workers:
        manifest = Manifest(settings, current_versions())
        writer = ShardWriter(folder, manifest, side, max_overlap)
        for file in progress_bar(files, desc="files merged"):
            with file:
                objects = [replace(o, split=splits[o.id], **omitted) for o in file]
            dropped = {}
            for o in all_with_pieces(objects, workers):
                if twin := writer.twin_of(o):
                    dropped[o.id] = twin
                else:
                    writer.take(o, bundle(mesh_texts(o)))
            if writer.waiting:
                writer.write_shard(file.header, {"left_out": {}})
            stats = manifest.parts[-1].stats
            stats["left_out"] |= dropped
            stats["duplicates"] = len(stats["left_out"])
            left_out |= dropped
        manifest.write(folder)
    return Merged(len(writer), left_out, write_report(Path(out).expanduser()))
