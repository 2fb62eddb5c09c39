"""Makes a short animation of a typical failure of each kind."""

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

MAX_FRAMES = 14
"""The most frames that an animation has."""
PIXELS = 280
"""The side of an animation."""
FRAME_MILLISECONDS = 130
"""How long a frame is shown. The first and the last stay longer."""
MAX_REPLAYS = 3
"""The most grasps of one kind that are replayed, to find one that fails as it was labelled."""
_HANGING_POSE = np.diag([1.0, -1, -1, 1])
"""The pose at which the gripper is drawn when there is no table: it points straight down."""


@dataclass(frozen=True)
class Clip:
    """An animation of one grasp, which stands for all those with its outcome."""

    outcome: str
    share: float
    """The share of all the objects' grasps that have this outcome."""
    object: GraspObject
    uri: str


def typical_failures(objects: Sequence[GraspObject], setup: Setup) -> list[Clip]:
    """Animates one grasp for each way in which these objects' grasps fail.

    It prefers a confident grasp, and then the one whose object turned nearest to the median.
    Objects of format 1 cannot be replayed, and so give no clips.
    """
    if any(o.kept is None for o in objects):
        return []
    objects = [o.antipodal() for o in objects]
    grasps = [(o, i) for o in objects for i in range(len(o.pose))]
    outcomes, confident, turns = (
        np.concatenate([getattr(o, name) for o in objects])
        for name in ("outcome", "confident", "turn")
    )
    clips = []
    for kind in np.unique(outcomes[outcomes != Outcome.HELD]):
        rows = np.flatnonzero(outcomes == kind)
        order = np.lexsort((np.abs(turns[rows] - np.median(turns[rows])), ~confident[rows]))
        for o, i in (grasps[row] for row in rows[order[:MAX_REPLAYS]]):
            trajectory = replay(o, setup, i)
            if trajectory.outcome == kind:  # Another processor may differ.
                uri = _animation(o, trajectory, setup)
                clips.append(Clip(outcome_words(Outcome(kind)), len(rows) / len(grasps), o, uri))
                break
    return clips


def _animation(o: GraspObject, trajectory: Trajectory, setup: Setup) -> str:
    """Draws a trial from the closing of the fingers on, as the data URI of an animated WebP."""
    start = trajectory.phase.index("closing")
    pose = trajectory.gripper[start] if setup.on_table else _HANGING_POSE
    # The gripper is drawn at rest, so the object is placed relative to it.
    places = (pose @ np.linalg.inv(trajectory.gripper) @ trajectory.poses[:, 0])[start:]
    seconds = trajectory.seconds[start:]

    # A slip is quick, so the frames are spaced by the object's motion as well as by time.
    corners = o.vertices[:: len(o.vertices) // 20 + 1]
    tracks = np.array([transformed(corners, place) for place in places])
    travel = np.r_[0, np.linalg.norm(np.diff(tracks, axis=0), axis=2).mean(axis=1).cumsum()]
    clock = travel / (travel[-1] + 1e-9) + 0.5 * (seconds - seconds[0]) / np.ptp(seconds)
    chosen = np.unique(np.searchsorted(clock, np.linspace(0, clock[-1], MAX_FRAMES)))

    fingers = fingers_at(setup.gripper, pose).reshape(-1, 3)
    framed = np.vstack([fingers, transformed(o.vertices, places[0]), tracks[-1]])
    stage = Stage(framed, PIXELS, across(pose))
    font = ImageFont.load_default(14)
    images = []
    for step in chosen:
        phase = trajectory.phase[start + step]
        opening = trajectory.opening[start + step]
        parts = [(transformed(o.vertices, places[step])[o.faces], STONE)]
        parts += gripper_at(setup.gripper, pose, FAILURE, opening)
        image = stage.draw(parts, table=setup.on_table and phase == "closing")
        text = f"{phase}, {1e3 * seconds[step]:.0f} ms"
        ImageDraw.Draw(image).text((PIXELS - 6, PIXELS - 6), text, "#222", font, anchor="rb")
        stage.draw_scale(image)
        images.append(image)

    pauses = [
        5 * FRAME_MILLISECONDS,
        *[FRAME_MILLISECONDS] * (len(images) - 2),
        6 * FRAME_MILLISECONDS,
    ]
    content = io.BytesIO()
    images[0].save(
        content, "WEBP", save_all=True, append_images=images[1:], duration=pauses, method=0
    )
    return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()
