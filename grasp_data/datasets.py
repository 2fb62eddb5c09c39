"""Serves stored sets to torch, with one sample for each grasp."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from grasp_data.batches import Row, Sample, rows_of, sendable
from grasp_data.errors import DataError
from grasp_data.mesh import Bools, Ints
from grasp_data.observations import HandCloud, Observation
from grasp_data.pads import cropped
from grasp_data.rotations import rotated
from grasp_data.samples import ObjectGrasps, SceneGrasps
from grasp_data.selection import Generations, Place, Selection
from grasp_data.view_cache import Arrays
from grasp_data.viewing import PER_GRASP_KEYS, Frame, Viewer, moved_into_view


class GraspDataset(Dataset[Sample]):
    """A dataset with one sample for each grasp, which is read on demand.

    The object or the stored scene that a grasp belongs to is its owner. docs/guides/loading.md
    lists a sample's keys. The dataset works with several workers, under fork and spawn.
    """

    def __init__(
        self,
        sources: Place | Iterable[Place],
        generations: Generations = -1,
        *,
        split: str | Iterable[str] | None = None,
        difficulty: tuple[float, float] | None = None,
        confident_only: bool = False,
        rotate: bool = False,
        view: Observation | None = None,
        frame: Frame | None = None,
        viewpoints: int = 4,
        seed: int = 0,
        mixed: bool = False,
    ) -> None:
        """Opens the sets. The first four arguments and `mixed` are those of `Selection`.

        Without a `view`, a sample has its object's voxels, in the object's frame. With one, it is
        in the table's frame unless `frame` names another. An owner's grasps are then shared out
        among `viewpoints` renderings, which follow from `seed` and from the epoch.
        """
        if viewpoints < 1 or seed < 0:
            raise ValueError("viewpoints must be 1 or more, and seed 0 or more")
        if not view and frame not in (None, "object"):
            raise ValueError("voxels are in their object's frame: give a view, such as Cloud()")
        self.objects = objects = Selection(sources, generations, split, difficulty, mixed=mixed)
        self.rotate = rotate
        self.view = view
        self.viewpoints = viewpoints
        self.seed = seed
        self.confident_only = confident_only
        self._viewer = Viewer(view, frame or "table", seed, objects.gripper) if view else None

        # A sample has only the labels that every source can give.
        self._has_scenes = any(one.scene_count for one in objects.sets)
        self._labels = ["pose", "width", "stable", "confident", "chance", "simulated", "collides"]
        if not self._has_scenes:
            self._labels += ["margin", "steady", "sampler"]
        if all(one.has("grasps/kept") for one in objects.sets):
            self._labels += ["kept"]
        self._has_contacts = "kept" in self._labels and not self._has_scenes
        used_files = [objects.files[f] for f in np.unique(objects.places[:, 0])]
        grid_side = 0 if view else max(file.side for file in used_files or objects.files)
        self._files = [
            (SceneGrasps if file.scene_count else ObjectGrasps)(file, self._labels, grid_side)
            for file in objects.files
        ]

        # Number the samples, owner by owner.
        self._places = np.vstack([objects.places, objects.scene_places])
        """(K, 2) the number of each owner's file, and the owner's row in that file."""
        self._spans = self._grasp_spans()
        """(K, 2) the start and the stop of the rows of each owner's grasps in its file."""
        counts = self._spans[:, 1] - self._spans[:, 0]
        if confident_only:
            owners = range(len(self._places))
            counts = np.array([len(self._rows_of(owner)) for owner in owners], np.int64)
        self.offsets = np.r_[0, counts.cumsum()]
        """Owner k has the samples from `offsets[k]` up to `offsets[k + 1]`. Objects come first."""

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def __getitem__(self, index: int | Sequence[int]) -> Sample:
        """Returns one sample, or a whole batch for a list of indices."""
        if np.ndim(index):
            return self._batch(np.asarray(index))
        return {key: values[0] for key, values in self._batch(np.array([index])).items()}

    def __getitems__(self, indices: Sequence[int]) -> Sequence[Row | Sample]:
        """Returns the samples of a batch. A plain `DataLoader` calls this."""
        if self._overrides_getitem:
            return [self[index] for index in indices]
        return rows_of(self._batch(np.asarray(indices)))

    @property
    def stable(self) -> Bools:
        """Every sample's `stable` label, in the dataset's order."""
        files = (self._files[f] for f in self._places[:, 0])
        labels = (file.label("stable", self._rows_of(owner)) for owner, file in enumerate(files))
        return np.concatenate([np.empty(0, np.bool_), *labels])

    @property
    def epoch(self) -> int:
        """The number from which the present views follow, with the seed."""
        return self._viewer.epoch if self._viewer else 0

    def set_epoch(self, epoch: int) -> None:
        """Makes the views those of this epoch. `loader` calls it for you."""
        if self._viewer:
            self._viewer.set_epoch(epoch)

    def loader(
        self,
        batch_size: int = 256,
        *,
        balanced: bool = False,
        shuffle: bool | None = None,
        **options: Any,
    ) -> DataLoader[Sample]:
        """Returns a `DataLoader` with these `options`, which is quicker than a plain one.

        It shuffles unless it is given a sampler. Each epoch has new views, unless it goes through
        the samples in their order. A `balanced` epoch is half stable grasps.
        """
        has_sampler = any(options.get(name) is not None for name in ("sampler", "batch_sampler"))
        if balanced and has_sampler:
            raise ValueError("give either balanced=True or a sampler, not both")
        if balanced:
            options["sampler"] = BalancedSampler(self.stable, options.get("generator"))
            shuffle = False
        elif shuffle is None:
            shuffle = not has_sampler
        if options.get("batch_sampler") is not None:
            batch_size = 1  # DataLoader's way of saying that none is given.
        loader = EpochLoader(self, batch_size, shuffle, **options)
        if not (has_sampler or options.get("collate_fn") or self._overrides_getitem):
            # No code of the user's sees single samples, so each batch can be read as one item.
            options |= {"sampler": loader.batch_sampler, "drop_last": False, "collate_fn": sendable}
            loader = EpochLoader(self, batch_size=None, **options)
        loader.renews = self if shuffle or balanced or has_sampler else None
        return loader

    @property
    def _overrides_getitem(self) -> bool:
        """Whether a subclass has replaced `__getitem__`, which must then see every sample."""
        return type(self).__getitem__ is not GraspDataset.__getitem__

    def _grasp_spans(self) -> Ints:
        """Returns each owner's span of rows, which is empty for an object only in scenes."""
        file_numbers, owner_rows = self._places.T
        offsets = [file.offsets for file in self._files]
        joined_offsets = np.concatenate(offsets)
        starts = np.cumsum([0, *map(len, offsets)])[file_numbers] + owner_rows

        has_grasps = np.array([not file.scene_count for file in self.objects.files])[file_numbers]
        has_grasps[len(self.objects) :] = True  # These owners are the scenes.
        starts = starts[has_grasps]
        spans = np.zeros_like(self._places)
        spans[has_grasps] = np.c_[joined_offsets[starts], joined_offsets[starts + 1]]
        return spans

    def _batch(self, indices: Ints) -> Sample:
        """Reads the samples with these indices, and returns them stacked."""
        if len(indices) and not -len(self) <= indices.min() <= indices.max() < len(self):
            raise IndexError(f"the dataset has {len(self)} samples")
        indices = indices.astype(np.int64) % max(len(self), 1)
        owners = np.searchsorted(self.offsets, indices, side="right") - 1
        within_owner = indices - self.offsets[owners]
        rows = self._spans[owners, 0] + within_owner
        if self.confident_only:
            rows[:] = [self._rows_of(k)[n] for k, n in zip(owners, within_owner, strict=True)]
        arrays = self._gather(owners, rows)
        if self.view and len(rows):
            arrays |= self._sample_views(owners, arrays["resting"], within_owner, rows)
            arrays |= moved_into_view(arrays, arrays["placement"])
            if isinstance(self.view, HandCloud):
                del arrays["instances"]
                # A crop is in the hand's frame, so the random rotation must leave it alone.
                cloud = arrays.pop("points"), arrays.pop("normals"), arrays["pose"]
                crop = cropped(*cloud, self.objects.gripper, self.view.margin, self.view.points)
                return self._tensors(arrays) | {k: torch.from_numpy(a) for k, a in crop.items()}
        return self._tensors(arrays)

    def _sample_views(self, owners: Ints, resting: Ints, within_owner: Ints, rows: Ints) -> Arrays:
        """Returns each sample's view, stacked. An owner's samples take viewpoints in turn."""
        view_keys = np.c_[owners, resting, within_owner % self.viewpoints].tolist()
        views = [self._view_of(*view_key) for view_key in view_keys]
        grasps = (rows - self._spans[owners, 0]).tolist()
        arrays = {}
        for key in views[0]:
            values = [view[key] for view in views]
            if key in PER_GRASP_KEYS:
                values = [flags[grasp] for flags, grasp in zip(values, grasps, strict=True)]
            arrays[key] = np.array(values)
        return arrays

    def _tensors(self, arrays: Arrays) -> Sample:
        """Converts a batch to tensors, with floats as float32, and applies `rotate`."""
        batch = {
            key: torch.from_numpy(np.asarray(a, np.float32 if a.dtype.kind == "f" else None, "C"))
            for key, a in arrays.items()
        }
        return rotated(batch) if self.rotate else batch

    def _rows_of(self, owner: int) -> Ints:
        """Returns the rows that an owner's samples have in its file."""
        rows = np.arange(*self._spans[owner])
        file = self._files[self._places[owner, 0]]
        return rows[file.label("confident", rows)] if self.confident_only else rows

    def _gather(self, owners: Ints, rows: Ints) -> Arrays:
        """Reads the labels of each row from the file of its owner."""
        file_numbers, owner_rows = self._places[owners].T

        # Read each file once, and then put the samples back in the batch's order.
        order = np.argsort(file_numbers, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(file_numbers[order])) + 1)
        parts = []
        for group in groups:
            file = self._files[file_numbers[group[0]] if len(group) else 0]
            parts.append(file.take(owner_rows[group], rows[group]))
        arrays = parts[0]
        if len(parts) > 1:
            back = np.argsort(order)
            arrays = {k: np.concatenate([part[k] for part in parts]).take(back, 0) for k in arrays}

        # So far `object` is a row of a file. It becomes a position in `self.objects`.
        if not self._has_scenes:
            return arrays | {"object": owners}
        places = zip(file_numbers, arrays["object"], strict=True)
        ids = (self.objects.files[number].ids[row] for number, row in places)
        targets = np.array([self._position_by_id.get(id_, -1) for id_ in ids], np.int64)
        scenes = (owners - len(self.objects)).clip(-1)
        return arrays | {"object": np.where(scenes < 0, owners, targets), "scene": scenes}

    @cached_property
    def _position_by_id(self) -> dict[str, int]:
        return {id_: k for k, id_ in enumerate(self.objects.ids)}

    def _view_of(self, owner: int, resting: int, viewpoint: int) -> Arrays:
        """Returns one view of an owner, with those keys that every source can give."""
        assert self._viewer
        file_number, row = self._places[owner].tolist()
        view = self._viewer.look(self.objects.files[file_number], owner, row, resting, viewpoint)
        return {k: a for k, a in view.items() if k != "contacts_seen" or self._has_contacts}


class EpochLoader(DataLoader[Sample]):
    """A `DataLoader` that gives its dataset new views at the start of each pass."""

    renews: GraspDataset | None = None
    """The dataset whose epoch it advances, if any."""

    def __iter__(self) -> Any:
        if self.renews is not None:
            self.renews.set_epoch(self.renews.epoch + 1)
        return super().__iter__()


class BalancedSampler(Sampler[int]):
    """Draws an epoch of the usual length, in which stable and failed grasps alternate.

    Grasps of the rarer class repeat.
    """

    def __init__(self, stable: Bools, generator: torch.Generator | None = None) -> None:
        if stable.all() or not stable.any():
            raise DataError("balanced sampling needs both stable and failed grasps")
        self.classes = [torch.from_numpy(np.flatnonzero(members)) for members in (stable, ~stable)]
        self.generator = generator

    def __len__(self) -> int:
        return sum(map(len, self.classes))

    def __iter__(self) -> Iterator[int]:
        positions = torch.arange((len(self) + 1) // 2)
        shuffled = [
            members[torch.randperm(len(members), generator=self.generator)]
            for members in self.classes
        ]
        halves = [members[positions % len(members)] for members in shuffled]
        return iter(torch.stack(halves, 1).flatten()[: len(self)].tolist())
