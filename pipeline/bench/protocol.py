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
"""The `spinning_friction` of its fingers, in metres."""
BIN_TILT = 15
"""In degrees. From twice its length away, a camera so steep sees all of a bin's floor."""


def table_setup(settings: BenchSettings | ScenesSettings) -> Setup:
    setup = replace(setup_of(settings.physics), on_table=True, steady=False)
    if settings.layout.physics == "vgn":
        return replace(setup, physics=replace(setup.physics, torsion=VGN_TORSION))
    return setup


def trials_of(s: PhysicsSettings) -> int:
    """The most that one chance is a share of."""
    return MOST_TRIALS if s.chance_trials is None else math.ceil(s.chance_trials)


def motion_of(s: LayoutSettings) -> Motion:
    return VGN_MOTION if s.physics == "vgn" else ROBOT


def layout_of(s: LayoutSettings) -> Layout | None:
    """None for single objects."""
    if s.scene == "single":
        return None
    length, width, height = s.bin_size
    return Layout(s.scene, s.per_scene, s.workspace, (length, width, height), s.physics == "vgn")


def cameras_of(settings: BenchSettings) -> Cameras:
    s = settings.layout
    cameras = VGN_CAMERAS if s.physics == "vgn" else Cameras()
    cameras = replace(cameras, views=settings.attempts.views, noise=settings.attempts.noise)
    if s.scene == "bin":
        distance = max(cameras.distance, 2 * max(s.bin_size))
        return replace(cameras, distance=distance, tilt=BIN_TILT)
    return replace(cameras, distance=max(cameras.distance, 2 * s.workspace))


def picker_of(planner: Planner, settings: BenchSettings) -> Picker:
    return Picker(
        planner,
        table_setup(settings),
        cameras=cameras_of(settings),
        motion=motion_of(settings.layout),
        choice=settings.attempts.choice or _usual_choice(planner, settings.layout),
        trials=trials_of(settings.physics),
    )


def _usual_choice(planner: Planner, s: LayoutSettings) -> Literal["best", "random"]:
    """VGN's protocol runs a random grasp of a planner that does not rank its own."""
    unranked = planner.built_in and planner.built_in.unranked
    return "random" if s.physics == "vgn" and unranked else "best"
