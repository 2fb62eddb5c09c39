"""Serves stored sets to torch, as one sample a grasp or one sample a view."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from grasp_data.batches import Row, Sample, rows_of, sendable
from grasp_data.errors import DataError
from grasp_data.mesh import Bools, Ints
from grasp_data.observations import Cloud, HandCloud, Observation
from grasp_data.pads import between_pads, contacts_seen, cropped
from grasp_data.rotations import rotated
from grasp_data.samples import ObjectGrasps, SceneGrasps
from grasp_data.selection import Generations, Place, Selection
from grasp_data.view_cache import Arrays, ViewCache
from grasp_data.views import Renderer

FLAGS = {"seen", "contacts_seen"}
"""The keys of a view that have a value for each grasp."""


class GraspDataset(Dataset[Sample]):
    """One sample a grasp, read on demand. It works with several workers, under fork and spawn.

    A grasp's owner is an object or a stored scene. docs/guides/loading.md lists a sample's keys.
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
        viewpoints: int = 4,
        seed: int = 0,
        mixed: bool = False,
    ) -> None:
        """The first four arguments and `mixed` are those of `Selection`.

        An owner's grasps are shared out among `viewpoints` renderings, which follow from `seed`.
        """
        if viewpoints < 1 or seed < 0:
            raise ValueError("viewpoints must be 1 or more, and seed 0 or more")
        self.objects = objects = Selection(sources, generations, split, difficulty, mixed=mixed)
        self.rotate, self.view, self.viewpoints, self.seed = rotate, view, viewpoints, seed
        self.confident_only, self._views = confident_only, ViewCache() if view else None

        self._has_scenes = any(one.scene_count for one in objects.sets)
        self._labels = ["pose", "width", "stable", "confident", "chance", "simulated"]
        self._labels += [] if self._has_scenes else ["margin", "steady"]
        self._labels += ["kept"] if all(one.has("grasps/kept") for one in objects.sets) else []
        self._has_contacts = "kept" in self._labels and not self._has_scenes
        used = [objects.files[f] for f in np.unique(objects.places[:, 0])]
        side = 0 if view else max(file.side for file in used or objects.files)
        self._files = [
            (SceneGrasps if file.scene_count else ObjectGrasps)(file, self._labels, side)
            for file in objects.files
        ]

        self._places = np.vstack([objects.places, objects.scene_places])
        ends, (f, i) = [file.offsets for file in self._files], self._places.T
        firsts, flat = np.cumsum([0, *map(len, ends)])[f] + i, np.concatenate(ends)
        self._spans = np.zeros_like(self._places)
        """The rows of each owner's grasps in its file. An object only in scenes has none."""
        owning = np.array([not file.scene_count for file in objects.files])[f]
        owning[len(objects) :] = True
        self._spans[owning] = np.c_[flat[firsts[owning]], flat[firsts[owning] + 1]]
        counts = self._spans[:, 1] - self._spans[:, 0]
        if confident_only:
            counts = np.array([len(self._grasps_of(k)) for k in range(len(f))], np.int64)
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
        if self._has_own_samples:
            return [self[index] for index in indices]
        return rows_of(self._batch(np.asarray(indices)))

    @property
    def stable(self) -> Bools:
        """Every sample's label."""
        files = (self._files[f] for f in self._places[:, 0])
        rows = (file.label("stable", self._grasps_of(k)) for k, file in enumerate(files))
        return np.concatenate([np.empty(0, np.bool_), *rows])

    def loader(
        self,
        batch_size: int = 256,
        *,
        balanced: bool = False,
        shuffle: bool | None = None,
        **options: Any,
    ) -> DataLoader[Sample]:
        """Returns a `DataLoader` with these `options`, which is quicker than a plain one.

        It shuffles unless it is given a sampler. A `balanced` epoch is half stable grasps.
        """
        has_sampler = any(options.get(name) is not None for name in ("sampler", "batch_sampler"))
        if balanced and has_sampler:
            raise ValueError("balanced chooses the samples itself: give it or a sampler, not both")
        if balanced:
            options["sampler"] = BalancedSampler(self.stable, options.get("generator"))
            shuffle = False
        elif shuffle is None:
            shuffle = not has_sampler
        if options.get("batch_sampler") is not None:
            batch_size = 1  # DataLoader's way of saying that none is given.
        plain = DataLoader(self, batch_size, shuffle, **options)
        if has_sampler or options.get("collate_fn") or self._has_own_samples:
            return plain
        # No code of the user's sees single samples, so each batch can be read as one item.
        options |= {"sampler": plain.batch_sampler, "drop_last": False, "collate_fn": sendable}
        return DataLoader(self, batch_size=None, **options)

    @property
    def _has_own_samples(self) -> bool:
        """Whether a subclass has replaced `__getitem__`, which must then see every sample."""
        return type(self).__getitem__ is not GraspDataset.__getitem__

    def _batch(self, indices: Ints) -> Sample:
        if len(indices) and not -len(self) <= indices.min() <= indices.max() < len(self):
            raise IndexError(f"the dataset has {len(self)} samples")
        indices = indices.astype(np.int64) % max(len(self), 1)
        owners = np.searchsorted(self.offsets, indices, side="right") - 1
        numbers = indices - self.offsets[owners]
        rows = self._spans[owners, 0] + numbers
        if self.confident_only:
            rows[:] = [self._grasps_of(k)[n] for k, n in zip(owners, numbers, strict=True)]
        arrays = self._gather(owners, rows)
        resting = arrays["resting"]
        if self.view and len(rows):
            keys = np.c_[owners, resting, numbers % self.viewpoints].tolist()
            seen, own = [self._seen(*key) for key in keys], (rows - self._spans[owners, 0]).tolist()
            for key in seen[0]:
                pairs = zip(seen, own, strict=True)
                arrays[key] = np.array([v[key][n] if key in FLAGS else v[key] for v, n in pairs])
            if isinstance(view := self.view, HandCloud):
                cloud = arrays.pop("points"), arrays.pop("normals"), arrays["pose"]
                crop = cropped(*cloud, self.objects.gripper, view.margin, view.points)
                return self._tensors(arrays) | {k: torch.from_numpy(a) for k, a in crop.items()}
        return self._tensors(arrays)

    def _tensors(self, arrays: Arrays) -> Sample:
        batch = {
            key: torch.from_numpy(np.asarray(a, np.float32 if a.dtype.kind == "f" else None, "C"))
            for key, a in arrays.items()
        }
        return rotated(batch) if self.rotate else batch

    def _grasps_of(self, owner: int) -> Ints:
        """The rows in its file of an owner's samples."""
        rows = np.arange(*self._spans[owner])
        file = self._files[self._places[owner, 0]]
        return rows[file.label("confident", rows)] if self.confident_only else rows

    def _gather(self, owners: Ints, rows: Ints) -> Arrays:
        """Reads the labels of each row from the file of its owner."""
        numbers, places = self._places[owners].T
        order = np.argsort(numbers, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
        files = [self._files[numbers[run[0]] if len(run) else 0] for run in runs]
        parts = [file.take(places[r], rows[r]) for file, r in zip(files, runs, strict=True)]
        arrays = parts[0]
        if len(parts) > 1:
            back = np.argsort(order)
            arrays = {k: np.concatenate([part[k] for part in parts]).take(back, 0) for k in arrays}
        if not self._has_scenes:
            return arrays | {"object": owners}
        ids = (self.objects.files[f].ids[i] for f, i in zip(numbers, arrays["object"], strict=True))
        taken = np.array([self._positions.get(id_, -1) for id_ in ids], np.int64)
        scenes = (owners - len(self.objects)).clip(-1)
        return arrays | {"object": np.where(scenes < 0, owners, taken), "scene": scenes}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {id_: k for k, id_ in enumerate(self.objects.ids)}

    def _seen(self, owner: int, resting: int, turn: int) -> Arrays:
        """One view of an owner. A cloud comes with the `FLAGS` of all its grasps."""
        assert self._views
        return self._views.get(
            f"{owner}-{resting}-{turn}", lambda: self._render(owner, resting, turn)
        )

    def _render(self, owner: int, resting: int, turn: int) -> Arrays:
        assert self.view
        f, i = self._places[owner].tolist()
        file = self.objects.files[f]
        if file.scene_count:
            scene = file.scene(i)
            id_, poses, renderer = scene.id, scene.pose, scene.renderer()
        else:
            o = file[i]
            table = o.resting_poses[resting, 2] if file.physics["protocol"] == "table" else False
            id_, poses, renderer = o.id, o.pose, Renderer([o.vertices[o.faces]], table=table)
        seen = self.view(
            renderer, np.random.default_rng([self.seed, zlib.crc32(id_.encode()), turn])
        )
        if not self._has_scenes or isinstance(self.view, HandCloud):
            seen.pop("instances", None)
        if isinstance(self.view, Cloud | HandCloud):
            seen["seen"] = between_pads(seen["points"], poses, self.objects.gripper)
            if self._has_contacts:
                seen["contacts_seen"] = contacts_seen(seen["points"], seen["normals"], o)
        return seen


class SceneDataset(Dataset[Sample]):
    """One sample a view, with all its grasps. It takes `GraspDataset`'s arguments.

    A view is of an object in one resting pose, or of a stored scene. The grasps are padded with
    zeros to one length, and `valid` says which are real.
    """

    def __init__(self, sources: Place | Iterable[Place], *arguments: Any, **options: Any) -> None:
        self.grasps = grasps = GraspDataset(sources, *arguments, **options)
        if isinstance(grasps.view, HandCloud):
            raise ValueError("a HandCloud is of one grasp: give a scene a Cloud")
        if grasps._has_scenes and not grasps.view:
            raise ValueError("a scene has no one voxel grid: give a view, such as Cloud()")
        self.objects, self._views = grasps.objects, grasps.viewpoints if grasps.view else 1
        counts = [*self.objects.resting_counts(), *[1] * len(self.objects.scene_places)]
        self._scenes = [(owner, resting) for owner, n in enumerate(counts) for resting in range(n)]
        self._length = int(np.diff(grasps.offsets).max(initial=0))

    def __len__(self) -> int:
        return len(self._scenes) * self._views

    def __getitem__(self, index: int) -> Sample:
        (number, turn), grasps = divmod(range(len(self))[index], self._views), self.grasps
        owner, resting = self._scenes[number]
        f, i = grasps._places[owner]
        file, rows = grasps._files[f], grasps._grasps_of(owner)
        if isinstance(file, SceneGrasps):
            labels = {"target": file.label("target", rows)}
            facts = {"up": np.eye(3)[[2]], "object": np.array([-1]), "mass": np.full(1, np.nan)}
            facts["resting"] = np.zeros(1, np.int8)
        else:
            rows = rows[file.label("resting", rows).clip(0) == resting]
            labels = {"target": np.zeros(len(rows), np.int64)} if grasps._has_scenes else {}
            facts = file.bodies(np.array([i]), np.array([resting], np.int8)) | {
                "object": np.array([owner])
            }
        names = [*grasps._labels, *["contacts"] * grasps._has_contacts]
        labels |= {name: file.label(name, rows) for name in names}
        seen = dict(grasps._seen(owner, resting, turn)) if grasps.view else {}
        labels |= {key: seen.pop(key)[rows - grasps._spans[owner, 0]] for key in FLAGS & set(seen)}
        for key, values in (labels | {"valid": np.ones(len(rows), np.bool_)}).items():
            seen[key] = np.zeros((self._length, *values.shape[1:]), values.dtype)
            seen[key][: len(rows)] = values
        arrays = facts | {key: np.array([a]) for key, a in seen.items()}
        return {key: values[0] for key, values in grasps._tensors(arrays).items()}


class BalancedSampler(Sampler[int]):
    """An epoch of the usual length, half stable and half failed. The rarer kind repeats."""

    def __init__(self, stable: Bools, generator: torch.Generator | None = None) -> None:
        if stable.all() or not stable.any():
            raise DataError("balanced sampling needs both stable and failed grasps")
        self.kinds = [torch.from_numpy(np.flatnonzero(kind)) for kind in (stable, ~stable)]
        self.generator = generator

    def __len__(self) -> int:
        return sum(map(len, self.kinds))

    def __iter__(self) -> Iterator[int]:
        places = torch.arange((len(self) + 1) // 2)
        shuffled = [
            kind[torch.randperm(len(kind), generator=self.generator)] for kind in self.kinds
        ]
        halves = [kind[places % len(kind)] for kind in shuffled]
        return iter(torch.stack(halves, 1).flatten()[: len(self)].tolist())
