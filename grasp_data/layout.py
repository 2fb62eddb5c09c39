"""Where each field of a record lies in a file. The writer and the reader both follow this."""

from dataclasses import dataclass

from grasp_data.picks import Picks
from grasp_data.records import GRASP_ARRAYS, Source
from grasp_data.scenes import SCENE_GRASP_ARRAYS


@dataclass(frozen=True)
class Layout:
    """The names of the arrays in which one kind of record stores its fields."""

    rows: dict[str, str]
    """The array of each field that has exactly one row for each record."""
    ragged: dict[str, dict[str, str]]
    """The array of each field that has any number of rows for each record.

    These are grouped under the name of the offsets that say which rows belong to which record.
    """


def _in_group(group: str, *names: str) -> dict[str, str]:
    """Maps each field's name to the array of that name in the group."""
    return {name: f"{group}/{name}" for name in names}


OBJECTS = Layout(
    _in_group("objects", "id", "parents", "family", "split", "licence", "genome_kind", "genome")
    | _in_group(
        "objects", "mass", "inertia", "volume", "friction", "voxels", "voxel_size", "origin"
    )
    | _in_group("objects", "fitness", "attempts", "placement", "piece_error"),
    {
        "objects/grasp_offsets": _in_group("grasps", *GRASP_ARRAYS),
        "objects/vertex_offsets": _in_group("objects", "vertices"),
        "objects/face_offsets": _in_group("objects", "faces"),
        "objects/resting_offsets": _in_group("objects", "resting_poses", "resting_probability"),
        "objects/name_offsets": _in_group("objects", "names"),
    },
)
"""Where the fields of a `GraspObject` lie, other than its pieces, its source and its picks."""
SOURCES = Layout(_in_group("sources", *Source.__match_args__), {})
"""Where the record of a labelled mesh's file lies."""
PICKS = Layout({}, {"objects/pick_offsets": _in_group("picks", *Picks.__match_args__)})
"""Where the picks of a search against a planner lie."""
SCENES = Layout(
    _in_group("scenes", "id", "kind", "seed", "views"),
    {
        "scenes/body_offsets": _in_group("bodies", "placements", "scales", "masses"),
        "scenes/wall_offsets": _in_group("scenes", "walls"),
        "scenes/grasp_offsets": _in_group("scene_grasps", *SCENE_GRASP_ARRAYS),
    },
)
"""Where the fields of a `LabelledScene` lie, other than its objects."""

_HAND_TO_OBJECT = "hand to object"
_OBJECT_TO_TABLE = "object to table"

DESCRIBED: dict[str, tuple[str, str]] = {
    "objects/voxel_size": ("m", ""),
    "objects/voxels": ("", "object; voxel (i, j, k) starts at origin + (i, j, k) * voxel_size"),
    "objects/origin": ("m", "object"),
    "objects/vertices": ("m", "object"),
    "objects/mass": ("kg", ""),
    "objects/inertia": ("kg m^2", "object"),
    "objects/placement": ("m", _OBJECT_TO_TABLE),
    "objects/volume": ("m^3", ""),
    "objects/resting_poses": ("m", _OBJECT_TO_TABLE),
    "objects/piece_error": ("m", ""),
    "pieces/vertices": ("m", "object"),
    "bodies/placements": ("m", _OBJECT_TO_TABLE),
    "bodies/masses": ("kg", ""),
    "scenes/walls": ("m", "table"),
    "scene_grasps/pose": ("m", "hand to table"),
    "scene_grasps/width": ("m", ""),
    "sources/up": ("1", "object"),
    "grasps/pose": ("m", _HAND_TO_OBJECT),
    "grasps/width": ("m", ""),
    "grasps/shift": ("m", ""),
    "grasps/turn": ("rad", ""),
    "grasps/motion": ("m, rad", ""),
    "grasps/contacts": ("m", "object"),
    "grasps/normals": ("1", "object"),
    "grasps/margin": ("1", ""),
    "picks/placement": ("m", _OBJECT_TO_TABLE),
    "picks/pose": ("m", _HAND_TO_OBJECT),
    "picks/solution": ("m", _HAND_TO_OBJECT),
    "sources/transform": ("from m to the source file's units", "object to source file"),
    "sources/mean_error": ("m", ""),
    "sources/max_error": ("m", ""),
    "gripper/palm_boxes": ("m", "hand"),
    "gripper/finger_boxes": ("m", "hand"),
}
"""The units and the frame of each array that has them. A file carries these as attributes."""

FRAMES = (
    "object: origin at the centre of mass. hand: origin at its base, +z approach, x closing. "
    "table: its top is z = 0."
)
"""The definition of the frames, which a file carries as an attribute."""
