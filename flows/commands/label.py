"""The commands `label`, `judge` and `gripper`."""

import argparse
import itertools
from collections import Counter
from pathlib import Path

from hardgrasp.pipeline.config.effect import in_effect
from hardgrasp.pipeline.config.grippers import fitted_to, is_urdf
from hardgrasp.pipeline.config.label import JudgeSettings, LabelSettings
from hardgrasp.pipeline.config.physics import PhysicsSettings
from hardgrasp.pipeline.config.run import RunSettings
from hardgrasp.pipeline.config.sources import validated, validated_group
from hardgrasp.pipeline.errors import HAND_FRAME, BuildError, warn
from hardgrasp.pipeline.wording import count

from ..options import AddCommand, add_setting_flags, given_settings

LABELLED = "data/builds/labelled"
"""The default folder of `label`."""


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
    values = given_settings(args, JudgeSettings)
    out = Path(args.result).expanduser()
    validated_group(RunSettings, {"out": args.result})  # It refuses an address.
    if out.is_dir() or out.resolve() in (Path(args.mesh).resolve(), Path(args.poses).resolve()):
        raise BuildError(f"--out {out} is a folder or an input: name a file for the result")
    from hardgrasp.pipeline.meshes.judging import judge_grasps
    from hardgrasp.pipeline.meshes.objects import weight_of
    from hardgrasp.pipeline.runtime.arrays import save_arrays

    done = judge_grasps(args.mesh, args.poses, **values)
    found, mass = done.verdicts, done.object.solid.mass
    _set_aside(out)
    facts = {"mass": mass, "friction": done.friction}
    save_arrays(out, vars(found) | {k: [v] * len(found.kept) for k, v in facts.items()})
    weight = weight_of(mass, done.object.volume)
    print(f"{count(len(found.kept), 'grasp')}, on {weight}, with a friction of {done.friction:g}:")
    for name, times in Counter(found.outcome.tolist()).most_common():
        print(f"{times:7} {name.replace('_', ' ')}")
    if len(found.kept):
        print(
            f"Mean chance {found.chance.mean():.2f}; {(found.chance >= 0.9).sum()} at 0.9 or more. "
            f"{found.collides.sum()} touch something on their way in, and "
            f"{(found.collides & found.kept).sum()} of those are kept."
        )
    if len(found.kept) >= 10 and ((found.collides | found.misses) & ~found.kept).mean() > 0.9:
        warn(
            f"nearly all grasps miss or collide. Check the units, and the hand frame: {HAND_FRAME}"
        )
    print(f"Result: {out}")


def _gripper(args: argparse.Namespace) -> None:
    if (out := Path(args.out).expanduser()).suffix.lower() != ".png" or "://" in args.out:
        raise BuildError(f"--out {args.out} must be a local .png file")
    _draw(args.hand, validated(JudgeSettings, {"hand": args.hand}).physics, out)


def _draw(hand: str, physics: PhysicsSettings, out: Path) -> None:
    from hardgrasp.pipeline.evaluate.simulation import setup_of
    from hardgrasp.pipeline.meshes.gripper_drawing import describe_gripper, draw_gripper

    gripper, fitted = setup_of(physics).gripper, fitted_to(hand) if is_urdf(hand) else None
    draw_gripper(out, gripper, fitted.triangles if fitted else None)
    print(describe_gripper(gripper))
    if fitted:
        print(f"The pose of its link {fitted.link} is a grasp's pose @ {fitted.link_pose.tolist()}")
    print(f"Picture: {out}")


def _set_aside(path: Path) -> None:
    if path.is_file():
        names = (path.with_stem(f"{path.stem}.old{number}") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        warn(f"the earlier {path} is kept as {kept}")
