"""Renders the views that a planner asks its scene for."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grasp_data.records import Floats
from grasp_data.views import Camera, Renderer, View, look_at, tsdf, unprojected
from grasp_sim import Gripper, Scene

Arrays = dict[str, Any]

CAMERA = Camera(width=640, height=480, focal=540.0)
"""The camera that a planner gets, apart from any of its fields that the planner sets."""
MOST_VIEWS = 64
"""The most cameras that one question may ask for."""
MOST_CELLS = 256
"""The most cells along a side of a TSDF."""
MESH = json.dumps(["mesh", {}])
"""The question of a planner that reads the true surface."""


def ring(count: int, distance: float, tilt_degrees: float) -> Floats:
    """Returns (count, 3) camera positions round the vertical, at this distance and tilt from it."""
    bearings = 2 * np.pi * np.arange(count) / count
    tilt = np.radians(tilt_degrees)
    level = np.sin(tilt) * np.stack([np.cos(bearings), np.sin(bearings)], axis=1)
    return distance * np.c_[level, np.full(count, np.cos(tilt))]


@dataclass(frozen=True)
class Cameras:
    """The ring of cameras that a planner gets when it names none."""

    views: int | None = None
    """The number of cameras. If it is None there are `usual`, and a planner may keep its own."""
    noise: float = 0.0
    """The standard deviation of a depth of 0.5 m, in metres. A planner may only ask for more."""
    distance: float = 0.6
    """How far each camera is from the point under the ring, in metres."""
    tilt: float = 45.0
    """The angle of each camera from the vertical, in degrees."""
    sunk: float = 0.0
    """How far under the table the point lies from which both are measured, in metres."""
    usual: int = 4

    @property
    def eyes(self) -> Floats:
        return ring(self.views or self.usual, self.distance, self.tilt) - (0, 0, self.sunk)


VGN_CAMERAS = Cameras(tilt=30, sunk=0.05, usual=6)
"""The cameras with which VGN's authors test it."""


class Sensor:
    """Renders views of one scene. Their noise follows from the seed and from their order."""

    def __init__(self, scene: Scene, seed: int, cameras: Cameras | None = None) -> None:
        self.scene = scene
        self.seed = seed
        self.cameras = cameras or Cameras()
        self.asked: list[str] = []
        """The questions that it has answered, in their order."""
        self.answers: dict[str, Arrays] | None = None
        """If this is set to a dict, it gets a copy of the answer to each question."""
        self.images: list[View] | None = None
        """If this is set to a list, it gets each view that an answer is made from."""
        self._rng = np.random.default_rng([seed, 1])

    def facts(self, gripper: Gripper, weights: str | None) -> Arrays:
        """Returns what a planner's `serve.Scene` knows before it asks for anything."""
        return {
            "seed": self.seed,
            "hand": json.dumps(asdict(gripper) | {"pad_depth": gripper.pad_depth}),
            "eyes": self.cameras.eyes,
            "views": self.cameras.views or 0,
            "walls": np.reshape(self.scene.walls, (-1, 6)),
            "weights": weights or "",
        }

    def answer(self, question: str) -> Arrays:
        """Answers a question, which is the JSON of a kind of view and its options."""
        kind, options = json.loads(question)
        kinds: Arrays = {
            "depth": self.depth,
            "cloud": self.cloud,
            "tsdf": self.tsdf,
            "mesh": self.mesh,
        }
        answer = kinds[kind](**options)
        self.asked.append(question)
        if self.answers is not None:
            self.answers[question] = {name: np.array(value) for name, value in answer.items()}
        return answer

    def mesh(self) -> Arrays:
        """Returns all the objects as one surface in the table frame."""
        starts = np.cumsum([0, *map(len, self._vertices)])
        faces = [body.faces + start for body, start in zip(self.scene.bodies, starts, strict=False)]
        return {"vertices": np.vstack(self._vertices), "faces": np.vstack(faces)}

    def depth(self, eye: ArrayLike | None = None, **camera: Any) -> Arrays:
        if eye is None:
            eye = self.cameras.eyes[0] if self.cameras.views else (0.3, 0, 0.5)
        view = self.view(eye, **camera)
        images = {"depth": view.depth, "mask": view.mask, "instances": view.instances}
        return images | {"intrinsic": view.camera.intrinsic, "extrinsic": view.extrinsic}

    def cloud(
        self,
        eyes: ArrayLike | None,
        table: bool = False,
        count: int | None = None,
        margin: float | None = None,
        **camera: Any,
    ) -> Arrays:
        """Returns the points that the cameras see. To make up a `count`, some may repeat.

        With a `margin`, in metres, it has all that is seen so far round the objects in each image.
        """
        views = self._views(eyes, camera)
        if margin is None:
            points = np.vstack([view.points(table) for view in views])
        else:
            points = np.vstack([points_in(view, window_of(view, margin)) for view in views])
        if count is not None and len(points):
            points = points[np.resize(self._rng.permutation(len(points)), count)]
        return {"points": points}

    def tsdf(
        self,
        eyes: ArrayLike | None,
        origin: ArrayLike = (-0.15, -0.15, -0.05),
        side: float = 0.3,
        resolution: int = 40,
        truncation: float = 4,
        **camera: Any,
    ) -> Arrays:
        if not (0 < resolution <= MOST_CELLS and side > 0 and truncation > 0):
            raise ValueError(f"a TSDF has 1 to {MOST_CELLS} cells a side, and positive lengths")
        corner = np.array(origin, float)
        return {"tsdf": tsdf(self._views(eyes, camera), corner, side, resolution, truncation)}

    @cached_property
    def _vertices(self) -> list[Floats]:
        placed = zip(self.scene.bodies, self.scene.poses, strict=True)
        return [body.vertices @ pose[:3, :3].T + pose[:3, 3] for body, pose in placed]

    @cached_property
    def _renderer(self) -> Renderer:
        surfaces = zip(self._vertices, self.scene.bodies, strict=True)
        walls = np.reshape(self.scene.walls, (-1, 6))
        return Renderer([vertices[body.faces] for vertices, body in surfaces], walls, table=True)

    def _views(self, given: ArrayLike | None, camera: Arrays) -> list[View]:
        eyes = self.cameras.eyes if given is None else np.atleast_2d(np.array(given, float))
        if not 0 < len(eyes) <= MOST_VIEWS:
            raise ValueError(f"give 1 to {MOST_VIEWS} eyes")
        return [self.view(eye, **camera) for eye in eyes]

    def view(self, eye: ArrayLike, target: ArrayLike = (0, 0, 0), **lens: Any) -> View:
        """Renders one image, by the usual camera with any of its fields changed."""
        camera = replace(CAMERA, **lens)
        camera = replace(camera, noise=max(camera.noise, self.cameras.noise))
        start = np.array(eye, float)
        end = np.array(target, float)
        if not start.shape == end.shape == (3,) or not np.isfinite(start + end).all():
            raise ValueError("a camera's eye and its target are three finite numbers each")
        if start[2] <= 0 or np.allclose(start, end):
            raise ValueError("a camera's eye is above the table, and apart from its target")
        overhead = np.allclose(start[:2], end[:2])
        extrinsic = look_at(start, end, np.eye(3)[1 if overhead else 2])
        view = self._renderer.view(camera, extrinsic, self._rng)
        if self.images is not None:
            self.images.append(view)
        return view


def window_of(view: View, margin: float) -> tuple[slice, slice]:
    """Returns the rows and columns of a view that show the objects, and `margin` metres more."""
    mask = view.mask
    if not mask.any():
        return slice(0, 0), slice(0, 0)
    extra = int(margin * view.camera.focal / np.linalg.norm(view.extrinsic[:3, 3]))
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    return (
        slice(max(rows[0] - extra, 0), rows[-1] + extra + 1),
        slice(max(columns[0] - extra, 0), columns[-1] + extra + 1),
    )


def points_in(view: View, window: tuple[slice, slice]) -> Floats:
    """Returns the (N, 3) readings within a window of a view, in the table frame."""
    depth = view.depth[window]
    intrinsic = view.camera.intrinsic
    intrinsic[:2, 2] -= window[1].start, window[0].start
    return unprojected(depth, depth > 0, intrinsic, view.extrinsic)


def eyes_asked(questions: str, cameras: Cameras) -> int:
    """Counts the places from which a planner looked. `questions` has one on each line."""
    places = set()
    for kind, options in map(json.loads, questions.splitlines()):
        if kind != "mesh":
            eyes = options.get("eye", options.get("eyes"))
            usual = cameras.eyes[: 1 if kind == "depth" else None]
            places |= set(map(tuple, np.atleast_2d(usual if eyes is None else eyes).round(6)))
    return len(places)
