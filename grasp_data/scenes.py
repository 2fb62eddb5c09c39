"""Objects on a table with labelled grasps: the sample on which a planner is trained."""

# ruff: noqa: RUF009  `no_rows` makes fields.

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from grasp_data.gripper import clears_table
from grasp_data.mesh import Bools, Floats, Ints, transformed
from grasp_data.records import PYBULLET, GraspObject, no_rows
from grasp_data.splits import SPLITS
from grasp_data.views import Renderer

SCENE_GRASP_ARRAYS = (
    "pose",
    "width",
    "chance",
    "simulated",
    "engine",
    "target",
    "collides",
    "source",
)
"""The fields of a `LabelledScene` that have a row for each grasp."""


def is_sure(chance: Floats) -> Bools:
    """Says which chances are so near 0 or 1 that a scene's grasp counts as `confident`."""
    return (chance <= 0.2) | (chance >= 0.8)


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledScene:
    """K bodies on a table and G labelled grasps on them, all in the table frame."""

    id: str
    kind: str
    """`single`, `packed`, `pile` or `bin`."""
    objects: tuple[GraspObject, ...]
    """The object of each body. The same object may appear more than once."""
    placements: Floats
    """(K, 4, 4) object frame to table frame. They are rigid: a body is scaled first."""
    scales: Floats = no_rows()
    """(K,) the factor by which each object is scaled, by default 1."""
    masses: Floats = no_rows()
    """(K,) each body's mass in kg, by default its object's."""
    walls: Floats = no_rows(6)
    """(W, 6) the centre and the half extents of each wall's box."""
    seed: int = 0
    views: str = ""
    """The cameras from which a planner proposed the grasps, if one did."""

    pose: Floats
    """(G, 4, 4) hand frame to table frame. The arrays below are (G,)."""
    width: Floats
    chance: Floats
    simulated: Bools
    """False where the chance was not simulated in this scene, as in some sets of format 3."""
    target: Ints
    """The number of the body that the grasp closes on, or -1 if there is none."""
    engine: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """Which of the `ENGINES` gave the chance. By default it is PyBullet."""
    collides: Bools = no_rows(dtype=bool)
    """Whether the open gripper touches anything. By default it does not."""
    source: NDArray[np.uint8] = no_rows(dtype=np.uint8)
    """A planner's trainer may note here where each grasp came from."""

    def __post_init__(self) -> None:
        """Gives the arrays that were left empty their defaults."""
        implied = {
            "scales": np.ones(len(self.objects)),
            "masses": np.array([o.mass for o in self.objects]),
            "collides": np.zeros(len(self.pose), np.bool_),
            "engine": np.full(len(self.pose), PYBULLET),
            "source": np.zeros(len(self.pose), np.uint8),
        }
        vars(self).update({k: a for k, a in implied.items() if not len(getattr(self, k))})

    @classmethod
    def of_object(cls, o: GraspObject, resting: int, gripper: Mapping[str, Any]) -> Self:
        """Makes the scene of one object in one resting pose, with the grasps tried in that pose.

        If the object floated when it was labelled, the scene gets the grasps that clear the table.
        """
        placement = o.resting_poses[resting]
        clear = clears_table(placement @ o.pose, gripper)
        own = o.with_grasps((o.resting == resting) | ((o.resting < 0) & clear))
        return cls(
            id=f"{o.id}-{resting}" if resting else o.id,
            kind="single",
            objects=(o,),
            placements=placement[None],
            pose=placement @ own.pose,
            width=own.width,
            chance=own.chance,
            simulated=own.simulated & (own.resting >= 0),
            engine=own.chance_engine,
            target=np.where(own.width > 0, 0, -1),
            collides=own.collides,
        )

    @property
    def split(self) -> str:
        """The most held-out of its objects' splits."""
        return max((o.split for o in self.objects), key=SPLITS.index)

    def triangles(self) -> list[Floats]:
        """Returns each body's (F, 3, 3) triangles in the table frame."""
        bodies = zip(self.objects, self.scales, self.placements, strict=True)
        return [
            transformed(scale * o.vertices, placement)[o.faces] for o, scale, placement in bodies
        ]

    def renderer(self) -> Renderer:
        """Returns a renderer of the bodies, the walls and the table."""
        return Renderer(self.triangles(), self.walls)

    def with_grasps(self, chosen: Bools) -> Self:
        """Returns the same scene with only these of its grasps."""
        return replace(self, **{name: getattr(self, name)[chosen] for name in SCENE_GRASP_ARRAYS})
