"""Draws a gripper's boxes over the shapes that they stand for, so that a user can check them."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from grasp_data.records import Floats
from grasp_sim import Gripper

PAD_COLOUR = "#0072b2"
BOX_COLOUR = "#222222"
"""The colour of the outlines of the boxes that are simulated."""
SHAPE_COLOUR = "#d0d0d0"
"""The colour of a URDF's own collision shapes."""
AXIS_COLOUR = "#cc0000"


def describe_gripper(gripper: Gripper) -> str:
    """Says in one line how large a gripper's stroke and pads are, in mm, and gives its force."""
    _, _, middle, _, half_width, half_length = (1e3 * value for value in gripper.finger_boxes[0])
    return (
        f"{gripper.name}: stroke {gripper.stroke * 1e3:.1f} mm; pads {2 * half_width:.1f} wide and "
        f"{2 * half_length:.1f} long, with their tips at z = {middle + half_length:.1f}; "
        f"{gripper.force:g} N a finger"
    )


def draw_gripper(path: Path, gripper: Gripper, triangles: Floats | None) -> None:
    """Saves a front and a side view of the boxes, over the (T, 3, 3) `triangles` if given."""
    boxes = 1e3 * np.array(gripper.boxes())
    figure = Figure((10, 5.5), layout="constrained")
    widths = 2 * (np.abs(boxes[:, :2]) + boxes[:, 3:5]).max(axis=0) + 30
    pads = {len(gripper.palm_boxes), len(gripper.palm_boxes) + len(gripper.finger_boxes)}
    for axis, axes in enumerate(figure.subplots(1, 2, sharey=True, width_ratios=widths)):
        if triangles is not None:
            shapes = list(1e3 * triangles[..., [axis, 2]])
            axes.add_collection(PolyCollection(shapes, color=SHAPE_COLOUR, linewidth=0.3))
        for i, box in enumerate(boxes):
            centre = box[[axis, 2]]
            half_sides = box[[axis + 3, 5]]
            corner = tuple(centre - half_sides)
            width, height = 2 * half_sides
            fill = (PAD_COLOUR, 0.4) if i in pads else "none"
            axes.add_patch(Rectangle(corner, width, height, fc=fill, ec=BOX_COLOUR))
        _arrow(axes, (25, 0), ("x, closing", "y")[axis])
        _arrow(axes, (0, 25), "z, approach")
        axes.set(aspect=1, xlim=(-widths[axis] / 2, widths[axis] / 2), xlabel="mm")
        axes.autoscale(axis="y")
    legend = "Boxes are simulated, and blue ones are pads."
    legend += " Grey is the file's collision shapes." * (triangles is not None)
    figure.suptitle(f"{describe_gripper(gripper)}\n{legend}", fontsize=11, parse_math=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100, format="png")


def _arrow(axes: Axes, end: tuple[float, float], name: str) -> None:
    style = {"color": AXIS_COLOUR, "arrowstyle": "-|>", "shrinkA": 0}
    axes.annotate("", end, (0, 0), arrowprops=style)
    axes.text(end[0] + 1, end[1] + 1, name, color=AXIS_COLOUR)
