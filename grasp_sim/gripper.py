"""Parallel-jaw hands, as boxes in the hand frame: origin at the base, +z approach, x closing."""

from dataclasses import dataclass

Box = tuple[float, float, float, float, float, float]
"""Centre and half extents, in metres."""


@dataclass(frozen=True)
class Gripper:
    """A hand with two mirrored fingers that a gear keeps centred."""

    name: str
    stroke: float
    """Gap between the open fingers, in metres."""
    force: float
    """Closing force of each finger, in newtons."""
    palm_boxes: tuple[Box, ...]
    finger_boxes: tuple[Box, ...]
    """The +x finger when closed. The first box is the pad, whose inner face is at x = 0."""

    @property
    def pad_depth(self) -> float:
        """The z of the pad's centre, which the sweep puts on each voxel."""
        return self.finger_boxes[0][2]


def _box_mm(x: tuple[float, float], half_y: float, z: tuple[float, float]) -> Box:
    centre_x, centre_z = (x[0] + x[1]) / 2e3, (z[0] + z[1]) / 2e3
    return (centre_x, 0.0, centre_z, (x[1] - x[0]) / 2e3, half_y / 1e3, (z[1] - z[0]) / 2e3)


# The real hand tapers. These steps follow its collision mesh (NVlabs/acronym) so that no point
# of that mesh is more than 2 mm outside them: see benchmarks/hand_fit.py.
PANDA = Gripper(
    name="franka_panda",
    stroke=0.08,
    force=20.0,
    palm_boxes=(
        _box_mm((-102.0, 102.0), 21.5, (44.0, 66.0)),
        _box_mm((-103.0, 103.0), 27.0, (22.0, 44.0)),
        _box_mm((-104.0, 104.0), 31.6, (-25.9, 22.0)),
    ),
    finger_boxes=(
        _box_mm((0.0, 18.0), 8.75, (94.7, 112.2)),
        _box_mm((1.5, 25.0), 10.0, (66.0, 94.7)),
    ),
)
