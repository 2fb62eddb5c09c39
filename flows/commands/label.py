"""The commands `label`, `judge` and `gripper`."""

import argparse
import itertools
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from hardgrasp.pipeline.config.effect import in_effect
from hardgrasp.pipeline.config.grippers import fitted_to, is_urdf
from hardgrasp.pipeline.config.label import JudgeSettings, LabelSettings
from hardgrasp.pipeline.config.physics import PhysicsSettings
from hardgrasp.pipeline.config.run import RunSettings
from hardgrasp.pipeline.config.sources import validated, validated_group
from hardgrasp.pipeline.errors import HAND_FRAME, BuildError, warn
from hardgrasp.pipeline.wording import count

from ..options import AddCommand, add_setting_flags, given_settings

if TYPE_CHECKING:
    from grasp_sim import Verdicts

LABELLED = "data/builds/labelled"
"""The default folder of `label`."""
LIKELY_CHANCE = 0.9
"""`judge` says how many grasps have at least this chance."""
SUSPECT_SHARE = 0.9
"""If a greater share of the grasps miss or collide, they may be in other units or another frame."""
MIN_SUSPECT_GRASPS = 10
"""Fewer grasps than this may all fail by chance, and raise no such doubt."""


def add_commands(command: AddCommand) -> None:
    sub = command("label", _label, "Label grasps all over your own meshes.")
    sub.add_argument(
        "files",
        nargs="+",
        metavar="MESH",
        help="OBJ, STL, PLY, OFF, glTF, 3MF, DAE, STEP, binvox, or a folder",
    )
    add_setting_flags(sub, "label", LabelSettings, out=LABELLED)
    sub.set_defaults(out=LABELLED)

    sub = command("judge", _judge, "Try your own grasps on a mesh, as a robot would run them.")
    sub.add_argument("mesh", metavar="MESH")
    sub.add_argument(
        "poses",
        metavar="GRASPS",
        help="a .npy of (K, 4, 4) hand poses in the mesh's frame and units, or ACRONYM's .h5",
    )
    sub.add_argument(
        "--out", dest="result", default="judged.npz", metavar="FILE", help="default: %(default)s"
    )
    add_setting_flags(sub, "judge", JudgeSettings)

    sub = command("gripper", _gripper, "Draw a gripper as it is simulated, to check it by.")
    sub.add_argument("hand", metavar="HAND", help="a URDF, a TOML file, or a preset's name")
    sub.add_argument("--out", default="gripper.png", help="the picture (default: gripper.png)")


def _label(args: argparse.Namespace) -> int:
    """Labels the meshes and prints a line on each. The exit code is 2 if any file is refused."""
    values = given_settings(args, LabelSettings)
    settings = in_effect("label", validated(LabelSettings, values), values)
    from hardgrasp.pipeline.evaluate.simulation import setup_of
    from hardgrasp.pipeline.meshes.labelling import describe, label_meshes

    done = label_meshes(args.files, settings)
    for name, o in done.objects.items():
        print(f"{name}: {describe(o, setup_of(settings.physics).gripper)}")
    if done.objects:
        from hardgrasp.pipeline.pages import write_report

        if is_urdf(args.hand):
            _draw(args.hand, settings.physics, settings.run.folder / "gripper.png")
        print(f"Dataset: {settings.run.folder}\nReport: {write_report(settings.run.folder)}")
        if done.refused:
            raise BuildError(f"{len(done.refused)} of the files could not be labelled, as above")
    return 2 if done.refused else 0


def _judge(args: argparse.Namespace) -> None:
    """Tries the user's grasps on a mesh, saves the verdicts as arrays, and prints a summary."""
    values = given_settings(args, JudgeSettings)
    out = Path(args.result).expanduser()
    validated_group(RunSettings, {"out": args.result})  # It refuses an address.
    if out.is_dir() or out.resolve() in (Path(args.mesh).resolve(), Path(args.poses).resolve()):
        raise BuildError(f"--out {out} is a folder or an input: name a file for the result")
    from hardgrasp.pipeline.meshes.judging import judge_grasps
    from hardgrasp.pipeline.meshes.objects import weight_of
    from hardgrasp.pipeline.runtime.arrays import save_arrays

    done = judge_grasps(args.mesh, args.poses, **values)
    verdicts = done.verdicts
    grasps = len(verdicts.kept)
    mass = done.object.solid.mass
    _set_aside(out)
    conditions = {"mass": [mass] * grasps, "friction": [done.friction] * grasps}
    save_arrays(out, vars(verdicts) | conditions)
    weight = weight_of(mass, done.object.volume)
    print(f"{count(grasps, 'grasp')}, on {weight}, with a friction of {done.friction:g}:")
    if grasps:
        _print_verdicts(verdicts)
    print(f"Result: {out}")


def _print_verdicts(verdicts: "Verdicts") -> None:
    """Sums up one or more verdicts, and warns if they suggest a wrong frame or wrong units."""
    for name, times in Counter(verdicts.outcome.tolist()).most_common():
        print(f"{times:7} {name.replace('_', ' ')}")
    likely = (verdicts.chance >= LIKELY_CHANCE).sum()
    print(
        f"Mean chance {verdicts.chance.mean():.2f}; {likely} at {LIKELY_CHANCE} or more. "
        f"{verdicts.collides.sum()} touch something on their way in, and "
        f"{(verdicts.collides & verdicts.kept).sum()} of those are kept."
    )
    misplaced = (verdicts.collides | verdicts.misses) & ~verdicts.kept
    if len(misplaced) >= MIN_SUSPECT_GRASPS and misplaced.mean() > SUSPECT_SHARE:
        warn(
            f"nearly all grasps miss or collide. Check the units, and the hand frame: {HAND_FRAME}"
        )


def _gripper(args: argparse.Namespace) -> None:
    if (out := Path(args.out).expanduser()).suffix.lower() != ".png" or "://" in args.out:
        raise BuildError(f"--out {args.out} must be a local .png file")
    _draw(args.hand, validated(JudgeSettings, {"hand": args.hand}).physics, out)


def _draw(hand: str, physics: PhysicsSettings, out: Path) -> None:
    """Draws the gripper as it is simulated, over its URDF's meshes if it has any."""
    from hardgrasp.pipeline.evaluate.simulation import setup_of
    from hardgrasp.pipeline.meshes.gripper_drawing import describe_gripper, draw_gripper

    gripper = setup_of(physics).gripper
    fitted = fitted_to(hand) if is_urdf(hand) else None
    draw_gripper(out, gripper, fitted.triangles if fitted else None)
    print(describe_gripper(gripper))
    if fitted:
        print(f"The pose of its link {fitted.link} is a grasp's pose @ {fitted.link_pose.tolist()}")
    print(f"Picture: {out}")


def _set_aside(path: Path) -> None:
    """Renames any earlier result at this path, so that the new one replaces nothing."""
    if path.is_file():
        names = (path.with_stem(f"{path.stem}.old{number}") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        warn(f"the earlier {path} is kept as {kept}")
