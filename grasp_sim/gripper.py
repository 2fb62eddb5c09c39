"""Parallel-jaw grippers, as boxes in the hand frame: origin at the base, +z approach, x closing."""

from collections.abc import Sequence
from dataclasses import dataclass

Box = tuple[float, float, float, float, float, float]
"""A box's centre and then its half extents, in metres."""


@dataclass(frozen=True)
class Gripper:
    """A palm with two mirrored fingers, which a gear keeps centred."""

    name: str
    stroke: float
    """The gap between the open fingers, in metres."""
    force: float
    """The closing force of each finger, in newtons."""
    palm_boxes: tuple[Box, ...]
    finger_boxes: tuple[Box, ...]
    """The +x finger when closed. The first box is the pad, whose inner face is at x = 0."""

    @property
    def pad_depth(self) -> float:
        """The z of the pad's centre in the hand frame, in metres."""
        return self.finger_boxes[0][2]

    @property
    def fingertip_depth(self) -> float:
        """The z of the fingertips in the hand frame, in metres."""
        return max(box[2] + box[5] for box in self.finger_boxes)

    def boxes(self, opening: float | None = None) -> list[Box]:
        """Returns all the boxes, with each finger `opening` from the middle, or else fully open."""
        out = self.stroke / 2 if opening is None else opening
        fingers = [
            (s * (x + out), y, z, a, b, c)
            for s in (1, -1)
            for x, y, z, a, b, c in self.finger_boxes
        ]
        return [*self.palm_boxes, *fingers]


def _box_mm(x: tuple[float, float], half_y: float, z: tuple[float, float]) -> Box:
    """Makes a box that is centred on y = 0, from its limits in millimetres."""
    centre_x = (x[0] + x[1]) / 2e3
    centre_z = (z[0] + z[1]) / 2e3
    return (centre_x, 0.0, centre_z, (x[1] - x[0]) / 2e3, half_y / 1e3, (z[1] - z[0]) / 2e3)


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
"""The Franka Panda's gripper.

The real hand tapers. These boxes follow its collision mesh (NVlabs/acronym) in steps, so that no
point of that mesh is more than 2 mm outside them.
"""

ROBOTIQ_2F85 = Gripper(
    name="robotiq_2f85",
    stroke=0.085,
    force=20.0,
    palm_boxes=(
        _box_mm((-75.0, 75.0), 19.5, (45.0, 94.0)),
        _box_mm((-42.5, 42.5), 37.5, (0.0, 94.0)),
    ),
    finger_boxes=(
        _box_mm((0.0, 14.0), 11.0, (126.25, 163.75)),
        _box_mm((1.5, 32.0), 19.5, (94.0, 126.25)),
    ),
)
"""The Robotiq 2F-85, after its model in MuJoCo Menagerie.

The real pads swing 13 mm forward as they close. These stay where the closed ones end, and the other
boxes cover the linkage when it is open.
"""


def parallel_jaw(
    name: str,
    stroke: float,
    force: float,
    pad_width: float,
    pad_length: float,
    finger_length: float,
    finger_thickness: float,
    palm: Sequence[float],
) -> Gripper:
    """Makes a gripper with straight fingers, from lengths in metres and a force in newtons.

    Its palm is one box, which has the sides `palm` and starts at z = 0.
    """
    palm_x, palm_y, palm_front = (1e3 * side for side in palm)
    tip = palm_front + 1e3 * finger_length
    thickness = 1e3 * finger_thickness
    half_width = 500 * pad_width
    heel = tip - 1e3 * pad_length
    fingers = [_box_mm((0, thickness), half_width, (heel, tip))]
    if pad_length < finger_length:
        fingers.append(
            _box_mm((min(1.5, thickness / 2), thickness), half_width, (palm_front, heel))
        )
    palm_box = _box_mm((-palm_x / 2, palm_x / 2), palm_y / 2, (0, palm_front))
    return Gripper(name, stroke, force, (palm_box,), tuple(fingers))
