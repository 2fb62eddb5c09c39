"""Adds generations to a folder, so that a crash at any moment leaves the finished ones whole."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from grasp_data import GraspObject, open_generation
from grasp_data.files import sha256, write_whole
from grasp_data.manifest import Entry, Manifest, generation_file
from grasp_data.writer import Header

from ..config.fingerprint import Fingerprint
from ..errors import warn
from .arrays import load_arrays, save_arrays
from .folder import check_whole, locked, manifest_at
from .journal import JOURNAL, Journal
from .object_files import remove_meshes, write_objects
from .versions import changed_versions, current_versions
from .workers import Workers, in_this_process

CHECKPOINTS = "checkpoint"
"""The subfolder that holds the state from which a search resumes."""
FORMER_GENERATION = f"{JOURNAL}/former.h5"
"""A copy of the generation that is being written anew, until the manifest has the new one."""


class Store:
    """Writes to a set's folder while its lock is held. Get one from `open_store`."""

    def __init__(self, folder: Path, manifest: Manifest, header: Header, workers: Workers) -> None:
        self.folder = folder
        self.manifest = manifest
        self.header = header
        self.workers = workers
        self.journal = Journal(folder / JOURNAL)

    def last_objects(self) -> list[GraspObject]:
        """Reads the objects of the last finished generation. A new set has none."""
        if not self.manifest.generations:
            return []
        with open_generation(self.folder) as last:
            return list(last)

    def last_state(self) -> dict[str, NDArray[Any]]:
        """Reads the search's state from the checkpoint."""
        return load_arrays(self.folder / next(iter(self.manifest.checkpoint)))

    def commit(
        self,
        index: int,
        objects: Sequence[GraspObject],
        stats: dict[str, Any],
        *,
        state: Mapping[str, NDArray[Any]] | None = None,
        set_aside: Mapping[str, NDArray[Any]] | None = None,
    ) -> None:
        """Writes the next generation, or the last one anew. It exists once the manifest lists it.

        `state` is what a search needs in order to resume. `set_aside` has the voxels of objects
        that could not be labelled, by their ids.
        """
        started = time.thread_time()
        manifest = self.manifest
        written = manifest.generations[-1].files if manifest.generations else {}
        replacing = manifest.generations[index:]
        if replacing:
            former = (self.folder / generation_file(index)).read_bytes()
            write_whole(self.folder / FORMER_GENERATION, former)
            stats = {k: v for k, v in replacing[0].stats.items() if k == "versions"} | stats
        versions = current_versions()
        if changed_versions(manifest.versions, versions):
            stats = stats | {"versions": versions}

        files = write_objects(self.folder, index, objects, self.header, written, self.workers)
        for id_, voxels in (set_aside or {}).items():
            files |= self._save(f"set_aside/{id_}.npz", {"voxels": voxels})
        if state is not None:
            manifest.checkpoint = self._save(f"{CHECKPOINTS}/state_{index:04d}.npz", state)
        if "coordinator_seconds" in stats:
            stats["coordinator_seconds"] += time.thread_time() - started
        manifest.generations[index:] = [Entry(files, stats)]
        manifest.write(self.folder)

        # The new manifest is safe, so whatever only the old one needed can go.
        self.journal.clear()
        if replacing:
            remove_meshes(self.folder, written.keys() - files.keys())
        for path in (self.folder / CHECKPOINTS).glob("state_????.npz"):
            if f"{CHECKPOINTS}/{path.name}" not in manifest.checkpoint:
                path.unlink()

    def _save(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, str]:
        """Writes arrays to a file of the set, and returns the file's hash under its name."""
        save_arrays(self.folder / name, arrays)
        return {name: sha256(self.folder / name)}


@contextmanager
def open_store(
    folder: Path, fingerprint: Fingerprint, header: Header, workers: Workers = in_this_process
) -> Iterator[Store]:
    """Locks a set's folder, checks that this run may add to it, and yields its `Store`.

    A folder with no generation yet may start over with other settings.
    """
    with locked(folder):
        manifest = manifest_at(folder, fingerprint)
        versions = current_versions()
        changed = changed_versions(manifest.versions, versions)
        if manifest.entries:
            _undo_half_a_commit(folder, manifest)
            check_whole(folder, manifest)
            if changed:
                warn(
                    f"{folder} was begun with {', '.join(changed)}. Labels that are added may "
                    "differ slightly from what it would have had. The manifest records this"
                )
        else:
            if changed or fingerprint.changes_from(manifest.settings):
                Journal(folder / JOURNAL).clear()
            manifest = Manifest(fingerprint.values, versions)
            manifest.write(folder)
        yield Store(folder, manifest, header, workers)


def _undo_half_a_commit(folder: Path, manifest: Manifest) -> None:
    """Puts the last generation's file back, if a crash came while it was being written anew."""
    name = generation_file(len(manifest.generations) - 1)
    former = folder / FORMER_GENERATION
    if manifest.generations and former.exists() and sha256(former) == manifest.hashes()[name]:
        former.replace(folder / name)
