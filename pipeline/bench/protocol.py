"""Turns settings into how scenes are laid out, seen and picked from."""

import math
from dataclasses import replace
from typing import Literal

from grasp_sim import Setup
from grasp_sim.chance import MOST_TRIALS
from grasp_sim.clutter import Layout
from grasp_sim.protocol import ROBOT, VGN_MOTION, Motion

from ..config.bench import BenchSettings
from ..config.physics import PhysicsSettings
from ..config.scenes import LayoutSettings, ScenesSettings
from ..evaluate.picking import Picker
from ..evaluate.simulation import setup_of
from ..planners.calling import Planner
from ..planners.sensor import VGN_CAMERAS, Cameras

VGN_TORSION = 0.1
"""The `spinning_friction` that VGN gives its fingers, in metres."""
BIN_TILT_DEGREES = 15
"""The cameras' tilt from the vertical. From twice a bin's length, they see all of its floor."""


def table_setup(settings: BenchSettings | ScenesSettings) -> Setup:
    """Returns the setup of a pick from a table, which succeeds if the object is kept."""
    setup = replace(setup_of(settings.physics), on_table=True, steady=False)
    if settings.layout.physics == "vgn":
        return replace(setup, physics=replace(setup.physics, torsion=VGN_TORSION))
    return setup


def trials_of(settings: PhysicsSettings) -> int:
    """Returns the most perturbed trials that are run to estimate one grasp's chance."""
    return MOST_TRIALS if settings.chance_trials is None else math.ceil(settings.chance_trials)


def motion_of(settings: LayoutSettings) -> Motion:
    """Returns how the gripper approaches and lifts: as in VGN's protocol, or as our robot does."""
    return VGN_MOTION if settings.physics == "vgn" else ROBOT


def layout_of(settings: LayoutSettings) -> Layout | None:
    """Returns how a scene of clutter is laid out, or None if objects are picked alone."""
    if settings.scene == "single":
        return None
    length, width, height = settings.bin_size
    return Layout(
        settings.scene,
        settings.per_scene,
        settings.workspace,
        (length, width, height),
        settings.physics == "vgn",
    )


def cameras_of(settings: BenchSettings) -> Cameras:
    """Returns the default cameras, far enough away to see all of the workspace or the bin."""
    layout = settings.layout
    cameras = VGN_CAMERAS if layout.physics == "vgn" else Cameras()
    cameras = replace(cameras, views=settings.attempts.views, noise=settings.attempts.noise)
    if layout.scene == "bin":
        distance = max(cameras.distance, 2 * max(layout.bin_size))
        return replace(cameras, distance=distance, tilt=BIN_TILT_DEGREES)
    return replace(cameras, distance=max(cameras.distance, 2 * layout.workspace))


def picker_of(planner: Planner, settings: BenchSettings) -> Picker:
    """Returns a `Picker` that runs this planner with the benchmark's cameras and physics."""
    return Picker(
        planner,
        table_setup(settings),
        cameras=cameras_of(settings),
        motion=motion_of(settings.layout),
        choice=settings.attempts.choice or _usual_choice(planner, settings.layout),
        trials=trials_of(settings.physics),
    )


def _usual_choice(planner: Planner, layout: LayoutSettings) -> Literal["best", "random"]:
    """Says which grasp is run: the best, or under VGN's protocol a random one if none is ranked."""
    unranked = planner.built_in and planner.built_in.unranked
    return "random" if layout.physics == "vgn" and unranked else "best"
