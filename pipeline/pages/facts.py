"""What anyone who is handed a set must be told. Its report and its data card both say it."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from grasp_data import Selection
from grasp_data.splits import SPLITS

_H5PY_EXAMPLE = """import h5py

with h5py.File("{file}") as file:
    rows = slice(*file["{owner}s/grasp_offsets"][:2])   # The first {owner}'s grasps.
    poses, stable = file["{group}/pose"][rows], {stable}
print(poses[stable].shape)"""


@dataclass(frozen=True)
class SetFacts:
    """The sentences hold nothing that a user wrote, and backticks in them mark code."""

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
        counts, has_scenes = _split_counts(selection), bool(len(selection.scene_places))
        columns = ("objects", "scenes", "grasps") if has_scenes else ("objects", "grasps")
        return cls(
            origin=_origin(selection),
            trial=f"{_trial(selection, has_scenes)} {_chance(selection, has_scenes)}",
            splits=[
                {"split": name} | {column: f"{row[column]:,}" for column in columns}
                for name, row in counts.items()
            ],
            grasps=sum(row["grasps"] for row in counts.values()),
            h5py_example=_h5py_example(selection.files[0].path.name, has_scenes),
        )


def _origin(selection: Selection) -> str:
    text = "The labels are simulated in PyBullet"
    if unsimulated := _unsimulated(selection):
        text += (
            f", but for {unsimulated:,} that are predicted or were tried with the object alone, "
            "which `simulated` marks"
        )
    return f"{text}. No robot tried them."


def _unsimulated(selection: Selection) -> int:
    total = 0
    for file in selection.files:
        with file:
            group = "scene_grasps" if file.scene_count else "grasps"
            total += int(np.sum(~file.array(f"{group}/simulated")))
    return total


def _trial(selection: Selection, has_scenes: bool) -> str:
    physics = selection.physics
    load, seconds = f"{physics['acceleration']:.3g} m/s²", physics["load_seconds"]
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
        shift, turn = 1000 * physics["max_shift"], math.degrees(physics["max_turn"])
        success += f", and has never moved {shift:g} mm or turned {turn:.0f}°"
    return f"In a trial, {steps}. A grasp holds if {success}."


def _chance(selection: Selection, has_scenes: bool) -> str:
    if any(one.format_version < 3 for one in selection.sets):
        return "Some grasps had only that one trial, and their `chance` is 0 or 1."
    text = (
        "Its `chance` estimates the share of trials that succeed under small errors of pose, "
        "friction and centre of mass."
    )
    if has_scenes:
        return text
    return (
        f"{text} It is predicted from the exact trial, and doubtful grasps also have perturbed "
        "trials, which `trials` counts."
    )


def _split_counts(selection: Selection) -> dict[str, Counter[str]]:
    counts = {name: Counter[str]() for name in SPLITS}
    of_objects = [np.diff(file.grasp_offsets) for file in selection.files]
    for split, (number, row) in zip(selection.splits, selection.places, strict=True):
        counts[split].update(objects=1, grasps=int(of_objects[number][row]))
    of_scenes = {}
    for number, file in enumerate(selection.files):
        if file.scene_count:
            with file:
                of_scenes[number] = np.diff(file.read("scenes/grasp_offsets"))
    for split, (number, row) in zip(selection.scene_splits, selection.scene_places, strict=True):
        counts[split].update(scenes=1, grasps=int(of_scenes[number][row]))
    return counts


def _h5py_example(file: str, has_scenes: bool) -> str:
    if has_scenes:
        stable = 'file["scene_grasps/chance"][rows] >= 0.5'
        return _H5PY_EXAMPLE.format(file=file, owner="scene", group="scene_grasps", stable=stable)
    stable = 'file["grasps/stable"][rows]'
    return _H5PY_EXAMPLE.format(file=file, owner="object", group="grasps", stable=stable)
