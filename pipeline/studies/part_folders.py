"""A study's objects as folders of parts, which `bench` and `improve` take too."""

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


def write_parts(folder: Path, bodies: Sequence[Body]) -> None:
    rows = [(f"{rank:02d}.obj", body.mass) for rank, body in enumerate(bodies)]
    for (file, _), body in zip(rows, bodies, strict=True):
        write_whole(folder / file, triangles_text(body.vertices, body.faces).encode())
    write_csv(folder / TABLE, ("file", "mass"), rows)


def read_parts(folder: Path, **reading: Any) -> list[Body]:
    """With the masses of its table, unless `reading` has other settings."""
    settings = MeshSettings(**reading or {"parts_table": str(folder / TABLE)})
    objects = load_objects(find_sets(folder), settings, PhysicsSettings(), in_this_process)
    return [o.body for o in objects]
