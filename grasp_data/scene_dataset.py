"""Serves stored sets to torch, with one sample for each view and all the grasps in it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from grasp_data.batches import Sample
from grasp_data.datasets import EpochLoader, GraspDataset
from grasp_data.mesh import Ints
from grasp_data.observations import HandCloud
from grasp_data.records import GraspObject
from grasp_data.samples import SceneGrasps, are_positive
from grasp_data.scenes import LabelledScene
from grasp_data.selection import Place
from grasp_data.viewing import PER_GRASP_KEYS, moved_into_view


class SceneDataset(Dataset[Sample]):
    """A dataset with one sample for each view, which holds all the grasps in that view.

    It takes the arguments of `GraspDataset`. A view is of an object in one resting pose, or of a
    stored scene. The grasps are padded with zeros to one length, and `valid` says which are real.
    With `positives_only` they are those that a generator should learn, and every view has some.
    """

    def __init__(
        self,
        sources: Place | Iterable[Place],
        *arguments: Any,
        positives_only: bool = False,
        **options: Any,
    ) -> None:
        self.grasps = grasps = GraspDataset(sources, *arguments, **options)
        if isinstance(grasps.view, HandCloud):
            raise ValueError("a HandCloud is cropped to one grasp, so a SceneDataset needs a Cloud")
        if grasps._has_scenes and not grasps.view:
            raise ValueError("a scene has no single voxel grid: give a view, such as Cloud()")
        self.objects = grasps.objects
        self.positives_only = positives_only
        self._viewpoints = grasps.viewpoints if grasps.view else 1
        counts = [*self.objects.resting_counts(), *[1] * len(self.objects.scene_places)]
        self._scenes = [(owner, resting) for owner, n in enumerate(counts) for resting in range(n)]
        """The owner and the resting pose of each scene."""
        self._padded_length = int(np.diff(grasps.offsets).max(initial=0))
        if positives_only:
            sizes = {scene: len(self._rows_of(*scene)) for scene in self._scenes}
            self._scenes = [scene for scene, size in sizes.items() if size]
            self._padded_length = max(sizes.values(), default=0)

    def __len__(self) -> int:
        return len(self._scenes) * self._viewpoints

    def __getitem__(self, index: int) -> Sample:
        """Returns one view of one scene, with all its grasps padded to a common length."""
        grasps = self.grasps
        number, viewpoint = divmod(range(len(self))[index], self._viewpoints)
        owner, resting = self._scenes[number]
        file_number, owner_row = grasps._places[owner]
        file = grasps._files[file_number]
        rows = self._rows_of(owner, resting)

        # Read the grasps' labels, and the facts about the object. A stored scene has no one object.
        if isinstance(file, SceneGrasps):
            labels = {"target": file.label("target", rows)}
            body = {"up": np.eye(3)[[2]], "object": np.array([-1]), "mass": np.full(1, np.nan)}
            body["resting"] = np.zeros(1, np.int8)
        else:
            labels = {"target": np.zeros(len(rows), np.int64)} if grasps._has_scenes else {}
            body = file.bodies(np.array([owner_row]), np.array([resting], np.int8))
            body["object"] = np.array([owner])
        names = [*grasps._labels, "contacts"] if grasps._has_contacts else grasps._labels
        labels |= {name: file.label(name, rows) for name in names}

        # Render the view, and move the poses into its frame.
        sample = grasps._view_of(owner, resting, viewpoint) if grasps.view else {}
        for key in PER_GRASP_KEYS & set(sample):
            labels[key] = sample.pop(key)[rows - grasps._spans[owner, 0]]
        placement = sample.get("placement", np.eye(4))
        labels |= moved_into_view(labels, placement)
        body |= moved_into_view(body, placement)

        # Pad the labels, so that views with different numbers of grasps stack into a batch.
        labels["valid"] = np.ones(len(rows), np.bool_)
        for key, values in labels.items():
            sample[key] = np.zeros((self._padded_length, *values.shape[1:]), values.dtype)
            sample[key][: len(rows)] = values

        batch_of_one = body | {key: np.array([values]) for key, values in sample.items()}
        return {key: values[0] for key, values in grasps._tensors(batch_of_one).items()}

    def set_epoch(self, epoch: int) -> None:
        """Makes the views those of this epoch. `loader` calls it for you."""
        self.grasps.set_epoch(epoch)

    def loader(self, batch_size: int = 8, **options: Any) -> DataLoader[Sample]:
        """Returns a `DataLoader` with these `options`. If it shuffles, each epoch has new views."""
        options.setdefault("shuffle", options.get("sampler") is None)
        loader = EpochLoader(self, batch_size, **options)
        loader.renews = self.grasps if options["shuffle"] or "sampler" in options else None
        return loader

    def owner_of(self, index: int) -> tuple[GraspObject | LabelledScene, int]:
        """Returns the object or the stored scene that a sample shows, and its resting pose."""
        owner, resting = self._scenes[range(len(self))[index] // self._viewpoints]
        stored = owner - len(self.objects)
        return self.objects[owner] if stored < 0 else self.objects.stored_scene(stored), resting

    def _rows_of(self, owner: int, resting: int) -> Ints:
        """Returns the rows that the grasps of one scene have in their file."""
        file = self.grasps._files[self.grasps._places[owner, 0]]
        rows = self.grasps._rows_of(owner)
        if not isinstance(file, SceneGrasps):
            rows = rows[file.label("resting", rows).clip(0) == resting]
        if self.positives_only:
            names = "stable", "chance", "collides"
            rows = rows[are_positive(*(file.label(name, rows) for name in names))]
        return rows
