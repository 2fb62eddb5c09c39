"""An object with its labelled grasps, as it is stored. docs/reference/format.md has each field."""

# ruff: noqa: RUF009  `no_rows` makes fields.

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from grasp_data.errors import DataError
from grasp_data.mesh import Bools as Bools
from grasp_data.mesh import Floats as Floats
from grasp_data.mesh import Ints, surface_complexity
from grasp_data.picks import Picks
from grasp_data.splits import SPLITS as SPLITS
from grasp_data.splits import signature_of

if TYPE_CHECKING:
    import trimesh

FORMAT = "hardgrasp"
FORMAT_VERSION = 4

ENGINES = ("pybullet", "fast", "predictor")
"""What gave a label, by its stored number. Only sets of format 3 hold predicted chances."""
PYBULLET = np.uint8(ENGINES.index("pybullet"))
PREDICTOR = np.uint8(ENGINES.index("predictor"))
NOT_AUDITED = np.int8(-1)
"""The `audit` of a grasp that PyBullet did not try again."""

GRASP_FIELDS = ("pose", "width", "stable", "outcome", "margin", "confident")
TRIAL_FIELDS = ("kept", "steady", "shift", "turn", "motion", "contacts", "normals")
ORIGIN_FIELDS = ("trials", "simulated", "engine", "chance_engine", "audit")
GRASP_ARRAYS = (*GRASP_FIELDS, *TRIAL_FIELDS, *ORIGIN_FIELDS, "chance", "resting")
"""The fields of a `GraspObject` that have a row for each grasp."""


def no_rows(*shape: int, dtype: DTypeLike = float) -> Any:
    """A field whose default is an empty array."""
    return field(default_factory=lambda: np.empty((0, *shape), dtype))


@dataclass(frozen=True, eq=False)
class Source:
    """The mesh that an object was made from."""

    file: str
    transform: Floats
    """(4, 4) from the object frame to that file's coordinates, in its own units."""
    mean_error: float
    max_error: float
    """How far the simulated surface strays from the mesh's, in metres."""
    up: Floats = field(default_factory=lambda: np.eye(3)[2])
    """The file's upward direction, in the object frame."""


@dataclass(frozen=True, eq=False, kw_only=True)
class GraspObject:
    """SI units, in the object frame, which has its origin at the centre of mass.

    One that only appears in scenes needs no grasps and no voxels.
    """

    id: str
    parents: tuple[str, str] = ("", "")
    family: str
    """The id of its first ancestor. A family is in one split."""
    split: str
    vertices: Floats
    faces: Ints
    mass: float
    inertia: Floats
    volume: float = np.nan
    """Of the true solid, less any cavity."""
    friction: float = np.nan
    """Against the pads. NaN is stored as the set's."""
    voxels: Bools = field(default_factory=lambda: np.zeros((1, 1, 1), np.bool_))
    voxel_size: float = 0.0
    origin: Floats = field(default_factory=lambda: np.zeros(3))
    genome_kind: str = ""
    genome: Floats | None = None
    """Of a kind other than `voxels`."""
    pieces: tuple[Floats, ...] = ()
    """The corners of each convex piece."""
    piece_error: float = np.nan
    fitness: float = np.nan
    attempts: int = 0
    placement: Floats = field(default_factory=lambda: np.eye(4))
    """(4, 4) object frame to the frame of a table, z = 0, in its likeliest resting pose."""
    resting_poses: Floats = no_rows(4, 4)
    resting_probability: Floats = no_rows()
    source: Source | None = None
    names: tuple[str, ...] = ()
    """Of every file that gave this shape."""
    licence: str = ""
    picks: Picks | None = None
    """Of the planner that it was evolved against."""

    pose: Floats = no_rows(4, 4)
    """(M, 4, 4) hand frame to object frame. Every array below has a row for each grasp too."""
    width: Floats = no_rows()
    stable: Bools = no_rows(dtype=bool)
    outcome: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    margin: Floats = no_rows()
    confident: Bools = no_rows(dtype=bool)
    kept: Bools | None = no_rows(dtype=bool)
    """None for labels of format 1, whose trials ended as soon as a grasp was not steady."""
    steady: Bools = no_rows(dtype=bool)
    shift: Floats = no_rows()
    turn: Floats = no_rows()
    motion: Floats = no_rows(2, 2)
    contacts: Floats = no_rows(2, 3)
    normals: Floats = no_rows(2, 3)
    chance: Floats = no_rows()
    trials: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """How many perturbed ones lie behind `chance`."""
    simulated: Bools = no_rows(dtype=bool)
    engine: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """Which of the `ENGINES` ran the exact trial, and so gave `kept`, `steady` and `outcome`."""
    chance_engine: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """Which of them gave the `chance`."""
    audit: NDArray[np.int8] = no_rows(dtype=np.int8)
    """PyBullet's `kept` on a sample of the fast engine's grasps, and `NOT_AUDITED` on the rest."""
    resting: NDArray[np.int8] = no_rows(dtype=np.int8)
    """The row of `resting_poses` in which it was tried, or -1 if the object floated."""

    def __post_init__(self) -> None:
        """With no word of chances or resting poses, each grasp had one trial, at `placement`."""
        count = len(self.pose)
        implied = {
            "chance": self.stable.astype(float),
            "trials": np.zeros(count, np.uint8),
            "simulated": np.ones(count, np.bool_),
            "engine": np.full(count, PYBULLET),
            "chance_engine": np.full(count, PYBULLET),
            "audit": np.full(count, NOT_AUDITED),
            "resting": np.zeros(count, np.int8),
            "resting_poses": self.placement[None],
            "resting_probability": np.ones(1),
        }
        vars(self).update({k: a for k, a in implied.items() if not len(getattr(self, k))})

    @property
    def title(self) -> str:
        """What to call it: its files' names, or else its id."""
        return ", ".join(self.names) or self.id

    @cached_property
    def signature(self) -> Floats:
        """It is close to that of a near-copy."""
        return signature_of(self.vertices, self.faces)

    def placement_of(self, grasp: int) -> Floats:
        """(4, 4) the resting pose in which a grasp was tried; the likeliest, if it floated."""
        return self.resting_poses[max(self.resting[grasp], 0)]

    def surface(self) -> tuple[Floats, Ints]:
        """The vertices and the triangles that were simulated."""
        return self.vertices, self.faces

    @property
    def complexity(self) -> float:
        """From 0 to 1."""
        return surface_complexity(self.vertices, self.faces)

    def mesh(self) -> "trimesh.Trimesh":
        """The surface that was simulated."""
        import trimesh

        return trimesh.Trimesh(self.vertices.copy(), self.faces.copy(), process=False)

    def poses_in_source(self) -> Floats:
        """(M, 4, 4) rigid poses of the hand in the frame and the units of the labelled file."""
        if not self.source:
            raise DataError(f"object {self.id} was evolved, and so has no source file")
        poses = self.source.transform @ self.pose
        poses[:, :3, :3] /= np.linalg.norm(self.source.transform[:3, 0])
        return poses

    def with_grasps(self, chosen: Bools | slice) -> Self:
        """The same object with only these of its grasps."""
        arrays = {name: getattr(self, name) for name in GRASP_ARRAYS}
        return replace(self, **{name: a[chosen] for name, a in arrays.items() if a is not None})

    def unlabelled(self) -> Self:
        """The same object as it appears in a scene."""
        bare = replace(self.with_grasps(slice(0)), kept=np.empty(0, np.bool_))
        return replace(bare, picks=None, genome_kind="", genome=None)


def object_id(voxels: Bools, voxel_size: float, mass: float, surface: str = "") -> str:
    """`surface` tells apart the bodies that have the same voxels."""
    numbers = np.array([*voxels.shape, voxel_size, mass], "<f8")
    content = numbers.tobytes() + np.packbits(voxels).tobytes() + surface.encode()
    return hashlib.sha256(content).hexdigest()[:16]
