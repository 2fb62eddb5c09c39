"""Draws one page's 3-D view: a scene, grippers, contacts and what a planner saw."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
import trimesh
import viser
from PIL import ImageColor
from scipy.spatial.transform import Rotation

from grasp_data.records import Floats
from grasp_data.views import View
from grasp_sim import Gripper, Scene, Setup
from grasp_sim.collision import FREE
from grasp_sim.contacts import contacts_at
from grasp_sim.trajectory import Trajectory

from ..pages.forks import fork
from ..pages.scenes import surfaces
from ..pages.stage import (
    FAILURE,
    NEUTRAL,
    OBJECT_COLOURS,
    PALM,
    SQUARE,
    SUCCESS,
    TARGET,
    USUAL_BEARING,
    across,
    fingers_at,
    triangles_of,
)
from .camera import Camera
from .grasps import Grasp, Tag

CAMERA_SLOPE = 0.5
"""The camera's height over its distance along the table. In clutter it is twice that."""
MAX_POINTS = 6000
"""The most points of a planner's depth images that are drawn."""
MAX_CAMERAS = 12
"""The most of a planner's cameras that are drawn."""


def _rgb(colour: str) -> Any:
    return ImageColor.getrgb(colour)[:3]


def _pose(matrix: np.ndarray) -> dict[str, Any]:
    """Converts a (4, 4) transform to the arguments by which viser places a node."""
    turn = Rotation.from_matrix(matrix[:3, :3]).as_quat(scalar_first=True)
    return {"wxyz": turn, "position": matrix[:3, 3]}


class SceneView:
    """One page's 3-D view. `show_scene` starts afresh, and the other methods add to that."""

    def __init__(self, client: viser.ClientHandle) -> None:
        self._api = client.scene
        self.camera = Camera(client.camera)
        self._numbers = count()
        """Gives each of viser's nodes a name of its own."""
        self._root: Any = self._api.add_frame("/empty", show_axes=False)

    def clear(self) -> None:
        """Removes everything from the picture."""
        self._root.remove()
        self._root = self._api.add_frame(f"/{next(self._numbers)}", show_axes=False)
        self._before_trial: list[Any] = []
        """The nodes that are hidden once a trial has started."""

    def show_scene(self, scene: Scene, tags: Sequence[Tag] = (), target: int = -1) -> None:
        """Draws a scene's bodies, each with a dot at its centre of mass, and any walls and table.

        In clutter, each body has its tag and its own colour, and the `target` is marked.
        """
        self.clear()
        self._scene = scene
        self._is_tagged = bool(tags)
        self._bodies = []
        self._body_meshes = []
        self._size = 2 * float(np.median([body.radius for body in scene.bodies]))
        for i, (body, pose) in enumerate(zip(scene.bodies, scene.poses, strict=True)):
            colour = OBJECT_COLOURS[(tags[i].number if tags else i) % len(OBJECT_COLOURS)]
            frame = self._frame(self._root, pose)
            self._bodies.append(frame)
            self._body_meshes.append(
                self._mesh(frame, body.triangles, TARGET if i == target else colour)
            )
            self._api.add_icosphere(self._name(frame), self._size / 40, (20, 20, 20))
            if tags:
                text = str(tags[i] if i == target else tags[i].number)
                self._api.add_label(self._name(frame), text, anchor="bottom-left")
        if scene.walls:
            self._mesh(self._root, triangles_of(scene.walls), NEUTRAL, opacity=0.3)
        if scene.table:
            grid = {"cell_size": SQUARE, "section_size": 5 * SQUARE, "fade_strength": 0}
            self._api.add_grid(self._name(self._root), 0.8, 0.8, **grid, shadow_opacity=0)  # type: ignore[arg-type]

    def show_forks(
        self, grasps: dict[int, Grasp], gripper: Gripper, on_click: Callable[[int], Any]
    ) -> None:
        """Draws grasps as forks. `on_click` takes a grasp's number, and returns its callback."""
        framed = surfaces(self._scene)
        obstacles = np.vstack(framed)
        for number, grasp in grasps.items():
            rods = fork(grasp.pose, grasp.width, gripper, self._size, obstacles)
            framed.append(rods)
            self._mesh(self._root, rods, _colour(grasp)).on_click(on_click(number))
        self._fit(framed, USUAL_BEARING)

    def show_grasp(self, grasp: Grasp, gripper: Gripper, beside: Grasp | None) -> None:
        """Draws the whole open gripper at a grasp, and faint fingers at the one `beside` it."""
        framed = surfaces(self._scene)
        bearing = USUAL_BEARING
        if beside and beside.is_offered:
            fingers = fingers_at(gripper, beside.pose)
            self._before_trial.append(
                self._mesh(self._root, fingers, _colour(beside), opacity=0.25)
            )
        if grasp.is_offered:
            self._add_gripper(grasp, gripper)
            framed.append(fingers_at(gripper, grasp.pose))
            bearing = across(grasp.pose)
        self._fit(framed, bearing)

    def show_contacts(self, pose: Floats, setup: Setup) -> None:
        """Draws the friction cone at each contact, and turns the body clear to show them."""
        for i, (body, place) in enumerate(zip(self._scene.bodies, self._scene.poses, strict=True)):
            found, verdict = contacts_at(body, setup.gripper, np.linalg.inv(place) @ pose[None])
            if verdict[0] != FREE:
                continue
            self._body_meshes[i].opacity = 0.6
            length = min(self._size / 5, 0.015)
            cone = trimesh.creation.cone(length * (body.friction or setup.physics.friction), length)
            for point, normal in zip(found.contacts[0], found.normals[0], strict=True):
                turn = trimesh.geometry.align_vectors((0, 0, 1), normal)[:3, :3]
                placed = (cone.triangles - (0, 0, length)) @ turn.T + point
                self._mesh(self._bodies[i], placed, "#009e73")

    def show_views(self, views: Sequence[View]) -> None:
        """Draws the points of a planner's depth images, and its cameras with what each saw."""
        group = self._frame(self._root, np.eye(4))
        self._before_trial.append(group)
        points = np.vstack([np.empty((0, 3)), *(view.points() for view in views)])
        self._api.add_point_cloud(
            self._name(group),
            points[:: len(points) // MAX_POINTS + 1],
            (94, 60, 153),
            point_size=self._size / 150,
            precision="float32",
        )
        for view in views[:MAX_CAMERAS]:
            camera = view.camera
            self._api.add_camera_frustum(
                self._name(group),
                2 * np.arctan(camera.height / 2 / camera.focal),
                camera.width / camera.height,
                scale=0.03,
                thickness=0.0005,
                image=depth_picture(view),
                **_pose(np.linalg.inv(view.extrinsic)),
            )

    def show_step(self, trajectory: Trajectory, step: int) -> None:
        """Moves the gripper and the bodies to one step of a trajectory.

        The view follows the gripper once it has arrived, so that a small part stays in it.
        """
        frames = [self._gripper, *self._bodies]
        poses = trajectory.gripper
        for frame, pose in zip(frames, [poses[step], *trajectory.poses[step]], strict=True):
            for name, value in _pose(pose).items():
                setattr(frame, name, value)
        _set_opening(self._fingers, trajectory.opening[step])
        arrival = min(trajectory.phase.count("approach"), step)
        self._root.position = poses[arrival, :3, 3] - poses[step, :3, 3]
        for group in self._before_trial:
            group.visible = not step

    def _fit(self, triangles: list[Floats], bearing: float) -> None:
        """Aims the camera at these triangles. They omit walls, or small parts would be specks."""
        cluttered = self._scene.cluttered or self._is_tagged
        direction = np.array([np.cos(bearing), np.sin(bearing), CAMERA_SLOPE * (1 + cluttered)])
        anchor = np.zeros(3) if cluttered else self._scene.poses[0, :3, 3]
        self.camera.frame(np.vstack(triangles), direction, anchor)

    def _add_gripper(self, grasp: Grasp, gripper: Gripper) -> None:
        self._gripper = frame = self._frame(self._root, grasp.pose)
        self._mesh(frame, triangles_of(gripper.palm_boxes), PALM, opacity=0.4)
        closed = np.split(fingers_at(gripper, np.eye(4), 0), 2)
        self._fingers = [self._mesh(frame, finger, _colour(grasp)) for finger in closed]
        _set_opening(self._fingers, gripper.stroke / 2)

    def _name(self, parent: Any) -> str:
        return f"{parent.name}/{next(self._numbers)}"

    def _frame(self, parent: Any, pose: Floats) -> Any:
        return self._api.add_frame(self._name(parent), show_axes=False, **_pose(pose))

    def _mesh(
        self, parent: Any, triangles: Floats, colour: str, opacity: float | None = None
    ) -> Any:
        return self._api.add_mesh_simple(
            self._name(parent),
            triangles.reshape(-1, 3),
            np.arange(3 * len(triangles)).reshape(-1, 3),
            color=_rgb(colour),
            opacity=opacity,
            side="double",
            flat_shading=True,
            cast_shadow=False,
            receive_shadow=False,
        )


def depth_picture(view: View) -> np.ndarray:
    """Turns a depth image into RGB greys. Nearer is lighter, and a pixel with no depth is black."""
    depth = view.depth
    near, far = np.percentile(depth[depth > 0], (0, 100)) if depth.any() else (0, 1)
    grey = np.where(depth > 0, 255 - 215 * (depth - near) / (far - near + 1e-9), 0)
    return np.dstack([grey.astype(np.uint8)] * 3)


def _colour(grasp: Grasp) -> str:
    return SUCCESS if grasp.succeeds else FAILURE


def _set_opening(fingers: list[Any], opening: float) -> None:
    """Moves each finger this many metres from the middle."""
    for finger, side in zip(fingers, (1, -1), strict=True):
        finger.position = side * opening, 0, 0
