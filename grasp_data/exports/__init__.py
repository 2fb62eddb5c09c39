"""Writes objects, scenes and grasps in other datasets' layouts. See docs/reference/exports.md."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from grasp_data.build import Build
from grasp_data.errors import DataError
from grasp_data.exports import acronym, graspgen, graspnet, hand, mjcf, stl, vgn
from grasp_data.exports.common import Cutter, Export, Judge, with_parents
from grasp_data.files import CARD as CARD
from grasp_data.files import MANIFEST, sha256
from grasp_data.files import REPORT as REPORT
from grasp_data.manifest import Manifest, damaged_files
from grasp_data.remote import check_free, is_address, upload
from grasp_data.selection import Selection


def _write_usd(export: Export, out: Path) -> None:
    try:
        from grasp_data.exports import usd
    except ModuleNotFoundError as error:
        raise DataError(
            f"USD needs the extra `usd` ({error}), as in pip install '.[usd]'"
        ) from None
    usd.write(export, out)


FORMATS: dict[str, Callable[[Export, Path], None]] = {
    "acronym": acronym.write,
    "graspgen": graspgen.write,
    "graspnet": graspnet.write,
    "vgn": vgn.write,
    "stl": stl.write,
    "mjcf": mjcf.write,
    "usd": _write_usd,
}
"""The writer of each format, by its name."""


def export(
    selection: Selection,
    format: str,
    out: str | os.PathLike[str],
    confident_only: bool = False,
    warn: Callable[[str], None] = warnings.warn,
    judge: Judge | None = None,
    card: str = "",
    cutter: Cutter | None = None,
) -> None:
    """Writes into a new or empty folder or address, where it appears whole or not at all.

    `warn` is told of each object that is left out. Labels that the set lacks come from `judge`,
    and the convex pieces for another simulator from `cutter`.
    """
    if format not in FORMATS:
        raise DataError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    selection.check()
    if not len(selection):
        raise DataError("no object is left to export")
    with new_export(out, format, card) as made:
        FORMATS[format](Export(selection, confident_only, warn, judge, cutter), made)
        hand.write(selection.gripper, made / "hand")


def copy_set(build: Build, out: str | os.PathLike[str], card: bytes) -> None:
    """Copies a whole set with its report and this `card`. A damaged set is refused."""
    with new_folder(out) as made:
        folder = build.download()
        hashes = build.manifest.hashes()
        for name in (name for name in (*hashes, REPORT) if (folder / name).is_file()):
            shutil.copyfile(folder / name, with_parents(made / name))
        problems = damaged_files(made, hashes)
        if problems:
            source = build.address or folder
            raise DataError(f"{source} is damaged ({problems[0]}): restore it, or make it again")
        (made / CARD).write_bytes(card)
        build.manifest.write(made)  # As it was when opened, though the build may have gone on.


@contextmanager
def new_export(place: str | os.PathLike[str], format: str, card: str) -> Iterator[Path]:
    """Yields a folder as `new_folder` does, and then adds the card and a manifest of its files."""
    with new_folder(place) as made:
        yield made
        hashes = {name: sha256(made / name) for name in _files_in(made)}
        if card:
            (made / CARD).write_text(card, "utf-8", "replace")
        Manifest({"method": "export", "format": format}, {}, exported=hashes).write(made)


@contextmanager
def new_folder(place: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a folder to fill, which becomes `place` if nothing is raised.

    The `place` must be new or empty, and may be an address.
    """
    if is_address(place):
        check_free(place)
        with tempfile.TemporaryDirectory(prefix="hardgrasp-export-") as scratch:
            yield Path(scratch)
            upload(Path(scratch), _files_in(Path(scratch)), place)
        return
    out = Path(place).expanduser().resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out} exists and is not empty: choose a new or empty folder")
    home = out if out.exists() else out.parent  # An empty one may be a mount, or the working one.
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=home) as scratch:
        made = Path(scratch, "export")
        made.mkdir()
        yield made
        if home == out:  # The manifest goes last, since it marks the export as whole.
            for path in sorted(made.iterdir(), key=lambda path: path.name == MANIFEST):
                path.rename(out / path.name)
        else:
            made.rename(out)


def _files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())
