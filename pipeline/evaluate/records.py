"""Turns a sweep into what `grasp_data` stores."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from grasp_data import GraspObject
from grasp_data.records import GRASP_ARRAYS
from grasp_data.writer import Header
from grasp_sim import Labels, Outcome, Setup, Solid
from grasp_sim.body import enclosed_volume
from grasp_sim.protocol import LOAD_SECONDS
from grasp_sim.sweeping import with_resting_poses

from .simulation import id_of


def record(
    solid: Solid, labels: Labels, fitness: float, setup: Setup, **lineage: Any
) -> GraspObject:
    """Makes the object that is stored for a solid and its labels.

    `lineage` gives the `family` and the `split`, and any other field, such as `parents`.
    """
    labels = with_resting_poses(labels, solid.body)
    lineage.setdefault("volume", enclosed_volume(solid.body.vertices, solid.body.faces))
    return GraspObject(
        id=id_of(solid),
        voxels=solid.voxels,
        voxel_size=solid.voxel_size,
        origin=solid.origin,
        mass=solid.mass,
        inertia=solid.body.inertia,
        vertices=solid.body.vertices,
        faces=solid.body.faces,
        fitness=fitness,
        attempts=labels.attempts,
        friction=solid.body.friction or setup.physics.friction,
        placement=labels.resting_poses[0],
        resting_poses=labels.resting_poses,
        resting_probability=labels.resting_probability,
        **grasp_arrays(labels),
        **lineage,
    )


def grasp_arrays(labels: Labels) -> dict[str, Any]:
    """Returns the fields of a `GraspObject` that have a row for each grasp."""
    arrays = {name: getattr(labels, name) for name in GRASP_ARRAYS if name != "simulated"}
    return arrays | {"simulated": np.ones(len(labels.pose), bool)}


def header_of(setup: Setup, settings: Mapping[str, Any]) -> Header:
    """Returns a file's header, which says how its labels were made and records `settings`."""
    physics = {
        "protocol": "table" if setup.on_table else "shake",
        "criterion": "steady" if setup.steady else "kept",
        "load_seconds": LOAD_SECONDS,
        **asdict(setup.physics),
    }
    outcomes = {outcome.name.lower(): outcome.value for outcome in Outcome}
    return Header(settings, asdict(setup.gripper), physics, outcomes)
