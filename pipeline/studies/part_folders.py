"""Stores a study's objects as folders of meshes, which `bench` and `improve` can read too."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from grasp_data.files import write_csv, write_whole
from grasp_data.mesh import triangles_text
from grasp_sim import Body

from ..bench.objects import find_sets, load_objects
from ..config.bodies import MeshSettings
from ..config.physics import PhysicsSettings
from ..runtime.workers import in_this_process

TABLE = "parts.csv"
"""The name of the parts table that gives each mesh its mass."""


def write_parts(folder: Path, bodies: Sequence[Body]) -> None:
    """Writes the bodies as OBJ files that are numbered in order, with a table of their masses."""
    rows = [(f"{rank:02d}.obj", body.mass) for rank, body in enumerate(bodies)]
    for (file, _), body in zip(rows, bodies, strict=True):
        write_whole(folder / file, triangles_text(body.vertices, body.faces).encode())
    write_csv(folder / TABLE, ("file", "mass"), rows)


def read_parts(folder: Path, **reading: Any) -> list[Body]:
    """Reads a folder's meshes as bodies, with the masses in its table.

    Any `MeshSettings` that are given in `reading` take the table's place.
    """
    settings = MeshSettings(**reading or {"parts_table": str(folder / TABLE)})
    objects = load_objects(find_sets(folder), settings, PhysicsSettings(), in_this_process)
    return [o.body for o in objects]
