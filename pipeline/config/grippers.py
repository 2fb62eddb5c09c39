"""The settings of a user's own gripper: its measures from TOML, or boxes fitted to its URDF."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..errors import BuildError, warn

if TYPE_CHECKING:
    from grasp_sim.gripper_fitting import Fitted

PRESET_FORCE = 20.0
"""The closing force of each finger unless one is set, in newtons."""
PRESET_FORCE_RANGES = {"panda": (1, 70), "robotiq_2f85": (20, 235)}
"""The least and the most force of each preset gripper, in newtons, by the preset's name."""
URDF_ENDINGS = (".urdf", ".xacro", ".xml", ".sdf")
"""Files with these endings are read as robots. An SDF is read only so that it can be refused."""

Length = Annotated[float, Field(ge=0.002, le=0.4)]
"""A measure of a gripper, in metres."""
Box = Annotated[list[Annotated[float, Field(ge=-1, le=1)]], Field(min_length=6, max_length=6)]
"""A box's centre and its three half extents, in metres."""


class OwnHand(BaseModel):
    """What every gripper of a user's own has, however its shape is given.

    Lengths are in metres and in the hand frame: +z is the approach, and the fingers close along x.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    name: str = Field("custom", min_length=1)
    stroke: Length
    """The gap between the pads when the gripper is fully open."""
    force: float = Field(PRESET_FORCE, ge=1, le=235)
    """The closing force of each finger, in newtons."""


class Hand(OwnHand):
    """A gripper that is given by its measures, with one box for a palm and straight fingers."""

    pad_width: Length
    pad_length: Length
    finger_length: Length
    finger_thickness: Length
    palm: list[Length] = Field(min_length=3, max_length=3)
    """The palm's sides along x, y and z."""

    @model_validator(mode="after")
    def _pad_fits(self) -> Self:
        if self.pad_length > self.finger_length:
            raise ValueError("the hand's pad_length is greater than its finger_length")
        return self


class BoxHand(OwnHand):
    """A gripper that is given by its boxes, as a `grasp_sim.Gripper` is. A URDF becomes one."""

    palm_boxes: list[Box] = Field(min_length=1, max_length=12)
    finger_boxes: list[Box] = Field(min_length=1, max_length=4)
    """The boxes of the +x finger when it is closed, with the pad first."""
    link: str = ""
    """The name of the gripper's base link, if it came from a URDF."""
    link_pose: list[list[float]] = []
    """The (4, 4) transform from that link's frame to the hand frame."""

    @model_validator(mode="after")
    def _is_solid(self) -> Self:
        if any(min(box[3:]) <= 0 for box in self.palm_boxes + self.finger_boxes):
            raise ValueError("a box's last three numbers, its half extents, must be positive")
        if abs(self.finger_boxes[0][0] - self.finger_boxes[0][3]) > 1e-5:
            raise ValueError("the first of the finger_boxes is the pad, and must start at x = 0")
        return self


def is_urdf(hand: object) -> bool:
    """Says whether the `hand` setting names a robot's description, by the file's ending."""
    return isinstance(hand, str) and hand.lower().endswith(URDF_ENDINGS)


def fitted_to(urdf: str) -> "Fitted":
    """Reads the gripper of a URDF or a xacro file, and fits boxes to it."""
    from grasp_sim.gripper_fitting import GripperError, read_gripper  # It is slow to import.

    try:
        return read_gripper(Path(urdf).expanduser())
    except GripperError as error:
        raise BuildError(f"{urdf} cannot be used as a gripper: {error}") from None


def box_hand_values(fitted: "Fitted") -> dict[str, Any]:
    """Returns the fields of a fitted gripper's `BoxHand`, and warns if pads had to be added."""
    gripper = fitted.gripper
    if fitted.added_pad:
        warn(
            f"the jaws of {gripper.name} stop {2e3 * fitted.added_pad:.1f} mm apart in its file. "
            f"The labels are for jaws that meet, with a pad of {1e3 * fitted.added_pad:.1f} mm on "
            "each"
        )
    return {
        "name": gripper.name,
        "stroke": gripper.stroke,
        "palm_boxes": list(map(list, gripper.palm_boxes)),
        "finger_boxes": list(map(list, gripper.finger_boxes)),
        "link": fitted.link,
        "link_pose": fitted.link_pose.tolist(),
    }
