"""Writes a kit: the files to print, the sheet, and the table that the lab fills in."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_data import Selection
from grasp_data.exports import hand, new_folder
from grasp_data.files import write_csv
from grasp_sim import Scene, Setup

from ...config.run import RunSettings
from ...evaluate.replays import stored_body, stored_setup
from ...runtime.workers import local_workers
from ..portrait import portrait
from ..rendering import write_page
from ..scenes import draw_grasps, surfaces
from ..stage import NEUTRAL
from .choosing import Item, choose
from .drawing import from_above
from .printing import DENSITY, WALL

POSE = "x_mm", "y_mm", "z_mm", "qx", "qy", "qz", "qw"
"""The columns of a grasp's pose in the table frame: a position and a quaternion."""
COLUMNS = "trial", "object", "resting pose", "result", *POSE, "predicted"
"""The table's columns. The prediction is far from the result, so as not to sway the judge."""
TO_MILLIMETRES = np.diag([1000.0, 1000, 1000, 1])
"""The (4, 4) transform that scales a point from metres to millimetres."""


def write_kit(selection: Selection, out: str | Path, warn: Callable[[str], None]) -> list[Item]:
    """Chooses a kit and writes it into a new or empty folder, whole or not at all."""
    with new_folder(out) as folder:
        with local_workers(RunSettings()) as workers:
            items = choose(selection, workers, warn)
        hand.write(selection.gripper, folder / "hand")
        write_items(items, stored_setup(selection.files[0]), folder)
    return items


def write_items(items: list[Item], setup: Setup, folder: Path) -> None:
    """Writes each item's STL file, and the kit's `kit.json`, `trials.csv` and `sheet.html`."""
    (folder / "stl").mkdir()
    facts = {}
    pages = []
    rows: list[list[Any]] = []
    for item in items:
        o = item.object
        rests = []
        facts[item.name] = _write_stl(item, folder / f"stl/{item.name}.stl")
        for rest, attempts in enumerate(item.attempts, 1):
            scene = Scene.of(stored_body(o), attempts.placement)
            trials = []
            for pose, holds in zip(attempts.poses, attempts.holds, strict=True):
                place = (1e3 * pose[:3, 3]).round(2).tolist()
                turn = Rotation.from_matrix(pose[:3, :3]).as_quat().round(5).tolist()
                predicted = "held" if holds else "dropped"
                rows.append([len(rows) + 1, item.name, rest, "", *place, *turn, predicted])
                (image,) = draw_grasps(scene, [(pose, NEUTRAL)], setup.gripper, 300)
                trials.append((len(rows), image))
            rests.append((from_above(*surfaces(scene)), trials))
        picture = portrait(o, None)
        pages.append(facts[item.name] | {"name": item.name, "picture": picture, "rests": rests})

    (folder / "kit.json").write_text(json.dumps(facts, indent=1), "utf-8")
    write_csv(folder / "trials.csv", COLUMNS, rows)
    printer = {"wall": WALL * 1e3, "density": DENSITY / 1e3}
    write_page(
        "kit.html", folder, "sheet.html", name="test kit", items=pages, setup=setup, **printer
    )


def _write_stl(item: Item, path: Path) -> dict[str, Any]:
    """Writes an item in mm as it lies on the printer's bed, and returns its entry in `kit.json`."""
    to_stl = TO_MILLIMETRES @ item.to_bed
    printed = item.object.mesh().apply_transform(to_stl)
    printed.export(path)
    return {
        "id": item.object.id,
        "files": list(item.object.names),
        "size_mm": printed.extents.round(1).tolist(),
        "infill": round(item.infill, 3),
        "mass": round(item.mass, 4),
        "labelled_mass": float(item.object.mass),
        "stl_to_object": np.linalg.inv(to_stl).tolist(),
        "placements": [one.placement.tolist() for one in item.attempts],
    }
