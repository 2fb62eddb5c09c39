"""Puts labelled grasps and planners' picks into the one form that the viewer shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from grasp_data import GraspObject
from grasp_data.picks import Picks
from grasp_data.records import PREDICTOR, Floats
from grasp_data.scenes import LabelledScene
from grasp_data.views import View
from grasp_sim import Outcome, Scene, Setup
from grasp_sim.protocol import Motion
from grasp_sim.trajectory import Trajectory, record

from ..evaluate.replays import replay, stored_body, stored_scene
from ..planners.sensor import Cameras, Sensor
from ..runtime.isolation import import_pybullet
from ..wording import count, outcome_words, percent, weight


class Tag(NamedTuple):
    """Tells one body of a cluttered scene from the others, whichever of them have been taken."""

    number: int
    """The body's index in the scene before any was removed. It decides the body's colour."""
    name: str

    def __str__(self) -> str:
        return f"{self.number}: {self.name}"


@dataclass(frozen=True, eq=False)
class Grasp:
    """A labelled grasp or a planner's pick, with all that the viewer can show of it."""

    scene: Scene
    pose: Floats
    """(4, 4) hand frame to the scene's frame. It is NaN if a planner offered no grasp."""
    outcome: str
    succeeds: bool
    notes: Sequence[str] = ()
    width: float = np.nan
    replay: Callable[[], Trajectory] | None = None
    """Simulates the grasp again, and returns its trajectory."""
    views: Callable[[], list[View]] | None = None
    """Renders again what a planner saw."""
    solution: "Grasp | None" = None
    """A grasp that works from the same placement, if this pick failed and one is known."""
    tags: Sequence[Tag] = ()
    """A scene of clutter has one tag for each of its bodies."""
    target: int = -1
    """The index of the body that the grasp is on in a scene of clutter, or -1 if there is none."""
    has_verdict: bool = True
    """False if `succeeds` only means a chance of a half or more, which no replay can refute."""

    @property
    def is_offered(self) -> bool:
        """Whether there is a pose. It is NaN where a planner offered no grasp."""
        return bool(np.isfinite(self.pose).all())

    def remark_on(self, trajectory: Trajectory) -> str:
        """Says how a replay ended, unless that only confirms the stored verdict.

        A close call may end otherwise on another processor, or in a later simulator.
        """
        if not self.has_verdict:
            return f"This one run, with no errors, ends as: {outcome_words(trajectory.outcome)}."
        if (trajectory.outcome in ("kept", Outcome.HELD)) == self.succeeds:
            return ""
        return f"When it is run again, it ends differently: {outcome_words(trajectory.outcome)}."


@dataclass(frozen=True, eq=False)
class Grasps:
    """The grasps of an object or a scene that come from one source."""

    title: str
    noun: str
    """What one of them is called: a grasp, a placement or an attempt."""
    setup: Setup
    each: dict[int, Grasp]
    """The grasps, by the numbers that the files and the pages give them."""
    scene: Scene | None = None
    """The scene that they all share, if there is one. They can then be drawn together."""
    tags: Sequence[Tag] = ()
    """One for each body of that scene, in clutter."""


def labelled_grasps(o: GraspObject, setup: Setup, has_chances: bool) -> dict[str, Grasps]:
    """Groups an object's grasps by their resting poses. A floating object has one group."""
    body = stored_body(o)
    found = {}
    rests = enumerate(o.resting_poses) if setup.on_table else [(-1, None)]
    for rest, placement in rests:
        scene = Scene.of(body, placement)
        rows = np.flatnonzero((o.resting == rest) | (not setup.on_table)).tolist()
        each = {i: _labelled(o, i, scene, setup, has_chances) for i in rows}
        title = key = f"resting pose {rest}" if setup.on_table else "the labelled grasps"
        if setup.on_table and has_chances:
            title += f", in {percent(o.resting_probability[rest])} of drops"
        found[key] = Grasps(title, "Grasp", setup, each, scene)
    return found


def _labelled(o: GraspObject, i: int, scene: Scene, setup: Setup, has_chance: bool) -> Grasp:
    """Describes an object's stored grasp `i`, in the scene in which it was tried."""
    trials = f"after {count(o.trials[i], 'perturbed trial')}"
    if not o.trials[i]:
        trials = "predicted" if o.chance_engine[i] == PREDICTOR else "from its exact trial alone"
    notes = [
        f"Chance {percent(o.chance[i])}, {trials}." * has_chance,
        f"Width {1e3 * o.width[i]:.1f} mm, margin {o.margin[i]:.2f}.",
        "The label is confident." if o.confident[i] else "The label is a close call.",
        "Format 1's labels came from another simulator, and have no replay." * (o.kept is None),
    ]
    again = None if o.kept is None else partial(replay, o, setup, i)
    pose = scene.poses[0] @ o.pose[i]
    outcome = outcome_words(Outcome(o.outcome[i]))
    return Grasp(scene, pose, outcome, bool(o.stable[i]), notes, o.width[i], again)


def scene_grasps(stored: LabelledScene, setup: Setup, motion: Motion) -> Grasps:
    """Returns the labelled grasps of a stored scene, which have a chance and no verdict."""
    scene = stored_scene(stored)
    each = {}
    tags = [Tag(number, o.title) for number, o in enumerate(stored.objects)]
    for i, (pose, chance) in enumerate(zip(stored.pose, stored.chance, strict=True)):
        how = "simulated" if stored.simulated[i] else "not simulated"
        target = int(stored.target[i])
        each[i] = Grasp(
            scene,
            pose,
            f"likely to {'hold' if chance >= 0.5 else 'fail'}",
            bool(chance >= 0.5),
            [f"Chance {percent(chance)}, {how} in this scene.", _target_note(scene, tags, target)],
            stored.width[i],
            partial(_record, scene, pose, setup, motion),
            tags=tags,
            target=target,
            has_verdict=False,
        )
    return Grasps("the labelled grasps", "Grasp", setup, each, scene, tags)


def in_clutter(grasp: Grasp, tags: Sequence[Tag], target: int, liftable: bool) -> Grasp:
    """Adds to a planner's attempt the names of the bodies that were left, and which it was on."""
    notes = list(grasp.notes)
    if target >= 0:
        notes.append(_target_note(grasp.scene, tags, target))
    if not liftable:
        notes.append("No grasp was found that lifts that object even alone.")
    return replace(grasp, notes=notes, tags=tags, target=target)


def _target_note(scene: Scene, tags: Sequence[Tag], target: int) -> str:
    if target < 0:
        return "The grasp is not on any object."
    return f"It is on the amber object, {tags[target]}, of {weight(scene.bodies[target].mass)}."


@dataclass(frozen=True)
class Rig:
    """All that decides how a pick is seen and run."""

    setup: Setup
    cameras: Cameras
    motion: Motion
    has_chances: bool
    """Whether the picks have chances. Those in clutter do not, nor do those of format 2."""

    def grasps(self, planner: str, picks: Picks, scenes: Sequence[Scene], alone: bool) -> Grasps:
        """Converts a planner's picks, each of which has its own scene.

        `alone` says that they are of a single object, for which another grasp was looked for.
        """
        each = {i: self._pick(picks[i], scene, alone) for i, scene in enumerate(scenes)}
        return Grasps(planner, "Placement" if alone else "Attempt", self.setup, each)

    def _pick(self, pick: Picks, scene: Scene, alone: bool) -> Grasp:
        """Describes one pick of a planner, with a grasp that works if the pick failed."""
        kept = bool(pick.outcome == "kept")
        notes = []
        solution = None
        if pick.offered:
            chance = f" Chance {percent(float(pick.chance))}." * self.has_chances
            notes.append(f"Score {pick.score:.2f}.{chance}")
            notes.append("The open gripper touches something on its way in." * bool(pick.collides))
        if pick.solvable and not kept:
            other = pick.placement @ pick.solution
            again = partial(_record, scene, other, self.setup, self.motion)
            solution = Grasp(scene, other, "kept", True, replay=again)
            notes.append("Another grasp lifts it from here.")
        elif alone and not kept:
            notes.append("No grasp with a high chance was found here.")
        pose = pick.placement @ pick.pose
        return Grasp(
            scene,
            pose,
            outcome_words(str(pick.outcome)),
            kept,
            notes,
            replay=partial(_record, scene, pose, self.setup, self.motion),
            views=partial(self._views, scene, int(pick.seed), str(pick.views)),
            solution=solution,
        )

    def _views(self, scene: Scene, seed: int, questions: str) -> list[View]:
        """Renders again the depth images that a planner got, by repeating its questions."""
        sensor = Sensor(scene, seed, self.cameras)
        views: list[View] = []
        sensor.images = views  # The sensor adds each image that it renders.
        for question in questions.splitlines():
            sensor.answer(question)
        return views


def _record(scene: Scene, pose: Floats, setup: Setup, motion: Motion) -> Trajectory:
    import_pybullet()
    return record(scene, pose, setup.gripper, setup.physics, motion)
