"""The command `plan`, which finds grasps in a camera's depth image or cloud."""

import argparse
from pathlib import Path

from hardgrasp.pipeline.config.label import LabelSettings
from hardgrasp.pipeline.config.sources import validated
from hardgrasp.pipeline.wording import count

from ..options import AddCommand

LISTED = 6
"""How many of the best grasps are printed."""


def add_commands(command: AddCommand) -> None:
    sub = command("plan", _plan, "Plan grasps on a depth image or a cloud, and draw them.")
    sub.add_argument(
        "view",
        type=_path,
        metavar="DEPTH",
        help="a 16-bit PNG in mm, a TIFF or .npy, or a .pcd or .ply cloud in the camera frame",
    )
    sub.add_argument(
        "--intrinsics", type=_path, metavar="FILE", help="a depth image's 3 x 3 matrix, as text"
    )
    sub.add_argument(
        "--mask", type=_path, metavar="FILE", help="an image or .npy that is 0 but at the target"
    )
    sub.add_argument(
        "--approach",
        nargs="+",
        metavar="WAY",
        help="`down`, onto the supporting surface, or a direction X Y Z in the camera frame",
    )
    sub.add_argument(
        "--max-angle",
        type=float,
        metavar="DEGREES",
        help="how far a grasp's approach may be from --approach (default: 30)",
    )
    sub.add_argument(
        "--hand", default="panda", help="a URDF, a TOML file, or a preset's name (default: panda)"
    )
    sub.add_argument("--planner-weights", type=_path, metavar="FILE", help="from `hardgrasp train`")
    sub.add_argument(
        "--out",
        type=_path,
        default="grasps.npz",
        help="the result, beside which the picture goes (default: grasps.npz)",
    )


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _plan(args: argparse.Namespace) -> None:
    physics = validated(LabelSettings, {"hand": args.hand}).physics
    from hardgrasp.pipeline.evaluate.simulation import setup_of
    from hardgrasp.pipeline.planners.camera.files import picture_of, plan_file
    from hardgrasp.pipeline.planners.camera.planning import CameraPlanner

    gripper = setup_of(physics).gripper
    approach = "down" if args.approach == ["down"] else args.approach
    planner = CameraPlanner(gripper, args.planner_weights, approach, args.max_angle)
    grasps = plan_file(planner, args.view, args.intrinsics, args.mask, args.out)
    print(
        f"{count(len(grasps), 'grasp')}, in the camera frame." if grasps else "No grasp was found."
    )
    for rank, pose in enumerate(grasps.poses[:LISTED]):
        x, y, z = pose[:3] @ (0, 0, gripper.pad_depth, 1)
        print(
            f"{rank + 1:3}: chance {grasps.chances[rank]:.2f}, "
            f"open {1000 * grasps.widths[rank]:.0f} mm, pads at ({x:.3f}, {y:.3f}, {z:.3f}) m"
        )
    print(f"Result: {args.out}\nPicture: {picture_of(args.out)}")
