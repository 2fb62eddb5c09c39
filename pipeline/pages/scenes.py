"""Draws the open gripper at a grasp of objects on the table."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from grasp_data.mesh import Bools, Floats, Ints, transformed
from grasp_data.picks import Picks
from grasp_sim import Gripper, Scene

from ..errors import HAND_FRAME, warn
from ..planners.registry import BUILT_IN
from ..wording import outcome_words
from .closeups import add_overview, densest_crowd
from .stage import (
    FAILURE,
    NEUTRAL,
    OBJECT_COLOURS,
    SUCCESS,
    TARGET,
    Stage,
    across,
    bounding_sphere,
    fingers_at,
    gripper_at,
    triangles_of,
)

Picked = tuple[Floats, Ints, Picks]
"""An object's vertices and faces, and what a planner did with it."""

PIXELS = 360
"""The side of a picture of a pick."""
_AXIS_COLOURS = {"x, closing": "#cc0000", "y": "#008800", "z, approach": "#0000cc"}


@dataclass(frozen=True)
class Comparison:
    """A planner's failure, beside a grasp that works from the same placement if one is known."""

    name: str
    kept: int
    """How many of the planner's `picks` of this object or scene succeeded."""
    picks: int
    outcome: str
    theirs: Image.Image
    """The picture of the planner's grasp."""
    ours: Image.Image | None = None
    """The picture of a grasp that works."""


@dataclass(frozen=True)
class Example:
    """A failed pick, as a page shows it."""

    comparison: Comparison
    command: str
    """The command that opens the pick in the viewer."""
    about: str
    """Which object the pick was on, in words."""


def failed_pick(picks: Picks, among: Bools | None = None) -> int:
    """Returns the number of the failed pick to show, chosen from `among` if that is given.

    It prefers a solvable placement, then a pick with a grasp on offer, and then a drop.
    """
    failed = picks.outcome != "kept" if among is None else among
    return int(
        np.lexsort((picks.result == "dropped", picks.offered > 0, picks.solvable, failed))[-1]
    )


def comparison(
    name: str,
    scene: Scene,
    picks: Picks,
    number: int,
    gripper: Gripper,
    pixels: int = PIXELS,
    target: int = -1,
) -> Comparison:
    """Draws the pick of this `number`, and any grasp that works, from one and the same camera.

    In clutter, `target` is the position in the scene of the body that the pick was on.
    """
    pick = picks[number]
    grasps = [(pick.placement @ pick.pose, FAILURE)]
    if pick.solvable:
        grasps.append((pick.placement @ pick.solution, SUCCESS))
    images = draw_grasps(scene, grasps, gripper, pixels, target)
    kept = int(np.sum(picks.outcome == "kept"))
    outcome = outcome_words(str(pick.outcome))
    if pick.collides and pick.outcome not in ("collides", "too_wide"):
        outcome = f"collides, then {outcome}"
    return Comparison(name, kept, len(picks), outcome, *images)


def view_command(folder: str, **choices: object) -> str:
    """Returns the command that opens the viewer on a folder, with the `choices` as flags."""
    flags = [f"--{flag}={value}" for flag, value in choices.items()]
    return shlex.join(["hardgrasp", "view", folder, *flags])


def surfaces(scene: Scene) -> list[Floats]:
    """Returns each body's triangles, in the scene's frame."""
    placed = zip(scene.bodies, scene.poses, strict=True)
    return [transformed(body.triangles, pose) for body, pose in placed]


def draw_grasps(
    scene: Scene,
    grasps: Sequence[tuple[Floats, str]],
    gripper: Gripper,
    pixels: int = PIXELS,
    target: int = -1,
) -> list[Image.Image]:
    """Draws a picture for each grasp, in its colour and with a clear palm, all from one camera.

    A pose of NaN gives the scene alone. Clutter is seen from close by, with the `target` marked.
    """
    bodies = surfaces(scene)
    walls = triangles_of(scene.walls)
    objects = list(zip(bodies, cycle(OBJECT_COLOURS)))
    poses = [pose for pose, _ in grasps if np.isfinite(pose).all()]
    fingers = [fingers_at(gripper, pose) for pose in poses]
    if target >= 0:
        objects[target] = bodies[target], TARGET
    subject = bodies[target] if target >= 0 else _nearest(bodies, fingers)
    elevation = 35 if scene.cluttered else 25
    stage = Stage(np.vstack([subject, *fingers]), pixels, across(*poses), elevation)

    images = []
    for pose, colour in grasps:
        solid = list(objects)
        clear = [(walls, NEUTRAL)] if len(walls) else []
        if np.isfinite(pose).all():
            palm, coloured_fingers = gripper_at(gripper, pose, colour)
            solid.append(coloured_fingers)
            clear.append(palm)
        image = stage.draw(solid, clear)
        add_overview(image, stage, objects, walls)
        images.append(image)
    return images


def _nearest(bodies: list[Floats], fingers: list[Floats]) -> Floats:
    """Finds the body that is nearest to the fingers. With no fingers, it is the densest crowd."""
    if not fingers:
        return densest_crowd(bodies)
    middle, _ = bounding_sphere(fingers[0])
    return min(bodies, key=lambda body: np.linalg.norm(body - middle, axis=2).min())


def frame_is_suspect(planner: str, picks: Sequence[Picks]) -> bool:
    """Tells whether a planner misses or collides so often that its hand frame seems wrong.

    A built-in planner is never suspect, since it may press down to the table on purpose.
    """
    return planner.partition(" (")[0] not in BUILT_IN and Picks.joined(picks).frame_is_suspect


def warn_of_frame(planner: str, picked: Sequence[Picked], gripper: Gripper, folder: Path) -> None:
    """Warns, with a picture, if a search's planner seems to use the wrong hand frame.

    Any earlier picture is deleted, so that none is left once the mistake is mended.
    """
    clear_frames(folder)
    if frame_is_suspect(planner, [picks for *_, picks in picked]):
        vertices, faces, picks = max(picked, key=lambda one: one[2].offered.max())
        pick = picks[picks.offered.argmax()]
        placed = [transformed(vertices, pick.placement)[faces]]
        draw_frame(planner, placed, pick.placement @ pick.pose, gripper, folder / "frame.png")


def clear_frames(folder: Path) -> None:
    """Deletes the pictures that `draw_frame` has left in a folder."""
    for path in folder.glob("frame*.png"):
        if re.fullmatch(r"frame(-\d+)?", path.stem):
            path.unlink()


def draw_frame(
    planner: str, objects: Sequence[Floats], pose: Floats, gripper: Gripper, path: Path
) -> Image.Image:
    """Warns that nearly every grasp misses or collides, and draws one with its axes.

    The gripper is half clear, since in a wrong frame it may well enclose the object.
    """
    ghosts = gripper_at(gripper, pose, FAILURE)
    ends = transformed(0.08 * np.eye(4, 3, -1), pose)  # The origin, and the tip of each axis.
    parts = list(zip(objects, cycle(OBJECT_COLOURS)))
    corners = [triangles.reshape(-1, 3) for triangles, _ in (*parts, *ghosts)]
    stage = Stage(np.vstack([ends, *corners]), 600, across(pose))
    image = stage.draw(parts, ghosts)
    origin, *tips = stage.on_page(ends)
    pen = ImageDraw.Draw(image)
    font = ImageFont.load_default(17)
    for tip, (name, ink) in zip(tips, _AXIS_COLOURS.items(), strict=True):
        pen.line([*origin, *tip], ink, 3)
        pen.text((tip[0], tip[1]), name, ink, font, "mm", stroke_width=2, stroke_fill="white")
    image.save(path)
    warn(
        f"nearly every grasp of {planner} misses or collides. The likely cause is the hand frame: "
        f"{HAND_FRAME}. Poses are in metres, in the table frame. {path} shows one of them"
    )
    return image
