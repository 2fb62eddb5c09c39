"""What a depth camera sees of bodies: images, partial clouds and TSDFs, with no display.

A camera looks along its +z, with +x right and +y down, and the centre of pixel (row, column) is at
(column, row), as in OpenCV.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from grasp_data.errors import DataError
from grasp_data.mesh import Bools, Floats, Singles, box_mesh

SYSTEM_PACKAGES = "libusb-1.0-0 libgl1 libegl1 libx11-6 libudev1 libidn2-0"
"""The Debian packages whose libraries Open3D needs in order to load."""
WALL = -1
"""The instance number of a wall. The table and empty space have 0, and body k has k + 1."""
NOISE_REFERENCE_DEPTH = 0.5
"""The depth, in metres, at which `Camera.noise` is stated."""
MIN_ELEVATION_DEGREES = 15
"""The least angle above a table from which a random camera looks."""
MIN_ELEVATION_OVER_WALLS_DEGREES = 45
"""The same angle for a scene with walls, which the camera must see over."""
NORMAL_NEIGHBOURS = 16
"""The number of nearest points to which an estimated normal's plane is fitted."""
EMPTY_RAY_DEPTH = np.float32(1e3)
"""The depth, in metres, that a TSDF takes for a ray that meets nothing: all of it is free."""
TABLE_REACH = 1.5
"""A cloud shows the table out to this multiple of the radius of its other points."""


def open3d() -> Any:
    """Imports and returns Open3D, or raises a `DataError` that says what to install."""
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise DataError(
            f"a noisy cloud's normals need Open3D, which cannot be loaded ({error}). On Debian or "
            f"Ubuntu, run: apt-get install {SYSTEM_PACKAGES}"
        ) from None
    return open3d


@dataclass(frozen=True)
class Camera:
    """A pinhole depth camera, whose principal point is in the middle of its image."""

    width: int = 128
    height: int = 128
    focal: float = 320.0
    """The focal length, in pixels."""
    noise: float = 0.0
    """The standard deviation, in metres, of a reading at a depth of 0.5 m.

    It grows with the square of the depth, as a stereo camera's does.
    """
    dropout: float = 0.0
    """The share of pixels that give no depth."""

    def __post_init__(self) -> None:
        if not (0 < self.width <= 4096 and 0 < self.height <= 4096 and 0 < self.focal < np.inf):
            raise ValueError("a camera needs 1 to 4096 pixels a side, and a positive focal length")
        if not (0 <= self.noise < 0.1 and 0 <= self.dropout < 1):
            raise ValueError("noise must be from 0 to under 0.1 m, and dropout from 0 to under 1")

    @property
    def intrinsic(self) -> Floats:
        """(3, 3) the matrix that projects points from the camera frame to pixels."""
        f = self.focal
        return np.array([[f, 0, self.width / 2], [0, f, self.height / 2], [0, 0, 1]])

    def spoil(self, depth: Singles, rng: np.random.Generator) -> None:
        """Adds this camera's noise and dropout to a true depth image, in place."""
        if self.noise:
            deviation = self.noise * (depth / NOISE_REFERENCE_DEPTH) ** 2
            depth += deviation * rng.standard_normal(depth.shape)
        if self.dropout:
            depth[rng.random(depth.shape) < self.dropout] = 0


@dataclass(frozen=True, eq=False)
class View:
    """One rendered depth image, with the camera that took it and what each pixel shows."""

    renderer: "Renderer"
    camera: Camera
    extrinsic: Floats
    """(4, 4) the bodies' frame to the camera frame."""
    depth: Singles
    """(H, W) along the camera's z, and 0 where there is no reading."""
    triangle: NDArray[np.int32]
    """(H, W) the number of the renderer's triangle that is seen, or -1 for none."""
    empty: Bools
    """(H, W) where the ray meets nothing."""

    @cached_property
    def instances(self) -> NDArray[np.int16]:
        """(H, W) k + 1 where body k is seen, `WALL` on a wall, and 0 elsewhere."""
        return self.renderer.instances.take(self.triangle)

    @property
    def mask(self) -> Bools:
        """(H, W) where a body is seen."""
        return (self.triangle >= 0) & (self.triangle < self.renderer.body_triangles)

    @property
    def normals(self) -> Floats:
        """(H, W, 3) the true surface's normals, which are 0 on the table and in empty space."""
        return self.renderer.normals[self.triangle]

    def points(self, table: bool = False) -> Floats:
        """Returns (N, 3) the points that were read on the bodies, or with `table` all readings."""
        return self.points_at((self.mask | table) & (self.depth > 0))

    def points_at(self, pixels: Bools) -> Floats:
        """Returns (N, 3) the readings at an (H, W) mask of pixels, in the bodies' frame."""
        return unprojected(self.depth, pixels, self.camera.intrinsic, self.extrinsic)


def unprojected(depth: Singles, pixels: Bools, intrinsic: Floats, extrinsic: Floats) -> Floats:
    """Returns (N, 3) the points at an (H, W) mask of pixels, in the frame that the camera is in."""
    rows, columns = np.nonzero(pixels)
    rays = np.c_[columns, rows, np.ones(len(rows))] @ np.linalg.inv(intrinsic).T
    return (rays * depth[pixels, None] - extrinsic[:3, 3]) @ extrinsic[:3, :3]


def look_at(eye: Floats, target: Floats, up: Floats) -> Floats:
    """Returns the extrinsic of a camera at `eye` that faces `target`, with `up` at the top."""
    z = (target - eye) / np.linalg.norm(target - eye)
    x = np.cross(z, up)
    x /= np.linalg.norm(x)
    rotation = np.stack([x, np.cross(z, x), z])
    return np.vstack([np.c_[rotation, -rotation @ eye], (0, 0, 0, 1)])


class Renderer:
    """Renders depth images of a fixed scene of bodies, walls and a table."""

    def __init__(
        self, bodies: Sequence[Floats], walls: ArrayLike = (), table: bool | Floats = True
    ) -> None:
        """Takes each body as (F, 3, 3) triangles, and each wall as a centre and half extents.

        `table` is True for the plane z = 0, False for no table, or any plane's four coefficients.
        """
        corners, faces = box_mesh(np.reshape(walls, (-1, 6)))
        self.triangles = np.concatenate([*bodies, corners[faces]], dtype=float)
        self.body_triangles = len(self.triangles) - len(faces)
        """How many of the triangles are the bodies'. The walls' come after them."""
        numbers = np.array([*range(1, len(bodies) + 1), WALL, 0], np.int16)
        self.instances = numbers.repeat([*map(len, bodies), len(faces), 1])
        """Each triangle's instance number, and a last 0, which the triangle number -1 selects."""
        self.table = np.eye(4)[2] * table if isinstance(table, bool) else table

    @cached_property
    def normals(self) -> Floats:
        """Each triangle's unit normal, and a last row of zeros for the triangle number -1."""
        normals = np.cross(*np.diff(self.triangles, axis=1).swapaxes(0, 1))
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)
        return np.vstack([normals / lengths.clip(1e-30), np.zeros(3)])

    @cached_property
    def bounds(self) -> Floats:
        """(2, 3) the lowest and the highest corner of the box around the bodies and the walls."""
        return np.array([self.triangles.min(axis=(0, 1)), self.triangles.max(axis=(0, 1))])

    def view(self, camera: Camera, extrinsic: Floats, rng: np.random.Generator) -> View:
        """Renders what the camera sees from this pose, with its noise and dropout."""
        from grasp_data.raster import render

        size = int(camera.width), int(camera.height), float(camera.focal)
        table = self.table @ np.linalg.inv(extrinsic)
        depth, triangle = render(self.triangles, extrinsic, table, *size)
        empty = depth == 0
        camera.spoil(depth, rng)
        return View(self, camera, extrinsic, depth, triangle, empty)

    def random_view(self, camera: Camera, rng: np.random.Generator) -> View:
        """Renders the whole scene from a random direction, which is from above any table."""
        direction, up = rng.normal(size=(2, 3))
        direction /= np.linalg.norm(direction)
        if self.table.any():
            has_walls = self.body_triangles < len(self.triangles)
            least = MIN_ELEVATION_OVER_WALLS_DEGREES if has_walls else MIN_ELEVATION_DEGREES
            up = self.table[:3]
            rise = rng.uniform(np.sin(np.radians(least)), 0.99)
            horizontal = np.cross(direction, up)
            direction = rise * up + np.sqrt(1 - rise**2) * horizontal / np.linalg.norm(horizontal)

        # Stand a little further back than where the scene's bounding sphere fills the image.
        middle = self.bounds.mean(axis=0)
        radius = np.linalg.norm(self.triangles - middle, axis=2).max()
        half_angle = np.arctan(min(camera.width, camera.height) / 2 / camera.focal)
        slack = rng.uniform(0.05, 0.3)
        # It aims a little to one side, or its axis would tell where the hidden middle is.
        target = middle + slack * radius * rng.uniform(-1, 1, 3) / np.sqrt(3)
        eye = target + direction * (1 + slack) * radius / np.sin(half_angle)
        return self.view(camera, look_at(eye, target, up), rng)


def cloud(
    view: View, count: int, table_share: float, rng: np.random.Generator
) -> dict[str, NDArray[Any]]:
    """Samples a view's cloud with `sampled_cloud`, and adds the camera's `extrinsic`.

    A noisy camera's normals are estimated from its points, as a robot would have to.
    """
    read = view.depth > 0
    points = view.points_at(read)
    instances = view.instances[read]
    if not instances.any():
        raise DataError("the camera sees nothing of the object: give it more pixels")
    normals = view.renderer.normals[view.triangle[read]]
    normals[instances == 0] = view.renderer.table[:3]
    if view.camera.noise:
        eye = -view.extrinsic[:3, 3] @ view.extrinsic[:3, :3]
        normals[instances != 0] = estimated_normals(points[instances != 0], eye)
    sampled = sampled_cloud(points, normals, instances, count, table_share, rng)
    return sampled | {"extrinsic": view.extrinsic.astype(np.float32)}


def sampled_cloud(
    points: Floats,
    normals: Floats,
    instances: NDArray[Any],
    count: int,
    table_share: float,
    rng: np.random.Generator,
) -> dict[str, NDArray[Any]]:
    """Draws `count` readings in a random order, which repeat if there are too few.

    Up to `table_share` of them are of the table round the bodies and walls, whose instance is 0.
    """
    standing = np.flatnonzero(instances)
    distances = np.linalg.norm(points - points[standing].mean(axis=0), axis=1)
    table = np.flatnonzero((instances == 0) & (distances < TABLE_REACH * distances[standing].max()))
    table = rng.permutation(table)[: int(table_share * count)]
    chosen = rng.permutation(np.r_[np.resize(rng.permutation(standing), count - len(table)), table])
    return {
        "points": points[chosen].astype(np.float32),
        "normals": normals[chosen].astype(np.float32),
        "instances": instances[chosen],
    }


def estimated_normals(points: Floats, eye: Floats) -> Floats:
    """Estimates each point's normal from its neighbours, and turns it to the camera at `eye`."""
    o3d = open3d()
    scan = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    scan.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(NORMAL_NEIGHBOURS))
    scan.orient_normals_towards_camera_location(eye)
    return np.asarray(scan.normals)


def tsdf(
    views: Iterable[View], origin: ArrayLike, side: float, resolution: int, truncation: float = 4
) -> Singles:
    """Fuses the views into a cube of signed distances, whose lowest corner is at `origin`.

    The distance is 1 from `truncation` cells in front of a surface, and falls to -1 as far behind
    it. It is NaN in cells that no view sees.
    """
    from grasp_data.raster import fuse

    cell = side / resolution
    sums = np.zeros((2, *[resolution] * 3), np.float32)
    cells_to_world = np.diag([cell, cell, cell, 1])
    cells_to_world[:3, 3] = np.add(origin, cell / 2)
    for view in views:
        depth = np.where(view.empty, EMPTY_RAY_DEPTH, view.depth)
        to_camera = view.extrinsic @ cells_to_world
        fuse(sums, depth, to_camera, float(view.camera.focal), truncation * cell)
    with np.errstate(invalid="ignore"):
        return sums[0] / sums[1]
