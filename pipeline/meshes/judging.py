"""Scores a user's own grasps on their own mesh."""

import math
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grasp_sim import Verdicts, judge
from grasp_sim.chance import MOST_TRIALS
from grasp_sim.table import Hull

from ..config.effect import in_effect
from ..config.label import JudgeSettings
from ..config.sources import given, validated
from ..errors import BuildError
from ..evaluate.simulation import setup_of
from ..planners.poses import checked_poses
from ..runtime.isolation import Failure
from ..runtime.progress import progress_bar
from ..runtime.workers import local_workers
from .grasp_files import read_grasps
from .objects import MeshObject, read_objects

GRASPS_A_JOB = {"pybullet": 20, "fast": 200}
"""The number of grasps that a worker gets at once, which take each engine about half a second."""


@dataclass(frozen=True)
class Judged:
    """The verdicts on a user's grasps, with the object and the friction of their trials."""

    verdicts: Verdicts
    object: MeshObject
    friction: float


def judge_grasps(
    mesh: str | PathLike[str], grasps: str | PathLike[str] | ArrayLike, /, **values: Any
) -> Judged:
    """Tries each grasp on a mesh, as a robot would run it.

    `values` are settings. An ACRONYM file gives the scale, mass and friction that they do not.
    Under the `table` protocol the mesh is set down as it lies in its file.
    """
    values = given(values)
    if isinstance(grasps, str | PathLike):
        poses, in_file = read_grasps(Path(grasps).expanduser())
    else:
        poses = checked_poses(grasps, "the grasps")
        in_file = {}
    in_metres = bool(in_file)
    # A density that the user gives overrides the file's mass, and units override its scale.
    overridden = {{"density": "mass", "units": "scale"}.get(name, name) for name in values}
    defaults = {name: value for name, value in in_file.items() if name not in overridden}
    settings = validated(JudgeSettings, defaults | values)
    settings = in_effect("judge", settings, values)
    path = Path(mesh).expanduser()
    if path.is_dir():
        raise BuildError(f"{path} is a folder: name one mesh file")

    with local_workers(settings.run) as workers:
        part, *others = read_objects([path], settings.bodies, workers)
        if others:
            names = ", ".join(str(each.path) for each in (part, *others))
            raise BuildError(f"{path} holds separate objects: name one of {names}")
        body = part.solid.body
        setup = setup_of(settings.physics)

        # Take the poses from the file's frame and units to the object frame, in metres.
        to_object = np.linalg.inv(part.source.transform)
        metres_per_unit = np.linalg.norm(to_object[:3, 0])
        poses[:, :3, 3] /= metres_per_unit if in_metres else 1
        poses = to_object @ poses
        poses[:, :3, :3] /= metres_per_unit
        placement = Hull(body).set_down(-part.source.up) if setup.on_table else None

        # Try the grasps in batches, spread over the workers.
        asked = settings.physics.chance_trials
        trials = MOST_TRIALS if asked is None else math.ceil(asked)
        run = partial(
            judge,
            body,
            gripper=setup.gripper,
            physics=setup.physics,
            placement=placement,
            trials=trials,
            engine=setup.engine,
        )
        job_size = GRASPS_A_JOB[setup.engine]
        jobs = np.split(poses, range(job_size, len(poses), job_size))
        done = {}
        with progress_bar(desc="judging", total=len(poses), delay=5) as bar:
            for i, result in workers(run, jobs):
                if isinstance(result, Failure):
                    raise BuildError(f"the grasps cannot be simulated: {result.reason}")
                done[i] = result
                bar.update(len(jobs[i]))
    verdicts = Verdicts.joined([done[i] for i in sorted(done)])
    return Judged(verdicts, part, body.friction or setup.physics.friction)
