"""Reads rows of grasps from one file, with the facts about their objects that a sample needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grasp_data.generation import Generation
from grasp_data.mesh import Bools, Floats, Ints
from grasp_data.scenes import is_sure
from grasp_data.writer import Arrays, padded

STABLE_CHANCE = 0.5
"""A scene's grasp counts as stable and as kept if its chance is at least this."""


def are_positive(stable: Bools, chance: Floats, collides: Bools) -> Bools:
    """Says which grasps are worth imitating: collision-free, stable, and likely to stay so."""
    return stable & (chance >= STABLE_CHANCE) & ~collides


class ObjectGrasps:
    """Reads samples from a file of labelled objects. Each is in its own object's frame."""

    def __init__(self, file: Generation, labels: Sequence[str], side: int) -> None:
        """Takes the `labels` to read.

        Voxel grids are padded to `side`, or left out if that is 0.
        """
        self.file = file
        self.labels = labels
        self.side = side
        self._arrays: Arrays = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_arrays": {}}

    @property
    def offsets(self) -> Ints:
        """Owner i of the file has the grasps from row `offsets[i]` up to `offsets[i + 1]`."""
        return self.file.grasp_offsets

    def label(self, name: str, rows: Ints) -> NDArray[Any]:
        """Returns one label of the grasps in these rows."""
        return self._array(f"grasps/{name}").take(rows, axis=0)

    def take(self, owners: Ints, rows: Ints) -> Arrays:
        """Returns the samples of the grasps in `rows`, whose objects are in the rows `owners`."""
        arrays = {name: self.label(name, rows) for name in self.labels}
        return arrays | self.bodies(owners, self.label("resting", rows))

    def bodies(self, owners: Ints, resting: Ints) -> Arrays:
        """Returns the mass, the voxels and the upward direction of objects in these resting poses.

        `up` is zero for objects that floated. `object` is each one's row in the file.
        """
        up = np.zeros((len(owners), 3))
        if self.file.header.physics["protocol"] == "table":
            poses = self._array("objects/resting_offsets")[owners] + resting
            up = self._array("objects/resting_poses")[poses, 2, :3]
        mass = self._array("objects/mass").take(owners)
        return {"object": owners, "mass": mass, "up": up, "resting": resting} | self._grids(owners)

    def _array(self, name: str) -> NDArray[Any]:
        """Returns an array of the file, and remembers it.

        A shuffled batch takes only a few rows from each file, so the look-up must be quick.
        """
        if name not in self._arrays:
            self._arrays[name] = self.file.array(name)
        return self._arrays[name]

    def _grids(self, objects: Ints) -> Arrays:
        if not self.side:
            return {}
        names = "voxels", "voxel_size", "origin"
        grids = {name: self._array(f"objects/{name}").take(objects, axis=0) for name in names}
        return grids | {"voxels": padded(grids["voxels"], self.side)}


class SceneGrasps(ObjectGrasps):
    """Reads samples from a file of scenes.

    A sample is in the table frame, or, if it has voxels, in the frame of the object that it grasps.
    """

    @property
    def offsets(self) -> Ints:
        return self.file.read("scenes/grasp_offsets")

    def label(self, name: str, rows: Ints) -> NDArray[Any]:
        """Returns one label.

        A scene stores no exact trials, so the flags follow from the chance.
        """
        if name in ("stable", "kept"):
            return self.label("chance", rows) >= STABLE_CHANCE
        if name == "confident":
            return is_sure(self.label("chance", rows))
        return self._array(f"scene_grasps/{name}").take(rows, axis=0)

    def take(self, owners: Ints, rows: Ints) -> Arrays:
        """Returns the samples of these rows. A grasp with no target gets its scene's first body."""
        arrays = {name: self.label(name, rows) for name in self.labels}
        bodies = self._array("scenes/body_offsets")[owners] + self.label("target", rows).clip(0)
        objects = self._array("bodies/object")[bodies]
        to_table = np.eye(4)[None]
        arrays |= self._grids(objects)
        if self.side:
            to_table = self._array("bodies/placements")[bodies]
            scales = self._array("bodies/scales")[bodies]
            arrays["pose"] = np.linalg.inv(to_table) @ arrays["pose"]
            arrays["voxel_size"] *= scales
            arrays["origin"] *= scales[:, None]
        return arrays | {
            "object": objects,
            "mass": self._array("bodies/masses")[bodies],
            "up": to_table[:, 2, :3] * np.ones((len(rows), 1)),
            "resting": np.zeros(len(rows), np.int8),
        }
