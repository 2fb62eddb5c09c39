"""A short animation of a typical failure of each kind."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import ImageDraw, ImageFont

from grasp_data import GraspObject
from grasp_data.mesh import transformed
from grasp_sim import Outcome, Setup
from grasp_sim.trajectory import Trajectory

from ..evaluate.replays import replay
from ..wording import outcome_words
from .stage import FAILURE, STONE, Stage, across, fingers_at, gripper_at

FRAMES, PIXELS, MILLISECONDS = 14, 280, 130
TRIES = 3
_HANGING = np.diag([1.0, -1, -1, 1])
"""How the gripper is drawn when there is no table."""


@dataclass(frozen=True)
class Clip:
    outcome: str
    share: float
    """Of the objects' grasps that end so."""
    object: GraspObject
    uri: str


def typical_failures(objects: Sequence[GraspObject], setup: Setup) -> list[Clip]:
    """Of each kind, the grasp with the median motion, among the confident if there are any."""
    if any(o.kept is None for o in objects):
        return []
    objects = [o.antipodal() for o in objects]
    grasps = [(o, i) for o in objects for i in range(len(o.pose))]
    outcomes, sure, motion = (
        np.concatenate([getattr(o, name) for o in objects])
        for name in ("outcome", "confident", "turn")
    )
    clips = []
    for kind in np.unique(outcomes[outcomes != Outcome.HELD]):
        rows = np.flatnonzero(outcomes == kind)
        order = np.lexsort((np.abs(motion[rows] - np.median(motion[rows])), ~sure[rows]))
        for o, i in (grasps[row] for row in rows[order[:TRIES]]):
            if (trajectory := replay(o, setup, i)).outcome == kind:  # Another processor may differ.
                uri = _animation(o, trajectory, setup)
                clips.append(Clip(outcome_words(Outcome(kind)), len(rows) / len(grasps), o, uri))
                break
    return clips


def _animation(o: GraspObject, trajectory: Trajectory, setup: Setup) -> str:
    """Its frames are even in the object's motion as much as in time, since a slip is quick."""
    start = trajectory.phase.index("closing")
    pose = trajectory.gripper[start] if setup.on_table else _HANGING
    places = (pose @ np.linalg.inv(trajectory.gripper) @ trajectory.poses[:, 0])[start:]
    corners, seconds = o.vertices[:: len(o.vertices) // 20 + 1], trajectory.seconds[start:]
    tracks = np.array([transformed(corners, place) for place in places])
    travel = np.r_[0, np.linalg.norm(np.diff(tracks, axis=0), axis=2).mean(axis=1).cumsum()]
    clock = travel / (travel[-1] + 1e-9) + 0.5 * (seconds - seconds[0]) / np.ptp(seconds)
    chosen = np.unique(np.searchsorted(clock, np.linspace(0, clock[-1], FRAMES)))

    fingers = fingers_at(setup.gripper, pose).reshape(-1, 3)
    framed = np.vstack([fingers, transformed(o.vertices, places[0]), tracks[-1]])
    stage, font, images = Stage(framed, PIXELS, across(pose)), ImageFont.load_default(14), []
    for t in chosen:
        phase, opening = trajectory.phase[start + t], trajectory.opening[start + t]
        parts = [(transformed(o.vertices, places[t])[o.faces], STONE)]
        parts += gripper_at(setup.gripper, pose, FAILURE, opening)
        images.append(image := stage.draw(parts, table=setup.on_table and phase == "closing"))
        text = f"{phase}, {1e3 * seconds[t]:.0f} ms"
        ImageDraw.Draw(image).text((PIXELS - 6, PIXELS - 6), text, "#222", font, anchor="rb")
        stage.draw_scale(image)
    pauses = [5 * MILLISECONDS, *[MILLISECONDS] * (len(images) - 2), 6 * MILLISECONDS]
    content = io.BytesIO()
    images[0].save(
        content, "WEBP", save_all=True, append_images=images[1:], duration=pauses, method=0
    )
    return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()
