"""Turns sweeps into records, and commits them to a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from grasp_data import GraspObject
from grasp_data.files import sha256, write_whole
from grasp_data.manifest import generation_file
from grasp_data.mesh import obj_text, urdf_text
from grasp_data.records import GRASP_FIELDS, object_id
from grasp_data.writer import Header, write_generation
from grasp_sim import Labels, Outcome, Solid, random_placement
from grasp_sim.protocol import LOAD_SECONDS
from pipeline.jobs import setup_of
from pipeline.settings import SweepSettings


def record(
    solid: Solid, labels: Labels, fitness: float, settings: SweepSettings, **kin: Any
) -> GraspObject:
    """`kin` gives the `family` and the `split`, and any `parents` or `source`."""
    kin.setdefault("parents", ("", ""))
    return GraspObject(
        id=object_id(solid.voxels, solid.voxel_size, solid.mass),
        voxels=solid.voxels,
        voxel_size=solid.voxel_size,
        origin=solid.origin,
        mass=solid.mass,
        inertia=solid.inertia,
        fitness=fitness,
        attempts=labels.attempts,
        placement=random_placement(solid, settings.seed),
        **{name: getattr(labels, name) for name in GRASP_FIELDS},
        **kin,
    )


def write_objects(
    folder: Path,
    index: int,
    objects: Sequence[GraspObject],
    settings: SweepSettings,
    written: Mapping[str, str],
) -> dict[str, str]:
    """Write a generation's file and the meshes not yet `written`. Returns every file's hash."""
    meshes: dict[str, str] = {}
    for o in objects:
        obj, urdf = f"meshes/{o.id}.obj", f"meshes/{o.id}.urdf"
        if obj not in written:
            boxes = Solid(o.voxels, o.voxel_size, o.mass).boxes
            write_whole(folder / obj, obj_text(o.voxels, o.voxel_size, o.origin).encode())
            write_whole(folder / urdf, urdf_text(o.id, o.mass, o.inertia, boxes).encode())
        meshes |= {name: written.get(name) or sha256(folder / name) for name in (obj, urdf)}

    setup, data = setup_of(settings), generation_file(index)
    header = Header(
        settings=settings.recipe(),
        gripper=asdict(setup.gripper),
        physics={
            "protocol": settings.protocol,
            "load_seconds": LOAD_SECONDS,
            **asdict(setup.physics),
        },
        outcomes={outcome.name.lower(): outcome.value for outcome in Outcome},
    )
    write_generation(folder / data, index, objects, header)
    return {data: sha256(folder / data)} | meshes
