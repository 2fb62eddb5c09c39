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
from pipeline.settings import RUN_ONLY, Settings

LOCK, JOURNAL, CHECKPOINTS = ".lock", ".journal", "checkpoint"


def folder_of(settings: Settings) -> Path:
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


def check(settings: Settings) -> Manifest:
    """Refuse a build that cannot go on, and change nothing. Returns the manifest to go on from."""
    folder = folder_of(settings)
    manifest = None
    if (folder / MANIFEST).exists():
        manifest = Manifest.read(folder)
    elif folder.exists() and (
        not folder.is_dir() or any(p.name != LOCK and p.suffix != PARTIAL for p in folder.iterdir())
    ):
        raise BuildError(f"{folder} exists and is not a build: choose a new or empty folder")

    if manifest and manifest.generations:
        _check_resumable(folder, manifest, settings)
        return manifest
    policy_file(settings)
    starting_objects(settings)
    return manifest or Manifest(settings.recipe(), {})


def check_free(settings: Settings) -> None:
    """`check`, and that no build is running there: for a quick refusal before slow start-up."""
    folder = folder_of(settings)
    if (folder / LOCK).exists():
        with locked(folder):
            check(settings)
    else:
        check(settings)


def begin(settings: Settings) -> Manifest:
    """Call with the folder locked. A build with no generation yet may start over differently."""
    folder, manifest = folder_of(settings), check(settings)
    if not manifest.generations:
        if _differences(manifest, settings):
            shutil.rmtree(folder / JOURNAL, ignore_errors=True)
        packages = ("hardgrasp", "pybullet", "numba", "numpy", "torch", "deap", "h5py")
        manifest = Manifest(settings.recipe(), {name: version(name) for name in packages})
        manifest.write(folder)
    return manifest


def _differences(manifest: Manifest, settings: Settings) -> list[str]:
    """A setting that the manifest does not know of had its default."""
    before = Settings().recipe() | manifest.settings
    return [
        f"{key} was {before[key]!r}, now {value!r}"
        for key, value in settings.recipe().items()
        if before[key] != value
    ]


def _check_resumable(folder: Path, manifest: Manifest, settings: Settings) -> None:
    if changed := _differences(manifest, settings):
        raise BuildError(
            f"{folder} was built with other settings: {'; '.join(changed)}. Choose another "
            f"folder, or change only {', '.join(sorted(RUN_ONLY - {'out'}))}"
        )
    if problems := damaged_files(folder, manifest.generations[-1].files | manifest.checkpoint):
        raise BuildError(f"cannot go on from {folder}, which is damaged: {'; '.join(problems)}")
