"""Reads the parallel-jaw gripper of a URDF or a xacro file as a `Gripper`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import numpy as np

from grasp_sim.arrays import Floats
from grasp_sim.gripper import PANDA, Box, Gripper
from grasp_sim.gripper_boxes import MIRROR, bounds_of, covering_boxes, front_half
from grasp_sim.gripper_jaws import Jaws, find_jaws
from grasp_sim.gripper_urdf import GripperError, Positions, Urdf

__all__ = ["Fitted", "GripperError", "read_gripper"]

MOST_UNEVEN_TRAVEL = 0.002
"""The distance by which one finger may travel further than the other, in metres."""
TOUCHING_GAP = 0.002
"""Closed pads that are at most this far apart count as touching, in metres."""
MOST_PADDED_SHARE = 0.25
"""Jaws that stop apart get pads that fill the gap, if it is at most this share of the opening."""
LEAST_STROKE = 0.002
"""A smaller stroke than this, in metres, is taken for a mistake in the file."""
MOST_STROKE = 0.4
"""A larger stroke than this, in metres, is taken for a mistake in the file."""
MOST_SIZE = 1.0
"""A larger gripper than this, in metres, is taken for a mistake in the file."""
HOUSING_DEPTH = 0.05
"""A palm that reaches less far behind the fingers is only their rail, in metres."""
STAND_SIZE = 0.4
"""A link that bears the gripper and is longer than this is a stand or a table, in metres."""
SAME_SHAPE = 0.001
"""Two grippers are of one kind if their boxes differ by no more than this, in metres."""
FIRST_FINGER_SIDE = (1, -0.9, 0.8)
"""The finger that lies this way in the base's frame is put at +x.

So a gripper that closes along x is not turned, and one that closes along y is turned as Franka's.
"""


@dataclass(frozen=True, eq=False)
class Fitted:
    """A gripper that was read from a file, and how it relates to that file's links and shapes."""

    gripper: Gripper
    link: str
    """The link that the fingers are mounted on."""
    link_pose: Floats
    """(4, 4) from that link's frame to the gripper frame."""
    triangles: Floats
    """(T, 3, 3) the collision shapes in the gripper frame, open, with the pads as far forward as
    when they are closed."""
    added_pad: float
    """The thickness that was added to each jaw so that the two meet, in metres."""


def read_gripper(path: Path) -> Fitted:
    """Fits boxes to the gripper in a file, which may describe a whole robot.

    Of several grippers of one kind it takes the first. Raises `GripperError` with the cause.
    """
    try:
        return _only_gripper(Urdf(path))
    except GripperError:
        raise
    except (ExpatError, ParseError, ValueError, OSError, NotImplementedError) as error:
        raise GripperError(f"it cannot be read: {error}") from None
    except (KeyError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else "its joints form a loop"
        raise GripperError(f"it is not a valid URDF: {cause}") from None


def _only_gripper(urdf: Urdf) -> Fitted:
    first, *others = (_fitted(_Mechanism(urdf, jaws)) for jaws in find_jaws(urdf))
    for other in others:
        if not _are_alike(first.gripper, other.gripper):
            raise GripperError(
                f"it has different grippers on {first.link} and {other.link}: "
                "give a file that has only one of them"
            )
    return first


def _are_alike(one: Gripper, other: Gripper) -> bool:
    boxes = np.array(one.boxes())
    other_boxes = np.array(other.boxes())
    return boxes.shape == other_boxes.shape and np.allclose(boxes, other_boxes, 0, SAME_SHAPE)


class _Mechanism:
    """A gripper's links, and the joints' positions when it is open and when it is closed.

    Its shapes are placed in the frame of the base.
    """

    def __init__(self, urdf: Urdf, jaws: Jaws) -> None:
        self.urdf = urdf
        self.base = jaws.base
        self._shapes = cache(lambda link: list(urdf.shapes(link)))
        mount = urdf.rigid_with(self.base)
        links = [link for link in urdf.links if mount in urdf.lineage(link) and urdf.is_solid(link)]
        self.fingers = [[k for k in links if urdf.rigid_with(k) == part] for part in jaws.parts]
        """The links of the +x finger, and those of the -x finger."""
        self.closed, self.open = sorted(jaws.ends, key=lambda end: np.linalg.norm(self._span(end)))
        if self._span(self.open) @ FIRST_FINGER_SIDE < 0:
            self.fingers.reverse()

        self.palm = [link for link in links if urdf.rigid_with(link) not in jaws.parts]
        """The links that do not travel with the pads."""
        if mount in urdf.joints and mount != self.base:
            # The first link of the rigid part is the arm's wrist, or else the gripper's housing.
            without_wrist = [link for link in self.palm if link != mount]
            if self._is_housing(without_wrist):
                self.palm = without_wrist
        self.palm = [link for link in self.palm if not self._is_stand(link)]
        if not self.palm:
            raise GripperError(f"its palm, {self.base}, has no <collision> shape")

    def placed(self, links: Iterable[str], state: Positions) -> list[Floats]:
        """Returns the triangles of each collision shape of the links."""
        poses = {link: self.urdf.pose(link, self.base, state) for link in links}
        return [_moved(pose, shape) for link, pose in poses.items() for shape in self._shapes(link)]

    def placed_fingers(self, state: Positions) -> list[Floats]:
        return [np.vstack(self.placed(links, state)) for links in self.fingers]

    def middles(self, state: Positions) -> Floats:
        """Returns the (2, 3) middle of each finger."""
        return np.array([finger.mean(axis=(0, 1)) for finger in self.placed_fingers(state)])

    def _span(self, state: Positions) -> Floats:
        """Returns the vector from the middle of the second finger to that of the first."""
        return np.subtract(*self.middles(state))

    def _is_stand(self, link: str) -> bool:
        if self.base in self.urdf.lineage(link):
            return False
        return bool(np.ptp(bounds_of(np.vstack(self._shapes(link))), axis=0).max() > STAND_SIZE)

    def _is_housing(self, links: list[str]) -> bool:
        """Says whether the links reach `HOUSING_DEPTH` behind the fingers."""
        if not links:
            return False
        palm = np.vstack(self.placed(links, self.open))
        approach = _approach(palm, self.middles(self.closed), self._span(self.open))
        fingers = np.vstack(self.placed_fingers(self.open))
        return bool((fingers @ approach).min() - (palm @ approach).min() >= HOUSING_DEPTH)


def _fitted(mechanism: _Mechanism) -> Fitted:
    """Covers a mechanism's palm and fingers with boxes in the hand frame, or refuses it."""
    palm = mechanism.placed(mechanism.palm, mechanism.open)
    whole = np.vstack([*palm, *mechanism.placed_fingers(mechanism.open)])
    size = np.ptp(bounds_of(whole), axis=0).max()
    if not size < MOST_SIZE:
        raise GripperError(f"it would be {size:.3g} m across: check its limits and mesh scales")

    base_to_gripper = _frame(mechanism, np.vstack(palm))
    palm = [_moved(base_to_gripper, shape) for shape in palm]
    closed, opened = (
        [_moved(base_to_gripper, finger) for finger in mechanism.placed_fingers(state)]
        for state in (mechanism.closed, mechanism.open)
    )
    opening = _gap(opened)
    if not LEAST_STROKE <= opening <= MOST_STROKE:
        raise GripperError(f"its stroke would be {opening:.3g} m: check its limits")
    added_pad = _added_pad(_gap(closed), opening)

    # A linkage's pads swing forward as they close. Ours stay where the closed ones end.
    fingers = [np.dstack([o[..., 0], c[..., 1:]]) for o, c in zip(opened, closed, strict=True)]
    palm_boxes, finger_boxes = covering_boxes(palm, fingers, opening)
    gripper = Gripper(
        name=mechanism.urdf.name,
        stroke=round(opening - 2 * added_pad, 5),
        force=PANDA.force,
        palm_boxes=palm_boxes,
        finger_boxes=_padded(finger_boxes, added_pad),
    )
    link_pose = base_to_gripper.round(6) + 0.0  # Adding zero turns -0.0 into 0.0.
    return Fitted(gripper, mechanism.base, link_pose, np.vstack([*palm, *fingers]), added_pad)


def _added_pad(closed_gap: float, opening: float) -> float:
    """Returns the thickness that each jaw lacks. Some files leave out the jaws' rubber pads."""
    if closed_gap <= TOUCHING_GAP:
        return 0.0
    if closed_gap > MOST_PADDED_SHARE * opening:
        raise GripperError(f"its fingers stop {closed_gap * 1e3:.1f} mm apart, and ours must meet")
    return round(closed_gap / 2, 5)


def _padded(finger_boxes: tuple[Box, ...], thickness: float) -> tuple[Box, ...]:
    """Thickens the pad inwards, and moves the finger out so that the pad starts at x = 0."""
    (x, y, z, half_x, half_y, half_z), *shank = finger_boxes
    pad = (x + thickness / 2, y, z, half_x + thickness / 2, half_y, half_z)
    return (pad, *((box[0] + thickness, *box[1:]) for box in shank))


def _frame(mechanism: _Mechanism, palm: Floats) -> Floats:
    """Returns the transform from the base's frame to the gripper frame.

    The origin is midway between the pads in x and y, and level with the base's in z.
    """
    closed = mechanism.middles(mechanism.closed)
    travels = mechanism.middles(mechanism.open) - closed
    x = _unit(travels[0] - travels[1])
    if abs(travels.sum(axis=0) @ x) > MOST_UNEVEN_TRAVEL:
        raise GripperError("one finger travels further than the other, and ours stay centred")
    z = _approach(palm, closed, x)
    frame = np.eye(4)
    frame[:3, :3] = x, np.cross(z, x), z
    right, left = (_moved(frame, finger) for finger in mechanism.placed_fingers(mechanism.open))
    frame[0, 3] = (_face(left * MIRROR) - _face(right)) / 2
    frame[1, 3] = -front_half(right)[:, :, 1].mean()
    return frame


def _approach(palm: Floats, finger_middles: Floats, closing: Floats) -> Floats:
    """Returns the base's axis that points from the palm to the fingers, square to the closing."""
    x = _unit(closing)
    forward = finger_middles.mean(axis=0) - bounds_of(palm).mean(axis=0)
    forward -= (forward @ x) * x
    nearest = np.abs(forward).argmax()
    axis = np.eye(3)[nearest] * np.sign(forward[nearest])
    return _unit(axis - (axis @ x) * x)


def _gap(fingers: list[Floats]) -> float:
    """Returns the distance between the pads of the +x and the -x finger."""
    return _face(fingers[0]) + _face(fingers[1] * MIRROR)


def _face(finger: Floats) -> float:
    """Returns the x of a +x finger's pad. Further back, its slide may reach past the middle."""
    return float(front_half(finger)[:, 0, 0].min())


def _moved(pose: Floats, points: Floats) -> Floats:
    return points @ pose[:3, :3].T + pose[:3, 3]


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)
