"""Gathers what anyone who is handed a set must be told, for its report and its data card."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from grasp_data import Selection
from grasp_data.splits import SPLITS

from .label_sources import LabelSources

_H5PY_EXAMPLE = """import h5py

with h5py.File("{file}") as file:
    rows = slice(*file["{owner}s/grasp_offsets"][:2])   # The first {owner}'s grasps.
    poses, stable = file["{group}/pose"][rows], {stable}
print(poses[stable].shape)"""


@dataclass(frozen=True)
class SetFacts:
    """The main facts of a set. The sentences hold no user's text, and backticks mark code."""

    origin: str
    """Which simulator gave the labels, and how they were audited."""
    trial: str
    """What a grasp must survive, and what its chance is."""
    splits: list[dict[str, str]]
    """A table of how many objects, scenes and grasps each split has."""
    grasps: int
    h5py_example: str
    """A program that reads some grasps, when it is run in the set's folder."""

    @classmethod
    def of(cls, selection: Selection) -> Self:
        """Gathers the facts about a selection's objects and scenes."""
        counts = _split_counts(selection)
        has_scenes = bool(len(selection.scene_places))
        columns = ("objects", "scenes", "grasps") if has_scenes else ("objects", "grasps")
        sources = LabelSources.of(selection)
        return cls(
            origin=sources.of_verdicts(),
            trial=f"{_trial(selection, has_scenes)} {sources.of_chances()}{_rough(selection)}",
            splits=[
                {"split": name} | {column: f"{row[column]:,}" for column in columns}
                for name, row in counts.items()
            ],
            grasps=sum(row["grasps"] for row in counts.values()),
            h5py_example=_h5py_example(selection.files[0].path.name, has_scenes),
        )


def _trial(selection: Selection, has_scenes: bool) -> str:
    """Says what happens in one of the set's trials, and what counts as success."""
    physics = selection.physics
    load = f"{physics['acceleration']:.3g} m/s²"
    seconds = physics["load_seconds"]
    if has_scenes:
        steps = "the gripper comes in, closes and lifts, and the neighbours can move"
    elif selection.on_table:
        steps = (
            "the fingers close on the object as it rests on a table, and then it bears "
            f"{load} downwards for {seconds} s"
        )
    else:
        steps = (
            "the fingers close on the floating object, and then it is shaken: it bears "
            f"{load} in each of six directions for {seconds} s"
        )
    success = "the object is then still in the gripper"
    if physics["criterion"] == "steady":
        shift = 1000 * physics["max_shift"]
        turn = math.degrees(physics["max_turn"])
        success += f", and has never moved {shift:g} mm or turned {turn:.0f}°"
    return f"In a trial, {steps}. A grasp holds if {success}."


def _rough(selection: Selection) -> str:
    """Says which of the grasps are not antipodal, after a space, if any are."""
    if not any(stored.settings.get("rough_share") for stored in selection.sets):
        return ""
    return (
        " Some grasps are near misses or blind ones, which may collide: `sampler` and `collides` "
        "say which. Figures of how many hold count the antipodal ones alone."
    )


def _split_counts(selection: Selection) -> dict[str, Counter[str]]:
    """Counts the objects, scenes and grasps in each split."""
    counts = {name: Counter[str]() for name in SPLITS}
    object_grasps = [np.diff(file.grasp_offsets) for file in selection.files]
    for split, (number, row) in zip(selection.splits, selection.places, strict=True):
        counts[split].update(objects=1, grasps=int(object_grasps[number][row]))
    scene_grasps = {}
    for number, file in enumerate(selection.files):
        if file.scene_count:
            with file:
                scene_grasps[number] = np.diff(file.read("scenes/grasp_offsets"))
    for split, (number, row) in zip(selection.scene_splits, selection.scene_places, strict=True):
        counts[split].update(scenes=1, grasps=int(scene_grasps[number][row]))
    return counts


def _h5py_example(file: str, has_scenes: bool) -> str:
    if has_scenes:
        stable = 'file["scene_grasps/chance"][rows] >= 0.5'
        return _H5PY_EXAMPLE.format(file=file, owner="scene", group="scene_grasps", stable=stable)
    stable = 'file["grasps/stable"][rows]'
    return _H5PY_EXAMPLE.format(file=file, owner="object", group="grasps", stable=stable)
