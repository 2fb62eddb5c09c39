"""What the exports for simulators share: names, convex pieces, stored grasps and the drive."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from grasp_data.exports.common import Export, source_stem, with_parents, write_json
from grasp_data.mesh import Floats
from grasp_data.records import GraspObject

BATCH = 256
"""How many objects are in memory at once, so that workers can cut them side by side."""

CLOSING_SPEED = 0.1
"""The speed at which the labels' fingers close, in m/s. Told to close at this speed or faster, a
finger that is held back presses with the gripper's whole force."""

PALM_MASS = 0.5
"""The mass of the gripper without its fingers, in kilograms."""

FINGER_MASS = 0.1
"""The mass of each finger, in kilograms."""


@dataclass(frozen=True)
class Link:
    """A rigid part of the gripper, in the hand frame, with the fingers closed."""

    name: str
    mass: float
    boxes: Floats
    """(K, 6) each box's centre and half extents."""
    opens_along: int = 0
    """The sign of x in which a finger opens."""


def links_of(gripper: Mapping[str, Any]) -> tuple[Link, Link, Link]:
    """Returns the palm, the +x finger and the -x finger."""
    finger = gripper["finger_boxes"]
    return (
        Link("hand", PALM_MASS, gripper["palm_boxes"]),
        Link("right_finger", FINGER_MASS, finger, 1),
        Link("left_finger", FINGER_MASS, finger * (-1, 1, 1, 1, 1, 1), -1),
    )


def assets(export: Export, out: Path) -> Iterator[tuple[str, GraspObject]]:
    """Yields each object with its name and its fine pieces, and writes its grasps and the index."""
    export.refuse_scenes()
    index = {}
    named = _named(export)
    while batch := dict(islice(named, BATCH)):
        for name, o in zip(batch, export.cut(list(batch.values())), strict=True):
            if np.isnan(o.friction):
                o = replace(o, friction=float(export.selection.physics["friction"]))
            _write_grasps(export, o, out / "grasps" / f"{name}.npz")
            index[name] = {
                "id": o.id,
                "split": o.split,
                "pieces": len(o.pieces),
                "piece_error": o.piece_error,
            }
            yield name, o
    write_json(out / "objects.json", index)


def _named(export: Export) -> Iterator[tuple[str, GraspObject]]:
    """Names each object `<prefix>_<id>`, as an ASCII identifier, which is what USD accepts."""
    taken = Counter[str]()
    for o in export.selection:
        prefix = re.sub(r"[^A-Za-z0-9]+", "_", source_stem(o))[:60].strip("_")
        if not prefix[:1].isalpha():
            prefix = f"object_{prefix}".rstrip("_")
        taken[o.id] += 1
        repeat = f"_{taken[o.id]}" if taken[o.id] > 1 else ""
        yield f"{prefix}{repeat}_{o.id}", o


def _write_grasps(export: Export, whole: GraspObject, path: Path) -> None:
    o = whole.with_grasps(whole.confident) if export.confident_only else whole
    arrays: dict[str, Any] = {"pose": o.pose, "width": o.width, "chance": o.chance}
    if export.selection.on_table:
        arrays["placement"] = o.resting_poses[o.resting.clip(0)]
    np.savez_compressed(with_parents(path), kept=export.kept(o), **arrays)
