"""Writes objects and grasps in other datasets' layouts. docs/exports.md describes each."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from grasp_data.errors import DataError
from grasp_data.exports import acronym, graspgen, graspnet, stl, vgn
from grasp_data.records import GRASP_FIELDS, GraspObject
from grasp_data.selection import Selection

FORMATS = {
    "acronym": acronym.write,
    "graspgen": graspgen.write,
    "graspnet": graspnet.write,
    "vgn": vgn.write,
    "stl": stl.write,
}


def export(
    selection: Selection, format: str, out: str | os.PathLike[str], confident_only: bool = False
) -> Path:
    """Write into a new or empty folder, which appears whole or not at all."""
    out = Path(out).expanduser().resolve()
    if format not in FORMATS:
        raise DataError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out} exists and is not empty: choose a new or empty folder")
    if not len(selection):
        raise DataError("no object is left to export")
    objects = map(_confident, selection) if confident_only else iter(selection)
    home = (
        out if out.exists() else out.parent
    )  # An empty folder may be a mount, or the working one.
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=home) as scratch:
        (made := Path(scratch, "export")).mkdir()
        FORMATS[format](objects, selection.gripper, selection.physics, made)
        if home == out:
            for path in made.iterdir():
                path.rename(out / path.name)
        else:
            made.rename(out)
    return out


def _confident(o: GraspObject) -> GraspObject:
    return replace(o, **{name: getattr(o, name)[o.confident] for name in GRASP_FIELDS})
