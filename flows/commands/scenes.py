"""The command `scenes`."""

import argparse

from hardgrasp.pipeline.config.scenes import FOR_SCENES, ScenesSettings

from ..options import AddCommand, add_setting_flags, given_settings


def add_commands(command: AddCommand) -> None:
    sub = command("scenes", _scenes, "Label grasps in packed scenes, piles or bins, for training.")
    sub.add_argument(
        "sets", nargs="+", metavar="SET", help="a build, a generation file, a mesh or a folder"
    )
    add_setting_flags(sub, "scenes", ScenesSettings, **FOR_SCENES)


def _scenes(args: argparse.Namespace) -> int:
    from grasp_data.manifest import Manifest
    from hardgrasp.pipeline.scenes.running import make_scenes, request

    report = make_scenes(request(args.sets, **given_settings(args, ScenesSettings)))
    parts = Manifest.read(report.parent).parts
    scenes = sum(part.scenes for part in parts)
    grasps = sum(part.stats["grasps"] for part in parts)
    print(f"Scenes: {scenes:,}. Grasps: {grasps:,}.\nReport: {report}")
    return 0
