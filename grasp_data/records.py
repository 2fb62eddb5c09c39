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
"""The name by which a file or a manifest says that it is ours."""
FORMAT_VERSION = 4
"""The version that is written. Every older one can be read."""

ENGINES = ("pybullet", "fast", "predictor")
"""What gave a label, by its stored number. Only sets of format 3 hold predicted chances."""
PYBULLET = np.uint8(ENGINES.index("pybullet"))
"""The stored number of the PyBullet engine."""
PREDICTOR = np.uint8(ENGINES.index("predictor"))
"""The stored number of the network that predicted chances in format 3."""
SAMPLERS = ("antipodal", "near_miss", "blind")
"""What chose a grasp, by its stored number."""
ANTIPODAL = np.uint8(SAMPLERS.index("antipodal"))
"""The stored number of the sampler whose grasps are collision-free and centred."""
NOT_AUDITED = np.int8(-1)
"""The `audit` of a grasp that PyBullet did not try again."""

GRASP_FIELDS = ("pose", "width", "stable", "outcome", "margin", "confident")
"""The fields that give a grasp's pose and its main labels."""
TRIAL_FIELDS = ("kept", "steady", "collides", "shift", "turn", "motion", "contacts", "normals")
"""The fields that describe how a grasp's exact trial went."""
ORIGIN_FIELDS = ("sampler", "trials", "simulated", "engine", "chance_engine", "audit")
"""The fields that say where a grasp and its labels came from."""
GRASP_ARRAYS = (*GRASP_FIELDS, *TRIAL_FIELDS, *ORIGIN_FIELDS, "chance", "resting")
"""The fields of a `GraspObject` that have a row for each grasp."""


def no_rows(*shape: int, dtype: DTypeLike = float) -> Any:
    """Returns a dataclass field whose default is an array with no rows, each of this shape."""
    return field(default_factory=lambda: np.empty((0, *shape), dtype))


@dataclass(frozen=True, eq=False)
class Source:
    """The mesh that an object was made from."""

    file: str
    transform: Floats
    """(4, 4) from the object frame to that file's coordinates, in its own units."""
    mean_error: float
    """The mean distance of the simulated surface from the file's, in metres."""
    max_error: float
    """The greatest such distance, in metres."""
    up: Floats = field(default_factory=lambda: np.eye(3)[2])
    """The file's upward direction, in the object frame."""


@dataclass(frozen=True, eq=False, kw_only=True)
class GraspObject:
    """One object and its M labelled grasps.

    Everything is in SI units and in the object frame, whose origin is the centre of mass. An object
    that appears only in scenes needs no grasps and no voxels.
    """

    id: str
    parents: tuple[str, str] = ("", "")
    """The ids of its parent and of that parent's mate, or "" where it has none."""
    family: str
    """The id of its founder, the ancestor that has no parents. A family is in one split."""
    split: str
    vertices: Floats
    faces: Ints
    mass: float
    inertia: Floats
    volume: float = np.nan
    """The volume of the true solid, without any cavity."""
    friction: float = np.nan
    """The coefficient of friction against the pads. If it is NaN, the set's is stored."""
    voxels: Bools = field(default_factory=lambda: np.zeros((1, 1, 1), np.bool_))
    voxel_size: float = 0.0
    origin: Floats = field(default_factory=lambda: np.zeros(3))
    """Voxel (i, j, k) starts at `origin + (i, j, k) * voxel_size`."""
    genome_kind: str = ""
    genome: Floats | None = None
    """The genome's rows, whose meaning depends on `genome_kind`."""
    pieces: tuple[Floats, ...] = ()
    """The corners of each convex piece."""
    piece_error: float = np.nan
    """How far the convex pieces stray from the surface."""
    fitness: float = np.nan
    """The search's score for the object. Lower is harder."""
    attempts: int = 0
    """How many closing lines the sweep tried in order to find its grasps."""
    placement: Floats = field(default_factory=lambda: np.eye(4))
    """(4, 4) object frame to the frame of a table, z = 0, in its likeliest resting pose."""
    resting_poses: Floats = no_rows(4, 4)
    """(R, 4, 4) object frame to table frame, for each pose in which it comes to rest."""
    resting_probability: Floats = no_rows()
    """(R,) the probability that a drop ends in each of those poses."""
    source: Source | None = None
    names: tuple[str, ...] = ()
    """The name of every file that gave this shape."""
    licence: str = ""
    picks: Picks | None = None
    """The picks of the planner that it was evolved against, if there was one."""

    pose: Floats = no_rows(4, 4)
    """(M, 4, 4) hand frame to object frame. Every array below has a row for each grasp too."""
    width: Floats = no_rows()
    """The gap between the pads at first contact, or 0 if they closed on nothing."""
    sampler: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """Which of the `SAMPLERS` chose it."""
    collides: Bools = no_rows(dtype=bool)
    """Whether the open gripper touches the object or the table on its way in."""
    stable: Bools = no_rows(dtype=bool)
    """The label of success, which is `kept` or `steady` as the set's criterion says."""
    outcome: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """How the exact trial ended, as a number from `Generation.outcomes`."""
    margin: Floats = no_rows()
    """The load that the first contacts can bear by statics, over the load that was applied."""
    confident: Bools = no_rows(dtype=bool)
    """Whether `chance` agrees closely with `stable`."""
    kept: Bools | None = no_rows(dtype=bool)
    """Whether both fingers still pressed on the object at the end.

    It is None for format 1, whose trials ended as soon as a grasp was not steady.
    """
    steady: Bools = no_rows(dtype=bool)
    """Whether the object was kept, and stayed within the limits on `shift` and `turn`."""
    shift: Floats = no_rows()
    """The furthest that the object moved in the gripper."""
    turn: Floats = no_rows()
    """The furthest that it turned, in radians."""
    motion: Floats = no_rows(2, 2)
    """(M, 2, 2) its net shift and turn while the fingers closed, and then under load."""
    contacts: Floats = no_rows(2, 3)
    """(M, 2, 3) where the -x and the +x finger touch, or NaN if it hits or misses the body."""
    normals: Floats = no_rows(2, 3)
    """(M, 2, 3) the surface's normals at those contacts."""
    chance: Floats = no_rows()
    """The share of trials that succeed under errors in pose, friction and centre of mass."""
    trials: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """How many perturbed trials lie behind `chance`."""
    simulated: Bools = no_rows(dtype=bool)
    """Whether `stable` comes from a trial."""
    engine: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """Which of the `ENGINES` ran the exact trial, and so gave `kept`, `steady` and `outcome`."""
    chance_engine: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """Which of them gave the `chance`."""
    audit: NDArray[np.int8] = no_rows(dtype=np.int8)
    """PyBullet's `kept` on a sample of the fast engine's grasps, and `NOT_AUDITED` on the rest."""
    resting: NDArray[np.int8] = no_rows(dtype=np.int8)
    """The row of `resting_poses` in which it was tried, or -1 if the object floated."""

    def __post_init__(self) -> None:
        """Fills in the arrays that were left empty, as for one PyBullet trial at `placement`."""
        count = len(self.pose)
        implied = {
            "chance": self.stable.astype(float),
            "sampler": np.full(count, ANTIPODAL),
            "collides": np.zeros(count, np.bool_),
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
        """A fingerprint of the shape, which is close to that of any near-copy."""
        return signature_of(self.vertices, self.faces)

    def placement_of(self, grasp: int) -> Floats:
        """Returns (4, 4) the resting pose in which a grasp was tried, or the likeliest if none."""
        return self.resting_poses[max(self.resting[grasp], 0)]

    def surface(self) -> tuple[Floats, Ints]:
        """Returns the vertices and the triangles that were simulated."""
        return self.vertices, self.faces

    @property
    def complexity(self) -> float:
        """EGAD's shape complexity, from 0 to 1."""
        return surface_complexity(self.vertices, self.faces)

    def mesh(self) -> "trimesh.Trimesh":
        """Returns a copy of the surface that was simulated."""
        import trimesh

        return trimesh.Trimesh(self.vertices.copy(), self.faces.copy(), process=False)

    def poses_in_source(self) -> Floats:
        """Returns (M, 4, 4) the hand's rigid poses in the frame and units of the source file."""
        if not self.source:
            raise DataError(f"object {self.id} was evolved, and so has no source file")
        poses = self.source.transform @ self.pose
        poses[:, :3, :3] /= np.linalg.norm(self.source.transform[:3, 0])
        return poses

    def with_grasps(self, chosen: Bools | slice) -> Self:
        """Returns the same object with only these of its grasps."""
        arrays = {name: getattr(self, name) for name in GRASP_ARRAYS}
        return replace(self, **{name: a[chosen] for name, a in arrays.items() if a is not None})

    def antipodal(self) -> Self:
        """Returns the same object without its near misses and blind grasps."""
        return self.with_grasps(self.sampler == ANTIPODAL)

    def unlabelled(self) -> Self:
        """Returns the object as a scene stores it, with no grasps, picks or genome."""
        bare = replace(self.with_grasps(slice(0)), kept=np.empty(0, np.bool_))
        return replace(bare, picks=None, genome_kind="", genome=None)


def object_id(voxels: Bools, voxel_size: float, mass: float, surface: str = "") -> str:
    """Returns an object's id, which is a hash of its voxels, their size and its mass.

    `surface` is any text that tells apart bodies that have the same voxels.
    """
    numbers = np.array([*voxels.shape, voxel_size, mass], "<f8")
    content = numbers.tobytes() + np.packbits(voxels).tobytes() + surface.encode()
    return hashlib.sha256(content).hexdigest()[:16]
