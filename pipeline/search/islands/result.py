"""Packs what an island sends back into one zip file, which the journal keeps as it came."""

import io
import json
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from grasp_data import Generation, GraspObject
from grasp_data.writer import Header, generation_bytes

from ...evaluate.statistics import Stats

ZIP_ERRORS = zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, NotImplementedError
"""What the reading of a damaged zip file may raise."""


@dataclass(frozen=True, eq=False)
class IslandResult:
    """An island's labelled objects, with their meshes."""

    objects: list[GraspObject]
    meshes: list[bytes]
    """The `bundle` of each object's mesh files."""
    facts: Stats
    """What it cost, and the `reason` why it has no objects, which is otherwise empty."""


def pack(result: IslandResult, header: Header) -> bytes:
    """Returns the bytes of a zip file with the result's facts, objects and meshes."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("about.json", json.dumps([result.facts, len(result.objects)]))
        if result.objects:
            archive.writestr("objects.h5", generation_bytes(0, result.objects, header))
        for i, meshes in enumerate(result.meshes):
            archive.writestr(f"meshes{i}", meshes)
    return content.getvalue()


def is_whole(content: bytes) -> bool:
    """Says whether a packed result can be read, and passes its checksums."""
    try:
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except ZIP_ERRORS:
        return False


def unpack(content: bytes) -> IslandResult:
    """Reads back the result that `pack` made these bytes of."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive, tempfile.TemporaryDirectory() as scratch:
        facts, count = json.loads(archive.read("about.json"))
        meshes = [archive.read(f"meshes{i}") for i in range(count)]
        if not meshes:
            return IslandResult([], [], facts)
        with Generation(Path(archive.extract("objects.h5", scratch))) as generation:
            return IslandResult(list(generation), meshes, facts)
