"""The commands `build` and `train-policy`."""

import argparse
from pathlib import Path

from grasp_data import Build, open_build
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.config.sources import PRESETS, build_in_effect
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.search.preflight import check_free, load_settings
from hardgrasp.pipeline.training.claiming import claimed
from hardgrasp.pipeline.wording import count, percent

from ..options import AddCommand, add_setting_flags, given_settings
from .common import quiet_prefect


def add_commands(command: AddCommand) -> None:
    sub = command("build", _build, "Make a dataset, or resume or extend one.")
    sub.add_argument("file", nargs="?", metavar="SETTINGS.toml", help="overrides the preset")
    sub.add_argument("--preset", choices=PRESETS)
    sub.add_argument("--no-prefect", action="store_true", help="the same steps without Prefect")
    sub.add_argument("--estimate", action="store_true", help="only print its CPU hours and disk")
    add_setting_flags(sub, "build", Settings)

    sub = command("train-policy", _train_policy, "Pretrain EARL's policy on the fast engine.")
    sub.add_argument("file", nargs="?", metavar="SETTINGS.toml")
    sub.add_argument("--out", type=Path, required=True, metavar="WEIGHTS.npz")
    sub.add_argument("--start", type=Path, metavar="WEIGHTS.npz", help="go on from these")
    sub.add_argument("--genome", choices=["voxels", "parts"])
    sub.add_argument("--planner", help="learn to defeat this planner, and not sampled grasps")
    sub.add_argument("--updates", type=int, default=300, metavar="N", help="of up to 48 children")
    sub.add_argument("--seed", type=int, metavar="N")
    sub.add_argument("--workers", type=int, metavar="N")


def _build(args: argparse.Namespace) -> None:
    """Checks the settings, runs the build with or without Prefect, and prints a summary."""
    values = given_settings(args, Settings)
    settings = build_in_effect(load_settings(args.file, args.preset, **values), args.file, values)
    if args.estimate:
        _estimate(settings)
        return
    check_free(settings)
    if args.no_prefect:
        from hardgrasp.pipeline.search.builder import build

        report = build(settings)
    else:
        quiet_prefect()
        from ..build import build_dataset
        from ..refusal import run_flow

        parameters = {"preset": args.preset, "settings_file": args.file, **values}
        report = Path(run_flow(build_dataset, **parameters))
    print_summary = _say_totals if settings.islands.objects else _say_history
    print_summary(open_build(report.parent), settings)
    print(f"Dataset: {report.parent}\nReport: {report}")


def _train_policy(args: argparse.Namespace) -> None:
    flags = {name: getattr(args, name) for name in ("genome", "planner", "seed", "workers")}
    settings = load_settings(args.file, policy="untrained", **flags)
    if args.updates < 1:
        raise BuildError(f"--updates must be 1 or more, not {args.updates}")
    if settings.shapes.genome == "mixed":
        raise BuildError("a policy is for one genome: give --genome voxels or --genome parts")
    with claimed(args.out):
        if args.out.exists():
            raise BuildError(f"{args.out} exists: choose a new file")
        from hardgrasp.pipeline.search.policy_training import train_policy

        train_policy(settings, args.updates, args.out, args.start)
    print(f"Weights: {args.out}")


def _estimate(settings: Settings) -> None:
    """Prints the CPU hours and the disk space that the build is expected to take."""
    from hardgrasp.pipeline.search.islands.estimate import estimate

    cost = estimate(settings)
    print(
        f"{count(cost.objects, 'object')} will take about {cost.cpu_hours:.3g} CPU hours, and "
        f"{cost.gigabytes:.3g} GB of disk. On 16 busy cores like these, that is "
        f"{cost.cpu_hours / 16:.2g} hours."
    )


def _say_totals(build: Build, settings: Settings) -> None:
    """Prints the size of a large set, and how hard its objects are."""
    from hardgrasp.pipeline.pages.shards import totals

    whole = totals(build.manifest)
    holding = percent(whole["stable_share"])
    objects = count(whole["objects"], "object")
    print(f"{objects}. On average, {holding} of an object's grasps hold.")
    if settings.planning.planner:
        print(f"{settings.planning.planner} lifts: {percent(whole['lifted'])}")


def _say_history(build: Build, settings: Settings) -> None:
    """Prints any objects that were set aside, and the first generation's figures and the last's."""
    history = [entry.stats for entry in build.manifest.generations]
    for id_, reason in (item for stats in history for item in stats["set_aside"].items()):
        print(f"Set aside object {id_}: {reason}")
    print(f"Mean fitness: {history[0]['mean_fitness']:.3f} -> {history[-1]['mean_fitness']:.3f}")
    if settings.planning.planner:
        first, last = (history[i]["planner"]["kept"] for i in (0, -1))
        print(f"{settings.planning.planner} lifts: {percent(first)} -> {percent(last)}")
