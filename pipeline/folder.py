"""A build's folder: who may write to it, and whether these settings may go on from it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import filelock

from grasp_data.files import PARTIAL
from grasp_data.manifest import MANIFEST, Manifest, damaged_files
from pipeline.errors import BuildError
from pipeline.inheritance import policy_file, starting_objects
from pipeline.settings import RUN_ONLY, Settings, SweepSettings

LOCK, JOURNAL, CHECKPOINTS = ".lock", ".journal", "checkpoint"


def folder_of(settings: SweepSettings) -> Path:
    return Path(settings.out).expanduser().absolute()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops this lock when its holder dies, so it is never stale."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise BuildError(f"another build is running in {folder}") from None
    try:
        yield
    finally:
        lock.release()


def manifest_at(settings: SweepSettings) -> Manifest:
    """The folder's manifest, or an empty one if the folder is new. Refuses any other folder."""
    folder = folder_of(settings)
    if (folder / MANIFEST).exists():
        return Manifest.read(folder)
    if folder.exists() and (
        not folder.is_dir() or any(p.name != LOCK and p.suffix != PARTIAL for p in folder.iterdir())
    ):
        raise BuildError(f"{folder} exists and is not a build: choose a new or empty folder")
    return Manifest(settings.recipe(), {})


def check(settings: Settings) -> Manifest:
    """Refuse a build that cannot go on, and change nothing. Returns the manifest to go on from."""
    folder, manifest = folder_of(settings), manifest_at(settings)
    if not manifest.generations:
        policy_file(settings)
        starting_objects(settings)
        return manifest
    check_same(manifest, settings)
    if problems := damaged_files(folder, manifest.generations[-1].files | manifest.checkpoint):
        raise BuildError(f"cannot go on from {folder}, which is damaged: {'; '.join(problems)}")
    return manifest


def check_free(settings: Settings) -> None:
    """`check`, and that no build is running there: for a quick refusal before slow start-up."""
    folder = folder_of(settings)
    if (folder / LOCK).exists():
        with locked(folder):
            check(settings)
    else:
        check(settings)


def begin(settings: Settings) -> Manifest:
    """Call with the folder locked."""
    manifest = check(settings)
    return manifest if manifest.generations else start(settings, manifest)


def start(settings: SweepSettings, before: Manifest) -> Manifest:
    """A folder with no generation yet may start over with other settings."""
    folder = folder_of(settings)
    if _differences(before, settings):
        shutil.rmtree(folder / JOURNAL, ignore_errors=True)
    packages = ("hardgrasp", "pybullet", "numba", "numpy", "torch", "deap", "h5py")
    manifest = Manifest(settings.recipe(), {name: version(name) for name in packages})
    manifest.write(folder)
    return manifest


def check_same(manifest: Manifest, settings: SweepSettings) -> None:
    if changed := _differences(manifest, settings):
        free = sorted(RUN_ONLY & type(settings).model_fields.keys() - {"out"})
        raise BuildError(
            f"{folder_of(settings)} was made with other settings: {'; '.join(changed)}. Choose "
            f"another folder, or change only {', '.join(free)}"
        )


def _differences(manifest: Manifest, settings: SweepSettings) -> list[str]:
    """A setting that the manifest does not know of had its default."""
    before = type(settings)().recipe() | manifest.settings
    return [
        f"{key} was {before[key]!r}, now {value!r}"
        for key, value in settings.recipe().items()
        if before[key] != value
    ]
