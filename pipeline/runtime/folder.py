"""Locks a run's folder, and checks whether a run may start or resume in it.

A run is one command's work in one folder, and a set is the data that it leaves there. The messages
call any run that makes a set a build.
"""

import fcntl
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from grasp_data.files import PARTIAL
from grasp_data.manifest import MANIFEST, Manifest, damaged_files
from grasp_data.records import FORMAT_VERSION

from ..config.fingerprint import Fingerprint
from ..errors import BuildError, Busy
from .versions import other_simulator

LOCK = ".lock"
"""The name of the lock file in a run's folder."""


def lock_at(path: Path) -> filelock.BaseFileLock:
    """Returns a file lock, which is not yet acquired.

    It uses `flock` if the disk has that, and the system then frees it when its process ends. Many
    clusters' disks have none. There the lock is a file with the holder's process id, which a killed
    process leaves behind, and which only the same machine can tell to be stale.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent, suffix=PARTIAL) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return filelock.SoftFileLock(path.with_suffix(".pid"), thread_local=False)
    return filelock.FileLock(path, thread_local=False)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds a folder's lock, or raises `Busy` if another process has it."""
    lock = lock_at(folder / LOCK)
    try:
        lock.acquire(timeout=0.1)
    except filelock.Timeout:
        soft = isinstance(lock, filelock.SoftFileLock)
        remedy = f"; if its machine has gone, delete {lock.lock_file}" if soft else ""
        raise Busy(f"another build is running in {folder}{remedy}") from None
    try:
        yield
    finally:
        lock.release()


def check_unlocked(folder: Path) -> None:
    """Raises `Busy` if a run holds the folder's lock."""
    if any(folder.glob(f"{LOCK}*")):
        with locked(folder):
            pass


def manifest_at(folder: Path, fingerprint: Fingerprint, unknown: Collection[str] = ()) -> Manifest:
    """Returns the folder's manifest, or an empty one if the folder is new.

    It refuses a folder that is not a set, or whose data was made with other settings or by another
    simulator. `unknown` names the settings whose values the caller does not know yet, such as the
    hash of a planner's weights. Those are not compared.
    """
    if (folder / MANIFEST).exists():
        manifest = Manifest.read(folder)
        if not manifest.entries:
            return manifest  # No data is stored yet, so nothing can conflict with it.
        _check_simulator(folder, manifest)
        if changes := fingerprint.changes_from(manifest.settings, unknown):
            may_change = ", ".join(fingerprint.free)
            raise BuildError(
                f"{folder} was made with other settings: {'; '.join(changes)}. Choose "
                f"another folder, or change only {may_change}"
            )
        return manifest
    check_vacant(folder, "a build")
    return Manifest(fingerprint.values, {})


def _check_simulator(folder: Path, manifest: Manifest) -> None:
    """Refuses a set that was labelled by another simulator, or stored in an earlier format."""
    differences = other_simulator(manifest.versions)  # A phrase for each package that has changed.
    if manifest.format_version < FORMAT_VERSION and not differences:
        differences = [f"an earlier hardgrasp, in format {manifest.format_version}"]
    if not differences:
        return
    # Each remedy follows "Choose another --out", so "there" is that new folder.
    remedy = f"to go on evolving its objects there, add --start-from {folder}"
    if manifest.settings.get("method") == "label":
        remedy = "label its files again there, with any new ones"
    raise BuildError(
        f"{folder} was labelled by {', '.join(differences)}, and a set does not mix two "
        f"simulators' labels. It still opens as it is. Choose another --out, and {remedy}"
    )


def check_vacant(folder: Path, what: str) -> None:
    """Refuses a path that is a file, or a folder with files in it.

    A lock and half-written files do not count, since a run that was killed at its start leaves
    those. `what` says in the message what the folder was expected to be, such as "a build".
    """
    if folder.is_file() or any(p.stem != LOCK and p.suffix != PARTIAL for p in folder.glob("*")):
        raise BuildError(f"{folder} exists and is not {what}: choose a new or empty folder")


def check_whole(folder: Path, manifest: Manifest) -> None:
    """Refuses a set with a missing or damaged file, so that no work is added to it."""
    if problems := damaged_files(folder, manifest.hashes()):
        raise BuildError(f"cannot go on from {folder}, which is damaged: {'; '.join(problems)}")
